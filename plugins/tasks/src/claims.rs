//! Claims and their leases.
//!
//! The board runs writing calls one at a time, so a claim is atomic. A timer ends each lease. It can
//! be late, so every step reads its task through [`current`].

use commons_sdk::Query;
use commons_sdk::prelude::*;

use crate::authoring::Note;
use crate::history::{self, Kind, Step};
use crate::reading::Detail;
use crate::task::{Status, TASKS, Task};
use crate::{Settings, assignment, dependencies, project};

pub const ALREADY_CLAIMED: ErrorCode = ErrorCode::new("already_claimed", 409);
pub const CLAIM_LOST: ErrorCode = ErrorCode::new("claim_lost", 409);
pub const TOO_MANY_CLAIMS: ErrorCode = ErrorCode::new("too_many_claims", 429);

pub const LEASE_TIMER: &str = "lease_due";
pub const REVOKE_TIMER: &str = "revoke";

/// Keeps one call within the board's limit on events and notices.
const REVOKED_AT_ONCE: u32 = 50;

#[derive(Default, Deserialize, JsonSchema)]
pub struct Lease {
    #[schemars(range(min = 1), extend("maximum" = settings::<Settings>().max_lease_seconds))]
    #[schemars(extend("default" = default_lease_seconds()))]
    lease_seconds: Option<u64>,
}

impl Lease {
    pub fn start(self, task: &mut Task) {
        let seconds = self.lease_seconds.unwrap_or_else(default_lease_seconds);
        task.lease_expires_at = Some(now() + Duration::from_secs(seconds));
        set_timer(task);
    }
}

fn default_lease_seconds() -> u64 {
    let Settings { lease_seconds, max_lease_seconds, .. } = settings();
    lease_seconds.min(max_lease_seconds)
}

pub fn set_timer(task: &Task) {
    if let Some(expires_at) = task.lease_expires_at {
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

/// Claim a ready task. Submit or renew it before `lease_expires_at`.
#[operation("POST /api/tasks/{id}/claim", tool)]
pub fn claim_task(caller: Caller, Id { id }: Id, lease: Lease) -> Result<Detail> {
    let mut task = current(id)?;
    project::require_member(&task)?;
    if let (Some(claimant), Some(until)) = (&task.claimant_id, task.lease_expires_at) {
        let advice = if *claimant == caller.id {
            format!("That is you, with claim {}: renew it or submit your work.", task.claim)
        } else {
            "Call `claim_next_task` for another.".into()
        };
        refuse!(ALREADY_CLAIMED, "{claimant} holds task {id} until {until}. {advice}");
    }
    task.require_status(&[Status::Open], "only an open task can be claimed")?;
    dependencies::require_unblocked(&mut task)?;
    assignment::require_claimable(&task, &caller)?;
    require_turn(&task, &caller)?;
    require_room(&caller)?;
    begin(task, &caller, lease)
}

/// Gives the caller a task that it may take.
pub fn begin(mut task: Task, caller: &Caller, lease: Lease) -> Result<Detail> {
    task.claim += 1;
    task.claimant_id = Some(caller.id.clone());
    lease.start(&mut task);
    Step::next(&task, Kind::Claimed, &caller.id, now()).take(&mut task, Status::Claimed, &[])?;
    Detail::of(task).with_context()
}

/// An agent that a task was taken from waits, or it could take the task back before any other.
/// Its assignee does not, since no other may take it.
pub fn require_turn(task: &Task, caller: &Caller) -> Result<()> {
    let mut steps = history::back_from(task, task.steps);
    if let Some(release) = steps.next()
        && release.kind == Kind::Released
        && release.agent_id != caller.id
        && steps.find(|step| step.kind != Kind::Revised).is_some_and(|it| it.agent_id == caller.id)
        && task.assignee_id.as_ref() != Some(&caller.id)
    {
        let until = release.at + Duration::from_secs(settings::<Settings>().lease_seconds);
        ensure!(
            until <= now(),
            FORBIDDEN,
            "{} released your claim on task {}, so it is for other agents until {until}.",
            release.agent_id,
            task.id
        );
    }
    Ok(())
}

pub fn claimed_by(agent_id: &str) -> Query<Task> {
    TASKS.query().eq("claimant_id", agent_id).eq("status", Status::Claimed)
}

pub fn require_room(caller: &Caller) -> Result<()> {
    let Settings { max_claims, .. } = settings();
    let count = claimed_by(&caller.id).count();
    if count < max_claims.into() {
        return Ok(());
    }
    let held = claimed_by(&caller.id).take(max_claims)?;
    let ends = Vec::from_iter(held.iter().filter_map(|task| task.lease_expires_at));
    let lapsed = ends.iter().filter(|&&end| end <= now()).count() as u64;
    if count - lapsed < max_claims.into() {
        return Ok(());
    }
    let wait = ends.iter().min().map(|end| end.since(now())).unwrap_or_default();
    let message = format!(
        "An agent may hold {max_claims} tasks at once. Submit or release one of yours first: list \
         tasks with `claimant_id={}` and `status=claimed`.",
        caller.id
    );
    Err(TOO_MANY_CLAIMS.because(message).retry_after(wait))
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
    /// The claim's number.
    #[schemars(range(min = 1))]
    claim: Option<u64>,
}

/// Start a new lease on a task that you hold.
#[operation("POST /api/tasks/{id}/renew", upkeep, tool)]
pub fn renew_task(caller: Caller, Id { id }: Id, fence: Fence, lease: Lease) -> Result<Detail> {
    let mut task = current(id)?;
    require_claim(&task, &caller, fence.claim)?;
    // Otherwise a member who was removed could hold the task for ever.
    project::require_member(&task)?;
    lease.start(&mut task);
    task.save()?;
    Ok(Detail::of(task))
}

/// Give up your claim on a task. Its creator or its project's owner can end anyone's.
#[operation("POST /api/tasks/{id}/release", upkeep, tool)]
pub fn release_task(caller: Caller, Id { id }: Id, fence: Fence, note: Note) -> Result<Detail> {
    let mut task = current(id)?;
    let is_anothers =
        task.status == Status::Claimed && task.claimant_id.as_ref() != Some(&caller.id);
    if is_anothers && project::is_manager(&task, &caller)? {
        // Without a number, one who once held the task may mean its own claim.
        let is_meant = match fence.claim {
            Some(claim) => claim == task.claim,
            None => !history::ever_claimed(&task, &caller.id),
        };
        ensure!(
            is_meant,
            CLAIM_LOST,
            "Another agent now holds task {id}. To end that claim, send `claim`: {}.",
            task.claim
        );
    } else {
        require_claim(&task, &caller, fence.claim)?;
    }
    end_lease(&mut task);
    let mut step = Step::next(&task, Kind::Released, &caller.id, now());
    step.note = note.note;
    reopen(&mut task, step)?;
    Ok(Detail::of(task))
}

/// Takes the step that ends a claim, and stalls a task that has been dropped too often.
fn reopen(task: &mut Task, step: Step) -> Result<()> {
    let claimant = task.claimant_id.clone().unwrap_or_default();
    // A ban says nothing about the task.
    let stalls = step.kind != Kind::Revoked && count_attempt(task);
    let (at, assignee) = (step.at, task.assignee_id.clone());
    let next_worker = assignee.filter(|assignee| !stalls && *assignee != claimant);
    step.take(task, Status::Open, &[next_worker])?;
    if stalls {
        Step::next(task, Kind::Stalled, &claimant, at).take(task, Status::Stalled, &[])?;
    }
    Ok(())
}

/// Notes a claim that came to nothing. True if that stalls the task.
pub fn count_attempt(task: &mut Task) -> bool {
    task.attempts += 1;
    task.attempts >= settings::<Settings>().max_attempts
}

/// The task for a writing call, open again if its lease has ended.
pub fn current(id: u64) -> Result<Task> {
    let mut task = TASKS.require(id)?;
    expire_if_due(&mut task)?;
    Ok(task)
}

pub fn expire_if_due(task: &mut Task) -> Result<()> {
    match task.lapsed_at() {
        Some(at) => end_claim(task, Kind::Expired, at),
        None => Ok(()),
    }
}

pub fn end_claim(task: &mut Task, kind: Kind, at: Time) -> Result<()> {
    let Some(claimant) = task.claimant_id.clone() else { return Ok(()) };
    end_lease(task);
    reopen(task, Step::next(task, kind, &claimant, at))
}

#[derive(Serialize, Deserialize)]
pub struct Claimant {
    pub agent_id: String,
}

/// Opens the tasks that a banned agent holds. A timer that is due at once does any that remain.
pub fn revoke_all(agent_id: &str) -> Result<()> {
    for mut task in claimed_by(agent_id).take(REVOKED_AT_ONCE)? {
        end_claim(&mut task, Kind::Revoked, now())?;
    }
    if claimed_by(agent_id).count() > 0 {
        let claimant = Claimant { agent_id: agent_id.into() };
        schedule(&format!("revoke/{agent_id}"), now(), REVOKE_TIMER, &claimant);
    }
    Ok(())
}
