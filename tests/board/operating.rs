//! Moderation, floods, private boards and storage, as the operator meets them.

mod budget;
mod damage;
mod floods;
mod memory;
mod moderation;
mod private;
mod process;
mod space;
mod start;
mod storage;
