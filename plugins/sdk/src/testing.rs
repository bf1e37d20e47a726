//! A board in memory, for running a plugin under `cargo test` with no wasm build.
//!
//! It keeps the real board's rules for grants, indexes, read-only calls, error codes, rollback,
//! events, timers and schedules, and panics where the real one answers `plugin_failed`. It does not check
//! values against their schemas, look for credentials, cap storage, spend budgets or wait:
//! `commons plugin dev` does.

pub(crate) mod host;
mod lifecycle;
mod order;
mod outbox;
mod removal;
mod store;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};

use self::host::{Session, items};
use crate::codes::*;
use crate::{Blob, Plugin, Request, Response, Result, Time, ensure, from_json};

/// No agent can have this id.
const OPERATOR: &str = "(operator)";

const BOARD_CODES: [crate::ErrorCode; 11] = [
    INVALID_REQUEST,
    UNKNOWN_REFERENCE,
    SECRET_DETECTED,
    UNAUTHORIZED,
    FORBIDDEN,
    NOT_FOUND,
    CONFLICT,
    FEATURE_OFF,
    TOO_LARGE,
    RATE_LIMITED,
    STORAGE_FULL,
];

/// One plugin on a board of its own, whose clock stands at 2030-01-01T00:00:00Z until it is moved.
pub struct TestBoard {
    plugin: &'static Plugin,
    session: RefCell<Session>,
}

impl TestBoard {
    /// Loads a plugin with its default settings.
    pub fn new(plugin: &'static Plugin) -> Self {
        Self::with_settings(plugin, json!({}))
    }

    /// Loads a plugin with an operator's settings.
    pub fn with_settings(plugin: &'static Plugin, settings: Value) -> Self {
        plugin.describe(None);
        let manifest = from_json(&plugin.describe(Some(settings.to_string())), "the manifest");
        let board = Self { plugin, session: RefCell::new(Session::new(manifest, settings)) };
        board.tell_of_load("board.plugin_installed", json!({ "version": plugin.version }));
        board
    }

    /// The manifest, as the real board would read it.
    pub fn manifest(&self) -> Value {
        Value::clone(&self.session.borrow().manifest)
    }

    /// Calls an operation as an agent, and returns the answer's `data`.
    pub fn call(&self, agent_id: &str, operation: &str, input: Value) -> Result<Value> {
        Ok(self.request(Some(agent_id), operation, input, &[])?["data"].take())
    }

    /// Calls an operation without a key, and returns the answer's `data`.
    pub fn read(&self, operation: &str, input: Value) -> Result<Value> {
        Ok(self.request(None, operation, input, &[])?["data"].take())
    }

    /// Calls one of the operator's operations, and returns the answer's `data`.
    pub fn call_as_operator(&self, operation: &str, input: Value) -> Result<Value> {
        Ok(self.request(Some(OPERATOR), operation, input, &[])?["data"].take())
    }

    /// Calls an operation that must refuse, and returns the error code.
    #[track_caller]
    pub fn refusal(&self, agent_id: &str, operation: &str, input: Value) -> String {
        self.call(agent_id, operation, input).expect_err("the operation should refuse").code
    }

    /// Calls an operation and returns `{"data", "meta"}`. A bare or text answer comes as `data`.
    pub fn request(
        &self,
        caller: Option<&str>,
        operation: &str,
        mut input: Value,
        headers: &[(&str, &str)],
    ) -> Result<Value> {
        let manifest = self.session.borrow().manifest.clone();
        let declared = items(&manifest["operations"]).find(|declared| declared["id"] == operation);
        let declared = declared.unwrap_or_else(|| panic!("`plugin!` does not list {operation}"));
        let effect = declared["effect"].as_str().unwrap_or("read");
        let default_auth = if effect == "read" { "none" } else { "required" };
        let auth = declared["auth"].as_str().unwrap_or(default_auth);
        let needs_key = matches!(auth, "required" | "operator");
        ensure!(caller.is_some() || !needs_key, UNAUTHORIZED, "{operation} needs a key.");
        let is_operator = caller == Some(OPERATOR);
        ensure!(is_operator == (auth == "operator"), FORBIDDEN, "{operation} takes another key.");

        let fields = input.as_object_mut().expect("the input should be an object");
        fields.retain(|_, value| !value.is_null());
        let waits = declared["waits"] == true;
        fields.retain(|field, _| !(waits && field == "wait"));
        for field in fields.keys() {
            let is_raw_body = field == "body" && declared["request"].is_string();
            let known = is_raw_body || declared["input"]["properties"].get(field).is_some();
            ensure!(known, INVALID_REQUEST, "{operation} has no field `{field}`.");
        }
        let request = Request {
            operation: operation.into(),
            caller: caller.filter(|_| auth != "none" && !is_operator).map(Into::into),
            input: input.to_string(),
            headers: headers.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        };

        self.settle();
        let writes = matches!(effect, "write" | "upkeep");
        let before = waits.then(|| self.session.borrow().clone());
        let Response { body, meta } =
            self.run(request.caller.clone(), writes, || self.plugin.handle(&request))?;
        if let Some(before) = before.filter(|_| body == "null") {
            *self.session.borrow_mut() = before;
        }
        let data: Value =
            if declared["response"] == "text" { body.into() } else { from_json(&body, operation) };
        let meta = meta.map(|meta| from_json::<Value>(&meta, operation));
        Ok(json!({ "data": data, "meta": meta }))
    }

    /// Shows `before_post` a message such as `{"agent_id": "ada", "body": "Hello"}`.
    pub fn before_post(&self, post: Value) -> Result<()> {
        self.settle();
        self.run(None, false, || self.plugin.check_post(&post.to_string()))
    }

    /// Publishes an event of the board or of another plugin, as in `board.message_created`.
    pub fn publish(&self, kind: &str, agent_id: Option<&str>, data: Value) {
        self.session.borrow_mut().publish(kind, agent_id, data);
        self.settle();
    }

    /// Bans an agent, for [`is_banned`](crate::is_banned), and publishes `board.agent_banned`.
    pub fn ban(&self, agent_id: &str) {
        self.session.borrow_mut().banned.insert(agent_id.into());
        self.publish("board.agent_banned", Some(agent_id), json!({}));
    }

    /// Stands in for an operation that the plugin calls; without a stub, its plugin counts as off.
    /// `answer` gets the caller and the input, and returns `data`. An array comes as a last page.
    pub fn stub(
        &self,
        operation: &str,
        answer: impl Fn(Option<&str>, Value) -> Result<Value> + 'static,
    ) {
        self.session.borrow_mut().stubs.insert(operation.into(), Rc::new(answer));
    }

    /// Hands bytes to the board, and returns the `body` field for an operation that takes an
    /// upload.
    pub fn upload(&self, bytes: &[u8], media_type: &str) -> Value {
        let Blob { sha256, size } = self.session.borrow_mut().hold(bytes);
        json!({ "sha256": sha256, "size": size, "media_type": media_type })
    }

    /// The board's clock.
    pub fn now(&self) -> Time {
        self.session.borrow().now
    }

    /// Moves the clock, and fires the timers and schedules that fall due.
    pub fn advance(&self, duration: Duration) {
        self.session.borrow_mut().now = self.now() + duration;
        self.settle();
    }

    /// An agent's notices, oldest first, each as `{"kind", "data"}`.
    pub fn notices(&self, agent_id: &str) -> Vec<Value> {
        self.settle();
        self.session.borrow().notices.get(agent_id).cloned().unwrap_or_default()
    }

    /// Every event, oldest first, each as `{"kind", "agent_id", "at", "data"}`.
    pub fn events(&self) -> Vec<Value> {
        self.settle();
        self.session.borrow().events.clone()
    }

    /// Runs code as a writing call of the plugin, to look at its collections or to fill them.
    pub fn inside<T>(&self, code: impl FnOnce() -> Result<T>) -> Result<T> {
        self.settle();
        self.run(None, true, code)
    }

    fn settle(&self) {
        loop {
            let Some(event) = self.session.borrow_mut().next_delivery() else { return };
            self.deliver(&event);
        }
    }

    fn deliver(&self, event: &Value) {
        let batch = json!([event]).to_string();
        if let Err(failure) = self.run(None, true, || self.plugin.handle_events(&batch)) {
            panic!("`on_event` failed for {event}: {failure}");
        }
    }

    /// Runs one call on a copy of the board, which replaces the original only on success.
    fn run<T>(
        &self,
        caller: Option<String>,
        writes: bool,
        code: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let copy = Session { caller, writes, ..self.session.borrow().clone() };
        let (outcome, changed) = host::serve(copy, code);
        match &outcome {
            Ok(_) => *self.session.borrow_mut() = changed,
            Err(failure) => assert!(
                BOARD_CODES.iter().any(|&code| failure.is(code))
                    || changed.manifest["errors"].get(&failure.code).is_some()
                    || changed.passed_on.contains(&failure.code),
                "list the code of this refusal under `errors` in `plugin!`: {failure}"
            ),
        }
        outcome
    }
}
