//! Withdrawing, hiding and unhiding records on the test board.

use serde_json::{Value, json};

use super::TestBoard;
use super::host::items;
use crate::from_json;

/// A document as it was before its record was removed.
#[derive(Clone)]
pub(super) struct Removed {
    collection: String,
    key: String,
    document: Value,
}

impl TestBoard {
    /// Withdraws a [`Record`](crate::Record), even a hidden one, taking this agent to be its owner.
    pub fn withdraw(&self, agent_id: &str, record_type: &str, id: &str) {
        let (_, record) = self.declared(record_type);
        assert!(record["withdraw"] == true, "a {record_type} is not `withdrawable`");
        if self.session.borrow().hidden.contains_key(&(record_type.into(), id.into())) {
            self.restore(record_type, id);
        }
        self.announce("record_withdrawn", Some(agent_id), record_type, id);
        self.remove(record_type, id);
        self.settle();
    }

    /// Hides a [`Record`](crate::Record), as the operator does.
    pub fn hide(&self, record_type: &str, id: &str) {
        self.announce("record_hidden", None, record_type, id);
        let removed = self.remove(record_type, id);
        self.session.borrow_mut().hidden.insert((record_type.into(), id.into()), removed);
        self.settle();
    }

    /// Brings back a hidden [`Record`](crate::Record).
    pub fn unhide(&self, record_type: &str, id: &str) {
        self.settle();
        self.restore(record_type, id);
        self.announce("record_unhidden", None, record_type, id);
        self.settle();
    }

    fn restore(&self, record_type: &str, id: &str) {
        let (home, record) = self.declared(record_type);
        let mut session = self.session.borrow_mut();
        let hidden = session.hidden.remove(&(record_type.into(), id.into()));
        for Removed { collection, key, document } in hidden.expect("the record should be hidden") {
            let documents = session.documents(&collection);
            let restored = match documents.get(&key) {
                Some(kept) if collection == home => {
                    let mut kept: serde_json::Map<_, _> = from_json(&kept, &collection);
                    kept.remove("removed");
                    for field in fields(&record) {
                        if let Some(value) = document.get(field) {
                            kept.insert(field.into(), value.clone());
                        }
                    }
                    kept.into()
                }
                _ => document,
            };
            documents.put(&key, restored).expect("the record should fit again");
        }
    }

    /// The collection that has this type of record, and its `record` entry.
    fn declared(&self, record_type: &str) -> (String, Value) {
        let manifest = self.manifest();
        let mut collections = manifest["collections"].as_object().into_iter().flatten();
        let found = collections.find(|(_, rules)| rules["record"]["type"] == record_type);
        let (name, rules) = found.unwrap_or_else(|| panic!("no collection has a {record_type}"));
        (name.clone(), rules["record"].clone())
    }

    fn announce(&self, kind: &str, agent_id: Option<&str>, record_type: &str, id: &str) {
        let kind = self.session.borrow().qualified(kind);
        let data = json!({ "type": record_type, "id": id });
        self.deliver(
            &json!({ "kind": kind, "agent_id": agent_id, "at": self.now(), "data": data }),
        );
        self.session.borrow_mut().publish(&kind, agent_id, data);
    }

    fn remove(&self, record_type: &str, id: &str) -> Vec<Removed> {
        let (home, record) = self.declared(record_type);
        let mut session = self.session.borrow_mut();
        let documents = session.documents(&home);
        let stored = documents.get(id).unwrap_or_else(|| panic!("there is no {record_type} {id}"));
        let document: Value = from_json(&stored, &home);
        documents.delete(id);
        if fields(&record).next().is_some() {
            let mut kept: serde_json::Map<_, _> = from_json(&stored, &home);
            kept.retain(|name, _| fields(&record).all(|field| field != name));
            kept.insert("removed".into(), true.into());
            documents.put(id, kept.into()).expect("a smaller document should fit");
        }
        let mut removed = vec![Removed { collection: home, key: id.into(), document }];
        for collection in items(&record["parts"]).filter_map(Value::as_str) {
            let is_part = |key: &str| {
                key.strip_prefix(id).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            for (key, document) in session.documents(collection).extract(is_part) {
                removed.push(Removed { collection: collection.into(), key, document });
            }
        }
        removed
    }
}

fn fields(record: &Value) -> impl Iterator<Item = &str> {
    items(&record["fields"]).filter_map(Value::as_str)
}
