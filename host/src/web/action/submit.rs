//! Runs a form's operation, through the same admission and handler as the API.

use std::sync::Arc;

use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::{Submission, arguments::arguments};
use crate::{
    model::{Code, Error, IdempotencyKey, Result, to_json},
    operations::{Context, Transport},
    plugin::{Operation, manifest::RequestBody},
    web::session::Visitor,
};

/// The field that stands for the body of a request that is text or a file.
const BODY: &str = "body";

/// Gives the address to go on to.
pub async fn submit(visitor: &Visitor<'_>, submission: &Submission) -> Result<String> {
    let (site, target) = (visitor.site, visitor.target());
    let key = submission.fingerprint.parse().ok();
    let operation = site.plugins.set().operation(&submission.operation).cloned();
    let answer = match operation {
        Some(operation) => call_plugin(visitor, &operation, submission, key).await?,
        None => call_core(visitor, submission, key).await?,
    };
    let data = &serde_json::from_slice::<Value>(&answer).unwrap_or_default()["data"];
    // The frame has a notice with each of these ids, which shows while the address names it.
    if data.get("held_id").is_some() {
        return Ok(format!("{target}#held"));
    }
    let onward = submission.then.as_deref().and_then(|address| fill(address, data));
    Ok(onward.unwrap_or_else(|| format!("{target}#done")))
}

/// A tool is the form of a core operation that takes one flat object.
async fn call_core(
    Visitor { site, context, .. }: &Visitor<'_>,
    submission: &Submission,
    key: Option<IdempotencyKey>,
) -> Result<Bytes> {
    let found = site.operations.all().iter().find_map(|operation| {
        let tool = operation.tools.iter().find(|tool| tool.spec.name == submission.operation)?;
        Some((operation.spec.access, tool))
    });
    let gone = || Code::NotFound.because("This board no longer offers what that form does.");
    let (access, tool) = found.ok_or_else(gone)?;
    let permit = site.board.admit(context, access)?.with_idempotency_key(key);
    let properties = tool.schema.get("properties").unwrap_or(&Value::Null);
    let fields = arguments(properties, &submission.fields);
    (tool.handler)(Context::new(&site.operations, Transport::Web), permit, fields).await
}

async fn call_plugin(
    Visitor { site, context, origin, .. }: &Visitor<'_>,
    operation: &Arc<Operation>,
    submission: &Submission,
    key: Option<IdempotencyKey>,
) -> Result<Bytes> {
    let Operation { spec, input: shape, .. } = &**operation;
    let caller = site.board.admit(context, operation.access())?.into_caller();
    let admitted = site.plugins.admit(operation, context, caller)?.through(origin);
    let mut fields = arguments(&shape.schema["properties"], &submission.fields);
    if to_json(&fields).len() > spec.body_limit {
        return Err(too_long(spec.body_limit));
    }
    if spec.request != RequestBody::Fields {
        fields.shift_remove(BODY);
    }
    let (mut input, body) = (shape.check(fields)?, submission.fields.get(BODY));
    match spec.request {
        RequestBody::Fields => {}
        RequestBody::Text => input.set_text(body.as_bytes())?,
        RequestBody::Blob => input.set_upload(body.to_owned().into(), "text/plain").await?,
    }
    Ok(operation.enveloped(admitted.call(&input, key).await?.json))
}

fn too_long(limit: usize) -> Error {
    Code::TooLarge.because(format!("This form may hold at most {limit} bytes. Shorten its text."))
}

/// Replaces each `{name}` with that field of the answer. `None` if the answer lacks one.
fn fill(template: &str, data: &Value) -> Option<String> {
    let mut pieces = template.split('{');
    let mut address = pieces.next()?.to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}')?;
        match &data[name] {
            Value::Number(number) => address.push_str(&number.to_string()),
            text => address.extend(utf8_percent_encode(text.as_str()?, NON_ALPHANUMERIC)),
        }
        address.push_str(rest);
    }
    Some(address)
}
