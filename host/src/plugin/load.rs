//! Turns the `[plugins]` tables into the running set, all of them or none.

pub mod bundle;
pub(super) mod component;
mod grants;
pub(super) mod schemas;
pub(super) mod secrets;
pub(super) mod set;
mod settings;

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::future::join_all;
use tokio::sync::Semaphore;

use super::{
    Component, Operation, Plugin, PluginSet, PluginSettings, PluginTables, Plugins,
    events::{EventDispatcher, Progress},
    manifest::{Manifest, Name},
    outbox::Outbox,
    running::PARALLEL_CALLS,
    storage::Storage,
    write::state::{PluginState, Snapshot},
};
use crate::{
    model::{EventKind, FailedEvent, Timestamp},
    store::Store,
};

impl Plugins {
    /// Replaces the running set. On an error it stays as it was, and no request fails either way.
    pub async fn load(self: &Arc<Self>, tables: &PluginTables) -> Result<()> {
        let outcome = self.replace_set(tables).await;
        let mut failed = self.failed_load.lock();
        *failed = outcome.as_ref().err().map(|error| self.load_failure(error, failed.as_ref()));
        outcome
    }

    /// The board goes on serving, so without this the operator would learn of it at the next start.
    fn load_failure(&self, error: &anyhow::Error, earlier: Option<&FailedEvent>) -> FailedEvent {
        FailedEvent {
            plugin: "board".into(),
            kind: FailedEvent::RELOAD.into(),
            target: None,
            queued: None,
            is_timer: false,
            attempts: earlier.map_or(1, |it| it.attempts.saturating_add(1)),
            error: format!(
                "The earlier plugins still run, but a start with these settings would fail: {error:#}"
            ),
            first_failed_at: earlier.map_or(Timestamp(self.board.now()), |it| it.first_failed_at),
            next_attempt_at: None,
        }
    }

    async fn replace_set(self: &Arc<Self>, tables: &PluginTables) -> Result<()> {
        let mut deliveries = self.deliveries.lock().await;
        let set = Arc::new(self.prepare(tables).await?);
        self.rehearse_migrations(&set).await?;
        self.install(&set).await?;
        self.wake_everyone();
        warn_of_unmet_subscriptions(&set, tables);

        let stop = self.board.closing().child_token();
        std::mem::replace(&mut *deliveries, stop.clone()).cancel();
        let listeners = set.plugins.iter().filter(|plugin| plugin.may_get_events());
        let dispatchers =
            listeners.map(|plugin| EventDispatcher::new(self.clone(), plugin.clone()));
        for dispatcher in join_all(dispatchers).await {
            tokio::spawn(stop.clone().run_until_cancelled_owned(dispatcher.run()));
        }
        for plugin in set.plugins.iter().filter(|plugin| plugin.has_outbox()) {
            let drain = self.clone().drain_outbox(plugin.clone());
            tokio::spawn(stop.clone().run_until_cancelled_owned(drain));
        }
        Ok(())
    }

    /// Checks these plugins without starting them. Gives their subscriptions that cannot be met.
    pub async fn check(&self, tables: &PluginTables) -> Result<Vec<EventKind>> {
        let kinds = self.prepare(tables).await?.event_kinds();
        Ok(kinds.into_iter().filter(|kind| !kind.can_come).collect())
    }

    async fn prepare(&self, tables: &PluginTables) -> Result<PluginSet> {
        let enabled = tables.iter().filter(|(_, table)| table.enabled);
        self.read_documents(enabled.clone().map(|(name, _)| name).collect()).await?;
        let loads = enabled.map(|(name, table)| async move {
            self.load_one(name, table)
                .await
                .with_context(|| format!("cannot load the plugin {name}"))
        });
        let loaded = join_all(loads).await.into_iter().collect::<Result<_>>()?;
        let set = PluginSet::new(loaded, &self.reserved)?;
        grants::check(&set, &self.operations)?;
        Ok(set)
    }

    async fn load_one(
        &self,
        name: &Name,
        table: &PluginSettings,
    ) -> Result<(Arc<Plugin>, Vec<Operation>)> {
        let Component {
            manifest,
            settings,
            secrets,
            schemas,
            code,
            shapes,
            hook_filter,
            credentials,
        } = Component::load(&self.engine, name, table).await?;
        check_table(&manifest, name, table)?;
        let state = self.states.read().get(name).cloned().context("its documents were not read")?;
        let mut meters = BTreeMap::new();
        for (name, spec) in &manifest.budgets {
            let declared =
                spec.limit.parse().map_err(|rule| anyhow!("its budget {name}: {rule}"))?;
            let budget = table.budgets.get(name).map_or(Some(declared), |replaced| replaced.0);
            meters.insert(name.clone(), state.meter(name, budget, spec.per));
        }
        let plugin = Arc::new(Plugin {
            outbox: Outbox::new(
                &manifest,
                &settings,
                |text| secrets.contains(text),
                &table.limits,
                &state,
            )?,
            grants: manifest.wanted_grants(),
            settings: settings.to_string(),
            secrets,
            schemas,
            limits: table.limits,
            layout: Storage::layout_of(&manifest.collections),
            progress: Progress::default(),
            read_permits: Semaphore::new(PARALLEL_CALLS),
            hook_permits: Semaphore::new(PARALLEL_CALLS),
            metrics: self.metrics.of(name),
            manifest,
            code,
            hook_filter,
            credentials,
            state,
        });
        let operations =
            plugin.manifest.operations.iter().zip(shapes).map(|(spec, (input, output))| {
                let meters =
                    spec.budgets.iter().filter_map(|name| meters.get(name).cloned()).collect();
                Operation { plugin: plugin.clone(), spec: spec.clone(), input, output, meters }
            });
        Ok((plugin.clone(), operations.collect()))
    }

    /// Reads the documents of the plugins that are on for the first time, all from one snapshot.
    async fn read_documents(&self, mut new: Vec<&Name>) -> Result<()> {
        new.retain(|name| !self.states.read().contains_key(*name));
        if new.is_empty() {
            return Ok(());
        }
        let read = async |snapshot: &Store| {
            for name in new {
                let state = Arc::new(PluginState::new(name));
                let failed = || format!("cannot load the plugin {name}");
                state.load(snapshot).await.with_context(failed)?;
                self.states.write().insert(name.clone(), state);
            }
            Ok(())
        };
        self.board.with_snapshot(read).await
    }

    /// Builds the indexes that changed while their plugins' writes wait, migrates, and swaps the set.
    async fn install(self: &Arc<Self>, set: &Arc<PluginSet>) -> Result<()> {
        let stale = set.plugins.iter().filter(|plugin| !plugin.has_its_indexes());
        let rebuilds = stale.map(|plugin| async move {
            let turn = plugin.state.write_lock.lock().await;
            plugin.flush(&self.board).await?;
            let indexed = plugin.clone();
            let snapshot = tokio::task::spawn_blocking(move || reindex(&indexed)).await?;
            let snapshot =
                snapshot.with_context(|| format!("cannot load the plugin {}", plugin.name()))?;
            anyhow::Ok((plugin, snapshot, turn))
        });
        let rebuilt = join_all(rebuilds).await.into_iter().collect::<Result<Vec<_>>>()?;
        let _installing = self.installing.write().await;
        for (plugin, snapshot, _turn) in rebuilt {
            plugin.state.rebuild(|committed| match committed.version == snapshot.version {
                true => snapshot.storage.clone(),
                false => committed.storage.reindexed(&plugin.manifest.collections),
            });
        }
        if let Err(error) = self.migrate(set).await {
            self.restore_indexes().await;
            return Err(error);
        }
        self.set.store(set.clone());
        Ok(())
    }

    /// Gives the running plugins back the indexes that a failed load took from them.
    async fn restore_indexes(&self) {
        for plugin in self.set().plugins.iter().filter(|plugin| !plugin.has_its_indexes()) {
            let _turn = plugin.state.write_lock.lock().await;
            plugin.flush(&self.board).await.ok();
            let plugin = plugin.clone();
            let restore = move || {
                plugin
                    .state
                    .rebuild(|committed| committed.storage.reindexed(&plugin.manifest.collections));
            };
            tokio::task::spawn_blocking(restore).await.ok();
        }
    }
}

/// A plugin that the operator has turned off is no surprise.
fn warn_of_unmet_subscriptions(set: &PluginSet, tables: &PluginTables) {
    for unmet in set.event_kinds().iter().filter(|kind| !kind.can_come) {
        if tables.get(unmet.source()).is_none_or(|table| table.enabled) {
            tracing::warn!("{}", unmet.warning());
        }
    }
}

fn check_table(manifest: &Manifest, name: &Name, table: &PluginSettings) -> Result<()> {
    let own = &manifest.name;
    ensure!(own == name, "the component is called {own}; rename its table to [plugins.{own}]");
    let wanted = manifest.wanted_grants();
    let missing: Vec<_> = wanted
        .iter()
        .filter(|grant| !table.grants.iter().any(|given| given.covers(grant)))
        .map(ToString::to_string)
        .collect();
    ensure!(
        missing.is_empty(),
        "it has not been granted {}; if you trust it, put this line under [plugins.{name}]: grants = {:?}",
        missing.join(", "),
        wanted.iter().map(ToString::to_string).collect::<Vec<_>>()
    );
    if let Some(unknown) =
        table.budgets.keys().find(|budget| !manifest.budgets.contains_key(*budget))
    {
        let known: Vec<_> = manifest.budgets.keys().map(Name::as_str).collect();
        bail!("it has no budget `{unknown}`; its budgets are {known:?}");
    }
    Ok(())
}

fn reindex(plugin: &Plugin) -> Result<Snapshot> {
    let Snapshot { version, storage } = plugin.state.committed();
    let storage = storage.reindexed(&plugin.manifest.collections);
    // Otherwise a migration comes first, and checks what it has made.
    if plugin.can_read(&storage) {
        plugin.check_unique(&storage)?;
    }
    storage.update_search_indexes();
    Ok(Snapshot { version, storage })
}

impl Plugin {
    pub(super) fn check_unique(&self, storage: &Storage) -> Result<()> {
        for name in self.manifest.collections.keys() {
            let Some(collection) = storage.collection(name) else { continue };
            for document in collection.documents() {
                if let Some((fields, duplicate)) = collection.duplicate(document) {
                    bail!(
                        "its unique index on {fields} does not hold for the stored {name} {:?} and {duplicate:?}; \
                         change one of them with the earlier version first",
                        document.key
                    );
                }
            }
        }
        Ok(())
    }
}
