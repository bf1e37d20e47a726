//! SurrealDB, the only record: load, commit a change set, migrate, snapshot.

mod backup;
mod commit;
mod connect;
pub mod damage;
mod embedded;
mod health;
mod key;
mod migrate;
mod read;
mod restore;
mod rows;
mod table;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
pub use backup::*;
pub use commit::{Change, Commit, CommitError, Event, faults::Fault, is_zero};
pub use connect::is_unreachable;
pub use embedded::{
    compact::Uncompacted,
    folder::{create_private_dir, is_damage},
    last_commit::LastCommit,
};
pub use health::Unwritable;
pub use key::{Key, KeyRange, RowKey};
pub use migrate::FORMAT;
pub use read::Pages;
pub use restore::*;
pub use rows::*;
use surrealdb::{
    IndexedResults,
    engine::any::Any,
    method::Transaction,
    types::{Object, QueryError, Value},
};
pub use table::{Record, Row, Table};
use tokio::time::timeout;
use tokio_util::task::task_tracker::TaskTrackerToken;

use self::{
    commit::faults::Faults,
    connect::reconnect::{Connection, ReconnectingClient},
    embedded::{disk::Disk, folder, last_commit::LastCommitFile, rewrite::Rewrite},
    health::Health,
};
use crate::settings::StorageSettings;

/// SurrealDB's query engine overflows the default 2 MiB in unoptimised builds.
pub const THREAD_STACK: usize = 8 << 20;

#[derive(Clone)]
pub struct Store {
    client: Arc<ReconnectingClient>,
    /// Where reads go instead of the live database.
    snapshot: Option<Arc<Snapshot>>,
    is_shared: bool,
    /// Set once an embedded store is opened for a board.
    disk: Option<Arc<Disk>>,
    health: Arc<Health>,
    faults: Arc<Faults>,
}

struct Snapshot {
    connection: Arc<Connection>,
    transaction: Transaction<Any>,
    /// Makes a later compaction wait for this snapshot's end.
    _open: Option<TaskTrackerToken>,
}

impl Store {
    /// Opens the store for a board: checks that it is whole, and brings it to this version's format.
    pub async fn open(settings: &StorageSettings) -> Result<Self> {
        if settings.url.is_none() {
            return Self::open_folder(settings).await;
        }
        let store = Self::connect(settings).await?;
        let prepared = async {
            store.require_restored().await?;
            store.migrate().await
        };
        prepared.await.with_context(|| format!("cannot use the store at {}", settings.place()))?;
        Ok(store)
    }

    async fn open_folder(settings: &StorageSettings) -> Result<Self> {
        let refused = || format!("cannot use the store at {}", settings.place());
        let (file, last) = LastCommitFile::lock(settings)?;
        let (rewrite, database) = (Rewrite::of(settings)?, settings.database_dir());
        rewrite.finish().with_context(refused)?;
        if let Some(last) = last.as_ref().filter(|last| last.number > 0 && !database.exists()) {
            return Err(last.all_lost(settings).context(refused()));
        }

        let mut store = Self::connect(settings).await?;
        let prepared = async {
            store.require_restored().await?;
            store.readable_format().await?;
            if let Some(last) = &last {
                store.check_commits(settings, last).await?;
            }
            if rewrite.is_needed() {
                store.close().await?;
                rewrite.run(settings).await?;
                store = Self::connect(settings).await?;
            }
            store.migrate().await?;
            Disk::open(settings, file, store.resume_record(last).await?)
        };
        match prepared.await {
            Ok(disk) => Ok(Self { disk: Some(Arc::new(disk)), ..store }),
            Err(mut error) => {
                store.close().await.ok();
                if is_damage(&format!("{error:#}")) {
                    error = folder::explain(&database, error).await;
                }
                Err(error.context(refused()))
            }
        }
    }

    async fn require_restored(&self) -> Result<()> {
        ensure!(
            !self.is_restoring().await?,
            "a restore into it did not finish; run `commons restore` again"
        );
        Ok(())
    }

    /// Tries a server's address, credentials and format, and writes nothing to its tables.
    pub async fn check(settings: &StorageSettings) -> Result<()> {
        let format = Self::connect(settings).await?.readable_format().await;
        format.map(drop).with_context(|| format!("cannot use the store at {}", settings.place()))
    }

    /// Opens the store as it is, of any format, with no check for lost commits.
    async fn connect(settings: &StorageSettings) -> Result<Self> {
        let client = ReconnectingClient::open(settings).await?;
        Ok(Self {
            client,
            snapshot: None,
            is_shared: settings.url.is_some(),
            disk: None,
            health: Arc::default(),
            faults: Arc::default(),
        })
    }

    /// A handle for one of several boards in this process. Each treats the store as a server, and
    /// closing it is left to `self`.
    pub fn share(&self) -> Self {
        Self { is_shared: true, faults: Arc::default(), ..self.clone() }
    }

    /// Whether other hosts may be writing too.
    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    /// False from when a server stops answering until it is reached again.
    pub fn is_reachable(&self) -> bool {
        !self.client.current().is_broken()
    }

    /// A handle whose reads all see the present moment. [`Self::release`] it afterwards.
    pub async fn snapshot(&self) -> Result<Self> {
        let _open = self.disk().map(|disk| disk.snapshots.lock().token());
        let connection = self.client.current();
        let transaction = connection.guard(connection.session().begin().read_only()).await?;
        Ok(Self {
            snapshot: Some(Arc::new(Snapshot { connection, transaction, _open })),
            ..self.clone()
        })
    }

    /// Ends a snapshot and keeps its session. Dropping one ends it too, but the next must sign in.
    pub async fn release(self) {
        if let Some(Snapshot { connection, transaction, _open }) =
            self.snapshot.and_then(Arc::into_inner)
            && let Ok(session) = connection.guard(transaction.cancel()).await
        {
            connection.keep(session);
        }
    }

    /// Releases the folder's lock, which merely dropping the store does late.
    pub async fn close(&self) -> Result<()> {
        /// The engine's shutdown can hang after a write conflict. Every commit is already synced, so
        /// giving up costs only a replay of its log at the next start.
        const CLOSE_TIMEOUT: Duration = Duration::from_secs(30);

        if self.is_shared {
            return Ok(());
        }
        // The engine does not survive a shutdown in the middle of either.
        let _no_probe = timeout(CLOSE_TIMEOUT, self.health.probe_lock.lock()).await;
        let _no_compaction = match &self.disk {
            Some(disk) => {
                let idle = timeout(CLOSE_TIMEOUT, disk.compaction_lock.lock()).await;
                if !disk.is_in_place() {
                    self.abandon();
                    bail!(
                        "{} was deleted, moved or replaced while the board ran",
                        disk.database.display()
                    );
                }
                if idle.is_err() {
                    self.abandon();
                    tracing::warn!("leaving a compaction unfinished; nothing acknowledged is lost");
                    return Ok(());
                }
                idle.ok()
            }
            None => None,
        };
        let closed = timeout(CLOSE_TIMEOUT, self.client.current().database.shutdown()).await;
        closed.context("the database did not close in time; nothing acknowledged is lost")??;
        self.disk.as_deref().map_or(Ok(()), Disk::close)
    }

    /// Leaves the engine open until the process ends. Dropping it would shut it down, which writes
    /// to whatever is at its path by then.
    fn abandon(&self) {
        std::mem::forget(self.client.clone());
    }

    /// Runs statements, and fails with the cause if any of them does.
    async fn query<const N: usize>(
        &self,
        text: &str,
        variables: [(&str, Value); N],
    ) -> surrealdb::Result<IndexedResults> {
        let variables = named(variables);
        let mut results = match self.snapshot.as_deref() {
            Some(Snapshot { connection, transaction, .. }) => {
                connection.guard(transaction.query(text).bind(variables)).await?
            }
            None => {
                let connection = self.client.current();
                connection.guard(connection.database.query(text).bind(variables)).await?
            }
        };
        // When a transaction fails, its other statements all report that they were not executed.
        let is_bystander = |error: &surrealdb::Error| {
            matches!(error.query_details(), Some(QueryError::NotExecuted | QueryError::Cancelled))
        };
        let errors = results.take_errors().into_iter();
        let cause = errors.min_by_key(|(index, error)| (is_bystander(error), *index));
        cause
            .map_or(Ok(results), |(_, error)| Err(error))
            .inspect_err(|error| self.health.note_error(error))
    }
}

fn named<const N: usize>(variables: [(&str, Value); N]) -> Object {
    variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn is_conflict(error: &surrealdb::Error) -> bool {
    matches!(error.query_details(), Some(QueryError::TransactionConflict))
}

#[cfg(test)]
mod testing {
    use figment::providers::Serialized;

    use crate::settings::{Sources, StorageSettings};

    pub fn settings(folder: &tempfile::TempDir) -> StorageSettings {
        let settings = Sources::default().merge().unwrap();
        let settings = settings.merge(Serialized::default("storage.dir", folder.path()));
        settings.extract_inner("storage").unwrap()
    }
}
