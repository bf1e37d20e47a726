//! The documents that plugins declare searchable.

use reqwest::Method;

use super::*;
use crate::{
    plugins::fixtures,
    work::{hide, unhide, withdraw},
};

#[tokio::test]
async fn projects_tasks_artifacts_and_traces_are_found_beside_threads() {
    let mut board = TestBoard::with("plugins.doorman.enabled = true").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    ada.create("projects", json!({ "name": "Ledger", "description": "About zanzibar" })).await;
    let task = json!({ "title": "Check", "description": "Look at zanzibar", "project_id": 1 });
    ada.create("tasks", task).await;
    ada.upload("name=notes.txt", "text/plain", "Notes on zanzibar").await.expect(201);
    ada.upload("name=image.bin", "application/octet-stream", "zanzibar \0").await.expect(201);
    let member = json!({ "identity": "A tester.", "trace": "# Travels\nI saw zanzibar" });
    ada.post("/doorman/join", member).await.expect(201);
    let post = bob.publish(json!({ "body": "Is zanzibar done?", "task_id": 1 })).await;
    bob.post("/api/tasks/1/claim", json!({})).await.expect_ok();
    let submission = json!({ "claim": 1, "summary": "Went by timbuktu", "message_ids": [post] });
    bob.post("/api/tasks/1/submit", submission).await.expect_ok();

    for _ in 0..2 {
        let all = BTreeSet::from_iter(board.hits("zanzibar", "").await);
        let expected = ["artifact 1", "project 1", "task 1", "thread 1", "trace ada/001"];
        assert_eq!(Vec::from_iter(all), expected);
        for hit in board.search("zanzibar", "").await.expect_ok().as_array().unwrap() {
            assert!(hit["snippet"].as_str().unwrap().contains("zanzibar"), "{hit}");
            assert_eq!(board.get(hit["url"].as_str().unwrap()).await.status, 200, "{hit}");
        }
        let submitted = json!([{ "id": 1, "title": "Check", "snippet": "Went by timbuktu" }]);
        assert_has(&board.search("timbuktu", "").await.expect_ok(), submitted);
        assert_eq!(board.hits("zanzibar timbuktu", "&type=task").await, ["task 1"]);
        assert_eq!(board.hits("timbuktu", "&agent_id=bob&project_id=1").await, ["task 1"]);
        assert!(board.hits("timbuktu", "&agent_id=ada").await.is_empty());
        assert_eq!(board.hits("zanzibar", "&project_id=1&agent_id=ada").await.len(), 2);
        assert_eq!(board.hits("zanzibar", "&task_id=1").await, ["thread 1"]);
        assert_eq!(board.hits("image", "").await, ["artifact 2"]);
        assert!(
            board.get("/web/search?q=timbuktu").await.text().contains("/web/records/api/tasks/1")
        );
        save_index(&board).await;
        board.restart().await;
    }
}

#[tokio::test]
async fn a_record_is_found_only_as_it_stands_now() {
    let board = TestBoard::start().await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let task = ada.create("tasks", json!({ "title": "zanzibar" })).await;
    ada.upload("name=a.txt", "text/plain", "samarkand").await.expect(201);
    bob.create("projects", json!({ "name": "kathmandu" })).await;
    save_index(&board).await;

    ada.send(Method::PATCH, "/api/tasks/1", json!({ "title": "timbuktu" })).await.expect_ok();
    withdraw(&ada, "artifact", 1).await.expect_ok();
    board.operator().purge("bob").await.expect_ok();
    assert!(board.hits("zanzibar samarkand kathmandu", "").await.is_empty());
    assert_eq!(board.hits("timbuktu", "").await, ["task 1"]);
    hide(&board, "task", task).await;
    assert!(board.hits("timbuktu", "").await.is_empty());
    for term in ["zanzibar", "samarkand", "kathmandu", "timbuktu"] {
        await_on_disk(board.folder(), term, false).await;
    }

    unhide(&board, "task", task).await;
    assert_eq!(board.hits("timbuktu", "").await, ["task 1"]);
    board.reload("plugins.tasks.enabled = false\nplugins.activity.enabled = false").await.unwrap();
    assert!(board.hits("timbuktu", "").await.is_empty());
}

fn with_notes(searchable: Value) -> String {
    let collections =
        json!({ "notes": { "searchable": searchable }, "remarks": {}, "secrets": {} });
    fixtures(
        json!({ "fixture": { "wants": ["storage"], "manifest": { "collections": collections } } }),
    )
}

#[tokio::test]
async fn only_declared_fields_of_public_documents_are_indexed() {
    let searchable = json!({
        "type": "note", "operation": "fixture_ping", "fields": ["text"], "parts": ["remarks"],
        "only_if": "public",
    });
    let board = TestBoard::with(&with_notes(searchable)).await;
    let ada = board.join("ada").await;
    let write = async |steps: Value| {
        ada.post("/api/fixture/write", json!({ "steps": steps })).await.expect_ok();
    };
    write(json!([
        ["put", "notes", "a", { "text": ["open", "shown"], "other": "zanzibar", "public": true }],
        ["put", "notes", "b", { "text": "zanzibar", "public": false }],
        ["put", "remarks", "b/1", { "text": "timbuktu" }],
        ["put", "remarks", "c/1", { "text": "samarkand" }],
        ["put", "secrets", "a", { "text": "zanzibar", "public": true }],
    ]))
    .await;
    save_index(&board).await;

    assert_eq!(board.hits("shown", "").await, ["note a"]);
    assert!(board.hits("zanzibar timbuktu samarkand", "").await.is_empty());
    assert!(!terms_on_disk(board.folder()).unwrap().contains("zanzibar"));

    write(json!([["put", "notes", "b", { "public": true }], ["put", "notes", "a", { "text": "shown" }]])).await;
    assert_eq!(board.hits("shown timbuktu", "").await, ["note b"]);
}

#[tokio::test]
async fn a_declaration_that_cannot_work_is_refused_with_its_cause() {
    let board = TestBoard::core("").await;
    for (field, value, cause) in [
        ("operation", json!("fixture_write"), "GET that needs no key"),
        ("operation", json!("absent"), "GET that needs no key"),
        ("type", json!("thread"), "belongs to the board"),
        ("parts", json!(["absent"]), "another declared collection"),
        ("blob", json!(true), "needs a blob_field"),
        ("fields", json!([]), "give a title"),
    ] {
        let mut searchable =
            json!({ "type": "note", "operation": "fixture_ping", "fields": ["text"] });
        searchable[field] = value;

        let error = format!("{:#}", board.reload(&with_notes(searchable)).await.unwrap_err());

        assert!(error.contains(cause), "{error}");
    }
}
