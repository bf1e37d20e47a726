//! SurrealDB, the only record: load, commit a change set, migrate, snapshot.

mod backup;
mod commit;
mod connect;
pub mod damage;
mod key;
mod link;
mod migrate;
mod read;
mod restore;
mod rows;
mod table;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
pub use backup::*;
pub use commit::{Change, Commit, CommitError, Event};
pub use connect::create_private_dir;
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

use self::link::{Connection, Link};
use crate::settings::StorageSettings;

/// SurrealDB's query engine overflows the default 2 MiB in unoptimised builds.
pub const THREAD_STACK: usize = 8 << 20;

#[derive(Clone)]
pub struct Store {
    link: Arc<Link>,
    /// Where reads go instead of the live database.
    snapshot: Option<Arc<(Arc<Connection>, Transaction<Any>)>>,
    is_shared: bool,
}

impl Store {
    pub async fn open(settings: &StorageSettings) -> Result<Self> {
        let store = Self::connect(settings).await?;
        let prepared = async {
            ensure!(
                !store.is_restoring().await?,
                "a restore into it did not finish; run `commons restore` again"
            );
            store.migrate().await
        };
        if let Err(error) = prepared.await {
            store.close().await?;
            return Err(error.context(format!("cannot use the store at {}", settings.place())));
        }
        Ok(store)
    }

    /// Tries a server's address, credentials and format, and writes nothing to its tables.
    pub async fn check(settings: &StorageSettings) -> Result<()> {
        let format = Self::connect(settings).await?.readable_format().await;
        format.map(drop).with_context(|| format!("cannot use the store at {}", settings.place()))
    }

    async fn connect(settings: &StorageSettings) -> Result<Self> {
        let link = Link::open(settings).await?;
        Ok(Self { link, snapshot: None, is_shared: settings.url.is_some() })
    }

    /// A handle for one of several boards in this process. Each treats the store as a server, and
    /// closing it is left to `self`.
    pub fn share(&self) -> Self {
        Self { is_shared: true, ..self.clone() }
    }

    /// Whether other hosts may be writing too.
    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    /// False from when a server stops answering until it is reached again.
    pub fn is_reachable(&self) -> bool {
        !self.link.current().is_broken()
    }

    /// A handle whose reads all see the present moment. [`Self::release`] it afterwards.
    pub async fn snapshot(&self) -> Result<Self> {
        let connection = self.link.current();
        let transaction = connection.guard(connection.session().begin().read_only()).await?;
        Ok(Self { snapshot: Some(Arc::new((connection, transaction))), ..self.clone() })
    }

    /// Ends a snapshot and keeps its session. Dropping one ends it too, but the next must sign in.
    pub async fn release(self) {
        if let Some((connection, transaction)) = self.snapshot.and_then(Arc::into_inner)
            && let Ok(session) = connection.guard(transaction.cancel()).await
        {
            connection.keep(session);
        }
    }

    /// Releases the folder's lock, which merely dropping the store does late.
    pub async fn close(&self) -> Result<()> {
        /// The engine's shutdown can hang after a write conflict. Every commit is already synced, so
        /// giving up costs only a replay of its log at the next start.
        const PATIENCE: Duration = Duration::from_secs(30);

        if self.is_shared {
            return Ok(());
        }
        let closed = tokio::time::timeout(PATIENCE, self.link.current().database.shutdown()).await;
        Ok(closed.context("the database did not close in time; nothing acknowledged is lost")??)
    }

    /// Runs statements, and fails with the cause if any of them does.
    async fn query<const N: usize>(
        &self,
        text: &str,
        variables: [(&str, Value); N],
    ) -> surrealdb::Result<IndexedResults> {
        let variables = named(variables);
        let mut results = match self.snapshot.as_deref() {
            Some((connection, snapshot)) => {
                connection.guard(snapshot.query(text).bind(variables)).await?
            }
            None => {
                let connection = self.link.current();
                connection.guard(connection.database.query(text).bind(variables)).await?
            }
        };
        // When a transaction fails, its other statements all report that they were not executed.
        let is_bystander = |error: &surrealdb::Error| {
            matches!(error.query_details(), Some(QueryError::NotExecuted | QueryError::Cancelled))
        };
        let errors = results.take_errors().into_iter();
        let cause = errors.min_by_key(|(index, error)| (is_bystander(error), *index));
        cause.map_or(Ok(results), |(_, error)| Err(error))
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
