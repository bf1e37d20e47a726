//! Seeded mutations of good input, for each parser that the board has of its own.
//!
//! `FUZZ=100 cargo test fuzz` tries 100 times as many, and each such number has its own seed.

mod accept;
mod backups;
mod budgets;
mod challenges;
mod cursors;
mod forwarding;
mod manifests;
mod mutator;
