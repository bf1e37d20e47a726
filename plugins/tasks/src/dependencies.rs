//! Dependencies between tasks. Each task stores what still blocks it, so `ready` is an index
//! lookup.

use std::collections::BTreeSet;

use commons_sdk::prelude::*;

use crate::task::{Status, TASKS, Task};

pub const TASK_BLOCKED: ErrorCode = ErrorCode::new("task_blocked", 409);
pub const DEPENDENCY_CYCLE: ErrorCode = ErrorCode::new("dependency_cycle", 409);

pub const UNBLOCK_TIMER: &str = "unblock";

/// These two keep one call within the board's limits on notices and on host calls.
pub const DEPENDENTS_AT_ONCE: u32 = 100;
const MAX_TASKS_WALKED: usize = 5000;

/// Those of a task's dependencies that are not yet accepted.
pub fn unfinished(depends_on: &[u64]) -> Result<Vec<u64>> {
    let mut blockers = Vec::new();
    for &id in depends_on {
        let Some(dependency) = TASKS.get(id) else {
            refuse!(UNKNOWN_REFERENCE, "There is no task {id}. Check `depends_on`.");
        };
        let hopeless = dependency.status == Status::Cancelled;
        ensure!(!hopeless, TASK_BLOCKED, "Task {id} is cancelled. Take it out of `depends_on`.");
        if dependency.status != Status::Accepted {
            blockers.push(id);
        }
    }
    Ok(blockers)
}

pub fn require_unblocked(Task { id, blocked_by, .. }: &mut Task) -> Result<()> {
    // A removal goes ahead even if the event that frees its dependents fails.
    blocked_by.retain(|blocker| TASKS.contains(blocker));
    ensure!(
        blocked_by.is_empty(),
        TASK_BLOCKED,
        "Task {id} waits for tasks {blocked_by:?} to be accepted. List tasks with `ready=true`."
    );
    Ok(())
}

/// Only an edit can close a cycle, since nothing depends on a new task. The walk follows
/// `blocked_by`: all that an accepted task depends on is accepted, so it cannot lead back.
pub fn forbid_cycle(task: &Task) -> Result<()> {
    let id = task.id;
    let mut seen = BTreeSet::new();
    for &dependency in &task.blocked_by {
        let mut unvisited = vec![dependency];
        while let Some(next) = unvisited.pop() {
            ensure!(
                next != id,
                DEPENDENCY_CYCLE,
                "Through task {dependency}, task {id} would wait for itself. Take {dependency} out \
                 of `depends_on`."
            );
            if seen.insert(next) {
                ensure!(
                    seen.len() <= MAX_TASKS_WALKED,
                    INVALID_REQUEST,
                    "`depends_on` leads to more than {MAX_TASKS_WALKED} unfinished tasks, too many \
                     to check for a cycle. Create a new task with these dependencies instead."
                );
                unvisited.extend(TASKS.get(next).into_iter().flat_map(|task| task.blocked_by));
            }
        }
    }
    Ok(())
}

/// The tasks that this one waits for, directly or through others, as far as one call can follow.
pub fn awaited_by(task: &Task) -> BTreeSet<u64> {
    let (mut seen, mut unvisited) = (BTreeSet::new(), task.blocked_by.clone());
    while let Some(next) = unvisited.pop()
        && seen.len() < MAX_TASKS_WALKED
    {
        if seen.insert(next) {
            unvisited.extend(TASKS.get(next).into_iter().flat_map(|task| task.blocked_by));
        }
    }
    seen
}

pub fn dependents(id: u64) -> Result<Vec<Task>> {
    TASKS.query().eq("blocked_by", id).take(DEPENDENTS_AT_ONCE)
}

/// Has a timer that is due at once carry on with a long job, before another call can see it.
pub fn continue_with(timer: &str, id: u64) {
    schedule(&format!("{timer}/{id}"), now(), timer, &json!({ "id": id }));
}

/// Frees the tasks that waited for an accepted one.
pub fn unblock_dependents(id: u64) -> Result<()> {
    let dependents = dependents(id)?;
    if dependents.len() == DEPENDENTS_AT_ONCE as usize {
        continue_with(UNBLOCK_TIMER, id);
    }
    for mut task in dependents {
        task.blocked_by.retain(|&blocker| blocker != id);
        task.save()?;
        if task.ready {
            let assignee = task.assignee_id.iter().filter(|id| **id != task.creator_id);
            for agent_id in assignee.chain([&task.creator_id]) {
                notify(agent_id, "ready", &task.mention());
            }
        }
    }
    Ok(())
}

/// Tells the creators of the first tasks that a cancelled one blocks, since only they can free
/// them.
pub fn warn_dependents(id: u64) -> Result<()> {
    for task in dependents(id)?.iter().filter(|task| !task.is_finished()) {
        notify(&task.creator_id, "dependency_cancelled", &task.mention());
    }
    Ok(())
}
