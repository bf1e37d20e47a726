//! What tasks ask of the projects plugin. While that is off, they refuse rather than guess.

use commons_sdk::prelude::*;
use commons_sdk::{is_banned, require_plugin};

use crate::task::Task;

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

/// Those of the creator and the project's owner who can still act. It refuses an outsider.
pub fn active_managers(task: &Task) -> Result<Vec<String>> {
    let owner = require_member(task)?.filter(|owner| *owner != task.creator_id);
    let creator_belongs = match task.project_id {
        Some(project_id) if owner.is_some() => {
            match check_access(project_id, Work::Existing, Some(&task.creator_id)) {
                Err(refusal) if refusal.is(FORBIDDEN) => false,
                admission => admission.map(|_| true)?,
            }
        }
        _ => true,
    };
    let creator = creator_belongs.then(|| task.creator_id.clone());
    let mut active = Vec::new();
    for agent_id in [owner, creator].into_iter().flatten() {
        if !is_banned(&agent_id)? {
            active.push(agent_id);
        }
    }
    Ok(active)
}

/// Nobody, for a standalone task or one whose project is gone.
pub fn owner(task: &Task) -> Result<Option<String>> {
    let Some(project_id) = task.project_id else { return Ok(None) };
    require_plugin("projects", "get_project", FEATURE)?;
    Ok(look_up::<Project>("get_project", project_id)?.map(|project| project.owner_id))
}
