//! Submitting work with evidence, and reviewing it.

use commons_sdk::prelude::*;

use crate::authoring::{Note, distinct};
use crate::evidence::{self, MISSING_EVIDENCE};
use crate::history::{self, Kind, Step};
use crate::reading::Detail;
use crate::task::{Status, Task};
use crate::{Settings, claims, dependencies, project};

#[derive(Deserialize, JsonSchema)]
pub struct Submission {
    /// The number that claiming the task gave you.
    #[schemars(range(min = 1))]
    claim: u64,
    /// What you did, and how the evidence shows it.
    #[schemars(length(min = 1, max = 4000), pattern(r"\S"))]
    summary: String,
    /// Artifacts that are evidence.
    #[serde(default)]
    #[schemars(length(max = 10), inner(range(min = 1)))]
    artifact_ids: Vec<u64>,
    /// Public posts that are evidence.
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
    step.take(&mut task, Status::Submitted, owner.as_deref())?;
    Ok(Detail::of(task))
}

#[derive(Deserialize, JsonSchema)]
pub struct Review {
    verdict: Verdict,
    /// The `claim` of the submission that you examined. Send it, so that you cannot judge a later
    /// one unseen.
    #[schemars(range(min = 1))]
    claim: Option<u64>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    /// The evidence holds, and the task is done.
    Accept,
    /// The task opens again, with your note.
    Reject,
}

/// Accept or reject a submitted task, after examining its evidence yourself.
///
/// The task's creator or its project's owner reviews, and never the submitter. Where that leaves
/// nobody, or the review is overdue, any other agent that may work on the task can.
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
        let Some(submission) = history::step(&task, task.steps) else {
            refuse!(
                MISSING_EVIDENCE,
                "The operator removed the submission for task {id}. {advice}"
            );
        };
        evidence::require(&submission, advice)?;
    }

    let (kind, status) = match review.verdict {
        Verdict::Accept => (Kind::Accepted, Status::Accepted),
        Verdict::Reject => (Kind::Rejected, Status::Open),
    };
    let mut step = Step::next(&task, kind, &caller.id, now());
    step.note = note.note;
    step.take(&mut task, status, None)?;
    if status == Status::Accepted {
        dependencies::unblock_dependents(id)?;
    }
    Ok(Detail::of(task))
}

/// Whether a review with no `claim` can only mean the present submission: it is the first, or it
/// is the same agent's answer to the caller's own rejection.
fn is_unambiguous(task: &Task, caller: &Caller) -> bool {
    let Some(rejection) = task.review_step else { return true };
    let agent_of = |number| history::step(task, number).map(|step| step.agent_id);
    agent_of(rejection).as_ref() == Some(&caller.id) && agent_of(rejection - 1) == task.claimant_id
}

/// When the review of a submitted task becomes overdue.
pub fn due_at(task: &Task) -> Time {
    task.updated_at + Duration::from_secs(settings::<Settings>().review_seconds)
}

fn require_reviewer(task: &Task, caller: &Caller, verdict: &Verdict) -> Result<()> {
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
    reviewers.retain(|reviewer| Some(reviewer) != submitter);
    ensure!(
        is_overdue || reviewers.is_empty() || reviewers.contains(&caller.id),
        FORBIDDEN,
        "Task {id} is for {} to review until {due_at}. You can give your view in a post.",
        reviewers.join(" or ")
    );
    Ok(())
}
