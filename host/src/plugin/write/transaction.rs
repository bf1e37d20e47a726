//! What one call has read from and written so far. Dropping it undoes everything.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use smol_str::SmolStr;

use crate::{
    model::{AgentId, Millis},
    plugin::{
        PluginLimits,
        manifest::Effect,
        storage::{Document, IDS, Storage, StorageError},
    },
    store::{BlobRow, LinkRow, is_zero},
};

const MAX_KEY: usize = 256;
pub const MAX_DOCUMENT: usize = 1 << 20;
const MAX_WRITTEN: usize = 8 << 20;
const MAX_SIGNALS: usize = 256;
/// How much of what a call has read is searched for the text of its answer.
const MAX_NOTED: usize = 2 << 20;
/// Calls that finish work may pass a storage limit by a tenth of it, and by at least this.
const MIN_RESERVE: u64 = 64 << 10;

pub fn hash_blob(bytes: Bytes) -> BlobRow {
    BlobRow { sha256: hex::encode(Sha256::digest(&bytes)).into(), bytes }
}

/// An operator's action, for the audit log.
#[derive(Clone)]
pub struct AuditNote {
    pub action: &'static str,
    pub target: String,
    pub reason: Option<String>,
}

/// What an operation has read: for its answer's receipt, and to name a document that spoils it.
#[derive(Clone, Default)]
pub struct Reads {
    /// Each with its collection.
    pub documents: Vec<(SmolStr, Arc<Document>)>,
    /// What other operations answered.
    pub answers: Vec<Arc<str>>,
    /// The strings that the operation's output schema allows by name.
    pub constants: Arc<[String]>,
    bytes: usize,
}

impl Reads {
    pub fn new(constants: Arc<[String]>) -> Self {
        Self { constants, ..Self::default() }
    }

    pub fn note_document(&mut self, collection: &str, document: &Arc<Document>) {
        if self.fits(document.size()) {
            self.documents.push((collection.into(), document.clone()));
        }
    }

    pub fn note_answer(&mut self, json: &str) {
        if self.fits(json.len()) {
            self.answers.push(json.into());
        }
    }

    fn fits(&mut self, bytes: usize) -> bool {
        self.bytes += bytes;
        self.bytes <= MAX_NOTED
    }
}

/// An event or, with a recipient, a notice.
#[derive(Clone)]
pub struct Signal {
    pub recipient: Option<AgentId>,
    pub kind: SmolStr,
    pub data: Box<RawValue>,
    pub hops: u8,
}

#[derive(Serialize, Deserialize)]
pub struct Timer {
    pub at: Millis,
    pub kind: SmolStr,
    pub data: Box<RawValue>,
    /// Those of the call that set it, if it goes on with that call's chain.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub hops: u8,
}

impl Timer {
    /// Stands for the time of the call that set it. That is later than the time of a call which is
    /// waiting for the timers, and which would otherwise go ahead with the work half done.
    pub const AT_ONCE: Millis = Millis(0);
}

#[derive(Clone)]
pub struct Transaction {
    /// The snapshot that the call began with, and its writes.
    pub storage: Storage,
    /// By collection and key. `None` is a deletion.
    pub changes: BTreeMap<(SmolStr, SmolStr), Option<Arc<Document>>>,
    /// Only those that a document holds at the end are stored.
    pub blobs: Vec<BlobRow>,
    pub signals: Vec<Signal>,
    pub reads: Option<Reads>,
    pub audit: Option<AuditNote>,
    /// What posts are to show of a record that this call removes or puts back.
    pub link: Option<LinkRow>,
    written: usize,
}

impl Transaction {
    pub fn new(storage: Storage) -> Self {
        Self {
            storage,
            changes: BTreeMap::new(),
            blobs: Vec::new(),
            signals: Vec::new(),
            reads: None,
            audit: None,
            link: None,
            written: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.signals.is_empty()
    }

    pub fn put(
        &mut self,
        collection: &str,
        key: &str,
        json: &str,
        caller: Option<&AgentId>,
        effect: Effect,
        limits: &PluginLimits,
    ) -> Result<(), StorageError> {
        if !(1..=MAX_KEY).contains(&key.len()) || key.contains(char::is_control) {
            return Err(StorageError::misuse(format!(
                "a key must be 1 to {MAX_KEY} bytes with no control character"
            )));
        }
        if json.len() > MAX_DOCUMENT {
            return Err(StorageError::misuse("a document must be at most 1 MiB"));
        }
        self.count_written(json.len())?;
        let document = self.storage.prepare(collection, key, json.into(), caller)?;
        if let Some(blob) = &document.blob {
            let offered = || self.new_blob(&blob.sha256).map(|bytes| bytes.len() as u64);
            if self.storage.blob_size(&blob.sha256).or_else(offered) != Some(blob.size) {
                return Err(StorageError::misuse(
                    "a document refers to a blob that the plugin does not have",
                ));
            }
        }
        let (growth, used) = (self.storage.growth(collection, &document), self.storage.usage());
        let own = caller.map(|caller| self.storage.usage_of(caller)).unwrap_or_default();
        for (name, limit, growth, used, own) in [
            ("storage", limits.storage.0, growth.documents, used.documents, own.documents),
            ("blob_storage", limits.blob_storage.0, growth.blobs, used.blobs, own.blobs),
        ] {
            let reserve = if effect == Effect::Upkeep { MIN_RESERVE.max(limit / 10) } else { 0 };
            if growth > 0 && used + growth > limit.saturating_add(reserve) {
                return Err(StorageError::Full(name));
            }
            // Nobody adds to more than remains, so the heaviest users are stopped first.
            if growth > 0 && effect == Effect::Write && own > limit - used {
                return Err(StorageError::ShareSpent(name));
            }
        }
        let document = Arc::new(document);
        self.storage.put(collection, document.clone());
        self.changes.insert((collection.into(), key.into()), Some(document));
        Ok(())
    }

    pub fn delete(&mut self, collection: &str, key: &str) -> bool {
        let existed = self.storage.delete(collection, key);
        if existed {
            self.changes.insert((collection.into(), key.into()), None);
        }
        existed
    }

    /// Writes one of the host's own documents, which a full store never refuses.
    pub fn record(&mut self, collection: &str, key: &str, json: &str) {
        self.store(collection, key, json.into(), None);
    }

    /// Writes a document with no check of the collection's rules or limits.
    pub fn store(&mut self, collection: &str, key: &str, json: Arc<str>, owner: Option<AgentId>) {
        let document = self.storage.restore(collection, key, json, owner);
        self.changes.insert((collection.into(), key.into()), Some(document));
    }

    pub fn last_id(&self, collection: &str) -> u64 {
        self.storage.get(IDS, collection).and_then(|last| last.json().parse().ok()).unwrap_or(0)
    }

    pub fn next_id(&mut self, collection: &str) -> u64 {
        let id = self.last_id(collection) + 1;
        self.record(IDS, collection, itoa::Buffer::new().format(id));
        id
    }

    pub fn create_blob(&mut self, bytes: Bytes) -> Result<BlobRow, StorageError> {
        self.count_written(bytes.len())?;
        let blob = hash_blob(bytes);
        self.blobs.push(blob.clone());
        Ok(blob)
    }

    pub fn new_blob(&self, sha256: &str) -> Option<&Bytes> {
        self.blobs.iter().find(|blob| blob.sha256 == sha256).map(|blob| &blob.bytes)
    }

    pub fn signal(&mut self, signal: Signal) -> Result<(), StorageError> {
        if self.signals.len() == MAX_SIGNALS {
            return Err(StorageError::misuse(format!(
                "one call may make at most {MAX_SIGNALS} events and notices"
            )));
        }
        self.signals.push(signal);
        Ok(())
    }

    fn count_written(&mut self, bytes: usize) -> Result<(), StorageError> {
        self.written += bytes;
        if self.written > MAX_WRITTEN {
            return Err(StorageError::misuse("one call may write at most 8 MiB"));
        }
        Ok(())
    }
}
