//! One batch of a migration: the plugin is asked for the documents' new values, which are checked
//! and stored beside copies of the old ones.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering},
};

use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};
use smol_str::{SmolStr, format_smolstr};

use super::{Step, stored_version};
use crate::{
    model::{Code, Error, Millis, Result},
    plugin::{
        manifest::{Effect, Manifest, Name},
        records::{join_fields, split_fields},
        sandbox::{bindings::types::Request, instance::Export, scope::Origin},
        storage::{Document, Storage, StorageError, VERSIONS, hidden_collection},
        write::transaction::{MAX_DOCUMENT, Transaction},
    },
};

pub const MAX_BATCH: usize = 256;
/// No declared operation's id can start with `$`.
const OPERATION: &str = "$migrate";

/// Somewhere that documents of a collection are stored: in it, or among hidden records.
#[derive(Serialize, Deserialize)]
pub struct Place {
    collection: Name,
    pub stored_in: SmolStr,
    /// Where hiding keeps the fields that it takes from these documents.
    pub removed_fields_in: Option<SmolStr>,
}

impl Place {
    pub fn all(manifest: &Manifest, collection: &Name) -> Vec<Self> {
        let own = hidden_collection(collection, collection);
        let mut stored_in = BTreeSet::from([collection.as_str().into(), own.clone()]);
        let mut removed_fields_in = None;
        for (root, spec) in &manifest.collections {
            let Some(record) = &spec.record else { continue };
            if record.parts.contains(collection) {
                stored_in.insert(hidden_collection(root, collection));
            }
            if root == collection && !record.fields.is_empty() {
                removed_fields_in = stored_in.take(&own);
            }
        }
        let place = |stored_in| Self {
            collection: collection.clone(),
            stored_in,
            removed_fields_in: removed_fields_in.clone(),
        };
        stored_in.into_iter().map(place).collect()
    }

    fn hidden_fields(&self, storage: &Storage, key: &str) -> Option<Arc<Document>> {
        storage.get(self.removed_fields_in.as_ref()?, key).cloned()
    }
}

/// Its name ends as the original's does, so a purge keeps or deletes a copy with its original.
pub fn copies_of(stored: &str) -> SmolStr {
    format_smolstr!("$before/{stored}")
}

/// Documents in key order, up to about 1 MiB, and the cursor for the rest.
pub fn page(
    storage: &Storage,
    stored: &str,
    cursor: Option<&str>,
    limit: usize,
) -> (Vec<Arc<Document>>, Option<String>) {
    let query = serde_json::from_value(json!({ "limit": limit, "cursor": cursor }));
    let query = query.expect("these are a query's fields");
    let found = storage.collection(stored).map(|collection| collection.find(&query));
    let found = found.transpose().expect("the limit is in range, and the cursor is the host's own");
    found.map(|found| (found.documents, found.cursor)).unwrap_or_default()
}

#[derive(Serialize)]
struct Batch<'a> {
    collection: &'a str,
    from: u32,
    documents: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    key: &'a str,
    value: Box<RawValue>,
}

impl Step<'_> {
    /// Returns the cursor of the next batch, if there is one.
    pub(super) async fn rewrite(
        &self,
        place: &Place,
        cursor: Option<&str>,
        transaction: &mut Transaction,
        now: Millis,
    ) -> Result<Option<String>> {
        let blame = |document: &Document, cause: &str| {
            let (collection, key) = (&place.collection, &document.key);
            Code::PluginFailed
                .because(format!("it cannot migrate the {collection} {key:?}: {cause}"))
        };
        loop {
            let size = self.batch_size.load(Ordering::Relaxed);
            let (documents, next) = page(&transaction.storage, &place.stored_in, cursor, size);
            match (self.ask(place, &documents, &transaction.storage, now).await, &documents[..]) {
                (Ok(values), _) => {
                    for (document, value) in documents.iter().zip(values) {
                        self.replace(place, document, value.get(), transaction)
                            .map_err(|cause| blame(document, &cause))?;
                    }
                    return self.check_room(&transaction.storage).map(|()| next);
                }
                (Err(error), _) if error.is_temporary() => return Err(error),
                (Err(error), []) => return Err(error),
                (Err(error), [culprit]) => return Err(blame(culprit, &error.message)),
                (Err(_), _) => self.batch_size.store(documents.len() / 2, Ordering::Relaxed),
            }
        }
    }

    async fn ask(
        &self,
        place: &Place,
        documents: &[Arc<Document>],
        storage: &Storage,
        now: Millis,
    ) -> Result<Vec<Box<RawValue>>> {
        let entries = documents.iter().map(|document| {
            let whole = match place.hidden_fields(storage, &document.key) {
                Some(hidden) => join_fields(&document.json(), &hidden.json()),
                None => document.json(),
            };
            let value = RawValue::from_string(whole.to_string()).unwrap_or_default();
            Entry { key: &document.key, value }
        });
        let collection = place.collection.as_str();
        let from = stored_version(storage.collection(VERSIONS), collection);
        let batch = Batch { collection, from, documents: entries.collect() };
        let request = Request {
            operation: OPERATION.into(),
            caller: None,
            input: serde_json::to_string(&batch).unwrap_or_default(),
            headers: Vec::new(),
        };
        // Other plugins may be loading too, so a call to one must not wait for its events.
        let origin = Origin { now, is_writing: true, ..self.origin.clone() };
        let (snapshot, export) = (Transaction::new(storage.clone()), Export::Handle(&request));
        let (response, _) = self.plugin.invoke(origin, Effect::Read, snapshot, export).await?;
        let values = serde_json::from_str::<Vec<Box<RawValue>>>(&response.body).ok();
        values.filter(|values| values.len() == documents.len()).ok_or_else(|| {
            Code::PluginFailed
                .because("its answer must be an array with one value for each document")
        })
    }

    fn replace(
        &self,
        place: &Place,
        old: &Document,
        json: &str,
        transaction: &mut Transaction,
    ) -> Result<(), String> {
        if json.len() > MAX_DOCUMENT {
            return Err("a document must be at most 1 MiB".into());
        }
        let (collection, json) = (&place.collection, Arc::<str>::from(json));
        // Unique indexes are checked at the end, when no document is of the old version.
        let prepared = transaction.storage.prepare(collection, &old.key, json.clone(), None);
        if let Err(StorageError::Misuse(rule)) = prepared {
            return Err(rule);
        }
        self.plugin
            .check_document(collection, &json)
            .map_err(|rule| format!("its new value is off the collection's schema: {rule}"))?;
        let record = self.plugin.manifest.collections[collection].record.as_ref();
        let hidden = place.hidden_fields(&transaction.storage, &old.key);
        match (record, hidden, &place.removed_fields_in) {
            (Some(record), Some(hidden), Some(hidden_in)) => {
                let (taken, rest) = split_fields(&json, &record.fields);
                store_with_copy(transaction, hidden_in, &hidden, taken)?;
                store_with_copy(transaction, &place.stored_in, old, rest)
            }
            _ => store_with_copy(transaction, &place.stored_in, old, json),
        }
    }

    /// The copies take as much again, and upkeep may have passed the limit by a tenth.
    fn check_room(&self, storage: &Storage) -> Result<()> {
        if storage.usage().documents / 22 * 10 <= self.plugin.limits.storage.0 {
            return Ok(());
        }
        let name = self.plugin.name();
        let advice =
            format!("its migrated documents need more room; raise plugins.{name}.limits.storage");
        Err(Error::custom(429, "storage_full", advice))
    }
}

fn store_with_copy(
    transaction: &mut Transaction,
    stored_in: &str,
    old: &Document,
    json: Arc<str>,
) -> Result<(), String> {
    if json == old.json() {
        return Ok(());
    }
    transaction.store(&copies_of(stored_in), &old.key, old.json(), old.owner.clone());
    transaction.store(stored_in, &old.key, json, old.owner.clone());
    // Bytes go with the last document that holds them, and then no copy could bring them back.
    let blob = |it: &Document| it.blob.as_ref().map(|blob| (blob.sha256.clone(), blob.size));
    if transaction.storage.get(stored_in, &old.key).and_then(|new| blob(new)) != blob(old) {
        return Err("a migration must leave a document's blob in its field, unchanged".into());
    }
    Ok(())
}
