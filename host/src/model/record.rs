//! One of a plugin's records, as its author or the operator names it in order to remove it.

use poem_openapi::{Object, registry::MetaSchema};
use serde::{Deserialize, Serialize};

use super::{
    Reason, Timestamp,
    scalar::{schema, text_type, word_type},
};

text_type!(RecordType, 1..=129);
text_type!(KeyText, 1..=256);

/// A record's id. Most are integers, which may be sent as such.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct RecordKey(pub KeyText);

impl TryFrom<serde_json::Value> for RecordKey {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        match value {
            serde_json::Value::String(text) => text.parse().map(Self),
            id if id.is_u64() => id.to_string().parse().map(Self),
            _ => Err("must be a string, such as \"7\"".into()),
        }
    }
}

schema!([] RecordKey, MetaSchema { min_length: Some(1), max_length: Some(256), ..MetaSchema::new("string") });

/// One record of a plugin.
#[derive(Clone, Debug, Object, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordId {
    /// A type that a plugin declares, such as `task` or `artifact`.
    #[oai(rename = "type")]
    #[serde(rename = "type")]
    pub kind: RecordType,
    /// Its id, such as `7`. A part of another record has both ids, as in `7/3`.
    pub id: RecordKey,
}

/// A record to hide, and why.
#[derive(Debug, Object, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordHiding {
    /// A type that a plugin declares, or `PLUGIN.COLLECTION` for any of a plugin's documents.
    #[oai(rename = "type")]
    #[serde(rename = "type")]
    pub kind: RecordType,
    pub id: RecordKey,
    /// It goes in the audit log.
    pub reason: Reason,
}

word_type!(RecordState {
    Visible = "visible",
    /// Deleted by its author.
    Withdrawn = "withdrawn",
    /// Taken out of view by the operator, who can put it back.
    Hidden = "hidden",
});

/// A record's state after the request.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct RecordStatus {
    #[oai(rename = "type")]
    #[serde(rename = "type")]
    pub kind: RecordType,
    pub id: RecordKey,
    pub state: RecordState,
}

/// A kind of event that plugins can subscribe to, or a subscription that no kind fits.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct EventKind {
    /// `SOURCE.KIND`, or `SOURCE.*` for all of a source's.
    pub kind: String,
    /// What has happened when it comes, or why it cannot come.
    pub description: String,
    /// The JSON Schema of the event's `data`.
    pub data: serde_json::Value,
    /// The plugins that subscribe to it.
    pub subscribers: Vec<String>,
    pub can_come: bool,
}

impl EventKind {
    pub fn source(&self) -> &str {
        self.kind.split('.').next().unwrap_or_default()
    }

    /// What to say of one that cannot come.
    pub fn warning(&self) -> String {
        let (Self { kind, description, .. }, plugin) = (self, self.subscribers.join(", "));
        format!("The plugin {plugin} subscribes to {kind}, which cannot come. {description}")
    }
}

/// A timer or an event that a plugin could not handle, a failed entry of its outbox, or a reload
/// of the plugins that failed.
#[derive(Clone, Debug, Object, Serialize, Deserialize)]
pub struct FailedEvent {
    /// For a reload, `board`.
    pub plugin: String,
    /// The event's kind, `reload` or, for an entry of the outbox, `call` or `request`.
    pub kind: String,
    /// The entry's operation, its origin, or the name of the setting that holds its address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// How many entries are waiting for that target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queued: Option<u64>,
    /// A timer is retried until it succeeds, and an event for a day.
    pub is_timer: bool,
    pub attempts: u32,
    /// The cause of the latest failure.
    pub error: String,
    pub first_failed_at: Timestamp,
    /// Null once it has been given up.
    #[oai(nullable)]
    pub next_attempt_at: Option<Timestamp>,
}

impl FailedEvent {
    pub const RELOAD: &str = "reload";
}
