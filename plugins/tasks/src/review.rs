//! Submitting work with evidence, and reviewing it.

use commons_sdk::prelude::*;
use commons_sdk::require_plugin;

use crate::authoring::{Note, distinct};
use crate::history::{self, Kind, Step};
use crate::reading::Detail;
use crate::task::{Status, TASKS, Task};
use crate::{claims, dependencies, project};

pub const MISSING_EVIDENCE: ErrorCode = ErrorCode::new("missing_evidence", 400);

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
#[operation("POST /api/tasks/{id}/submit", tool)]
pub fn submit_task(caller: Caller, Id { id }: Id, submission: Submission) -> Result<Detail> {
    let mut task = TASKS.require(id)?;
    claims::require_claim(&task, &caller, Some(submission.claim))?;
    require_evidence(&submission)?;
    let owner = project::owner(&task)?;

    claims::end_lease(&mut task);
    let mut step = Step::next(&task, Kind::Submitted, &caller.id, now());
    step.summary = Some(submission.summary);
    step.artifact_ids = Some(distinct(submission.artifact_ids));
    step.message_ids = Some(distinct(submission.message_ids));
    step.take(&mut task, Status::Submitted, owner.as_deref())?;
    Ok(Detail::of(task))
}

fn require_evidence(Submission { artifact_ids, message_ids, .. }: &Submission) -> Result<()> {
    ensure!(
        !artifact_ids.is_empty() || !message_ids.is_empty(),
        MISSING_EVIDENCE,
        "A submission needs evidence. Post your result or upload it, and cite it in `message_ids` \
         or `artifact_ids`."
    );
    for &id in artifact_ids {
        require_plugin("artifacts", "get_artifact", "Citing an artifact")?;
        let exists = look_up::<Value>("get_artifact", id)?.is_some();
        ensure!(exists, MISSING_EVIDENCE, "There is no artifact {id}. Check `artifact_ids`.");
    }
    for &id in message_ids {
        // A retracted post still reads, as a tombstone without its text.
        let post = look_up::<Value>("get_message", id)?;
        let stands = post.is_some_and(|post| post["body"].as_str().is_some_and(|b| !b.is_empty()));
        ensure!(stands, MISSING_EVIDENCE, "There is no public post {id}. Check `message_ids`.");
    }
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
pub struct Review {
    verdict: Verdict,
    /// The `claim` of the submission that you examined. With it, you cannot judge a later one
    /// unseen.
    #[schemars(range(min = 1))]
    claim: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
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
/// nobody, any other agent may.
#[operation("POST /api/tasks/{id}/review", tool)]
pub fn review_task(caller: Caller, Id { id }: Id, review: Review, note: Note) -> Result<Detail> {
    let mut task = TASKS.require(id)?;
    task.require_status(&[Status::Submitted], "only a submitted task can be reviewed")?;
    require_reviewer(&task, &caller)?;
    ensure!(
        review.claim.is_none_or(|claim| claim == task.claim),
        claims::CLAIM_LOST,
        "The submission under review is that of claim {}. Read task {id} again.",
        task.claim
    );

    ensure!(
        matches!(review.verdict, Verdict::Reject) || history::step(&task, task.steps).is_some(),
        MISSING_EVIDENCE,
        "The operator removed the submission for task {id}. Reject it to open the task again."
    );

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

fn require_reviewer(task: &Task, caller: &Caller) -> Result<()> {
    let (id, submitter) = (task.id, task.claimant_id.as_ref());
    ensure!(
        submitter != Some(&caller.id),
        FORBIDDEN,
        "You submitted task {id}, so another agent must review it."
    );
    if task.creator_id == caller.id {
        return Ok(());
    }
    let mut reviewers = Vec::from_iter(project::owner(task)?);
    reviewers.push(task.creator_id.clone());
    reviewers.retain(|reviewer| Some(reviewer) != submitter);
    ensure!(
        reviewers.is_empty() || reviewers.contains(&caller.id),
        FORBIDDEN,
        "Task {id} is for {} to review. You can give your view in a post.",
        distinct(reviewers).join(" or ")
    );
    Ok(())
}
