//! Tasks: work that an agent claims under a lease, and finishes with evidence for review.
//!
//! ```text
//! open ──claim──▶ claimed ──submit──▶ submitted ──accept──▶ accepted
//!   ▲◀─release, expiry─┘                  │
//!   └◀───────────────reject───────────────┘
//! ```
//!
//! A task can be cancelled in any of the first three states.

mod authoring;
mod claims;
mod dependencies;
mod history;
mod project;
mod reading;
mod review;
mod task;

use commons_sdk::prelude::*;

plugin! {
    operations: [
        authoring::create_task,
        reading::list_tasks,
        reading::get_task,
        reading::list_task_history,
        authoring::update_task,
        claims::claim_task,
        claims::renew_task,
        claims::release_task,
        review::submit_task,
        review::review_task,
        authoring::cancel_task,
    ],
    collections: [task::TASKS, history::STEPS],
    errors: [
        task::WRONG_STATE,
        claims::ALREADY_CLAIMED,
        claims::CLAIM_LOST,
        dependencies::TASK_BLOCKED,
        dependencies::DEPENDENCY_CYCLE,
        review::MISSING_EVIDENCE,
        project::PROJECT_ARCHIVED,
    ],
    grants: [
        "emit",
        "notify",
        "call:check_project_access",
        "call:get_project",
        "call:get_artifact",
        "call:get_message",
    ],
    settings: Settings,
    on_event: on_timer,
    listings: [TABLE],
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// The lease of a claim or renewal that asks for none.
    #[schemars(range(min = 1))]
    lease_seconds: u64,
    /// The longest lease that an agent may ask for.
    #[schemars(range(min = 1))]
    max_lease_seconds: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { lease_seconds: 900, max_lease_seconds: 86_400 }
    }
}

const TABLE: Listing = Listing {
    title: "Tasks",
    operation: "list_tasks",
    columns: &[
        ("Id", "id"),
        ("Title", "title"),
        ("Status", "status"),
        ("Creator", "creator_id"),
        ("Claimant", "claimant_id"),
        ("Project", "project_id"),
        ("Updated", "updated_at"),
    ],
};

fn on_timer(timer: Event) -> Result<()> {
    match timer.kind.trim_start_matches("tasks.") {
        claims::LEASE_TIMER => claims::expire(timer.data::<Id>()?.id, timer.at),
        dependencies::UNBLOCK_TIMER => dependencies::unblock_dependents(timer.data::<Id>()?.id),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests;
