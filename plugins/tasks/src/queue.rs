//! Finding the most urgent task that an agent may take.
//!
//! Ready tasks are indexed by assignee and priority, so the search never meets a task that is
//! blocked, finished or assigned to another agent, however many of those there are.

use std::collections::BTreeMap;

use commons_sdk::prelude::*;
use commons_sdk::{Query, available};

use crate::authoring::distinct;
use crate::claims::{self, Lease};
use crate::project;
use crate::reading::Detail;
use crate::task::{TASKS, Task};

/// After passing over this many tasks, the search goes project by project, so that a long queue in
/// a project that is closed to the caller costs one look.
const MAX_SKIPPED: usize = 16;
/// These two keep a call within the board's limits on time and on host calls.
const MAX_EXAMINED: usize = 500;
const MAX_PROJECTS: usize = 500;

#[derive(Default, Deserialize, JsonSchema)]
pub struct Filter {
    #[schemars(range(min = 1))]
    project_id: Option<u64>,
    #[schemars(length(min = 1, max = 40))]
    capability: Option<String>,
    /// Only tasks that these agents created.
    #[schemars(length(min = 1, max = 20), inner(length(min = 1, max = 50)))]
    created_by: Option<Vec<String>>,
}

/// Claim the most urgent ready task that you may take, or get null. Submit or renew it before
/// `lease_expires_at`.
#[operation("POST /api/tasks/next", waits, tool)]
pub fn claim_next_task(caller: Caller, filter: Filter, lease: Lease) -> Result<Option<Detail>> {
    if let Some(project_id) = filter.project_id {
        project::require_known(project_id)?;
    }
    claims::require_room(&caller)?;
    let creators = match &filter.created_by {
        Some(creators) => distinct(creators.iter().map(Some).collect()),
        None => vec![None],
    };
    let (mut search, mut found) = (Search::new(&caller), Vec::new());
    for assignee_id in [Some(&caller.id), None] {
        for creator_id in &creators {
            let queue = || {
                ready(assignee_id)
                    .filter("project_id", filter.project_id)
                    .filter("capabilities", filter.capability.as_ref())
                    .filter("creator_id", *creator_id)
            };
            found.extend(search.best(queue, 1)?);
        }
    }
    let best = found.into_iter().min_by_key(urgency);
    best.map(|task| claims::begin(task, &caller, lease)).transpose()
}

/// The ready tasks that are assigned to this agent, or to none.
pub fn ready(assignee_id: Option<&String>) -> Query<Task> {
    TASKS.query().eq("ready", true).eq("assignee_id", assignee_id)
}

/// Tasks are claimed in this order.
pub fn urgency(task: &Task) -> (u8, bool, u64) {
    (task.priority, task.assignee_id.is_none(), task.id)
}

/// Looks through queues of ready tasks for those that one agent may take.
pub struct Search<'a> {
    caller: &'a Caller,
    skips_own: bool,
    /// Whether the caller may work in each project that was met.
    access: BTreeMap<Option<u64>, bool>,
    /// How many more tasks, and how many more projects, it may look at.
    tasks_left: usize,
    projects_left: usize,
}

impl<'a> Search<'a> {
    pub fn new(caller: &'a Caller) -> Self {
        let (tasks_left, projects_left) = (MAX_EXAMINED, MAX_PROJECTS);
        Self { caller, skips_own: false, access: BTreeMap::new(), tasks_left, projects_left }
    }

    /// A short search for work to suggest, which leaves out the tasks that the caller created.
    pub fn for_suggestions(caller: &'a Caller) -> Self {
        let (tasks_left, projects_left) = (2 * MAX_SKIPPED, MAX_SKIPPED);
        Self { skips_own: true, tasks_left, projects_left, ..Self::new(caller) }
    }

    /// The queue's first `count` tasks that the caller may take.
    pub fn best(&mut self, queue: impl Fn() -> Query<Task>, count: usize) -> Result<Vec<Task>> {
        let (mut found, is_complete) = self.walk(&queue, count, count + MAX_SKIPPED)?;
        if is_complete {
            return Ok(found);
        }
        // Null sorts first, so the standalone tasks come as the first project.
        let next_project =
            |lowest: Option<u64>| queue().order_by("project_id").from(lowest).first();
        let mut lowest = None;
        while self.projects_left > 0
            && let Some(Task { project_id, .. }) = next_project(lowest)?
        {
            self.projects_left -= 1;
            lowest = Some(project_id.map_or(1, |id| id + 1));
            if self.is_admitted(project_id)? {
                let queue = || queue().eq("project_id", project_id);
                found.extend(self.walk(queue, count, self.tasks_left.max(count))?.0);
            }
        }
        found.sort_by_key(urgency);
        found.dedup_by_key(|task| task.id);
        found.truncate(count);
        Ok(found)
    }

    /// Looks at up to `limit` tasks. The flag is false if more may lie beyond them.
    fn walk(
        &mut self,
        queue: impl Fn() -> Query<Task>,
        count: usize,
        limit: usize,
    ) -> Result<(Vec<Task>, bool)> {
        let (mut found, mut examined, mut paging) = (Vec::new(), 0, Paging::first(count as u32));
        while examined < limit {
            let page = queue().order_by("priority").page(&paging)?;
            let cursor = page.next_cursor().map(String::from);
            for task in page.items {
                examined += 1;
                if self.may_take(&task)? {
                    found.push(task);
                } else {
                    self.tasks_left = self.tasks_left.saturating_sub(1);
                }
                if found.len() == count {
                    return Ok((found, true));
                }
            }
            if cursor.is_none() {
                return Ok((found, true));
            }
            paging = Paging { limit: MAX_SKIPPED as u32, cursor };
        }
        Ok((found, false))
    }

    fn may_take(&mut self, task: &Task) -> Result<bool> {
        let caller = self.caller;
        Ok(task.reviewer_id.as_ref() != Some(&caller.id)
            && !(self.skips_own && task.creator_id == caller.id)
            && self.is_admitted(task.project_id)?
            && claims::require_turn(task, caller).is_ok())
    }

    /// While the projects plugin is off, only standalone tasks can be taken.
    fn is_admitted(&mut self, project_id: Option<u64>) -> Result<bool> {
        if let Some(&known) = self.access.get(&project_id) {
            return Ok(known);
        }
        let is_admitted = project_id.is_none()
            || (available("check_project_access") && project::admits(project_id, None)?);
        self.access.insert(project_id, is_admitted);
        Ok(is_admitted)
    }
}
