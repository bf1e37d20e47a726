//! An entry of the outbox as it is stored, and the report of how it ended.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::to_raw_value};
use smol_str::SmolStr;

use super::{calls::Call, requests::Request};
use crate::{
    model::{AgentId, Code, Error, Millis, RecordId},
    plugin::{
        storage::{Collection, Document, OUTBOX, Query, Storage},
        write::transaction::{Timer, Transaction},
    },
};

/// An entry's key. In key order the queues lie one after another, each with its next entry first.
#[derive(Clone, Debug)]
pub struct Place {
    pub queue: SmolStr,
    /// Zero until the entry is first postponed.
    pub due: Millis,
    /// Counts the plugin's entries.
    pub number: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{:016}/{:016}", self.queue, self.due.0, self.number)
    }
}

impl Place {
    fn of(document: &Document) -> Option<Self> {
        let mut parts = document.key.split('/');
        let queue = parts.next()?.into();
        Some(Self {
            queue,
            due: Millis(parts.next()?.parse().ok()?),
            number: parts.next()?.parse().ok()?,
        })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    /// Random, so that a receiver can tell entries apart across boards and restores.
    pub id: String,
    pub action: Action,
    /// What logs and the operator call its destination. It is never an address from the settings.
    pub target: String,
    /// The kind of the event that reports its end.
    pub report: Option<SmolStr>,
    pub context: Value,
    pub owner: Option<AgentId>,
    pub quotes: Option<RecordId>,
    pub hops: u8,
    pub failure: Option<Failure>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Call(Call),
    Request(Request),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Failure {
    pub attempts: u32,
    pub first_at: Millis,
    /// The cause of the latest one.
    pub error: String,
}

pub struct Report {
    pub error: Option<Error>,
    pub result: Value,
}

impl From<Error> for Report {
    fn from(error: Error) -> Self {
        Self { error: Some(error), result: Value::Null }
    }
}

impl Report {
    /// For logs and the operator. An operation's message may quote an agent, and nothing would ever
    /// remove that from there.
    pub fn cause(&self) -> String {
        match &self.error {
            Some(error) if error.status == Code::PluginFailed.status() => error.to_string(),
            Some(error) => error.code.to_string(),
            None => String::new(),
        }
    }
}

/// An error in the outbox's own words, which quote nobody.
pub fn outbox_error(code: &str, message: impl Into<String>) -> Error {
    Error::custom(Code::PluginFailed.status(), code, message)
}

impl Entry {
    pub fn read(storage: &Storage, place: &Place) -> Option<Self> {
        serde_json::from_str(&storage.get(OUTBOX, &place.to_string())?.json()).ok()
    }

    pub fn write(&self, transaction: &mut Transaction, place: &Place) {
        let json = json!(self).to_string();
        transaction.store(OUTBOX, &place.to_string(), json.into(), self.owner.clone());
    }

    pub fn failure_after(&self, report: &Report, now: Millis) -> Failure {
        let (attempts, first_at) =
            self.failure.as_ref().map_or((0, now), |earlier| (earlier.attempts, earlier.first_at));
        Failure { attempts: attempts.saturating_add(1), first_at, error: report.cause() }
    }

    /// The key and the document of the timer that delivers the report, if the plugin wants one.
    pub fn report_timer(&self, place: &Place, report: &Report) -> Option<(String, String)> {
        let kind = self.report.clone()?;
        let error = report.error.as_ref().map(|it| json!({"code": it.code, "message": it.message}));
        let data = json!({"id": self.id, "context": self.context, "error": error, "result": report.result});
        let timer =
            Timer { at: Timer::AT_ONCE, kind, data: to_raw_value(&data).ok()?, hops: self.hops };
        Some((format!("$outbox/{:016}", place.number), serde_json::to_string(&timer).ok()?))
    }
}

pub fn count(storage: &Storage) -> usize {
    storage.collection(OUTBOX).map_or(0, Collection::len)
}

/// Above every key of the queue, since `0` follows the slash, and below those of the next.
fn end_of(queue: &str) -> String {
    format!("{queue}0")
}

fn query(query: Value) -> Query {
    serde_json::from_value(query).unwrap_or_default()
}

fn find(storage: &Storage, bounds: Value) -> Vec<Arc<Document>> {
    let found = storage.collection(OUTBOX).and_then(|outbox| outbox.find(&query(bounds)).ok());
    found.map(|found| found.documents).unwrap_or_default()
}

pub fn queue_length(storage: &Storage, queue: &str) -> usize {
    let bounds = query(json!({"from": format!("{queue}/"), "to": end_of(queue)}));
    storage.collection(OUTBOX).and_then(|outbox| outbox.count(&bounds).ok()).unwrap_or(0)
}

pub fn first_of_each_queue(storage: &Storage) -> impl Iterator<Item = Place> {
    let first_from =
        |from: String| Place::of(find(storage, json!({"from": from, "limit": 1})).first()?);
    std::iter::successors(first_from(String::new()), move |last| first_from(end_of(&last.queue)))
}

/// The first entries of a queue that have been postponed.
pub fn postponed(storage: &Storage, queue: &str, limit: usize) -> Vec<Place> {
    let from = Place { queue: queue.into(), due: Millis(1), number: 0 }.to_string();
    let found = find(storage, json!({"from": from, "to": end_of(queue), "limit": limit}));
    found.iter().filter_map(|document| Place::of(document)).collect()
}
