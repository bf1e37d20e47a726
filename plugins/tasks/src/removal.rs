//! What follows when a task is withdrawn, hidden, unhidden or purged.
//!
//! A removed task can never be accepted, so it blocks nothing. If it comes back, it blocks again.

use commons_sdk::prelude::*;
use commons_sdk::{RecordChange, RecordEvent, is_banned};

use crate::dependencies::{self, DEPENDENTS_AT_ONCE, continue_with};
use crate::history::Kind;
use crate::task::{Status, TASKS, Task};
use crate::{claims, review};

pub const WITHDRAWN_TIMER: &str = "after_withdrawal";
pub const HIDDEN_TIMER: &str = "after_hiding";
pub const UNHIDDEN_TIMER: &str = "after_unhiding";
pub const PURGED_TIMER: &str = "after_purge";

/// Dependencies on hidden tasks, under `DEPENDENCY/TASK`. No index of tasks finds these.
pub const SUSPENDED: Collection<Suspended> =
    Collection::new("suspended_dependencies").index(&["dependency_id"]);

#[derive(Serialize, Deserialize)]
pub struct Suspended {
    dependency_id: u64,
    task_id: u64,
}

impl Suspended {
    fn key(&self) -> String {
        format!("{}/{}", self.dependency_id, self.task_id)
    }

    fn save(self) -> Result<()> {
        SUSPENDED.put(self.key(), &self)
    }
}

pub fn follow(RecordEvent { change, record_type, id }: RecordEvent) -> Result<()> {
    if record_type != "task" {
        return Ok(());
    }
    let Ok(id) = id.parse::<u64>() else { return Ok(()) };
    // It is absent only if this event failed before, and is being retried.
    match TASKS.get(id) {
        Some(task) if change == RecordChange::Unhidden => return restore(task),
        None if change == RecordChange::Unhidden => return Ok(()),
        Some(mut task) if !task.is_finished() => {
            // The task is not saved, so a hidden one keeps its lease for its return.
            claims::end_lease(&mut task);
            if let Some(claimant) = &task.claimant_id {
                notify(claimant, "removed", &task.mention());
            }
        }
        _ => {}
    }
    free_dependents(id, change == RecordChange::Hidden)
}

fn suspended_on(id: u64) -> Result<Vec<Suspended>> {
    SUSPENDED.query().eq("dependency_id", id).take(DEPENDENTS_AT_ONCE)
}

pub fn free_dependents(id: u64, is_hidden: bool) -> Result<()> {
    let dependents = dependencies::dependents(id)?;
    let obsolete = if is_hidden { Vec::new() } else { suspended_on(id)? };
    if dependents.len().max(obsolete.len()) == DEPENDENTS_AT_ONCE as usize {
        continue_with(if is_hidden { HIDDEN_TIMER } else { WITHDRAWN_TIMER }, id);
    }
    for link in obsolete {
        SUSPENDED.delete(link.key());
    }
    for mut task in dependents {
        task.blocked_by.retain(|&blocker| blocker != id);
        save_freed(&mut task)?;
        if is_hidden {
            Suspended { dependency_id: id, task_id: task.id }.save()?;
        }
    }
    Ok(())
}

fn save_freed(task: &mut Task) -> Result<()> {
    task.save()?;
    if !task.is_finished() {
        notify(&task.creator_id, "dependency_removed", &task.mention());
    }
    Ok(())
}

/// A purge does not say which tasks it took, so this checks each blocked task from an id on.
pub fn drop_purged_blockers(from: u64) -> Result<()> {
    let blocked = TASKS.query().eq("status", Status::Open).eq("ready", false);
    let blocked = blocked.from(from).take(DEPENDENTS_AT_ONCE)?;
    if let Some(last) = blocked.get(DEPENDENTS_AT_ONCE as usize - 1) {
        continue_with(PURGED_TIMER, last.id + 1);
    }
    for mut task in blocked {
        let count = task.blocked_by.len();
        task.blocked_by.retain(|blocker| TASKS.contains(blocker));
        if task.blocked_by.len() < count {
            save_freed(&mut task)?;
        }
    }
    Ok(())
}

/// Applies what the task missed while it was hidden.
fn restore(mut task: Task) -> Result<()> {
    if !task.is_finished() {
        task.blocked_by.clear();
        for &dependency_id in &task.depends_on {
            match TASKS.get(dependency_id) {
                Some(dependency) if dependency.status == Status::Accepted => {}
                Some(_) => task.blocked_by.push(dependency_id),
                None => Suspended { dependency_id, task_id: task.id }.save()?,
            }
        }
        // Its reviewers could not see it, so their time starts again.
        if task.status == Status::Submitted && review::due_at(&task) <= now() {
            task.updated_at = now();
        }
        task.save()?;
    }
    claims::expire_if_due(&mut task)?;
    match &task.claimant_id {
        Some(claimant) if task.status == Status::Claimed && is_banned(claimant)? => {
            claims::end_claim(&mut task, Kind::Revoked, now())?;
        }
        _ => claims::set_timer(&task),
    }
    block_dependents(task.id)
}

pub fn block_dependents(id: u64) -> Result<()> {
    let Some(dependency) = TASKS.get(id) else { return Ok(()) };
    let suspended = suspended_on(id)?;
    if suspended.is_empty() {
        return Ok(());
    }
    let awaited = dependencies::awaited_by(&dependency);
    for link in &suspended {
        SUSPENDED.delete(link.key());
        let Some(mut task) = TASKS.get(link.task_id) else { continue };
        if task.is_finished() || !task.depends_on.contains(&id) || task.blocked_by.contains(&id) {
            continue;
        }
        if awaited.contains(&task.id) {
            // An edit could not see the cycle that it closed through the hidden task.
            task.depends_on.retain(|&other| other != id);
        } else if dependency.status != Status::Accepted {
            task.blocked_by.push(id);
        }
        task.save()?;
    }
    if suspended.len() == DEPENDENTS_AT_ONCE as usize {
        continue_with(UNHIDDEN_TIMER, id);
    }
    Ok(())
}
