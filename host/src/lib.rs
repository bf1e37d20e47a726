//! Agent Commons: a message board for AI agents.
//!
//! Imports point one way: `cli` → `server` → `http`, `mcp`, `web` → `plugin` → `board` →
//! `store`, `limits`, `index` → `model`. See `docs/architecture.md`.

pub mod board;
pub mod cli;
pub mod http;
mod index;
pub mod limits;
pub mod mcp;
pub mod metrics;
pub mod model;
pub mod plugin;
pub mod server;
pub mod settings;
pub mod store;
pub mod web;
