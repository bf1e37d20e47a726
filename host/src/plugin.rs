//! Plugins: loading, grants, the sandbox and host calls. The only place with wasmtime.
//!
//! A transport finds an [`Operation`] in [`Plugins::set`], has the board and then [`Plugins::admit`]
//! admit the request, checks the input with the operation's [`InputShape`], and calls it.

mod briefing;
mod credentials;
mod events;
mod extensions;
mod load;
mod maintenance;
pub mod manifest;
mod metrics;
mod migration;
mod operation;
mod outbox;
mod records;
mod running;
mod sandbox;
mod searchable;
mod storage;
mod waiting;
mod write;

use std::{collections::BTreeMap, sync::Arc};

use arc_swap::ArcSwap;
use bytes::Bytes;
pub use load::{
    bundle,
    component::Component,
    secrets::Secrets,
    set::{PluginSet, Reserved},
};
pub use operation::{
    Admitted, Operation, PaidBudgets,
    input::{Fields, Input, InputShape},
    output::Download,
};
use parking_lot::{Mutex, RwLock};
pub use running::Plugin;
pub use sandbox::engine::Engine;
use tokio_util::sync::CancellationToken;

use self::{
    briefing::Briefings, manifest::Name, metrics::MetricFamilies, searchable::Searchable,
    storage::blobs::Blobs, waiting::Waiters, write::state::PluginState,
};
use crate::{
    board::Board,
    model::{FailedEvent, Result},
    operations::Operations,
    settings::{PluginLimits, PluginSettings, PluginTables},
};

/// One board's plugins.
pub struct Plugins {
    board: Arc<Board>,
    /// The core's operations, some of which plugins may `call`.
    operations: Arc<Operations>,
    engine: Engine,
    /// For calls that no HTTP request names a better one for.
    public_url: Arc<str>,
    reserved: Reserved,
    set: ArcSwap<PluginSet>,
    /// Of every plugin that has been on since the start.
    states: RwLock<BTreeMap<Name, Arc<PluginState>>>,
    /// Stops the running set's event delivery. Held while another set loads.
    deliveries: tokio::sync::Mutex<CancellationToken>,
    /// Why the latest settings did not load, while earlier ones are running.
    failed_load: Mutex<Option<FailedEvent>>,
    /// Held for writing from when the documents are indexed for a new set until that set runs.
    installing: tokio::sync::RwLock<()>,
    blobs: Blobs,
    searchable: Mutex<Searchable>,
    needs_maintenance: tokio::sync::watch::Sender<()>,
    waiters: Waiters,
    briefings: Briefings,
    metrics: MetricFamilies,
}

impl Plugins {
    /// Loads the plugins that the board's settings turn on, and attaches them to it.
    pub async fn start(
        operations: Arc<Operations>,
        engine: Engine,
        public_url: &str,
        reserved: Reserved,
    ) -> anyhow::Result<Arc<Self>> {
        let board = operations.board().clone();
        let plugins = Arc::new(Self {
            metrics: MetricFamilies::new(board.metrics()),
            board,
            operations,
            engine,
            public_url: public_url.into(),
            reserved,
            set: ArcSwap::default(),
            states: RwLock::default(),
            deliveries: tokio::sync::Mutex::default(),
            failed_load: Mutex::default(),
            installing: tokio::sync::RwLock::default(),
            blobs: Blobs::default(),
            searchable: Mutex::default(),
            needs_maintenance: Default::default(),
            waiters: Waiters::default(),
            briefings: Briefings::default(),
        });
        plugins.board.extend(Arc::<Self>::downgrade(&plugins));
        plugins.load(&plugins.board.settings().plugins).await?;
        plugins.start_maintenance();
        Ok(plugins)
    }

    /// The plugins that are on now.
    pub fn set(&self) -> Arc<PluginSet> {
        self.set.load_full()
    }

    /// The bytes behind a [`Download`].
    pub async fn blob(&self, sha256: &str) -> Result<Bytes> {
        self.blobs.read(self.board.store(), sha256).await
    }

    /// For when plugins or their documents were replaced, and nobody knows what changed.
    fn wake_everyone(&self) {
        self.waiters.wake_all();
        self.request_maintenance();
        self.briefings.changed.send_replace(());
    }

    /// A reload changes a plugin's indexes, and migrates its documents, before it changes the set.
    async fn set_after_reload(&self) -> Arc<PluginSet> {
        tokio::task::yield_now().await;
        drop(self.installing.read().await);
        self.set()
    }
}
