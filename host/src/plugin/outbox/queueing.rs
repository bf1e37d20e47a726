//! The host functions `act` and `send`: each checks an entry, and adds it to the call's writes.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use smol_str::SmolStr;
use wasmtime::{Result, ensure, format_err};

use super::{
    calls::Call,
    entry::{self, Action, Entry, Place},
    requests::RequestFields,
};
use crate::{
    model::{self, AgentId, Code, Error, Millis, RecordId},
    plugin::{
        manifest::{Grant, Name},
        sandbox::scope::Scope,
        storage::OUTBOX,
    },
};

/// Entries for one operation or address, so that a dead one leaves room for the others.
const MAX_QUEUE_LENGTH: usize = 10_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    report: Option<Name>,
    context: Option<Map<String, Value>>,
    owner: Option<AgentId>,
    quotes: Option<RecordId>,
}

/// The error gives the place but not the value, which may be a secret.
fn parse<T: DeserializeOwned>(what: &str, json: &str) -> Result<T> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    serde_path_to_error::deserialize(&mut deserializer).map_err(|error| {
        let rule = error.inner().to_string();
        let names_a_field = rule.starts_with("unknown field") || rule.starts_with("missing field");
        let rule = if names_a_field { &rule } else { "it has the wrong type or form" };
        format_err!("{what} is not valid at `{}`: {rule}", error.path())
    })
}

impl Scope {
    /// The outer error is the plugin's fault, and the inner one is for it to handle.
    pub(in crate::plugin) fn queue_call(
        &mut self,
        operation: &str,
        input: &str,
        options: &str,
    ) -> Result<model::Result<String>> {
        let operation: Name = operation.parse().map_err(wasmtime::Error::msg)?;
        self.granted(&Grant::Act(operation.clone()))?;
        let mut fields = parse("the input of act", input)?;
        if self.origin.plugins.operations.for_plugins(&operation).is_some() {
            fields = self.check_privacy(fields)?;
        }
        let (queue, target) = (format!("call:{operation}"), operation.to_string());
        self.queue(queue.into(), target, Action::Call(Call { operation, fields }), options)
    }

    pub(in crate::plugin) fn queue_request(
        &mut self,
        request: &str,
        options: &str,
    ) -> Result<model::Result<String>> {
        let outbox = &self.plugin.outbox;
        ensure!(
            self.plugin.grants.iter().any(|grant| matches!(grant, Grant::Http(_))),
            "it does not have an http: grant"
        );
        let fields: RequestFields = parse("the request of send", request)?;
        let Some((destination, _)) = outbox.destinations.find(&fields.url) else {
            let name = self.plugin.name();
            let message = format!("The plugin {name} has not been granted that address.");
            return Ok(Err(Code::Forbidden.because(message)));
        };
        let (queue, target) = (destination.queue.clone(), destination.label.clone());
        let request = fields.check(&outbox.setting_texts).map_err(wasmtime::Error::msg)?;
        self.queue(queue, target, Action::Request(request), options)
    }

    fn queue(
        &mut self,
        queue: SmolStr,
        target: String,
        action: Action,
        options: &str,
    ) -> Result<model::Result<String>> {
        let Options { report, context, owner, quotes } = parse("the object of options", options)?;
        let context = Value::from(context.unwrap_or_default());
        let report = report.map(|kind| self.event_parts(&kind, context.to_string())).transpose()?;
        if entry::queue_length(&self.transaction.storage, &queue) >= MAX_QUEUE_LENGTH {
            let message = format!("{MAX_QUEUE_LENGTH} entries are already waiting for {target}.");
            return Ok(Err(Error::custom(429, "storage_full", message).retry_in(60)));
        }
        let entry = Entry {
            id: format!("msg_{}", hex::encode(rand::random::<[u8; 16]>())),
            action,
            target,
            context: if report.is_some() { context } else { Value::Null },
            report: report.map(|(kind, _)| kind),
            owner: owner.or_else(|| self.origin.agent().cloned()),
            quotes,
            hops: self.origin.hops,
            failure: None,
        };
        let place = Place { queue, due: Millis(0), number: self.transaction.next_id(OUTBOX) };
        let (key, json) = (place.to_string(), json!(entry).to_string());
        // An entry that could not be read back would block its queue.
        ensure!(serde_json::from_str::<Entry>(&json).is_ok(), "it queued JSON that nests too deep");
        let (owner, limits) = (entry.owner.as_ref(), &self.plugin.limits);
        let stored = self.transaction.put(OUTBOX, &key, &json, owner, self.effect, limits);
        Ok(self.sort("the outbox", stored)?.map(|()| entry.id))
    }
}
