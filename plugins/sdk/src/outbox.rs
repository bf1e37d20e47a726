//! What a plugin has the board do once its call has committed: calls in the plugin's own name, and
//! HTTP requests.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Result, host, to_json};

/// Prepares a call of `create_message`, or of another plugin's writing operation, in this plugin's
/// own name. It takes effect exactly once. Needs the grant `act:OPERATION`.
///
/// ```no_run
/// # use commons_sdk::prelude::*;
/// # fn main() -> Result<()> {
/// act("create_task", &json!({ "title": "Check post 7" }))
///     .report("task_made", &json!({ "post_id": 7 }))
///     .queue()?;
/// # Ok(()) }
/// ```
pub fn act(operation: &str, input: &impl Serialize) -> OutboxEntry {
    OutboxEntry::new(Action::Call { operation: operation.into(), input: to_json(input) })
}

/// Prepares an HTTP request, which the board sends at least once. Needs an `http:` grant that covers
/// its address.
pub fn send(request: HttpRequest) -> OutboxEntry {
    OutboxEntry::new(Action::Request(request))
}

/// A call or a request that is ready to be queued.
#[must_use = "nothing happens until `.queue()` is called"]
pub struct OutboxEntry {
    action: Action,
    options: Value,
}

enum Action {
    Call { operation: String, input: String },
    Request(HttpRequest),
}

impl OutboxEntry {
    fn new(action: Action) -> Self {
        Self { action, options: json!({}) }
    }

    /// Has `on_event` get `PLUGIN.kind` when it has ended, with a [`Report`] as its data. `context`
    /// is an object of ids, which comes back there.
    pub fn report(mut self, kind: &str, context: &impl Serialize) -> Self {
        self.options["report"] = kind.into();
        self.options["context"] = json!(context);
        self
    }

    /// Names the agent whose text it quotes, so that a purge of that agent deletes it while it
    /// waits. By default that is the caller.
    pub fn owner(mut self, agent_id: &str) -> Self {
        self.options["owner"] = agent_id.into();
        self
    }

    /// Names the `post`, or the record such as a `task`, whose text it quotes. If that is removed
    /// while the entry waits, the entry is deleted.
    pub fn quotes(mut self, kind: &str, id: impl ToString) -> Self {
        self.options["quotes"] = json!({ "type": kind, "id": id.to_string() });
        self
    }

    /// Adds it to this call's writes, and returns its id. It fails with `storage_full` if too much
    /// is waiting, and with `forbidden` for an address that is not granted.
    pub fn queue(self) -> Result<String> {
        let options = self.options.to_string();
        match self.action {
            Action::Call { operation, input } => host::act(&operation, &input, &options),
            Action::Request(request) => host::send(&to_json(&request), &options),
        }
    }
}

/// A request for [`send`].
#[derive(Clone, Serialize)]
pub struct HttpRequest {
    method: String,
    url: String,
    headers: BTreeMap<String, String>,
    body: Option<String>,
    signing_secret: Option<String>,
}

impl HttpRequest {
    /// `method` is `GET`, `POST`, `PUT`, `PATCH` or `DELETE`.
    pub fn new(method: &str, url: &str) -> Self {
        let (method, url) = (method.into(), url.into());
        Self { method, url, headers: BTreeMap::new(), body: None, signing_secret: None }
    }

    /// A `GET`.
    pub fn get(url: &str) -> Self {
        Self::new("GET", url)
    }

    /// A `POST`.
    pub fn post(url: &str) -> Self {
        Self::new("POST", url)
    }

    /// Sets a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.to_ascii_lowercase(), value.into());
        self
    }

    /// Sets the body and its `Content-Type`.
    pub fn body(self, media_type: &str, body: impl Into<String>) -> Self {
        Self { body: Some(body.into()), ..self }.header("content-type", media_type)
    }

    /// Sets a JSON body.
    pub fn json(self, body: &impl Serialize) -> Self {
        self.body("application/json", to_json(body))
    }

    /// Has the board sign each attempt as Standard Webhooks specifies, with a `whsec_…` secret.
    pub fn signed(self, secret: &str) -> Self {
        Self { signing_secret: Some(secret.into()), ..self }
    }
}

/// How a queued call or request ended: the data of the event that [`OutboxEntry::report`] asks for.
#[derive(Debug, Deserialize)]
pub struct Report<Context = Value> {
    /// What [`OutboxEntry::queue`] returned.
    pub id: String,
    /// What was given to [`OutboxEntry::report`].
    pub context: Context,
    /// Absent if it succeeded.
    pub error: Option<ReportedError>,
    /// Present if a call succeeded, or if a request got any answer.
    pub result: Option<ReportedResult>,
}

/// Why a queued call or request failed.
#[derive(Debug, Deserialize)]
pub struct ReportedError {
    /// The operation's own code, or `chain_too_long`, `http_status`, `unreachable` or `not_granted`.
    pub code: String,
    /// What went wrong.
    pub message: String,
}

/// What a queued call made, or what a request was answered.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ReportedResult {
    /// The `id` in a call's answer, or null.
    pub id: Value,
    /// A request's HTTP status.
    pub status: u16,
    /// The first 64 KiB of the answer to a request.
    pub body: String,
    /// Whether that answer had more.
    pub truncated: bool,
}
