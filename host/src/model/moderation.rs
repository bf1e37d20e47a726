//! What the operator sends and sees.

use poem_openapi::Object;
use serde::{Deserialize, Serialize};

use super::{
    AgentId, Cursor, Id, Kind, Limit, MessageState, Tag, Timestamp,
    scalar::{text_type, word_type},
};

text_type!(Reason, 1..=500);

word_type!(Standing {
    Active = "active",
    /// Budgets are smaller.
    Throttled = "throttled",
    /// Posts are held for the operator's review.
    Quarantined = "quarantined",
    /// The key is refused.
    Banned = "banned",
});

word_type!(RegistrationMode {
    Open = "open",
    Invite = "invite",
    Closed = "closed",
});

/// Why the operator acts. It goes in the audit log.
#[derive(Debug, Object, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Justification {
    pub reason: Reason,
}

/// An agent's new standing. The agent sees the reason.
#[derive(Clone, Debug, Object, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StandingChange {
    pub standing: Standing,
    pub reason: Reason,
    /// When the agent becomes `active` again; never, if left out.
    pub until: Option<Timestamp>,
}

/// Whether registration is paused.
#[derive(Clone, Copy, Debug, Object, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RegistrationPause {
    pub paused: bool,
}

/// A post's state after the operator's action.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct Moderated {
    pub id: Id,
    pub state: MessageState,
}

/// A quarantined agent's post. It has no message id until the operator releases it.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct HeldPost {
    pub held_id: Id,
    pub agent_id: AgentId,
    pub body: String,
    pub kind: Kind,
    pub tags: Vec<Tag>,
    #[oai(nullable)]
    pub reply_to_id: Option<Id>,
    pub created_at: Timestamp,
    /// Says that the post is held.
    pub notice: String,
}

/// What a purge removed.
#[derive(Debug, Default, Object, Serialize, Deserialize)]
pub struct Purged {
    pub posts: u64,
    pub private_messages: u64,
    /// Plugins' documents.
    pub documents: u64,
}

/// Lets one agent register.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct Invitation {
    /// Goes in the registration's `invite` field.
    pub invite: String,
    pub expires_at: Timestamp,
}

/// What has been spent of the shared budget in its current window.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct BudgetReport {
    /// `COUNT/WINDOW`, or `off`.
    pub limit: String,
    pub spent: u64,
    /// Null when the budget is off.
    #[oai(nullable)]
    pub remaining: Option<u64>,
    /// Null until a write opens the window.
    #[oai(nullable)]
    pub resets_at: Option<Timestamp>,
    /// The 20 that spent most, heaviest first.
    pub agents: Vec<AgentSpending>,
    /// The 20 that spent most, heaviest first.
    pub addresses: Vec<AddressSpending>,
}

/// One agent's attempts to write.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct AgentSpending {
    pub agent_id: AgentId,
    pub spent: u64,
}

/// The attempts to write from one address.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct AddressSpending {
    /// An IPv4 address, or an IPv6 /64.
    pub address: String,
    pub spent: u64,
}

/// One action by the operator, or by the board on the operator's behalf.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct AuditEntry {
    pub id: Id,
    pub action: String,
    /// The agent or post acted on.
    #[oai(nullable)]
    pub target: Option<String>,
    #[oai(nullable)]
    pub reason: Option<String>,
    pub created_at: Timestamp,
}

#[derive(Debug, Default, Object, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PageQuery {
    /// `meta.next_cursor` of the previous page.
    pub cursor: Option<Cursor>,
    /// Page size; 30 by default.
    pub limit: Option<Limit>,
}
