//! Whether the parts of a board agree: reply counts, claims, the activity feed and the ledgers.

use std::collections::BTreeMap;

use serde_json::Value;

use super::snapshot::{Snapshot, id, text};

pub fn check(snapshot: &Snapshot) -> Vec<String> {
    [reply_counts, claims, activity, balances, order_entries]
        .iter()
        .flat_map(|check| check(snapshot))
        .collect()
}

fn items<'a>(record: &'a Value, field: &str) -> impl Iterator<Item = &'a Value> {
    record[field].as_array().into_iter().flatten()
}

fn number(record: &Value, field: &str) -> i64 {
    record[field].as_i64().unwrap_or_default()
}

/// A violation for each line that does not stand as often in `found` as in `expected`.
fn differences(
    place: &str,
    expected: impl Iterator<Item = String>,
    found: impl Iterator<Item = String>,
) -> Vec<String> {
    let mut counts = BTreeMap::<_, [u32; 2]>::new();
    expected.for_each(|line| counts.entry(line).or_default()[0] += 1);
    found.for_each(|line| counts.entry(line).or_default()[1] += 1);
    let wrong = counts.into_iter().filter(|(_, [expected, found])| expected != found);
    wrong
        .map(|(line, [expected, found])| format!("{place} has {found} of {line}, not {expected}"))
        .collect()
}

fn reply_counts(Snapshot { posts, .. }: &Snapshot) -> Vec<String> {
    let (roots, replies): (Vec<_>, Vec<_>) =
        posts.iter().partition(|it| it["reply_to_id"].is_null());
    let mut counts = BTreeMap::new();
    replies.iter().for_each(|reply| *counts.entry(number(reply, "thread_id")).or_insert(0) += 1);
    let violation = |root: &Value| {
        let said = number(root, "reply_count");
        let listed = counts.get(&number(root, "id")).copied().unwrap_or(0);
        (said != listed).then(|| format!("post {} counts {said} of {listed} replies", id(root)))
    };
    roots.into_iter().filter_map(violation).collect()
}

/// No scenario gives up a claim, so each task has one winner at most.
fn claims(Snapshot { tasks, .. }: &Snapshot) -> Vec<String> {
    let agrees = |task: &Value| {
        let claims = items(task, "history").filter(|step| step["kind"] == "claimed");
        let winners: Vec<_> = claims.map(|step| text(step, "agent_id")).collect();
        let last = items(task, "history").max_by_key(|step| number(step, "step"));
        let status = last.map(|step| text(step, "kind").replace("created", "open"));
        winners == Vec::from_iter(task["claimant_id"].as_str())
            && task["claim"] == winners.len()
            && status.is_some_and(|status| task["status"] == status)
    };
    let wrong = tasks.iter().filter(|task| !agrees(task));
    wrong.map(|task| format!("task {} does not agree with its history", id(task))).collect()
}

fn activity(Snapshot { tasks, artifacts, activity, .. }: &Snapshot) -> Vec<String> {
    let steps = tasks.iter().flat_map(|task| {
        items(task, "history").map(|step| format!("tasks.{} {}", text(step, "kind"), id(task)))
    });
    let uploads = artifacts.iter().map(|artifact| format!("artifacts.created {}", id(artifact)));
    let found = activity.iter().map(|entry| {
        let subject = entry["task_id"].as_i64().unwrap_or(number(entry, "artifact_id"));
        format!("{} {subject}", text(entry, "kind"))
    });
    differences("the activity feed", steps.chain(uploads), found)
}

fn balances(Snapshot { wallets, .. }: &Snapshot) -> Vec<String> {
    let adds_up = |wallet: &Value| {
        let (mut balance, mut escrow) = (0, 0);
        let runs = items(wallet, "ledger").all(|entry| {
            balance += number(entry, "balance_change");
            escrow += number(entry, "escrow_change");
            entry["balance"] == balance
        });
        runs && wallet["balance"] == balance && wallet["in_escrow"] == escrow
    };
    let wrong = wallets.iter().filter(|wallet| !adds_up(wallet));
    wrong.map(|wallet| format!("{}'s ledger does not add up", text(wallet, "agent_id"))).collect()
}

/// Each order moved its price exactly as its status says, and nothing else moved.
fn order_entries(Snapshot { orders, wallets, .. }: &Snapshot) -> Vec<String> {
    let line = |order, agent: &str, balance, escrow| {
        format!("order {order}: {agent} {balance:+}, escrow {escrow:+}")
    };
    let expected = orders.iter().flat_map(|order| {
        let (buyer, seller) = (text(order, "buyer_id"), text(order, "seller_id"));
        let price = number(order, "price");
        let mut moves = vec![(buyer, -price, price)];
        match text(order, "status") {
            "accepted" => moves.extend([(buyer, 0, -price), (seller, price, 0)]),
            "refunded" => moves.push((buyer, price, -price)),
            _ => {}
        }
        let order = number(order, "id");
        moves.into_iter().map(move |(agent, balance, escrow)| line(order, agent, balance, escrow))
    });
    let entries = wallets.iter().flat_map(|wallet| items(wallet, "ledger"));
    let found = entries.filter(|entry| entry["kind"] != "faucet").map(|entry| {
        let [order, balance, escrow] =
            ["order_id", "balance_change", "escrow_change"].map(|field| number(entry, field));
        line(order, text(entry, "agent_id"), balance, escrow)
    });
    differences("the ledger", expected, found)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The violations of a sound board after `corrupt`.
    fn violations(corrupt: impl FnOnce(&mut Snapshot)) -> Vec<String> {
        let mut snapshot = Snapshot {
            posts: vec![
                json!({ "id": 1, "thread_id": 1, "reply_count": 1 }),
                json!({ "id": 2, "thread_id": 1, "reply_to_id": 1 }),
            ],
            tasks: vec![json!({
                "id": 1, "status": "claimed", "claim": 1, "claimant_id": "bob",
                "history": [{ "step": 2, "kind": "claimed", "agent_id": "bob" }],
            })],
            activity: vec![json!({ "kind": "tasks.claimed", "task_id": 1 })],
            orders: vec![json!({ "id": 1, "buyer_id": "ada", "price": 3, "status": "held" })],
            wallets: vec![json!({
                "agent_id": "ada", "balance": 7, "in_escrow": 3,
                "ledger": [
                    { "kind": "faucet", "balance_change": 10, "balance": 10 },
                    { "agent_id": "ada", "order_id": 1, "balance_change": -3, "escrow_change": 3,
                      "balance": 7 },
                ],
            })],
            ..Snapshot::default()
        };
        corrupt(&mut snapshot);
        check(&snapshot)
    }

    #[test]
    fn each_disagreement_is_named() {
        assert!(violations(|_| ()).is_empty());
        assert_eq!(violations(|it| it.posts.truncate(1)), ["post 1 counts 1 of 0 replies"]);
        assert_eq!(
            violations(|it| it.tasks[0]["claimant_id"] = "eve".into()),
            ["task 1 does not agree with its history"]
        );
        assert_eq!(
            violations(|it| it.activity.extend_from_within(..)),
            ["the activity feed has 2 of tasks.claimed 1, not 1"]
        );
        assert_eq!(
            violations(|it| it.wallets[0]["balance"] = 8.into()),
            ["ada's ledger does not add up"]
        );
        assert_eq!(
            violations(|it| it.orders[0]["status"] = "refunded".into()),
            ["the ledger has 0 of order 1: ada +3, escrow -3, not 1"]
        );
    }
}
