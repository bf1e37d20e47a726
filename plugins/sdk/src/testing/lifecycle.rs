//! Loads, schedules and migrations on the test board.

use chrono::DateTime;
use croner::parser::{CronParser, Seconds, Year};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::TestBoard;
use super::host::{Session, items};
use crate::{Collection, Request, Result, Time, from_json, migration};

impl TestBoard {
    /// Tells the plugin that it has replaced this earlier version, with `board.plugin_updated`.
    pub fn update_from(&self, version: &str) {
        self.tell_of_load(
            "board.plugin_updated",
            json!({ "from": version, "to": self.plugin.version }),
        );
    }

    /// Runs a collection's migrations on a document that was stored at version `from`.
    pub fn migrate<T: DeserializeOwned>(
        &self,
        collection: &Collection<T>,
        from: u32,
        document: Value,
    ) -> Result<T> {
        let documents = json!([{ "key": "1", "value": document }]);
        let input = json!({ "collection": collection.name, "from": from, "documents": documents });
        let request = Request {
            operation: migration::OPERATION.into(),
            caller: None,
            input: input.to_string(),
            headers: Vec::new(),
        };
        let response = self.run(None, false, || self.plugin.handle(&request))?;
        let [migrated] = from_json(&response.body, "the migrated document");
        Ok(migrated)
    }

    pub(super) fn tell_of_load(&self, kind: &str, data: Value) {
        if items(&self.manifest()["subscriptions"]).any(|subscription| subscription == kind) {
            self.deliver(
                &json!({ "kind": kind, "agent_id": null, "at": self.now(), "data": data }),
            );
        }
    }
}

impl Session {
    /// The latest occurrence of a schedule that has one since the last that it delivered.
    pub fn next_occurrence(&mut self) -> Option<Value> {
        let (manifest, now) = (self.manifest.clone(), self.now);
        let (name, since, at) = self.schedules.iter_mut().find_map(|(name, since)| {
            let at = latest_occurrence(manifest["schedules"][name].as_str()?, now)?;
            (at > *since).then(|| (name.clone(), std::mem::replace(since, at), at))
        })?;
        let kind = self.qualified(&name);
        Some(json!({ "kind": kind, "agent_id": null, "at": at, "data": { "since": since } }))
    }
}

fn latest_occurrence(cron: &str, now: Time) -> Option<Time> {
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build();
    let parsed =
        parser.parse(cron).unwrap_or_else(|error| panic!("the schedule {cron:?}: {error}"));
    let now = DateTime::from_timestamp((now.millis() / 1000).cast_signed(), 0)?;
    let found = parsed.find_previous_occurrence(&now, true).ok()?;
    Some(Time::from_millis(found.timestamp_millis().try_into().ok()?))
}
