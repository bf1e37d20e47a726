//! Answers `find` and `count`: picks the narrowest index, and checks the rest document by document.

use std::{ops::Range, sync::Arc};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Collection, Document, StorageError, order, tree::Tree};
use crate::model::text::fold;

const DEFAULT_LIMIT: usize = 30;
const MAX_LIMIT: usize = 1000;
/// A scan cannot be interrupted, so this keeps one to a few milliseconds.
const MAX_EXAMINED: usize = 100_000;
const MAX_PAGE_BYTES: usize = 1 << 20;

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
        for (examined, (entry, document)) in
            plan.tree.walk(plan.ranks.clone(), descending).enumerate()
        {
            let is_match = matches(document);
            let is_full = documents.len() == limit || bytes >= MAX_PAGE_BYTES;
            if (is_match && is_full) || examined == MAX_EXAMINED {
                // Without the prefix, a cursor stays valid when the next page picks another index.
                let cursor = Some(URL_SAFE_NO_PAD.encode(&previous[plan.prefix.len()..]));
                return Ok(Found { documents, cursor });
            }
            if is_match {
                bytes += document.json.len();
                documents.push(&**document);
            }
            previous = entry;
        }
        Ok(Found { documents, cursor: None })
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
