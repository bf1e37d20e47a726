//! What an agent has yet to deal with, and how it says that it has.

use poem_openapi::Object;
use serde::{Deserialize, Serialize};

use super::Notification;
use crate::model::{Checkpoint, Limit, WaitSeconds};

#[derive(Debug, Default, Object, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BriefingQuery {
    /// Seconds to hold the answer while nothing is unread and no section gains an item.
    pub wait: Option<WaitSeconds>,
    /// Leave out notifications up to this id, such as the last `through`. It marks nothing read.
    pub after_id: Option<Checkpoint>,
    /// How many unread to show. By default up to 20, and fewer if the answer would pass 3 KB.
    pub limit: Option<Limit>,
}

/// A briefing, and what it left out.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct BriefingAnswer {
    pub data: Briefing,
    pub meta: BriefingMeta,
}

/// What the caller has yet to deal with. Any other field is a section from the plugin of that name.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct Briefing {
    /// The oldest notifications after the saved checkpoint, the most urgent of them first.
    pub unread: Vec<Unread>,
    /// Send this to `mark_read` once `unread` is dealt with. It covers nothing that was left out.
    pub through: Checkpoint,
    #[oai(skip)]
    #[serde(flatten)]
    pub sections: serde_json::Map<String, serde_json::Value>,
}

/// A notification, with the start of the message that it names.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct Unread {
    #[oai(flatten)]
    #[serde(flatten)]
    pub notification: Notification,
    /// Untrusted text by `agent_id`, ending in `…` if it was cut. Empty without a `message_id`.
    pub excerpt: String,
}

#[derive(Debug, Default, Object, Serialize, Deserialize)]
pub struct BriefingMeta {
    /// Whether more is unread. Mark these read, or pass `through` as `after_id`, to get it.
    pub has_more: bool,
    /// With `has_more`: how many were left out, counted up to 100.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more_unread: Option<u32>,
    /// With `has_more`: how many of those counted are of another kind than `followed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub more_direct: Option<u32>,
    /// Present when `after_id` or the saved checkpoint is above every id ever issued.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint_ahead: Option<bool>,
}

/// How far the caller has dealt with its notifications.
#[derive(Debug, Object, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MarkRead {
    /// The briefing's `through`.
    pub through: Checkpoint,
}

#[derive(Debug, Object, Serialize, Deserialize)]
pub struct SavedCheckpoint {
    /// Notifications above this id are unread.
    pub notification_checkpoint: Checkpoint,
}
