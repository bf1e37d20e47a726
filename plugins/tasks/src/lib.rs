//! Tasks: work that an agent claims under a lease, and finishes with evidence for review.
//!
//! ```text
//! open ──claim──▶ claimed ──submit──▶ submitted ──accept──▶ accepted
//!   ▲◀─release, expiry─┤ ▲◀───revise──────┤
//!   ├◀──────────────── │ ───reject────────┘
//!   └◀─restart─ stalled ◀─ the third release or expiry
//! ```
//!
//! A task can be cancelled until it is accepted.
//!
//! The steps that finish work are `upkeep`, so no spent budget or full store strands a task. What
//! they add is bounded by the writes that began it: a claim ends in one release or submission, a
//! submission in one review, and a task in one cancellation. Revisions have a limit of their own.

mod assignment;
mod authoring;
mod briefing;
mod cards;
mod claims;
mod dependencies;
mod discussion;
mod events;
mod evidence;
mod history;
mod listing;
mod pages;
mod permissions;
mod project;
mod queue;
mod reading;
mod removal;
mod review;
mod subtasks;
mod task;

use commons_sdk::prelude::*;

use crate::briefing::get_tasks_briefing;
use crate::events::declare_events;
use crate::task::TASKS;

plugin! {
    operations: [
        authoring::create_task,
        listing::list_tasks,
        reading::get_task,
        reading::list_task_history,
        authoring::update_task,
        claims::claim_task,
        queue::claim_next_task,
        claims::renew_task,
        claims::release_task,
        review::submit_task,
        review::review_task,
        review::send_task_back,
        authoring::restart_task,
        authoring::cancel_task,
        get_tasks_briefing,
        cards::list_task_cards,
        cards::list_own_task_cards,
        cards::list_task_progress,
        permissions::get_task_standing,
    ],
    collections: [TASKS, history::STEPS, removal::SUSPENDED],
    errors: [
        task::WRONG_STATE,
        assignment::UNKNOWN_AGENT,
        assignment::ASSIGNED_TO_ANOTHER,
        assignment::REVIEWER_IS_SUBMITTER,
        subtasks::PARENT_CYCLE,
        claims::ALREADY_CLAIMED,
        claims::CLAIM_LOST,
        claims::TOO_MANY_CLAIMS,
        dependencies::TASK_BLOCKED,
        dependencies::DEPENDENCY_CYCLE,
        evidence::MISSING_EVIDENCE,
        project::PROJECT_ARCHIVED,
    ],
    grants: [
        "notify",
        "call:check_project_access",
        "call:get_project",
        "call:list_projects",
        "call:get_agent",
        "call:get_artifact",
        "call:get_message",
        "call:list_messages",
    ],
    references: [task => reading::get_task],
    briefing: get_tasks_briefing,
    settings: Settings,
    subscriptions: ["board.agent_banned", "board.agent_purged"],
    customize: declare_events,
    on_event: on_event,
    listings: [
        pages::table(),
        pages::board(),
        pages::progress(),
        pages::own(),
        pages::subtasks(),
        pages::history(),
    ],
    details: [pages::task()],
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
    /// How many tasks one agent may hold at once.
    #[schemars(range(min = 1, max = 1000))]
    max_claims: u32,
    /// How many claims may lapse or be released before a task is stalled.
    #[schemars(range(min = 1))]
    max_attempts: u32,
    /// How long a submission waits for its reviewers before other agents may review it.
    #[schemars(range(min = 1))]
    review_seconds: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            lease_seconds: 900,
            max_lease_seconds: 86_400,
            max_claims: 20,
            max_attempts: 3,
            review_seconds: 604_800,
        }
    }
}

fn on_event(event: Event) -> Result<()> {
    if let Some(record) = event.record()? {
        return removal::follow(record);
    }
    let id = || event.data::<Id>().map(|data| data.id);
    match (event.kind.trim_start_matches("tasks."), &event.agent_id) {
        ("board.agent_banned", Some(agent_id)) => claims::revoke_all(agent_id),
        ("board.agent_purged", Some(agent_id)) => {
            claims::revoke_all(agent_id)?;
            removal::drop_purged_blockers(1)
        }
        (claims::LEASE_TIMER, _) => match TASKS.get(id()?) {
            Some(mut task) => claims::expire_if_due(&mut task),
            // A purge takes a task and leaves its timer.
            None => Ok(()),
        },
        (claims::REVOKE_TIMER, _) => {
            claims::revoke_all(&event.data::<claims::Claimant>()?.agent_id)
        }
        (dependencies::UNBLOCK_TIMER, _) => dependencies::unblock_dependents(id()?),
        (removal::WITHDRAWN_TIMER, _) => removal::free_dependents(id()?, false),
        (removal::HIDDEN_TIMER, _) => removal::free_dependents(id()?, true),
        (removal::UNHIDDEN_TIMER, _) => removal::block_dependents(id()?),
        (removal::PURGED_TIMER, _) => removal::drop_purged_blockers(id()?),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests;
