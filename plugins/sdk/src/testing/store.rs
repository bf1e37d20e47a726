//! One collection of the test board. It scans, but accepts only queries that the indexes allow.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::host::items;
use crate::codes::{CONFLICT, INVALID_REQUEST};
use crate::query::Found;
use crate::{Result, ensure, to_json};

/// The board's order of keys and of indexed values.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
enum Rank {
    Null,
    Boolean(bool),
    Integer(i64),
    Text(String),
}

impl Rank {
    fn of_key(key: &str) -> Self {
        let integer = key.parse::<i64>().ok().filter(|&id| id >= 0 && id.to_string() == key);
        integer.map_or_else(|| Self::Text(key.into()), Self::Integer)
    }

    fn of_value(value: &Value) -> Self {
        Self::deserialize(value).unwrap_or_else(|_| panic!("{value} cannot be ordered"))
    }

    fn key(&self) -> String {
        match self {
            Self::Text(key) => key.clone(),
            integer => to_json(integer),
        }
    }
}

/// A document's place in a query's order: the `order_by` value or else the key, and then the key.
type Position = (Rank, Rank);

#[derive(Clone)]
pub(super) struct Documents {
    rules: Rc<Value>,
    by_key: BTreeMap<Rank, Rc<Value>>,
    pub last_id: u64,
}

impl Documents {
    pub fn new(rules: &Value) -> Self {
        Self { rules: Rc::new(rules.clone()), by_key: BTreeMap::new(), last_id: 0 }
    }

    pub fn get(&self, key: &str) -> Option<String> {
        self.by_key.get(&Rank::of_key(key)).map(ToString::to_string)
    }

    pub fn put(&mut self, key: &str, document: Value) -> Result<()> {
        assert!((1..=256).contains(&key.len()), "a key has 1 to 256 bytes: {key:?}");
        assert!(document.is_object(), "a document is an object, not {document}");
        let key = Rank::of_key(key);
        for index in items(&self.rules["indexes"]).filter(|index| index["unique"] == true) {
            let clashes = |other: &Value| {
                names(&index["fields"]).all(|field| {
                    entries(&document[field])
                        .any(|value| !value.is_null() && holds(&other[field], value))
                })
            };
            let taken = self.by_key.iter().any(|(at, other)| *at != key && clashes(other));
            ensure!(!taken, CONFLICT, "Another document has the same {}.", index["fields"]);
        }
        self.by_key.insert(key, Rc::new(document));
        Ok(())
    }

    pub fn delete(&mut self, key: &str) -> bool {
        self.by_key.remove(&Rank::of_key(key)).is_some()
    }

    pub fn find(&self, query: &Value) -> Result<Found> {
        let descending = query["descending"] == true;
        let mut matches = self.matches(query);
        if descending {
            matches.reverse();
        }
        if let Some(cursor) = query["cursor"].as_str() {
            let last: Position = serde_json::from_str(cursor)
                .map_err(|_| INVALID_REQUEST.because("`cursor` is not from this list."))?;
            matches.retain(|(at, _)| if descending { *at < last } else { *at > last });
        }
        let limit = query["limit"].as_u64().unwrap_or(30) as usize;
        assert!((1..=1000).contains(&limit), "a query's limit is 1 to 1000, not {limit}");
        let cursor = (matches.len() > limit).then(|| to_json(&matches[limit - 1].0));
        let page =
            matches.iter().take(limit).map(|((_, key), value)| (key.key(), value.to_string()));
        Ok(Found { documents: page.collect(), cursor })
    }

    pub fn count(&self, query: &Value) -> u64 {
        let fields = conditions(query).map(|(field, _)| field);
        let fields: BTreeSet<_> = fields.chain(query["order_by"].as_str()).collect();
        let indexed =
            fields.is_empty() || self.indexes().any(|index| BTreeSet::from_iter(index) == fields);
        assert!(
            indexed && query["search"].is_null(),
            "`count` needs an index of exactly {fields:?}"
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
    }

    fn matches(&self, query: &Value) -> Vec<(Position, &Value)> {
        self.check_indexes(query);
        let order_by = query["order_by"].as_str();
        let bound = |name| match query.get(name)? {
            Value::String(key) if order_by.is_none() => Some(Rank::of_key(key)),
            value => Some(Rank::of_value(value)),
        };
        let (from, to) = (bound("from"), bound("to"));
        let search = query["search"].as_str().map(str::to_lowercase);

        let mut matches = Vec::new();
        for (key, document) in &self.by_key {
            let rank = order_by.map_or_else(|| key.clone(), |by| Rank::of_value(&document[by]));
            let mut texts = names(&self.rules["search"]).filter_map(|name| document[name].as_str());
            if conditions(query).all(|(field, value)| holds(&document[field], value))
                && from.as_ref().is_none_or(|from| *from <= rank)
                && to.as_ref().is_none_or(|to| rank <= *to)
                && search.as_ref().is_none_or(|q| texts.any(|text| text.to_lowercase().contains(q)))
            {
                matches.push(((rank, key.clone()), &**document));
            }
        }
        matches.sort_by(|(left, _), (right, _)| left.cmp(right));
        matches
    }
}

fn names(list: &Value) -> impl Iterator<Item = &str> {
    items(list).filter_map(Value::as_str)
}

fn conditions(query: &Value) -> impl Iterator<Item = (&str, &Value)> {
    query["where"].as_object().into_iter().flatten().map(|(field, value)| (field.as_str(), value))
}

/// The values under which a field is indexed.
fn entries(field: &Value) -> impl Iterator<Item = &Value> {
    field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice).iter()
}

fn holds(field: &Value, value: &Value) -> bool {
    entries(field).any(|entry| entry == value)
}
