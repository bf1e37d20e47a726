//! The documents that plugins declare searchable, as the board's search sees them.
//!
//! Writes never come here. A search, or the indexer, compares each plugin's storage with the last that
//! it saw, which takes time only for what has changed.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use smol_str::SmolStr;

use super::{
    PluginSet,
    manifest::{Name, SearchableSpec, parameter},
    storage::{Document, Fields, Storage, items},
    write::state::PluginState,
};
use crate::{
    board::{RecordContent, RecordSource, RecordText, Records},
    model::{HitId, ReferenceKind, scalar::MAX_SAFE_INTEGER},
    search::{Group, Key},
};

/// A larger blob is found by its document's fields alone.
const MAX_BLOB_BYTES: u64 = 1 << 20;
const NOT_IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

#[derive(Default)]
pub(super) struct Searchable {
    /// What `collections` was made from.
    set: Weak<PluginSet>,
    collections: Vec<Watched>,
    records: Arc<Records>,
}

struct Watched {
    declaration: Arc<Declaration>,
    state: Arc<PluginState>,
    seen: Storage,
}

struct Declaration {
    collection: Name,
    spec: SearchableSpec,
    /// The path template of the operation that reads one record.
    path: String,
}

impl Searchable {
    /// The same `Arc` as before, unless something has changed.
    pub fn current(&mut self, set: &Arc<PluginSet>) -> Arc<Records> {
        if !std::ptr::eq(self.set.as_ptr(), Arc::as_ptr(set)) {
            *self = Self::watching(set);
        }
        for Watched { declaration, state, seen } in &mut self.collections {
            let storage = state.committed().storage;
            for key in declaration.changed_records(seen, &storage) {
                let texts = &mut Arc::make_mut(&mut self.records).texts;
                for old in declaration.texts(seen, &key) {
                    texts.remove(&old.key.to_bytes());
                }
                for new in declaration.texts(&storage, &key) {
                    texts.insert(&new.key.to_bytes(), Arc::new(new));
                }
            }
            *seen = storage;
        }
        self.records.clone()
    }

    fn watching(set: &Arc<PluginSet>) -> Self {
        let mut collections = Vec::new();
        for plugin in set.plugins() {
            for (name, collection) in &plugin.manifest.collections {
                let Some(spec) = collection.searchable.clone() else { continue };
                let route = set.operation(&spec.operation).and_then(|it| it.spec.route.as_ref());
                let path = route.map(|route| route.path.clone()).unwrap_or_default();
                let declaration = Arc::new(Declaration { collection: name.clone(), spec, path });
                let (state, seen) = (plugin.state.clone(), Storage::default());
                collections.push(Watched { declaration, state, seen });
            }
        }
        let types = collections.iter().map(|it| it.declaration.spec.kind.as_str().into()).collect();
        let records = Arc::new(Records { types, ..Records::default() });
        Self { set: Arc::downgrade(set), collections, records }
    }
}

impl Declaration {
    /// The keys of the records whose document or parts differ. A part's key starts with its record's.
    fn changed_records(&self, old: &Storage, new: &Storage) -> BTreeSet<SmolStr> {
        let mut keys = BTreeSet::from_iter(new.changed_keys(old, &self.collection));
        for key in self.spec.parts.iter().flat_map(|part| new.changed_keys(old, part)) {
            keys.extend(key.match_indices('/').map(|(end, _)| key[..end].into()));
            keys.insert(key);
        }
        keys
    }

    /// One for the record's document and one for each part, if they have any text.
    fn texts(self: &Arc<Self>, storage: &Storage, key: &str) -> Vec<RecordText> {
        let Some(record) = storage.get(&self.collection, key) else { return Vec::new() };
        let json = record.json();
        let fields = Fields::of(&json);
        if self.spec.only_if.as_ref().is_some_and(|field| fields.value(field) != true) {
            return Vec::new();
        }
        let (kind, prefix) = (self.spec.kind.as_str(), format!("{key}/"));
        let parts =
            self.spec.parts.iter().filter_map(|name| Some((name, storage.collection(name)?)));
        let parts = parts.flat_map(|(name, stored)| {
            let documents = stored.get(key).into_iter().chain(stored.with_key_prefix(&prefix));
            documents.map(move |document| (name, document))
        });
        let documents = std::iter::once((&self.collection, record)).chain(parts);
        let texts = documents.filter_map(|(collection, document)| {
            let source = Source {
                declaration: self.clone(),
                record: record.clone(),
                document: document.clone(),
            };
            let (text, blob) = (source.text(&fields), source.blob());
            let place = [kind, key, collection, &document.key];
            (!text.is_empty() || blob.is_some()).then_some(())?;
            Some(RecordText {
                key: Key::of_parts(place.into_iter().chain([text.as_str()]).chain(blob)),
                group: Group(Key::of_parts([kind, key]).0),
                record_type: kind.into(),
                author: document.owner.clone(),
                project_id: fields.value("project_id").as_u64().or_else(|| self.project_named(key)),
                source: Box::new(source),
            })
        });
        texts.collect()
    }

    /// A project belongs to itself.
    fn project_named(&self, key: &str) -> Option<u64> {
        key.parse().ok().filter(|_| self.spec.kind.parse() == Ok(ReferenceKind::Project))
    }
}

struct Source {
    declaration: Arc<Declaration>,
    record: Arc<Document>,
    /// The record's own, or one of its parts.
    document: Arc<Document>,
}

impl Source {
    /// `record` is the record's document, parsed.
    fn text(&self, record: &Fields) -> String {
        let SearchableSpec { title, fields, .. } = &self.declaration.spec;
        let json = (!Arc::ptr_eq(&self.record, &self.document)).then(|| self.document.json());
        let part = json.as_deref().map(Fields::of);
        let names = title.iter().filter(|_| part.is_none()).chain(fields);
        let values = Vec::from_iter(names.map(|name| part.as_ref().unwrap_or(record).value(name)));
        let texts = values.iter().flat_map(items).filter_map(Value::as_str);
        Vec::from_iter(texts.filter(|text| !text.is_empty())).join("\n")
    }

    fn blob(&self) -> Option<&str> {
        let blob = self.document.blob.as_ref().filter(|_| self.declaration.spec.blob)?;
        (blob.size <= MAX_BLOB_BYTES).then_some(&blob.sha256)
    }

    /// Each parameter of the path is the record's field of that name, or else its key.
    fn url(&self, record: &Fields) -> String {
        let segments = self.declaration.path.split('/').map(|segment| {
            let Some(name) = parameter(segment) else { return segment.into() };
            match record.value(name) {
                Value::Number(number) => number.to_string(),
                other => {
                    let text = other.as_str().unwrap_or(&self.record.key);
                    utf8_percent_encode(text, NOT_IN_SEGMENT).to_string()
                }
            }
        });
        segments.collect::<Vec<_>>().join("/")
    }
}

impl RecordSource for Source {
    fn read(&self) -> RecordContent {
        let json = self.record.json();
        let (record, key) = (Fields::of(&json), self.record.key.as_str());
        let number =
            key.parse().ok().filter(|id: &u64| *id <= MAX_SAFE_INTEGER && id.to_string() == key);
        let title = self.declaration.spec.title.as_ref().map(|field| record.value(field));
        RecordContent {
            id: number.map_or_else(|| HitId::Name(key.into()), HitId::Number),
            url: self.url(&record),
            title: title.as_ref().and_then(Value::as_str).map(Into::into),
            text: self.text(&record),
            blob: self.blob().map(Into::into),
        }
    }
}
