//! Answers `find` and `count`: picks the narrowest index, and checks the rest document by document.

use std::{ops::Range, sync::Arc};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Collection, Document, StorageError, order, sieve::Sifter, tree::Tree};
use crate::model::text::fold;

const DEFAULT_LIMIT: usize = 30;
const MAX_LIMIT: usize = 1000;
/// A scan cannot be interrupted, so this keeps one to some tens of milliseconds.
const MAX_EXAMINED: usize = 100_000;
const MAX_PAGE_BYTES: usize = 1 << 20;
/// A sieve covers at most this many documents, and about this much text.
const SIEVE_DOCUMENTS: usize = 256;
const SIEVE_BYTES: usize = 128 << 10;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    #[serde(rename = "where")]
    equal: Option<Map<String, Value>>,
    search: Option<String>,
    order_by: Option<String>,
    descending: Option<bool>,
    from: Option<Value>,
    to: Option<Value>,
    limit: Option<usize>,
    cursor: Option<String>,
}

pub struct Found<'a> {
    pub documents: Vec<&'a Document>,
    pub cursor: Option<String>,
    pub sifter: Sifter,
}

/// A field's number and the encoded value that it must have.
type Condition = (u8, Vec<u8>);

/// The stretch of one index that holds every match.
struct Plan<'a> {
    tree: &'a Tree<Arc<Document>>,
    prefix: Vec<u8>,
    ranks: Range<usize>,
    unchecked: Vec<Condition>,
}

impl Collection {
    pub fn find(&self, query: &Query) -> Result<Found<'_>, StorageError> {
        let limit = query.limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(StorageError::misuse(format!("limit must be from 1 to {MAX_LIMIT}")));
        }
        if query.search.is_some() && self.layout.spec.search.is_empty() {
            return Err(StorageError::misuse("the collection declares no search fields"));
        }
        let descending = query.descending.unwrap_or(false);
        let mut plan = self.plans(query)?.min_by_key(|plan| plan.ranks.len()).ok_or_else(|| {
            StorageError::misuse(
                "order_by needs an index that ends in that field, after where fields only",
            )
        })?;
        if let Some(cursor) = &query.cursor {
            plan.resume(cursor, descending)?;
        }
        let needle = query.search.as_deref().map(fold);
        let finder = needle.as_deref().map(Finder::new);
        let matches = |document: &Document| {
            let holds =
                |(field, wanted): &Condition| document.values(*field).any(|has| has == wanted);
            plan.unchecked.iter().all(holds)
                && finder.as_ref().is_none_or(|finder| finder.find(&document.folded_text).is_some())
        };

        let (mut documents, mut bytes, mut previous) = (Vec::new(), 0, &[][..]);
        let run = (SIEVE_BYTES * self.by_key.len() / self.text_bytes.max(1)).min(SIEVE_DOCUMENTS);
        // A power of two, so that the same subtrees are asked as the collection changes.
        let run = 1 << run.max(1).ilog2();
        let values = plan.unchecked.iter().map(|(field, value)| (*field, &value[..]));
        let mut sifter = Sifter::new(needle.as_deref().unwrap_or_default().as_bytes(), values);
        let walk =
            plan.tree.walk_some(plan.ranks.clone(), descending, run, |it| sifter.may_match(it));
        let mut cursor = None;
        for (examined, (entry, document)) in walk.enumerate() {
            let is_match = matches(document);
            let is_full = documents.len() == limit || bytes >= MAX_PAGE_BYTES;
            if (is_match && is_full) || examined == MAX_EXAMINED {
                // Without the prefix, a cursor stays valid when the next page picks another index.
                cursor = Some(URL_SAFE_NO_PAD.encode(&previous[plan.prefix.len()..]));
                break;
            }
            if is_match {
                bytes += document.json.len();
                documents.push(&**document);
            }
            previous = entry;
        }
        Ok(Found { documents, cursor, sifter })
    }

    pub fn count(&self, query: &Query) -> Result<usize, StorageError> {
        let exact =
            self.plans(query)?.find(|plan| plan.unchecked.is_empty() && query.search.is_none());
        exact.map(|plan| plan.ranks.len()).ok_or_else(|| {
            StorageError::misuse(
                "count needs an index of exactly the where fields (then order_by) and no search",
            )
        })
    }

    /// One plan for each index that gives the query's order.
    fn plans(&self, query: &Query) -> Result<impl Iterator<Item = Plan<'_>>, StorageError> {
        let number = |field: &str| {
            self.layout
                .number(field)
                .ok_or_else(|| StorageError::misuse(format!("no index has the field {field:?}")))
        };
        let conditions = (query.equal.iter().flatten())
            .map(|(field, value)| Ok((number(field)?, encode(value)?)))
            .collect::<Result<Vec<Condition>, _>>()?;
        let order_by = query.order_by.as_deref().map(number).transpose()?;
        let bound = |bound: &Option<Value>| match bound {
            None => Ok(Vec::new()),
            Some(Value::String(key)) if order_by.is_none() => Ok(order::key(key)),
            Some(value) => encode(value),
        };
        let (from, to) = (bound(&query.from)?, order::end_of(&bound(&query.to)?));

        let indexes = self.layout.indexes.iter().map(Vec::as_slice).zip(&self.indexes);
        Ok(indexes.chain([(&[][..], &self.by_key)]).filter_map(move |(fields, tree)| {
            let fixed = fields.strip_suffix(order_by.as_slice())?;
            let mut prefix = Vec::new();
            for field in fixed {
                prefix.extend(&conditions.iter().find(|(number, _)| number == field)?.1);
            }
            let rank = |bound: &[u8]| tree.rank(&[&prefix, bound].concat());
            let ranks = rank(&from)..rank(&to);
            let unchecked = conditions.iter().filter(|(field, _)| !fixed.contains(field));
            Some(Plan { tree, prefix, ranks, unchecked: unchecked.cloned().collect() })
        }))
    }
}

impl Plan<'_> {
    fn resume(&mut self, cursor: &str, descending: bool) -> Result<(), StorageError> {
        let place = URL_SAFE_NO_PAD.decode(cursor).ok().filter(|place| order::is_encoded(place));
        let last = [self.prefix.clone(), place.ok_or(StorageError::Cursor)?].concat();
        if descending {
            self.ranks.end = self.ranks.end.min(self.tree.rank(&last));
        } else {
            self.ranks.start = self.ranks.start.max(self.tree.rank(&order::end_of(&last)));
        }
        Ok(())
    }
}

fn encode(value: &Value) -> Result<Vec<u8>, StorageError> {
    if value.is_array() || value.is_object() {
        return Err(StorageError::misuse(
            "a query compares only strings, numbers, booleans and null",
        ));
    }
    let mut bytes = Vec::new();
    order::push_value(&mut bytes, value);
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng};
    use serde_json::json;

    use super::*;
    use crate::plugin::storage::Storage;

    #[test]
    fn sieves_hide_no_match_in_any_snapshot_as_documents_change() {
        let declared = json!({"items": {"search": ["text"], "indexes": [{"fields": ["a"]}, {"fields": ["b"]}]}});
        let mut storage = Storage::default().reindexed(&serde_json::from_value(declared).unwrap());
        let (mut random, mut model) = (StdRng::seed_from_u64(3), std::collections::BTreeMap::new());
        let mut earlier = (storage.clone(), model.clone());
        for step in 0..4200 {
            let (id, text) =
                (random.random_range(0..5000u32), format!("é{:x}", random.random::<u32>()));
            // Each value of `b` is on many documents, but seldom on one whose `a` is 0.
            let a = id % 2;
            let b = u32::from(a == 1 || step % 100 == 0);
            let item = json!({"text": text, "a": a, "b": b});
            storage.restore("items", &id.to_string(), item.to_string().into(), None);
            model.insert(id, item);
            if step < 4000 {
                continue;
            }
            if step % 40 == 0 {
                earlier = (storage.clone(), model.clone());
            }
            let gone = random.random_range(0..5000u32);
            storage.delete("items", &gone.to_string());
            model.remove(&gone);

            let needle = &text[2..][..random.random_range(2..=text.len() - 2)];
            let descending = random.random();
            let (needle, wanted) = if step % 3 == 0 {
                ("", json!({"a": 0, "b": 1}))
            } else {
                (needle, json!({"a": a}))
            };
            let query =
                json!({"search": needle, "where": wanted, "descending": descending, "limit": 1000});
            let query = serde_json::from_value(query).unwrap();
            for (storage, model) in [(&storage, &model), (&earlier.0, &earlier.1)] {
                let matches = |item: &Value| {
                    wanted.as_object().unwrap().iter().all(|(field, value)| item[field] == *value)
                        && item["text"].as_str().unwrap().contains(needle)
                };
                let mut expected: Vec<_> = model
                    .iter()
                    .filter(|(_, item)| matches(item))
                    .map(|(id, _)| id.to_string())
                    .collect();
                if descending {
                    expected.reverse();
                }
                let found = storage.collection("items").unwrap().find(&query).unwrap();
                assert!(found.documents.iter().map(|item| item.key.as_str()).eq(&expected));
                found.sifter.make_missed();
            }
        }
    }

    #[test]
    fn paging_any_query_gives_what_filtering_and_sorting_would() {
        let declared = json!({"items": {"search": ["text"], "indexes": [
            {"fields": ["color"]}, {"fields": ["tags"]}, {"fields": ["rank"]}, {"fields": ["color", "rank"]}
        ]}});
        let mut storage = Storage::default().reindexed(&serde_json::from_value(declared).unwrap());
        let mut random = StdRng::seed_from_u64(2);
        let mut pick = |below: u64| random.random_range(0..below);
        let mut model = std::collections::BTreeMap::new();
        for _ in 0..600 {
            let id = pick(120);
            let item = json!({"color": pick(3), "tags": [pick(4), pick(4)], "rank": pick(20), "text": format!("Ab{}", pick(3))});
            if pick(5) == 0 {
                assert_eq!(storage.delete("items", &id.to_string()), model.remove(&id).is_some());
            } else {
                storage.restore("items", &id.to_string(), item.to_string().into(), None);
                model.insert(id, item);
            }

            let (color, tag, from) = (pick(5), pick(8), pick(15));
            let (by_rank, descending, search) = (pick(2) == 0, pick(2) == 0, pick(3) == 0);
            let mut query = json!({"where": {}, "from": from, "to": from * 9, "descending": descending, "limit": 1 + pick(9),
                "order_by": by_rank.then_some("rank"), "search": search.then_some("B1")});
            for (field, value, values) in [("color", color, 3), ("tags", tag, 4)] {
                if value < values {
                    query["where"][field] = json!(value);
                }
            }
            let mut expected: Vec<_> = (model.iter())
                .filter(|(_, item)| color >= 3 || item["color"] == color)
                .filter(|(_, item)| tag >= 4 || item["tags"][0] == tag || item["tags"][1] == tag)
                .filter(|(_, item)| !search || item["text"] == "Ab1")
                .map(|(&id, item)| (if by_rank { item["rank"].as_u64().unwrap() } else { id }, id))
                .filter(|(place, _)| (from..=from * 9).contains(place))
                .collect();
            expected.sort_by(|a, b| if descending { b.cmp(a) } else { a.cmp(b) });

            let items = storage.collection("items").unwrap();
            let mut query: Query = serde_json::from_value(query).unwrap();
            if !search && tag >= 4 {
                assert_eq!(items.count(&query).unwrap(), expected.len());
            }
            let mut found = Vec::<u64>::new();
            loop {
                let page = items.find(&query).unwrap();
                found.extend(page.documents.iter().map(|item| item.key.parse::<u64>().unwrap()));
                query.cursor = page.cursor;
                if query.cursor.is_none() {
                    break;
                }
            }
            assert_eq!(found, expected.iter().map(|(_, id)| *id).collect::<Vec<_>>());
        }
    }
}
