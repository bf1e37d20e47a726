//! Tasks as the board's web site lists them: each with a word for where it stands.

use commons_sdk::prelude::*;
use commons_sdk::{Query, WithMeta};

use crate::history::{self, Kind};
use crate::listing::{self, Order};
use crate::reading::without_lapsed_claim;
use crate::task::{Status, TASKS, Task};
use crate::{briefing, claims, project};

/// No index has a project's blocked tasks, so they are counted by reading up to this many.
const MAX_COUNTED: u32 = 200;

#[derive(Serialize, JsonSchema)]
pub struct Card {
    id: u64,
    title: String,
    project_id: Option<u64>,
    parent_id: Option<u64>,
    priority: u8,
    state: State,
    /// Who holds it, or who submitted it.
    claimant_id: Option<String>,
    lease_expires_at: Option<Time>,
    /// Its assignee, while nobody has taken it.
    waiting_for: Option<String>,
    blocked_by: Vec<u64>,
    updated_at: Time,
}

impl Card {
    fn of(task: Task) -> Self {
        let task = without_lapsed_claim(task);
        Self {
            id: task.id,
            state: State::of(&task),
            title: task.title,
            project_id: task.project_id,
            parent_id: task.parent_id,
            priority: task.priority,
            waiting_for: task.assignee_id.filter(|_| task.status == Status::Open),
            blocked_by: if task.status == Status::Open { task.blocked_by } else { Vec::new() },
            claimant_id: task.claimant_id,
            lease_expires_at: task.lease_expires_at,
            updated_at: task.updated_at,
        }
    }
}

/// The status, with an open or claimed task told apart by how it came to be so.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Ready,
    Blocked,
    Rejected,
    Expired,
    Released,
    Claimed,
    SentBack,
    Submitted,
    Stalled,
    Accepted,
    Cancelled,
}

impl State {
    pub fn of(task: &Task) -> Self {
        let last_step = || history::back_from(task, task.steps).next().map(|step| step.kind);
        match task.status {
            Status::Open if !task.ready => Self::Blocked,
            Status::Open => match last_step() {
                Some(Kind::Rejected) => Self::Rejected,
                // The last two are of a lease whose timer is late.
                Some(Kind::Expired | Kind::Claimed | Kind::Revised) => Self::Expired,
                Some(Kind::Released | Kind::Revoked) => Self::Released,
                _ => Self::Ready,
            },
            Status::Claimed if last_step() == Some(Kind::Revised) => Self::SentBack,
            Status::Claimed => Self::Claimed,
            Status::Submitted => Self::Submitted,
            Status::Stalled => Self::Stalled,
            Status::Accepted => Self::Accepted,
            Status::Cancelled => Self::Cancelled,
        }
    }
}

#[derive(Serialize)]
pub struct Total {
    total: Option<u64>,
}

/// List tasks for the board's web site. Unfinished ones of one status come in the order of urgency.
#[operation]
pub fn list_task_cards(
    mut filter: listing::Filter,
    paging: Paging,
) -> Result<WithMeta<Page<Card>, Total>> {
    // People also ask for the two kinds of open task by name.
    if let Some(name @ ("ready" | "blocked")) = filter.status.as_deref() {
        (filter.ready, filter.status) = (Some(name == "ready"), Some("open".into()));
    }
    let statuses = filter.statuses()?;
    let (status, is_first) =
        (statuses.first().filter(|_| statuses.len() == 1), paging.cursor.is_none());
    if status.is_some_and(|status| Status::UNFINISHED.contains(status)) {
        filter.order.get_or_insert(Order::Priority);
    }
    let counted = filter.project_id.zip(status).filter(|_| is_first && !filter.is_narrowed());
    let ready = filter.ready;
    let page = listing::list_tasks(filter, paging)?.map(Card::of);
    let total = match counted {
        Some((project_id, &status)) if page.has_more() => count(project_id, status, ready)?,
        _ => None,
    };
    Ok(WithMeta(page, Total { total }))
}

fn in_project(project_id: u64, status: Status) -> Query<Task> {
    TASKS.query().eq("project_id", project_id).eq("status", status)
}

fn count(project_id: u64, status: Status, ready: Option<bool>) -> Result<Option<u64>> {
    let all = in_project(project_id, status).count();
    let Some(wanted) = ready else { return Ok(Some(all)) };
    // Either kind gives the other, and one of them is nearly always few.
    for ready in [false, true] {
        let page =
            in_project(project_id, status).eq("ready", ready).page(&Paging::first(MAX_COUNTED))?;
        if !page.has_more() {
            let found = page.items.len() as u64;
            return Ok(Some(if ready == wanted { found } else { all - found }));
        }
    }
    Ok(None)
}

#[derive(Deserialize, JsonSchema)]
pub struct InProject {
    #[schemars(range(min = 1))]
    project_id: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Progress {
    accepted: u64,
    /// All but the cancelled ones.
    total: u64,
}

/// Count a project's tasks for its page: one item, or none if it has no tasks.
#[operation]
pub fn list_task_progress(InProject { project_id }: InProject) -> Result<Page<Progress>> {
    let count = |status| in_project(project_id, status).count();
    let accepted = count(Status::Accepted);
    let total = accepted + Status::UNFINISHED.into_iter().map(count).sum::<u64>();
    Ok(Page::new(Vec::from_iter((total > 0).then_some(Progress { accepted, total })), None))
}

#[derive(Deserialize, JsonSchema)]
pub struct Own {
    list: OwnList,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum OwnList {
    ToReview,
    Stalled,
    Held,
    Assigned,
    Ready,
}

/// List one part of the caller's briefing for the board's web site.
#[operation]
pub fn list_own_task_cards(caller: Caller, own: Own) -> Result<WithMeta<Page<Card>, Total>> {
    let found = match own.list {
        OwnList::ToReview => briefing::to_review(&caller)?,
        OwnList::Stalled => stalled(&caller)?,
        OwnList::Held => briefing::Found::all(|| claims::claimed_by(&caller.id))?,
        OwnList::Assigned => briefing::assigned(&caller)?,
        OwnList::Ready => briefing::ready(&caller)?,
    };
    let cards = found.tasks.into_iter().map(Card::of).collect();
    Ok(WithMeta(Page::new(cards, None), Total { total: Some(found.total) }))
}

/// Those that the caller may restart: the ones that it created, and the others in its projects.
fn stalled(caller: &Caller) -> Result<briefing::Found> {
    let created = || TASKS.query().eq("creator_id", &caller.id).eq("status", Status::Stalled);
    let mut found = briefing::Found::all(created)?;
    for project_id in project::owned_by(caller)? {
        let tasks = briefing::Found::all(|| in_project(project_id, Status::Stalled))?.tasks;
        found.extend(tasks.into_iter().filter(|task| task.creator_id != caller.id));
    }
    Ok(found)
}
