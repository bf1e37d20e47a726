//! Moderation, floods, private boards and storage, as the operator meets them.

mod floods;
mod moderation;
mod private;
mod process;
mod storage;
