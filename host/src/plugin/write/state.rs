//! What a plugin's name owns across reloads: its committed storage, and the writes on their way.
//!
//! Writing calls hold the write lock one after another. Each starts from the storage that the one
//! before left and does not wait for that one's sync, so many share a commit. The committer accepts a
//! call only on top of the version that it started from. Versions are random, so a call that started
//! from a write that was then lost can never be mistaken for one that started from another.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;
use smol_str::{SmolStr, format_smolstr};

use crate::{
    limits::{Budget, Meter, ScopedMeter, SharedMeter},
    model::Millis,
    plugin::{manifest::BudgetScope, storage::Storage},
    store::{Change, DocumentRow, Head, Key, KeyRange, Row, RowKey, Store, Table},
};

pub struct PluginState {
    pub name: SmolStr,
    /// The head's counter that holds the version.
    pub counter: SmolStr,
    /// Holds the last writing call's time, so that the next one's is not earlier.
    pub write_lock: tokio::sync::Mutex<Millis>,
    /// Tells the outbox that a commit has changed the documents.
    pub changed: tokio::sync::Notify,
    versions: Mutex<Versions>,
    meters: Mutex<HashMap<SmolStr, (BudgetScope, Arc<ScopedMeter>)>>,
}

#[derive(Clone, Default)]
pub struct Snapshot {
    pub version: u64,
    pub storage: Storage,
}

#[derive(Default)]
struct Versions {
    committed: Snapshot,
    /// Oldest first. The committer's queue bounds it.
    pending: VecDeque<Snapshot>,
    external_changes: u64,
}

impl Versions {
    fn latest(&self) -> &Snapshot {
        self.pending.back().unwrap_or(&self.committed)
    }

    fn move_to(&mut self, version: u64) {
        if std::mem::replace(&mut self.committed.version, version) != version {
            self.pending.clear();
            self.external_changes += 1;
        }
    }
}

impl PluginState {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            counter: DocumentRow::version_counter(name),
            write_lock: tokio::sync::Mutex::default(),
            changed: tokio::sync::Notify::new(),
            versions: Mutex::default(),
            meters: Mutex::default(),
        }
    }

    /// Replaces the documents with those in a snapshot of the store.
    pub async fn load(&self, snapshot: &Store) -> anyhow::Result<()> {
        let head = snapshot.head().await?;
        let (mut rows, mut pages) = (Vec::new(), snapshot.pages(KeyRange::under(&self.name)));
        while let Some(page) = pages.next().await? {
            rows.extend(page);
        }
        loop {
            let mut storage = self.committed().storage.emptied();
            for DocumentRow { collection, key, json, owner, .. } in &rows {
                storage.restore(collection, key, json.clone(), owner.clone());
            }
            storage.update_search_indexes();
            let mut versions = self.versions.lock();
            // A reload may have changed the indexes meanwhile.
            if versions.committed.storage.layout() == storage.layout() {
                versions.committed.storage = storage;
                versions.move_to(head.counter(&self.counter));
                return Ok(());
            }
        }
    }

    /// How often the documents have been changed by anything but this host's writing calls.
    pub fn external_changes(&self) -> u64 {
        self.versions.lock().external_changes
    }

    pub fn committed(&self) -> Snapshot {
        self.versions.lock().committed.clone()
    }

    /// What the next writing call starts from.
    pub fn latest(&self) -> Snapshot {
        self.versions.lock().latest().clone()
    }

    pub fn has_pending(&self) -> bool {
        !self.versions.lock().pending.is_empty()
    }

    /// A write whose `base` was overtaken while it ran will be refused, so nothing may build on it.
    pub fn propose(&self, base: u64, snapshot: Snapshot) {
        let mut versions = self.versions.lock();
        if versions.latest().version == base {
            versions.pending.push_back(snapshot);
        }
    }

    /// Forgets a write that did not commit, and those built on it.
    pub fn abandon(&self, version: u64) {
        let pending = &mut self.versions.lock().pending;
        if let Some(place) = pending.iter().position(|snapshot| snapshot.version == version) {
            pending.truncate(place);
        }
    }

    pub fn abandon_all(&self) {
        self.versions.lock().pending.clear();
    }

    /// Replaces the committed storage with one that has the same documents.
    pub fn rebuild(&self, rebuild: impl FnOnce(&Snapshot) -> Storage) {
        let committed = &mut self.versions.lock().committed;
        committed.storage = rebuild(committed);
    }

    /// Follows a commit. If that changed the plugin's documents, it returns them as they were.
    pub fn observe(&self, head: &Head, changes: &[Change]) -> Option<Storage> {
        let version = head.counter(&self.counter);
        let mut versions = self.versions.lock();
        let Versions { committed, pending, .. } = &mut *versions;
        if let Some(place) = pending.iter().position(|snapshot| snapshot.version == version) {
            let mut settled: Vec<_> = pending.drain(..=place).collect();
            std::mem::swap(committed, &mut settled[place]);
            // Freeing the replaced snapshots takes longer than anything else here.
            drop(versions);
            return Some(settled.swap_remove(place).storage);
        }
        let before = (committed.version != version).then(|| committed.storage.clone());
        // Another host's commit, a purge, or a commit that landed after it was given up.
        for change in changes {
            match (self.place_of(change), &change.row) {
                (None, _) => {}
                (Some((collection, key)), Some(Row::Document(row))) => {
                    committed.storage.restore(collection, key, row.json.clone(), row.owner.clone());
                }
                (Some((collection, key)), _) => drop(committed.storage.delete(collection, key)),
            }
        }
        versions.move_to(version);
        before
    }

    /// A reload that leaves a budget as it is keeps its counts.
    pub fn meter(&self, name: &str, budget: Option<Budget>, per: BudgetScope) -> Arc<ScopedMeter> {
        let name = format_smolstr!("{}.{name}", self.name);
        let mut meters = self.meters.lock();
        if let Some((_, kept)) =
            meters.get(&name).filter(|(scope, meter)| *scope == per && meter.budget() == budget)
        {
            return kept.clone();
        }
        let meter = Arc::new(match per {
            BudgetScope::Client => ScopedMeter::PerClient(Meter::new(&name, budget)),
            BudgetScope::Board => {
                ScopedMeter::Shared(SharedMeter::new(&name, &format!("{name}."), budget))
            }
        });
        meters.insert(name, (per, meter.clone()));
        meter
    }

    /// The collection and the key, if the change is to one of this plugin's documents.
    pub fn place_of<'a>(&self, change: &'a Change) -> Option<(&'a str, &'a str)> {
        let RowKey(Table::Document, Key::Path(parts)) = &change.key else { return None };
        match &parts[..] {
            [Key::Text(plugin), Key::Text(collection), Key::Text(key)] if *plugin == self.name => {
                Some((collection, key))
            }
            _ => None,
        }
    }
}
