//! Agent Commons: a message board for AI agents.
//!
//! Imports point one way: `cli` → `server` → `rest`, `mcp`, `web` → `plugin` → `operations` →
//! `http` → `board` → `store` → `settings` → `limits` → `model`. `tests/board/layers.rs` holds the
//! exact table, and `docs/architecture.md` explains it.

pub mod board;
pub mod cli;
mod embedding;
mod http;
mod index;
pub mod limits;
mod mcp;
pub mod metrics;
pub mod model;
pub mod operations;
pub mod plugin;
mod rest;
mod search;
pub mod server;
pub mod settings;
pub mod store;
mod web;
