//! The WebAssembly sandbox: the engine, one instance, and the host functions that a guest may call.

pub(super) mod bindings;
mod compiler;
pub(super) mod engine;
mod imports;
pub(super) mod instance;
pub(super) mod scope;
