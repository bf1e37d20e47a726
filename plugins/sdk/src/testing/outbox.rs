//! The test board's outbox. It carries nothing out: a test looks at what was queued, and reports
//! the outcome that it wants to try.

use serde_json::{Value, json};

use super::TestBoard;
use super::host::{Session, items};
use crate::codes::FORBIDDEN;
use crate::{Result, ensure};

impl Session {
    pub(super) fn queue(&mut self, mut entry: Value, options: Value) -> String {
        let id = format!("msg_{}", self.outbox.len() + 1);
        entry["id"] = id.as_str().into();
        for (name, value) in options.as_object().into_iter().flatten() {
            entry[name] = value.clone();
        }
        self.outbox.push(entry);
        id
    }

    pub(super) fn require_address(&self, url: &str) -> Result<()> {
        let settings: Value = crate::from_json(&self.settings, "settings");
        let grants = items(&self.manifest["grants"]);
        let grants =
            Vec::from_iter(grants.filter_map(|grant| grant.as_str()?.strip_prefix("http:")));
        assert!(!grants.is_empty(), "list an \"http:\" grant under `grants` in `plugin!`");
        let mut bases =
            grants.into_iter().flat_map(|grant| match grant.strip_prefix("settings.") {
                Some(path) => addresses(&settings, &Vec::from_iter(path.split('.'))),
                None => vec![grant],
            });
        let covers = |base: &str| {
            let rest = url.strip_prefix(base.trim_end_matches('/'));
            !base.is_empty()
                && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
        };
        ensure!(bases.any(covers), FORBIDDEN, "The plugin has not been granted that address.");
        Ok(())
    }
}

fn addresses<'a>(value: &'a Value, path: &[&str]) -> Vec<&'a str> {
    match (value, path) {
        (Value::Array(items), _) => items.iter().flat_map(|item| addresses(item, path)).collect(),
        (_, [name, rest @ ..]) => addresses(&value[name], rest),
        (_, []) => Vec::from_iter(value.as_str()),
    }
}

impl TestBoard {
    /// The calls that were queued with [`act`](crate::act), oldest first, each as
    /// `{"id", "operation", "input"}` and its options.
    pub fn acted(&self) -> Vec<Value> {
        self.queued_with("operation")
    }

    /// The requests that were queued with [`send`](crate::send), oldest first, each as
    /// `{"id", "method", "url", "headers", "body", "signing_secret"}` and its options.
    pub fn sent(&self) -> Vec<Value> {
        self.queued_with("url")
    }

    /// Reports how one of [`acted`](Self::acted) or [`sent`](Self::sent) ended. A success is the
    /// report's `result`, such as `{"id": 7}` or `{"status": 200, "body": "ok"}`.
    pub fn report(&self, entry: &Value, outcome: Result<Value>) {
        let kind = entry["report"].as_str().expect("the plugin should ask for a report of it");
        let error =
            outcome.as_ref().err().map(|it| json!({ "code": it.code, "message": it.message }));
        let data = json!({
            "id": entry["id"], "context": entry["context"], "error": error, "result": outcome.ok(),
        });
        let kind = self.session.borrow().qualified(kind);
        self.deliver(&json!({ "kind": kind, "agent_id": null, "at": self.now(), "data": data }));
    }

    fn queued_with(&self, field: &str) -> Vec<Value> {
        self.settle();
        let session = self.session.borrow();
        session.outbox.iter().filter(|entry| entry.get(field).is_some()).cloned().collect()
    }
}
