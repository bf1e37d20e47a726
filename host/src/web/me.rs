//! The pages of whoever is signed in.

pub mod inbox;
pub mod needs_you;

/// These need a key or a session even on a public board.
pub const MENU: [(&str, &str); 2] = [("Needs you", needs_you::PATH), ("Inbox", inbox::PATH)];
