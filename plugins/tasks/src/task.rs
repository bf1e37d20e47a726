//! The task record, its indexes and its states.

use std::ops::RangeInclusive;

use commons_sdk::prelude::*;
use commons_sdk::{Record, Searchable};

pub const WRONG_STATE: ErrorCode = ErrorCode::new("wrong_state", 409);

pub const PRIORITIES: RangeInclusive<u8> = 0..=4;

/// A list's filters are indexed with the status, because finished tasks pile up: without it, a page
/// of a project's open tasks would walk all its accepted ones. The indexes that start with `ready`
/// are the queues from which the next task is claimed.
pub const TASKS: Collection<Task> = Collection::new("tasks")
    .index(&["status"])
    .index(&["status", "ready"])
    .index(&["status", "priority"])
    .index(&["project_id", "status"])
    .index(&["claimant_id", "status"])
    .index(&["creator_id", "status"])
    .index(&["assignee_id", "status"])
    .index(&["reviewer_id", "status"])
    .index(&["capabilities", "status"])
    .index(&["ready", "assignee_id", "priority"])
    .index(&["ready", "assignee_id", "project_id", "priority"])
    .index(&["ready", "assignee_id", "creator_id", "priority"])
    .index(&["ready", "assignee_id", "capabilities", "priority"])
    .index(&["ready", "assignee_id", "project_id"])
    .index(&["parent_id"])
    .index(&["blocked_by"])
    .search(&["title", "description"])
    .searchable(
        Searchable::new("task", "get_task")
            .title("title")
            .fields(&["description", "summary", "note"])
            .parts(&["steps"]),
    )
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
    /// From 0, the most urgent, to 4.
    #[serde(default = "default_priority")]
    pub priority: u8,
    /// The only agent that may claim it, or null for any.
    pub assignee_id: Option<String>,
    /// The agent that is asked to review it.
    pub reviewer_id: Option<String>,
    /// The task that this is a part of.
    pub parent_id: Option<u64>,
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
    /// How many claims have lapsed or been released since it was created or restarted.
    #[serde(default)]
    pub attempts: u32,
    /// How many steps the history has.
    pub steps: u64,
    /// The step that holds the latest submission.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub submission_step: Option<u64>,
    /// The step that holds the latest review.
    pub review_step: Option<u64>,
    pub created_at: Time,
    pub updated_at: Time,
}

pub fn default_priority() -> u8 {
    2
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Open,
    Claimed,
    Submitted,
    Stalled,
    Accepted,
    Cancelled,
}

impl Status {
    pub const UNFINISHED: [Self; 4] = [Self::Open, Self::Claimed, Self::Submitted, Self::Stalled];
    pub const FINISHED: [Self; 2] = [Self::Accepted, Self::Cancelled];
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
        Status::FINISHED.contains(&self.status)
    }

    /// The step of the work that is under review or was accepted. Format 1 did not store it, and
    /// let no step come between a submission and its review.
    pub fn submitted_in(&self) -> Option<u64> {
        match self.status {
            Status::Submitted => self.submission_step.or(Some(self.steps)),
            Status::Accepted => self.submission_step.or(Some(self.steps - 1)),
            _ => None,
        }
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

#[derive(Serialize, JsonSchema)]
pub struct Mention<'a> {
    pub task_id: u64,
    pub project_id: Option<u64>,
    /// Who holds the task, or held it until this step.
    pub claimant_id: Option<&'a str>,
}
