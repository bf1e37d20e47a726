//! The connection to the database, which is replaced when a server stops answering.
//!
//! The client library reconnects by itself, but meanwhile it queues requests without limit, it never
//! notices a peer that has gone silent, and one failed sign-in ends its session for good.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use surrealdb::{Surreal, engine::any::Any, types::ConnectionError};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::connect;
use crate::settings::StorageSettings;

const PROBE_INTERVAL: Duration = Duration::from_millis(500);
/// A server that takes longer than this over one row counts as gone.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// One for following other hosts, and one for a backup.
const IDLE_SESSIONS: usize = 2;

pub(in crate::store) struct ReconnectingClient(ArcSwap<Connection>);

pub(in crate::store) struct Connection {
    pub database: Surreal<Any>,
    /// A transaction takes a whole session, and opening one on a server costs a password hash.
    idle_sessions: Mutex<Vec<Surreal<Any>>>,
    /// The embedded committer's, which is locked for the length of each commit.
    pub commit_session: tokio::sync::Mutex<Option<Surreal<Any>>>,
    broken: CancellationToken,
}

impl ReconnectingClient {
    pub async fn open(settings: &StorageSettings) -> anyhow::Result<Arc<Self>> {
        let client = Arc::new(Self(ArcSwap::new(Connection::open(settings).await?)));
        if settings.url.is_some() {
            tokio::spawn(watch(Arc::downgrade(&client), settings.clone()));
        }
        Ok(client)
    }

    pub fn current(&self) -> Arc<Connection> {
        self.0.load_full()
    }
}

async fn watch(client: Weak<ReconnectingClient>, settings: StorageSettings) {
    let mut last_failure = String::new();
    loop {
        sleep(PROBE_INTERVAL).await;
        let Some(client) = client.upgrade() else { return };
        let connection = client.current();
        if !connection.is_broken() {
            // A query, unlike a health check, also fails once the session has lost its rights.
            let probe = async { connection.database.query("RETURN true").await?.check() };
            if let Ok(Ok(_)) = timeout(PROBE_TIMEOUT, probe).await {
                continue;
            }
            tracing::error!("lost the database; serving public reads from memory until it returns");
            connection.broken.cancel();
        }
        match Connection::open(&settings).await.map_err(|error| format!("{error:#}")) {
            Ok(fresh) => {
                client.0.store(fresh);
                last_failure.clear();
                tracing::info!("connected to the database again");
            }
            Err(failure) if failure == last_failure => {}
            Err(failure) => {
                tracing::error!("{failure}");
                last_failure = failure;
            }
        }
    }
}

impl Connection {
    async fn open(settings: &StorageSettings) -> anyhow::Result<Arc<Self>> {
        let (database, broken) = (connect(settings).await?, CancellationToken::new());
        Ok(Arc::new(Self {
            database,
            idle_sessions: Mutex::default(),
            commit_session: Default::default(),
            broken,
        }))
    }

    pub fn is_broken(&self) -> bool {
        self.broken.is_cancelled()
    }

    /// Awaits a request until the connection is given up. After that, none is sent.
    pub async fn guard<T>(
        &self,
        request: impl IntoFuture<Output = surrealdb::Result<T>>,
    ) -> surrealdb::Result<T> {
        self.broken.run_until_cancelled(request.into_future()).await.unwrap_or_else(|| {
            let message = "the database is not answering".into();
            Err(surrealdb::Error::connection(message, ConnectionError::ConnectionFailed))
        })
    }

    /// A session frees its committed transactions only in batches, and until then each is a snapshot
    /// that keeps a compaction from removing what was deleted after it.
    pub async fn free_committed_transactions(&self) -> surrealdb::Result<()> {
        self.commit_session.lock().await.take();
        // Sessions end and begin in order, so a new one answers only once the old one is gone.
        self.database.clone().health().await
    }

    pub fn session(&self) -> Surreal<Any> {
        self.idle_sessions.lock().pop().unwrap_or_else(|| self.database.clone())
    }

    pub fn keep(&self, session: Surreal<Any>) {
        let mut idle = self.idle_sessions.lock();
        if idle.len() < IDLE_SESSIONS {
            idle.push(session);
        }
    }
}
