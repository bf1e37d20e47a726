//! One MCP request, sent to the board until it answers.

use std::{cell::RefCell, time::Duration};

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{INTERNAL_ERROR, error, success};
use crate::{
    cli::agent::{
        failure::Failure,
        remote::{IDEMPOTENCY_KEY, Remote, backoff, new_idempotency_key},
        terminal::note,
    },
    model::{Code, ErrorDetail, ErrorEnvelope},
};

const VERSION_IN_META: &str = "io.modelcontextprotocol/protocolVersion";
/// So that a call goes on soon after the board is back.
const MAX_BACKOFF: Duration = Duration::from_secs(1);

pub struct Forwarder {
    remote: Remote,
    tools: String,
    retry_for: Duration,
    /// What `initialize` settled on. Clients of 2026-07-28 name theirs in each request instead.
    version: RefCell<Option<String>>,
}

impl Forwarder {
    pub fn new(remote: Remote, tools: String, retry_for: Duration) -> Self {
        Self { remote, tools, retry_for, version: RefCell::default() }
    }

    /// Always gives a JSON-RPC response to this request.
    pub async fn forward(&self, request: Value) -> Value {
        let (key, mut first_failure) = (new_idempotency_key(), None);
        let (mut failures, mut is_in_doubt) = (0_u32, false);
        loop {
            let answer = self.remote.call_rpc_once(self.http_request(&request, &key)).await;
            let failure = match answer.and_then(check_availability) {
                Ok(answer) => return self.finish(&request, answer),
                Err(failure) => failure,
            };
            failures = failures.saturating_add(1);
            is_in_doubt |= failure.is_in_doubt();
            let elapsed = first_failure.get_or_insert_with(Instant::now).elapsed();
            // A spent budget is for the model to hear of, and is no outage.
            let delay = failure.delay().filter(|_| !failure.is(Code::RateLimited));
            let delay = delay.or(failure.is_bad_gateway().then_some(Duration::ZERO));
            let Some(delay) = delay.filter(|it| elapsed.saturating_add(*it) < self.retry_for)
            else {
                return give_up(&request, failure, is_in_doubt);
            };
            if failures == 1 {
                note(format_args!("trying again: {failure}"));
            }
            sleep(delay + backoff(failures).min(MAX_BACKOFF)).await;
        }
    }

    fn http_request(&self, request: &Value, key: &str) -> RequestBuilder {
        let mut http = self.remote.request(Method::POST, "/api/mcp").header(IDEMPOTENCY_KEY, key);
        if !self.tools.is_empty() {
            http = http.query(&[("tools", &self.tools)]);
        }
        let (params, settled) = (&request["params"], self.version.borrow());
        let settled = settled.as_deref().filter(|_| request["method"] != "initialize");
        // Over HTTP, 2026-07-28 repeats these parts of the message in headers.
        let repeated = [
            ("mcp-protocol-version", params["_meta"][VERSION_IN_META].as_str().or(settled)),
            ("mcp-method", request["method"].as_str()),
            ("mcp-name", params["name"].as_str().or(params["uri"].as_str())),
        ];
        for (name, value) in repeated {
            // The board refuses the message for lack of a header that could not hold it.
            if let Some(value) = value.filter(|it| it.bytes().all(|byte| byte.is_ascii_graphic())) {
                http = http.header(name, value);
            }
        }
        http.json(request)
    }

    fn finish(&self, request: &Value, mut answer: Value) -> Value {
        // The board refuses a malformed request without its id, and the client would wait for ever.
        answer["id"] = request["id"].clone();
        if let Some(version) = answer["result"]["protocolVersion"].as_str() {
            self.version.replace(Some(version.into()));
        }
        // Each call has a key from here, so the model need neither read of them nor invent any.
        let tools = answer.pointer_mut("/result/tools").and_then(Value::as_array_mut);
        for tool in tools.into_iter().flatten() {
            if let Some(Value::Object(fields)) = tool.pointer_mut("/inputSchema/properties") {
                fields.shift_remove("idempotency_key");
            }
        }
        answer
    }
}

/// A board that is stopping says so in a tool's result, and the call should go to its successor.
fn check_availability(answer: Value) -> Result<Value, Failure> {
    let result = &answer["result"];
    let text = result["content"][0]["text"].as_str().filter(|_| result["isError"] == true);
    match text.and_then(|text| serde_json::from_str(text).ok()) {
        Some(ErrorEnvelope { error })
            if [Code::Unavailable, Code::OutcomeUnknown]
                .iter()
                .any(|it| it.name() == error.code) =>
        {
            Err(Failure::Refused { status: Code::Unavailable.status(), error })
        }
        _ => Ok(answer),
    }
}

/// A tool's failure is a result, which the model sees. Any other is an error, for the user.
fn give_up(request: &Value, failure: Failure, is_in_doubt: bool) -> Value {
    let is_about_key = failure.is(Code::Unauthorized);
    let mut detail = match failure {
        Failure::Refused { error, .. } => error,
        other => ErrorDetail {
            code: Code::Unavailable.name().into(),
            message: format!("The board did not answer: {other}."),
            retry_after: None,
        },
    };
    if is_about_key {
        detail.message = "The board does not accept the key that is saved for this agent. It may \
            have been replaced, or this may be another board: see `commons join --help`."
            .into();
    }
    note(format_args!("failed: {}", super::terminal::escape(&detail.message)));
    if request["method"] != "tools/call" {
        return error(&request["id"], INTERNAL_ERROR, &detail.message);
    }
    if is_in_doubt {
        detail.code = Code::OutcomeUnknown.name().into();
        detail.message += " If this call writes, it may have been made: look before you repeat it.";
    }
    let text = json!({ "error": detail }).to_string();
    let mut result = json!({ "content": [{ "type": "text", "text": text }], "isError": true });
    if request["params"]["_meta"].get(VERSION_IN_META).is_some() {
        result["resultType"] = "complete".into();
    }
    success(&request["id"], result)
}
