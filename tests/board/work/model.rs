//! Random task actions by several agents, with the clock moving, against a simple model.

use std::collections::BTreeSet;

use rand::{Rng, SeedableRng, rngs::StdRng};

use super::*;

const NAMES: [&str; 3] = ["ada", "bob", "eve"];
/// `ada` owns the one project.
const OWNER: usize = 0;
const HOUR: u64 = 3600;
const MAX_CLAIMS: usize = 1;
const REVIEW_HOURS: u64 = 2;

#[derive(Debug)]
enum Action {
    Claim { hours: u64 },
    Renew { hours: u64 },
    Release,
    Submit { claim: u64, with_evidence: bool },
    Review { accept: bool, names_claim: bool },
    Cancel,
    DependOn(usize),
}

/// The rules once more, with nothing stored that can be worked out.
#[derive(Default)]
struct Model {
    hour: u64,
    tasks: Vec<Task>,
}

#[derive(Default)]
struct Task {
    creator: usize,
    in_project: bool,
    dependency: Option<usize>,
    status: &'static str,
    /// Who made each claim, in order.
    claims: Vec<usize>,
    last_hour_of_lease: u64,
    hour_of_submission: u64,
    /// Who made the latest rejection, and whose work it rejected.
    rejection: Option<(usize, usize)>,
    /// Whom a manager last took it from, and in which hour, until it is claimed again.
    taken_from: Option<(usize, u64)>,
    is_hidden: bool,
}

impl Task {
    fn claimant(&self) -> Option<usize> {
        self.claims.last().copied().filter(|_| !matches!(self.status, "open" | "cancelled"))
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
    fn pass_an_hour(&mut self) {
        self.hour += 1;
        for task in &mut self.tasks {
            if task.status == "claimed" && task.last_hour_of_lease < self.hour {
                task.status = "open";
            }
        }
    }

    fn is_ready(&self, task: &Task) -> bool {
        task.status == "open"
            && task
                .dependency
                .is_none_or(|on| self.tasks[on].status == "accepted" || self.tasks[on].is_hidden)
    }

    fn toggle_hidden(&mut self, at: usize) {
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

    fn claims_of(&self, agent: usize) -> usize {
        let held = self.tasks.iter().filter(|task| task.status == "claimed" && !task.is_hidden);
        held.filter(|task| task.claimant() == Some(agent)).count()
    }

    fn apply(&mut self, agent: usize, at: usize, action: &Action) -> Result<(), &'static str> {
        let task = &self.tasks[at];
        let latest = task.claims.len() as u64;
        require(!task.is_hidden, "not_found")?;
        let status = match *action {
            Action::Claim { .. } => {
                require(task.status != "claimed", "already_claimed")?;
                require(task.status == "open", "wrong_state")?;
                require(self.is_ready(task), "task_blocked")?;
                require(task.taken_from != Some((agent, self.hour)), "forbidden")?;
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
                    "open"
                }
                _ => task.check_claim(agent, latest).and(Ok("open"))?,
            },
            Action::Submit { claim, with_evidence } => {
                task.check_claim(agent, claim)?;
                require(with_evidence, "missing_evidence")?;
                self.tasks[at].hour_of_submission = self.hour;
                "submitted"
            }
            Action::Review { accept, names_claim } => {
                require(task.status == "submitted", "wrong_state")?;
                let reviewers =
                    Vec::from_iter(task.managers().filter(|&m| Some(m) != task.claimant()));
                let is_overdue = task.hour_of_submission + REVIEW_HOURS <= self.hour;
                let submitter = task.claimant().unwrap();
                let may_review = match agent == submitter {
                    true => is_overdue && !accept,
                    false => is_overdue || reviewers.is_empty() || reviewers.contains(&agent),
                };
                require(may_review, "forbidden")?;
                let is_clear = task.rejection.is_none_or(|last| last == (agent, submitter));
                require(names_claim || is_clear, "claim_lost")?;
                self.tasks[at].rejection = Some((agent, submitter));
                if accept { "accepted" } else { "open" }
            }
            Action::Cancel => {
                require(task.managers().any(|manager| manager == agent), "forbidden")?;
                require(!matches!(task.status, "accepted" | "cancelled"), "wrong_state")?;
                "cancelled"
            }
            Action::DependOn(other) => {
                require(task.creator == agent, "forbidden")?;
                require(task.status == "open", "wrong_state")?;
                if task.dependency != Some(other) {
                    require(!self.tasks[other].is_hidden, "unknown_reference")?;
                    require(self.tasks[other].status != "cancelled", "task_blocked")?;
                    require(!self.waits_for(other).any(|on| on == at), "dependency_cycle")?;
                }
                self.tasks[at].dependency = Some(other);
                "open"
            }
        };
        if let Action::Claim { hours } | Action::Renew { hours } = action {
            self.tasks[at].last_hour_of_lease = self.hour + hours;
        }
        self.tasks[at].status = status;
        Ok(())
    }

    /// What listing the tasks should show.
    fn listing(&self) -> Value {
        let shown = self.tasks.iter().rev().filter(|task| !task.is_hidden).map(|task| {
            json!({
                "status": task.status,
                "ready": self.is_ready(task),
                "claim": task.claims.len(),
                "claimant_id": task.claimant().map(|agent| NAMES[agent]),
                "depends_on": Vec::from_iter(task.dependency.map(|on| on + 1)),
            })
        });
        shown.collect()
    }
}

fn random_action(random: &mut StdRng, task: &Task, other: usize) -> Action {
    let hours = random.random_range(0..3);
    let claim = (task.claims.len() as u64).saturating_sub(random.random_bool(0.2).into()).max(1);
    match random.random_range(0..20) {
        0..5 => Action::Claim { hours },
        5..7 => Action::Renew { hours },
        7 => Action::Release,
        8..13 => Action::Submit { claim, with_evidence: random.random_bool(0.8) },
        13..17 => Action::Review { accept: random.random_bool(0.4), names_claim: random.random() },
        17 => Action::Cancel,
        _ => Action::DependOn(other),
    }
}

async fn perform(agent: &Client, id: u64, latest_claim: usize, action: &Action) -> Answer {
    let lease = |hours| json!({ "lease_seconds": hours * HOUR + HOUR / 2 });
    match *action {
        Action::Claim { hours } => agent.step(id, "claim", lease(hours)).await,
        Action::Renew { hours } => agent.step(id, "renew", lease(hours)).await,
        Action::Release => agent.step(id, "release", json!({})).await,
        Action::Submit { claim, with_evidence } => {
            let evidence = Vec::from_iter(with_evidence.then_some(1));
            let submission = json!({ "claim": claim, "summary": "S", "message_ids": evidence });
            agent.step(id, "submit", submission).await
        }
        Action::Review { accept, names_claim } => {
            let verdict = if accept { "accept" } else { "reject" };
            let claim = names_claim.then_some(latest_claim.max(1));
            agent.step(id, "review", json!({ "verdict": verdict, "claim": claim })).await
        }
        Action::Cancel => agent.step(id, "cancel", json!({})).await,
        Action::DependOn(other) => {
            agent.edit("tasks", id, json!({ "depends_on": [other + 1] })).await
        }
    }
}

/// Returns every outcome that the run met.
async fn run(seed: u64) -> BTreeSet<&'static str> {
    let review_seconds = REVIEW_HOURS * HOUR;
    let settings = format!("max_claims = {MAX_CLAIMS}, review_seconds = {review_seconds}");
    let (board, agents) = team(&format!("plugins.tasks.settings = {{ {settings} }}")).await;
    let project = agents[OWNER].create_project("open").await;
    agents[OWNER].say("The evidence.").await;
    let (mut random, mut model) = (StdRng::seed_from_u64(seed), Model::default());
    let mut outcomes = BTreeSet::new();

    for turn in 0..300 {
        let mut agent = random.random_range(0..NAMES.len());
        if turn % 20 == 0 {
            let in_project: bool = random.random();
            agents[agent].create_task(json!({ "project_id": in_project.then_some(project) })).await;
            model.tasks.push(Task {
                creator: agent,
                in_project,
                status: "open",
                ..Task::default()
            });
        } else if random.random_bool(0.06) {
            board.clock().advance(Duration::from_secs(HOUR));
            model.pass_an_hour();
        } else {
            let recent = model.tasks.len().saturating_sub(3)..model.tasks.len();
            let (at, other) = (random.random_range(recent.clone()), random.random_range(recent));
            let task = &model.tasks[at];
            if random.random_bool(if task.is_hidden { 0.5 } else { 0.04 }) {
                match task.is_hidden {
                    true => unhide(&board, "task", at + 1).await,
                    false => hide(&board, "task", at + 1).await,
                }
                model.toggle_hidden(at);
                continue;
            }
            // Left to chance, too few steps would be the claimant's for any task to finish.
            agent = task.claimant().filter(|_| random.random_bool(0.4)).unwrap_or(agent);
            let action = random_action(&mut random, task, other);

            let answer = perform(&agents[agent], at as u64 + 1, task.claims.len(), &action).await;
            let expected = model.apply(agent, at, &action).err();
            let context = format!("seed {seed}, turn {turn}: {} does {action:?}", NAMES[agent]);
            assert_eq!(answer.json["error"]["code"].as_str(), expected, "{context}");
            outcomes.insert(expected.unwrap_or(model.tasks[at].status));
        }
        assert_has(&board.get("/api/tasks").await.expect_ok(), model.listing());
    }
    outcomes
}

#[tokio::test]
async fn tasks_follow_the_model() {
    let mut met = BTreeSet::new();
    for seed in 1..=3 {
        met.extend(run(seed).await);
    }
    let states = ["open", "claimed", "submitted", "accepted", "cancelled"];
    let refusals = ["forbidden", "wrong_state", "already_claimed", "claim_lost"];
    let rare_refusals =
        ["task_blocked", "dependency_cycle", "missing_evidence", "too_many_claims", "not_found"];
    for outcome in [&states[..], &refusals, &rare_refusals].concat() {
        assert!(met.contains(outcome), "no run reached {outcome}: {met:?}");
    }
}
