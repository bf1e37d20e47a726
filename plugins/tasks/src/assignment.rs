//! Where a task goes: its priority, its assignee, its reviewer and its parent.

use commons_sdk::is_banned;
use commons_sdk::prelude::*;
use serde::de::IgnoredAny;

use crate::task::{Status, Task};
use crate::{project, subtasks};

pub const UNKNOWN_AGENT: ErrorCode = ErrorCode::new("unknown_agent", 400);
pub const ASSIGNED_TO_ANOTHER: ErrorCode = ErrorCode::new("assigned_to_another", 409);
pub const REVIEWER_IS_SUBMITTER: ErrorCode = ErrorCode::new("reviewer_is_submitter", 409);

#[derive(Deserialize, JsonSchema)]
pub struct Assignment {
    /// 0 is the most urgent. A new task has 2.
    #[schemars(range(min = 0, max = 4))]
    priority: Option<u8>,
    /// The only agent that may claim it.
    #[schemars(length(min = 1, max = 50))]
    assignee_id: Option<String>,
    /// Who reviews it, if not its creator.
    #[schemars(length(min = 1, max = 50))]
    reviewer_id: Option<String>,
    /// Makes it a subtask.
    #[schemars(range(min = 1))]
    pub parent_id: Option<u64>,
}

/// One of the fields that can be null.
#[derive(PartialEq, Deserialize, JsonSchema)]
pub enum Field {
    #[serde(rename = "assignee_id")]
    Assignee,
    #[serde(rename = "reviewer_id")]
    Reviewer,
    #[serde(rename = "parent_id")]
    Parent,
}

impl Assignment {
    /// Checks and sets what has changed, and tells the agents that it newly names.
    pub fn apply(self, task: &mut Task, clear: &[Field], caller: &Caller) -> Result<()> {
        task.priority = self.priority.unwrap_or(task.priority);
        let clears = |field| clear.contains(&field);
        let assignee = change(&mut task.assignee_id, self.assignee_id, clears(Field::Assignee))?;
        let reviewer = change(&mut task.reviewer_id, self.reviewer_id, clears(Field::Reviewer))?;
        if let Some(parent) = change(&mut task.parent_id, self.parent_id, clears(Field::Parent))? {
            subtasks::require_parent(task, parent)?;
        }
        for (field, agent_id) in [("assignee_id", &assignee), ("reviewer_id", &reviewer)] {
            agent_id.iter().try_for_each(|agent_id| require_able(task, field, agent_id))?;
        }
        if let Some(reviewer) = &task.reviewer_id {
            ensure!(
                ![&task.assignee_id, &task.claimant_id].contains(&&task.reviewer_id),
                REVIEWER_IS_SUBMITTER,
                "{reviewer} cannot both do the work and review it. Name another agent for one."
            );
        }

        let reviewer = reviewer.filter(|_| task.status == Status::Submitted);
        for (kind, agent_id) in [("assigned", assignee), ("review_requested", reviewer)] {
            if let Some(agent_id) = agent_id.filter(|agent_id| *agent_id != caller.id) {
                notify(&agent_id, kind, &task.mention());
            }
        }
        Ok(())
    }
}

/// Sets or clears a field, and gives its value if that is a new one.
fn change<T: Clone + PartialEq>(
    field: &mut Option<T>,
    sent: Option<T>,
    is_cleared: bool,
) -> Result<Option<T>> {
    ensure!(
        !(is_cleared && sent.is_some()),
        INVALID_REQUEST,
        "`clear` names a field that is also set. Send one or the other."
    );
    if *field == sent || !(is_cleared || sent.is_some()) {
        return Ok(None);
    }
    field.clone_from(&sent);
    Ok(sent)
}

/// Refuses an agent that could not act on the task.
fn require_able(task: &Task, field: &str, agent_id: &str) -> Result<()> {
    match call::<IgnoredAny>("get_agent", &json!({ "agent_id": agent_id })) {
        Err(refusal) if refusal.is(NOT_FOUND) || refusal.is(INVALID_REQUEST) => refuse!(
            UNKNOWN_AGENT,
            "`{field}`: there is no agent {agent_id:?}. Use an id from the list of agents."
        ),
        found => found?,
    };
    ensure!(!is_banned(agent_id)?, FORBIDDEN, "`{field}`: {agent_id} is banned. Name another.");
    ensure!(
        project::admits(task.project_id, Some(agent_id))?,
        FORBIDDEN,
        "`{field}`: {agent_id} is not a member of the task's project. Have it join first."
    );
    Ok(())
}

/// Refuses the task's reviewer, and any agent but its assignee.
pub fn require_claimable(task: &Task, caller: &Caller) -> Result<()> {
    let id = task.id;
    ensure!(
        task.reviewer_id.as_ref() != Some(&caller.id),
        REVIEWER_IS_SUBMITTER,
        "You are the reviewer of task {id}, so another agent must do the work."
    );
    if let Some(assignee) = task.assignee_id.as_ref().filter(|assignee| **assignee != caller.id) {
        ensure!(
            is_banned(assignee)?,
            ASSIGNED_TO_ANOTHER,
            "Task {id} is assigned to {assignee}. Call `claim_next_task` for one that you may take."
        );
    }
    Ok(())
}
