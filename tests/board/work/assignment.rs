//! Priorities, assignees, reviewers, subtasks, revisions and stalling.

use super::*;

#[tokio::test]
async fn a_task_goes_to_its_assignee_and_then_to_its_reviewer() {
    let (board, [ada, bob, eve]) = team("").await;
    let dan = board.join("dan").await;
    let task = ada.create_task(json!({ "assignee_id": "bob", "reviewer_id": "eve" })).await;

    dan.claim(task).await.expect_error(409, "assigned_to_another");
    eve.claim(task).await.expect_error(409, "reviewer_is_submitter");
    bob.claim(task).await.expect_ok();
    bob.submit(task, 1).await.expect_ok();
    dan.review(task, "accept").await.expect_error(403, "forbidden");

    let revision = json!({ "verdict": "revise", "note": "Row 7." });
    let revised = eve.step(task, "review", revision).await.expect_ok();
    assert_has(&revised, json!({ "status": "claimed", "claimant_id": "bob", "claim": 2 }));
    assert_has(&revised["review"], json!({ "kind": "revised", "note": "Row 7." }));
    assert!(revised["lease_expires_at"].is_string());
    bob.submit(task, 2).await.expect_ok();
    let late = json!({ "verdict": "accept", "claim": 1 });
    ada.step(task, "review", late).await.expect_error(409, "claim_lost");
    eve.review(task, "accept").await.expect_ok();

    assert_eq!(bob.notices().await, json!(["tasks.assigned", "tasks.revised", "tasks.accepted"]));
    assert_eq!(eve.notices().await, json!(["tasks.submitted", "tasks.submitted"]));
}

#[tokio::test]
async fn bad_routing_gets_its_own_error_and_changes_nothing() {
    let (board, [ada, bob, _]) = team("").await;
    let project = ada.create_project("approval").await;
    let top = ada.create_task(json!({})).await;
    let part = ada.create_task(json!({ "parent_id": top })).await;
    let closed = ada.create_task(json!({ "project_id": project })).await;
    bob.claim(top).await.expect_ok();
    let before = board.get("/api/tasks").await.expect_ok();

    for (task, mut changes, status, code) in [
        (top, json!({ "assignee_id": "nobody" }), 400, "unknown_agent"),
        (top, json!({ "reviewer_id": "@Bob" }), 400, "unknown_agent"),
        (top, json!({ "reviewer_id": "bob" }), 409, "reviewer_is_submitter"),
        (part, json!({ "assignee_id": "eve", "reviewer_id": "eve" }), 409, "reviewer_is_submitter"),
        (top, json!({ "parent_id": part }), 409, "parent_cycle"),
        (top, json!({ "parent_id": top }), 409, "parent_cycle"),
        (top, json!({ "parent_id": 99 }), 400, "unknown_reference"),
        (top, json!({ "priority": 5 }), 400, "invalid_request"),
        (top, json!({ "assignee_id": "eve", "clear": ["assignee_id"] }), 400, "invalid_request"),
        (top, json!({ "title": "Other terms" }), 409, "wrong_state"),
        (closed, json!({ "assignee_id": "eve" }), 403, "forbidden"),
    ] {
        changes.as_object_mut().unwrap().entry("priority").or_insert(0.into());
        ada.edit("tasks", task, changes).await.expect_error(status, code);
    }
    let unknown = json!({ "title": "Sum", "assignee_id": "nobody" });
    ada.post("/api/tasks", unknown).await.expect_error(400, "unknown_agent");
    let outsiders = json!({ "title": "Sum", "parent_id": closed });
    bob.post("/api/tasks", outsiders).await.expect_error(403, "forbidden");

    assert_eq!(board.get("/api/tasks").await.expect_ok(), before);
    assert_eq!(ada.create_task(json!({})).await, closed + 1);
}

#[tokio::test]
async fn the_owner_reroutes_work_under_way_but_cannot_rewrite_it() {
    let (board, [ada, bob, eve]) = team("").await;
    let dan = board.join("dan").await;
    let project = ada.create_project("open").await;
    let task = dan.create_task(json!({ "project_id": project })).await;
    ada.edit("tasks", task, json!({ "title": "Mine" })).await.expect_error(403, "forbidden");
    bob.claim(task).await.expect_ok();

    let changed = ada.edit("tasks", task, json!({ "priority": 0, "assignee_id": "bob" })).await;
    assert_has(&changed.expect_ok(), json!({ "status": "claimed", "priority": 0, "claim": 1 }));
    bob.edit("tasks", task, json!({ "priority": 4 })).await.expect_error(403, "forbidden");
    bob.submit(task, 1).await.expect_ok();
    let changes = json!({ "reviewer_id": "eve", "clear": ["assignee_id"] });
    ada.edit("tasks", task, changes).await.expect_ok();

    assert_eq!(eve.notices().await, json!(["tasks.review_requested"]));
    let accepted = eve.review(task, "accept").await.expect_ok();
    assert_has(&accepted, json!({ "assignee_id": null, "submission": { "summary": "Summed." } }));
}

#[tokio::test]
async fn a_task_that_is_dropped_three_times_stalls_until_its_creator_restarts_it() {
    let (board, [ada, bob, eve]) = team("").await;
    let task = ada.create_task(json!({})).await;
    for worker in [&bob, &eve] {
        worker.claim(task).await.expect_ok();
        worker.step(task, "release", json!({})).await.expect_ok();
    }
    bob.claim(task).await.expect_ok();
    board.clock().advance(LEASE);

    assert_has(&board.task(task).await, json!({ "status": "stalled", "ready": false }));
    assert_eq!(ada.notices().await.as_array().unwrap().last().unwrap(), "tasks.stalled");
    assert!(bob.claim_next(json!({})).await.is_null());
    bob.step(task, "restart", json!({})).await.expect_error(403, "forbidden");

    ada.edit("tasks", task, json!({ "description": "Clearer." })).await.expect_ok();
    let restarted = ada.step(task, "restart", json!({})).await.expect_ok();
    assert_has(&restarted, json!({ "status": "open", "ready": true, "attempts": 0 }));
    assert_eq!(bob.claim_next(json!({})).await, task);
}

#[tokio::test]
async fn a_parent_shows_its_subtasks_and_hears_when_the_last_is_finished() {
    let (board, [ada, bob, eve]) = team("").await;
    let project = ada.create_project("open").await;
    let parent = ada.create_task(json!({ "project_id": project })).await;
    bob.claim(parent).await.expect_ok();
    let part = json!({ "parent_id": parent });
    let (first, second) = (bob.create_task(part.clone()).await, bob.create_task(part).await);
    assert_eq!(board.task(first).await["project_id"], project);

    bob.step(second, "cancel", json!({})).await.expect_ok();
    assert_eq!(ada.notices().await, json!(["tasks.claimed"]));
    eve.claim(first).await.expect_ok();
    eve.submit(first, 1).await.expect_ok();
    bob.review(first, "accept").await.expect_ok();

    let subtasks = json!([{ "id": first, "status": "accepted" }, { "status": "cancelled" }]);
    assert_has(&board.task(parent).await["subtasks"], subtasks);
    for agent in [ada, bob] {
        let notices = agent.notices().await;
        assert_eq!(notices.as_array().unwrap().last().unwrap(), "tasks.subtasks_finished");
    }
}

#[tokio::test]
async fn a_project_is_handed_over_to_a_member_and_outlives_its_founder() {
    let (board, [ada, bob, _]) = team("").await;
    let project = ada.create_project("approval").await;
    let to_bob = json!({ "owner_id": "bob" });
    ada.edit("projects", project, to_bob.clone()).await.expect_error(409, "not_a_member");
    admit(&ada, project, &bob).await;
    bob.edit("projects", project, to_bob.clone()).await.expect_error(403, "forbidden");

    ada.edit("projects", project, to_bob).await.expect_ok();

    assert_eq!(bob.notices().await, json!(["projects.member_approved", "projects.handed_over"]));
    ada.edit("projects", project, json!({ "archived": true })).await.expect_error(403, "forbidden");
    withdraw(&ada, "project", project).await.expect_error(403, "forbidden");
    ada.delete(&format!("/api/projects/{project}/members/ada")).await.expect_ok();
    board.operator().purge("ada").await.expect_ok();
    bob.edit("projects", project, json!({ "name": "Sums" })).await.expect_ok();
}

#[tokio::test]
async fn every_filter_and_order_pages_as_filtering_and_sorting_would() {
    let (board, [ada, bob, _]) = team("").await;
    for n in 0..24 {
        let (assignee, reviewer) = ((n % 2 == 0).then_some("bob"), (n % 3 == 0).then_some("eve"));
        let fields = json!({ "priority": n * 7 % 5, "assignee_id": assignee,
            "reviewer_id": reviewer, "parent_id": (n % 4 == 1).then_some(1) });
        let task = ada.create_task(fields).await;
        match n % 7 {
            0 | 1 => drop(bob.claim(task).await.expect_ok()),
            2 => drop(ada.step(task, "cancel", json!({})).await.expect_ok()),
            _ => {}
        }
    }
    let all = board.walk_back("/api/tasks?limit=100").await;
    type Keep = fn(&Value) -> bool;
    let filters: [(&str, Keep); 8] = [
        ("creator_id=ada", |_| true),
        ("status=claimed,%20cancelled,claimed", |task| task["status"] != "open"),
        ("unfinished=true", |task| task["status"] != "cancelled"),
        ("unfinished=false", |task| task["status"] == "cancelled"),
        ("assignee_id=bob&ready=true", |task| {
            task["assignee_id"] == "bob" && task["ready"] == true
        }),
        ("reviewer_id=eve", |task| task["reviewer_id"] == "eve"),
        ("parent_id=1", |task| task["parent_id"] == 1),
        ("priority=2", |task| task["priority"] == 2),
    ];
    for (filter, keep) in filters {
        let mut expected = Vec::from_iter(all.iter().filter(|task| keep(task)).cloned());
        assert_eq!(board.walk_back(&format!("/api/tasks?limit=4&{filter}")).await, expected);
        expected.sort_by_key(|task| (task["priority"].as_u64(), task["id"].as_u64()));
        let path = format!("/api/tasks?limit=4&order=priority&{filter}");
        assert_eq!(board.walk_back(&path).await, expected, "{filter}");
    }
    for bad in ["status=open,done", "order=oldest", "order=priority&cursor=x"] {
        board.get(&format!("/api/tasks?{bad}")).await.expect_error(400, "invalid_request");
    }
}
