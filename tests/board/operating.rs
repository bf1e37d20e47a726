//! Moderation, floods, private boards and storage, as the operator meets them.
