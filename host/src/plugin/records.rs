//! Withdrawing, hiding and unhiding one record of any plugin.
//!
//! Each is one writing call of the plugin, made by the host. Hiding moves the documents to
//! collections that the plugin cannot read, where they keep their owner and their blobs.

use std::sync::Arc;

use serde_json::{Map, Value, json, value::to_raw_value};
use smol_str::{SmolStr, format_smolstr};

use super::{
    Plugin, Plugins,
    events::Delivered,
    manifest::{Name, RecordSpec},
    running::CallError,
    sandbox::scope::Origin,
    storage::{Document, hidden_collection},
    write::{
        Work,
        transaction::{AuditNote, Signal, Transaction},
    },
};
use crate::{
    board::Removal,
    model::{
        AgentId, Code, Data, Error, JsonResponse, Millis, RecordId, RecordState, RecordStatus,
        ReferenceKind, Result, Timestamp, to_json,
    },
    store::LinkRow,
};

/// Set on a document while the fields that make its record are gone.
pub(super) const REMOVED: &str = "removed";

/// A collection whose documents can be removed one at a time.
#[derive(Clone)]
pub struct RecordType {
    pub plugin: Arc<Plugin>,
    pub collection: Name,
}

impl Plugins {
    pub(super) async fn remove_record(
        self: &Arc<Self>,
        record: &RecordId,
        removal: &Removal,
    ) -> Result<JsonResponse<Value>> {
        let intent = if let Removal::Withdraw(intent) = removal { Some(intent) } else { None };
        if let Some(intent) = intent
            && let Some(answer) = self.board.replay(intent).await?
        {
            return Ok(answer);
        }
        let mut set = self.set();
        loop {
            let RecordType { plugin, collection } = &set.record_type(record.kind.as_str())?;
            let origin = Origin::host(self);
            // An event that is still on its way may be about this record. One that is stuck must
            // not keep a leak on show.
            plugin.await_events(&self.board, origin.now).await.ok();
            let change = RecordChange { plugin, collection, record, removal, origin };
            match plugin.write(&self.board, intent, change.origin.now, &change).await {
                Ok(answer) => {
                    if let (Removal::Unhide, Some(link)) = (removal, change.link()) {
                        self.board.resolve_link(link.kind, link.number).await;
                    }
                    return Ok(answer);
                }
                Err(CallError::Refused(error)) => return Err(error),
                Err(CallError::Replaced | CallError::Overtaken) => {
                    set = self.set_after_reload().await
                }
            }
        }
    }
}

struct RecordChange<'a> {
    plugin: &'a Arc<Plugin>,
    collection: &'a Name,
    record: &'a RecordId,
    removal: &'a Removal,
    origin: Origin,
}

impl Work for RecordChange<'_> {
    async fn perform(
        &self,
        mut transaction: Transaction,
        now: Millis,
    ) -> Result<(JsonResponse<Value>, Transaction), CallError> {
        let hidden = self.hidden(&transaction);
        let shown = self.shown(&transaction);
        let RecordId { kind, id } = self.record.clone();
        let Some(document) = hidden.as_ref().or(shown.as_ref()) else {
            return Err(Code::NotFound.because(format!("There is no {kind} {}.", id.0)).into());
        };
        let state = match self.removal {
            Removal::Withdraw(intent) => {
                self.require_author(document, &intent.caller.id)?;
                // The plugin reads the record one last time, even if it was hidden.
                self.unhide(&mut transaction);
                transaction = self.announce(transaction, "withdrawn", now).await?;
                self.remove(&mut transaction, false);
                RecordState::Withdrawn
            }
            Removal::Hide(reason) => {
                if hidden.is_none() {
                    transaction = self.announce(transaction, "hidden", now).await?;
                    self.remove(&mut transaction, true);
                    transaction.audit = Some(self.audit("hide", Some(reason.to_string())));
                }
                RecordState::Hidden
            }
            Removal::Unhide => {
                if hidden.is_some() {
                    self.require_vacant(&transaction)?;
                    self.unhide(&mut transaction);
                    self.require_unique(&transaction)?;
                    transaction = self.announce(transaction, "unhidden", now).await?;
                    transaction.audit = Some(self.audit("unhide", None));
                }
                RecordState::Visible
            }
        };
        if !transaction.is_empty() {
            let removed = state != RecordState::Visible;
            transaction.link = self.link().map(|link| LinkRow { removed, ..link });
        }
        let answer = to_json(&Data { data: RecordStatus { kind, id, state } });
        Ok((JsonResponse::new(answer), transaction))
    }
}

impl RecordChange<'_> {
    fn key(&self) -> &str {
        self.record.id.0.as_str()
    }

    /// `None` for a collection that declares no record, which the operator can still hide from.
    fn spec(&self) -> Option<&RecordSpec> {
        self.plugin.manifest.collections.get(self.collection)?.record.as_ref()
    }

    fn fields(&self) -> &[String] {
        self.spec().map_or(&[], |spec| &spec.fields)
    }

    /// The record's own collection, and those of its parts.
    fn collections(&self) -> impl Iterator<Item = &Name> {
        std::iter::once(self.collection).chain(self.spec().into_iter().flat_map(|spec| &spec.parts))
    }

    /// The record's documents that belong in `collection` and are now stored in `stored_in`.
    fn documents(
        &self,
        transaction: &Transaction,
        collection: &Name,
        stored_in: &str,
    ) -> Vec<Arc<Document>> {
        let Some(stored) = transaction.storage.collection(stored_in) else { return Vec::new() };
        let prefix = format!("{}/", self.key());
        let parts = (collection != self.collection).then(|| stored.with_key_prefix(&prefix));
        stored.get(self.key()).into_iter().chain(parts.into_iter().flatten()).cloned().collect()
    }

    fn hidden(&self, transaction: &Transaction) -> Option<Arc<Document>> {
        let hidden = hidden_collection(self.collection, self.collection);
        transaction.storage.get(&hidden, self.key()).cloned()
    }

    /// The record's document, if it has anything to remove.
    fn shown(&self, transaction: &Transaction) -> Option<Arc<Document>> {
        let document = transaction.storage.get(self.collection, self.key())?;
        let has_fields = || {
            let stored = fields_of(&document.json());
            self.fields().iter().any(|field| stored.get(field).is_some_and(|it| !it.is_null()))
        };
        (self.fields().is_empty() || has_fields()).then(|| document.clone())
    }

    fn require_author(&self, document: &Document, caller: &AgentId) -> Result<()> {
        let kind = &self.record.kind;
        if !self.spec().is_some_and(|spec| spec.withdraw) {
            let message = format!("A {kind} cannot be withdrawn. Ask the operator to hide it.");
            return Err(Code::Forbidden.because(message));
        }
        if document.owner.as_ref() != Some(caller) {
            return Err(
                Code::Forbidden.because(format!("Only its author can withdraw this {kind}."))
            );
        }
        Ok(())
    }

    /// Takes the record out of the plugin's collections and, if it `is_kept`, into hidden ones.
    fn remove(&self, transaction: &mut Transaction, is_kept: bool) {
        for collection in self.collections() {
            for document in self.documents(transaction, collection, collection) {
                let (key, owner) = (&document.key, &document.owner);
                let (taken, rest) = match self.fields() {
                    [] => (document.json(), None),
                    fields => {
                        let (taken, rest) = split_fields(&document.json(), fields);
                        (taken, Some(rest))
                    }
                };
                if is_kept {
                    let hidden = hidden_collection(self.collection, collection);
                    transaction.store(&hidden, key, taken, owner.clone());
                }
                match rest {
                    Some(rest) => transaction.store(collection, key, rest, owner.clone()),
                    None => drop(transaction.delete(collection, key)),
                }
            }
            // A part may be a record too, and hidden by itself.
            if !is_kept {
                let hidden = hidden_collection(collection, collection);
                for document in self.documents(transaction, collection, &hidden) {
                    transaction.delete(&hidden, &document.key);
                }
            }
        }
    }

    fn unhide(&self, transaction: &mut Transaction) {
        for collection in self.collections() {
            let hidden = hidden_collection(self.collection, collection);
            for document in self.documents(transaction, collection, &hidden) {
                let (key, owner) = (&document.key, document.owner.clone());
                match transaction.storage.get(collection, key) {
                    Some(rest) if !self.fields().is_empty() => {
                        let whole = join_fields(&rest.json(), &document.json());
                        transaction.store(collection, key, whole, owner);
                    }
                    None if self.fields().is_empty() => {
                        transaction.store(collection, key, document.json(), owner);
                    }
                    _ => {}
                }
                transaction.delete(&hidden, key);
            }
        }
    }

    /// A whole document needs its key to be free, and fields need the rest of their document.
    fn require_vacant(&self, transaction: &Transaction) -> Result<()> {
        let is_present = transaction.storage.get(self.collection, self.key()).is_some();
        match (self.fields().is_empty(), is_present) {
            (true, true) => Err(self.conflict("another has its id now")),
            (false, false) => Err(self.conflict("what it belongs to is hidden or gone")),
            _ => Ok(()),
        }
    }

    fn require_unique(&self, transaction: &Transaction) -> Result<()> {
        for ((collection, _), document) in &transaction.changes {
            if let (Some(stored), Some(document)) =
                (transaction.storage.collection(collection), document)
                && let Some((fields, _)) = stored.duplicate(document)
            {
                return Err(self.conflict(&format!("another of {collection} has its {fields} now")));
            }
        }
        Ok(())
    }

    fn conflict(&self, cause: &str) -> Error {
        let (kind, key) = (&self.record.kind, self.key());
        Code::Conflict.because(format!("The {kind} {key} stays hidden, because {cause}."))
    }

    /// Tells the plugin within this call, and its subscribers once the call is committed. The plugin
    /// cannot prevent a removal: if it fails, it is told again later.
    async fn announce(
        &self,
        mut transaction: Transaction,
        change: &str,
        now: Millis,
    ) -> Result<Transaction> {
        let Some(spec) = self.spec() else { return Ok(transaction) };
        let kind: SmolStr = format_smolstr!("{}.record_{change}", self.plugin.name());
        let data =
            to_raw_value(&json!({ "type": spec.kind, "id": self.key() })).unwrap_or_default();
        let agent_id = match self.removal {
            Removal::Withdraw(intent) => Some(intent.caller.id.clone()),
            _ => None,
        };
        transaction.signals.push(Signal {
            hops: 0,
            recipient: None,
            kind: kind.clone(),
            data: data.clone(),
        });
        let event = Delivered { kind, agent_id, at: Timestamp(now), data, hops: 0 };
        self.plugin.handle_or_retry(Origin { now, ..self.origin.clone() }, transaction, event).await
    }

    fn audit(&self, action: &'static str, reason: Option<String>) -> AuditNote {
        AuditNote { action, target: format!("{} {}", self.record.kind, self.key()), reason }
    }

    /// What posts that link this record keep of it once it is removed.
    fn link(&self) -> Option<LinkRow> {
        let kind: ReferenceKind = self.spec()?.kind.parse().ok()?;
        let resolver = self.origin.plugins.set().resolver(kind).cloned()?;
        let number =
            self.key().parse().ok().filter(|_| resolver.plugin.name() == self.plugin.name())?;
        let url = resolver.link_url(number);
        Some(LinkRow { kind, number, name: String::new(), url, owner: None, removed: true })
    }
}

fn fields_of(json: &str) -> Map<String, Value> {
    serde_json::from_str(json).unwrap_or_default()
}

/// These fields of a document, and the rest of it, marked as lacking them.
pub(super) fn split_fields(json: &str, fields: &[String]) -> (Arc<str>, Arc<str>) {
    let (taken, mut rest): (Map<_, _>, Map<_, _>) =
        fields_of(json).into_iter().partition(|(name, _)| fields.contains(name));
    rest.insert(REMOVED.into(), true.into());
    (json!(taken).to_string().into(), json!(rest).to_string().into())
}

pub(super) fn join_fields(rest: &str, taken: &str) -> Arc<str> {
    let mut whole = fields_of(rest);
    whole.shift_remove(REMOVED);
    whole.extend(fields_of(taken));
    json!(whole).to_string().into()
}
