//! Each grant, given and withheld.

use serde_json::json;

use super::{fixtures, start};

#[tokio::test]
async fn a_host_call_works_with_its_grant_and_fails_without() {
    let (board, ada) = start(json!({})).await;
    board.join("bob").await;
    let letter = json!({"body": "Hello", "recipient_id": "bob"});

    for (operation, step, others, grant) in [
        ("write", json!(["schedule", "a", 3_600_000, "due", {}]), None, "storage"),
        ("write", json!(["create_blob", "bytes"]), None, "blobs"),
        ("read", json!(["try", ["read_blob", "00", 0, 1]]), None, "blobs"),
        ("write", json!(["emit", "news", {}]), None, "emit"),
        ("write", json!(["notify", "bob", "hello", {}]), None, "notify"),
        ("read", json!(["call", "list_agents", {}]), Some("call:get_agent"), "call:list_agents"),
        ("read", json!(["call", "fixture_ping", {}]), None, "call:fixture_ping"),
        (
            "forward",
            json!(["call", "create_message", letter]),
            Some("call:create_message"),
            "private_messages",
        ),
    ] {
        let operation = format!("fixture/{operation}");
        let (without, with) =
            (Vec::from_iter(others), Vec::from_iter(others.into_iter().chain([grant])));

        // An operator's grant that the manifest does not want is not given either.
        let unwanted = json!({"grants": with, "manifest": {"grants": without}});
        board.reload(&fixtures(json!({"fixture": unwanted}))).await.unwrap();
        ada.run_in(&operation, json!([step])).await.expect_fault(&format!("the grant {grant}"));

        board.reload(&fixtures(json!({"fixture": {"wants": with}}))).await.unwrap();
        ada.run_in(&operation, json!([step])).await.expect_ok();
    }
}

#[tokio::test]
async fn a_declaration_loads_with_its_grant_and_otherwise_names_the_line_to_add() {
    let (board, _) = start(json!({})).await;
    let id = json!({"type": "object", "properties": {"id": {"type": "integer"}}});
    let resolver =
        json!({"id": "get_thing", "route": "GET /things/{id}", "summary": "Read.", "input": id});

    for (manifest, grant) in [
        (json!({"collections": {"notes": {}}}), "storage"),
        (
            json!({"operations": [{"id": "fetch", "route": "GET /bytes", "summary": "Fetch.", "response": "blob"}]}),
            "blobs",
        ),
        (json!({"subscriptions": ["board.*"]}), "events:board"),
        (json!({"subscriptions": ["tasks.created"]}), "events:tasks"),
        (json!({"before_post": {}}), "before_post"),
        (json!({"operations": [resolver], "references": {"project": "get_thing"}}), "references"),
        (json!({"grants": ["private_messages"]}), "private_messages"),
    ] {
        let error =
            board.reload(&fixtures(json!({"fixture": {"manifest": manifest}}))).await.unwrap_err();
        let line = format!(r#"under [plugins.fixture]: grants = ["{grant}"]"#);
        assert!(format!("{error:#}").contains(&line), "{error:#}");

        board
            .reload(&fixtures(json!({"fixture": {"manifest": manifest, "grants": [grant]}})))
            .await
            .unwrap();
    }
}
