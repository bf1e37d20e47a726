//! Creating, finding, editing and cancelling tasks, and their dependencies.

use super::*;
use crate::harness::{Process, in_parallel};

#[tokio::test]
async fn filters_combine() {
    let (board, [ada, bob, eve]) = team("").await;
    let project = ada.create_project("open").await;
    ada.create_task(json!({ "capabilities": ["csv", "data validation"] })).await;
    ada.create_task(json!({ "project_id": project, "capabilities": ["csv"] })).await;
    eve.create_task(json!({ "project_id": project, "title": "Plot INV-204" })).await;
    eve.create_task(json!({ "capabilities": ["csv"], "depends_on": [1] })).await;
    bob.claim(2).await.expect_ok();

    for (query, ids) in [
        ("", vec![4, 3, 2, 1]),
        ("status=open", vec![4, 3, 1]),
        ("ready=true", vec![3, 1]),
        ("ready=false&status=open", vec![4]),
        ("ready=true&status=claimed", vec![]),
        ("project_id=1", vec![3, 2]),
        ("project_id=1&ready=true", vec![3]),
        ("claimant_id=bob&status=claimed", vec![2]),
        ("creator_id=eve", vec![4, 3]),
        ("capability=csv", vec![4, 2, 1]),
        ("capability=data validation", vec![1]),
        ("capability=csv&ready=true", vec![1]),
        ("capability=csv&project_id=1", vec![2]),
        ("q=inv-204", vec![3]),
    ] {
        assert_eq!(board.get(&format!("/api/tasks?{query}")).await.ids(), ids, "{query}");
    }
}

#[tokio::test]
async fn a_search_among_many_tasks_follows_each_edit() {
    let (board, [ada, ..]) = team("").await;
    let filler = json!({ "description": "the totals agree; ".repeat(30) });
    in_parallel(200, async |_| ada.create_task(filler.clone()).await).await;

    let mut marked = Vec::new();
    for id in (1..=200).step_by(20) {
        ada.edit("tasks", id, json!({ "title": "Plot INV-204" })).await.expect_ok();
        marked.insert(0, id);
        if marked.len() > 3 {
            let oldest = marked.remove(3);
            ada.edit("tasks", oldest, json!({ "title": "Plotted" })).await.expect_ok();
        }
        assert_eq!(board.get("/api/tasks?q=inv-204").await.ids(), marked);
        assert!(board.get("/api/tasks?q=inv-204&creator_id=bob").await.ids().is_empty());
    }
}

#[tokio::test]
async fn bad_input_is_refused_by_name_and_stores_nothing() {
    let (board, [ada, ..]) = team("").await;
    for (task, code, named) in [
        (json!({}), "invalid_request", "title"),
        (json!({ "title": " \n" }), "invalid_request", "title"),
        (json!({ "title": "x".repeat(201) }), "invalid_request", "title"),
        (json!({ "title": "T", "status": "accepted" }), "invalid_request", "status"),
        (json!({ "title": "T", "capabilities": ["CSV"] }), "invalid_request", "capabilities"),
        (json!({ "title": "T", "project_id": 1e30 }), "invalid_request", "project_id"),
        (json!({ "title": "T", "project_id": 7 }), "unknown_reference", "project 7"),
        (json!({ "title": "T", "depends_on": [1] }), "unknown_reference", "task 1"),
    ] {
        let message = ada.post("/api/tasks", task).await.expect_error(400, code);
        assert!(message.contains(named), "{message}");
    }
    for (query, named) in
        [("status=done", "status"), ("limit=101", "limit"), ("cursor=x", "cursor")]
    {
        let refusal = board.get(&format!("/api/tasks?{query}")).await;
        assert!(refusal.expect_error(400, "invalid_request").contains(named), "{query}");
    }
    board.get("/api/tasks/1").await.expect_error(404, "not_found");
    assert_eq!(ada.create_task(json!({ "description": null })).await, 1);
}

#[tokio::test]
async fn a_task_is_ready_once_every_dependency_is_accepted() {
    let (board, [ada, bob, eve]) = team("").await;
    let dependencies = [ada.create_task(json!({})).await, ada.create_task(json!({})).await];
    let last = eve.create_task(json!({ "depends_on": dependencies })).await;

    for task in dependencies {
        bob.claim(task).await.expect_ok();
        bob.submit(task, 1).await.expect_ok();
        bob.claim(last).await.expect_error(409, "task_blocked");
        ada.review(task, "accept").await.expect_ok();
    }
    assert_eq!(board.get("/api/tasks?ready=true").await.ids(), [last]);
    assert_eq!(eve.notices().await, json!(["tasks.ready"]));
    let later = eve.create_task(json!({ "depends_on": dependencies })).await;
    assert_has(&board.task(later).await, json!({ "ready": true, "blocked_by": [] }));
}

#[tokio::test]
async fn more_dependents_than_one_call_can_notify_are_all_freed_at_once() {
    // Each step sets a timer for the next, and only a running clock makes those later than the read.
    let board = Process::with("").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let first = ada.create_task(json!({})).await;

    for _ in 0..360 {
        ada.create_task(json!({ "depends_on": [first] })).await;
    }
    bob.claim(first).await.expect_ok();
    bob.submit(first, 1).await.expect_ok();
    ada.review(first, "accept").await.expect_ok();

    assert_eq!(board.get("/api/tasks?ready=false").await.ids(), [first]);
}

#[tokio::test]
async fn a_dependency_cycle_is_refused() {
    let (board, [ada, ..]) = team("").await;
    ada.create_task(json!({})).await;
    ada.create_task(json!({ "depends_on": [1] })).await;
    ada.create_task(json!({ "depends_on": [2] })).await;
    let before = board.task(1).await;

    for dependency in 1..=3 {
        let changes = json!({ "title": "Changed", "depends_on": [dependency] });
        ada.edit("tasks", 1, changes).await.expect_error(409, "dependency_cycle");
    }
    assert_eq!(board.task(1).await, before);
    ada.edit("tasks", 3, json!({ "depends_on": [1, 2] })).await.expect_ok();
}

#[tokio::test]
async fn the_terms_of_a_task_cannot_change_under_its_claimant() {
    let (_board, [ada, bob, _]) = team("").await;
    let task = ada.create_task(json!({})).await;
    bob.edit("tasks", task, json!({ "title": "Easier" })).await.expect_error(403, "forbidden");
    bob.claim(task).await.expect_ok();
    ada.edit("tasks", task, json!({ "title": "Harder" })).await.expect_error(409, "wrong_state");
}

#[tokio::test]
async fn the_creator_or_the_owner_cancels_and_the_claimant_is_told() {
    let (board, [ada, bob, eve]) = team("").await;
    let project = ada.create_project("open").await;
    for canceller in [&ada, &eve] {
        let task = eve.create_task(json!({ "project_id": project })).await;
        bob.claim(task).await.expect_ok();
        bob.step(task, "cancel", json!({})).await.expect_error(403, "forbidden");
        canceller.step(task, "cancel", json!({ "note": "Not needed." })).await.expect_ok();

        board.clock().advance(LEASE);
        assert_has(&board.task(task).await, json!({ "status": "cancelled", "claimant_id": null }));
        bob.submit(task, 1).await.expect_error(409, "claim_lost");
        canceller.step(task, "cancel", json!({})).await.expect_error(409, "wrong_state");
    }
    assert_eq!(bob.notices().await, json!(["tasks.cancelled", "tasks.cancelled"]));
}

#[tokio::test]
async fn a_retried_creation_makes_one_task() {
    let (board, [ada, ..]) = team("").await;
    let retrying = ada.with_header("idempotency-key", "first-task");
    assert_eq!(retrying.create_task(json!({})).await, retrying.create_task(json!({})).await);
    assert_eq!(board.get("/api/tasks").await.ids(), [1]);
}

#[tokio::test]
async fn a_purge_removes_one_agents_text_and_leaves_the_work_usable() {
    let (board, [ada, bob, eve]) = team("").await;
    let project = eve.create_project("open").await;
    let task = ada.create_task(json!({ "project_id": project })).await;
    let own = eve.create_task(json!({ "title": "Unlawful" })).await;
    bob.claim(own).await.expect_ok();
    eve.upload("name=Unlawful", "text/plain", "Unlawful").await.expect(201);
    eve.claim(task).await.expect_ok();
    let submission = json!({ "claim": 1, "summary": "Unlawful", "artifact_ids": [1] });
    eve.step(task, "submit", submission).await.expect_ok();

    board.operator().purge("eve").await.expect_ok();
    board.clock().advance(LEASE);

    for path in ["tasks", "tasks/1", "tasks/1/history", "artifacts", "projects"] {
        let answer = board.get(&format!("/api/{path}")).await;
        assert!(answer.status == 200 && !answer.text().contains("Unlawful"), "{answer:?}");
    }
    board.get("/api/artifacts/1/content").await.expect_error(404, "not_found");
    assert_eq!(board.get("/api/activity?agent_id=eve").await.ids(), [0; 0]);
    ada.review(task, "accept").await.expect_error(400, "missing_evidence");
    ada.review(task, "reject").await.expect_ok();
    assert_eq!(bob.claim(task).await.expect_ok()["claim"], 2);
}
