//! Names the few documents that can match a search, or filters that no one index answers.
//!
//! Neither writes nor queries change it. It holds one snapshot of the collection, and a background job
//! moves it to the latest. A query adds the documents in which its own snapshot differs from that one.

use std::{
    borrow::Cow,
    hash::BuildHasher,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock, RwLockWriteGuard};
use roaring::RoaringBitmap;
use smol_str::SmolStr;

use super::{Document, order, plan::Condition};
use crate::index::{GramFilter, Grams, Tree};

/// A long text is filed in pieces, which overlap so that one holds all of any needle's grams.
/// The filter takes the same room for each, so smaller ones would rival the compressed text.
const PIECE_BYTES: usize = 2 * GramFilter::BLOCK_BYTES;
/// Passing over a piece costs about this much less than checking a document does.
const PIECES_PER_CHECK: usize = 16;
/// A query never asks about a smaller collection.
const MIN_DOCUMENTS: usize = 64;

type Documents = Tree<Arc<Document>>;

pub struct SearchIndex {
    /// From the start if the collection has `search` fields, and otherwise from its first long scan.
    is_wanted: AtomicBool,
    contents: RwLock<Option<Contents>>,
    /// Held for a whole update, while `contents` is locked for one document at a time.
    updating: Mutex<()>,
}

pub enum Candidates {
    /// Every match, and perhaps others.
    Of(Vec<Arc<Document>>),
    TooLong,
    Unprepared,
}

#[derive(Default)]
struct Contents {
    snapshot: Documents,
    /// The key of the document that each piece is of. A text that changes gets new pieces.
    pieces: Vec<SmolStr>,
    pieces_of: HashMap<SmolStr, Range<u32>>,
    in_use: RoaringBitmap,
    grams: GramFilter,
    /// By a short hash of an indexed field and its value, which bounds the number of bitmaps.
    by_value: HashMap<u16, RoaringBitmap>,
}

impl SearchIndex {
    pub fn new(is_wanted: bool) -> Self {
        Self {
            is_wanted: is_wanted.into(),
            contents: RwLock::default(),
            updating: Mutex::default(),
        }
    }

    /// At most `most` of `snapshot`'s documents. The needle is folded, and may be empty.
    pub fn candidates(
        &self,
        snapshot: &Documents,
        needle: &str,
        conditions: &[Condition],
        most: usize,
    ) -> Candidates {
        let Some(contents) = &*self.contents.read() else {
            self.is_wanted.store(true, Relaxed);
            return Candidates::Unprepared;
        };
        let listed = || {
            let changes = Vec::from_iter(changes(&contents.snapshot, snapshot).take(most + 1));
            let keys = contents.candidates(needle, conditions, most.checked_sub(changes.len())?)?;
            let listed = keys.into_iter().filter_map(|key| snapshot.get(&order::key(key)));
            Some(listed.chain(changes.into_iter().filter_map(|(_, new)| new)).cloned().collect())
        };
        listed().map_or(Candidates::TooLong, Candidates::Of)
    }

    /// Moves it to this snapshot, while queries go on using it.
    pub fn update(&self, snapshot: &Documents) {
        let _updating = self.updating.lock();
        if !self.is_wanted.load(Relaxed) || snapshot.len() < MIN_DOCUMENTS {
            return drop(self.contents.write().take());
        }
        let earlier = self.contents.read().as_ref().map(|contents| contents.snapshot.clone());
        if let Some(earlier) = earlier {
            for (old, new) in changes(&earlier, snapshot) {
                let texts = [new.and(old), new].map(|document| document.map(|it| it.folded_text()));
                let mut contents = self.contents.write();
                contents.iter_mut().for_each(|contents| contents.change(old, new, &texts));
                RwLockWriteGuard::unlock_fair(contents);
            }
        }
        let mut current = self.contents.write();
        match current.as_mut().filter(|contents| !contents.needs_rebuild()) {
            // The same documents, but in nodes that later snapshots share.
            Some(contents) => contents.snapshot = snapshot.clone(),
            None => {
                drop(current);
                let rebuilt = Contents::of(snapshot);
                let _replaced = self.contents.write().replace(rebuilt);
            }
        }
    }
}

/// The documents under each key that has changed, before and after.
pub(super) fn changes<'a>(
    from: &'a Documents,
    to: &'a Documents,
) -> impl Iterator<Item = (Option<&'a Arc<Document>>, Option<&'a Arc<Document>>)> {
    from.differences(to).filter(|(old, new)| old.map(Arc::as_ptr) != new.map(Arc::as_ptr))
}

impl Contents {
    fn of(snapshot: &Documents) -> Self {
        let mut contents = Self { snapshot: snapshot.clone(), ..Self::default() };
        for document in snapshot.values() {
            let pieces = contents.add_text(&document.key, &document.folded_text());
            contents.insert(document, pieces);
        }
        contents
    }

    /// Whether a third of its pieces are of texts that are gone.
    fn needs_rebuild(&self) -> bool {
        self.pieces.len() as u64 > self.in_use.len() * 3 / 2 + 1000
    }

    /// The folded texts of the two are needed only if there is a new one.
    fn change(
        &mut self,
        old: Option<&Arc<Document>>,
        new: Option<&Arc<Document>>,
        [old_text, new_text]: &[Option<Vec<u8>>; 2],
    ) {
        let freed = old.and_then(|old| self.remove(old));
        if let (Some(new), Some(text)) = (new, new_text) {
            let kept = freed.filter(|_| old_text == new_text);
            let pieces = kept.unwrap_or_else(|| self.add_text(&new.key, text));
            self.insert(new, pieces);
            self.snapshot.insert(&order::key(&new.key), new.clone());
        } else if let Some(old) = old {
            self.snapshot.remove(&order::key(&old.key));
        }
    }

    fn add_text(&mut self, key: &SmolStr, text: &[u8]) -> Range<u32> {
        let first = self.pieces.len() as u32;
        for start in (0..text.len().max(1)).step_by(PIECE_BYTES) {
            let end = text.len().min(start + PIECE_BYTES + Grams::BYTES);
            self.grams.add(self.pieces.len() as u32, &text[start..end]);
            self.pieces.push(key.clone());
        }
        first..self.pieces.len() as u32
    }

    fn insert(&mut self, document: &Document, pieces: Range<u32>) {
        for (field, value) in document.all_values() {
            self.by_value.entry(self.hash(field, value)).or_default().extend(pieces.clone());
        }
        self.in_use.extend(pieces.clone());
        self.pieces_of.insert(document.key.clone(), pieces);
    }

    fn remove(&mut self, document: &Document) -> Option<Range<u32>> {
        let pieces = self.pieces_of.remove(&document.key)?;
        for (field, value) in document.all_values() {
            self.by_value.entry(self.hash(field, value)).or_default().remove_range(pieces.clone());
        }
        self.in_use.remove_range(pieces.clone());
        Some(pieces)
    }

    fn hash(&self, field: u8, value: &[u8]) -> u16 {
        self.by_value.hasher().hash_one((field, value)) as u16
    }

    /// The keys of the documents that may match.
    fn candidates(
        &self,
        needle: &str,
        conditions: &[Condition],
        most: usize,
    ) -> Option<Vec<&SmolStr>> {
        let sets = conditions.iter().map(|(field, value)| {
            self.by_value.get(&self.hash(*field, value)).map(Cow::Borrowed).unwrap_or_default()
        });
        let set = sets.reduce(|both, next| Cow::Owned(&*both & &*next));
        let set = set.unwrap_or(Cow::Borrowed(&self.in_use));
        let mut pieces = Vec::new();
        if needle.is_empty() || set.len() <= (most / PIECES_PER_CHECK) as u64 {
            pieces.extend(set.iter().take(most + 1));
        } else {
            let grams = Grams::of(needle.as_bytes());
            let blocks = self.grams.candidates(&grams, 0..self.pieces.len() as u32);
            for (passed, piece) in blocks.flatten().enumerate() {
                if pieces.len() > most || passed > most * PIECES_PER_CHECK {
                    return None;
                }
                pieces.extend(set.contains(piece).then_some(piece));
            }
        }
        (pieces.len() <= most).then(|| {
            let mut keys = Vec::from_iter(pieces.iter().map(|piece| &self.pieces[*piece as usize]));
            keys.dedup();
            keys
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::{Rng, SeedableRng, rngs::StdRng};
    use serde_json::{Value, json};

    use super::*;
    use crate::plugin::storage::{Query, Storage};

    fn items() -> Storage {
        let declared = json!({"items": {"search": ["text"], "indexes": [{"fields": ["a"]}, {"fields": ["b"]}]}});
        Storage::default().reindexed(&serde_json::from_value(declared).unwrap())
    }

    fn put(storage: &mut Storage, id: usize, item: &Value) {
        storage.restore("items", &id.to_string(), item.to_string().into(), None);
    }

    fn candidates(storage: &Storage, needle: &str) -> Option<Vec<SmolStr>> {
        let items = storage.collection("items").unwrap();
        match items.search_index.candidates(&items.by_key, needle, &[], 50) {
            Candidates::Of(listed) => Some(listed.iter().map(|item| item.key.clone()).collect()),
            _ => None,
        }
    }

    #[test]
    fn no_match_is_hidden_in_any_snapshot_as_documents_change() {
        let (mut storage, mut model) = (items(), BTreeMap::<usize, Value>::new());
        let mut random = StdRng::seed_from_u64(3);
        let mut earlier = (storage.clone(), model.clone());
        for step in 0..2200 {
            let id = random.random_range(0..2500);
            let text = match model.get(&id).filter(|_| random.random()) {
                Some(item) => item["text"].as_str().unwrap().to_owned(),
                None => format!("é{:08x}", random.random::<u32>()),
            };
            // Each value of `b` is on many documents, but seldom on one whose `a` is 0.
            let a = random.random_range(0..2);
            let item = json!({"text": text, "a": a, "b": u32::from(a == 1 || step % 100 == 0)});
            put(&mut storage, id, &item);
            model.insert(id, item);
            if step < 2000 {
                continue;
            }
            if step % 40 == 0 {
                earlier = (storage.clone(), model.clone());
            }
            if step % 25 == 0 {
                storage.collection("items").unwrap().update_search_index();
            }
            let gone = random.random_range(0..2500);
            storage.delete("items", &gone.to_string());
            model.remove(&gone);

            let (needle, wanted) = match step % 3 {
                0 => ("", json!({"a": 0, "b": 1})),
                _ => (&text[2..][..random.random_range(2..=8)], json!({"a": a})),
            };
            let (descending, by_b) = (random.random(), random.random());
            let query = json!({"search": needle, "where": wanted, "descending": descending,
                "order_by": bool::then_some(by_b, "b"), "limit": random.random_range(3..20)});
            let mut query: Query = serde_json::from_value(query).unwrap();
            for (storage, model) in [(&storage, &model), (&earlier.0, &earlier.1)] {
                let matches = |(_, item): &(&usize, &Value)| {
                    wanted.as_object().unwrap().iter().all(|(field, value)| item[field] == *value)
                        && item["text"].as_str().unwrap().contains(needle)
                };
                let mut expected = Vec::from_iter(model.iter().filter(matches));
                expected.sort_by_key(|(_, item)| by_b && item["b"] == 1);
                if descending {
                    expected.reverse();
                }
                let (items, mut keys) = (storage.collection("items").unwrap(), Vec::new());
                loop {
                    let found = items.find(&query).unwrap();
                    keys.extend(found.documents.iter().map(|item| item.key.to_string()));
                    query.cursor = found.cursor;
                    if query.cursor.is_none() {
                        break;
                    }
                }
                assert_eq!(keys, Vec::from_iter(expected.iter().map(|(id, _)| id.to_string())));
            }
        }
    }

    #[test]
    fn a_needle_is_found_wherever_it_stands_in_a_long_text() {
        let mut storage = items();
        let needle = |id| format!("{id:03}-{}", "the totals agree; ".repeat(3));
        for id in 0..80 {
            let text = format!("{}{}.", " ".repeat(PIECE_BYTES - 70 + id), needle(id));
            put(&mut storage, id, &json!({ "text": text }));
        }
        storage.collection("items").unwrap().update_search_index();

        for id in 0..80 {
            let listed = candidates(&storage, &needle(id)).unwrap();
            assert!(listed.contains(&id.to_string().into()) && listed.len() < 10, "{listed:?}");
        }
    }

    #[test]
    fn a_query_lists_what_the_index_lacks_and_an_update_drops_dead_text() {
        let mut storage = items();
        for round in 0..6 {
            (0..1100)
                .for_each(|id| put(&mut storage, id, &json!({"text": format!("{round}-{id}")})));
            assert_eq!(candidates(&storage, "absent"), None);

            let items = storage.collection("items").unwrap();
            items.update_search_index();
            assert_eq!(candidates(&storage, "absent"), Some(Vec::new()));
            assert!(items.search_index.contents.read().as_ref().unwrap().pieces.len() <= 2650);

            put(&mut storage, 7, &json!({"text": "absent"}));
            assert_eq!(candidates(&storage, "absent"), Some(vec!["7".into()]));
        }
    }
}
