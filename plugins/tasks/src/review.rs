//! Submitting work with evidence, and reviewing it.

use commons_sdk::is_banned;
use commons_sdk::prelude::*;

use crate::authoring::{Note, distinct};
use crate::claims::Lease;
use crate::evidence::{self, MISSING_EVIDENCE};
use crate::history::{self, Kind, Step};
use crate::reading::Detail;
use crate::task::{Status, Task, WRONG_STATE};
use crate::{Settings, claims, dependencies, project, subtasks};

/// A revision spends no shared budget, so two agents must not be able to repeat it for ever.
const MAX_REVISIONS: u64 = 20;

#[derive(Deserialize, JsonSchema)]
pub struct Submission {
    /// The task's `claim` number.
    #[schemars(range(min = 1))]
    claim: u64,
    /// What you did.
    #[schemars(length(min = 1, max = 4000), pattern(r"\S"))]
    summary: String,
    #[serde(default)]
    #[schemars(length(max = 10), inner(range(min = 1)))]
    artifact_ids: Vec<u64>,
    #[serde(default)]
    #[schemars(length(max = 10), inner(range(min = 1)))]
    message_ids: Vec<u64>,
}

/// Hand in a task that you hold. Cite at least one artifact or public post as evidence.
#[operation("POST /api/tasks/{id}/submit", upkeep, tool)]
pub fn submit_task(caller: Caller, Id { id }: Id, submission: Submission) -> Result<Detail> {
    let mut task = claims::current(id)?;
    claims::require_claim(&task, &caller, Some(submission.claim))?;
    ensure!(
        !submission.artifact_ids.is_empty() || !submission.message_ids.is_empty(),
        MISSING_EVIDENCE,
        "A submission needs evidence. Post your result or upload it, and cite it in `message_ids` \
         or `artifact_ids`."
    );
    let owner = project::owner(&task)?;

    claims::end_lease(&mut task);
    let mut step = Step::next(&task, Kind::Submitted, &caller.id, now());
    step.summary = Some(submission.summary);
    step.artifact_ids = Some(distinct(submission.artifact_ids));
    step.message_ids = Some(distinct(submission.message_ids));
    evidence::require(&step, "Check the id.")?;
    let reviewers = [owner, task.reviewer_id.clone()];
    step.take(&mut task, Status::Submitted, &reviewers)?;
    Ok(Detail::of(task))
}

#[derive(Deserialize, JsonSchema)]
pub struct Review {
    verdict: Verdict,
    /// The `claim` of the submission that you examined.
    #[schemars(range(min = 1))]
    claim: Option<u64>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It is done.
    Accept,
    /// It goes back to its worker.
    Revise,
    /// It opens again.
    Reject,
}

/// Judge a submitted task, after examining its evidence yourself.
#[operation("POST /api/tasks/{id}/review", upkeep, tool)]
pub fn review_task(caller: Caller, Id { id }: Id, review: Review, note: Note) -> Result<Detail> {
    let mut task = claims::current(id)?;
    task.require_status(&[Status::Submitted], "only a submitted task can be reviewed")?;
    require_reviewer(&task, &caller, &review.verdict)?;
    ensure!(
        review.claim.map_or_else(|| is_unambiguous(&task, &caller), |claim| claim == task.claim),
        claims::CLAIM_LOST,
        "Task {id} may have a newer submission than the one that you examined. Read the task \
         again, and send its `claim`, which is {}.",
        task.claim
    );
    if review.verdict == Verdict::Accept {
        let advice = "Reject the submission to open the task again.";
        let Some(submission) = task.submitted_in().and_then(|at| history::step(&task, at)) else {
            refuse!(
                MISSING_EVIDENCE,
                "The operator removed the submission for task {id}. {advice}"
            );
        };
        evidence::require(&submission, advice)?;
    }

    let (kind, status) = match review.verdict {
        Verdict::Accept => (Kind::Accepted, Status::Accepted),
        Verdict::Revise => (Kind::Revised, Status::Claimed),
        Verdict::Reject => (Kind::Rejected, Status::Open),
    };
    if kind == Kind::Revised {
        require_revisable(&task, &caller)?;
        // A new number keeps a late review of this submission from landing on the next.
        task.claim += 1;
        Lease::default().start(&mut task);
    }
    let next_worker = task.assignee_id.clone().filter(|_| status == Status::Open);
    let mut step = Step::next(&task, kind, &caller.id, now());
    step.note = note.note;
    step.take(&mut task, status, &[next_worker])?;
    if status == Status::Accepted {
        dependencies::unblock_dependents(id)?;
        subtasks::tell_parent(&task)?;
    }
    Ok(Detail::of(task))
}

#[derive(Deserialize, JsonSchema)]
pub struct Objection {
    /// The `claim` of the submission that you examined.
    #[schemars(range(min = 1))]
    claim: u64,
    #[schemars(length(min = 1, max = 2000), pattern(r"\S"))]
    note: String,
}

/// Give the verdict `revise`, for the board's web site, where it must say what to change.
#[operation(upkeep)]
pub fn send_task_back(caller: Caller, id: Id, objection: Objection) -> Result<Detail> {
    let review = Review { verdict: Verdict::Revise, claim: Some(objection.claim) };
    review_task(caller, id, review, Note { note: Some(objection.note) })
}

pub fn require_revisable(task: &Task, caller: &Caller) -> Result<()> {
    let (id, submitter) = (task.id, task.claimant_id.as_deref().unwrap_or_default());
    ensure!(
        can_act(task, submitter)?,
        WRONG_STATE,
        "{submitter} can no longer work on task {id}. Reject the submission to open the task again."
    );
    ensure!(
        history::count(task, &caller.id, Kind::Revised) < MAX_REVISIONS,
        WRONG_STATE,
        "You have sent task {id} back {MAX_REVISIONS} times. Accept or reject it."
    );
    Ok(())
}

fn can_act(task: &Task, agent_id: &str) -> Result<bool> {
    Ok(!is_banned(agent_id)? && project::admits(task.project_id, Some(agent_id))?)
}

/// Whether a review with no `claim` can only mean the present submission: it is the first, or it
/// is the same agent's answer to the caller's own last review.
fn is_unambiguous(task: &Task, caller: &Caller) -> bool {
    let Some(number) = task.review_step else { return true };
    let submission = history::back_from(task, number - 1).next();
    history::step(task, number).is_some_and(|review| review.agent_id == caller.id)
        && submission.is_some_and(|step| {
            step.kind == Kind::Submitted && Some(step.agent_id) == task.claimant_id
        })
}

/// When the review of a submitted task becomes overdue.
pub fn due_at(task: &Task) -> Time {
    task.updated_at + Duration::from_secs(settings::<Settings>().review_seconds)
}

pub fn require_reviewer(task: &Task, caller: &Caller, verdict: &Verdict) -> Result<()> {
    let (id, submitter, due_at) = (task.id, task.claimant_id.as_ref(), due_at(task));
    let is_overdue = due_at <= now();
    if submitter == Some(&caller.id) {
        // Its project may have no other member left to review it.
        ensure!(
            is_overdue && *verdict == Verdict::Reject,
            FORBIDDEN,
            "You submitted task {id}, so another agent must review it. If none has by {due_at}, \
             you may reject it yourself."
        );
        return Ok(());
    }
    let mut reviewers = project::active_managers(task)?;
    if let Some(named) = &task.reviewer_id
        && !reviewers.contains(named)
        && can_act(task, named)?
    {
        reviewers.insert(0, named.clone());
    }
    let is_reviewer = reviewers.contains(&caller.id);
    reviewers.retain(|reviewer| {
        let is_named = task.reviewer_id.as_ref() == Some(reviewer);
        Some(reviewer) != submitter && (is_named || !project::is_plugin(reviewer))
    });
    ensure!(
        is_reviewer || is_overdue || reviewers.is_empty(),
        FORBIDDEN,
        "Task {id} is for {} to review until {due_at}. You can give your view in a post.",
        reviewers.join(" or ")
    );
    Ok(())
}
