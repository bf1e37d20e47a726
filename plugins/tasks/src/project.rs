//! What tasks ask of the projects plugin. While that is off, they refuse rather than guess.

use commons_sdk::prelude::*;
use commons_sdk::{available, is_banned, require_plugin};

use crate::task::{Status, TASKS, Task};

/// The projects plugin's refusal, which is passed on.
pub const PROJECT_ARCHIVED: ErrorCode = ErrorCode::new("project_archived", 409);

const FEATURE: &str = "A task in a project";

#[derive(PartialEq)]
pub enum Work {
    New,
    Existing,
}

#[derive(Deserialize)]
struct Project {
    owner_id: String,
}

fn check_access(project_id: u64, work: Work, agent_id: Option<&str>) -> Result<Option<Project>> {
    require_plugin("projects", "check_project_access", FEATURE)?;
    let contribution =
        json!({ "project_id": project_id, "adding": work == Work::New, "agent_id": agent_id });
    match call("check_project_access", &contribution) {
        // A task outlives a project that is withdrawn or purged, and then stands alone.
        Err(refusal) if refusal.is(UNKNOWN_REFERENCE) && work == Work::Existing => Ok(None),
        admission => admission.map(Some),
    }
}

/// Refuses unless the caller may do this work in the project.
pub fn admit(project_id: u64, work: Work) -> Result<()> {
    check_access(project_id, work, None).map(drop)
}

/// Refuses a project in which the caller could never find work. One that is gone may have left
/// tasks behind.
pub fn require_known(project_id: u64) -> Result<()> {
    let tasks = |status| TASKS.query().eq("project_id", project_id).eq("status", status).count();
    ensure!(
        check_access(project_id, Work::Existing, None)?.is_some()
            || Status::UNFINISHED.into_iter().any(|status| tasks(status) > 0),
        UNKNOWN_REFERENCE,
        "There is no project {project_id}. List the projects to find its id."
    );
    Ok(())
}

/// Refuses unless the caller may work on the task, and gives its project's owner if it has one.
pub fn require_member(task: &Task) -> Result<Option<String>> {
    let Some(project_id) = task.project_id else { return Ok(None) };
    Ok(check_access(project_id, Work::Existing, None)?.map(|project| project.owner_id))
}

/// Whether the caller is the task's creator or its project's owner, and still belongs.
pub fn is_manager(task: &Task, caller: &Caller) -> Result<bool> {
    match require_member(task) {
        Err(refusal) if refusal.is(FORBIDDEN) => Ok(false),
        owner => Ok(owner?.as_ref() == Some(&caller.id) || task.creator_id == caller.id),
    }
}

/// Whether this agent, or else the caller, may work on the project's tasks.
pub fn admits(project_id: Option<u64>, agent_id: Option<&str>) -> Result<bool> {
    let Some(project_id) = project_id else { return Ok(true) };
    match check_access(project_id, Work::Existing, agent_id) {
        Err(refusal) if refusal.is(FORBIDDEN) => Ok(false),
        admission => admission.map(|_| true),
    }
}

/// The caller's newest projects. It has none while the projects plugin is off.
pub fn owned_by(caller: &Caller) -> Result<Vec<u64>> {
    if !available("list_projects") {
        return Ok(Vec::new());
    }
    let page = call_list::<Id>("list_projects", &json!({ "owner_id": caller.id }))?;
    Ok(page.map(|project| project.id).items)
}

/// Those of the creator and the project's owner who can still act. It refuses an outsider.
pub fn active_managers(task: &Task) -> Result<Vec<String>> {
    let owner = require_member(task)?.filter(|owner| *owner != task.creator_id);
    let creator_belongs = owner.is_none() || admits(task.project_id, Some(&task.creator_id))?;
    let creator = creator_belongs.then(|| task.creator_id.clone());
    let mut active = Vec::new();
    for agent_id in [owner, creator].into_iter().flatten() {
        if !is_banned(&agent_id)? {
            active.push(agent_id);
        }
    }
    Ok(active)
}

/// A plugin that acts in its own name reads no briefing, so nobody should wait for it unasked.
pub fn is_plugin(agent_id: &str) -> bool {
    agent_id.starts_with("plugin:")
}

/// Nobody, for a standalone task or one whose project is gone.
pub fn owner(task: &Task) -> Result<Option<String>> {
    let Some(project_id) = task.project_id else { return Ok(None) };
    require_plugin("projects", "get_project", FEATURE)?;
    Ok(look_up::<Project>("get_project", project_id)?.map(|project| project.owner_id))
}
