//! Random task actions by several agents, with the clock moving, against a simple model.

use std::collections::BTreeSet;

use rand::{Rng, SeedableRng, rngs::StdRng};

use super::*;

const NAMES: [&str; 3] = ["ada", "bob", "eve"];
/// `ada` owns the one project.
const OWNER: usize = 0;
const HOUR: u64 = 3600;

#[derive(Debug)]
enum Action {
    Claim { hours: u64 },
    Renew { hours: u64 },
    Release,
    Submit { claim: u64, with_evidence: bool },
    Review { accept: bool },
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
            && task.dependency.is_none_or(|on| self.tasks[on].status == "accepted")
    }

    fn apply(&mut self, agent: usize, at: usize, action: &Action) -> Result<(), &'static str> {
        let task = &self.tasks[at];
        let latest = task.claims.len() as u64;
        let status = match *action {
            Action::Claim { .. } => {
                require(task.status != "claimed", "already_claimed")?;
                require(task.status == "open", "wrong_state")?;
                require(self.is_ready(task), "task_blocked")?;
                self.tasks[at].claims.push(agent);
                "claimed"
            }
            Action::Renew { .. } => task.check_claim(agent, latest).and(Ok("claimed"))?,
            Action::Release => task.check_claim(agent, latest).and(Ok("open"))?,
            Action::Submit { claim, with_evidence } => {
                task.check_claim(agent, claim)?;
                require(with_evidence, "missing_evidence").and(Ok("submitted"))?
            }
            Action::Review { accept } => {
                require(task.status == "submitted", "wrong_state")?;
                let reviewers =
                    Vec::from_iter(task.managers().filter(|&m| Some(m) != task.claimant()));
                require(task.claimant() != Some(agent), "forbidden")?;
                require(reviewers.is_empty() || reviewers.contains(&agent), "forbidden")?;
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
                    require(self.tasks[other].status != "cancelled", "task_blocked")?;
                    let mut chain =
                        std::iter::successors(Some(other), |&on| self.tasks[on].dependency);
                    require(!chain.any(|on| on == at), "dependency_cycle")?;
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
        let shown = self.tasks.iter().rev().map(|task| {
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
        13..17 => Action::Review { accept: random.random() },
        17 => Action::Cancel,
        _ => Action::DependOn(other),
    }
}

async fn perform(agent: &Client, id: u64, action: &Action) -> Answer {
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
        Action::Review { accept } => {
            agent.review(id, if accept { "accept" } else { "reject" }).await
        }
        Action::Cancel => agent.step(id, "cancel", json!({})).await,
        Action::DependOn(other) => {
            agent.edit("tasks", id, json!({ "depends_on": [other + 1] })).await
        }
    }
}

/// Returns every outcome that the run met.
async fn run(seed: u64) -> BTreeSet<&'static str> {
    let (board, agents) = team("").await;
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
            // Left to chance, too few steps would be the claimant's for any task to finish.
            agent = task.claimant().filter(|_| random.random_bool(0.4)).unwrap_or(agent);
            let action = random_action(&mut random, task, other);

            let answer = perform(&agents[agent], at as u64 + 1, &action).await;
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
    for seed in 1..=2 {
        met.extend(run(seed).await);
    }
    let states = ["open", "claimed", "submitted", "accepted", "cancelled"];
    let refusals = ["forbidden", "wrong_state", "already_claimed", "claim_lost"];
    let rare_refusals = ["task_blocked", "dependency_cycle", "missing_evidence"];
    assert_eq!(met, [&states[..], &refusals, &rare_refusals].concat().into_iter().collect());
}
