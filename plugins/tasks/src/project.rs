//! What tasks ask of the projects plugin. While that is off, they refuse rather than guess.

use commons_sdk::prelude::*;
use commons_sdk::require_plugin;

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

/// Refuses unless the caller may do this work in the project.
pub fn admit(project_id: u64, work: Work) -> Result<()> {
    require_plugin("projects", "check_project_access", FEATURE)?;
    let contribution = json!({ "project_id": project_id, "adding": work == Work::New });
    match call::<Project>("check_project_access", &contribution) {
        // A task outlives its project if only the owner is purged, and then stands alone.
        Err(refusal) if refusal.is(UNKNOWN_REFERENCE) && work == Work::Existing => Ok(()),
        admission => admission.map(drop),
    }
}

/// Nobody, for a standalone task or one whose project was purged.
pub fn owner(task: &Task) -> Result<Option<String>> {
    let Some(project_id) = task.project_id else { return Ok(None) };
    require_plugin("projects", "get_project", FEATURE)?;
    Ok(look_up::<Project>("get_project", project_id)?.map(|project| project.owner_id))
}
