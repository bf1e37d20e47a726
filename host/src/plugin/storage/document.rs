//! A stored document, with what queries need of it extracted once so that they never parse all of it.

use std::{ops::Range, sync::Arc};

use serde::Deserialize;
use serde_json::Value;
use smol_str::SmolStr;

use super::{Fields, collection::Layout, fields::unquoted, json::Json, order};
use crate::model::{AgentId, text::fold};

/// The most entries that one document may have in one index.
pub const MAX_ENTRIES: usize = 64;

/// The number of a field that every document is indexed by: its owner, if it has one.
pub(super) const OWNER: u8 = u8::MAX;

/// At most about what an index entry and a document's header take, so that a cap on stored bytes
/// caps memory.
const NODE_BYTES: usize = 96;
const HEADER_BYTES: usize = 160;

/// Never part of UTF-8, so no search matches across two fields.
const FIELD_BREAK: u8 = u8::MAX;

pub struct Document {
    pub key: SmolStr,
    pub(super) json: Json,
    pub owner: Option<AgentId>,
    pub blob: Option<Box<BlobRef>>,
    pub(super) weight: u64,
    searched: Box<[Searched]>,
    /// For each value of an indexed field: the field's number, a 16-bit length, the encoded value.
    values: Box<[u8]>,
}

/// The string of one of the collection's `search` fields.
enum Searched {
    /// Its place in the document's JSON.
    Stored(Range<usize>),
    /// The document lacks the field.
    Default(Box<str>),
}

#[derive(Deserialize)]
pub struct BlobRef {
    pub sha256: String,
    pub size: u64,
}

impl Document {
    /// `fields` must be those of this very `json`, and not of a copy.
    pub(super) fn new(
        layout: &Layout,
        key: &str,
        json: &Arc<str>,
        fields: &Fields,
        owner: Option<AgentId>,
    ) -> Self {
        let searched = layout.spec.search.iter().filter_map(|name| match fields.raw(name) {
            Some(raw) => {
                let start = raw.as_ptr().addr() - json.as_ptr().addr();
                raw.starts_with('"').then(|| Searched::Stored(start..start + raw.len()))
            }
            None => Some(Searched::Default(layout.spec.defaults.get(name)?.as_str()?.into())),
        });
        let blob = layout.spec.blob_field.as_ref().map(|name| layout.value(fields, name));
        let mut document = Self {
            key: key.into(),
            json: Json::new(json.clone()),
            owner,
            blob: blob.and_then(|blob| BlobRef::deserialize(blob).ok()).map(Box::new),
            weight: 0,
            searched: searched.collect(),
            values: encode_values(layout, fields),
        };
        // For each field, how many values it has and how long the longest is.
        let mut sizes = vec![(0, 0); layout.fields.len()];
        for (field, value) in document.all_values() {
            let (count, longest) = &mut sizes[usize::from(field)];
            (*count, *longest) = (*count + 1, value.len().max(*longest));
        }
        let entries = layout.declared_indexes().map(|index| {
            let sizes = || index.iter().map(|&field| sizes[usize::from(field)]);
            let entries: usize = sizes().map(|(count, _)| count).product();
            let width: usize = sizes().map(|(_, longest)| longest).sum();
            entries.min(MAX_ENTRIES) * (NODE_BYTES + key.len() + width)
        });
        let own = key.len() + json.len() + document.values.len();
        document.weight = (HEADER_BYTES + NODE_BYTES + own + entries.sum::<usize>()) as u64;
        document
    }

    /// As the plugin stored it. A long one may have to be decompressed.
    pub fn json(&self) -> Arc<str> {
        self.json.text()
    }

    /// The length of [`Self::json`].
    pub fn size(&self) -> usize {
        self.json.len()
    }

    /// What a query's `search` looks in. It is made anew each time.
    pub(super) fn folded_text(&self) -> Vec<u8> {
        if self.searched.is_empty() {
            return Vec::new();
        }
        let (json, mut folded) = (self.json(), Vec::with_capacity(self.size()));
        for searched in &self.searched {
            let text = match searched {
                Searched::Stored(place) => fold(&unquoted(&json[place.clone()])),
                Searched::Default(text) => fold(text),
            };
            folded.extend(text.into_bytes());
            folded.push(FIELD_BREAK);
        }
        folded
    }

    /// The field's encoded value, or each of its items.
    pub(super) fn values(&self, field: u8) -> impl Iterator<Item = &[u8]> {
        self.all_values().filter_map(move |(number, value)| (number == field).then_some(value))
    }

    /// The values of every indexed field, each after the field's number.
    pub(super) fn all_values(&self) -> impl Iterator<Item = (u8, &[u8])> {
        let mut rest = &*self.values;
        std::iter::from_fn(move || {
            let (&[number, low, high], tail) = rest.split_first_chunk()?;
            let value;
            (value, rest) = tail.split_at(u16::from_le_bytes([low, high]).into());
            Some((number, value))
        })
    }

    pub(super) fn has_same_values(&self, other: &Self, fields: &[u8]) -> bool {
        fields.iter().all(|&field| match field {
            OWNER => self.owner == other.owner,
            _ => self.values(field).eq(other.values(field)),
        })
    }

    /// Each combination of these fields' values, joined.
    pub(super) fn entries(&self, fields: &[u8]) -> Vec<Vec<u8>> {
        let mut entries = Vec::new();
        self.for_each_entry(fields, &[], &mut Vec::new(), |entry| entries.push(entry.into()));
        entries
    }

    /// Gives `take` each of [`Self::entries`] with `suffix` after it, built in `buffer`.
    pub(super) fn for_each_entry(
        &self,
        fields: &[u8],
        suffix: &[u8],
        buffer: &mut Vec<u8>,
        mut take: impl FnMut(&[u8]),
    ) {
        let mut count = 0;
        buffer.clear();
        self.extend_entry(buffer, fields, &mut |entry| {
            entry.extend_from_slice(suffix);
            take(entry);
            count += 1;
            count < MAX_ENTRIES
        });
    }

    /// Stops, and returns false, once `take` does.
    fn extend_entry(
        &self,
        entry: &mut Vec<u8>,
        fields: &[u8],
        take: &mut impl FnMut(&mut Vec<u8>) -> bool,
    ) -> bool {
        let start = entry.len();
        match fields {
            [] => take(entry),
            [OWNER, rest @ ..] => self.owner.as_ref().is_none_or(|owner| {
                order::push_text(entry, owner.as_str());
                self.extend_entry(entry, rest, take)
            }),
            [field, rest @ ..] => self.values(*field).all(|value| {
                entry.truncate(start);
                entry.extend_from_slice(value);
                self.extend_entry(entry, rest, take)
            }),
        }
    }
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn encode_values(layout: &Layout, fields: &Fields) -> Box<[u8]> {
    let mut bytes = Vec::with_capacity(16 * layout.fields.len());
    for (number, name) in (0..).zip(&layout.fields) {
        for item in items(&layout.value(fields, name)).iter().take(MAX_ENTRIES) {
            bytes.extend([number, 0, 0]);
            let start = bytes.len();
            order::push_value(&mut bytes, item);
            let length = (bytes.len() - start) as u16;
            bytes[start - 2..start].copy_from_slice(&length.to_le_bytes());
        }
    }
    bytes[..].into()
}
