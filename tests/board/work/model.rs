//! Random task actions by several agents, with the clock moving, against a simple model.

mod rules;

use std::collections::BTreeSet;

use rand::{Rng, SeedableRng, rngs::StdRng};

use self::rules::*;
use super::*;

fn random_action(random: &mut StdRng, task: &Task, other: usize) -> Action {
    let hours = random.random_range(0..3);
    let claim = (task.claims.len() as u64).saturating_sub(random.random_bool(0.2).into()).max(1);
    let mut agent = || random.random_bool(0.3).then(|| random.random_range(0..NAMES.len()));
    let (assignee, reviewer) = (agent(), agent());
    match random.random_range(0..25) {
        _ if task.status == "stalled" && random.random() => Action::Restart,
        0..4 => Action::Claim { hours },
        4..6 => Action::Renew { hours },
        6..8 => Action::Release,
        8..13 => Action::Submit { claim, with_evidence: random.random_bool(0.8) },
        13..17 => {
            let verdict = ["accept", "revise", "reject"][random.random_range(0..3)];
            Action::Review { verdict, names_claim: random.random() }
        }
        17 => Action::Cancel,
        18..20 => Action::ClaimNext { hours },
        20..23 => {
            let (priority, parent) =
                (random.random_range(0..5), random.random_bool(0.4).then_some(other));
            Action::Route(Routing { priority, assignee, reviewer, parent })
        }
        _ => Action::DependOn(other),
    }
}

async fn perform(agent: &Client, id: u64, latest_claim: usize, action: &Action) -> Answer {
    let lease = |hours| json!({ "lease_seconds": hours * HOUR + HOUR / 2 });
    match *action {
        Action::Claim { hours } => agent.step(id, "claim", lease(hours)).await,
        Action::ClaimNext { hours } => agent.post("/api/tasks/next", lease(hours)).await,
        Action::Restart => agent.step(id, "restart", json!({})).await,
        Action::Route(Routing { priority, assignee, reviewer, parent }) => {
            let name = |agent: usize| NAMES[agent];
            let mut changes = json!({ "priority": priority, "assignee_id": assignee.map(name),
                "reviewer_id": reviewer.map(name), "parent_id": parent.map(|at| at + 1) });
            let fields = ["assignee_id", "reviewer_id", "parent_id"].into_iter();
            changes["clear"] = fields.filter(|field| changes[field].is_null()).collect();
            agent.edit("tasks", id, changes).await
        }
        Action::Renew { hours } => agent.step(id, "renew", lease(hours)).await,
        Action::Release => agent.step(id, "release", json!({})).await,
        Action::Submit { claim, with_evidence } => {
            let evidence = Vec::from_iter(with_evidence.then_some(1));
            let submission = json!({ "claim": claim, "summary": "S", "message_ids": evidence });
            agent.step(id, "submit", submission).await
        }
        Action::Review { verdict, names_claim } => {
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
    let settings = format!(
        "max_claims = {MAX_CLAIMS}, max_attempts = {MAX_ATTEMPTS}, review_seconds = {review_seconds}"
    );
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
                routing: Routing { priority: 2, ..Routing::default() },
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
            let context = format!("seed {seed}, turn {turn}: {} does {action:?}", NAMES[agent]);
            let mut at = at;
            let expected = match action {
                Action::ClaimNext { .. } if model.claims_of(agent) >= MAX_CLAIMS => {
                    Some("too_many_claims")
                }
                Action::ClaimNext { .. } => {
                    let next = model.next_for(agent);
                    assert_eq!(
                        answer.json["data"]["id"],
                        json!(next.map(|at| at + 1)),
                        "{context}"
                    );
                    at = next.unwrap_or(at);
                    next.and_then(|at| model.apply(agent, at, &action).err())
                }
                _ => model.apply(agent, at, &action).err(),
            };
            if expected.is_none() && matches!(action, Action::Review { verdict: "revise", .. }) {
                outcomes.insert("revised");
            }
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
    for seed in 1..=4 {
        met.extend(run(seed).await);
    }
    let states = ["open", "claimed", "submitted", "revised", "stalled", "accepted", "cancelled"];
    let refusals = ["forbidden", "wrong_state", "already_claimed", "claim_lost"];
    let rare_refusals =
        ["task_blocked", "dependency_cycle", "missing_evidence", "too_many_claims", "not_found"];
    let routing_refusals = ["assigned_to_another", "reviewer_is_submitter", "parent_cycle"];
    for outcome in [&states[..], &refusals, &rare_refusals, &routing_refusals].concat() {
        assert!(met.contains(outcome), "no run reached {outcome}: {met:?}");
    }
}
