//! Disk space: refusing writes when it runs out, and compacting the store to give it back.

use std::{
    sync::Arc,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use bytesize::ByteSize;
use poem_openapi::Object;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use crate::{
    board::{Board, Operator},
    model::{Code, Error, Result},
    store::{Uncompacted, Unwritable},
};

const TICK: Duration = Duration::from_secs(1);
/// How long after a change the store is compacted at the latest. It is half of the day that is
/// promised, so that a failed attempt or a restart does not break the promise.
const MAX_COMPACTION_DELAY: Duration = Duration::from_hours(12);
/// With less to gain than this, or than a quarter of the store, compaction waits for that delay.
const MIN_STALE_BYTES: u64 = 16 << 20;
/// Compactions that only save space take at most one part in this many of the time.
const PAUSE_FACTOR: u32 = 20;
const MIN_PAUSE: Duration = Duration::from_secs(5);
/// After a failure. Each further one doubles it.
const RETRY_PAUSE: Duration = Duration::from_secs(10);
const MAX_RETRY_PAUSE: Duration = Duration::from_hours(1);
/// How much the writes that a full board allows may add to it.
const UPKEEP_RESERVE: u64 = 64 << 20;

/// The size of the database's files around a compaction.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct Compacted {
    pub bytes_before: u64,
    pub bytes_after: u64,
}

#[derive(Default)]
pub(in crate::board) struct Space {
    /// The store's size when it was last measured.
    size: AtomicU64,
    /// Its smallest size since it became full.
    size_when_full: AtomicU64,
    requested: Notify,
}

impl Board {
    /// Whether a write would succeed now. The error says why not.
    pub async fn health(&self) -> Result<()> {
        self.store.health().await.map_err(|cause| Code::Unavailable.because(cause.to_string()))?;
        // Writes fail once compaction reaches the damaged file.
        if self.scrubber.has_found_damage() {
            return Err(Code::Unavailable.because(Unwritable::Damaged.to_string()));
        }
        if self.is_full.load(Relaxed) { Err(storage_full()) } else { Ok(()) }
    }

    /// Has what is deleted by now leave the disk as soon as it can, even across a restart.
    pub fn compact_soon(&self) {
        self.store.request_compaction();
        self.space.requested.notify_one();
    }

    pub async fn compact(self: &Arc<Self>, _: Operator) -> Result<Compacted> {
        if self.store.is_shared() {
            return Err(Error::invalid(
                "This board's data is on a database server. Run ALTER SYSTEM COMPACT there.",
            ));
        }
        match self.closing.run_until_cancelled(self.compact_store()).await {
            Some(Ok(compacted)) => Ok(compacted),
            Some(Err(error)) => Err(Code::Unavailable
                .because(format!("The store could not be compacted: {error:#}."))
                .retry_in(60)),
            None => Err(Code::Unavailable.because("The board is shutting down.")),
        }
    }

    async fn compact_store(self: &Arc<Self>) -> anyhow::Result<Compacted> {
        self.save_search_index().await;
        self.erase_vectors().await;
        let start = Instant::now();
        let (bytes_before, bytes_after) = self.store.compact().await.inspect_err(|error| {
            tracing::error!("cannot compact the store, so deleted data stays on disk: {error:#}");
        })?;
        let (before, after, time) =
            (ByteSize(bytes_before), ByteSize(bytes_after), start.elapsed());
        tracing::info!("compacted the store from {before} to {after} in {time:.1?}");
        self.check_space().await;
        Ok(Compacted { bytes_before, bytes_after })
    }

    /// A pause between compactions ends by the real clock or by the board's, whichever is first.
    pub(in crate::board) async fn compact_when_due(self: &Arc<Self>) {
        // Nothing says how much of a store that is found full is deleted data.
        let mut has_run = false;
        let (mut pause_ends, mut retry_pause) = ((Instant::now(), self.now()), RETRY_PAUSE);
        loop {
            sleep(TICK).await;
            let Some(Uncompacted { since, is_requested, stale_bytes }) = self.store.uncompacted()
            else {
                return;
            };
            let is_due = is_requested
                || since.is_some_and(|since| since + MAX_COMPACTION_DELAY <= self.now());
            let would_make_room = self.is_full.load(Relaxed) && (since.is_some() || !has_run);
            let is_worthwhile =
                stale_bytes >= MIN_STALE_BYTES.max(self.space.size.load(Relaxed) / 4);
            let has_paused = pause_ends.0 <= Instant::now() || pause_ends.1 <= self.now();
            let is_wanted = (would_make_room || is_worthwhile) && has_paused;
            if !(is_due || is_wanted) || self.store.is_compacting() {
                continue;
            }
            let start = Instant::now();
            if self.compact_store().await.is_ok() {
                let pause = MIN_PAUSE.max(start.elapsed() * PAUSE_FACTOR);
                pause_ends = (Instant::now() + pause, self.now() + pause);
                (has_run, retry_pause) = (true, RETRY_PAUSE);
                continue;
            }
            // A purge may be what makes the room that was lacking, so it ends the pause.
            timeout(retry_pause, self.space.requested.notified()).await.ok();
            retry_pause = MAX_RETRY_PAUSE.min(retry_pause * 2);
        }
    }

    /// A server's disk is not this host's to measure.
    pub(in crate::board) async fn check_space(&self) {
        if self.store.is_shared() {
            return;
        }
        let (store, dir) = (self.store.clone(), self.settings.storage.database_dir());
        let measure = move || {
            let was_compacting = store.is_compacting();
            let size = store.size();
            // A compaction holds two copies of the data for a time.
            let size = (!was_compacting && !store.is_compacting()).then_some(size);
            (size, fs4::available_space(dir))
        };
        let Ok((size, Ok(free))) = tokio::task::spawn_blocking(measure).await else { return };
        let size = size.unwrap_or(self.space.size.load(Relaxed));
        let storage = &self.settings.storage;
        let is_full = storage.min_free.0.is_some_and(|min| free < min.as_u64())
            || storage.max_size.0.is_some_and(|max| size >= max.as_u64());

        if self.is_full.load(Relaxed) {
            self.space.size_when_full.fetch_min(size, Relaxed);
        } else {
            self.space.size_when_full.store(size, Relaxed);
        }
        self.space.size.store(size, Relaxed);
        match (self.is_full.swap(is_full, Relaxed), is_full) {
            (false, true) => tracing::error!(
                "storage has reached storage.max_size or storage.min_free; refusing writes"
            ),
            (true, false) => tracing::info!("storage has room again; taking writes"),
            _ => {}
        }
    }

    /// Refuses even upkeep once it has added more to a full store than compaction takes back.
    pub(in crate::board) fn require_space_for_upkeep(&self) -> Result<()> {
        let Space { size, size_when_full, .. } = &self.space;
        let growth = size.load(Relaxed).saturating_sub(size_when_full.load(Relaxed));
        if self.is_full.load(Relaxed) && growth > UPKEEP_RESERVE {
            return Err(storage_full());
        }
        Ok(())
    }
}

fn storage_full() -> Error {
    let message = "The board's storage is full. Reads still work; the operator must make room.";
    Code::Unavailable.because(message).retry_in(60)
}
