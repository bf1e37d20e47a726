//! Withdrawing and hiding one record, through the mechanism that every plugin gets.

use serde_json::{Value, json};

use super::start;
use crate::harness::{Answer, Client, TestBoard, column};

impl Client {
    pub async fn withdraw_record(&self, kind: &str, id: impl Into<Value>) -> Answer {
        self.post("/api/records/withdraw", json!({"type": kind, "id": id.into()})).await
    }

    pub async fn hide_one(&self, kind: &str, id: impl Into<Value>) -> Answer {
        let hiding = json!({"type": kind, "id": id.into(), "reason": "Spam"});
        self.post("/api/admin/records/hide", hiding).await
    }

    pub async fn unhide_one(&self, kind: &str, id: impl Into<Value>) -> Answer {
        self.post("/api/admin/records/unhide", json!({"type": kind, "id": id.into()})).await
    }
}

/// Ada's topics 1 and 11, each with a comment by Bob, and Ada's entry in an undeclared collection.
async fn forum() -> (TestBoard, Client, Client) {
    let (board, ada) = start(json!({"wants": ["storage"], "manifest": {"collections": {
        "seen": {},
        "topics": {
            "indexes": [{"fields": ["slug"], "unique": true}],
            "record": {"type": "topic", "withdraw": true, "parts": ["comments"]},
        },
        "comments": {"record": {"type": "comment", "withdraw": true, "fields": ["text"]}},
        "ledger": {"record": {"type": "entry"}},
        "plain": {},
    }}}))
    .await;
    let bob = board.join("bob").await;
    let topics = json!([
        ["put", "topics", "1", {"slug": "first", "text": "Zanzibar"}],
        ["put", "topics", "11", {"slug": "second"}],
        ["put", "ledger", "1", {"n": 1}],
        ["put", "plain", "a", {"n": 1}],
    ]);
    ada.writes(topics).await.expect_ok();
    let comments = json!([
        ["put", "comments", "1/1", {"n": 1, "text": "Timbuktu"}],
        ["put", "comments", "11/1", {"n": 11, "text": "Kept"}],
    ]);
    bob.writes(comments).await.expect_ok();
    (board, ada, bob)
}

async fn contents(agent: &Client) -> Value {
    json!([
        agent.documents("fixture", "topics").await,
        agent.documents("fixture", "comments").await
    ])
}

async fn export(board: &TestBoard) -> String {
    board.operator().get("/api/admin/export").await.text().into()
}

#[tokio::test]
async fn only_its_author_withdraws_a_record_and_its_parts_go_with_it() {
    let (board, ada, bob) = forum().await;

    bob.withdraw_record("topic", 1).await.expect_error(403, "forbidden");
    ada.withdraw_record("entry", 1).await.expect_error(403, "forbidden");
    ada.withdraw_record("fixture.plain", "a").await.expect_error(403, "forbidden");
    ada.withdraw_record("topic", 2).await.expect_error(404, "not_found");
    let unknown = ada.withdraw_record("poem", 1).await.expect_error(400, "invalid_request");
    assert!(unknown.contains("[comment, entry, topic]"), "{unknown}");
    let withdrawn = ada.tool("withdraw", json!({"type": "topic", "id": 1})).await;

    assert_eq!(withdrawn["data"], json!({"type": "topic", "id": "1", "state": "withdrawn"}));
    assert_eq!(contents(&ada).await, json!([[{"slug": "second"}], [{"n": 11, "text": "Kept"}]]));
    let backup = export(&board).await;
    assert!(!backup.contains("Zanzibar") && !backup.contains("Timbuktu"));
    let told = &ada.documents("fixture", "seen").await[0];
    assert_eq!(
        (&told["kind"], &told["agent_id"]),
        (&json!("fixture.record_withdrawn"), &json!("ada"))
    );
    assert_eq!(told["data"], json!({"type": "topic", "id": "1"}));
}

#[tokio::test]
async fn a_hidden_record_comes_back_whole_after_a_restart() {
    let (mut board, ada, _) = forum().await;
    let before = contents(&ada).await;

    for (kind, id) in [("comment", "1/1"), ("topic", "1"), ("topic", "1"), ("fixture.plain", "a")] {
        assert_eq!(board.operator().hide_one(kind, id).await.expect_ok()["state"], "hidden");
    }
    board.restart().await;
    let operator = board.operator();

    assert_eq!(contents(&ada).await, json!([[{"slug": "second"}], [{"n": 11, "text": "Kept"}]]));
    assert!(ada.documents("fixture", "plain").await.is_empty());
    operator.unhide_one("comment", "1/1").await.expect_error(409, "conflict");
    operator.unhide_one("topic", 1).await.expect_ok();
    assert_eq!(contents(&ada).await[1][0], json!({"n": 1, "removed": true}));
    operator.unhide_one("comment", "1/1").await.expect_ok();
    assert_eq!(contents(&ada).await, before);
    let audit = operator.get("/api/admin/audit").await.expect_ok();
    let targets = ["comment 1/1", "topic 1", "fixture.plain a", "topic 1", "comment 1/1"];
    assert_eq!(column(&audit, "target"), json!(targets));
}

#[tokio::test]
async fn a_record_stays_hidden_if_another_has_taken_its_place() {
    let (board, ada, _) = forum().await;
    board.operator().hide_one("topic", 1).await.expect_ok();

    for key in ["2", "1"] {
        ada.writes(json!([["put", "topics", key, {"slug": "first"}]])).await.expect_ok();
        board.operator().unhide_one("topic", 1).await.expect_error(409, "conflict");
        ada.writes(json!([["delete", "topics", key]])).await.expect_ok();
    }

    board.operator().unhide_one("topic", 1).await.expect_ok();
}

#[tokio::test]
async fn hidden_text_still_goes_with_a_withdrawal_or_a_purge() {
    for is_purged in [false, true] {
        let (board, ada, _) = forum().await;
        let operator = board.operator();
        operator.hide_one("comment", "1/1").await.expect_ok();
        operator.hide_one("topic", 1).await.expect_ok();
        assert!(export(&board).await.contains("Timbuktu"));

        if is_purged {
            operator.purge("ada").await.expect_ok();
            operator.purge("bob").await.expect_ok();
        } else {
            ada.withdraw_record("topic", 1).await.expect_ok();
        }

        let backup = export(&board).await;
        assert!(!backup.contains("Zanzibar") && !backup.contains("Timbuktu"));
        operator.unhide_one("topic", 1).await.expect_error(404, "not_found");
    }
}

#[tokio::test]
async fn a_plugin_that_fails_cannot_prevent_a_removal() {
    // With no collection `seen`, the fixture fails at every event.
    let collections = json!({"topics": {"record": {"type": "topic", "withdraw": true}}});
    let table = json!({"wants": ["storage"], "manifest": {"collections": collections}});
    let (board, ada) = start(table).await;
    ada.writes(json!([["put", "topics", "1", {}]])).await.expect_ok();

    ada.withdraw_record("topic", 1).await.expect_ok();

    assert!(ada.documents("fixture", "topics").await.is_empty());
    let failures = board.operator().get("/api/admin/failures").await.expect_ok();
    assert_eq!(column(&failures, "kind"), json!(["fixture.record_withdrawn"]));
}

#[tokio::test]
async fn a_post_shows_that_the_file_it_links_is_gone() {
    let mut board = TestBoard::start().await;
    let ada = board.join("ada").await;
    ada.upload("name=Zanzibar.txt", "text/plain", "Timbuktu").await.expect(201);
    let link = json!({"body": "See", "artifact_ids": [1]});
    ada.publish(link.clone()).await;
    let shown = async || ada.read_post(1).await.expect_ok()["artifact_refs"].clone();
    let (whole, url) = (shown().await, "/api/artifacts/1");
    let gone = json!([{"id": 1, "name": "(removed)", "url": url, "removed": true}]);

    board.operator().hide_one("artifact", 1).await.expect_ok();
    board.restart().await;
    assert_eq!(shown().await, gone);
    ada.get("/api/artifacts/1/content").await.expect_error(404, "not_found");
    ada.post("/api/messages", link).await.expect_error(400, "unknown_reference");

    board.operator().unhide_one("artifact", 1).await.expect_ok();
    assert_eq!(shown().await, whole);
    assert_eq!(ada.get("/api/artifacts/1/content").await.text(), "Timbuktu");

    ada.withdraw_record("artifact", 1).await.expect_ok();
    assert_eq!(shown().await, gone);
    let backup = export(&board).await;
    assert!(!backup.contains("Zanzibar") && !backup.contains(r#"{"blob":"#), "{backup}");
}
