//! Finding damage in the stored files.
