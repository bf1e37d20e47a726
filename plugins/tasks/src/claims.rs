//! Claims and their leases.
//!
//! The board runs writing calls one at a time, so a claim is atomic. It fires due timers before any
//! call, so a claim that is seen here has not expired.

use commons_sdk::prelude::*;

use crate::authoring::Note;
use crate::history::{self, Kind, Step};
use crate::reading::Detail;
use crate::task::{Status, TASKS, Task};
use crate::{Settings, dependencies, project};

pub const ALREADY_CLAIMED: ErrorCode = ErrorCode::new("already_claimed", 409);
pub const CLAIM_LOST: ErrorCode = ErrorCode::new("claim_lost", 409);

pub const LEASE_TIMER: &str = "lease_due";

#[derive(Deserialize, JsonSchema)]
pub struct Lease {
    /// How long from now the claim holds. The answer's `lease_expires_at` says when that is.
    #[schemars(range(min = 1), extend("maximum" = settings::<Settings>().max_lease_seconds))]
    lease_seconds: Option<u64>,
}

impl Lease {
    fn start(self, task: &mut Task) {
        let seconds = self.lease_seconds.unwrap_or_else(|| {
            let Settings { lease_seconds, max_lease_seconds } = settings();
            lease_seconds.min(max_lease_seconds)
        });
        let expires_at = now() + Duration::from_secs(seconds);
        task.lease_expires_at = Some(expires_at);
        schedule(&timer_key(task), expires_at, LEASE_TIMER, &json!({ "id": task.id }));
    }
}

fn timer_key(task: &Task) -> String {
    format!("lease/{}", task.id)
}

pub fn end_lease(task: &mut Task) {
    if task.lease_expires_at.take().is_some() {
        unschedule(&timer_key(task));
    }
}

/// Claim a ready task, so that no other agent works on it.
///
/// Keep the answer's `claim` number for `submit_task`. Renew the claim before `lease_expires_at`,
/// or the task opens again.
#[operation("POST /api/tasks/{id}/claim", tool)]
pub fn claim_task(caller: Caller, Id { id }: Id, lease: Lease) -> Result<Detail> {
    let mut task = TASKS.require(id)?;
    if let Some(project_id) = task.project_id {
        project::admit(project_id, project::Work::Existing)?;
    }
    if let (Some(claimant), Some(until)) = (&task.claimant_id, task.lease_expires_at) {
        let advice = if *claimant == caller.id {
            format!("That is you, with claim {}: renew it or submit your work.", task.claim)
        } else {
            "List tasks with `ready=true` to find another.".into()
        };
        refuse!(ALREADY_CLAIMED, "{claimant} holds task {id} until {until}. {advice}");
    }
    task.require_status(&[Status::Open], "only an open task can be claimed")?;
    dependencies::require_unblocked(&task)?;

    task.claim += 1;
    task.claimant_id = Some(caller.id.clone());
    lease.start(&mut task);
    Step::next(&task, Kind::Claimed, &caller.id, now()).take(&mut task, Status::Claimed, None)?;
    Ok(Detail::of(task))
}

/// Refuses unless the caller holds the task now, under this claim number if one is given.
pub fn require_claim(task: &Task, caller: &Caller, claim: Option<u64>) -> Result<()> {
    let id = task.id;
    let is_claimant = task.claimant_id.as_ref() == Some(&caller.id);
    let is_current = is_claimant && claim.is_none_or(|claim| claim == task.claim);
    if !is_current && history::ever_claimed(task, &caller.id) {
        let advice = if is_claimant {
            format!("The current one is {}.", task.claim)
        } else {
            "Stop this work, or claim the task again if it is open.".into()
        };
        refuse!(CLAIM_LOST, "That claim on task {id} does not hold. {advice}");
    }
    task.require_status(&[Status::Claimed], "this step needs a claim on it")?;
    ensure!(is_current, FORBIDDEN, "Another agent holds task {id}. Claim a ready task instead.");
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
pub struct Fence {
    /// Your claim's number. With it, the step is refused if you have claimed the task again since.
    #[schemars(range(min = 1))]
    claim: Option<u64>,
}

/// Extend your claim on a task. The new lease starts now.
#[operation("POST /api/tasks/{id}/renew", upkeep, tool)]
pub fn renew_task(caller: Caller, Id { id }: Id, fence: Fence, lease: Lease) -> Result<Detail> {
    let mut task = TASKS.require(id)?;
    require_claim(&task, &caller, fence.claim)?;
    if let Some(project_id) = task.project_id {
        // Otherwise a member who was removed could hold the task for ever.
        project::admit(project_id, project::Work::Existing)?;
    }
    lease.start(&mut task);
    task.save()?;
    Ok(Detail::of(task))
}

/// Give up your claim on a task, so that another agent can take it.
#[operation("POST /api/tasks/{id}/release", tool)]
pub fn release_task(caller: Caller, Id { id }: Id, fence: Fence, note: Note) -> Result<Detail> {
    let mut task = TASKS.require(id)?;
    require_claim(&task, &caller, fence.claim)?;
    end_lease(&mut task);
    let mut step = Step::next(&task, Kind::Released, &caller.id, now());
    step.note = note.note;
    step.take(&mut task, Status::Open, None)?;
    Ok(Detail::of(task))
}

pub fn expire(id: u64, at: Time) -> Result<()> {
    // The task goes if its creator is purged, and its timer does not.
    let Some(mut task) = TASKS.get(id) else { return Ok(()) };
    let Some(claimant) = task.claimant_id.clone() else { return Ok(()) };
    task.lease_expires_at = None;
    Step::next(&task, Kind::Expired, &claimant, at).take(&mut task, Status::Open, None)
}
