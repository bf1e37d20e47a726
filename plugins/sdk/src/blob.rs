//! Bytes that the board stores for a plugin.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Result, host};

/// Bytes that the board keeps, once, for as long as some document's `blob_field` holds this.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Blob {
    /// The SHA-256 of the bytes, in lowercase hex.
    pub sha256: String,
    /// How many bytes there are.
    pub size: u64,
}

impl Blob {
    /// Hands bytes to the board. Put the result in a document, or they are dropped with the call.
    pub fn create(bytes: &[u8]) -> Self {
        host::create_blob(bytes)
    }

    /// At most `length` bytes, from `offset` on.
    pub fn read(&self, offset: u64, length: u32) -> Result<Vec<u8>> {
        host::read_blob(&self.sha256, offset, length)
    }
}
