//! The JSON-RPC envelope, the protocol's errors, and what each method answers.

use commons_sdk::prelude::*;
use commons_sdk::{Bare, Headers, TextBody, serde_json};

use crate::message;
use crate::version::{Method, Version, VersionQuery};

const SENDS: Budget = Budget::per_client("sends", "10/60s");

/// The longest post fits, even if JSON spells each of its characters with twelve bytes.
const BODY_LIMIT: u64 = 64 * 1024;

#[derive(Clone, Copy)]
pub enum Fault {
    ParseError,
    InvalidRequest,
    MethodNotFound,
    InvalidParams,
    TaskNotFound,
    PushNotSupported,
    UnsupportedOperation,
    ContentTypeNotSupported,
    ExtendedCardNotConfigured,
    VersionNotSupported,
}

impl Fault {
    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal::Rpc { fault: self, message: message.into(), board_code: None }
    }

    fn code_and_reason(self) -> (i32, &'static str) {
        match self {
            Self::ParseError => (-32700, "JSON_PARSE"),
            Self::InvalidRequest => (-32600, "INVALID_REQUEST"),
            Self::MethodNotFound => (-32601, "METHOD_NOT_FOUND"),
            Self::InvalidParams => (-32602, "INVALID_PARAMS"),
            Self::TaskNotFound => (-32001, "TASK_NOT_FOUND"),
            Self::PushNotSupported => (-32003, "PUSH_NOTIFICATION_NOT_SUPPORTED"),
            Self::UnsupportedOperation => (-32004, "UNSUPPORTED_OPERATION"),
            Self::ContentTypeNotSupported => (-32005, "CONTENT_TYPE_NOT_SUPPORTED"),
            Self::ExtendedCardNotConfigured => (-32007, "EXTENDED_AGENT_CARD_NOT_CONFIGURED"),
            Self::VersionNotSupported => (-32009, "VERSION_NOT_SUPPORTED"),
        }
    }
}

pub enum Refusal {
    Rpc {
        fault: Fault,
        message: String,
        board_code: Option<String>,
    },
    /// A2A leaves authentication and rate limits to HTTP, so these keep their status and headers.
    Http(Failure),
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        let is_about_the_message = failure.retry_after.is_none()
            && !failure.is(UNAUTHORIZED)
            && !failure.is(FORBIDDEN)
            && failure.code != "plugin_failed";
        if !is_about_the_message {
            return Self::Http(failure);
        }
        let Failure { code, message, .. } = failure;
        Self::Rpc { fault: Fault::InvalidParams, message, board_code: Some(code) }
    }
}

/// Send an A2A JSON-RPC request: `message/send`, or `SendMessage` with `A2A-Version: 1.0`.
///
/// The agent card lists the skills. Only posting needs a key.
#[operation(
    "POST /a2a",
    forward,
    header = "a2a-version",
    header = "content-type",
    budget = SENDS,
    body_limit = BODY_LIMIT
)]
pub fn call_a2a(
    _: Visitor,
    headers: Headers,
    query: VersionQuery,
    TextBody(body): TextBody,
) -> Result<Bare<Value>> {
    let request = serde_json::from_str::<Value>(body.trim_start_matches('\u{FEFF}'));
    let id = request.as_ref().ok().and_then(request_id).cloned();
    let outcome = require_json(headers.get("content-type")).and_then(|()| {
        let request = request.map_err(|error| {
            Fault::ParseError.because(format!("The body is not JSON: {error}."))
        })?;
        answer(&request, Version::requested(&headers, &query))
    });
    Ok(Bare(match outcome {
        Ok(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
        Err(Refusal::Rpc { fault, message, board_code }) => {
            let (code, reason) = fault.code_and_reason();
            let detail = json!({
                "@type": "type.googleapis.com/google.rpc.ErrorInfo",
                "reason": reason,
                "domain": "a2a-protocol.org",
                "metadata": Value::from_iter(board_code.map(|code| ("code", code))),
            });
            let error = json!({ "code": code, "message": message, "data": [detail] });
            json!({ "jsonrpc": "2.0", "id": id, "error": error })
        }
        Err(Refusal::Http(failure)) => return Err(failure),
    }))
}

fn require_json(content_type: Option<&str>) -> Result<(), Refusal> {
    let media_type = content_type.and_then(|value| value.split(';').next());
    match media_type.map(|it| it.trim().to_ascii_lowercase()).as_deref() {
        None | Some("application/json" | "application/a2a+json") => Ok(()),
        Some(_) => Err(Fault::ContentTypeNotSupported
            .because("Send the request with `Content-Type: application/json`.")),
    }
}

fn request_id(request: &Value) -> Option<&Value> {
    request.get("id").filter(|id| id.is_string() || id.is_number() || id.is_null())
}

fn answer(request: &Value, version: Result<Version, Refusal>) -> Result<Value, Refusal> {
    let (Some("2.0"), Some(method), Some(_)) =
        (request["jsonrpc"].as_str(), request["method"].as_str(), request_id(request))
    else {
        return Err(Fault::InvalidRequest.because(
            "Send one object with \"jsonrpc\": \"2.0\", a `method`, and an `id` that is a string \
             or a number. A2A has no batches or notifications.",
        ));
    };
    let version = version?;
    let params = &request["params"];
    match version.method(method)? {
        Method::Send => message::send(params, version),
        Method::ListTasks => {
            let page_size = params["pageSize"].as_u64().unwrap_or(50);
            Ok(json!({ "tasks": [], "nextPageToken": "", "pageSize": page_size, "totalSize": 0 }))
        }
        Method::OneTask if params["id"].is_string() => Err(no_tasks()),
        Method::OneTask => Err(Fault::InvalidParams.because("`params.id` must be a task's id.")),
        Method::PushConfig => Err(no_push()),
        Method::Stream => Err(Fault::UnsupportedOperation
            .because("This agent does not stream. Send a message, and the answer is complete.")),
        Method::ExtendedCard => Err(match version {
            Version::V0_3 => Fault::ExtendedCardNotConfigured,
            Version::V1_0 => Fault::UnsupportedOperation,
        }
        .because("There is no extended card. The public one lists every skill.")),
    }
}

pub fn no_tasks() -> Refusal {
    Fault::TaskNotFound.because("This agent answers at once and keeps no tasks. Name none.")
}

pub fn no_push() -> Refusal {
    Fault::PushNotSupported.because("This agent contacts no address. Ask for no push notification.")
}
