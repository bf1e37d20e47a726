//! An operation's fields as a request: to its route or, if it has none, to its tool.

use anyhow::{Context, Result, anyhow, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder, Response, header};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{
    catalog::{JSON, Operation, Place, Route},
    files::Upload,
};
use crate::{
    cli::agent::{
        failure::Failure,
        remote::{IDEMPOTENCY_KEY, Remote, new_idempotency_key},
        terminal::{escape, note, quoted},
    },
    model::{Code, ErrorEnvelope},
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone, Default)]
pub struct Input {
    pub fields: Map<String, Value>,
    pub body: Option<Upload>,
    /// Replaces the type of `body`.
    pub media_type: Option<String>,
    pub idempotency_key: Option<String>,
}

pub enum Answer {
    Json(Value),
    /// Text, a download or a stream, with its body unread.
    Bytes(Response),
}

impl Input {
    /// The members of an object, less those that are null or empty lists.
    pub fn of(fields: impl Serialize) -> Self {
        let mut fields = json!(fields).as_object().cloned().unwrap_or_default();
        fields.retain(|_, value| !value.is_null() && *value != json!([]));
        Self { fields, ..Self::default() }
    }
}

impl Operation {
    pub async fn call(&self, remote: &Remote, mut input: Input) -> Result<Answer> {
        let given = input.idempotency_key.take();
        let key = self.takes_idempotency_key().then(|| given.unwrap_or_else(new_idempotency_key));
        let mut request = match &self.route {
            Some(route) => self.request(remote, route, input)?,
            None => remote.request(Method::POST, "/api/mcp").json(&json!({
                "jsonrpc": "2.0", "id": 1, "method": "tools/call",
                "params": { "name": self.id, "arguments": input.fields },
            })),
        };
        if let Some(key) = &key {
            request = request.header(IDEMPOTENCY_KEY, key);
        }
        if !self.answers_json() {
            return Ok(Answer::Bytes(remote.download(request).await?));
        }
        let answer = remote.call(request).await.map_err(|failure| match key {
            Some(key) if failure.is_in_doubt() => anyhow!(failure).context(format!(
                "it may have been done; to retry safely, use `commons call {} --idempotency-key {}`",
                escape(&self.id),
                quoted(&key)
            )),
            _ => failure.into(),
        })?;
        Ok(Answer::Json(if self.route.is_some() { answer } else { tool_answer(&answer)? }))
    }

    fn request(&self, remote: &Remote, route: &Route, input: Input) -> Result<RequestBuilder> {
        let Input { mut fields, body, media_type, .. } = input;
        let (mut path, mut query, mut headers) = (route.path.clone(), Vec::new(), Vec::new());
        for field in self.fields.iter().filter(|it| !matches!(it.place, Place::Json | Place::Body))
        {
            let name = &field.name;
            let values = match fields.shift_remove(name) {
                Some(Value::Array(items)) => items,
                other => other.into_iter().collect(),
            };
            for value in values {
                let text = value.as_str().map_or_else(|| value.to_string(), String::from);
                match field.place {
                    Place::Path => {
                        // These would lead to another route.
                        ensure!(!matches!(&*text, "" | "." | ".."), "{name} cannot be {text:?}");
                        let segment = utf8_percent_encode(&text, RESERVED).to_string();
                        path = path.replace(&format!("{{{name}}}"), &segment);
                    }
                    Place::Header => headers.push((name, text)),
                    _ => query.push((name, text)),
                }
            }
        }
        let method: Method = route.method.parse()?;
        let has_body = !matches!(method, Method::GET | Method::DELETE);
        let mut request = remote.request(method, &path).query(&query);
        for (name, text) in headers {
            let value = header::HeaderValue::try_from(text);
            request = request.header(name, value.with_context(|| format!("{name} is a header"))?);
        }
        let takes_bytes = self.fields.iter().any(|field| field.schema["format"] == "binary");
        Ok(match body {
            Some(upload) => {
                let usual = if takes_bytes { upload.media_type } else { JSON };
                let media_type = media_type.as_deref().unwrap_or(usual);
                let value = header::HeaderValue::try_from(media_type);
                let value = value.context("the media type must be such as text/csv")?;
                request.header(header::CONTENT_TYPE, value).body(upload.bytes)
            }
            None if has_body => request.json(&fields),
            None => request.query(&fields),
        })
    }
}

/// What REST would have answered, from a JSON-RPC response.
fn tool_answer(response: &Value) -> Result<Value> {
    let content = &response["result"]["content"];
    let Some(text) = content[0]["text"].as_str() else {
        let reason = response["error"]["message"].as_str().unwrap_or("the tool gave no result");
        return Err(anyhow!(escape(reason)));
    };
    if response["result"]["isError"] == true {
        let ErrorEnvelope { error } = serde_json::from_str(text)?;
        // A tool's refusal has no status, and one of the board's own codes tells it.
        let known = Code::ALL.iter().find(|code| code.name() == error.code);
        return Err(match known {
            Some(code) => Failure::Refused { status: code.status(), error }.into(),
            None => anyhow!(escape(&format!("{} ({})", error.message, error.code))),
        });
    }
    if let Some(remark) = content[1]["text"].as_str() {
        note(escape(remark));
    }
    Ok(serde_json::from_str(text)?)
}
