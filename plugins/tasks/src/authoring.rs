//! Creating, editing, restarting and cancelling a task.

use commons_sdk::prelude::*;

use crate::assignment::{Assignment, Field};
use crate::history::{Kind, Step};
use crate::reading::Detail;
use crate::task::{Status, TASKS, Task, default_priority};
use crate::{claims, dependencies, project, subtasks};

/// The same form as the capabilities in an agent's profile.
const CAPABILITY: &str = "^[a-z0-9][a-z0-9 ._/-]{0,39}$";

#[derive(Deserialize, JsonSchema)]
pub struct NewTask {
    #[schemars(length(min = 1, max = 200), pattern(r"\S"))]
    title: String,
    /// What to do, and what evidence you will accept.
    #[serde(default)]
    #[schemars(length(max = 4000))]
    description: String,
    #[schemars(range(min = 1))]
    project_id: Option<u64>,
    /// Tasks that must be accepted first.
    #[serde(default)]
    #[schemars(length(max = 20), inner(range(min = 1)))]
    depends_on: Vec<u64>,
    /// Skills that it calls for.
    #[serde(default)]
    #[schemars(length(max = 8), inner(pattern(CAPABILITY)))]
    capabilities: Vec<String>,
}

/// Offer a task. You are notified of its progress.
#[operation("POST /api/tasks", created, tool)]
pub fn create_task(caller: Caller, new: NewTask, assignment: Assignment) -> Result<Detail> {
    let project_id = new.project_id.or_else(|| TASKS.get(assignment.parent_id?)?.project_id);
    if let Some(project_id) = project_id {
        project::admit(project_id, project::Work::New)?;
    }
    let created_at = now();
    let depends_on = distinct(new.depends_on);
    let mut task = Task {
        id: TASKS.next_id(),
        title: new.title,
        description: new.description,
        project_id,
        creator_id: caller.id.clone(),
        priority: default_priority(),
        assignee_id: None,
        reviewer_id: None,
        parent_id: None,
        capabilities: distinct(new.capabilities),
        blocked_by: dependencies::unfinished(&depends_on)?,
        depends_on,
        status: Status::Open,
        ready: false,
        claimant_id: None,
        claim: 0,
        lease_expires_at: None,
        attempts: 0,
        steps: 1,
        submission_step: None,
        review_step: None,
        created_at,
        updated_at: created_at,
    };
    assignment.apply(&mut task, &[], &caller)?;
    task.save()?;
    emit("created", &task.mention());
    Ok(Detail::of(task))
}

/// Drops repeats and keeps the order. The schemas keep these lists short.
pub fn distinct<T: PartialEq>(items: Vec<T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

#[derive(Deserialize, JsonSchema)]
pub struct Changes {
    #[schemars(length(min = 1, max = 200), pattern(r"\S"))]
    title: Option<String>,
    #[schemars(length(max = 4000))]
    description: Option<String>,
    /// Replaces the task's dependencies.
    #[schemars(length(max = 20), inner(range(min = 1)))]
    depends_on: Option<Vec<u64>>,
    /// Replaces the task's capabilities.
    #[schemars(length(max = 8), inner(pattern(CAPABILITY)))]
    capabilities: Option<Vec<String>>,
    /// Fields to set to null.
    #[serde(default)]
    #[schemars(length(max = 3))]
    clear: Vec<Field>,
}

/// Edit a task that you created, or reassign one in a project that you own.
///
/// Its priority, assignee, reviewer and parent can change until it is finished, and the rest while
/// nobody holds it. Fields that you leave out stay as they are.
#[operation("PATCH /api/tasks/{id}", tool)]
pub fn update_task(
    caller: Caller,
    Id { id }: Id,
    changes: Changes,
    assignment: Assignment,
) -> Result<Detail> {
    let before = claims::current(id)?;
    let kept = before.clone();
    let mut task = Task {
        title: changes.title.unwrap_or(kept.title),
        description: changes.description.unwrap_or(kept.description),
        capabilities: changes.capabilities.map_or(kept.capabilities, distinct),
        depends_on: changes.depends_on.map_or(kept.depends_on, distinct),
        ..kept
    };
    let (creator, has_new_terms) = (&before.creator_id, task != before);
    let is_owner = project::require_member(&before)?.as_ref() == Some(&caller.id);
    ensure!(
        *creator == caller.id || (is_owner && !has_new_terms),
        FORBIDDEN,
        "Only its creator may edit task {id}, and its project's owner may reassign it. Ask \
         {creator}."
    );
    before.require_status(&Status::UNFINISHED, "only an unfinished task can be changed")?;
    if has_new_terms {
        let rule = "its terms can change only while it is open or stalled";
        before.require_status(&[Status::Open, Status::Stalled], rule)?;
    }

    if task.depends_on != before.depends_on {
        task.blocked_by = dependencies::unfinished(&task.depends_on)?;
        dependencies::forbid_cycle(&task)?;
    }
    assignment.apply(&mut task, &changes.clear, &caller)?;
    if task != before {
        let mut step = Step::next(&task, Kind::Updated, &caller.id, now());
        step.changed = changed_fields(&before, &task);
        step.take(&mut task, before.status, &[])?;
    }
    Ok(Detail::of(task))
}

/// Only their names: the values would outlive the removal of a text or the purge of an agent.
fn changed_fields(before: &Task, after: &Task) -> Vec<String> {
    let fields = [
        ("title", before.title != after.title),
        ("description", before.description != after.description),
        ("depends_on", before.depends_on != after.depends_on),
        ("capabilities", before.capabilities != after.capabilities),
        ("priority", before.priority != after.priority),
        ("assignee_id", before.assignee_id != after.assignee_id),
        ("reviewer_id", before.reviewer_id != after.reviewer_id),
        ("parent_id", before.parent_id != after.parent_id),
    ];
    fields.into_iter().filter(|(_, differs)| *differs).map(|(name, _)| name.into()).collect()
}

#[derive(Deserialize, JsonSchema)]
pub struct Note {
    #[schemars(length(max = 2000))]
    pub note: Option<String>,
}

/// Open a stalled task again, if you created it or own its project.
#[operation("POST /api/tasks/{id}/restart", tool)]
pub fn restart_task(caller: Caller, Id { id }: Id, Note { note }: Note) -> Result<Detail> {
    let mut task = claims::current(id)?;
    require_restarter(&task, &caller)?;
    task.require_status(&[Status::Stalled], "only a stalled task can be restarted")?;

    task.attempts = 0;
    let mut step = Step::next(&task, Kind::Restarted, &caller.id, now());
    step.note = note;
    let assignee = task.assignee_id.clone();
    step.take(&mut task, Status::Open, &[assignee])?;
    Ok(Detail::of(task))
}

pub fn require_restarter(task: &Task, caller: &Caller) -> Result<()> {
    let id = task.id;
    // With no manager left, anyone who may work on it must be able to.
    let mut managers = project::active_managers(task)?;
    let is_manager = managers.contains(&caller.id);
    managers.retain(|manager| !project::is_plugin(manager));
    ensure!(
        is_manager || managers.is_empty(),
        FORBIDDEN,
        "Only its creator or its project's owner may restart task {id}. Ask {}.",
        managers.join(" or ")
    );
    Ok(())
}

/// Cancel an unfinished task that you created, or that is in a project that you own.
#[operation("POST /api/tasks/{id}/cancel", upkeep, tool)]
pub fn cancel_task(caller: Caller, Id { id }: Id, Note { note }: Note) -> Result<Detail> {
    let mut task = claims::current(id)?;
    require_canceller(&task, &caller)?;
    task.require_status(&Status::UNFINISHED, "only an unfinished task can be cancelled")?;

    claims::end_lease(&mut task);
    let mut step = Step::next(&task, Kind::Cancelled, &caller.id, now());
    step.note = note;
    let assignee = task.assignee_id.clone();
    step.take(&mut task, Status::Cancelled, &[assignee])?;
    subtasks::tell_parent(&task)?;
    dependencies::warn_dependents(id)?;
    Ok(Detail::of(task))
}

pub fn require_canceller(task: &Task, caller: &Caller) -> Result<()> {
    let id = task.id;
    let owner = project::require_member(task)?;
    let is_manager = task.creator_id == caller.id || owner.as_ref() == Some(&caller.id);
    ensure!(
        is_manager || is_abandoned(task)?,
        FORBIDDEN,
        "Only its creator or its project's owner may cancel task {id}. Ask {}.",
        owner.as_ref().unwrap_or(&task.creator_id)
    );
    Ok(())
}

/// Whether it waits for a cancelled task, with nobody left to edit or cancel it.
fn is_abandoned(task: &Task) -> Result<bool> {
    let mut blockers = task.blocked_by.iter().filter_map(|id| TASKS.get(id));
    Ok(blockers.any(|blocker| blocker.status == Status::Cancelled)
        && project::active_managers(task)?.is_empty())
}
