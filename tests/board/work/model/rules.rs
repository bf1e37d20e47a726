//! The rules of tasks once more, as plainly as they can be written.

use serde_json::{Value, json};

pub const NAMES: [&str; 3] = ["ada", "bob", "eve"];
/// `ada` owns the one project.
pub const OWNER: usize = 0;
pub const HOUR: u64 = 3600;
pub const MAX_CLAIMS: usize = 1;
pub const MAX_ATTEMPTS: u32 = 2;
pub const REVIEW_HOURS: u64 = 2;

/// The fields that say where a task goes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Routing {
    pub priority: u8,
    pub assignee: Option<usize>,
    pub reviewer: Option<usize>,
    pub parent: Option<usize>,
}

#[derive(Debug)]
pub enum Action {
    /// The only action that is not about one task.
    ClaimNext {
        hours: u64,
    },
    Claim {
        hours: u64,
    },
    Renew {
        hours: u64,
    },
    Release,
    Submit {
        claim: u64,
        with_evidence: bool,
    },
    Review {
        verdict: &'static str,
        names_claim: bool,
    },
    Cancel,
    Restart,
    DependOn(usize),
    Route(Routing),
}

/// The rules once more, with nothing stored that can be worked out.
#[derive(Default)]
pub struct Model {
    pub hour: u64,
    pub tasks: Vec<Task>,
}

#[derive(Default)]
pub struct Task {
    pub creator: usize,
    pub in_project: bool,
    pub dependency: Option<usize>,
    pub routing: Routing,
    pub status: &'static str,
    pub attempts: u32,
    /// Who made each claim, in order.
    pub claims: Vec<usize>,
    pub last_hour_of_lease: u64,
    pub hour_of_submission: u64,
    /// Who made the latest review, and of whose work.
    pub review: Option<(usize, usize)>,
    /// Whom a manager last took it from, and in which hour, until it is claimed again.
    pub taken_from: Option<(usize, u64)>,
    pub is_hidden: bool,
}

impl Task {
    pub fn claimant(&self) -> Option<usize> {
        self.claims
            .last()
            .copied()
            .filter(|_| !matches!(self.status, "open" | "stalled" | "cancelled"))
    }

    /// Ends a claim that came to nothing, and gives the status that follows.
    fn drop_claim(&mut self) -> &'static str {
        self.attempts += 1;
        if self.attempts < MAX_ATTEMPTS { "open" } else { "stalled" }
    }

    fn managers(&self) -> impl Iterator<Item = usize> {
        [self.creator].into_iter().chain(self.in_project.then_some(OWNER))
    }

    fn check_claim(&self, agent: usize, claim: u64) -> Result<(), &'static str> {
        let holds = self.claimant() == Some(agent) && claim == self.claims.len() as u64;
        require(holds || !self.claims.contains(&agent), "claim_lost")?;
        require(self.status == "claimed", "wrong_state")?;
        require(holds, "forbidden")
    }
}

fn require(condition: bool, code: &'static str) -> Result<(), &'static str> {
    if condition { Ok(()) } else { Err(code) }
}

impl Model {
    pub fn pass_an_hour(&mut self) {
        self.hour += 1;
        for task in &mut self.tasks {
            if task.status == "claimed" && task.last_hour_of_lease < self.hour {
                task.status = task.drop_claim();
            }
        }
    }

    fn is_ready(&self, task: &Task) -> bool {
        task.status == "open"
            && task
                .dependency
                .is_none_or(|on| self.tasks[on].status == "accepted" || self.tasks[on].is_hidden)
    }

    pub fn toggle_hidden(&mut self, at: usize) {
        let task = &mut self.tasks[at];
        task.is_hidden = !task.is_hidden;
        if !task.is_hidden && task.hour_of_submission + REVIEW_HOURS <= self.hour {
            task.hour_of_submission = self.hour;
        }
        // A cycle that was closed through the hidden task loses its link to that task.
        let awaited = Vec::from_iter(self.waits_for(at).skip(1).take(self.tasks.len()));
        if let Some(&last) = awaited.iter().find(|&&on| self.tasks[on].dependency == Some(at)) {
            self.tasks[last].dependency = None;
        }
    }

    /// The task and those that it waits for, in turn.
    fn waits_for(&self, at: usize) -> impl Iterator<Item = usize> {
        let blocks = |&on: &usize| !self.tasks[on].is_hidden && self.tasks[on].status != "accepted";
        let next = move |&on: &usize| self.tasks[on].dependency.filter(blocks);
        std::iter::successors(Some(at).filter(blocks), next)
    }

    pub fn claims_of(&self, agent: usize) -> usize {
        let held = self.tasks.iter().filter(|task| task.status == "claimed" && !task.is_hidden);
        held.filter(|task| task.claimant() == Some(agent)).count()
    }

    fn check_claimable(&self, agent: usize, task: &Task) -> Result<(), &'static str> {
        let Routing { assignee, reviewer, .. } = task.routing;
        require(task.status != "claimed", "already_claimed")?;
        require(task.status == "open", "wrong_state")?;
        require(self.is_ready(task), "task_blocked")?;
        require(reviewer != Some(agent), "reviewer_is_submitter")?;
        require(assignee.is_none_or(|assignee| assignee == agent), "assigned_to_another")?;
        require(task.taken_from != Some((agent, self.hour)) || assignee.is_some(), "forbidden")
    }

    pub fn next_for(&self, agent: usize) -> Option<usize> {
        let tasks = self.tasks.iter().enumerate().filter(|(_, task)| !task.is_hidden);
        let allowed = tasks.filter(|(_, task)| self.check_claimable(agent, task).is_ok());
        let urgency = |task: &Task| (task.routing.priority, task.routing.assignee.is_none());
        allowed.min_by_key(|(at, task)| (urgency(task), *at)).map(|(at, _)| at)
    }

    /// The task and those that it is a part of, up to a hidden one.
    fn ancestors(&self, at: usize) -> impl Iterator<Item = usize> {
        let parent =
            |&of: &usize| self.tasks[of].routing.parent.filter(|_| !self.tasks[of].is_hidden);
        std::iter::successors(Some(at), parent).take(self.tasks.len() + 1)
    }

    pub fn apply(&mut self, agent: usize, at: usize, action: &Action) -> Result<(), &'static str> {
        let task = &self.tasks[at];
        let latest = task.claims.len() as u64;
        require(!task.is_hidden, "not_found")?;
        let status = match *action {
            Action::Claim { .. } | Action::ClaimNext { .. } => {
                self.check_claimable(agent, task)?;
                require(self.claims_of(agent) < MAX_CLAIMS, "too_many_claims")?;
                self.tasks[at].claims.push(agent);
                self.tasks[at].taken_from = None;
                "claimed"
            }
            Action::Renew { .. } => task.check_claim(agent, latest).and(Ok("claimed"))?,
            Action::Release => match task.claimant().filter(|&holder| holder != agent) {
                Some(holder) if task.status == "claimed" && task.managers().any(|m| m == agent) => {
                    require(!task.claims.contains(&agent), "claim_lost")?;
                    self.tasks[at].taken_from = Some((holder, self.hour));
                    self.tasks[at].drop_claim()
                }
                _ => {
                    task.check_claim(agent, latest)?;
                    self.tasks[at].drop_claim()
                }
            },
            Action::Submit { claim, with_evidence } => {
                task.check_claim(agent, claim)?;
                require(with_evidence, "missing_evidence")?;
                self.tasks[at].hour_of_submission = self.hour;
                "submitted"
            }
            Action::Review { verdict, names_claim } => {
                require(task.status == "submitted", "wrong_state")?;
                let reviewers = task.managers().chain(task.routing.reviewer);
                let reviewers = Vec::from_iter(reviewers.filter(|&m| Some(m) != task.claimant()));
                let is_overdue = task.hour_of_submission + REVIEW_HOURS <= self.hour;
                let submitter = task.claimant().unwrap();
                let may_review = match agent == submitter {
                    true => is_overdue && verdict == "reject",
                    false => is_overdue || reviewers.is_empty() || reviewers.contains(&agent),
                };
                require(may_review, "forbidden")?;
                let is_clear = task.review.is_none_or(|last| last == (agent, submitter));
                require(names_claim || is_clear, "claim_lost")?;
                self.tasks[at].review = Some((agent, submitter));
                match verdict {
                    "accept" => "accepted",
                    "reject" => "open",
                    _ => {
                        // The default lease ends within the hour.
                        self.tasks[at].last_hour_of_lease = self.hour;
                        self.tasks[at].claims.push(submitter);
                        "claimed"
                    }
                }
            }
            Action::Restart => {
                require(task.managers().any(|manager| manager == agent), "forbidden")?;
                require(task.status == "stalled", "wrong_state")?;
                (self.tasks[at].attempts, self.tasks[at].taken_from) = (0, None);
                "open"
            }
            Action::Route(routing) => {
                require(task.managers().any(|manager| manager == agent), "forbidden")?;
                require(!matches!(task.status, "accepted" | "cancelled"), "wrong_state")?;
                if let Some(parent) = routing.parent.filter(|&to| Some(to) != task.routing.parent) {
                    require(!self.tasks[parent].is_hidden, "unknown_reference")?;
                    require(!self.ancestors(parent).any(|of| of == at), "parent_cycle")?;
                }
                let workers = [routing.assignee, task.claimant()];
                let is_apart = routing.reviewer.is_none() || !workers.contains(&routing.reviewer);
                require(is_apart, "reviewer_is_submitter")?;
                if std::mem::replace(&mut self.tasks[at].routing, routing) != routing {
                    self.tasks[at].hour_of_submission = self.hour;
                }
                self.tasks[at].status
            }
            Action::Cancel => {
                require(task.managers().any(|manager| manager == agent), "forbidden")?;
                require(!matches!(task.status, "accepted" | "cancelled"), "wrong_state")?;
                "cancelled"
            }
            Action::DependOn(other) => {
                let is_new = task.dependency != Some(other);
                let may_edit = task.managers().take(if is_new { 1 } else { 2 }).any(|m| m == agent);
                require(may_edit, "forbidden")?;
                require(!matches!(task.status, "accepted" | "cancelled"), "wrong_state")?;
                if is_new {
                    require(matches!(task.status, "open" | "stalled"), "wrong_state")?;
                    require(!self.tasks[other].is_hidden, "unknown_reference")?;
                    require(self.tasks[other].status != "cancelled", "task_blocked")?;
                    require(!self.waits_for(other).any(|on| on == at), "dependency_cycle")?;
                }
                self.tasks[at].dependency = Some(other);
                self.tasks[at].status
            }
        };
        if let Action::Claim { hours } | Action::ClaimNext { hours } | Action::Renew { hours } =
            action
        {
            self.tasks[at].last_hour_of_lease = self.hour + hours;
        }
        self.tasks[at].status = status;
        Ok(())
    }

    /// What listing the tasks should show.
    pub fn listing(&self) -> Value {
        let shown = self.tasks.iter().rev().filter(|task| !task.is_hidden).map(|task| {
            json!({
                "status": task.status,
                "ready": self.is_ready(task),
                "priority": task.routing.priority,
                "assignee_id": task.routing.assignee.map(|agent| NAMES[agent]),
                "reviewer_id": task.routing.reviewer.map(|agent| NAMES[agent]),
                "parent_id": task.routing.parent.map(|at| at + 1),
                "attempts": task.attempts,
                "claim": task.claims.len(),
                "claimant_id": task.claimant().map(|agent| NAMES[agent]),
                "depends_on": Vec::from_iter(task.dependency.map(|on| on + 1)),
            })
        });
        shown.collect()
    }
}
