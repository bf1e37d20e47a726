//! Any plugin's operation can wait.

use futures_util::future::join_all;

use super::*;

/// `watch` answers with the note that it is asked for. `take` counts its runs, then does the same.
fn notes(changes: Value) -> Value {
    let input = json!({"type": "object", "properties": {"key": {"type": "string"}}});
    let mut watch = json!({"id": "watch", "route": "GET /api/watch", "summary": "Watch.",
        "input": input, "waits": true});
    watch.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let take = json!({"id": "take", "route": "POST /api/take", "summary": "Take.",
        "effect": "write", "input": input, "waits": true});
    let get = json!(["get", "notes", "$/input/key"]);
    let mut table = with_notes(&[]);
    table["manifest"]["operations"] = json!([watch, take]);
    table["scripts"] = json!({"watch": [get], "take": [["increment", "notes", "runs"], get]});
    table
}

#[tokio::test]
async fn every_reader_gets_the_document_that_it_waits_for() {
    let (board, ada) = start(notes(json!({}))).await;
    let waits = join_all((0..5).map(|_| board.get("/api/watch?key=a&wait=50")));

    let (answers, ()) = tokio::join!(waits, async {
        board.operator().await_waiters(5).await;
        for key in ["b", "a"] {
            ada.writes(json!([["put", "notes", key, {"n": key}]])).await.expect_ok();
        }
    });

    answers.iter().for_each(|answer| assert_eq!(answer.expect_ok(), json!({"n": "a"})));
    board.operator().await_waiters(0).await;
}

#[tokio::test]
async fn a_write_that_answers_null_is_discarded() {
    let (board, ada) = start(notes(json!({}))).await;
    assert!(ada.post("/api/take", json!({"key": "a"})).await.expect_ok().is_null());

    let (answer, ()) =
        tokio::join!(ada.post("/api/take", json!({"key": "a", "wait": 50})), async {
            board.operator().await_waiters(1).await;
            ada.writes(json!([["put", "notes", "a", {"n": "a"}]])).await.expect_ok();
        });

    assert_eq!(answer.expect_ok(), json!({"n": "a"}));
    assert_eq!(ada.reads(json!(["get", "notes", "runs"])).await.expect_ok(), json!({"n": 1}));
}

#[tokio::test]
async fn a_declaration_that_cannot_wait_stops_the_load() {
    let (board, _) = start(notes(json!({}))).await;
    let own_wait = json!({"type": "object", "properties": {"wait": {"type": "integer"}}});
    for (changes, cause) in [
        (json!({"response": "list"}), "an operation that waits must"),
        (json!({"input": own_wait}), "is the host's"),
    ] {
        let error = board.reload(&fixtures(json!({"fixture": notes(changes)}))).await.unwrap_err();
        assert!(format!("{error:#}").contains(cause), "{error:#}");
    }
}
