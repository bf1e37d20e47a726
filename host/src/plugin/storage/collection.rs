//! Documents by key, and the indexes derived from them.

use std::sync::Arc;

use serde_json::Value;

use super::{
    Document, Fields, StorageError,
    document::{MAX_ENTRIES, OWNER, items},
    indexes::{Index, Indexes},
    order,
    search_index::SearchIndex,
};
use crate::{index::Tree, model::AgentId, plugin::manifest::CollectionSpec};

/// A collection's declaration, with its indexed fields numbered.
pub struct Layout {
    pub spec: CollectionSpec,
    pub(super) fields: Vec<String>,
    /// The declared indexes, and then the one by owner.
    indexes: Arc<[Vec<u8>]>,
}

impl Layout {
    pub fn new(spec: CollectionSpec) -> Self {
        let mut fields: Vec<_> =
            spec.indexes.iter().flat_map(|index| index.fields.clone()).collect();
        fields.sort();
        fields.dedup();
        let mut layout = Self { spec, fields, indexes: Arc::default() };
        let numbered =
            |fields: &[String]| fields.iter().filter_map(|name| layout.number(name)).collect();
        let declared = layout.spec.indexes.iter().map(|index| numbered(&index.fields));
        layout.indexes = declared.chain([vec![OWNER]]).collect();
        layout
    }

    pub(super) fn declared_indexes(&self) -> impl Iterator<Item = &[u8]> {
        self.indexes.iter().take(self.spec.indexes.len()).map(Vec::as_slice)
    }

    /// A field as the plugin reads it, though the document was stored before the field was added.
    pub(super) fn value(&self, fields: &Fields, name: &str) -> Value {
        match self.spec.defaults.get(name) {
            Some(default) if fields.raw(name).is_none() => default.clone(),
            _ => fields.value(name),
        }
    }

    pub(super) fn number(&self, field: &str) -> Option<u8> {
        self.fields.iter().position(|known| known == field).map(|number| number as u8)
    }
}

#[derive(Clone)]
pub struct Collection {
    pub layout: Arc<Layout>,
    pub(super) by_key: Tree<Arc<Document>>,
    pub(super) indexes: Indexes,
    /// One for all the collection's snapshots.
    pub(super) search_index: Arc<SearchIndex>,
}

impl Collection {
    pub(super) fn new(layout: Layout) -> Self {
        Self {
            by_key: Tree::default(),
            indexes: Indexes::new(layout.indexes.clone()),
            search_index: Arc::new(SearchIndex::new(!layout.spec.search.is_empty())),
            layout: Arc::new(layout),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Arc<Document>> {
        self.by_key.get(&order::key(key))
    }

    pub fn documents(&self) -> impl Iterator<Item = &Arc<Document>> {
        self.by_key.values()
    }

    pub fn with_key_prefix(&self, prefix: &str) -> impl Iterator<Item = &Arc<Document>> + use<'_> {
        let (keys, tree) = (order::keys_starting_with(prefix), &self.by_key);
        tree.walk(tree.rank(&keys.start)..tree.rank(&keys.end), false).map(|(_, document)| document)
    }

    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    pub fn by_first_index(&self) -> impl Iterator<Item = &Arc<Document>> {
        let first = self.layout.spec.indexes.first().map(|_| self.indexes.get(0));
        first.into_iter().flat_map(Tree::values)
    }

    pub fn owned_by(&self, owner: &AgentId) -> impl Iterator<Item = &Arc<Document>> + use<'_> {
        let mut entry = Vec::new();
        order::push_text(&mut entry, owner.as_str());
        with_values(self.indexes.get(self.layout.spec.indexes.len()), &entry)
    }

    /// The fields of a unique index on which the document equals another, and that one's key.
    pub fn duplicate(&self, document: &Document) -> Option<(String, &str)> {
        let indexes =
            self.layout.spec.indexes.iter().zip(self.layout.declared_indexes()).enumerate();
        indexes.filter(|(_, (spec, _))| spec.unique).find_map(|(number, (spec, fields))| {
            let has_null = |&field| document.values(field).any(|value| value == [order::NULL]);
            if fields.iter().any(has_null) {
                return None;
            }
            let duplicate = (document.entries(fields).iter())
                .flat_map(|entry| with_values(self.indexes.get(number), entry))
                .find(|other| other.key != document.key)?;
            Some((spec.fields.join(" and "), duplicate.key.as_str()))
        })
    }

    pub(super) fn admit(&self, document: &Document, fields: &Fields) -> Result<(), StorageError> {
        let (layout, spec) = (&self.layout, &self.layout.spec);
        // Only an array gives a field a second value.
        let numbers = || document.all_values().map(|(number, _)| number);
        let has_array = !numbers().is_sorted_by(|a, b| a < b);
        for index in spec.indexes.iter().filter(|_| has_array) {
            let counts = index.fields.iter().map(|name| items(&layout.value(fields, name)).len());
            if counts.fold(1, usize::saturating_mul) > MAX_ENTRIES {
                let fields = index.fields.join(", ");
                return Err(StorageError::Misuse(format!(
                    "a document may have at most {MAX_ENTRIES} entries in the index on {fields}"
                )));
            }
        }
        if let Some(field) = &spec.blob_field
            && document.blob.is_none()
            && !layout.value(fields, field).is_null()
        {
            return Err(StorageError::Misuse(format!(
                "{field} must hold a blob's sha256 and size"
            )));
        }
        self.duplicate(document).map_or(Ok(()), |(fields, _)| Err(StorageError::Conflict(fields)))
    }

    /// Returns the document that it replaced.
    pub(super) fn put(&mut self, document: Arc<Document>) -> Option<Arc<Document>> {
        let key = order::key(&document.key);
        let replaced = self.by_key.insert(&key, document.clone());
        self.indexes.record(key, replaced.clone(), Some(document));
        replaced
    }

    pub(super) fn delete(&mut self, key: &str) -> Option<Arc<Document>> {
        let key = order::key(key);
        let deleted = self.by_key.remove(&key)?;
        self.indexes.record(key, Some(deleted.clone()), None);
        Some(deleted)
    }
}

/// The documents whose entries start with these whole values.
fn with_values<'a>(
    index: &'a Index,
    values: &[u8],
) -> impl Iterator<Item = &'a Arc<Document>> + use<'a> {
    let ranks = index.rank(values)..index.rank(&order::end_of(values));
    index.walk(ranks, false).map(|(_, document)| document)
}
