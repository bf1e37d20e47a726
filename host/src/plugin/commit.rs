//! Hands a finished writing call to the board's committer.

use serde_json::Value;
use smol_str::SmolStr;

use super::{
    Plugin,
    storage::{Document, Storage, declared_name},
    transaction::{AuditNote, Reads, Signal, Transaction},
};
use crate::{
    board::{AnswerInputs, Batch, Command},
    model::{AgentId, Error, Ready, Result},
    store::{BlobRow, DocumentRow, Event, LinkRow, Notice, Record},
};

/// The code of a refusal that only means "run the call again". No caller ever sees it.
pub const STALE: &str = "stale";

/// A call's outcome, which holds only if the plugin is still at the version that the call read.
/// A refusal goes through the committer too, since it may rest on writes that are not yet durable.
pub struct Proposal {
    counter: SmolStr,
    base: u64,
    outcome: Result<Ready<Value>>,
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
            plugin: self.home.name.clone(),
            collection: collection.clone(),
            key: document.key.clone(),
            owner: document.owner.clone(),
            retained: spec.is_some_and(|spec| spec.retained),
            blob: document.blob.as_ref().map(|blob| blob.sha256.as_str().into()),
            json: document.json.clone(),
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
        let name = &plugin.home.name;
        let rows = changes.iter().map(|((collection, key), after)| {
            let row = |document: &Document| plugin.row(collection, document);
            (before.get(collection, key).map(|old| row(old)), after.as_deref().map(row))
        });
        blobs.retain(|blob| storage.blob_size(&blob.sha256).is_some());
        let effects = Self {
            // The store's integers are signed, and a purge adds to this one.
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
            before.iter().for_each(|row| batch.release_blob(row));
            after.iter().for_each(|row| batch.hold_blob(row));
            match (before, after) {
                (_, Some(row)) => batch.put(row.clone()),
                (Some(row), None) => batch.delete(row.row_key()),
                (None, None) => {}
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
        for Signal { recipient, kind, data } in &self.signals {
            let (kind, agent_id) = (kind.clone(), self.actor.clone());
            let Some(recipient) = recipient else {
                batch.emit(Event { kind, agent_id, data: data.clone() });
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
        base: u64,
        outcome: Result<Ready<Value>>,
        effects: Option<Effects>,
        reads: Option<Reads>,
    ) -> Self {
        let inputs = reads.map(|reads| plugin.answer_inputs(reads));
        Self { counter: plugin.home.counter.clone(), base, outcome, effects, inputs }
    }
}

impl Command for Proposal {
    type Output = Ready<Value>;

    async fn decide(&self, batch: &mut Batch) -> Result<Ready<Value>> {
        if batch.counter(&self.counter) != self.base {
            return Err(Error::custom(503, STALE, ""));
        }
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
