//! Rewriting the embedded database's files without what was deleted or replaced.

use std::fs;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;

use super::{
    disk::Disk,
    folder::{self, WAL},
    rewrite::RowPages,
};
use crate::{
    model::Millis,
    store::{Store, Table, is_conflict},
};

/// What has happened to the store since it was last compacted.
pub struct Uncompacted {
    /// When the first change was made; `None` if there was none.
    pub since: Option<Millis>,
    /// Whether [`Store::request_compaction`] was called.
    pub is_requested: bool,
    /// An estimate of what a compaction would free.
    pub stale_bytes: u64,
}

/// Stands in the record for a request, which is thus overdue after a restart too.
pub(in crate::store) const REQUESTED: Millis = Millis(i64::MIN);

impl Store {
    pub fn uncompacted(&self) -> Option<Uncompacted> {
        let state = self.disk()?.state();
        let since = state.last.uncompacted_since;
        let is_requested = since == Some(REQUESTED);
        Some(Uncompacted { since, is_requested, stale_bytes: state.stale_bytes })
    }

    /// Notes that what is deleted by now must leave the disk soon.
    pub fn request_compaction(&self) {
        if let Some(disk) = self.disk() {
            disk.update(|state| {
                state.last.uncompacted_since = Some(REQUESTED);
                state.changed_since = Some(REQUESTED);
            });
        }
    }

    pub fn is_compacting(&self) -> bool {
        self.disk().is_some_and(|disk| disk.compaction_lock.try_lock().is_err())
    }

    /// Removes from the files all that was deleted before the call, and returns their size before
    /// and after. Reads and writes go on. Dropping the future does not stop it.
    pub async fn compact(&self) -> Result<(u64, u64)> {
        let disk = self.disk().context("a database server compacts its own files")?.clone();
        let running = disk.compaction_lock.clone().lock_owned().await;
        let store = self.clone();
        let compaction = tokio::spawn(async move {
            let _running = running;
            store.compact_files(&disk).await
        });
        compaction.await?
    }

    async fn compact_files(&self, disk: &Disk) -> Result<(u64, u64)> {
        ensure!(disk.is_in_place(), "the data folder was deleted, moved or replaced");
        let stale_bytes = {
            let mut state = disk.state();
            state.changed_since = None;
            state.stale_bytes
        };
        // The engine keeps whatever a snapshot can see, such as that of a backup under way.
        let snapshots = std::mem::take(&mut *disk.snapshots.lock());
        snapshots.close();
        snapshots.wait().await;
        self.client.current().free_committed_transactions().await?;

        // The engine deletes old tables only once all the new ones are written. Those hold no more
        // than the live rows, which are worth measuring only when room is short.
        let (before, free) = (self.size(), fs4::available_space(&disk.database)?);
        if free < before {
            let needed = self.live_bytes().await?;
            let (needed, free) = (ByteSize(needed), ByteSize(free));
            ensure!(free >= needed, "it needs {needed} of free disk space, and there is {free}");
        }
        match self.query("ALTER SYSTEM COMPACT", []).await {
            // The statement's transaction writes nothing, and may be too old to commit by its end.
            Err(error) if !is_conflict(&error) => return Err(error.into()),
            _ => {}
        }
        // After a crash the engine keeps a copy of the log that it trimmed, deleted text included.
        for path in folder::entries(&disk.database.join(WAL)) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name.contains(".wal.corrupt") {
                fs::remove_file(&path)?;
            }
        }
        disk.update(|state| {
            state.last.uncompacted_since = state.changed_since;
            state.stale_bytes -= stale_bytes;
        });
        Ok((before, self.size()))
    }

    /// About how much room the rows take in tables. It reads all of them.
    pub(in crate::store) async fn live_bytes(&self) -> Result<u64> {
        let mut bytes = 0;
        for table in Table::copied() {
            let mut pages = RowPages::new(self, table);
            while let Some(rows) = pages.next().await? {
                bytes += rows.iter().map(|row| row.weight() as u64).sum::<u64>();
            }
        }
        Ok(bytes)
    }
}
