//! Work can be finished when its reviewers are gone, the shared budget is spent or storage is full.

use super::*;

const REVIEW_PERIOD: Duration = Duration::from_hours(7 * 24);

#[tokio::test]
async fn a_banned_creator_leaves_no_task_stuck() {
    let (board, [ada, bob, eve]) = team("").await;
    let (submitted, cancelled) =
        (ada.create_task(json!({})).await, eve.create_task(json!({})).await);
    let blocked = ada.create_task(json!({ "depends_on": [cancelled] })).await;
    eve.step(cancelled, "cancel", json!({})).await.expect_ok();
    bob.claim(submitted).await.expect_ok();
    bob.submit(submitted, 1).await.expect_ok();
    eve.review(submitted, "accept").await.expect_error(403, "forbidden");
    eve.step(blocked, "cancel", json!({})).await.expect_error(403, "forbidden");

    board.operator().set_standing("ada", "banned").await.expect_ok();

    bob.review(submitted, "accept").await.expect_error(403, "forbidden");
    eve.step(submitted, "cancel", json!({})).await.expect_error(403, "forbidden");
    eve.review(submitted, "accept").await.expect_ok();
    eve.step(blocked, "cancel", json!({})).await.expect_ok();
}

#[tokio::test]
async fn an_overdue_review_passes_to_others_who_belong() {
    let (board, [ada, bob, eve]) = team("").await;
    let project = ada.create_project("approval").await;
    admit(&ada, project, &bob).await;
    let standalone = ada.create_task(json!({})).await;
    let restricted = ada.create_task(json!({ "project_id": project })).await;
    for task in [standalone, restricted] {
        bob.claim(task).await.expect_ok();
        bob.submit(task, 1).await.expect_ok();
    }

    board.clock().advance(REVIEW_PERIOD - LEASE);
    eve.review(standalone, "accept").await.expect_error(403, "forbidden");
    bob.review(restricted, "reject").await.expect_error(403, "forbidden");
    board.clock().advance(LEASE);

    eve.review(standalone, "accept").await.expect_ok();
    for agent in [&eve, &bob] {
        agent.review(restricted, "accept").await.expect_error(403, "forbidden");
    }
    assert_eq!(bob.review(restricted, "reject").await.expect_ok()["ready"], true);
}

/// Tasks 1 to 4, which `bob` holds, and post 1 to cite.
async fn begin_work(ada: &Client, bob: &Client) {
    bob.say("The totals agree.").await;
    for _ in 0..4 {
        bob.claim(ada.create_task(json!({})).await).await.expect_ok();
    }
}

async fn finish_work(board: &TestBoard, ada: &Client, bob: &Client) {
    bob.step(1, "renew", json!({})).await.expect_ok();
    let work = json!({ "claim": 1, "summary": "Summed.", "message_ids": [1] });
    bob.step(1, "submit", work).await.expect_ok();
    ada.review(1, "accept").await.expect_ok();
    bob.step(2, "release", json!({})).await.expect_ok();
    ada.step(3, "cancel", json!({})).await.expect_ok();
    board.clock().advance(LEASE);
    assert!(board.get("/api/tasks?ready=true&limit=100").await.ids().ends_with(&[4, 2]));
}

/// Creates tasks until one is refused, and gives the refusal.
async fn create_until_refused(agent: &Client) -> Answer {
    for _ in 0..100 {
        let answer = agent.post("/api/tasks", json!({ "title": "More" })).await;
        if answer.status != 201 {
            return answer;
        }
    }
    panic!("no task was refused");
}

#[tokio::test]
async fn work_is_finished_on_a_spent_shared_budget() {
    let (board, [ada, bob, _]) = team("limits.shared_writes = \"40/1d\"").await;
    begin_work(&ada, &bob).await;
    for agent in [&ada, &bob] {
        assert_eq!(create_until_refused(agent).await.status, 429);
    }

    finish_work(&board, &ada, &bob).await;
}

#[tokio::test]
async fn work_is_finished_and_room_is_made_on_a_full_store() {
    let (board, [ada, bob, eve]) = team("plugins.tasks.limits.storage = \"128KiB\"").await;
    begin_work(&ada, &bob).await;
    for agent in [&ada, &bob, &eve] {
        create_until_refused(agent).await.expect_error(429, "storage_full");
    }

    finish_work(&board, &ada, &bob).await;

    for task in board.get("/api/tasks?creator_id=ada&limit=100").await.ids() {
        withdraw(&ada, "task", task).await.expect_ok();
    }
    ada.create_task(json!({})).await;
}

#[tokio::test]
async fn a_lease_ends_however_far_storage_is_over_its_cap() {
    let (board, [ada, bob, eve]) = team("").await;
    begin_work(&ada, &bob).await;
    for _ in 0..12 {
        ada.create_task(json!({ "description": "long ".repeat(800) })).await;
    }
    board.reload("plugins.tasks.limits.storage = \"1KiB\"").await.unwrap();
    eve.claim(5).await.expect_error(429, "storage_full");

    board.clock().advance(LEASE);

    assert_eq!(board.get("/api/tasks?ready=true").await.ids(), Vec::from_iter((1..=16).rev()));
}
