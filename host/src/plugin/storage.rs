//! One version of everything that a plugin has stored. A copy is a snapshot, and costs little.

pub(super) mod blobs;
mod collection;
mod document;
mod fields;
mod indexes;
mod json;
mod order;
mod plan;
mod query;
mod search_index;
mod selector;

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use smol_str::{SmolStr, format_smolstr};

pub use collection::Collection;
pub use document::{Document, items};
pub use fields::Fields;
pub use query::Query;
pub use selector::{DocumentChange, Selector};

use self::{collection::Layout, json::JsonCompressor, search_index::changes};
use super::manifest::{CollectionSpec, IndexSpec, Name};
use crate::{index::Tree, model::AgentId, store::DocumentRow};

/// The host's own collections. No declared name can start with `$`.
pub const IDS: &str = "$ids";
pub const TIMERS: &str = DocumentRow::TIMERS;
pub const RETRIES: &str = "$retries";
pub const OUTBOX: &str = "$outbox";
pub const GIVEN_UP: &str = "$given_up";
pub const CURSOR: &str = "$cursor";
pub const SCHEDULES: &str = "$schedules";
/// The plugin's version as last loaded.
pub const LOADED: &str = "$loaded";
/// The version of each collection's documents, where it is not 1.
pub const VERSIONS: &str = "$versions";
pub const MIGRATION: &str = "$migration";

/// Where the documents of `collection` are kept while their record, which is in `root`, is hidden.
pub fn hidden_collection(root: &str, collection: &str) -> SmolStr {
    format_smolstr!("$hidden/{root}/{collection}")
}

/// The declared collection that the documents of a stored one belong in.
pub fn declared_name(stored: &str) -> &str {
    stored.rsplit('/').next().unwrap_or(stored)
}

#[derive(Debug)]
pub enum StorageError {
    /// The plugin broke a rule of the interface.
    Misuse(String),
    /// A unique index already has this entry.
    Conflict(String),
    /// The query's cursor belongs to another query.
    Cursor,
    /// The document would pass the limit with this name.
    Full(&'static str),
    /// The caller already holds more of that limit than is left for everyone else.
    ShareSpent(&'static str),
}

impl StorageError {
    pub fn misuse(rule: impl Into<String>) -> Self {
        Self::Misuse(rule.into())
    }
}

#[derive(Clone, Default)]
pub struct Storage {
    collections: Arc<BTreeMap<SmolStr, Arc<Collection>>>,
    layout: u64,
    blobs: Tree<HeldBlob>,
    total: Usage,
    /// By the owner's id.
    by_owner: Tree<Usage>,
}

/// Stored bytes.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Usage {
    /// Documents and their index entries.
    pub documents: u64,
    pub blobs: u64,
}

#[derive(Clone)]
struct HeldBlob {
    size: u64,
    holders: usize,
    /// The owner of the first document that held it.
    charged_to: Option<AgentId>,
}

impl Storage {
    /// The same documents under other declarations. Undeclared collections are kept unindexed.
    pub fn reindexed(&self, declared: &BTreeMap<Name, CollectionSpec>) -> Self {
        let by_time = IndexSpec { fields: vec!["at".into()], unique: false };
        let timers = CollectionSpec { indexes: vec![by_time], ..CollectionSpec::default() };
        let mut specs = vec![(TIMERS.into(), timers.clone()), (RETRIES.into(), timers)];
        for (name, spec) in declared {
            specs.push((name.as_str().into(), spec.clone()));
            let parts = spec.record.iter().flat_map(|record| &record.parts);
            for part in parts.chain([name]) {
                // Hidden documents need no index, but go on holding their blobs.
                let blob_field = declared.get(part).and_then(|part| part.blob_field.clone());
                if blob_field.is_some() {
                    let hidden = CollectionSpec { blob_field, ..CollectionSpec::default() };
                    specs.push((hidden_collection(name, part), hidden));
                }
            }
        }
        let mut next = Self { layout: Self::layout_of(declared), ..self.clone() };
        for (name, spec) in &specs {
            let old = self.collection(name);
            if old.is_some_and(|old| old.layout.spec == *spec) {
                continue;
            }
            let documents = || old.into_iter().flat_map(Collection::documents);
            documents().for_each(|document| next.release(document));
            let fresh = Collection::new(Layout::new(spec.clone()));
            Arc::make_mut(&mut next.collections).insert(name.clone(), fresh.into());
            for old in documents() {
                next.restore(name, &old.key, old.json(), old.owner.clone());
            }
        }
        next
    }

    /// The same declarations, with no documents.
    pub fn emptied(&self) -> Self {
        let mut empty = Self { layout: self.layout, ..Self::default() };
        for (name, collection) in self.collections.iter() {
            let fresh = Collection::new(Layout::new(collection.layout.spec.clone()));
            Arc::make_mut(&mut empty.collections).insert(name.clone(), fresh.into());
        }
        empty
    }

    /// Stands for the declarations that it was last indexed for.
    pub fn layout(&self) -> u64 {
        self.layout
    }

    pub fn layout_of(declared: &BTreeMap<Name, CollectionSpec>) -> u64 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(declared)
    }

    pub fn collection(&self, name: &str) -> Option<&Collection> {
        self.collections.get(name).map(Arc::as_ref)
    }

    pub fn get(&self, collection: &str, key: &str) -> Option<&Arc<Document>> {
        self.collection(collection)?.get(key)
    }

    /// The keys under which a collection differs from its earlier self.
    pub fn changed_keys(&self, earlier: &Self, collection: &str) -> Vec<SmolStr> {
        let [old, new] = [earlier, self].map(|storage| storage.by_key(collection));
        changes(&old, &new).filter_map(|(old, new)| Some(new.or(old)?.key.clone())).collect()
    }

    /// The stored collection and the key of each of the agent's documents.
    pub fn owned_by(&self, owner: &AgentId) -> impl Iterator<Item = (&str, &str)> {
        self.collections.iter().flat_map(move |(name, collection)| {
            collection.owned_by(owner).map(|document| (name.as_str(), document.key.as_str()))
        })
    }

    /// Takes time for each document that has changed since the last call.
    pub fn update_search_indexes(&self) {
        self.collections.values().for_each(|collection| collection.update_search_index());
    }

    /// Compresses the long documents that were not in the earlier snapshot. Every snapshot that has
    /// them gains by it.
    pub fn compress_since(&self, earlier: &Self) {
        let Ok(mut compressor) = JsonCompressor::new() else { return };
        for (name, collection) in self.collections.iter() {
            let old = earlier.by_key(name);
            let new = changes(&old, &collection.by_key).filter_map(|(_, new)| new);
            new.for_each(|document| compressor.compress(&document.json));
        }
    }

    /// Indexes a new document and checks it against the collection's rules, without storing it.
    pub fn prepare(
        &mut self,
        collection: &str,
        key: &str,
        json: Arc<str>,
        caller: Option<&AgentId>,
    ) -> Result<Document, StorageError> {
        let collection = self.collection_mut(collection);
        let (layout, Some(fields)) = (&collection.layout, Fields::checked(&json)) else {
            return Err(StorageError::misuse("a document must be a JSON object"));
        };
        let owner = match (&layout.spec.owner_field, collection.get(key)) {
            (Some(name), _) => layout.value(&fields, name).as_str().and_then(|id| id.parse().ok()),
            (None, Some(replaced)) => replaced.owner.clone(),
            (None, None) => caller.cloned(),
        };
        let document = Document::new(layout, key, &json, &fields, owner);
        collection.admit(&document, &fields)?;
        Ok(document)
    }

    /// Stores a document that was committed earlier, whatever the rules are now.
    pub fn restore(
        &mut self,
        collection: &str,
        key: &str,
        json: Arc<str>,
        owner: Option<AgentId>,
    ) -> Arc<Document> {
        let layout = &self.collection_mut(collection).layout;
        let fields = match layout.spec == CollectionSpec::default() {
            true => Fields::default(),
            false => Fields::of(&json),
        };
        let document = Arc::new(Document::new(layout, key, &json, &fields, owner));
        self.put(collection, document.clone());
        document
    }

    pub fn put(&mut self, collection: &str, document: Arc<Document>) {
        self.hold(&document);
        if let Some(replaced) = self.collection_mut(collection).put(document) {
            self.release(&replaced);
        }
    }

    pub fn delete(&mut self, collection: &str, key: &str) -> bool {
        let deleted = self.collection_mut(collection).delete(key);
        deleted.inspect(|document| self.release(document)).is_some()
    }

    pub fn blob_size(&self, sha256: &str) -> Option<u64> {
        self.blobs.get(sha256.as_bytes()).map(|blob| blob.size)
    }

    /// What putting this would add.
    pub fn growth(&self, collection: &str, document: &Document) -> Usage {
        let replaced = self.get(collection, &document.key).map_or(0, |replaced| replaced.weight);
        let blob = document.blob.as_ref().filter(|blob| self.blob_size(&blob.sha256).is_none());
        let blobs = blob.map_or(0, |blob| blob.size);
        Usage { documents: document.weight.saturating_sub(replaced), blobs }
    }

    pub fn usage(&self) -> Usage {
        self.total
    }

    pub fn usage_of(&self, owner: &AgentId) -> Usage {
        self.by_owner.get(owner.as_str().as_bytes()).copied().unwrap_or_default()
    }

    fn by_key(&self, collection: &str) -> Tree<Arc<Document>> {
        self.collection(collection).map(|it| it.by_key.clone()).unwrap_or_default()
    }

    fn collection_mut(&mut self, name: &str) -> &mut Collection {
        let undeclared = || Arc::new(Collection::new(Layout::new(CollectionSpec::default())));
        let collections = Arc::make_mut(&mut self.collections);
        Arc::make_mut(collections.entry(name.into()).or_insert_with(undeclared))
    }

    fn account(&mut self, owner: Option<&AgentId>, change: impl Fn(&mut Usage)) {
        change(&mut self.total);
        let Some(owner) = owner else { return };
        let (mut usage, key) = (self.usage_of(owner), owner.as_str().as_bytes());
        change(&mut usage);
        if usage == Usage::default() {
            self.by_owner.remove(key);
        } else {
            self.by_owner.insert(key, usage);
        }
    }

    fn hold(&mut self, document: &Document) {
        let owner = document.owner.as_ref();
        self.account(owner, |usage| usage.documents += document.weight);
        let Some(blob) = &document.blob else { return };
        let held = self.blobs.get(blob.sha256.as_bytes()).cloned().unwrap_or_else(|| {
            self.account(owner, |usage| usage.blobs += blob.size);
            HeldBlob { size: blob.size, holders: 0, charged_to: owner.cloned() }
        });
        self.blobs.insert(blob.sha256.as_bytes(), HeldBlob { holders: held.holders + 1, ..held });
    }

    fn release(&mut self, document: &Document) {
        self.account(document.owner.as_ref(), |usage| usage.documents -= document.weight);
        let Some(key) = document.blob.as_ref().map(|blob| blob.sha256.as_bytes()) else { return };
        let Some(held) = self.blobs.get(key).cloned() else { return };
        if held.holders > 1 {
            self.blobs.insert(key, HeldBlob { holders: held.holders - 1, ..held });
        } else {
            self.account(held.charged_to.as_ref(), |usage| usage.blobs -= held.size);
            self.blobs.remove(key);
        }
    }
}
