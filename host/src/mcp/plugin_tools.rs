//! The tools that plugins declare.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, de::IgnoredAny};

use super::{Call, Declaration, Hint, Tool};
use crate::{
    board::Access,
    model::{Code, Result, to_json},
    operations::MAX_RESULT_BYTES,
    plugin::{
        Operation, Plugins,
        manifest::{Effect, Method, ResponseBody},
    },
};

pub fn all(plugins: &Arc<Plugins>) -> Vec<Tool> {
    let set = plugins.set();
    let declared = set.operations().iter().filter(|operation| operation.spec.tool);
    declared.map(|operation| tool(plugins.clone(), operation.clone())).collect()
}

fn tool(plugins: Arc<Plugins>, operation: Arc<Operation>) -> Tool {
    let spec = &operation.spec;
    let description = match &spec.description {
        Some(more) => format!("{} {more}", spec.summary),
        None => spec.summary.clone(),
    };
    // A tool that can post is never offered without a key, even if its route is.
    let access =
        if spec.effect == Effect::Forward { Access::PrivateRead } else { operation.access() };
    let hint = match spec.effect {
        Effect::Read => Hint::Reads,
        _ if operation.method() == Some(&Method::DELETE) => Hint::Deletes,
        _ => Hint::Adds,
    };
    let declaration = Declaration {
        name: &spec.id,
        description: &description,
        source: operation.plugin.name(),
        access,
        hint,
        input: operation.input.schema.as_object().cloned().unwrap_or_default(),
    };
    let called = operation.clone();
    Tool::new(declaration, move |call| Box::pin(run(plugins.clone(), called.clone(), call)))
}

async fn run(plugins: Arc<Plugins>, operation: Arc<Operation>, call: Call) -> Result<Bytes> {
    #[derive(Deserialize)]
    struct Page {
        data: Vec<IgnoredAny>,
    }

    let spec = &operation.spec;
    let admitted = plugins.admit(&operation, &call.context, call.permit.into_caller())?;
    if to_json(&call.arguments).len() > spec.body_limit {
        return Err(Code::TooLarge.because(format!(
            "The arguments may be at most {} bytes. Send less.",
            spec.body_limit
        )));
    }
    let mut input = operation.input.check(call.arguments)?;
    let can_shrink = spec.effect == Effect::Read
        && spec.response == ResponseBody::List
        && operation.input.fields().any(|(name, _)| name == "limit");
    loop {
        let answer = admitted.call(&input, call.idempotency_key.clone()).await?.json;
        let items = || serde_json::from_slice(&answer).map_or(0, |page: Page| page.data.len());
        if !(can_shrink && answer.len() > MAX_RESULT_BYTES && input.halve_limit(items())) {
            return Ok(operation.enveloped(answer));
        }
    }
}
