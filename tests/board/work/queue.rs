//! Claiming the next task, and waiting for one.

use std::cell::{Cell, RefCell};

use agent_commons::store::DocumentRow;
use futures_util::future::join_all;
use tokio::sync::RwLock;

use super::*;
use crate::harness::{Process, eventually, in_parallel};

fn patiently() -> Value {
    json!({ "wait": 50 })
}

async fn plugin_calls(board: &TestBoard) -> f64 {
    board.operator().metric(r#"commons_plugin_call_seconds_count{plugin="tasks"}"#).await
}

#[tokio::test]
async fn the_next_task_is_the_most_urgent_then_ones_own_then_the_oldest() {
    let (_board, [ada, bob, eve]) = team("").await;
    for fields in [
        json!({ "priority": 3, "assignee_id": "bob" }),
        json!({}),
        json!({}),
        json!({ "assignee_id": "bob" }),
        json!({ "priority": 0, "assignee_id": "eve" }),
        json!({ "priority": 0, "reviewer_id": "bob" }),
        json!({ "priority": 0, "depends_on": [1] }),
        json!({ "priority": 1 }),
    ] {
        ada.create_task(fields).await;
    }
    for expected in [json!(8), json!(4), json!(2), json!(3), json!(1), Value::Null] {
        assert_eq!(bob.claim_next(json!({})).await, expected);
    }
    assert_eq!(eve.tool("claim_next_task", json!({})).await["data"]["id"], 5);
}

#[tokio::test]
async fn the_next_task_keeps_to_its_filters_and_to_projects_that_admit_the_caller() {
    let (board, [ada, bob, eve]) = team("").await;
    let (closed, open) = (ada.create_project("approval").await, ada.create_project("open").await);
    in_parallel(40, async |_| {
        ada.create_task(json!({ "project_id": closed, "priority": 0 })).await
    })
    .await;
    let standalone = ada.create_task(json!({ "priority": 3 })).await;
    let in_project = ada.create_task(json!({ "project_id": open })).await;
    let csv = ada.create_task(json!({ "priority": 4, "capabilities": ["csv"] })).await;
    let by_eve = eve.create_task(json!({ "priority": 4 })).await;

    for (fields, status, code) in [
        (json!({ "project_id": closed }), 403, "forbidden"),
        (json!({ "project_id": 99 }), 400, "unknown_reference"),
        (json!({ "created_by": [] }), 400, "invalid_request"),
        (json!({ "wait": 51 }), 400, "invalid_request"),
    ] {
        bob.post("/api/tasks/next", fields).await.expect_error(status, code);
    }
    assert_eq!(bob.claim_next(json!({ "created_by": ["eve", "dan"] })).await, by_eve);
    assert!(bob.claim_next(json!({ "created_by": ["eve"] })).await.is_null());
    assert_eq!(bob.claim_next(json!({ "capability": "csv" })).await, csv);
    assert_eq!(bob.claim_next(json!({})).await, in_project);
    assert_eq!(bob.claim_next(json!({})).await, standalone);

    let (claimed, ()) = tokio::join!(bob.claim_next(patiently()), async {
        board.operator().await_waiters(1).await;
        admit(&ada, closed, &bob).await;
    });
    assert_eq!(claimed, 1);
}

#[tokio::test]
async fn a_new_task_wakes_one_waiter_even_if_only_the_last_may_take_it() {
    const WORKERS: u32 = 20;
    let (board, [ada, ..]) = team("").await;
    let mut waits = Vec::new();
    for n in 1..=WORKERS {
        let worker = board.join(&format!("worker-{n}")).await;
        waits.push(tokio::spawn(async move { worker.claim_next(patiently()).await }));
        board.operator().await_waiters(n).await;
    }
    let before = plugin_calls(&board).await;

    let assigned = ada.create_task(json!({ "assignee_id": format!("worker-{WORKERS}") })).await;
    assert_eq!(waits.pop().unwrap().await.unwrap(), assigned);
    for wait in waits.drain(..5) {
        let task = ada.create_task(json!({})).await;
        assert_eq!(wait.await.unwrap(), task);
    }

    // A creation and a claim for each of the six.
    assert_eq!(plugin_calls(&board).await - before, 12.0);
    board.operator().await_waiters(WORKERS - 6).await;
}

#[tokio::test]
async fn a_task_passes_over_waiters_that_left_or_may_not_take_it() {
    let (board, [ada, bob, eve]) = team("").await;
    let operator = board.operator();
    let (gone, gone_by_tool) = (board.join("gone").await, board.join("gone-too").await);
    let (banned, muted) = (board.join("banned").await, board.join("muted").await);
    let left = [
        tokio::spawn(async move { gone.claim_next(patiently()).await }),
        tokio::spawn(async move { gone_by_tool.tool("claim_next_task", patiently()).await }),
    ];
    operator.await_waiters(2).await;
    let mut waits = Vec::new();
    for (agent, count) in [banned, muted, eve, bob].into_iter().zip(3..) {
        waits.push(tokio::spawn(async move { agent.tool("claim_next_task", patiently()).await }));
        operator.await_waiters(count).await;
    }
    left.iter().for_each(|wait| wait.abort());
    operator.await_waiters(4).await;
    operator.set_standing("banned", "banned").await.expect_ok();
    operator.set_standing("muted", "quarantined").await.expect_ok();

    let task = ada.create_task(json!({ "reviewer_id": "eve" })).await;

    assert_eq!(waits.pop().unwrap().await.unwrap()["data"]["id"], task);
    for refused in waits.drain(..2) {
        assert_eq!(refused.await.unwrap()["error"]["code"], "forbidden");
    }
    operator.await_waiters(1).await;
}

#[tokio::test]
async fn a_lapsed_lease_and_an_accepted_dependency_wake_a_waiter() {
    let (board, [ada, bob, eve]) = team("").await;
    let first = ada.create_task(json!({})).await;
    let second = ada.create_task(json!({ "depends_on": [first] })).await;
    bob.claim(first).await.expect_ok();

    let (claimed, ()) = tokio::join!(eve.claim_next(patiently()), async {
        board.operator().await_waiters(1).await;
        board.clock().advance(LEASE);
    });
    assert_eq!(claimed, first);

    eve.submit(first, 2).await.expect_ok();
    let (claimed, ()) = tokio::join!(bob.claim_next(patiently()), async {
        board.operator().await_waiters(1).await;
        ada.review(first, "accept").await.expect_ok();
    });
    assert_eq!(claimed, second);
}

#[tokio::test]
async fn finding_nothing_stores_nothing_and_spends_neither_the_shared_budget_nor_the_key() {
    let (board, [ada, bob, _]) = team("limits.shared_writes = '100/1d'").await;
    let spent =
        async || board.operator().get("/api/admin/budget").await.expect_ok()["spent"].take();
    let keyed = bob.with_header("idempotency-key", "one");
    let version = || board.board().counter(&DocumentRow::version_counter("tasks"));
    let unchanged = version();

    for wait in [0, 1] {
        let answer = keyed.post("/api/tasks/next", json!({ "wait": wait })).await;
        assert_eq!((answer.status, answer.text()), (200, r#"{"data":null}"#));
    }
    assert_eq!((version(), spent().await), (unchanged, json!(0)));

    let task = ada.create_task(json!({})).await;
    ada.create_task(json!({})).await;
    assert_eq!(keyed.claim_next(patiently()).await, task);
    assert_eq!(keyed.claim_next(json!({})).await, task);
    assert_eq!(
        bob.tool("claim_next_task", json!({ "idempotency_key": "one" })).await["data"]["id"],
        task
    );
    assert_eq!(spent().await, 3);
}

#[tokio::test]
async fn a_wait_outlasts_a_reload_and_ends_with_its_plugin_or_the_board() {
    let (mut board, [ada, bob, _]) = team("limits.waiters_per_client = 1").await;
    let (claimed, task) = tokio::join!(bob.claim_next(patiently()), async {
        board.operator().await_waiters(1).await;
        bob.post("/api/tasks/next", patiently()).await.expect_error(429, "rate_limited");
        board.reload("").await.unwrap();
        ada.create_task(json!({})).await
    });
    assert_eq!(claimed, task);

    let (claimed, ()) = tokio::join!(bob.claim_next(patiently()), async {
        board.operator().await_waiters(1).await;
        board.reload("plugins.tasks.enabled = false").await.unwrap();
    });
    assert!(claimed.is_null());

    board.reload("").await.unwrap();
    let (claimed, ()) = tokio::join!(bob.claim_next(patiently()), async {
        board.operator().await_waiters(1).await;
        board.stop().await;
    });
    assert!(claimed.is_null());
}

/// `cargo xtask chaos queue` does this with a thousand tasks.
#[tokio::test]
async fn fifty_waiting_workers_claim_each_task_once_in_order_across_a_kill() {
    const WORKERS: usize = 50;
    const TASKS: usize = 250;
    let mut board = Process::with("plugins.tasks.settings.max_claims = 1000").await;
    let (ada, operator) = (board.join("ada").await, board.with_key(&board.folder().operator_key()));
    let workers = in_parallel(WORKERS, async |n| board.join(&format!("worker-{n}")).await).await;
    let gate = ada.create_task(json!({})).await;
    workers[0].claim(gate).await.expect_ok();
    workers[0].submit(gate, 1).await.expect_ok();
    let mut expected = in_parallel(TASKS, async |n| {
        let priority = n * 7 % 5;
        (priority, ada.create_task(json!({ "priority": priority, "depends_on": [gate] })).await)
    })
    .await;
    expected.sort();

    let (claimed, requests, restart) = (RefCell::new(Vec::new()), Cell::new(0), RwLock::new(()));
    let (under_way, mut had_work_left) = (tokio::sync::Notify::new(), false);
    let work = async |worker: &Client| {
        for turn in 0.. {
            // The key makes a request that the kill cut off safe to send again.
            let worker = worker.with_header("idempotency-key", &turn.to_string());
            let id = loop {
                drop(restart.read().await);
                requests.set(requests.get() + 1);
                let request = worker.request(Method::POST, "/api/tasks/next").json(&patiently());
                let answer = async { request.send().await?.json::<Value>().await }.await;
                if let Some(id) = answer.ok().and_then(|answer| answer["data"]["id"].as_u64()) {
                    break id;
                }
            };
            claimed.borrow_mut().push(id);
            if claimed.borrow().len() == TASKS / 3 {
                under_way.notify_one();
            }
        }
    };
    let lead = async {
        operator.await_waiters(WORKERS as u32).await;
        ada.review(gate, "accept").await.expect_ok();
        under_way.notified().await;
        let paused = restart.write().await;
        board.kill().await;
        had_work_left = claimed.borrow().len() < TASKS;
        board.resume().await;
        drop(paused);
        eventually(async || claimed.borrow().len() >= TASKS).await;
        operator.await_waiters(WORKERS as u32).await;
    };
    tokio::select! {
        () = lead => {}
        _ = join_all(workers.iter().map(work)) => unreachable!("the workers never stop"),
    }

    assert!(had_work_left);
    let feed = ada.walk_forward("/api/activity?kind=tasks.claimed&limit=100").await;
    let order = Vec::from_iter(feed[1..].iter().map(|entry| entry["task_id"].as_u64().unwrap()));
    let mut expected = Vec::from_iter(expected.into_iter().map(|(_, id)| id));
    assert_eq!(order, expected);
    let mut claimed = claimed.into_inner();
    claimed.sort();
    expected.sort();
    assert_eq!(claimed, expected);
    // One request for each task, and for each worker one that is cut off and one that still waits.
    // A slow machine may add a wait that ran out.
    assert!(requests.get() <= TASKS + 4 * WORKERS, "{} requests", requests.get());
}
