//! Background work on plugins' documents, which no write waits for: keeping their search indexes up
//! to date, and compressing the long ones.

use std::{collections::HashMap, sync::Arc, time::Duration};

use smol_str::SmolStr;
use tokio::sync::watch;

use super::{Plugins, storage::Storage};

/// Until then, each search reads the changed documents itself.
const INDEX_DELAY: Duration = Duration::from_millis(50);
/// A new document is read several times at first, to commit it and to index it.
const COMPRESS_DELAY: Duration = Duration::from_secs(5);

impl Plugins {
    /// The jobs run until the board closes.
    pub(super) fn start_maintenance(self: &Arc<Self>) {
        self.spawn_job(INDEX_DELAY, |_, storage| storage.update_search_indexes());

        let mut compressed = HashMap::<SmolStr, Storage>::new();
        self.spawn_job(COMPRESS_DELAY, move |plugin, storage| {
            let earlier = compressed.insert(plugin, storage.clone());
            storage.compress_since(&earlier.unwrap_or_default());
        });
    }

    /// Has the jobs look at every plugin's documents again.
    pub(super) fn request_maintenance(&self) {
        self.needs_maintenance.send_replace(());
    }

    fn spawn_job(self: &Arc<Self>, delay: Duration, job: impl Job) {
        let run = self.clone().run_job(self.needs_maintenance.subscribe(), delay, job);
        tokio::spawn(self.board.closing().clone().run_until_cancelled_owned(run));
    }

    async fn run_job(
        self: Arc<Self>,
        mut requests: watch::Receiver<()>,
        delay: Duration,
        mut job: impl Job,
    ) -> anyhow::Result<()> {
        loop {
            tokio::time::sleep(delay).await;
            requests.mark_unchanged();
            let states = Vec::from_iter(self.states.read().values().cloned());
            let round = move || {
                states.iter().for_each(|state| job(state.name.clone(), state.committed().storage));
                job
            };
            job = tokio::task::spawn_blocking(round).await?;
            requests.changed().await?;
        }
    }
}

/// Takes a plugin's name and its committed documents.
trait Job: FnMut(SmolStr, Storage) + Send + 'static {}

impl<F: FnMut(SmolStr, Storage) + Send + 'static> Job for F {}
