//! A collection's indexes, which take in writes many at a time.
//!
//! Every write makes a snapshot. Changing each index for it would copy a path through every tree, and
//! free that path a moment later. So a write only joins a short list of recent changes. A query
//! applies that list to the indexes that it looks at, and a full list is applied to them all.

use std::sync::{Arc, OnceLock};

use super::{Document, order};
use crate::index::Tree;

/// The list is full at this many changes, or at documents of this weight. A query may have to apply
/// all of it, and it keeps replaced documents in memory.
pub(super) const MAX_RECENT: usize = 256;
const MAX_RECENT_WEIGHT: u64 = 1 << 20;

/// An entry's key is the indexed values and then the document's key.
pub type Index = Tree<Arc<Document>>;

#[derive(Clone)]
pub struct Indexes {
    /// The numbers of each index's fields.
    fields: Arc<[Vec<u8>]>,
    /// Each index, and how many of the recent changes it has.
    earlier: Arc<Vec<(Index, usize)>>,
    /// Each index with them all, once a query has needed it.
    current: Box<[OnceLock<Index>]>,
    last_change: Option<Arc<Change>>,
    recent: usize,
    recent_weight: u64,
}

struct Change {
    /// Encoded.
    key: Vec<u8>,
    before: Option<Arc<Document>>,
    after: Option<Arc<Document>>,
    previous: Option<Arc<Change>>,
}

impl Indexes {
    pub fn new(fields: Arc<[Vec<u8>]>) -> Self {
        Self {
            earlier: Arc::new(vec![Default::default(); fields.len()]),
            current: vec![OnceLock::new(); fields.len()].into(),
            fields,
            last_change: None,
            recent: 0,
            recent_weight: 0,
        }
    }

    pub fn get(&self, number: usize) -> &Index {
        let (earlier, applied) = &self.earlier[number];
        if *applied == self.recent {
            return earlier;
        }
        self.current[number].get_or_init(|| {
            let mut index = earlier.clone();
            let changes = oldest_first(&self.last_change, self.recent - applied);
            apply(&mut index, &self.fields[number], &changes);
            index
        })
    }

    /// `key` is the documents' key, as [`order::key`] encodes it.
    pub fn record(
        &mut self,
        key: Vec<u8>,
        before: Option<Arc<Document>>,
        after: Option<Arc<Document>>,
    ) {
        for (number, current) in self.current.iter_mut().enumerate() {
            if let Some(index) = current.take() {
                Arc::make_mut(&mut self.earlier)[number] = (index, self.recent);
            }
        }
        self.recent += 1;
        self.recent_weight += before.iter().chain(&after).map(|it| it.weight).sum::<u64>();
        let previous = self.last_change.take();
        self.last_change = Some(Arc::new(Change { key, before, after, previous }));
        if self.recent == MAX_RECENT || self.recent_weight > MAX_RECENT_WEIGHT {
            self.apply_to_all();
        }
    }

    fn apply_to_all(&mut self) {
        let last_change = self.last_change.take();
        let changes = oldest_first(&last_change, self.recent);
        let indexes = Arc::make_mut(&mut self.earlier).iter_mut();
        for ((index, applied), fields) in indexes.zip(&*self.fields) {
            apply(index, fields, &changes[std::mem::take(applied)..]);
        }
        (self.recent, self.recent_weight) = (0, 0);
    }
}

/// The index on these fields of these documents alone.
pub fn index_of(fields: &[u8], documents: impl Iterator<Item = Arc<Document>>) -> Index {
    let (mut index, mut entry) = (Index::default(), Vec::new());
    for document in documents {
        let key = order::key(&document.key);
        document.for_each_entry(fields, &key, &mut entry, |entry| {
            index.insert(entry, document.clone());
        });
    }
    index
}

/// The last `count` changes.
fn oldest_first(last: &Option<Arc<Change>>, count: usize) -> Vec<&Change> {
    let newest_first = std::iter::successors(last.as_deref(), |change| change.previous.as_deref());
    let mut changes = Vec::from_iter(newest_first.take(count));
    changes.reverse();
    changes
}

fn apply(index: &mut Index, fields: &[u8], changes: &[&Change]) {
    let mut entry = Vec::new();
    for Change { key, before, after, .. } in changes {
        if let Some(before) = before
            && !after.as_ref().is_some_and(|after| after.has_same_values(before, fields))
        {
            before.for_each_entry(fields, key, &mut entry, |entry| _ = index.remove(entry));
        }
        if let Some(after) = after {
            after.for_each_entry(fields, key, &mut entry, |entry| {
                index.insert(entry, after.clone());
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng};
    use serde_json::json;

    use super::*;
    use crate::plugin::storage::Storage;

    #[test]
    fn any_snapshot_has_the_indexes_of_its_documents_whichever_were_read_before() {
        let declared = json!({"items": {"indexes": [
            {"fields": ["a"]}, {"fields": ["tags", "a"]}, {"fields": ["b"]}
        ]}});
        let empty = Storage::default().reindexed(&serde_json::from_value(declared).unwrap());
        let (mut snapshots, mut random) = (vec![empty], StdRng::seed_from_u64(4));
        let mut pick = |below: usize| random.random_range(0..below);
        for _ in 0..3000 {
            // Now and then the latest writes are discarded.
            let back = if pick(20) == 0 { pick(snapshots.len().min(8)) } else { 0 };
            let mut storage = snapshots[snapshots.len() - 1 - back].clone();
            let tags = Vec::from_iter((0..pick(3)).map(|_| pick(3)));
            let item = json!({"a": pick(3), "b": pick(3), "tags": tags});
            let (key, owner) = (pick(60).to_string(), ["ada", "bob", "?"][pick(3)].parse().ok());
            match pick(4) {
                0 => _ = storage.delete("items", &key),
                _ => _ = storage.restore("items", &key, item.to_string().into(), owner),
            }
            snapshots.push(storage);

            let read = &snapshots[snapshots.len() - 1 - pick(snapshots.len().min(100))];
            let (items, number) = (read.collection("items").unwrap(), pick(12));
            let Some(fields) = items.indexes.fields.get(number) else { continue };
            let listed = |index: &Index| {
                let entries = index.walk(0..index.len(), false);
                Vec::from_iter(entries.map(|(entry, item)| (entry.to_vec(), Arc::as_ptr(item))))
            };
            let expected = index_of(fields, items.documents().cloned());
            assert_eq!(listed(items.indexes.get(number)), listed(&expected));
        }
    }
}
