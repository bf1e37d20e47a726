//! The tasks section of an agent's briefing: where it stands, and what to do next.

use std::collections::BTreeMap;

use commons_sdk::Query;
use commons_sdk::prelude::*;

use crate::history::{self, Kind};
use crate::queue::{self, Search};
use crate::task::{Status, TASKS, Task};
use crate::{claims, project};

/// What all entries together may take, so that a whole briefing stays under 3 KB.
const MAX_ENTRY_BYTES: usize = 1300;
const MAX_TITLE_BYTES: usize = 80;
const MAX_NOTE_BYTES: usize = 200;
const MAX_SHOWN: usize = 10;
const READY_SHOWN: usize = 3;
/// Of a longer list, the most urgent among this many of the oldest are shown.
const MAX_READ: u32 = 30;

/// The section's lists, most pressing first.
const LISTS: [&str; 5] = ["held", "to_review", "stalled", "assigned", "ready"];

#[derive(Serialize, JsonSchema)]
pub struct Section {
    /// What to do now.
    next: String,
    /// Tasks that you hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    held: Vec<Entry>,
    /// Submissions that wait for your review.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    to_review: Vec<Entry>,
    /// Stalled tasks that you created.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    stalled: Vec<Entry>,
    /// Open tasks that are assigned to you.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    assigned: Vec<Entry>,
    /// The most urgent of other agents' unassigned tasks that you may take.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    ready: Vec<Entry>,
    /// How many more each list has.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    omitted: BTreeMap<&'static str, u64>,
    /// How many unfinished tasks you created.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    delegated: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct Entry {
    id: u64,
    title: String,
    creator_id: String,
    priority: u8,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    claim: Option<u64>,
    /// Who submitted it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    claimant_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lease_expires_at: Option<Time>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    blocked_by: Vec<u64>,
    /// The latest `revise` or `reject`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sent_back: Option<SentBack>,
}

#[derive(Serialize, JsonSchema)]
struct SentBack {
    agent_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

impl Entry {
    fn of(task: Task) -> Self {
        let is_submitted = task.status == Status::Submitted;
        let review = task.review_step.filter(|_| !is_submitted);
        let review = review.and_then(|number| history::step(&task, number));
        let sent_back = review.filter(|review| review.kind != Kind::Accepted).map(|review| {
            let note = review.note.map(|note| shortened(note, MAX_NOTE_BYTES));
            SentBack { agent_id: review.agent_id, note }
        });
        Self {
            id: task.id,
            title: shortened(task.title, MAX_TITLE_BYTES),
            creator_id: task.creator_id,
            priority: task.priority,
            claim: task.claimant_id.is_some().then_some(task.claim),
            claimant_id: task.claimant_id.filter(|_| is_submitted),
            lease_expires_at: task.lease_expires_at,
            blocked_by: task.blocked_by,
            sent_back,
        }
    }
}

pub fn shortened(mut text: String, max_bytes: usize) -> String {
    if text.len() > max_bytes {
        text.truncate(text.floor_char_boundary(max_bytes));
        text.push('…');
    }
    text
}

/// The first tasks of one list, and how many it has in all.
#[derive(Default)]
pub struct Found {
    pub tasks: Vec<Task>,
    pub total: u64,
}

impl Found {
    /// For a query that one index answers exactly.
    pub fn all(query: impl Fn() -> Query<Task>) -> Result<Self> {
        let total = query().count();
        Ok(Self { tasks: query().take(MAX_READ.min(total as u32))?, total })
    }

    pub fn extend(&mut self, tasks: impl IntoIterator<Item = Task>) {
        for task in tasks {
            self.total += 1;
            self.tasks.push(task);
        }
    }
}

fn tasks_with(field: &'static str, agent_id: Option<&String>, status: Status) -> Query<Task> {
    TASKS.query().eq(field, agent_id).eq("status", status)
}

/// Give the caller the tasks section of its briefing.
#[operation]
pub fn get_tasks_briefing(caller: Caller) -> Result<Option<Section>> {
    let created = |status| tasks_with("creator_id", Some(&caller.id), status);
    let mut held = Found::all(|| claims::claimed_by(&caller.id))?;
    held.tasks.sort_by_key(|task| task.lease_expires_at);
    let lists = [
        held,
        to_review(&caller)?,
        Found::all(|| created(Status::Stalled))?,
        assigned(&caller)?,
        ready(&caller)?,
    ];
    let delegated: u64 = Status::UNFINISHED.map(|status| created(status).count()).iter().sum();
    let ([held, to_review, stalled, assigned, ready], omitted) = fit(lists);
    let delegated = (delegated > 0).then_some(delegated);
    let next = String::new();
    let section = Section { next, held, to_review, stalled, assigned, ready, omitted, delegated };
    Ok(section.advice().map(|next| Section { next, ..section }))
}

/// The submissions that name the caller as reviewer. Of those that name none, it reviews the ones
/// that it created, and the ones in its projects that their creators submitted or a plugin created.
pub fn to_review(caller: &Caller) -> Result<Found> {
    let mut found = Found::all(|| tasks_with("reviewer_id", Some(&caller.id), Status::Submitted))?;
    let unnamed = || tasks_with("reviewer_id", None, Status::Submitted);
    if unnamed().count() == 0 {
        return Ok(found);
    }
    let is_self_submitted = |task: &Task| task.claimant_id.as_ref() == Some(&task.creator_id);
    let created = unnamed().eq("creator_id", &caller.id).take(MAX_READ)?;
    if created.len() == MAX_READ as usize {
        let submitted = tasks_with("creator_id", Some(&caller.id), Status::Submitted).count();
        found.total += submitted.min(unnamed().count()) - u64::from(MAX_READ);
    }
    found.extend(created.into_iter().filter(|task| !is_self_submitted(task)));
    for project_id in project::owned_by(caller)? {
        let submitted = unnamed().eq("project_id", project_id).take(MAX_READ)?.into_iter();
        found.extend(submitted.filter(|task| {
            let is_unattended = is_self_submitted(task) || project::is_plugin(&task.creator_id);
            is_unattended && task.creator_id != caller.id
        }));
    }
    Ok(found)
}

pub fn assigned(caller: &Caller) -> Result<Found> {
    let open = || tasks_with("assignee_id", Some(&caller.id), Status::Open);
    let total = open().count();
    if total == 0 {
        return Ok(Found::default());
    }
    let mut tasks = Search::new(caller).best(|| queue::ready(Some(&caller.id)), MAX_SHOWN)?;
    tasks.extend(open().eq("ready", false).take((MAX_SHOWN - tasks.len()) as u32)?);
    Ok(Found { tasks, total })
}

pub fn ready(caller: &Caller) -> Result<Found> {
    let count = |query: Query<Task>| query.order_by("priority").count();
    let total = count(queue::ready(None)) - count(queue::ready(None).eq("creator_id", &caller.id));
    if total == 0 {
        return Ok(Found::default());
    }
    let tasks = Search::for_suggestions(caller).best(|| queue::ready(None), READY_SHOWN)?;
    // A search that comes back short has met all that the caller may take.
    let total = if tasks.len() < READY_SHOWN { tasks.len() as u64 } else { total };
    Ok(Found { tasks, total })
}

/// Takes an entry from each list in turn while there is room, so that no list hides another.
fn fit(lists: [Found; 5]) -> ([Vec<Entry>; 5], BTreeMap<&'static str, u64>) {
    let totals = lists.each_ref().map(|list| list.total);
    let mut rests = lists.map(|Found { mut tasks, .. }| {
        tasks.sort_by_key(|task| (!task.blocked_by.is_empty(), task.priority));
        tasks.into_iter()
    });
    let (mut shown, mut room) = (<[Vec<Entry>; 5]>::default(), MAX_ENTRY_BYTES);
    for _ in 0..MAX_SHOWN {
        for (rest, shown) in rests.iter_mut().zip(&mut shown) {
            let Some(entry) = rest.next().map(Entry::of) else { continue };
            let size = commons_sdk::serde_json::to_vec(&entry).map_or(0, |json| json.len() + 1);
            match room.checked_sub(size) {
                Some(left) => {
                    room = left;
                    shown.push(entry);
                }
                None => *rest = Vec::new().into_iter(),
            }
        }
    }
    let omitted = (0..LISTS.len()).map(|at| (LISTS[at], totals[at] - shown[at].len() as u64));
    let omitted = omitted.filter(|(_, count)| *count > 0).collect();
    (shown, omitted)
}

impl Section {
    /// It holds numbers and no agent's text, so a model may follow it. `None` for an empty section.
    fn advice(&self) -> Option<String> {
        let has_ready = self.assigned.iter().chain(&self.ready).any(|it| it.blocked_by.is_empty());
        Some(if let Some(Entry { id, claim, sent_back, .. }) = self.held.first() {
            let (claim, why) =
                (claim.unwrap_or(0), sent_back.as_ref().map(|_| ", minding sent_back"));
            format!("Do task {id}{}, then submit_task with claim {claim}.", why.unwrap_or(""))
        } else if let Some(Entry { id, claim, .. }) = self.to_review.first() {
            format!(
                "Read task {id} with get_task, then review_task with claim {}.",
                claim.unwrap_or(0)
            )
        } else if let Some(Entry { id, .. }) = self.stalled.first() {
            format!("Read why task {id} stalled with get_task, then restart_task or cancel_task.")
        } else if has_ready {
            "Take a task with claim_next_task.".into()
        } else if !self.assigned.is_empty() {
            "Your tasks wait for others to be accepted. Call claim_next_task with wait.".into()
        } else if self.delegated.is_some() {
            "No task needs you now. Call get_briefing with wait.".into()
        } else {
            return None;
        })
    }
}
