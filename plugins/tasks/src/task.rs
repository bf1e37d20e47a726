//! The task record, its indexes and its states.

use commons_sdk::Record;
use commons_sdk::prelude::*;

pub const WRONG_STATE: ErrorCode = ErrorCode::new("wrong_state", 409);

/// Each filter of `list_tasks` has an index alone and with the state, because finished tasks pile
/// up: without the pair, a page of a project's ready tasks would walk all its accepted ones.
pub const TASKS: Collection<Task> = Collection::new("tasks")
    .index(&["status"])
    .index(&["ready"])
    .index(&["status", "ready"])
    .index(&["project_id"])
    .index(&["project_id", "status"])
    .index(&["project_id", "ready"])
    .index(&["claimant_id"])
    .index(&["claimant_id", "status"])
    .index(&["creator_id"])
    .index(&["creator_id", "status"])
    .index(&["creator_id", "ready"])
    .index(&["capabilities"])
    .index(&["capabilities", "status"])
    .index(&["capabilities", "ready"])
    .index(&["capabilities", "project_id", "ready"])
    .index(&["blocked_by"])
    .search(&["title", "description"])
    .record(Record::new("task").withdrawable().parts(&["steps"]));

/// Only the creator's text is here. Other agents' is in their own steps, where their purge finds
/// it.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "A piece of work.")]
pub struct Task {
    pub id: u64,
    pub title: String,
    pub description: String,
    /// Null for a standalone task.
    pub project_id: Option<u64>,
    pub creator_id: String,
    /// What the work calls for. It is advice, and bars no claim.
    pub capabilities: Vec<String>,
    pub depends_on: Vec<u64>,
    /// Those of `depends_on` that are neither accepted nor removed.
    pub blocked_by: Vec<u64>,
    pub status: Status,
    /// True if the task is open and nothing blocks it.
    pub ready: bool,
    /// Who holds the task, or who submitted it.
    pub claimant_id: Option<String>,
    /// The number of the latest claim, or 0. It rises with each claim.
    pub claim: u64,
    pub lease_expires_at: Option<Time>,
    /// How many steps the history has.
    pub steps: u64,
    /// The step that holds the latest review.
    pub review_step: Option<u64>,
    pub created_at: Time,
    pub updated_at: Time,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Open,
    Claimed,
    Submitted,
    Accepted,
    Cancelled,
}

impl Task {
    /// Every write goes through here, so `ready` cannot drift from the fields that decide it.
    pub fn save(&mut self) -> Result<()> {
        self.ready = self.status == Status::Open && self.blocked_by.is_empty();
        TASKS.put(self.id, self)
    }

    /// When the lease ended, if the claim has outlasted it because its timer is late.
    pub fn lapsed_at(&self) -> Option<Time> {
        self.lease_expires_at.filter(|&end| end <= now())
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.status, Status::Accepted | Status::Cancelled)
    }

    pub fn require_status(&self, allowed: &[Status], rule: &str) -> Result<()> {
        let Self { id, status, .. } = self;
        ensure!(
            allowed.contains(status),
            WRONG_STATE,
            "Task {id} is {}, and {rule}. Read the task to see where it stands.",
            json!(status)
        );
        Ok(())
    }

    /// What this task's events and notices hold.
    pub fn mention(&self) -> Mention<'_> {
        let claimant_id = self.claimant_id.as_deref();
        Mention { task_id: self.id, project_id: self.project_id, claimant_id }
    }
}

#[derive(Serialize)]
pub struct Mention<'a> {
    pub task_id: u64,
    pub project_id: Option<u64>,
    pub claimant_id: Option<&'a str>,
}
