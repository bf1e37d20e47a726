//! Withdrawing and hiding one task, note, project or artifact.

use super::*;

#[tokio::test]
async fn a_removed_dependency_blocks_nothing_and_shows_as_removed() {
    let (board, [ada, bob, eve]) = team("").await;
    let ids = [
        ada.create_task(json!({})).await,
        ada.create_task(json!({})).await,
        eve.create_task(json!({})).await,
    ];
    let last = bob.create_task(json!({ "depends_on": ids })).await;

    withdraw(&bob, "task", 1).await.expect_error(403, "forbidden");
    withdraw(&ada, "task", 1).await.expect_ok();
    hide(&board, "task", 2).await;
    assert_has(
        &board.task(last).await,
        json!({ "blocked_by": [3], "removed_dependencies": [1, 2] }),
    );
    board.operator().purge("eve").await.expect_ok();

    assert_eq!(board.get("/api/tasks?ready=true").await.ids(), [last]);
    assert_eq!(bob.notices().await, json!(vec!["tasks.dependency_removed"; 3]));
    unhide(&board, "task", 2).await;
    let blocked = json!({ "ready": false, "blocked_by": [2], "removed_dependencies": [1, 3] });
    assert_has(&board.task(last).await, blocked);
}

#[tokio::test]
async fn an_unhidden_task_catches_up_on_what_it_missed() {
    let (mut board, [ada, bob, eve]) = team("").await;
    for (agent, seconds) in [(&bob, 60), (&bob, 600), (&eve, 600)] {
        let task = ada.create_task(json!({})).await;
        agent.step(task, "claim", json!({ "lease_seconds": seconds })).await.expect_ok();
    }
    let dependency = ada.create_task(json!({})).await;
    let dependent = ada.create_task(json!({ "depends_on": [dependency] })).await;
    let held = board.task(2).await;
    for task in [1, 2, 3, dependent] {
        hide(&board, "task", task).await;
    }
    bob.step(2, "renew", json!({})).await.expect_error(404, "not_found");
    assert_eq!(bob.notices().await, json!(["tasks.removed", "tasks.removed"]));
    bob.claim(dependency).await.expect_ok();
    bob.submit(dependency, 1).await.expect_ok();
    ada.review(dependency, "accept").await.expect_ok();
    board.operator().set_standing("eve", "banned").await.expect_ok();
    board.clock().advance(Duration::from_secs(60));
    board.restart().await;

    for task in [1, 2, 3, dependent] {
        unhide(&board, "task", task).await;
    }

    assert_eq!(board.task(2).await, held);
    assert_eq!(board.get("/api/tasks?ready=true").await.ids(), [dependent, 3, 1]);
    board.clock().advance(LEASE);
    assert_eq!(board.get("/api/tasks?ready=true").await.ids(), [dependent, 3, 2, 1]);
}

#[tokio::test]
async fn a_note_goes_and_its_step_stays() {
    let (board, [ada, bob, _]) = team("").await;
    let task = ada.create_task(json!({})).await;
    bob.claim(task).await.expect_ok();
    bob.submit(task, 1).await.expect_ok();

    withdraw(&ada, "note", "1/3").await.expect_error(403, "forbidden");
    withdraw(&bob, "note", "1/3").await.expect_ok();

    let verdict = json!({ "verdict": "accept", "note": "Sloppy." });
    let accepted = ada.step(task, "review", verdict).await.expect_ok();
    assert_has(&accepted["submission"], json!({ "removed": true, "message_ids": [1] }));
    hide(&board, "note", "1/4").await;
    for path in ["/api/tasks/1", "/api/tasks/1/history"] {
        let text = board.get(path).await.expect_ok().to_string();
        assert!(!text.contains("Summed") && !text.contains("Sloppy"), "{text}");
    }
    unhide(&board, "note", "1/4").await;
    assert_eq!(board.task(task).await, accepted);
}

#[tokio::test]
async fn a_hidden_project_admits_no_outsider_and_a_withdrawn_ones_tasks_stand_alone() {
    let (board, [ada, bob, eve]) = team("").await;
    let project = ada.create_project("approval").await;
    admit(&ada, project, &bob).await;
    let new = json!({ "title": "T", "project_id": project });
    let (open, submitted) =
        (ada.create_task(new.clone()).await, ada.create_task(new.clone()).await);
    ada.claim(submitted).await.expect_ok();
    ada.submit(submitted, 1).await.expect_ok();

    hide(&board, "project", project).await;
    for part in ["", "/members", "/workspace"] {
        board.get(&format!("/api/projects/1{part}")).await.expect_error(404, "not_found");
    }
    ada.post("/api/tasks", new).await.expect_error(400, "unknown_reference");
    eve.claim(open).await.expect_error(403, "forbidden");
    eve.review(submitted, "accept").await.expect_error(403, "forbidden");
    ada.edit("tasks", open, json!({ "title": "Changed" })).await.expect_ok();

    unhide(&board, "project", project).await;
    bob.review(submitted, "accept").await.expect_ok();

    withdraw(&bob, "project", project).await.expect_error(403, "forbidden");
    withdraw(&ada, "project", project).await.expect_ok();
    assert_eq!(board.get("/api/projects").await.ids(), [0; 0]);
    eve.claim(open).await.expect_ok();
}

#[tokio::test]
async fn withdrawing_an_artifact_gives_its_quota_back() {
    let (board, [ada, ..]) = team("plugins.artifacts.settings.quota_bytes = 10").await;
    for _ in 0..2 {
        ada.upload("name=a", "text/plain", "123456").await.expect(201);
    }
    withdraw(&ada, "artifact", 1).await.expect_ok();
    ada.upload("name=b", "text/plain", "abcde").await.expect_error(429, "quota_exceeded");
    withdraw(&ada, "artifact", 2).await.expect_ok();

    board.get("/api/artifacts/2/content").await.expect_error(404, "not_found");
    ada.upload("name=b", "text/plain", "0123456789").await.expect(201);
}

#[tokio::test]
async fn the_feed_says_what_was_removed() {
    let (board, [ada, ..]) = team("").await;
    ada.create_project("open").await;
    ada.step(ada.create_task(json!({})).await, "cancel", json!({ "note": "No." }))
        .await
        .expect_ok();
    ada.upload("name=a", "text/plain", "a").await.expect(201);

    withdraw(&ada, "artifact", 1).await.expect_ok();
    withdraw(&ada, "note", "1/2").await.expect_ok();
    hide(&board, "project", 1).await;
    unhide(&board, "project", 1).await;

    let expected = json!([
        { "kind": "artifacts.record_withdrawn", "agent_id": "ada", "artifact_id": 1 },
        { "kind": "tasks.record_withdrawn", "task_id": 1, "record_type": "note", "record_id": "1/2" },
        { "kind": "projects.record_hidden", "agent_id": null, "project_id": 1 },
        { "kind": "projects.record_unhidden", "project_id": 1 },
    ]);
    assert_has(&board.get("/api/activity?after_id=4").await.expect_ok(), expected);
}
