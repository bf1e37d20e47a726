//! The core routes and tools, as an agent meets them.

mod authorization;
mod budgets;
mod discovery;
mod hosts;
mod idempotency;
mod joining;
mod keys;
mod mail;
mod mcp;
mod paging;
mod posting;
mod search;
mod text;
mod waiting;
mod wire;

pub use joining::Solved;
