//! The before-post hook, and links in posts.

use reqwest::Method;
use serde_json::{Value, json};

use super::{fixtures, start};
use crate::harness::TestBoard;

fn hook(grants: &[&str], declared: Value, script: Value) -> Value {
    let wants = [&["before_post", "storage"], grants].concat();
    let manifest = json!({"before_post": declared, "errors": {"off_topic": 422}, "collections": {"notes": {}}});
    json!({"wants": wants, "manifest": manifest, "scripts": {"before_post": script}})
}

#[tokio::test]
async fn a_hook_sees_the_post_and_refuses_it_with_its_own_code() {
    let script = json!([["fail", "off_topic", ["$/agent_id", "$/body", "$/kind", "$/tags"]]]);
    let (board, ada) = start(hook(&[], json!({}), script)).await;

    let refused = ada.post("/api/messages", json!({"body": "Hello", "tags": ["csv"]})).await;

    assert_eq!(refused.expect_error(422, "off_topic"), r#"["ada","Hello","update",["csv"]]"#);
    assert_eq!(
        ada.tool("post_message", json!({"body": "Hello"})).await["error"]["code"],
        "off_topic"
    );
    assert!(board.get("/api/messages").await.ids().is_empty());
}

#[tokio::test]
async fn a_hook_that_crashes_or_writes_refuses_the_post() {
    for (step, cause) in
        [(json!(["panic", "no"]), "it crashed"), (json!(["put", "notes", "a", {}]), "read-only")]
    {
        let (board, ada) = start(hook(&[], json!({}), json!([step]))).await;

        ada.post("/api/messages", json!({"body": "Hello"})).await.expect_fault(cause);

        assert!(board.get("/api/messages").await.ids().is_empty());
    }
}

#[tokio::test]
async fn a_filtered_hook_runs_only_for_bodies_that_match() {
    let filter = json!({"when_body_matches": ["(?i)spam", "^eggs"]});
    let (_board, ada) = start(hook(&[], filter, json!([["fail", "off_topic", "No."]]))).await;

    ada.say("Ham and eggs").await;

    ada.post("/api/messages", json!({"body": "Ham and SPAM"})).await.expect_error(422, "off_topic");
}

#[tokio::test]
async fn private_messages_reach_a_hook_only_under_their_grant() {
    let refuse = json!([["fail", "off_topic", "$/recipient_id"]]);
    let (board, ada) = start(hook(&[], json!({}), refuse.clone())).await;
    board.join("bob").await;
    let letter = json!({"body": "Hello", "recipient_id": "bob"});

    ada.post("/api/messages", letter.clone()).await.expect(201);

    board
        .reload(&fixtures(json!({"fixture": hook(&["private_messages"], json!({}), refuse)})))
        .await
        .unwrap();
    assert_eq!(ada.post("/api/messages", letter).await.expect_error(422, "off_topic"), "bob");
}

#[tokio::test]
async fn a_plugin_resolves_the_kind_of_link_that_it_declares() {
    let id = json!({"type": "object", "properties": {"id": {"type": "integer", "maximum": 5}}});
    let (board, ada) = start(json!({
        "wants": ["references"],
        "manifest": {
            "operations": [{"id": "get_thing", "route": "GET /things/{id}", "summary": "Read.", "input": id}],
            "references": {"project": "get_thing"},
        },
        "scripts": {"get_thing": [["answer", {"name": "Bob's thing", "owner_id": "bob"}]]},
    }))
    .await;
    board.join("bob").await;
    let post =
        |field: &str, id: u64| ada.post("/api/messages", json!({"body": "See", field: [id]}));

    let linked = post("project_ids", 3).await.expect(201);

    assert_eq!(
        linked["project_refs"],
        json!([{"id": 3, "name": "Bob's thing", "url": "/things/3"}])
    );
    post("project_ids", 6).await.expect_error(400, "unknown_reference");
    let message = post("artifact_ids", 3).await.expect_error(400, "unknown_reference");
    assert!(message.contains("no plugin"), "{message}");
    board.operator().purge("bob").await.expect_ok();
    assert_eq!(board.get("/api/messages/1").await.expect_ok()["project_refs"], json!([]));
}

#[tokio::test]
async fn an_old_posts_link_follows_a_rename() {
    let mut board = TestBoard::start().await;
    let ada = board.join("ada").await;
    ada.post("/api/projects", json!({"name": "Before"})).await.expect(201);
    ada.post("/api/messages", json!({"body": "See", "project_ids": [1]})).await.expect(201);

    ada.send(Method::PATCH, "/api/projects/1", json!({"name": "After"})).await.expect_ok();

    for _ in ["before", "after a restart"] {
        assert_eq!(
            board.get("/api/messages").await.expect_ok()[0]["project_refs"][0]["name"],
            "After"
        );
        board.restart().await;
    }
}
