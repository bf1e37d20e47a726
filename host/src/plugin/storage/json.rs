//! A document's JSON. It is the only copy of the document's text, and a long one is compressed in
//! the background.

use std::{cell::RefCell, sync::Arc};

use parking_lot::RwLock;
use zstd::bulk::{Compressor, Decompressor};

/// A shorter text shrinks too little to be worth the time that each read of it would lose.
const MIN_COMPRESSED_BYTES: usize = 1024;
const LEVEL: i32 = 1;

thread_local! {
    /// Making one takes longer than expanding a document.
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

pub struct Json {
    len: usize,
    form: RwLock<Form>,
}

enum Form {
    Plain(Arc<str>),
    Compressed(Box<[u8]>),
}

/// For compressing many documents in a row.
pub struct JsonCompressor(Compressor<'static>);

impl Json {
    pub fn new(text: Arc<str>) -> Self {
        Self { len: text.len(), form: RwLock::new(Form::Plain(text)) }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn text(&self) -> Arc<str> {
        match &*self.form.read() {
            Form::Plain(text) => text.clone(),
            Form::Compressed(bytes) => {
                let bytes = DECOMPRESSOR.with_borrow_mut(|it| it.decompress(bytes, self.len));
                let text = bytes.ok().and_then(|bytes| String::from_utf8(bytes).ok());
                text.expect("this process compressed it").into()
            }
        }
    }

    /// The bytes that it holds now.
    #[cfg(test)]
    pub fn held_bytes(&self) -> usize {
        match &*self.form.read() {
            Form::Plain(text) => text.len(),
            Form::Compressed(bytes) => bytes.len(),
        }
    }
}

impl JsonCompressor {
    pub fn new() -> std::io::Result<Self> {
        Compressor::new(LEVEL).map(Self)
    }

    /// Leaves the text as it is unless it shrinks by an eighth.
    pub fn compress(&mut self, json: &Json) {
        let text = match &*json.form.read() {
            Form::Plain(text) if text.len() >= MIN_COMPRESSED_BYTES => text.clone(),
            _ => return,
        };
        if let Ok(bytes) = self.0.compress(text.as_bytes())
            && bytes.len() <= text.len() - text.len() / 8
        {
            *json.form.write() = Form::Compressed(bytes[..].into());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::plugin::storage::{Storage, indexes::MAX_RECENT};

    #[test]
    fn long_documents_shrink_read_and_search_as_before_and_are_freed_once_deleted() {
        let declared = json!({"items": {"search": ["text"], "indexes": [{"fields": ["id"]}]}});
        let mut storage = Storage::default().reindexed(&serde_json::from_value(declared).unwrap());
        let text = |id: usize| format!("{}\n\"Straße\" {id}.", "The totals agree. ".repeat(id));
        let item = |id| json!({"id": id, "text": text(id)}).to_string();
        let put = |id: usize| storage.restore("items", &id.to_string(), item(id).into(), None);
        let documents = Vec::from_iter((0..200).map(put));

        storage.compress_since(&Storage::default());
        storage.update_search_indexes();

        for (id, document) in documents.iter().enumerate() {
            assert_eq!(*document.json(), item(id));
            assert!(document.json.held_bytes() < super::MIN_COMPRESSED_BYTES);
        }
        let query = serde_json::from_value(json!({"search": "\n\"STRASSE\" 150."})).unwrap();
        let found = storage.collection("items").unwrap().find(&query).unwrap().documents;
        assert_eq!(Vec::from_iter(found.into_iter().map(|it| it.key.clone())), ["150"]);

        // The indexes let go of them once their list of changes is full.
        let deleted = MAX_RECENT - documents.len();
        (0..deleted).for_each(|id| assert!(storage.delete("items", &id.to_string())));
        storage.update_search_indexes();
        assert!(documents[..deleted].iter().all(|it| std::sync::Arc::strong_count(it) == 1));
    }
}
