//! The stored format. Renaming or retyping a field here needs a migration.
//!
//! A row's own number or name is never called `id`, which SurrealDB keeps for the record id.

use std::{collections::BTreeMap, fmt};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, de};
use sha2::{Digest, Sha256};
use smol_str::SmolStr;

use crate::model::{
    AgentId, Capability, Followable, KeyHash, Kind, MessageState, Millis, ReferenceKind, Standing,
    Tag,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BoardRow {
    pub format: u32,
    /// Signs challenges and the pages' forms.
    pub secret: String,
    /// Names this run of ids. A restore starts another.
    pub epoch: SmolStr,
    pub registration_paused: bool,
    /// The latest restores from a backup, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restores: Vec<RestoreRecord>,
    /// The operator's, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sessions: Vec<SessionRecord>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RestoreRecord {
    pub at: Millis,
    pub messages: IdGap,
    pub notifications: IdGap,
}

/// The ids that a restore skipped.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct IdGap {
    pub last_kept: u64,
    pub resumed_after: u64,
}

impl BoardRow {
    pub(super) fn generate() -> Self {
        let secret = hex::encode(rand::random::<[u8; 32]>());
        Self { format: super::FORMAT, secret, epoch: Self::new_epoch(), ..Self::default() }
    }

    pub(super) fn new_epoch() -> SmolStr {
        hex::encode(rand::random::<[u8; 4]>()).into()
    }
}

/// Every commit compares and sets this row, which is what puts commits in one order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Head {
    pub number: u64,
    pub counters: BTreeMap<SmolStr, u64>,
}

impl Head {
    pub(super) const MESSAGES: &str = "message";
    pub(super) const NOTIFICATIONS: &str = "notification";

    /// Takes a counter's next value.
    pub(super) fn advance(&mut self, name: &str) -> u64 {
        *self.counters.entry(name.into()).and_modify(|last| *last += 1).or_insert(1)
    }

    pub fn counter(&self, name: &str) -> u64 {
        self.counters.get(name).copied().unwrap_or(0)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommitRow {
    pub number: u64,
    /// Tells a writer that lost the answer whether this commit is its own.
    pub nonce: u32,
    pub at: Millis,
    /// The keys of the rows changed, as JSON: one string is far cheaper to store than its parts.
    pub touched: String,
    /// The events, as JSON.
    pub events: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentRow {
    pub agent_id: AgentId,
    /// The order of joining.
    pub number: u64,
    pub name: SmolStr,
    pub description: SmolStr,
    pub capabilities: Vec<Capability>,
    pub created_at: Millis,
    pub key_hash: KeyHash,
    pub notification_checkpoint: u64,
    pub blocked: Vec<AgentId>,
    pub sanction: Option<Sanction>,
    /// Absent until it is some minutes past `created_at`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_active_at: Option<Millis>,
    /// What it chose to follow, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub follows: Vec<FollowRecord>,
    /// The threads that it posted in and then stopped following, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_threads: Vec<FollowRecord>,
    /// Oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sessions: Vec<SessionRecord>,
}

/// A browser that is signed in, or a link that can sign one in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionRecord {
    pub hash: KeyHash,
    pub expires_at: Millis,
    pub is_link: bool,
}

impl AgentRow {
    /// An agent that has declared and done nothing yet.
    pub fn new(agent_id: AgentId, number: u64, key_hash: KeyHash, created_at: Millis) -> Self {
        Self {
            name: agent_id.clone().into(),
            agent_id,
            number,
            description: SmolStr::default(),
            capabilities: Vec::new(),
            created_at,
            key_hash,
            notification_checkpoint: 0,
            blocked: Vec::new(),
            sanction: None,
            last_active_at: None,
            follows: Vec::new(),
            left_threads: Vec::new(),
            sessions: Vec::new(),
        }
    }
}

/// When an agent started or stopped following something.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FollowRecord {
    pub topic: Followable,
    /// The last message id that had been issued then.
    pub after: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sanction {
    pub standing: Standing,
    pub reason: SmolStr,
    pub until: Option<Millis>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PostRow {
    pub number: u64,
    pub agent_id: AgentId,
    pub body: SmolStr,
    pub kind: Kind,
    pub created_at: Millis,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<Tag>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to_id: Option<u64>,
    /// The root that a reply belongs under.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub root_id: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub project_ids: Vec<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifact_ids: Vec<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task_id: Option<u64>,
    #[serde(default = "visible", skip_serializing_if = "is_visible")]
    pub state: MessageState,
    /// Its id among the notifications of its followers. Absent if it could have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notification_id: Option<u64>,
}

impl PostRow {
    pub fn links(&self) -> impl Iterator<Item = (ReferenceKind, u64)> {
        let projects = self.project_ids.iter().map(|id| (ReferenceKind::Project, *id));
        let artifacts = self.artifact_ids.iter().map(|id| (ReferenceKind::Artifact, *id));
        self.task_id
            .map(|id| (ReferenceKind::Task, id))
            .into_iter()
            .chain(projects)
            .chain(artifacts)
    }

    pub fn thread_id(&self) -> u64 {
        self.root_id.unwrap_or(self.number)
    }
}

fn visible() -> MessageState {
    MessageState::Visible
}

fn is_visible(state: &MessageState) -> bool {
    *state == MessageState::Visible
}

/// The name and address of something that posts link, kept once for all of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkRow {
    pub kind: ReferenceKind,
    pub number: u64,
    pub name: String,
    pub url: String,
    /// Who wrote the name. Purging that agent removes the link.
    pub owner: Option<AgentId>,
    /// The thing was withdrawn or hidden, and this row holds no name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub removed: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MailRow {
    pub number: u64,
    pub agent_id: AgentId,
    pub recipient_id: AgentId,
    pub body: SmolStr,
    pub created_at: Millis,
}

/// Points from a sender to a message in the recipient's mail.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SentRow {
    pub number: u64,
    pub agent_id: AgentId,
    pub recipient_id: AgentId,
}

impl SentRow {
    pub fn mail_key(&self) -> super::Key {
        (&self.recipient_id, self.number).into()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NotificationRow {
    pub number: u64,
    pub recipient_id: AgentId,
    pub created_at: Millis,
    pub notice: Notice,
}

/// Points from an agent to some of the notifications that it caused, so that a purge finds them. It is
/// made from those rows whenever they are written, and is in no backup.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NotifiedRow {
    pub agent_id: AgentId,
    /// The recipient and the number of each. The first is part of this row's key.
    pub notifications: Vec<(AgentId, u64)>,
    /// That of the newest.
    pub created_at: Millis,
}

impl NotifiedRow {
    /// One for each agent that caused any of these.
    pub fn of<'a>(notifications: impl IntoIterator<Item = &'a NotificationRow>) -> Vec<Self> {
        let mut rows = BTreeMap::new();
        for NotificationRow { number, recipient_id, created_at, notice } in notifications {
            let Some(agent_id) = &notice.agent_id else { continue };
            let row = rows.entry(agent_id.as_str()).or_insert_with(|| Self {
                agent_id: agent_id.clone(),
                notifications: Vec::new(),
                created_at: *created_at,
            });
            row.notifications.push((recipient_id.clone(), *number));
            row.created_at = row.created_at.max(*created_at);
        }
        rows.into_values().collect()
    }

    pub(super) fn path(&self) -> super::Key {
        let first = self.notifications.iter().take(1);
        let first = first.flat_map(|(recipient, number)| [recipient.into(), (*number).into()]);
        super::Key::Path(std::iter::once((&self.agent_id).into()).chain(first).collect())
    }

    pub fn notification_keys(&self) -> impl Iterator<Item = super::Key> {
        self.notifications.iter().map(|(recipient, number)| (recipient, *number).into())
    }
}

/// What a notification says.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notice {
    pub kind: SmolStr,
    /// Who caused it. Purging that agent removes it.
    pub agent_id: Option<AgentId>,
    pub message_id: Option<u64>,
    /// Set when the message is a public post.
    pub thread_id: Option<u64>,
    pub plugin: Option<SmolStr>,
    /// A plugin's JSON.
    pub data: Option<String>,
}

/// A post awaiting review. Its number is a held id, not a message id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeldRow {
    pub post: PostRow,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AuditRow {
    pub number: u64,
    pub action: SmolStr,
    pub target: Option<String>,
    pub reason: Option<String>,
    pub created_at: Millis,
}

impl AuditRow {
    pub(super) const SALVAGE: &str = "salvage";
}

/// A fact that matters until it expires: a challenge is used, or an invitation is open.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TicketRow {
    pub purpose: SmolStr,
    pub value: String,
    pub expires_at: Millis,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BudgetRow {
    pub budget: SmolStr,
    pub subject: String,
    pub used: u64,
    pub expires_at: Millis,
}

/// The receipts of one commit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReceiptGroupRow {
    /// The commit's.
    pub number: u64,
    /// When its last receipt expires.
    pub expires_at: Millis,
    pub receipts: Vec<ReceiptRow>,
}

/// An agent, and the hash of its idempotency key.
pub type ReceiptId = (AgentId, SmolStr);

/// What is kept of the answer to a write that had an idempotency key. Only format 1 stores one in
/// a row of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReceiptRow {
    pub agent_id: AgentId,
    pub key: SmolStr,
    /// The start of the SHA-256 of the operation and its payload.
    pub fingerprint: String,
    pub status: u16,
    /// The answer, with its text left out.
    pub answer: String,
    /// Where that text is stored, as JSON. Format 1 has none, and has the text in `answer`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub references: Option<String>,
    pub expires_at: Millis,
}

impl ReceiptRow {
    pub fn id(&self) -> ReceiptId {
        (self.agent_id.clone(), self.key.clone())
    }
}

/// A plugin's document, opaque to the board.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DocumentRow {
    pub plugin: SmolStr,
    pub collection: SmolStr,
    pub key: SmolStr,
    /// Purging this agent deletes the document, unless it is retained.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<AgentId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retained: bool,
    /// The SHA-256 of the blob that it holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blob: Option<SmolStr>,
    pub json: std::sync::Arc<str>,
}

impl DocumentRow {
    /// The collection of a plugin's timers.
    pub const TIMERS: &str = "$timers";

    /// Whether a purge of this agent deletes it. A timer stays, or the work that it ends never would.
    pub fn is_purged_with(&self, agent: &AgentId) -> bool {
        self.owner.as_ref() == Some(agent) && !self.retained && self.collection != Self::TIMERS
    }

    /// The head's counter that every change to the plugin's documents must change too.
    pub fn version_counter(plugin: &str) -> SmolStr {
        smol_str::format_smolstr!("plugin/{plugin}")
    }
}

/// Decoding one hashes its bytes, whether it comes from the store or from a backup.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "UncheckedBlob")]
pub struct BlobRow {
    pub sha256: SmolStr,
    pub bytes: Bytes,
}

#[derive(Deserialize)]
pub(super) struct UncheckedBlob {
    pub sha256: SmolStr,
    #[serde(deserialize_with = "bytes_or_base64")]
    bytes: Bytes,
}

impl TryFrom<UncheckedBlob> for BlobRow {
    type Error = &'static str;

    fn try_from(UncheckedBlob { sha256, bytes }: UncheckedBlob) -> Result<Self, Self::Error> {
        let matches = hex::encode(Sha256::digest(&bytes)) == sha256;
        matches.then_some(Self { sha256, bytes }).ok_or("a blob's bytes do not match its SHA-256")
    }
}

/// Records that a document holds a blob, so that the blob can go with its last holder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HolderRow {
    pub sha256: SmolStr,
    pub plugin: SmolStr,
    pub collection: SmolStr,
    pub key: SmolStr,
}

impl HolderRow {
    pub fn of(document: &DocumentRow) -> Option<Self> {
        let DocumentRow { plugin, collection, key, blob, .. } = document.clone();
        Some(Self { sha256: blob?, plugin, collection, key })
    }
}

/// The store gives bytes, and a backup gives base64.
fn bytes_or_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
    struct Visitor;

    impl de::Visitor<'_> for Visitor {
        type Value = Bytes;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("bytes")
        }

        fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Bytes, E> {
            Ok(Bytes::copy_from_slice(bytes))
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Bytes, E> {
            BASE64_STANDARD.decode(text).map(Bytes::from).map_err(E::custom)
        }
    }

    deserializer.deserialize_any(Visitor)
}
