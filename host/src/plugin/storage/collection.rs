//! Documents by key, and the indexes derived from them.

use std::sync::Arc;

use serde_json::Value;

use super::{
    Document, StorageError,
    document::{MAX_ENTRIES, items},
    order,
    search_index::SearchIndex,
};
use crate::{index::Tree, plugin::manifest::CollectionSpec};

/// A collection's declaration, with its indexed fields numbered.
pub struct Layout {
    pub spec: CollectionSpec,
    pub(super) fields: Vec<String>,
    pub(super) indexes: Vec<Vec<u8>>,
}

impl Layout {
    pub fn new(spec: CollectionSpec) -> Self {
        let mut fields: Vec<_> =
            spec.indexes.iter().flat_map(|index| index.fields.clone()).collect();
        fields.sort();
        fields.dedup();
        let mut layout = Self { spec, fields, indexes: Vec::new() };
        let numbered =
            |fields: &[String]| fields.iter().filter_map(|name| layout.number(name)).collect();
        layout.indexes = layout.spec.indexes.iter().map(|index| numbered(&index.fields)).collect();
        layout
    }

    /// A document as its plugin reads it, though it was stored before a field was added.
    pub(super) fn with_defaults(&self, mut document: Value) -> Value {
        if let Value::Object(fields) = &mut document {
            for (name, default) in &self.spec.defaults {
                if !fields.contains_key(name) {
                    fields.insert(name.clone(), default.clone());
                }
            }
        }
        document
    }

    pub(super) fn number(&self, field: &str) -> Option<u8> {
        self.fields.iter().position(|known| known == field).map(|number| number as u8)
    }
}

#[derive(Clone)]
pub struct Collection {
    pub layout: Arc<Layout>,
    pub(super) by_key: Tree<Arc<Document>>,
    /// An entry's key is the indexed values and then the document's key.
    pub(super) indexes: Vec<Tree<Arc<Document>>>,
    /// One for all the collection's snapshots.
    pub(super) search_index: Arc<SearchIndex>,
}

impl Collection {
    pub(super) fn new(layout: Layout) -> Self {
        let indexes = vec![Tree::default(); layout.indexes.len()];
        Self {
            layout: Arc::new(layout),
            by_key: Tree::default(),
            indexes,
            search_index: Arc::default(),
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
        self.indexes.first().into_iter().flat_map(Tree::values)
    }

    /// The fields of a unique index on which the document equals another, and that one's key.
    pub fn duplicate(&self, document: &Document) -> Option<(String, &str)> {
        let indexes = self.layout.spec.indexes.iter().zip(&self.layout.indexes).zip(&self.indexes);
        indexes.filter(|((spec, _), _)| spec.unique).find_map(|((spec, fields), tree)| {
            let has_null = |&field| document.values(field).any(|value| value == [order::NULL]);
            if fields.iter().any(has_null) {
                return None;
            }
            let (_, duplicate) = document
                .entries(fields)
                .iter()
                .flat_map(|entry| {
                    tree.walk(tree.rank(entry)..tree.rank(&order::end_of(entry)), false)
                })
                .find(|(_, other)| other.key != document.key)?;
            Some((spec.fields.join(" and "), duplicate.key.as_str()))
        })
    }

    pub(super) fn admit(&self, document: &Document, value: &Value) -> Result<(), StorageError> {
        let spec = &self.layout.spec;
        for index in &spec.indexes {
            let counts = index.fields.iter().map(|field| items(&value[field]).len());
            if counts.fold(1, usize::saturating_mul) > MAX_ENTRIES {
                let fields = index.fields.join(", ");
                return Err(StorageError::Misuse(format!(
                    "a document may have at most {MAX_ENTRIES} entries in the index on {fields}"
                )));
            }
        }
        if let Some(field) = &spec.blob_field
            && document.blob.is_none()
            && !value[field].is_null()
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
        let replaced = self.by_key.get(&key).cloned();
        for (fields, tree) in self.layout.indexes.iter().zip(&mut self.indexes) {
            let entries = document.index_keys(fields, &key);
            let before = replaced.iter().flat_map(|replaced| replaced.index_keys(fields, &key));
            for stale in before.filter(|entry| !entries.contains(entry)) {
                tree.remove(&stale);
            }
            for entry in entries {
                tree.insert(&entry, document.clone());
            }
        }
        self.by_key.insert(&key, document);
        replaced
    }

    pub(super) fn delete(&mut self, key: &str) -> Option<Arc<Document>> {
        let key = order::key(key);
        let deleted = self.by_key.get(&key)?.clone();
        for (fields, tree) in self.layout.indexes.iter().zip(&mut self.indexes) {
            for entry in deleted.index_keys(fields, &key) {
                tree.remove(&entry);
            }
        }
        self.by_key.remove(&key);
        Some(deleted)
    }
}
