//! Showing one task with its history, its subtasks and its discussion.

use commons_sdk::WithMeta;
use commons_sdk::prelude::*;

use crate::discussion::{Discussion, Participants};
use crate::evidence::{self, Missing};
use crate::history::{self, Step};
use crate::task::{Status, TASKS, Task};
use crate::{claims, subtasks};

/// Enough for three rounds of review, and few enough to fit a tool result.
const STEPS_SHOWN: u64 = 10;
const SUBTASKS_SHOWN: u32 = 20;

#[derive(Serialize, JsonSchema)]
pub struct Detail {
    #[serde(flatten)]
    task: Task,
    /// Those of `depends_on` that were withdrawn, hidden or purged. They block nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    removed_dependencies: Vec<u64>,
    /// The work that is under review or was accepted.
    submission: Option<Submission>,
    /// The latest verdict, with its note.
    review: Option<Step>,
    /// The last ten steps, oldest first.
    history: Vec<Step>,
    /// Its first twenty subtasks. List tasks by `parent_id` for all of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    subtasks: Vec<Subtask>,
    #[serde(flatten)]
    discussion: Discussion,
}

#[derive(Serialize, JsonSchema)]
struct Subtask {
    id: u64,
    title: String,
    status: Status,
}

#[derive(Serialize, JsonSchema)]
struct Submission {
    #[serde(flatten)]
    step: Step,
    #[serde(flatten)]
    missing: Missing,
}

impl Detail {
    pub fn of(task: Task) -> Self {
        let shown = task.steps.saturating_sub(STEPS_SHOWN) + 1..=task.steps;
        let history = Vec::from_iter(shown.filter_map(|number| history::step(&task, number)));
        let submission = task.submitted_in().and_then(|number| history::step(&task, number));
        let review = task.review_step.and_then(|number| history::step(&task, number));
        // A write that answers with a submission has just checked its evidence.
        let submission = submission.map(|step| Submission { step, missing: Missing::default() });
        let removed_dependencies =
            task.depends_on.iter().copied().filter(|id| !TASKS.contains(id)).collect();
        Self {
            task,
            removed_dependencies,
            submission,
            review,
            history,
            subtasks: Vec::new(),
            discussion: Discussion::default(),
        }
    }

    /// Adds what an agent that is new to the task needs: its subtasks and its discussion.
    pub fn with_context(self) -> Result<Self> {
        let subtasks = subtasks::of(self.task.id).take(SUBTASKS_SHOWN)?.into_iter();
        let subtasks = subtasks.map(without_lapsed_claim);
        let subtasks = subtasks.map(|Task { id, title, status, .. }| Subtask { id, title, status });
        Ok(Self { subtasks: subtasks.collect(), discussion: Discussion::of(self.task.id)?, ..self })
    }
}

/// A read cannot end a lease whose timer is late, so it shows the task as it will be.
pub fn without_lapsed_claim(mut task: Task) -> Task {
    if task.lapsed_at().is_some() {
        let stalls = claims::count_attempt(&mut task);
        task.status = if stalls { Status::Stalled } else { Status::Open };
        task.ready = !stalls && task.blocked_by.is_empty();
        (task.claimant_id, task.lease_expires_at) = (None, None);
    }
    task
}

/// Read a task with its submission, review, history, subtasks and discussion.
#[operation("GET /api/tasks/{id}", tool)]
pub fn get_task(Id { id }: Id) -> Result<WithMeta<Detail, Participants>> {
    let mut detail = Detail::of(without_lapsed_claim(TASKS.require(id)?));
    if let Some(submission) = &mut detail.submission {
        submission.missing = evidence::missing(&submission.step)?;
    }
    let participants = Participants::of(&detail.task);
    Ok(WithMeta(detail.with_context()?, participants))
}

/// List every step of a task, newest first.
#[operation("GET /api/tasks/{id}/history", tool)]
pub fn list_task_history(Id { id }: Id, paging: Paging) -> Result<Page<Step>> {
    let task = TASKS.require(id)?;
    let newest = match paging.cursor.map(|cursor| cursor.parse()) {
        None => task.steps,
        Some(Ok(number)) if (1..task.steps).contains(&number) => number,
        Some(_) => refuse!(INVALID_REQUEST, "`cursor` must be a `next_cursor` of this history."),
    };
    let left = newest.saturating_sub(paging.limit.into());
    let steps = (left + 1..=newest).rev().filter_map(|number| history::step(&task, number));
    Ok(Page::new(steps.collect(), (left > 0).then(|| left.to_string())))
}
