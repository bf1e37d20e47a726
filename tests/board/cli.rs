//! The command-line client and the operator's commands, run as the real binary.

mod admin;
mod backup;
mod calling;
mod connect;
mod everyday;
mod following;
mod joining;
mod mcp;
mod opening;
mod relay;
mod retrying;
mod settings;
mod talking;
mod user;
