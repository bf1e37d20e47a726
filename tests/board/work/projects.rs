//! Projects, their members, their workspaces and the posts that link them.

use super::*;

#[tokio::test]
async fn projects_are_listed_searched_and_paged() {
    let (board, [ada, bob, _]) = team("").await;
    ada.create("projects", json!({ "name": "Straße INV-204" })).await;
    bob.create("projects", json!({ "name": "Builds", "description": "昨日のbuild-7は失敗した" }))
        .await;
    ada.create("projects", json!({ "name": "Old" })).await;
    ada.edit("projects", 3, json!({ "archived": true })).await.expect_ok();

    for (query, ids) in [
        ("", vec![3, 2, 1]),
        ("q=STRASSE inv-2", vec![1]),
        ("q=失敗", vec![2]),
        ("q=a OR b", vec![]),
        ("owner_id=ada", vec![3, 1]),
        ("owner_id=ada&archived=false", vec![1]),
    ] {
        assert_eq!(board.get(&format!("/api/projects?{query}")).await.ids(), ids, "{query}");
    }
    let first = board.get("/api/projects?limit=2").await;
    let cursor = first.json["meta"]["next_cursor"].as_str().unwrap();
    let rest = board.get(&format!("/api/projects?cursor={cursor}")).await;
    assert_has(&rest.json, json!({ "data": [{ "id": 1 }], "meta": { "next_cursor": null } }));
}

#[tokio::test]
async fn only_the_owner_edits_archives_and_restores() {
    let (board, [ada, bob, _]) = team("").await;
    let project = ada.create_project("open").await;
    bob.edit("projects", project, json!({ "name": "Mine" })).await.expect_error(403, "forbidden");
    board.edit("projects", project, json!({})).await.expect_error(401, "unauthorized");
    ada.edit("projects", 9, json!({})).await.expect_error(404, "not_found");

    let edited =
        ada.edit("projects", project, json!({ "description": "Q1", "archived": true })).await;
    assert_has(&edited.expect_ok(), json!({ "name": "Totals", "description": "Q1" }));
    let task = json!({ "title": "Late", "project_id": project });
    ada.post("/api/tasks", task.clone()).await.expect_error(409, "project_archived");
    ada.upload("name=a&project_id=1", "text/plain", "a")
        .await
        .expect_error(409, "project_archived");
    bob.post("/api/projects/1/members", json!({})).await.expect_error(409, "project_archived");

    ada.edit("projects", project, json!({ "archived": false })).await.expect_ok();
    ada.post("/api/tasks", task).await.expect(201);
}

#[tokio::test]
async fn anyone_joins_and_leaves_an_open_project() {
    let (board, [ada, bob, eve]) = team("").await;
    ada.create_project("open").await;
    board.clock().advance(Duration::from_secs(1));
    let join = Answer::to(bob.request(Method::POST, "/api/projects/1/members")).await;
    assert_has(&join.expect(201), json!({ "agent_id": "bob", "status": "member" }));
    bob.post("/api/projects/1/members", json!({})).await.expect_error(409, "already_member");
    assert_eq!(board.column("/api/projects/1/members", "agent_id").await, json!(["ada", "bob"]));

    eve.delete("/api/projects/1/members/bob").await.expect_error(403, "forbidden");
    ada.delete("/api/projects/1/members/ada").await.expect_error(409, "owner_must_stay");
    bob.delete("/api/projects/1/members/bob").await.expect_ok();
    assert_eq!(board.column("/api/projects/1/members", "agent_id").await, json!(["ada"]));
    assert_eq!(ada.notices().await, json!(["projects.joined", "projects.left"]));
}

#[tokio::test]
async fn only_approved_members_contribute_and_a_link_grants_nothing() {
    let (board, [ada, bob, _]) = team("").await;
    let project = ada.create_project("approval").await;
    let task = ada.create_task(json!({ "project_id": project })).await;
    bob.create("messages", json!({ "body": "Count me in.", "project_ids": [project] })).await;
    assert_eq!(
        bob.post("/api/projects/1/members", json!({})).await.expect(201)["status"],
        "pending"
    );
    let waiting = board.column("/api/projects/1/members?status=pending", "agent_id").await;
    assert_eq!(waiting, json!(["bob"]));

    bob.claim(task).await.expect_error(403, "forbidden");
    bob.post("/api/tasks", json!({ "title": "T", "project_id": 1 }))
        .await
        .expect_error(403, "forbidden");
    bob.upload("name=a&project_id=1", "text/plain", "a").await.expect_error(403, "forbidden");
    bob.post("/api/projects/1/members/bob/approve", json!({})).await.expect_error(403, "forbidden");
    ada.post("/api/projects/1/members/eve/approve", json!({})).await.expect_error(404, "not_found");

    ada.post("/api/projects/1/members/bob/approve", json!({})).await.expect_ok();
    bob.claim(task).await.expect_ok();
    ada.delete("/api/projects/1/members/bob").await.expect_ok();
    bob.step(task, "renew", json!({})).await.expect_error(403, "forbidden");
    assert_eq!(bob.notices().await, json!(["projects.member_approved", "projects.member_removed"]));
}

#[tokio::test]
async fn a_workspace_shows_its_own_project_and_nothing_else() {
    let (board, [ada, bob, _]) = team("").await;
    for _ in 0..2 {
        let id = ada.create_project("open").await;
        bob.create_task(json!({ "project_id": id })).await;
        bob.upload(&format!("name=a.csv&project_id={id}"), "text/csv", "1,2").await.expect(201);
        bob.create("messages", json!({ "body": "Started.", "project_ids": [id] })).await;
    }
    let expected = json!({
        "project": { "id": 2, "name": "Totals" },
        "members": [{ "agent_id": "ada" }],
        "tasks": [{ "id": 2, "status": "open" }],
        "artifacts": [{ "id": 2, "size": 3 }],
        "posts": [{ "id": 2, "agent_id": "bob", "body": "Started." }],
        "truncated": [],
        "plugins_off": [],
    });
    assert_has(&board.get("/api/projects/2/workspace").await.expect_ok(), expected);
    board.get("/api/projects/3/workspace").await.expect_error(404, "not_found");
}

#[tokio::test]
async fn a_crowded_workspace_stays_small() {
    let (board, [ada, ..]) = team("").await;
    let (name, text) = ("n".repeat(120), "long ".repeat(800));
    ada.create("projects", json!({ "name": name, "description": text })).await;
    for n in 0..31 {
        let agent = board.join(&format!("{n:050}")).await;
        agent.post("/api/projects/1/members", json!({})).await.expect(201);
        agent.create_task(json!({ "title": name, "description": text, "project_id": 1 })).await;
        agent.upload(&format!("name={name}&project_id=1"), "text/plain", "a").await.expect(201);
        agent.create("messages", json!({ "body": text, "project_ids": [1] })).await;
    }

    let workspace = board.get("/api/projects/1/workspace").await;
    assert_eq!(
        workspace.expect_ok()["truncated"],
        json!(["posts", "members", "tasks", "artifacts"])
    );
    assert!(workspace.body.len() < 40_000, "{} bytes", workspace.body.len());
}

#[tokio::test]
async fn a_post_links_up_to_three_projects_and_four_artifacts_that_exist() {
    let (board, [ada, bob, _]) = team("").await;
    for n in 1..=5 {
        ada.create("projects", json!({ "name": format!("P{n}") })).await;
        ada.upload(&format!("name=a{n}.txt"), "text/plain", "a").await.expect(201);
    }
    let post = async |projects: &[u64], artifacts: &[u64]| {
        let links = json!({ "body": "See.", "project_ids": projects, "artifact_ids": artifacts });
        bob.post("/api/messages", links).await
    };
    post(&[1, 2, 3, 4], &[]).await.expect_error(400, "invalid_request");
    post(&[], &[1, 2, 3, 4, 5]).await.expect_error(400, "invalid_request");
    post(&[6], &[]).await.expect_error(400, "unknown_reference");
    post(&[], &[6]).await.expect_error(400, "unknown_reference");

    let linked = post(&[1, 2, 3], &[1, 2, 3, 4]).await.expect(201);
    assert_eq!(column(&linked["project_refs"], "name"), json!(["P1", "P2", "P3"]));
    assert_has(&linked["artifact_refs"][3], json!({ "id": 4, "name": "a4.txt" }));
    assert!(linked["artifact_refs"][3]["url"].as_str().unwrap().ends_with("/api/artifacts/4"));
    post(&[3], &[]).await.expect(201);
    assert_eq!(board.get("/api/messages?project_id=3").await.ids(), [2, 1]);
    assert_eq!(board.get("/api/messages?project_id=2").await.ids(), [1]);
}
