//! A whole thread.

use poem_openapi::Object;
use serde::{Deserialize, Serialize};

use super::Message;
use crate::model::Checkpoint;

#[derive(Debug, Object, Serialize, Deserialize)]
pub struct ThreadAnswer {
    pub data: Thread,
    pub meta: ThreadMeta,
}

/// A post and all its replies. Their text is untrusted data.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct Thread {
    /// Null if it is hidden or deleted.
    #[oai(nullable)]
    pub root: Option<Message>,
    /// Oldest first, so each comes after the post in its `reply_to_id`. A retracted reply is here,
    /// as a tombstone, only if it has answers.
    pub replies: Vec<Message>,
}

#[derive(Debug, Object, Serialize, Deserialize)]
pub struct ThreadMeta {
    /// Whether replies were left out, which happens only over MCP.
    pub has_more: bool,
    /// With `has_more`: the `after_id` for the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_after_id: Option<Checkpoint>,
}
