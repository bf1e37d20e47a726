//! Typed collections of documents, and their indexes.

use std::fmt::Display;
use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::codes::NOT_FOUND;
use crate::{Migration, Query, Record, Result, Searchable, from_json, host, schema, to_json};

const MAX_INDEXES: usize = 16;

type Fields = &'static [&'static str];

/// Documents of one type, each under a key. Make it a `const`, and list it under `collections`.
///
/// A key is anything that displays as 1 to 256 bytes. Integer keys sort by value. A later version
/// may add indexes freely; give its new fields `#[serde(default)]`, so that old documents still
/// read. If `T` derives `JsonSchema`, queries find old documents under those defaults too, and the
/// board refuses a document that is off its schema. Any other change needs [`Self::migrations`].
pub struct Collection<T> {
    pub(crate) name: &'static str,
    indexes: [(Fields, bool); MAX_INDEXES],
    index_count: usize,
    search: Fields,
    owner_field: Option<&'static str>,
    blob_field: Option<&'static str>,
    retained: bool,
    record: Option<Record>,
    searchable: Option<Searchable>,
    migrations: &'static [Migration],
    document: PhantomData<fn() -> T>,
}

impl<T> Collection<T> {
    /// A collection with no index. Name it in the plural, as in `polls`.
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            indexes: [(&[], false); MAX_INDEXES],
            index_count: 0,
            search: &[],
            owner_field: None,
            blob_field: None,
            retained: false,
            record: None,
            searchable: None,
            migrations: &[],
            document: PhantomData,
        }
    }

    /// An index over one to four top-level fields. An array is indexed under each of its items.
    pub const fn index(self, fields: Fields) -> Self {
        self.with_index(fields, false)
    }

    /// An index on which [`put`](Self::put) refuses a second document with `conflict`.
    pub const fn unique(self, fields: Fields) -> Self {
        self.with_index(fields, true)
    }

    const fn with_index(mut self, fields: Fields, unique: bool) -> Self {
        assert!(self.index_count < MAX_INDEXES, "a collection has at most 16 indexes");
        self.indexes[self.index_count] = (fields, unique);
        self.index_count += 1;
        self
    }

    /// The text fields that [`Query::search`] looks in.
    pub const fn search(self, fields: Fields) -> Self {
        Self { search: fields, ..self }
    }

    /// The field that names the agent whose purge deletes a document. By default that is its
    /// creator.
    pub const fn owner_field(self, field: &'static str) -> Self {
        Self { owner_field: Some(field), ..self }
    }

    /// The field that holds a [`Blob`](crate::Blob), whose bytes live as long as the document.
    pub const fn blob_field(self, field: &'static str) -> Self {
        Self { blob_field: Some(field), ..self }
    }

    /// Keeps the documents through a purge, as a ledger needs.
    pub const fn retained(self) -> Self {
        Self { retained: true, ..self }
    }

    /// Lets each document be removed by itself.
    pub const fn record(self, record: Record) -> Self {
        Self { record: Some(record), ..self }
    }

    /// Lets the board's ranked search find the documents.
    pub const fn searchable(self, searchable: Searchable) -> Self {
        Self { searchable: Some(searchable), ..self }
    }

    /// The functions that lead from each earlier shape of the documents to the next, oldest first.
    /// Only ever add to the list: its length is how the board knows which documents need which.
    ///
    /// The board runs them when it loads the plugin, and keeps the old documents if one fails. They
    /// may run more than once, and cannot write.
    pub const fn migrations(self, migrations: &'static [Migration]) -> Self {
        Self { migrations, ..self }
    }

    #[doc(hidden)]
    pub const fn named_migrations(&self) -> (&'static str, &'static [Migration]) {
        (self.name, self.migrations)
    }

    /// Whether there is a document under this key.
    pub fn contains(&self, key: impl Display) -> bool {
        host::get(self.name, &key.to_string()).is_some()
    }

    /// Issues the next id. Ids count from 1 and never repeat.
    pub fn next_id(&self) -> u64 {
        host::next_id(self.name)
    }

    /// Deletes a document, and says whether it existed.
    pub fn delete(&self, key: impl Display) -> bool {
        host::delete(self.name, &key.to_string())
    }

    pub(crate) fn declaration(&self) -> Value {
        let indexes = self.indexes[..self.index_count].iter();
        let indexes = indexes.map(|(fields, unique)| json!({ "fields": fields, "unique": unique }));
        let mut entry = json!({
            "indexes": Value::from_iter(indexes),
            "search": self.search,
            "retained": self.retained,
        });
        for (role, field) in [("owner_field", self.owner_field), ("blob_field", self.blob_field)] {
            if let Some(field) = field {
                entry[role] = field.into();
            }
        }
        if let Some(record) = &self.record {
            entry["record"] = record.declaration();
        }
        if let Some(searchable) = &self.searchable {
            entry["searchable"] = searchable.declaration();
        }
        if !self.migrations.is_empty() {
            entry["version"] = (self.migrations.len() + 1).into();
        }
        entry
    }
}

impl<T: JsonSchema> Collection<T> {
    /// The defaults in the document's schema.
    #[doc(hidden)]
    pub fn defaults(&self) -> Map<String, Value> {
        let schema = schema::input::<T>();
        let fields = schema["properties"].as_object().into_iter().flatten();
        fields
            .filter_map(|(name, field)| Some((name.clone(), field.get("default")?.clone())))
            .collect()
    }

    /// A type that contains itself has none, since the board takes no `$ref`.
    #[doc(hidden)]
    pub fn schema(&self) -> Option<Value> {
        Some(schema::output::<T>()).filter(|schema| !schema.to_string().contains(r#""$ref":"#))
    }
}

/// Stands in for [`Collection::defaults`] and [`Collection::schema`] where the document has no
/// schema. Rust prefers an inherent method wherever its bound holds.
#[doc(hidden)]
pub trait NoSchema {
    fn schema(&self) -> Option<Value> {
        None
    }

    fn defaults(&self) -> Map<String, Value> {
        Map::new()
    }
}

impl<T> NoSchema for Collection<T> {}

pub(crate) fn read_document<T: DeserializeOwned>(collection: &str, key: &str, json: &str) -> T {
    from_json(json, format_args!("the stored {collection} {key:?}"))
}

impl<T: Serialize + DeserializeOwned> Collection<T> {
    /// The document under this key, if there is one.
    pub fn get(&self, key: impl Display) -> Option<T> {
        let key = key.to_string();
        host::get(self.name, &key).map(|json| read_document(self.name, &key, &json))
    }

    /// The document under this key, or a `not_found` refusal.
    pub fn require(&self, key: impl Display) -> Result<T> {
        self.get(&key).ok_or_else(|| {
            NOT_FOUND.because(format!("None of the {} has the id {key}. Check it.", self.name))
        })
    }

    /// Creates or replaces a document. Refuses with `conflict` or `storage_full`.
    pub fn put(&self, key: impl Display, document: &T) -> Result<()> {
        host::put(self.name, &key.to_string(), &to_json(document))
    }

    /// Starts a query for every document, in key order.
    pub fn query(&self) -> Query<T> {
        Query::new(self.name)
    }
}
