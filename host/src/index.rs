//! Structures that find things in memory, for the board's view and for plugins' documents alike.

mod compressed;
mod grams;
mod tree;

pub use compressed::{BatchSize, Compressed};
pub use grams::{GramFilter, Grams};
pub use tree::Tree;
