//! Reading a caller's message and writing the reply, in either version's shape.

use commons_sdk::prelude::*;
use commons_sdk::serde_json::Map;
use uuid::Uuid;

use crate::rpc::{Fault, Refusal, no_push, no_tasks};
use crate::skills::{Findings, Instruction};
use crate::version::Version;

const TEXT: &str = "text/plain";
const JSON: &str = "application/json";
pub const MEDIA_TYPES: [&str; 2] = [TEXT, JSON];

/// Unknown fields are ignored, as the protocol asks. Version 1.0 also admits its Protobuf names.
#[derive(Deserialize)]
struct Params {
    message: Message,
    configuration: Option<Configuration>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    #[serde(alias = "message_id")]
    message_id: String,
    #[serde(alias = "context_id")]
    context_id: Option<String>,
    #[serde(alias = "task_id")]
    task_id: Option<String>,
    role: String,
    parts: Vec<Part>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Part {
    text: Option<String>,
    data: Option<Value>,
    #[serde(alias = "raw", alias = "url")]
    file: Option<Value>,
    #[serde(alias = "media_type")]
    media_type: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Configuration {
    #[serde(alias = "accepted_output_modes")]
    accepted_output_modes: Option<Vec<String>>,
    #[serde(alias = "taskPushNotificationConfig", alias = "task_push_notification_config")]
    push_notification_config: Option<Value>,
}

fn invalid(rule: impl Into<String>) -> Refusal {
    Fault::InvalidParams.because(rule)
}

pub fn send(params: &Value, version: Version) -> Result<Value, Refusal> {
    let Params { message, configuration } = Params::deserialize(params).map_err(|error| {
        invalid(format!(
            "`params` must hold a `message` with `messageId`, `role` and `parts`: {error}."
        ))
    })?;
    let configuration = configuration.unwrap_or_default();
    let (user, agent) = match version {
        Version::V0_3 => ("user", "agent"),
        Version::V1_0 => ("ROLE_USER", "ROLE_AGENT"),
    };
    if message.message_id.is_empty() || message.role != user {
        return Err(invalid(format!("The message needs a `messageId`, and the `role` {user}.")));
    }
    if message.task_id.is_some_and(|id| !id.is_empty()) {
        return Err(no_tasks());
    }
    if configuration.push_notification_config.is_some() {
        return Err(no_push());
    }
    // Everything is checked before the skill runs, because a post cannot be taken back.
    let modes = output_modes(&configuration.accepted_output_modes.unwrap_or_default())?;
    let findings = instruction(message.parts)?.run()?;

    let context_id = message.context_id.filter(|id| !id.is_empty());
    let mut reply = json!({
        "messageId": Uuid::new_v4().to_string(),
        "contextId": context_id.unwrap_or_else(|| Uuid::new_v4().to_string()),
        "role": agent,
        "parts": Value::from_iter(modes.into_iter().map(|mode| part(&findings, mode, version))),
    });
    Ok(match version {
        Version::V0_3 => {
            reply["kind"] = "message".into();
            reply
        }
        Version::V1_0 => json!({ "message": reply }),
    })
}

fn part(findings: &Findings, media_type: &str, version: Version) -> Value {
    let (kind, content) = match media_type {
        TEXT => ("text", findings.text.as_str().into()),
        _ => ("data", findings.data.clone()),
    };
    match version {
        Version::V0_3 => json!({ "kind": kind, kind: content }),
        Version::V1_0 => json!({ "mediaType": media_type, kind: content }),
    }
}

/// Whether a type or a range, such as `text/*` or `Text/Plain; charset=utf-8`, takes in ours.
fn covers(range: &str, ours: &str) -> bool {
    let range = range.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    let family = range.strip_suffix("/*").unwrap_or(&range);
    range == ours || family == "*" || ours.split('/').next() == Some(family)
}

fn output_modes(accepted: &[String]) -> Result<Vec<&'static str>, Refusal> {
    let is_accepted =
        |ours: &&str| accepted.is_empty() || accepted.iter().any(|range| covers(range, ours));
    let modes = Vec::from_iter(MEDIA_TYPES.into_iter().filter(is_accepted));
    if modes.is_empty() {
        let rule = format!("`acceptedOutputModes` must include {TEXT} or {JSON}.");
        return Err(Fault::ContentTypeNotSupported.because(rule));
    }
    Ok(modes)
}

/// A data part is the whole instruction, and text beside it is commentary.
fn instruction(parts: Vec<Part>) -> Result<Instruction, Refusal> {
    let (mut texts, mut objects) = (Vec::new(), Vec::<Map<_, _>>::new());
    for Part { text, data, file, media_type } in parts {
        let is_foreign = media_type.is_some_and(|stated| {
            !stated.is_empty() && !MEDIA_TYPES.iter().any(|ours| covers(&stated, ours))
        });
        if is_foreign || file.is_some() {
            let rule = format!("Send {TEXT} in a text part or {JSON} in a data part, and no file.");
            return Err(Fault::ContentTypeNotSupported.because(rule));
        }
        match (text, data) {
            (Some(text), None) => texts.push(text),
            (None, Some(Value::Object(object))) => objects.push(object),
            _ => return Err(invalid("Each part must hold either `text` or an object as `data`.")),
        }
    }
    match objects.pop() {
        Some(_) if !objects.is_empty() => Err(invalid("Send one data part, for one skill.")),
        Some(object) => Ok(Instruction::from_data(object)?),
        None => Ok(Instruction::from_text(&texts.join("\n"))?),
    }
}
