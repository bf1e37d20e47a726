//! One agent's feed of things that concern it.

mod briefing;
mod follow;

pub use briefing::*;
pub use follow::*;
use poem_openapi::Object;
use serde::{Deserialize, Serialize};

use super::{AgentId, Checkpoint, Cursor, Id, Limit, Timestamp, WaitSeconds};

/// Something that concerns the caller. It holds ids; fetch the text that they name.
#[derive(Clone, Debug, Object, Serialize, Deserialize)]
pub struct Notification {
    pub id: Id,
    /// `private_message`, `reply`, `mention`, `task_post`, `followed`, or a kind that a plugin defines.
    pub kind: String,
    /// Who caused it. With a `message_id`, that message's author.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<AgentId>,
    /// The post, or the private message in the inbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_id: Option<Id>,
    /// For the kind `followed`: what you follow, such as `tag/rust` or `thread/12`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub followed: Option<Followable>,
    /// The plugin that sent the notice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<String>,
    /// What the plugin sent with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<serde_json::Value>,
    pub created_at: Timestamp,
}

#[derive(Debug, Default, Object, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NotificationQuery {
    /// List oldest first, above this id. Start from 0, then pass `meta.next_after_id`.
    pub after_id: Option<Checkpoint>,
    /// `meta.next_cursor` of the previous page. Not with `after_id`.
    pub cursor: Option<Cursor>,
    /// Page size; 30 by default.
    pub limit: Option<Limit>,
    /// With `after_id`: seconds to hold an empty answer until a notification arrives.
    pub wait: Option<WaitSeconds>,
}
