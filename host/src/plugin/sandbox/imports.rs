//! The host functions of `wit/plugin.wit`. Each checks its grant, and an `Err` ends the call.

use std::{sync::Arc, time::Duration};

use serde_json::value::RawValue;
use smol_str::{SmolStr, format_smolstr};
use wasmtime::{Error, Result, bail, ensure, format_err};

use super::{
    bindings::{
        host,
        types::{self, Blob, Document, Failure, Level, Page},
    },
    instance::Call,
    scope::{IS_BANNED, Scope},
};
use crate::{
    model::{self, Code, Millis},
    plugin::{
        events::cancel_retry,
        manifest::{Grant, Name},
        storage::{self, Collection, Query, StorageError, TIMERS},
        write::transaction::{Signal, Timer},
    },
};

/// Room for ids, and too little to tempt anyone to put text there.
const MAX_SIGNAL_DATA: usize = 2048;
/// A timer that is further off starts a new chain, so that slow, repeated work is never cut.
const CHAIN_SPAN: Duration = Duration::from_mins(1);

impl types::Host for Call {}

impl host::Host for Call {
    fn now(&mut self) -> Result<u64> {
        Ok(self.scope()?.origin.now.0.cast_unsigned())
    }

    fn settings(&mut self) -> Result<String> {
        Ok(self.scope()?.plugin.settings.clone())
    }

    fn public_url(&mut self) -> Result<String> {
        Ok(self.scope()?.origin.public_url.to_string())
    }

    fn log(&mut self, level: Level, message: String) -> Result<()> {
        self.write_log(level, &message)
    }

    fn get(&mut self, collection: String, key: String) -> Result<Option<String>> {
        let scope = self.scope()?;
        let found = scope.collection(&collection)?.get(&key).cloned();
        scope.note_reads(&collection, found.as_slice());
        if let Some(watched) = &scope.origin.watched {
            watched.add_key(&scope.plugin, &collection, &key);
        }
        Ok(found.map(|found| found.json().to_string()))
    }

    fn put(
        &mut self,
        collection: String,
        key: String,
        value: String,
    ) -> Result<Result<(), Failure>> {
        let scope = self.scope()?.writing()?;
        scope.collection(&collection)?;
        if let Err(rule) = scope.plugin.check_document(&collection, &value) {
            bail!("it put the {collection} {key:?}, which is off its schema: {rule}");
        }
        let outcome = scope.put(&collection, &key, &value);
        scope.pass_to_plugin(&collection, outcome)
    }

    fn delete(&mut self, collection: String, key: String) -> Result<bool> {
        let scope = self.scope()?.writing()?;
        scope.collection(&collection)?;
        Ok(scope.transaction.delete(&collection, &key))
    }

    fn find(&mut self, collection: String, query: String) -> Result<Result<Page, Failure>> {
        let scope = self.scope()?;
        let searched = scope.collection(&collection)?;
        let query = parse_query(&query)?;
        let found = searched.find(&query);
        if let (Some(watched), Ok(found)) = (&scope.origin.watched, &found) {
            let conditions = searched.conditions(&query);
            watched.add_query(&scope.plugin, &collection, conditions, found.documents.len());
        }
        if found.as_ref().is_ok_and(|found| found.wants_index) {
            scope.origin.plugins.request_maintenance();
        }
        let page = found.map(|found| {
            scope.note_reads(&collection, &found.documents);
            let documents = found.documents.iter().map(|document| Document {
                key: document.key.to_string(),
                value: document.json().to_string(),
            });
            Page { documents: documents.collect(), cursor: found.cursor }
        });
        scope.pass_to_plugin(&collection, page)
    }

    fn count(&mut self, collection: String, query: String) -> Result<u64> {
        let scope = self.scope()?;
        let (counted, query) = (scope.collection(&collection)?, parse_query(&query)?);
        let count = counted.count(&query);
        if let (Some(watched), Ok(count)) = (&scope.origin.watched, &count) {
            watched.add_query(&scope.plugin, &collection, counted.conditions(&query), *count);
        }
        Ok(scope.require(&collection, count)? as u64)
    }

    fn next_id(&mut self, collection: String) -> Result<u64> {
        let scope = self.scope()?.writing()?;
        scope.collection(&collection)?;
        Ok(scope.transaction.next_id(&collection))
    }

    fn last_id(&mut self, collection: String) -> Result<u64> {
        let scope = self.scope()?;
        scope.collection(&collection)?;
        Ok(scope.transaction.last_id(&collection))
    }

    fn create_blob(&mut self, bytes: Vec<u8>) -> Result<Blob> {
        let scope = self.scope()?.granted(&Grant::Blobs)?.writing()?;
        let blob = scope.transaction.create_blob(bytes.into());
        let blob = scope.require("create-blob", blob)?;
        Ok(Blob { sha256: blob.sha256.into(), size: blob.bytes.len() as u64 })
    }

    async fn read_blob(
        &mut self,
        sha256: String,
        offset: u64,
        length: u32,
    ) -> Result<Result<Vec<u8>, Failure>> {
        let scope = self.scope()?.granted(&Grant::Blobs)?;
        let part = scope.blob(&sha256).await.map(|bytes| {
            let rest = usize::try_from(offset).ok().and_then(|start| bytes.get(start..));
            rest.unwrap_or_default().iter().take(length as usize).copied().collect()
        });
        Ok(part.map_err(|error| scope.relay(error)))
    }

    fn emit(&mut self, kind: String, data: String) -> Result<()> {
        let scope = self.scope()?.granted(&Grant::Emit)?.writing()?;
        scope.plugin.check_event(&kind, &data).map_err(Error::msg)?;
        scope.signal(None, &kind, data)
    }

    fn schedule(&mut self, key: String, at: u64, kind: String, data: String) -> Result<()> {
        let scope = self.scope()?.granted(&Grant::Storage)?.writing()?;
        let (kind, data) = scope.event_parts(&kind, data)?;
        let at = Millis(at.try_into().unwrap_or(i64::MAX));
        let hops = if at < scope.origin.now + CHAIN_SPAN { scope.origin.hops } else { 0 };
        let at = if at == scope.origin.now { Timer::AT_ONCE } else { at };
        let timer = Timer { at, kind, data, hops };
        cancel_retry(&mut scope.transaction, &key);
        let outcome = scope.put(TIMERS, &key, &serde_json::to_string(&timer)?);
        scope.require("schedule", outcome)
    }

    fn unschedule(&mut self, key: String) -> Result<()> {
        let transaction = &mut self.scope()?.granted(&Grant::Storage)?.writing()?.transaction;
        transaction.delete(TIMERS, &key);
        cancel_retry(transaction, &key);
        Ok(())
    }

    fn notify(&mut self, agent: String, kind: String, data: String) -> Result<()> {
        let scope = self.scope()?.granted(&Grant::Notify)?.writing()?;
        agent.parse().map_or(Ok(()), |agent| scope.signal(Some(agent), &kind, data))
    }

    async fn call(&mut self, operation: String, input: String) -> Result<Result<String, Failure>> {
        let operation: Name = operation.parse().map_err(Error::msg)?;
        let scope = self.scope()?;
        if operation.as_str() != IS_BANNED {
            scope.granted(&Grant::Call(operation.clone()))?;
        }
        let fields = serde_json::from_str(&input).map_err(|error| {
            format_err!("the input for {operation} is not a JSON object: {error}")
        })?;
        let answer = scope.call(&operation, fields).await?;
        if let (Some(reads), Ok(json)) = (&mut scope.transaction.reads, &answer) {
            reads.note_answer(json);
        }
        Ok(answer.map_err(|error| scope.relay(error)))
    }

    fn available(&mut self, operation: String) -> Result<bool> {
        Ok(self.scope()?.can_reach(&operation))
    }

    fn act(
        &mut self,
        operation: String,
        input: String,
        options: String,
    ) -> Result<Result<String, Failure>> {
        let scope = self.scope()?.writing()?;
        Ok(scope.queue_call(&operation, &input, &options)?.map_err(|error| scope.relay(error)))
    }

    fn send(&mut self, request: String, options: String) -> Result<Result<String, Failure>> {
        let scope = self.scope()?.writing()?;
        Ok(scope.queue_request(&request, &options)?.map_err(|error| scope.relay(error)))
    }
}

fn parse_query(query: &str) -> Result<Query> {
    serde_json::from_str(query).map_err(|error| format_err!("its query is not valid: {error}"))
}

impl Scope {
    pub(in crate::plugin) fn granted(&mut self, grant: &Grant) -> Result<&mut Self> {
        ensure!(self.plugin.grants.contains(grant), "it does not have the grant {grant}");
        Ok(self)
    }

    fn writing(&mut self) -> Result<&mut Self> {
        ensure!(self.effect.writes_documents(), "it tried to write in a read-only call");
        Ok(self)
    }

    /// Declaring a collection implies the `storage` grant.
    fn collection(&self, name: &str) -> Result<&Collection> {
        let is_declared = self.plugin.manifest.collections.contains_key(name);
        match self.transaction.storage.collection(name) {
            Some(collection) if is_declared => Ok(collection),
            _ => bail!("it declares no collection {name:?}"),
        }
    }

    fn put(&mut self, collection: &str, key: &str, json: &str) -> Result<(), StorageError> {
        let Self { transaction, origin, effect, plugin, .. } = self;
        transaction.put(collection, key, json, origin.agent(), *effect, &plugin.limits)
    }

    fn note_reads(&mut self, collection: &str, documents: &[Arc<storage::Document>]) {
        if let Some(reads) = &mut self.transaction.reads {
            documents.iter().for_each(|document| reads.note_document(collection, document));
        }
    }

    fn signal(
        &mut self,
        recipient: Option<model::AgentId>,
        kind: &str,
        data: String,
    ) -> Result<()> {
        let (kind, data) = self.event_parts(kind, data)?;
        let hops = self.origin.hops;
        let outcome = self.transaction.signal(Signal { recipient, kind, data, hops });
        self.require("events", outcome)
    }

    pub(in crate::plugin) fn event_parts(
        &self,
        kind: &str,
        data: String,
    ) -> Result<(SmolStr, Box<RawValue>)> {
        let kind: Name = kind.parse().map_err(Error::msg)?;
        let data = RawValue::from_string(data).ok();
        match data.filter(|data| data.get().starts_with('{') && data.get().len() <= MAX_SIGNAL_DATA)
        {
            Some(data) => Ok((format_smolstr!("{}.{kind}", self.plugin.name()), data)),
            None => {
                bail!("the data of {kind} must be a JSON object of at most {MAX_SIGNAL_DATA} bytes")
            }
        }
    }

    /// A refusal goes to the plugin, which can act on it. Misuse ends the call.
    fn pass_to_plugin<T>(
        &mut self,
        place: &str,
        outcome: Result<T, StorageError>,
    ) -> Result<Result<T, Failure>> {
        Ok(self.sort(place, outcome)?.map_err(|error| self.relay(error)))
    }

    /// For a host function that cannot return a failure. A refusal ends the call, and is its answer.
    fn require<T>(&mut self, place: &str, outcome: Result<T, StorageError>) -> Result<T> {
        self.sort(place, outcome)?.map_err(Error::new)
    }

    pub(in crate::plugin) fn sort<T>(
        &self,
        place: &str,
        outcome: Result<T, StorageError>,
    ) -> Result<model::Result<T>> {
        let name = self.plugin.name();
        let full = |cause: &str, limit: &str| {
            let message = format!(
                "{cause}. Withdraw what you no longer need, or ask the operator to raise \
                 plugins.{name}.limits.{limit}."
            );
            model::Error::custom(429, "storage_full", message).retry_in(3600)
        };
        Ok(Err(match outcome {
            Ok(value) => return Ok(Ok(value)),
            Err(StorageError::Misuse(rule)) => bail!("{place}: {rule}"),
            Err(StorageError::Conflict(fields)) => Code::Conflict
                .because(format!("One of {place} already has this {fields}. Choose another.")),
            Err(StorageError::Cursor) => Code::InvalidRequest
                .because("cursor: must be a meta.next_cursor of this list, unchanged"),
            Err(StorageError::Full(limit)) => {
                full(&format!("The plugin {name} has no room left"), limit)
            }
            Err(StorageError::ShareSpent(limit)) => {
                full(&format!("You store more in the plugin {name} than is left for others"), limit)
            }
        }))
    }
}
