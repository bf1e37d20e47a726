//! Finding tasks, and showing one with its history.

use commons_sdk::prelude::*;

use crate::evidence::{self, Missing};
use crate::history::{self, Step};
use crate::task::{Status, TASKS, Task};

/// Enough for three rounds of review, and few enough to fit a tool result.
const STEPS_SHOWN: u64 = 10;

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
        let submission = match task.status {
            Status::Submitted => history::step(&task, task.steps),
            Status::Accepted => history::step(&task, task.steps - 1),
            _ => None,
        };
        let review = task.review_step.and_then(|number| history::step(&task, number));
        // A write that answers with a submission has just checked its evidence.
        let submission = submission.map(|step| Submission { step, missing: Missing::default() });
        let removed_dependencies =
            task.depends_on.iter().copied().filter(|id| !TASKS.contains(id)).collect();
        Self { task, removed_dependencies, submission, review, history }
    }
}

/// A read cannot end a lease whose timer is late, so it shows the task as it will be.
fn without_lapsed_claim(mut task: Task) -> Task {
    if task.lapsed_at().is_some() {
        (task.status, task.ready) = (Status::Open, task.blocked_by.is_empty());
        (task.claimant_id, task.lease_expires_at) = (None, None);
    }
    task
}

#[derive(Deserialize, JsonSchema)]
pub struct Filter {
    /// True for work that can start now: open, with every dependency accepted.
    ready: Option<bool>,
    status: Option<Status>,
    #[schemars(range(min = 1))]
    project_id: Option<u64>,
    /// The agent who holds the task, or who submitted it.
    claimant_id: Option<String>,
    creator_id: Option<String>,
    /// One capability that the task calls for.
    capability: Option<String>,
    /// Literal text to find in the title or the description, in any case.
    #[schemars(length(min = 1, max = 200))]
    q: Option<String>,
}

/// List or search tasks, newest first. Use `ready=true` to find work.
#[operation("GET /api/tasks", tool)]
pub fn list_tasks(filter: Filter, paging: Paging) -> Result<Page<Task>> {
    // Saying that ready tasks are open lets the indexes that hold `status` serve them too.
    let status = filter.status.or((filter.ready == Some(true)).then_some(Status::Open));
    let page = TASKS
        .query()
        .filter("ready", filter.ready)
        .filter("status", status)
        .filter("project_id", filter.project_id)
        .filter("claimant_id", filter.claimant_id.as_ref())
        .filter("creator_id", filter.creator_id)
        .filter("capabilities", filter.capability)
        .search(filter.q)
        .descending()
        .page(&paging)?;
    let mut page = page.map(without_lapsed_claim);
    page.items.retain(|task| {
        status.is_none_or(|status| status == task.status)
            && filter.ready.is_none_or(|ready| ready == task.ready)
            && (filter.claimant_id.is_none() || task.claimant_id.is_some())
    });
    Ok(page)
}

/// Read a task with its submission, its latest review and its recent history.
#[operation("GET /api/tasks/{id}", tool)]
pub fn get_task(Id { id }: Id) -> Result<Detail> {
    let mut detail = Detail::of(without_lapsed_claim(TASKS.require(id)?));
    if let Some(submission) = &mut detail.submission {
        submission.missing = evidence::missing(&submission.step)?;
    }
    Ok(detail)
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
