//! Brings stored documents to the versions that a plugin's collections declare.
//!
//! The documents may be too many for one commit. So they are rewritten in batches, each of which also
//! stores a copy of what it replaces, and how far the work has come. One small commit then records
//! the new versions. Before it, the copies can undo everything; after it, they are deleted.
//!
//! All of that state is in the plugin's own documents. So it is in every backup, and any host can
//! go on from it after a crash. Meanwhile no version of the plugin is shown the documents.

mod rewrite;
mod step;

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::join_all;

pub(super) use self::step::{Goal, Step, is_abandoned};
use super::{
    Plugin, PluginSet, Plugins,
    running::CallError,
    sandbox::scope::Origin,
    storage::{Collection, MIGRATION, Storage, VERSIONS},
    write::{Work, transaction::Transaction},
};
use crate::model::{Code, Error};

fn stored_version(versions: Option<&Collection>, collection: &str) -> u32 {
    versions.and_then(|versions| versions.get(collection)?.json().parse().ok()).unwrap_or(1)
}

fn is_under_way(storage: &Storage) -> bool {
    storage.collection(MIGRATION).is_some_and(|state| state.len() > 0)
}

impl Plugin {
    /// Whether the documents are all of the versions that it declares.
    pub(super) fn can_read(&self, storage: &Storage) -> bool {
        let (versions, mut declared) =
            (storage.collection(VERSIONS), self.manifest.collections.iter());
        !is_under_way(storage)
            && declared.all(|(name, spec)| stored_version(versions, name) == spec.version())
    }

    /// The refusal for a call while that is not so.
    pub(super) fn cannot_read(&self, storage: &Storage) -> Error {
        let name = self.name();
        Code::Unavailable.because(match is_under_way(storage) {
            true => format!("The plugin {name} is being upgraded. Try again shortly."),
            false => format!(
                "The plugin {name} has been upgraded, and this host still runs the earlier \
                 version. Try again shortly, and tell the operator if it goes on."
            ),
        })
    }

    fn needs_migration(&self) -> bool {
        !self.can_read(&self.state.committed().storage)
    }

    fn cannot_migrate(&self) -> String {
        let name = self.name();
        format!(
            "cannot load the plugin {name}; its documents are as they were, for the version that wrote them"
        )
    }

    async fn check_migrated(self: &Arc<Self>, storage: Storage) -> Result<()> {
        let plugin = self.clone();
        tokio::task::spawn_blocking(move || plugin.check_unique(&storage)).await?
    }
}

impl Plugins {
    /// Migrates a copy in memory, so that the running version goes on serving if a migration fails.
    pub(super) async fn rehearse_migrations(self: &Arc<Self>, set: &PluginSet) -> Result<()> {
        for plugin in set.plugins.iter().filter(|plugin| plugin.needs_migration()) {
            self.rehearse(plugin).await.with_context(|| plugin.cannot_migrate())?;
        }
        Ok(())
    }

    async fn rehearse(self: &Arc<Self>, plugin: &Arc<Plugin>) -> Result<()> {
        let indexed = plugin.clone();
        let reindex =
            move || indexed.state.committed().storage.reindexed(&indexed.manifest.collections);
        let mut storage = tokio::task::spawn_blocking(reindex).await?;
        let step = Step::new(plugin, Origin::host(self), Goal::Rewritten);
        while !step.is_at_goal(&storage) {
            let outcome = step.perform(Transaction::new(storage), self.board.now()).await;
            storage = outcome.map_err(explain)?.1.storage;
            tokio::task::yield_now().await;
        }
        plugin.check_migrated(storage).await
    }

    /// Migrates the stored documents of every plugin that needs it, or of none. They are already
    /// indexed as the new set declares.
    pub(super) async fn migrate(self: &Arc<Self>, set: &PluginSet) -> Result<()> {
        let plugins: Vec<_> =
            set.plugins.iter().filter(|plugin| plugin.needs_migration()).collect();
        let outcome: Result<()> = async {
            for &plugin in &plugins {
                tracing::info!(plugin = %plugin.name(), "migrating its documents");
                let rewrite = async {
                    self.reach(plugin, Goal::Rewritten).await?;
                    plugin.check_migrated(plugin.state.committed().storage).await
                };
                rewrite.await.with_context(|| plugin.cannot_migrate())?;
            }
            let commits =
                join_all(plugins.iter().map(|plugin| self.reach(plugin, Goal::Committed)));
            commits.await.into_iter().collect::<Result<()>>().context("cannot finish migrating")
        }
        .await;
        for plugin in plugins {
            // If the store is failing, the plugin's delivery of events does this later.
            if let Err(error) = self.reach(plugin, Goal::Settled).await {
                tracing::warn!(plugin = %plugin.name(), %error, "a migration's copies remain");
            }
        }
        outcome
    }

    async fn reach(self: &Arc<Self>, plugin: &Arc<Plugin>, goal: Goal) -> Result<()> {
        let (step, mut has_begun) = (Step::new(plugin, Origin::host(self), goal), false);
        loop {
            let storage = plugin.state.committed().storage;
            if step.is_at_goal(&storage) {
                return Ok(());
            }
            // Otherwise two hosts could go on undoing each other's work.
            let is_advancing = step.is_advancing(&storage);
            ensure!(
                is_advancing || !has_begun,
                "another host has loaded another version meanwhile"
            );
            has_begun = is_advancing;
            if self.board.closing().is_cancelled() {
                bail!("the board is stopping");
            }
            plugin.write(&self.board, None, self.board.now(), &step).await.map_err(explain)?;
        }
    }
}

fn explain(error: CallError) -> anyhow::Error {
    match error {
        CallError::Refused(error) => anyhow::Error::msg(error.message),
        CallError::Replaced | CallError::Overtaken => anyhow::Error::msg("it was interrupted"),
    }
}
