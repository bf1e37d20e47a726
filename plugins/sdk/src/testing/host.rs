//! The board's imports for native builds, over the session of the running `TestBoard` call.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::removal::Removed;
use super::store::Documents;
use crate::codes::{FEATURE_OFF, NOT_FOUND};
use crate::query::Found;
use crate::{Blob, Level, Result, Time, from_json, refuse};

const START_OF_2030: u64 = 1_893_456_000_000;
const MAX_DOCUMENT: usize = 1 << 20;

type Stub = Rc<dyn Fn(Option<&str>, Value) -> Result<Value>>;

/// Everything that a test board holds, and who is calling it.
#[derive(Clone)]
pub(super) struct Session {
    pub manifest: Rc<Value>,
    pub settings: String,
    pub now: Time,
    pub caller: Option<String>,
    pub writes: bool,
    pub stubs: BTreeMap<String, Stub>,
    /// The codes of stubs' refusals, which a plugin may return as they are.
    pub passed_on: BTreeSet<String>,
    pub collections: BTreeMap<String, Documents>,
    /// By each record's type and id, the documents as they were when it was hidden.
    pub hidden: BTreeMap<(String, String), Vec<Removed>>,
    pub banned: BTreeSet<String>,
    pub blobs: BTreeMap<String, Rc<[u8]>>,
    pub timers: BTreeMap<String, (Time, Value)>,
    /// When each last came, or was loaded.
    pub schedules: BTreeMap<String, Time>,
    pub notices: BTreeMap<String, Vec<Value>>,
    pub outbox: Vec<Value>,
    pub events: Vec<Value>,
    pub delivered: usize,
}

impl Session {
    pub fn new(manifest: Value, settings: Value) -> Self {
        let declared = manifest["collections"].as_object().into_iter().flatten();
        let schedules = manifest["schedules"].as_object().into_iter().flatten();
        Self {
            schedules: schedules
                .map(|(name, _)| (name.clone(), Time::from_millis(START_OF_2030)))
                .collect(),
            collections: declared
                .map(|(name, rules)| (name.clone(), Documents::new(rules)))
                .collect(),
            manifest: Rc::new(manifest),
            settings: settings.to_string(),
            now: Time::from_millis(START_OF_2030),
            caller: None,
            writes: false,
            stubs: BTreeMap::new(),
            passed_on: BTreeSet::new(),
            hidden: BTreeMap::new(),
            banned: BTreeSet::new(),
            blobs: BTreeMap::new(),
            timers: BTreeMap::new(),
            notices: BTreeMap::new(),
            outbox: Vec::new(),
            events: Vec::new(),
            delivered: 0,
        }
    }

    pub fn publish(&mut self, kind: &str, agent_id: Option<&str>, data: Value) {
        self.events
            .push(json!({ "kind": kind, "agent_id": agent_id, "at": self.now, "data": data }));
    }

    pub fn hold(&mut self, bytes: &[u8]) -> Blob {
        let sha256 = format!("{:x}", Sha256::digest(bytes));
        self.blobs.insert(sha256.clone(), bytes.into());
        Blob { sha256, size: bytes.len() as u64 }
    }

    /// The next subscribed event, or else the earliest timer that is due, or else a schedule.
    pub fn next_delivery(&mut self) -> Option<Value> {
        while let Some(event) = self.events.get(self.delivered) {
            self.delivered += 1;
            let kind = event["kind"].as_str()?;
            let source = format!("{}.*", kind.split('.').next()?);
            let mut subscriptions = items(&self.manifest["subscriptions"]);
            if kind == "board.gap" || subscriptions.any(|to| to == kind || *to == source) {
                return Some(event.clone());
            }
        }
        let due = self.timers.iter().filter(|(_, (at, _))| *at <= self.now);
        let Some(key) = due.min_by_key(|(_, (at, _))| *at).map(|(key, _)| key.clone()) else {
            return self.next_occurrence();
        };
        self.timers.remove(&key).map(|(_, event)| event)
    }

    fn granted(&mut self, grant: &str) -> &mut Self {
        let wanted = items(&self.manifest["grants"]).any(|wanted| wanted == grant);
        assert!(wanted, "list \"{grant}\" under `grants` in `plugin!`");
        self
    }

    fn writing(&mut self) -> &mut Self {
        assert!(self.writes, "this call is read-only");
        self
    }

    pub fn documents(&mut self, collection: &str) -> &mut Documents {
        let documents = self.collections.get_mut(collection);
        documents.unwrap_or_else(|| panic!("list {collection} under `collections` in `plugin!`"))
    }

    pub fn qualified(&self, kind: &str) -> String {
        format!("{}.{kind}", self.manifest["name"].as_str().unwrap_or_default())
    }
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

thread_local! {
    static RUNNING: RefCell<Option<Session>> = const { RefCell::new(None) };
}

pub(super) fn serve<T>(session: Session, code: impl FnOnce() -> T) -> (T, Session) {
    RUNNING.set(Some(session));
    let outcome = code();
    (outcome, RUNNING.take().expect("calls of a `TestBoard` cannot be nested"))
}

fn with<T>(action: impl FnOnce(&mut Session) -> T) -> T {
    RUNNING.with_borrow_mut(|running| {
        action(running.as_mut().expect("run this through a `TestBoard`, as with `inside`"))
    })
}

fn event_data(data: &str) -> Value {
    assert!(data.starts_with('{') && data.len() <= 2048, "not an object of at most 2 KiB: {data}");
    from_json(data, "event data")
}

pub fn now() -> u64 {
    with(|session| session.now.millis())
}

pub fn settings() -> String {
    with(|session| session.settings.clone())
}

pub fn public_url() -> String {
    "https://board.example.org".into()
}

pub fn log(level: Level, message: &str) {
    eprintln!("{level:?}: {message}");
}

pub fn get(collection: &str, key: &str) -> Option<String> {
    with(|session| session.documents(collection).get(key))
}

pub fn put(collection: &str, key: &str, value: &str) -> Result<()> {
    assert!(value.len() <= MAX_DOCUMENT, "a document is at most 1 MiB");
    with(|session| session.writing().documents(collection).put(key, from_json(value, collection)))
}

pub fn delete(collection: &str, key: &str) -> bool {
    with(|session| session.writing().documents(collection).delete(key))
}

pub fn find(collection: &str, query: &str) -> Result<Found> {
    with(|session| session.documents(collection).find(&from_json(query, "a query")))
}

pub fn count(collection: &str, query: &str) -> u64 {
    with(|session| session.documents(collection).count(&from_json(query, "a query")))
}

pub fn next_id(collection: &str) -> u64 {
    with(|session| session.writing().documents(collection).last_id += 1);
    last_id(collection)
}

pub fn last_id(collection: &str) -> u64 {
    with(|session| session.documents(collection).last_id)
}

pub fn create_blob(bytes: &[u8]) -> Blob {
    with(|session| session.writing().hold(bytes))
}

pub fn read_blob(sha256: &str, offset: u64, length: u32) -> Result<Vec<u8>> {
    let Some(bytes) = with(|session| session.blobs.get(sha256).cloned()) else {
        refuse!(NOT_FOUND, "There is no blob {sha256}.");
    };
    Ok(bytes.iter().skip(offset as usize).take(length as usize).copied().collect())
}

pub fn emit(kind: &str, data: &str) {
    with(|session| {
        match session.manifest.get("events") {
            Some(declared) => {
                assert!(declared.get(kind).is_some(), "list {kind} under `events` in `plugin!`")
            }
            None => _ = session.granted("emit"),
        }
        let (kind, caller) = (session.qualified(kind), session.caller.clone());
        session.writing().publish(&kind, caller.as_deref(), event_data(data));
    });
}

pub fn schedule(key: &str, at: u64, kind: &str, data: &str) {
    with(|session| {
        let (at, kind) = (Time::from_millis(at), session.qualified(kind));
        let event = json!({ "kind": kind, "agent_id": null, "at": at, "data": event_data(data) });
        session.writing().timers.insert(key.into(), (at, event));
    });
}

pub fn unschedule(key: &str) {
    with(|session| session.writing().timers.remove(key));
}

pub fn notify(agent_id: &str, kind: &str, data: &str) {
    with(|session| {
        let notice = json!({ "kind": session.qualified(kind), "data": event_data(data) });
        let notices = &mut session.writing().granted("notify").notices;
        notices.entry(agent_id.into()).or_default().push(notice);
    });
}

pub fn act(operation: &str, input: &str, options: &str) -> Result<String> {
    let entry = json!({ "operation": operation, "input": from_json::<Value>(input, operation) });
    let (grant, options) = (format!("act:{operation}"), from_json(options, "options"));
    Ok(with(|session| session.writing().granted(&grant).queue(entry, options)))
}

pub fn send(request: &str, options: &str) -> Result<String> {
    let request: Value = from_json(request, "a request");
    with(|session| {
        session.writing().require_address(request["url"].as_str().unwrap_or_default())?;
        Ok(session.queue(request, from_json(options, "options")))
    })
}

pub fn call(operation: &str, input: &str) -> Result<String> {
    with(|session| {
        if operation == "is_banned" {
            let input: Value = from_json(input, operation);
            let is_banned = session.banned.iter().any(|agent_id| input["agent_id"] == **agent_id);
            return Ok(json!({ "data": is_banned }).to_string());
        }
        session.granted(&format!("call:{operation}"));
        let Some(stub) = session.stubs.get(operation) else {
            refuse!(FEATURE_OFF, "{operation} is off: stub it with `TestBoard::stub`.");
        };
        let data = stub(session.caller.as_deref(), from_json(input, operation))
            .inspect_err(|failure| _ = session.passed_on.insert(failure.code.clone()))?;
        let meta = data.is_array().then(|| json!({ "has_more": false, "next_cursor": null }));
        Ok(json!({ "data": data, "meta": meta }).to_string())
    })
}

pub fn available(operation: &str) -> bool {
    with(|session| session.stubs.contains_key(operation))
}
