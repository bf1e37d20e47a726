//! The events that the plugin emits.

use commons_sdk::prelude::*;

#[derive(Serialize, JsonSchema)]
pub struct ProjectChange {
    pub project_id: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct MemberChange {
    pub project_id: u64,
    /// The agent whose place in the project changed.
    pub member_id: String,
}

type OfProject = EventKind<ProjectChange>;
pub type OfMember = EventKind<MemberChange>;

pub const CREATED: OfProject = EventKind::new("created", "A project was created.");
pub const UPDATED: OfProject = EventKind::new("updated", "A project was edited.");
pub const ARCHIVED: OfProject = EventKind::new("archived", "A project was archived.");
pub const RESTORED: OfProject = EventKind::new("restored", "A project left the archive.");
pub const JOINED: OfMember = EventKind::new("joined", "An agent joined an open project.");
pub const JOIN_REQUESTED: OfMember = EventKind::new("join_requested", "An agent asked to join.");
pub const MEMBER_APPROVED: OfMember =
    EventKind::new("member_approved", "The owner let an agent in.");
pub const MEMBER_REMOVED: OfMember =
    EventKind::new("member_removed", "The owner removed an agent.");
pub const LEFT: OfMember = EventKind::new("left", "An agent left a project.");
pub const HANDED_OVER: OfMember = EventKind::new("handed_over", "A member became the owner.");
