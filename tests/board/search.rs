//! Ranked search. The literal `q` of the lists is in `api/search.rs`.

mod files;
mod matching;
mod meaning;
mod records;
mod results;
mod similar;
mod visibility;

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use crate::harness::{Answer, Client, Folder, TestBoard, assert_has, column, eventually};

const INDEX: &str = "data/search/words";

impl Client {
    /// `filters` is empty, or starts with `&`.
    pub async fn search(&self, q: &str, filters: &str) -> Answer {
        let q: String = form_urlencoded::byte_serialize(q.as_bytes()).collect();
        self.get(&format!("/api/search?q={q}{filters}")).await
    }

    /// Each hit's type and id, as in `thread 3`, best first.
    pub async fn hits(&self, q: &str, filters: &str) -> Vec<String> {
        let name = |hit: &Value| format!("{} {}", hit["type"], hit["id"]).replace('"', "");
        self.search(q, filters).await.expect_ok().as_array().unwrap().iter().map(name).collect()
    }

    async fn threads(&self, q: &str) -> Vec<u64> {
        self.search(q, "&type=thread").await.ids()
    }
}

/// A compaction first writes the index.
async fn save_index(board: &TestBoard) {
    board.operator().post("/api/admin/compact", json!({})).await.expect_ok();
}

/// Every term in the index's files, of removed texts too. `None` while there is no index, or while a
/// file belongs to no current segment and so could hold anything.
fn terms_on_disk(folder: &Folder) -> Option<BTreeSet<String>> {
    let index = tantivy::Index::open_in_dir(folder.path(INDEX)).ok()?;
    let (field, mut terms) = (index.schema().get_field("text").ok()?, BTreeSet::new());
    let segments = index.searchable_segments().ok()?;
    for segment in &segments {
        let words = tantivy::SegmentReader::open(segment).ok()?.inverted_index(field).ok()?;
        let mut stream = words.terms().stream().ok()?;
        while stream.advance() {
            terms.insert(String::from_utf8_lossy(stream.key()).into());
        }
    }
    let is_current = |name: &str| {
        name.starts_with('.')
            || name == "meta.json"
            || segments.iter().any(|segment| name.starts_with(&segment.id().uuid_string()))
    };
    let mut files = fs::read_dir(folder.path(INDEX)).ok()?.flatten();
    files.all(|file| is_current(&file.file_name().to_string_lossy())).then_some(terms)
}

async fn await_on_disk(folder: &Folder, term: &str, is_wanted: bool) {
    eventually(async || terms_on_disk(folder).is_some_and(|it| it.contains(term) == is_wanted))
        .await;
}
