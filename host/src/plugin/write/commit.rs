//! Hands a finished writing call to the board's committer.

use serde_json::Value;
use smol_str::SmolStr;

use super::transaction::{AuditNote, Reads, Signal, Transaction};
use crate::{
    board::{AnswerInputs, Batch, Command},
    model::{AgentId, JsonResponse, Result},
    plugin::{
        Plugin,
        storage::{Document, Storage, declared_name},
    },
    store::{BlobRow, DocumentRow, Event, LinkRow, Notice, Record},
};

/// Runs a command only if the plugin is still at the version that its call read. Otherwise the
/// output is `None`, and the call must be run again.
pub struct IfCurrent<C> {
    /// The head's counter that holds the plugin's version.
    pub counter: SmolStr,
    pub base: u64,
    pub command: C,
}

impl<C> IfCurrent<C> {
    pub fn map<D>(self, wrap: impl FnOnce(C) -> D) -> IfCurrent<D> {
        IfCurrent { counter: self.counter, base: self.base, command: wrap(self.command) }
    }
}

impl<C: Command> Command for IfCurrent<C> {
    type Output = Option<C::Output>;

    async fn decide(&self, batch: &mut Batch) -> Result<Self::Output> {
        if batch.counter(&self.counter) != self.base {
            return Ok(None);
        }
        self.command.decide(batch).await.map(Some)
    }
}

/// A call's outcome. A refusal goes through the committer too, since it may rest on writes that are
/// not yet durable.
pub struct Proposal {
    counter: SmolStr,
    outcome: Result<JsonResponse<Value>>,
    effects: Option<Effects>,
    inputs: Option<AnswerInputs>,
}

pub struct Effects {
    pub version: u64,
    plugin: SmolStr,
    actor: Option<AgentId>,
    /// Each row as it was, and as it is now.
    rows: Vec<(Option<DocumentRow>, Option<DocumentRow>)>,
    blobs: Vec<BlobRow>,
    signals: Vec<Signal>,
    audit: Option<AuditNote>,
    link: Option<LinkRow>,
}

impl Plugin {
    fn row(&self, collection: &SmolStr, document: &Document) -> DocumentRow {
        let spec = self.manifest.collections.get(declared_name(collection));
        DocumentRow {
            plugin: self.state.name.clone(),
            collection: collection.clone(),
            key: document.key.clone(),
            owner: document.owner.clone(),
            retained: spec.is_some_and(|spec| spec.retained),
            blob: document.blob.as_ref().map(|blob| blob.sha256.as_str().into()),
            json: document.json(),
        }
    }

    fn answer_inputs(&self, Reads { documents, answers, constants, .. }: Reads) -> AnswerInputs {
        let rows = documents.iter().map(|(collection, read)| self.row(collection, read).into());
        AnswerInputs { rows: rows.collect(), other: answers, constants }
    }
}

impl Effects {
    /// Also returns the storage that they lead to.
    pub fn of(
        plugin: &Plugin,
        actor: Option<&AgentId>,
        before: &Storage,
        transaction: Transaction,
    ) -> (Self, Storage) {
        let Transaction { storage, changes, mut blobs, signals, audit, link, .. } = transaction;
        let name = &plugin.state.name;
        let rows = changes.iter().map(|((collection, key), after)| {
            let row = |document: &Document| plugin.row(collection, document);
            (before.get(collection, key).map(|old| row(old)), after.as_deref().map(row))
        });
        blobs.retain(|blob| storage.blob_size(&blob.sha256).is_some());
        let effects = Self {
            // 53 random bits: the store's integers are signed, and a purge adds to this one.
            version: rand::random::<u64>() >> 11,
            plugin: name.clone(),
            actor: actor.cloned(),
            rows: rows.collect(),
            blobs,
            signals,
            audit,
            link,
        };
        (effects, storage)
    }

    async fn stage(&self, batch: &mut Batch) -> Result<()> {
        for blob in &self.blobs {
            batch.keep_blob(blob).await?;
        }
        for (before, after) in &self.rows {
            if let Some(row) = before {
                batch.release_blob(row);
            }
            if let Some(row) = after {
                batch.hold_blob(row);
                batch.put(row.clone());
            } else if let Some(row) = before {
                batch.delete(row.row_key());
            }
        }
        if let Some(AuditNote { action, target, reason }) = &self.audit {
            batch.audit(action, Some(target.clone()), reason.as_deref());
        }
        match &self.link {
            Some(link) if link.removed => batch.put(link.clone()),
            Some(link) => batch.delete(link.row_key()),
            None => {}
        }
        for Signal { recipient, kind, data, hops } in &self.signals {
            batch.set_hops(*hops);
            let (kind, agent_id) = (kind.clone(), self.actor.clone());
            let Some(recipient) = recipient else {
                batch.emit(Event { kind, agent_id, data: data.clone(), hops: *hops });
                continue;
            };
            let (plugin, data) = (Some(self.plugin.clone()), Some(data.get().into()));
            batch.notify(recipient, Notice { kind, agent_id, plugin, data, ..Notice::default() });
        }
        Ok(())
    }
}

impl Proposal {
    pub fn new(
        plugin: &Plugin,
        outcome: Result<JsonResponse<Value>>,
        effects: Option<Effects>,
        reads: Option<Reads>,
    ) -> Self {
        let inputs = reads.map(|reads| plugin.answer_inputs(reads));
        Self { counter: plugin.state.counter.clone(), outcome, effects, inputs }
    }

    /// The plugin's version once this is committed, if it changes anything.
    pub fn version(&self) -> Option<u64> {
        self.effects.as_ref().map(|effects| effects.version)
    }
}

impl Command for Proposal {
    type Output = JsonResponse<Value>;

    async fn decide(&self, batch: &mut Batch) -> Result<JsonResponse<Value>> {
        if let Some(effects) = &self.effects {
            effects.stage(batch).await?;
            batch.set(&self.counter, effects.version);
        }
        if let Some(inputs) = &self.inputs {
            batch.set_answer_inputs(inputs.clone());
        }
        self.outcome.clone()
    }
}

/// Answers once every command queued before it has been settled.
pub struct Barrier;

impl Command for Barrier {
    type Output = ();

    async fn decide(&self, _: &mut Batch) -> Result<()> {
        Ok(())
    }
}
