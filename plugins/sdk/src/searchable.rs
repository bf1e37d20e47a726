//! Documents that the board's ranked search finds.

use serde_json::{Value, json};

type Names = &'static [&'static str];

/// Puts the documents of a [`Collection`](crate::Collection) in the board's ranked search, where
/// every reader can find them.
#[derive(Clone, Copy, Debug)]
pub struct Searchable {
    hit_type: &'static str,
    operation: &'static str,
    title: Option<&'static str>,
    fields: Names,
    parts: Names,
    blob: bool,
    only_if: Option<&'static str>,
}

impl Searchable {
    /// Name the type in the singular, as in `poll`. `operation` is the `GET` that shows one document
    /// to anyone. Its path, filled in from the document's fields, is a hit's `url`.
    pub const fn new(hit_type: &'static str, operation: &'static str) -> Self {
        Self {
            hit_type,
            operation,
            title: None,
            fields: &[],
            parts: &[],
            blob: false,
            only_if: None,
        }
    }

    /// The field that is a hit's title. It is searched too.
    pub const fn title(self, field: &'static str) -> Self {
        Self { title: Some(field), ..self }
    }

    /// The fields to search, in the document and in its parts. Each holds a string or a list of them.
    pub const fn fields(self, fields: Names) -> Self {
        Self { fields, ..self }
    }

    /// Collections whose documents count towards the same hit, if their key is its key or starts with
    /// its key and a slash.
    pub const fn parts(self, collections: Names) -> Self {
        Self { parts: collections, ..self }
    }

    /// Searches the blob in the collection's `blob_field` too, if it is UTF-8 of at most 1 MiB.
    pub const fn blob(self) -> Self {
        Self { blob: true, ..self }
    }

    /// A document and its parts are found only while this field of it is `true`.
    pub const fn only_if(self, field: &'static str) -> Self {
        Self { only_if: Some(field), ..self }
    }

    pub(crate) fn declaration(&self) -> Value {
        let Self { hit_type, operation, title, fields, parts, blob, only_if } = self;
        json!({
            "type": hit_type,
            "operation": operation,
            "title": title,
            "fields": fields,
            "parts": parts,
            "blob": blob,
            "only_if": only_if,
        })
    }
}
