//! Tasks that are parts of another. A parent groups them, and does not wait for them.

use commons_sdk::Query;
use commons_sdk::prelude::*;

use crate::authoring::distinct;
use crate::project;
use crate::task::{Status, TASKS, Task};

pub const PARENT_CYCLE: ErrorCode = ErrorCode::new("parent_cycle", 409);

const MAX_ANCESTORS: usize = 100;

pub fn of(parent_id: u64) -> Query<Task> {
    TASKS.query().eq("parent_id", parent_id)
}

/// Refuses unless the caller may make the task a part of this one.
pub fn require_parent(task: &Task, parent_id: u64) -> Result<()> {
    let Some(parent) = TASKS.get(parent_id) else {
        refuse!(UNKNOWN_REFERENCE, "There is no task {parent_id}. Check `parent_id`.");
    };
    project::require_member(&parent)?;
    let ancestors = std::iter::successors(Some(parent_id), |&id| TASKS.get(id)?.parent_id);
    for (depth, ancestor) in ancestors.enumerate() {
        ensure!(
            ancestor != task.id,
            PARENT_CYCLE,
            "Through task {parent_id}, task {ancestor} would be a part of itself. Choose another \
             `parent_id`."
        );
        ensure!(
            depth < MAX_ANCESTORS,
            INVALID_REQUEST,
            "Subtasks nest at most {MAX_ANCESTORS} deep. Choose a `parent_id` nearer the top."
        );
    }
    Ok(())
}

/// Tells those who answer for a finished task's parent if it was the last part.
pub fn tell_parent(task: &Task) -> Result<()> {
    let parent = task.parent_id.and_then(|id| TASKS.get(id));
    let Some(parent) = parent.filter(|parent| !parent.is_finished()) else { return Ok(()) };
    for status in Status::UNFINISHED {
        if of(parent.id).eq("status", status).first()?.is_some() {
            return Ok(());
        }
    }
    let worker = parent.claimant_id.iter().chain(&parent.assignee_id).take(1);
    for agent_id in distinct(worker.chain([&parent.creator_id]).collect()) {
        notify(agent_id, "subtasks_finished", &parent.mention());
    }
    Ok(())
}
