//! An operation's one flat input object: how it is gathered from a URL, and how it is checked.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use serde_json::{Map, Value, json};

use super::schema::{self, Schema};
use crate::{
    board::{Audience, Board},
    model::{Code, Error, MAX_WAIT_SECONDS, Result, text},
    plugin::{
        manifest::{OperationSpec, RequestBody},
        write::transaction::hash_blob,
    },
    store::BlobRow,
};

/// The field in which the host passes a text or blob request's body.
const BODY: &str = "body";
/// The argument that stands for the `Idempotency-Key` header over MCP.
const IDEMPOTENCY_ARGUMENT: &str = "idempotency_key";
/// The field that the host adds to an operation that waits. The plugin never sees it.
const WAIT: &str = "wait";

pub type Fields = Map<String, Value>;

pub struct InputShape {
    /// An object schema with plain field types, closed to other fields.
    pub schema: Value,
    check: Schema,
    waits: bool,
}

/// What has passed the checks and may reach the plugin.
pub struct Input {
    pub(in crate::plugin) fields: Fields,
    pub(in crate::plugin) headers: Vec<(String, String)>,
    pub(in crate::plugin) upload: Option<BlobRow>,
    /// How long the caller will wait for an answer other than null.
    pub(in crate::plugin) wait: Duration,
}

impl InputShape {
    pub(in crate::plugin) fn new(spec: &OperationSpec) -> anyhow::Result<Self> {
        let declared = spec.input.clone().unwrap_or_else(|| json!({"type": "object"}));
        ensure!(declared["type"] == "object", r#"its input schema needs "type": "object""#);
        let is_passed_by_host = |name: &str| name == BODY && spec.request != RequestBody::Fields;
        let mut properties = declared["properties"].as_object().cloned().unwrap_or_default();
        properties.retain(|name, _| !is_passed_by_host(name));
        properties.values_mut().for_each(schema::simplify);
        if spec.waits {
            let wait = json!({
                "type": "integer", "minimum": 0, "maximum": MAX_WAIT_SECONDS,
                "description": "Seconds to wait for an answer other than null.",
            });
            let is_free = properties.insert(WAIT.into(), wait).is_none();
            ensure!(
                is_free,
                "the field {WAIT} of an operation that waits is the host's; remove it"
            );
        }
        let mut required = declared["required"].as_array().cloned().unwrap_or_default();
        required.retain(|name| !name.as_str().is_some_and(is_passed_by_host));

        let has_json_body = spec.request == RequestBody::Fields
            && spec.route.as_ref().is_none_or(|route| route.has_body());
        for (name, field) in &properties {
            ensure!(name != IDEMPOTENCY_ARGUMENT, "the field {name} is the host's; rename it");
            ensure!(
                schema::is_flat(field) || (has_json_body && !spec.tool),
                "the field {name} goes in a URL or a tool call, so it must be a string, a number, \
                 a boolean or an array of one of those"
            );
        }
        for name in spec.route.iter().flat_map(|route| route.parameters()) {
            let field = properties
                .get(name)
                .with_context(|| format!("add the path's {name} to its input"))?;
            ensure!(
                schema::is_flat(field) && field["type"] != "array",
                "the path's {name} must be a string, a number or a boolean"
            );
            if !required.contains(&name.into()) {
                required.push(name.into());
            }
        }

        let mut schema = declared;
        if let Some(members) = schema.as_object_mut() {
            members.retain(|key, _| !matches!(key.as_str(), "$schema" | "title" | "required"));
            members.insert("properties".into(), properties.into());
            members.extend((!required.is_empty()).then(|| ("required".into(), required.into())));
            members.insert("additionalProperties".into(), false.into());
        }
        let check = Schema::compile(&schema).map_err(|rule| anyhow!("its input schema: {rule}"))?;
        Ok(Self { schema, check, waits: spec.waits })
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, &Value)> {
        let properties = self.schema["properties"].as_object().into_iter().flatten();
        properties.map(|(name, schema)| (name.as_str(), schema))
    }

    pub fn requires(&self, field: &str) -> bool {
        self.schema["required"]
            .as_array()
            .is_some_and(|names| names.iter().any(|name| name == field))
    }

    /// Adds a field from the path or the query, read as its declared type.
    pub fn add_text(&self, fields: &mut Fields, name: &str, text: &str) -> Result<()> {
        let field = &self.schema["properties"][name];
        let is_array = field["type"] == "array";
        let value = schema::from_text(if is_array { &field["items"] } else { field }, text);
        match fields.get_mut(name) {
            Some(Value::Array(items)) if is_array => items.push(value),
            Some(_) => return Err(Error::invalid(format!("{name}: was sent twice; send it once"))),
            None => drop(fields.insert(name.into(), if is_array { json!([value]) } else { value })),
        }
        Ok(())
    }

    pub fn check(&self, mut fields: Fields) -> Result<Input> {
        if let Some(name) = fields.keys().find(|name| self.schema["properties"].get(name).is_none())
        {
            let known: Vec<_> = self.fields().map(|(name, _)| name).collect();
            let name = &name[..name.floor_char_boundary(300)];
            return Err(Error::invalid(format!(
                "{name}: unknown field, expected one of {known:?}"
            )));
        }
        fields.retain(|_, value| !value.is_null());
        fields.iter().try_for_each(|(name, value)| check_text(name, value))?;
        let mut object = Value::Object(fields);
        self.check.check(&object, "The input").map_err(Error::invalid)?;
        schema::normalize_integers(&self.schema, &mut object);
        let mut fields = object.as_object_mut().map(std::mem::take).unwrap_or_default();
        let wait = self.waits.then(|| fields.shift_remove(WAIT)?.as_u64()).flatten();
        let wait = Duration::from_secs(wait.unwrap_or(0));
        Ok(Input { fields, headers: Vec::new(), upload: None, wait })
    }
}

impl Input {
    pub fn add_header(&mut self, name: &str, value: &str) -> Result<()> {
        text::check(name, value)?;
        self.headers.push((name.into(), value.into()));
        Ok(())
    }

    pub fn set_text(&mut self, body: &[u8]) -> Result<()> {
        let body = std::str::from_utf8(body)
            .map_err(|error| Error::invalid(format!("The body must be UTF-8: {error}.")))?;
        text::check("The body", body)?;
        self.fields.insert(BODY.into(), body.into());
        Ok(())
    }

    pub async fn set_upload(&mut self, bytes: Bytes, media_type: &str) -> Result<()> {
        text::check("Content-Type", media_type)?;
        let blob = off_thread(|| hash_blob(bytes)).await?;
        let body =
            json!({"sha256": blob.sha256, "size": blob.bytes.len(), "media_type": media_type});
        self.fields.insert(BODY.into(), body);
        self.upload = Some(blob);
        Ok(())
    }

    /// Refuses a credential in anything that the plugin could store. Board keys in fields and
    /// headers were refused on the way in.
    pub(in crate::plugin) async fn check_credentials(&self, board: &Arc<Board>) -> Result<()> {
        board.check_fields(&self.fields)?;
        for (name, value) in &self.headers {
            board.check_text(name, value, Audience::Public)?;
        }
        let Some(upload) = &self.upload else { return Ok(()) };
        let (board, bytes) = (board.clone(), upload.bytes.clone());
        off_thread(move || check_upload(&board, &bytes)).await?
    }

    /// The fields in one order, so that a retry may differ in that.
    pub(in crate::plugin) fn sorted(&self) -> BTreeMap<&String, &Value> {
        self.fields.iter().collect()
    }

    /// Halves the page size. False when it cannot get smaller.
    pub fn halve_limit(&mut self, items: usize) -> bool {
        let asked = self.fields.get("limit").and_then(Value::as_u64).unwrap_or(u64::MAX);
        let limit = asked.min(items as u64) / 2;
        self.fields.insert("limit".into(), limit.into());
        limit > 0
    }
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let stopping = |_| Code::Unavailable.because("The board is stopping. Send it again later.");
    tokio::task::spawn_blocking(work).await.map_err(stopping)
}

/// The bytes say whether a file is text, since `Content-Type` is often left at a client's default.
/// Other files are searched only for board keys: programs hold strings that look like credentials.
fn check_upload(board: &Board, bytes: &[u8]) -> Result<()> {
    let text = match bytes {
        // UTF-16, as Windows PowerShell writes it. Credentials are ASCII, so the other byte is zero.
        [0xFF, 0xFE, rest @ ..] | [0xFE, 0xFF, rest @ ..] => {
            String::from_utf8_lossy(rest).replace('\0', "").into()
        }
        _ if bytes.contains(&0) => return text::check_keys(BODY, &String::from_utf8_lossy(bytes)),
        _ => String::from_utf8_lossy(bytes),
    };
    text::check_keys(BODY, &text)?;
    board.check_text(BODY, &text, Audience::Public)
}

fn check_text(field: &str, value: &Value) -> Result<()> {
    match value {
        Value::String(string) => text::check(field, string),
        Value::Array(items) => items.iter().try_for_each(|item| check_text(field, item)),
        Value::Object(members) => members.iter().try_for_each(|(name, member)| {
            text::check(field, name).and_then(|()| check_text(field, member))
        }),
        _ => Ok(()),
    }
}
