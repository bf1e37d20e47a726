//! One collection of the test board. It scans, but accepts only queries that the indexes allow.
//!
//! It and the real board both run `tests/storage_cases.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::Value;

use super::host::items;
use super::order::{Rank, fold};
use crate::codes::{CONFLICT, INVALID_REQUEST};
use crate::query::Found;
use crate::{Result, ensure, to_json};

const MAX_INDEX_ENTRIES: usize = 64;
const MAX_PAGE_BYTES: usize = 1 << 20;

/// A document's place in a query's order: the `order_by` value or else the key, and then the key.
type Position = (Rank, Rank);

struct Document {
    key: String,
    stored: Value,
    /// With the collection's defaults, as queries see it.
    value: Value,
}

#[derive(Clone)]
pub(super) struct Documents {
    rules: Rc<Value>,
    by_key: BTreeMap<Rank, Rc<Document>>,
    pub last_id: u64,
}

impl Documents {
    pub fn new(rules: &Value) -> Self {
        Self { rules: Rc::new(rules.clone()), by_key: BTreeMap::new(), last_id: 0 }
    }

    pub fn get(&self, key: &str) -> Option<String> {
        self.by_key.get(&Rank::of_key(key)).map(|document| document.stored.to_string())
    }

    pub fn put(&mut self, key: &str, stored: Value) -> Result<()> {
        assert!(
            (1..=256).contains(&key.len()) && !key.contains(char::is_control),
            "a key has 1 to 256 bytes and no control character: {key:?}"
        );
        let Some(fields) = stored.as_object() else {
            panic!("a document is an object, not {stored}");
        };
        let defaults = self.rules["defaults"].as_object().cloned().unwrap_or_default();
        let value = Value::from_iter(defaults.into_iter().chain(fields.clone()));
        for index in self.indexes() {
            let count: usize = index.iter().map(|&field| entries(&value[field]).count()).product();
            assert!(count <= MAX_INDEX_ENTRIES, "over 64 entries in the index on {index:?}");
        }
        for index in items(&self.rules["indexes"]).filter(|index| index["unique"] == true) {
            let fields = || names(&index["fields"]);
            if fields().any(|field| holds(&value[field], &Rank::Null)) {
                continue;
            }
            let clashes = |other: &Value| {
                fields().all(|field| entries(&value[field]).any(|it| holds(&other[field], &it)))
            };
            let taken = self.by_key.values().any(|other| other.key != key && clashes(&other.value));
            ensure!(!taken, CONFLICT, "Another document has the same {}.", index["fields"]);
        }
        self.by_key.insert(Rank::of_key(key), Rc::new(Document { key: key.into(), stored, value }));
        Ok(())
    }

    pub fn delete(&mut self, key: &str) -> bool {
        self.by_key.remove(&Rank::of_key(key)).is_some()
    }

    /// Takes out the documents whose keys are chosen.
    pub fn extract(&mut self, is_chosen: impl Fn(&str) -> bool) -> Vec<(String, Value)> {
        let chosen = self.by_key.extract_if(.., |_, document| is_chosen(&document.key));
        chosen.map(|(_, document)| (document.key.clone(), document.stored.clone())).collect()
    }

    pub fn find(&self, query: &Value) -> Result<Found> {
        let limit = query["limit"].as_u64().unwrap_or(30) as usize;
        assert!((1..=1000).contains(&limit), "a query's limit is 1 to 1000, not {limit}");
        let descending = query["descending"] == true;
        let mut matches = Vec::from_iter(self.matches(query));
        if descending {
            matches.reverse();
        }
        if let Some(cursor) = query["cursor"].as_str() {
            let last: Position = serde_json::from_str(cursor)
                .map_err(|_| INVALID_REQUEST.because("`cursor` is not from this list."))?;
            matches.retain(|(at, _)| if descending { *at < last } else { *at > last });
        }
        let (mut documents, mut bytes) = (Vec::new(), 0);
        for (_, Document { key, stored, .. }) in &matches {
            if documents.len() == limit || bytes >= MAX_PAGE_BYTES {
                let cursor = Some(to_json(&matches[documents.len() - 1].0));
                return Ok(Found { documents, cursor });
            }
            let json = stored.to_string();
            bytes += json.len();
            documents.push((key.clone(), json));
        }
        Ok(Found { documents, cursor: None })
    }

    pub fn count(&self, query: &Value) -> u64 {
        let fields = BTreeSet::from_iter(conditions(query).map(|(field, _)| field));
        let order_by = query["order_by"].as_str();
        let is_exact = |index: Vec<&str>| {
            let fixed = index.strip_suffix(order_by.as_slice());
            fixed.is_some_and(|fixed| BTreeSet::from_iter(fixed.iter().copied()) == fields)
        };
        assert!(
            self.indexes().chain([Vec::new()]).any(is_exact) && query["search"].is_null(),
            "`count` needs an index of exactly {fields:?}, then any `order_by`, and no search"
        );
        self.matches(query).len() as u64
    }

    fn indexes(&self) -> impl Iterator<Item = Vec<&str>> {
        items(&self.rules["indexes"]).map(|index| names(&index["fields"]).collect())
    }

    fn check_indexes(&self, query: &Value) {
        for (field, _) in conditions(query) {
            assert!(self.indexes().any(|index| index.contains(&field)), "no index holds `{field}`");
        }
        if let Some(field) = query["order_by"].as_str() {
            let is_fixed = |before: &&str| query["where"].get(before).is_some();
            let orders = self
                .indexes()
                .any(|mut index| index.pop() == Some(field) && index.iter().all(is_fixed));
            assert!(orders, "no index has only this query's `eq` fields and then `{field}`");
        }
        let is_searchable = names(&self.rules["search"]).next().is_some();
        assert!(is_searchable || query["search"].is_null(), "the collection has no `search` field");
    }

    /// A document that is ordered by an array comes once for each of its items.
    fn matches(&self, query: &Value) -> BTreeMap<Position, &Document> {
        self.check_indexes(query);
        let order_by = query["order_by"].as_str();
        let bound = |name| match &query[name] {
            Value::Null => None,
            Value::String(key) if order_by.is_none() => Some(Rank::of_key(key)),
            value => Some(comparable(value)),
        };
        let (from, to) = (bound("from"), bound("to"));
        let conditions = Vec::from_iter(conditions(query));
        let search = query["search"].as_str().map(fold).unwrap_or_default();

        let mut matches = BTreeMap::new();
        for (key, document) in &self.by_key {
            let value = &document.value;
            let mut texts = names(&self.rules["search"]).filter_map(|name| value[name].as_str());
            let is_match = conditions.iter().all(|(field, wanted)| holds(&value[field], wanted))
                && (search.is_empty() || texts.any(|text| fold(text).contains(&search)));
            let ranks =
                order_by.map_or_else(|| vec![key.clone()], |by| entries(&value[by]).collect());
            for rank in ranks {
                if is_match
                    && from.as_ref().is_none_or(|from| *from <= rank)
                    && to.as_ref().is_none_or(|to| rank <= *to)
                {
                    matches.insert((rank, key.clone()), &**document);
                }
            }
        }
        matches
    }
}

fn names(list: &Value) -> impl Iterator<Item = &str> {
    items(list).filter_map(Value::as_str)
}

fn conditions(query: &Value) -> impl Iterator<Item = (&str, Rank)> {
    let fields = query["where"].as_object().into_iter().flatten();
    fields.map(|(field, value)| (field.as_str(), comparable(value)))
}

fn comparable(value: &Value) -> Rank {
    assert!(!value.is_array() && !value.is_object(), "a query cannot compare {value}");
    Rank::of_value(value)
}

/// The values under which a field is indexed.
fn entries(field: &Value) -> impl Iterator<Item = Rank> {
    field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice).iter().map(Rank::of_value)
}

fn holds(field: &Value, wanted: &Rank) -> bool {
    entries(field).any(|entry| entry == *wanted)
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use serde_json::json;

    use super::*;

    fn perform(documents: &mut Documents, step: &Value) -> Result<Value> {
        let key = || step[1].as_str().unwrap();
        let parse = |json: &str| serde_json::from_str::<Value>(json).unwrap();
        Ok(match step[0].as_str().unwrap() {
            "put" => documents.put(key(), step[2].clone()).map(|()| Value::Null)?,
            "get" => documents.get(key()).as_deref().map(parse).into(),
            "delete" => documents.delete(key()).into(),
            "count" => documents.count(&step[1]).into(),
            _ => {
                let (mut query, mut names) = (step[1].clone(), Vec::new());
                loop {
                    let page = documents.find(&query)?;
                    names.extend(page.documents.iter().map(|(_, json)| parse(json)["n"].take()));
                    let Some(cursor) = page.cursor else { break names.into() };
                    query["cursor"] = cursor.into();
                }
            }
        })
    }

    #[test]
    fn the_test_board_passes_the_real_boards_storage_cases() {
        let cases: Value =
            serde_json::from_str(include_str!("../../tests/storage_cases.json")).unwrap();
        for case in items(&cases) {
            let mut documents = Documents::new(&case["collection"]);
            for (key, document) in case["documents"].as_object().unwrap() {
                documents.put(key, document.clone()).unwrap();
            }
            for pair in items(&case["steps"]) {
                let outcome = catch_unwind(AssertUnwindSafe(|| perform(&mut documents, &pair[0])));
                let result = match outcome {
                    Ok(result) => result.unwrap_or_else(|failure| failure.code.into()),
                    Err(_) => json!("plugin_failed"),
                };
                assert_eq!(result, pair[1], "{}: {}", case["name"], pair[0]);
            }
        }
    }
}
