//! Names the few documents that can match a search, or filters that no one index answers.
//!
//! Writes never touch it, and it exists only for a collection that has had a long scan. Each use
//! first brings it to the asker's snapshot, by the differences from the snapshot of the last use.

use std::{borrow::Cow, hash::BuildHasher, ops::Range, sync::Arc};

use foldhash::HashMap;
use parking_lot::Mutex;
use roaring::RoaringBitmap;
use smol_str::SmolStr;

use super::{Document, plan::Condition};
use crate::index::{GramFilter, Grams, Tree};

/// A long text is filed in pieces, which overlap so that one holds all of any needle's grams.
const PIECE_BYTES: usize = GramFilter::BLOCK_BYTES;
/// The changes that a query takes in itself, in bytes of text: a few milliseconds' work.
const MAX_LAG_BYTES: usize = 512 << 10;
/// What a changed document costs besides its text, in the same unit.
const DOCUMENT_COST: usize = 512;
/// Passing over a piece costs about this much less than checking a document does.
const PIECES_PER_CHECK: usize = 16;

type Documents = Tree<Arc<Document>>;

#[derive(Default)]
pub struct SearchIndex(Mutex<Option<Contents>>);

pub enum Candidates {
    /// Every match, and perhaps others.
    Of(Vec<Arc<Document>>),
    TooLong,
    Unprepared,
}

#[derive(Default)]
struct Contents {
    snapshot: Documents,
    /// The document that each piece is of. A text that changes gets new pieces.
    pieces: Vec<Option<Arc<Document>>>,
    pieces_of: HashMap<SmolStr, Range<u32>>,
    in_use: RoaringBitmap,
    grams: GramFilter,
    /// By a short hash of an indexed field and its value, which bounds the number of bitmaps.
    by_value: HashMap<u16, RoaringBitmap>,
}

impl SearchIndex {
    /// At most `most` of `snapshot`'s documents. The needle is folded, and may be empty.
    pub fn candidates(
        &self,
        snapshot: &Documents,
        needle: &str,
        conditions: &[Condition],
        most: usize,
    ) -> Candidates {
        let mut contents = self.0.lock();
        let Some(contents) = contents.as_mut().filter(|contents| contents.is_near(snapshot)) else {
            return Candidates::Unprepared;
        };
        contents.move_to(snapshot);
        contents.candidates(needle, conditions, most).map_or(Candidates::TooLong, Candidates::Of)
    }

    /// Queries meanwhile find it unprepared, and do not wait.
    pub fn prepare(&self, snapshot: &Documents) {
        let mut contents = self.0.lock().take().unwrap_or_default();
        contents.move_to(snapshot);
        if contents.needs_rebuild() {
            contents = Contents::default();
            contents.move_to(snapshot);
        }
        *self.0.lock() = Some(contents);
    }
}

fn changes<'a>(
    from: &'a Documents,
    to: &'a Documents,
) -> impl Iterator<Item = (Option<&'a Arc<Document>>, Option<&'a Arc<Document>>)> {
    from.differences(to).filter(|(old, new)| old.map(Arc::as_ptr) != new.map(Arc::as_ptr))
}

impl Contents {
    /// Whether most of its pieces are of texts that are gone.
    fn needs_rebuild(&self) -> bool {
        self.pieces.len() as u64 > 2 * self.in_use.len() + 1000
    }

    fn is_near(&self, snapshot: &Documents) -> bool {
        let mut work = 0;
        !self.needs_rebuild()
            && changes(&self.snapshot, snapshot).all(|(_, new)| {
                work += DOCUMENT_COST + new.map_or(0, |new| new.folded_text.len());
                work <= MAX_LAG_BYTES
            })
    }

    fn move_to(&mut self, snapshot: &Documents) {
        let earlier = std::mem::replace(&mut self.snapshot, snapshot.clone());
        for (old, new) in changes(&earlier, snapshot) {
            let freed = old.and_then(|old| self.remove(old));
            let Some(new) = new else { continue };
            let kept = freed.filter(|_| old.is_some_and(|old| old.folded_text == new.folded_text));
            let pieces = kept.unwrap_or_else(|| self.add_text(&new.folded_text));
            self.insert(new, pieces);
        }
    }

    fn add_text(&mut self, text: &[u8]) -> Range<u32> {
        let first = self.pieces.len() as u32;
        for start in (0..text.len().max(1)).step_by(PIECE_BYTES) {
            let end = text.len().min(start + PIECE_BYTES + Grams::BYTES);
            self.grams.add(self.pieces.len() as u32, &text[start..end]);
            self.pieces.push(None);
        }
        first..self.pieces.len() as u32
    }

    fn insert(&mut self, document: &Arc<Document>, pieces: Range<u32>) {
        for (field, value) in document.all_values() {
            self.by_value.entry(self.hash(field, value)).or_default().extend(pieces.clone());
        }
        self.in_use.extend(pieces.clone());
        self.pieces[pieces.start as usize..pieces.end as usize].fill(Some(document.clone()));
        self.pieces_of.insert(document.key.clone(), pieces);
    }

    fn remove(&mut self, document: &Document) -> Option<Range<u32>> {
        let pieces = self.pieces_of.remove(&document.key)?;
        for (field, value) in document.all_values() {
            self.by_value.entry(self.hash(field, value)).or_default().remove_range(pieces.clone());
        }
        self.in_use.remove_range(pieces.clone());
        self.pieces[pieces.start as usize..pieces.end as usize].fill(None);
        Some(pieces)
    }

    fn hash(&self, field: u8, value: &[u8]) -> u16 {
        self.by_value.hasher().hash_one((field, value)) as u16
    }

    fn candidates(
        &self,
        needle: &str,
        conditions: &[Condition],
        most: usize,
    ) -> Option<Vec<Arc<Document>>> {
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
            let documents = pieces.iter().filter_map(|piece| self.pieces[*piece as usize].clone());
            let mut documents: Vec<_> = documents.collect();
            documents.dedup_by(|a, b| Arc::ptr_eq(a, b));
            documents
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
        let (mut earlier, mut unprepared) = ((storage.clone(), model.clone()), 0);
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
                    if found.was_unprepared {
                        unprepared += 1;
                        items.prepare_for_searches();
                    }
                    query.cursor = found.cursor;
                    if query.cursor.is_none() {
                        break;
                    }
                }
                assert_eq!(keys, Vec::from_iter(expected.iter().map(|(id, _)| id.to_string())));
            }
        }
        // Once at first, and again whenever going back and forth has worn it.
        assert!((1..10).contains(&unprepared), "{unprepared}");
    }

    #[test]
    fn a_needle_is_found_wherever_it_stands_in_a_long_text() {
        let mut storage = items();
        let needle = |id| format!("{id:03}-{}", "the totals agree; ".repeat(3));
        for id in 0..80 {
            let text = format!("{}{}.", " ".repeat(PIECE_BYTES - 70 + id), needle(id));
            put(&mut storage, id, &json!({ "text": text }));
        }
        storage.collection("items").unwrap().prepare_for_searches();

        for id in 0..80 {
            let listed = candidates(&storage, &needle(id)).unwrap();
            assert!(listed.contains(&id.to_string().into()) && listed.len() < 10, "{listed:?}");
        }
    }

    #[test]
    fn many_changes_are_left_to_the_background_and_dead_text_is_dropped() {
        let mut storage = items();
        for round in 0..6 {
            (0..1100)
                .for_each(|id| put(&mut storage, id, &json!({"text": format!("{round}-{id}")})));
            assert_eq!(candidates(&storage, "absent"), None);

            let items = storage.collection("items").unwrap();
            items.prepare_for_searches();
            assert_eq!(candidates(&storage, "absent"), Some(Vec::new()));
            assert!(items.search_index.0.lock().as_ref().unwrap().pieces.len() <= 3200);
        }
    }
}
