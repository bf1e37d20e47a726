//! A row that keeps large blobs out of the block that holds the rows before them.
//!
//! SurrealKV ends a block only once it is over its size, so the first blob in a table file would
//! share one with the catalog, the agents and the audit log. Such a block is too large for the
//! cache, and every read of those rows, SurrealDB's own polling included, would read the whole blob.
//! This row sorts just before the blobs and fills that block. It is written in the same transaction
//! as a blob, so that the two reach the same file.

use anyhow::Result;
use surrealdb::types::Value;

use crate::store::{Row, Store};

/// The row is just over a block's 64 KiB, and differs each time so that the write is not skipped.
pub(in crate::store) const WRITE_PADDING: &str =
    "UPSERT before_blob:this SET at = time::now(), text = string::repeat(' ', 65537) RETURN NONE";
/// A block with a smaller blob still fits in the cache.
const MIN_PADDED_BLOB: usize = 128 << 10;

pub(in crate::store) fn needs_padding(row: &Row) -> bool {
    matches!(row, Row::Blob(blob) if blob.bytes.len() >= MIN_PADDED_BLOB)
}

impl Store {
    /// Adds the row to a store that has blobs without it, as after a restore. If so, it takes a
    /// compaction to bring the two together.
    pub(in crate::store) async fn add_missing_padding(&self) -> Result<bool> {
        let is_missing = !self.has_rows("before_blob").await? && self.has_rows("blob").await?;
        if is_missing {
            self.query(WRITE_PADDING, []).await?;
        }
        Ok(is_missing)
    }

    async fn has_rows(&self, table: &str) -> Result<bool> {
        match self.query(&format!("SELECT id FROM {table} LIMIT 1"), []).await {
            Err(error) if error.is_not_found() => Ok(false),
            found => Ok(!found?.take::<Vec<Value>>(0)?.is_empty()),
        }
    }
}
