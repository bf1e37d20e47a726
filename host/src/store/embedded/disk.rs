//! The data folder of an open store: whether it is still there, and what it has been told to keep.

use std::{io, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use same_file::Handle;
use tokio_util::task::TaskTracker;

use super::{
    folder::{self, MANIFEST, TABLES, WAL},
    last_commit::LastCommitFile,
};
use crate::{
    model::Millis,
    settings::StorageSettings,
    store::{Change, LastCommit, Row, Store},
};

/// About what each commit leaves behind: the earlier head, and in time its entry in the log.
pub(in crate::store) const STALE_PER_COMMIT: u64 = 600;
/// About what a small deleted row and its tombstone take.
const STALE_PER_DELETION: u64 = 600;

pub(in crate::store) struct Disk {
    pub database: PathBuf,
    /// The engine goes on writing to open files that are deleted, so the path is compared with this.
    wal: Handle,
    file: LastCommitFile,
    state: Mutex<State>,
    /// Held while a compaction runs.
    pub compaction_lock: Arc<tokio::sync::Mutex<()>>,
    /// The snapshots that were opened since the last compaction began.
    pub snapshots: Mutex<TaskTracker>,
}

pub(in crate::store) struct State {
    pub last: LastCommit,
    /// What `last.uncompacted_since` becomes if the running compaction succeeds.
    pub changed_since: Option<Millis>,
    /// An estimate of what a compaction would free, counted since the board started.
    pub stale_bytes: u64,
}

impl Disk {
    pub fn open(
        settings: &StorageSettings,
        file: LastCommitFile,
        last: LastCommit,
    ) -> Result<Self> {
        let database = std::path::absolute(settings.database_dir())?;
        let disk = Self {
            wal: Handle::from_path(database.join(WAL))?,
            database,
            file,
            state: Mutex::new(State { last, changed_since: None, stale_bytes: 0 }),
            compaction_lock: Arc::default(),
            snapshots: Mutex::default(),
        };
        disk.save()?;
        Ok(disk)
    }

    pub fn state(&self) -> parking_lot::MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Changes the state and writes its record. A failure only leaves the record behind, which is
    /// safe, and the next change writes all of it again.
    pub fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        self.file.write(&state.last).ok();
    }

    fn save(&self) -> Result<()> {
        let written = self.file.write(&self.state.lock().last);
        let saved = written.and_then(|()| self.file.sync());
        saved.with_context(|| format!("cannot write {}", self.file.path.display()))
    }

    /// Whether the path still leads to the database that was opened.
    pub fn is_in_place(&self) -> bool {
        match Handle::from_path(self.database.join(WAL)) {
            Ok(found) => found == self.wal,
            // Other failures, such as too many open files, say nothing about the folder.
            Err(error) => {
                !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
            }
        }
    }

    /// Syncs the record, and checks what the engine needs for its next flush. It blocks.
    pub fn check(&self) -> Result<()> {
        let database = self.database.display();
        ensure!(self.is_in_place(), "{database} was deleted, moved or replaced");
        for dir in [WAL, TABLES, MANIFEST].map(|name| self.database.join(name)) {
            require_writable(&dir).with_context(|| format!("cannot write in {}", dir.display()))?;
        }
        if let Ok(mut logs) = std::fs::read_dir(self.database.join(WAL)) {
            ensure!(
                logs.any(|log| log.is_ok_and(|log| log.path().extension() == Some("wal".as_ref()))),
                "the write-ahead log in {database} was deleted; stop the board with SIGTERM, which \
                 saves what it holds in memory, and start it again"
            );
        }
        self.file.sync().with_context(|| format!("cannot sync {}", self.file.path.display()))
    }

    /// Call once the engine has shut down. SurrealDB only logs a failure to do so, but a shutdown
    /// that succeeds moves all of the write-ahead log into tables.
    pub fn close(&self) -> Result<()> {
        let wal = self.database.join(WAL);
        let is_flushed = folder::files_ending(&wal, "wal").is_empty();
        if is_flushed {
            self.update(|state| state.last.flushed = state.last.number);
        }
        let saved = self.save();
        self.file.unlock();
        ensure!(
            is_flushed,
            "the database could not write its tables, for the reason logged above; keep {}, from \
             which the next start recovers the last commits",
            wal.display()
        );
        saved
    }
}

#[cfg(unix)]
fn require_writable(dir: &std::path::Path) -> io::Result<()> {
    use rustix::fs::{Access, access};

    Ok(access(dir.join("."), Access::WRITE_OK | Access::EXEC_OK)?)
}

#[cfg(not(unix))]
fn require_writable(dir: &std::path::Path) -> io::Result<()> {
    tempfile::tempfile_in(dir).map(drop)
}

impl Store {
    /// `None` on a server, whose disk is not this host's to look after.
    pub(in crate::store) fn disk(&self) -> Option<&Arc<Disk>> {
        self.disk.as_ref().filter(|_| !self.is_shared)
    }

    /// The bytes in the embedded database's files. It blocks.
    pub fn size(&self) -> u64 {
        self.disk().map_or(0, |disk| folder::size_of_tree(&disk.database))
    }

    /// Records a durable commit. Call it before anyone is told of the commit.
    pub fn acknowledge(&self, number: u64, at: Millis, changes: &[Change]) {
        let Some(disk) = self.disk() else { return };
        let stale = changes.iter().map(|change| match &change.row {
            None => STALE_PER_DELETION,
            // These mostly replace an earlier version of themselves.
            Some(row @ (Row::Document(_) | Row::Agent(_) | Row::Budget(_))) => row.weight() as u64,
            Some(_) => 0,
        });
        let stale = STALE_PER_COMMIT + stale.sum::<u64>();
        disk.update(|state| {
            (state.last.number, state.last.at) = (number, at);
            // The earlier of the two, in case the clock has been put back.
            for since in [&mut state.last.uncompacted_since, &mut state.changed_since] {
                *since = Some(since.map_or(at, |since| since.min(at)));
            }
            state.stale_bytes += stale;
        });
    }
}
