//! Listing tasks. A query has one status, so a list of several merges one query for each.

use std::cmp::Reverse;

use commons_sdk::Query;
use commons_sdk::prelude::*;
use serde::de::IntoDeserializer;
use serde::de::value::{Error, StrDeserializer};

use crate::authoring::distinct;
use crate::reading::without_lapsed_claim;
use crate::task::{PRIORITIES, Status, TASKS, Task};

#[derive(Deserialize, JsonSchema)]
pub struct Filter {
    /// Open, with every dependency accepted.
    pub ready: Option<bool>,
    /// One or more, with commas: open, claimed, submitted, stalled, accepted, cancelled.
    #[schemars(length(min = 1, max = 100))]
    pub status: Option<String>,
    unfinished: Option<bool>,
    #[schemars(range(min = 0, max = 4))]
    priority: Option<u8>,
    #[schemars(range(min = 1))]
    pub project_id: Option<u64>,
    #[schemars(range(min = 1))]
    parent_id: Option<u64>,
    creator_id: Option<String>,
    assignee_id: Option<String>,
    claimant_id: Option<String>,
    reviewer_id: Option<String>,
    capability: Option<String>,
    /// Literal text in the title or description.
    #[schemars(length(min = 1, max = 200))]
    q: Option<String>,
    pub order: Option<Order>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Newest,
    Priority,
}

impl Filter {
    /// The statuses that a match can have.
    pub fn statuses(&self) -> Result<Vec<Status>> {
        let mut statuses = match &self.status {
            Some(names) => distinct(names.split(',').map(status_named).collect::<Result<_>>()?),
            None => [&Status::UNFINISHED[..], &Status::FINISHED].concat(),
        };
        statuses.retain(|status| {
            self.unfinished.is_none_or(|wanted| wanted == Status::UNFINISHED.contains(status))
                && (self.ready != Some(true) || *status == Status::Open)
        });
        Ok(statuses)
    }

    /// Whether it has a condition that is indexed only together with the status.
    fn needs_status(&self) -> bool {
        self.has_attribute()
            || self.status.is_some()
            || self.ready.or(self.unfinished).is_some()
            || self.project_id.is_some()
    }

    /// Whether it asks for more than a project, a status and readiness.
    pub fn is_narrowed(&self) -> bool {
        self.has_attribute() || self.parent_id.is_some() || self.q.is_some()
    }

    fn has_attribute(&self) -> bool {
        let agents = [&self.creator_id, &self.assignee_id, &self.claimant_id, &self.reviewer_id];
        agents.into_iter().chain([&self.capability]).any(Option::is_some) || self.priority.is_some()
    }

    fn query(&self, status: Option<Status>) -> Query<Task> {
        TASKS
            .query()
            .filter("ready", self.ready)
            .filter("status", status)
            .filter("priority", self.priority)
            .filter("project_id", self.project_id)
            .filter("parent_id", self.parent_id)
            .filter("creator_id", self.creator_id.as_ref())
            .filter("assignee_id", self.assignee_id.as_ref())
            .filter("claimant_id", self.claimant_id.as_ref())
            .filter("reviewer_id", self.reviewer_id.as_ref())
            .filter("capabilities", self.capability.as_ref())
            .search(self.q.clone())
    }
}

fn status_named(name: &str) -> Result<Status> {
    let name: StrDeserializer<Error> = name.trim().into_deserializer();
    Status::deserialize(name).map_err(|error| INVALID_REQUEST.because(format!("status: {error}")))
}

/// List or search tasks, newest first or by priority.
#[operation("GET /api/tasks", tool)]
pub fn list_tasks(filter: Filter, paging: Paging) -> Result<Page<Task>> {
    let statuses = filter.statuses()?;
    let page = match statuses[..] {
        _ if filter.order == Some(Order::Priority) => by_priority(&filter, &statuses, &paging)?,
        [status] => filter.query(Some(status)).descending().page(&paging)?,
        _ if filter.needs_status() => newest(&filter, &statuses, &paging)?,
        _ => filter.query(None).descending().page(&paging)?,
    };
    let mut page = page.map(without_lapsed_claim);
    page.items.retain(|task| {
        statuses.contains(&task.status)
            && filter.ready.is_none_or(|ready| ready == task.ready)
            && (filter.claimant_id.is_none() || task.claimant_id.is_some())
    });
    Ok(page)
}

fn newest(filter: &Filter, statuses: &[Status], paging: &Paging) -> Result<Page<Task>> {
    let (highest, wanted) = (start(paging)?.map(|(_, id)| id), paging.limit + 1);
    let mut tasks: Vec<Task> = Vec::new();
    for &status in statuses {
        // Once the page is full, only a newer task can enter it.
        let lowest = tasks.get(paging.limit as usize).map(|last| last.id);
        tasks
            .extend(filter.query(Some(status)).descending().from(lowest).to(highest).take(wanted)?);
        tasks.sort_by_key(|task| Reverse(task.id));
    }
    Ok(page_of(tasks, paging))
}

/// The most urgent first, and the oldest first among equals.
fn by_priority(filter: &Filter, statuses: &[Status], paging: &Paging) -> Result<Page<Task>> {
    let (first_priority, first_id) = start(paging)?.unwrap_or_default();
    let is_wanted = |priority: &u8| {
        *priority >= first_priority && filter.priority.is_none_or(|only| only == *priority)
    };
    let mut tasks: Vec<Task> = Vec::new();
    for priority in PRIORITIES.filter(is_wanted) {
        let wanted = (paging.limit + 1).saturating_sub(tasks.len() as u32);
        let lowest = (priority == first_priority).then_some(first_id);
        for &status in statuses {
            // Once the page is full, only an older task can enter it.
            let highest = tasks.get(paging.limit as usize).map(|last| last.id);
            let query = filter.query(Some(status)).eq("priority", priority);
            tasks.extend(query.from(lowest).to(highest).take(wanted)?);
            tasks.sort_by_key(|task| (task.priority, task.id));
        }
    }
    Ok(page_of(tasks, paging))
}

/// A merged list's cursor has the priority and the id of the next page's first task.
fn page_of(mut tasks: Vec<Task>, paging: &Paging) -> Page<Task> {
    let next = tasks.get(paging.limit as usize);
    let cursor = next.map(|task| format!("{}-{}", task.priority, task.id));
    tasks.truncate(paging.limit as usize);
    Page::new(tasks, cursor)
}

fn start(paging: &Paging) -> Result<Option<(u8, u64)>> {
    let Some(cursor) = &paging.cursor else { return Ok(None) };
    let place = cursor.split_once('-');
    match place.and_then(|(priority, id)| priority.parse().ok().zip(id.parse().ok())) {
        None => refuse!(INVALID_REQUEST, "cursor: must be a meta.next_cursor of this list"),
        place => Ok(place),
    }
}
