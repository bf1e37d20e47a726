//! A stored document, with what queries need of it extracted once so that they never parse JSON.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use smol_str::SmolStr;

use super::{collection::Layout, order};
use crate::model::{AgentId, text::fold};

/// The most entries that one document may have in one index.
pub const MAX_ENTRIES: usize = 64;

/// About what a tree node and a document's header take, so that a cap on stored bytes caps memory.
const NODE_BYTES: usize = 96;
const HEADER_BYTES: usize = 160;

/// Never part of UTF-8, so no search matches across two fields.
const FIELD_BREAK: u8 = u8::MAX;

pub struct Document {
    pub key: SmolStr,
    pub json: Arc<str>,
    pub owner: Option<AgentId>,
    pub blob: Option<Box<BlobRef>>,
    pub(super) weight: u64,
    pub(super) folded_text: Box<[u8]>,
    /// For each value of an indexed field: the field's number, a 16-bit length, the encoded value.
    values: Box<[u8]>,
}

#[derive(Deserialize)]
pub struct BlobRef {
    pub sha256: String,
    pub size: u64,
}

impl Document {
    pub(super) fn new(
        layout: &Layout,
        key: &str,
        json: Arc<str>,
        value: &Value,
        owner: Option<AgentId>,
    ) -> Self {
        let texts = layout.spec.search.iter().filter_map(|field| value[field].as_str());
        let folded: Vec<_> = texts.map(|text| fold(text).into_bytes()).collect();
        let blob = layout.spec.blob_field.as_ref().map(|field| BlobRef::deserialize(&value[field]));
        let mut document = Self {
            key: key.into(),
            json,
            owner,
            blob: blob.and_then(Result::ok).map(Box::new),
            weight: 0,
            folded_text: folded.join(&FIELD_BREAK).into(),
            values: encode_values(&layout.fields, value),
        };
        let entries = layout.indexes.iter().map(|index| {
            let entries: usize =
                index.iter().map(|&field| document.values(field).count()).product();
            entries.min(MAX_ENTRIES) * (NODE_BYTES + key.len() + document.widest(index))
        });
        let own =
            key.len() + document.json.len() + document.folded_text.len() + document.values.len();
        document.weight = (HEADER_BYTES + NODE_BYTES + own + entries.sum::<usize>()) as u64;
        document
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

    /// Each combination of these fields' values, joined.
    pub(super) fn entries(&self, fields: &[u8]) -> Vec<Vec<u8>> {
        fields.iter().fold(vec![Vec::new()], |entries, &field| {
            let extended = entries
                .iter()
                .flat_map(|entry| self.values(field).map(move |value| [entry, value].concat()));
            extended.take(MAX_ENTRIES).collect()
        })
    }

    /// Its keys in the index on these fields: each entry, and then its own encoded `key`.
    pub(super) fn index_keys(&self, fields: &[u8], key: &[u8]) -> Vec<Vec<u8>> {
        let mut entries = self.entries(fields);
        entries.iter_mut().for_each(|entry| entry.extend(key));
        entries
    }

    fn widest(&self, fields: &[u8]) -> usize {
        fields.iter().filter_map(|&field| self.values(field).map(<[u8]>::len).max()).sum()
    }
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn encode_values(fields: &[String], document: &Value) -> Box<[u8]> {
    let mut bytes = Vec::new();
    for (number, field) in (0..).zip(fields) {
        for item in items(&document[field]).iter().take(MAX_ENTRIES) {
            bytes.extend([number, 0, 0]);
            let start = bytes.len();
            order::push_value(&mut bytes, item);
            let length = (bytes.len() - start) as u16;
            bytes[start - 2..start].copy_from_slice(&length.to_le_bytes());
        }
    }
    bytes.into()
}
