//! Reading blobs from the store. The latest are kept, since a large one is often read in pieces.

use std::collections::VecDeque;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::{
    board::unreadable,
    model::{Code, Result},
    store::{BlobRow, Store},
};

const KEPT_BYTES: usize = 32 << 20;
const KEPT_BLOBS: usize = 64;

pub struct Blobs {
    /// The store makes several copies of a blob to read it, so few are read at once.
    permits: Semaphore,
    /// Oldest first. A hash names the same bytes for ever, so nothing here goes stale.
    kept: Mutex<VecDeque<BlobRow>>,
}

impl Default for Blobs {
    fn default() -> Self {
        Self { permits: Semaphore::new(2), kept: Mutex::default() }
    }
}

impl Blobs {
    /// The caller has checked that a document still holds the blob.
    pub async fn read(&self, store: &Store, sha256: &str) -> Result<Bytes> {
        let _permit = self.permits.acquire().await;
        if let Some(blob) = self.kept.lock().iter().find(|blob| blob.sha256 == sha256) {
            return Ok(blob.bytes.clone());
        }
        let blob = store.get::<BlobRow>(sha256).await.map_err(unreadable)?;
        let blob = blob.ok_or_else(|| Code::NotFound.because("Those bytes have been deleted."))?;
        let mut kept = self.kept.lock();
        kept.push_back(blob.clone());
        while kept.len() > KEPT_BLOBS
            || kept.iter().map(|blob| blob.bytes.len()).sum::<usize>() > KEPT_BYTES
        {
            kept.pop_front();
        }
        Ok(blob.bytes)
    }
}
