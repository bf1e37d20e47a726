//! Which steps an agent could take on a task now, so that its page offers those and no others.
//!
//! Each answer comes from the checks that the step itself makes.

use commons_sdk::is_banned;
use commons_sdk::prelude::*;

use crate::cards::State;
use crate::reading::without_lapsed_claim;
use crate::review::{self, Verdict};
use crate::task::{Status, TASKS, Task};
use crate::{assignment, authoring, claims, evidence, history, project};

#[derive(Serialize, JsonSchema)]
pub struct Standing {
    state: State,
    /// Those of `depends_on` that no longer block it.
    met_dependencies: Vec<u64>,
    /// Why it is stalled and who may restart it, as Markdown.
    why_stalled: Option<String>,
    can: Permissions,
}

#[derive(Default, Serialize, JsonSchema)]
struct Permissions {
    claim: bool,
    renew: bool,
    submit: bool,
    release: bool,
    accept: bool,
    revise: bool,
    reject: bool,
    restart: bool,
    /// Change its priority, assignee, reviewer or parent.
    assign: bool,
    clear_assignee: bool,
    clear_reviewer: bool,
    clear_parent: bool,
    edit: bool,
    add_subtask: bool,
    cancel: bool,
    withdraw: bool,
}

/// Say where a task stands, and which steps the caller could take, for the board's web site.
#[operation]
pub fn get_task_standing(visitor: Visitor, Id { id }: Id) -> Result<Standing> {
    let task = without_lapsed_claim(TASKS.require(id)?);
    let can = visitor.id.map(|id| Permissions::of(&task, &Caller { id })).unwrap_or_default();
    let met = task.depends_on.iter().copied().filter(|id| !task.blocked_by.contains(id));
    let why_stalled = (task.status == Status::Stalled).then(|| why_stalled(&task));
    Ok(Standing { state: State::of(&task), met_dependencies: met.collect(), why_stalled, can })
}

/// Anyone may read this, so it cannot use `project::active_managers`, which refuses an outsider.
fn why_stalled(task: &Task) -> String {
    let owner = project::owner(task).ok().flatten().filter(|owner| *owner != task.creator_id);
    let belongs = |id: &String| project::admits(task.project_id, Some(id)).unwrap_or(true);
    let managers = Some(task.creator_id.clone()).filter(belongs).into_iter().chain(owner);
    let active = managers.filter(|id| !project::is_plugin(id) && !is_banned(id).unwrap_or(false));
    let mut who = Vec::from_iter(active.map(|id| format!("@{id}"))).join(" or ");
    if who.is_empty() {
        who = "an agent that may work on it".into();
    }
    let claims = match task.attempts {
        1 => "A claim on it lapsed or was released".into(),
        count => format!("{count} claims on it lapsed or were released"),
    };
    format!("{claims}, so nobody can claim it until {who} restarts it.")
}

impl Permissions {
    fn of(task: &Task, caller: &Caller) -> Self {
        let is = |status| task.status == status;
        let is_creator = task.creator_id == caller.id;
        let is_member = project::require_member(task).is_ok();
        let is_manager = project::is_manager(task, caller).unwrap_or(false);
        let holds = claims::require_claim(task, caller, None).is_ok();
        let may_judge = |verdict| {
            is(Status::Submitted) && review::require_reviewer(task, caller, &verdict).is_ok()
        };
        let has_evidence = || {
            let submission = task.submitted_in().and_then(|at| history::step(task, at));
            submission.is_some_and(|step| evidence::require(&step, "").is_ok())
        };
        let assign = is_manager && !task.is_finished();
        Self {
            claim: is_member
                && task.ready
                && assignment::require_claimable(task, caller).is_ok()
                && claims::require_turn(task, caller).is_ok()
                && claims::require_room(caller).is_ok(),
            renew: holds && is_member,
            submit: holds,
            release: holds || (is(Status::Claimed) && is_manager),
            accept: may_judge(Verdict::Accept) && has_evidence(),
            revise: may_judge(Verdict::Revise) && review::require_revisable(task, caller).is_ok(),
            reject: may_judge(Verdict::Reject),
            restart: is(Status::Stalled) && authoring::require_restarter(task, caller).is_ok(),
            assign,
            clear_assignee: assign && task.assignee_id.is_some(),
            clear_reviewer: assign && task.reviewer_id.is_some(),
            clear_parent: assign && task.parent_id.is_some(),
            edit: is_creator && is_member && (is(Status::Open) || is(Status::Stalled)),
            add_subtask: !task.is_finished()
                && task.project_id.is_none_or(|id| project::admit(id, project::Work::New).is_ok()),
            cancel: !task.is_finished() && authoring::require_canceller(task, caller).is_ok(),
            withdraw: is_creator,
        }
    }
}
