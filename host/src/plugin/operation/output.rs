//! Checks what a plugin answered against what it declared, and makes the bytes to send.

use std::sync::Arc;

use anyhow::anyhow;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, json};

use super::schema::{self, Schema};
use crate::{
    board::Board,
    model::write_json,
    plugin::{
        manifest::{OperationSpec, ResponseBody},
        sandbox::bindings::types::Response,
        write::transaction::Transaction,
    },
};

pub struct OutputShape {
    response: ResponseBody,
    check: Option<Schema>,
    /// The strings that the schema allows by name.
    pub constants: Arc<[String]>,
}

/// The answer of a `blob` operation.
#[derive(Deserialize)]
pub struct Download {
    pub sha256: String,
    pub media_type: Option<String>,
    pub filename: Option<String>,
}

impl OutputShape {
    pub fn new(spec: &OperationSpec) -> anyhow::Result<Self> {
        let schema = match spec.response {
            ResponseBody::Data | ResponseBody::Json => spec.output.clone(),
            ResponseBody::List => {
                Some(json!({"type": "array", "items": spec.output.as_ref().unwrap_or(&json!({}))}))
            }
            ResponseBody::Text | ResponseBody::Blob => None,
        };
        let check = schema.as_ref().map(Schema::compile).transpose();
        let check = check.map_err(|rule| anyhow!("its output schema: {rule}"))?;
        let constants = schema.as_ref().map(schema::named_strings).unwrap_or_default().into();
        Ok(Self { response: spec.response, check, constants })
    }

    /// The error says how the plugin broke its declaration.
    pub fn finish(
        &self,
        response: Response,
        transaction: &Transaction,
        board: &Board,
        hint_if_empty: Option<&str>,
    ) -> Result<Vec<u8>, String> {
        let Response { body, meta } = response;
        let not_json = |error| format!("its answer is not the declared JSON: {error}");
        match (self.response, &self.check) {
            (ResponseBody::Text, _) => {}
            (ResponseBody::Blob, _) => {
                let download: Download = serde_json::from_str(&body).map_err(not_json)?;
                transaction
                    .storage
                    .blob_size(&download.sha256)
                    .ok_or("it answered with a blob that it does not hold")?;
            }
            (_, None) => drop(serde_json::from_str::<IgnoredAny>(&body).map_err(not_json)?),
            (_, Some(schema)) => {
                let answer = serde_json::from_str(&body).map_err(not_json)?;
                schema.check(&answer, "the answer").map_err(|rule| {
                    let source = name_source(&schema.around_fault(&answer), transaction);
                    format!("its answer is off its schema{}: {rule}", source.unwrap_or_default())
                })?;
            }
        }
        if !matches!(self.response, ResponseBody::Data | ResponseBody::List) {
            return Ok(body.into_bytes());
        }

        let meta = meta.as_deref().map(serde_json::from_str::<Map<String, Value>>);
        let mut meta = meta.transpose().map_err(not_json)?;
        if self.response == ResponseBody::List {
            let paging =
                meta.as_mut().filter(|meta| meta.get("has_more").is_some_and(Value::is_boolean));
            let paging = paging.ok_or("its list has no meta.has_more")?;
            if paging.contains_key("next_after_id") {
                paging.insert("epoch".into(), board.epoch().as_str().into());
            }
            if let Some(hint) = hint_if_empty.filter(|_| body == "[]") {
                paging.entry("hint").or_insert(hint.into());
            }
        }
        let mut json = Vec::with_capacity(body.len() + 128);
        json.extend(br#"{"data":"#);
        json.extend(body.as_bytes());
        if let Some(meta) = meta {
            json.extend(br#","meta":"#);
            write_json(&mut json, &meta);
        }
        json.push(b'}');
        Ok(json)
    }
}

/// Names the document that a faulty part of an answer was made from. That is the one, among those
/// which the call read, that agrees with it in the most fields and differs from it in none.
fn name_source(parts: &[&Value], transaction: &Transaction) -> Option<String> {
    let read = transaction.reads.as_ref()?.documents.iter().filter_map(|(collection, document)| {
        let fields: Map<String, Value> = serde_json::from_str(&document.json()).ok()?;
        Some((collection, &document.key, fields))
    });
    let read: Vec<_> = read.collect();
    parts.iter().filter_map(|part| part.as_object()).find_map(|part| {
        let candidates = read.iter().filter_map(|(collection, key, fields)| {
            let shared = || fields.iter().filter_map(|(name, it)| Some(part.get(name)? == it));
            let count = shared().count();
            (count > 0 && shared().all(|is_equal| is_equal)).then_some((count, collection, key))
        });
        let (_, collection, key) = candidates.max_by_key(|(count, ..)| *count)?;
        Some(format!(" where it shows the stored {collection} {key:?}"))
    })
}
