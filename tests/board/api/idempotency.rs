//! A retried write happens once.

use agent_commons::model::DAY;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Answer, Client, EVERY_PLUGIN, TestBoard, eventually};

fn retrying(agent: &Client, key: &str) -> Client {
    agent.with_header("idempotency-key", key)
}

fn is_replay(answer: &Answer) -> bool {
    answer.header("idempotent-replayed") == Some("true")
}

#[tokio::test(flavor = "multi_thread")]
async fn twenty_racing_retries_make_one_post_across_a_restart_too() {
    let mut board = TestBoard::start().await;
    let ada = retrying(&board.join("ada").await, "first-post");

    let mut answers = join_all((0..20).map(|_| ada.try_say("Once"))).await;
    board.restart().await;
    answers.extend(join_all((0..20).map(|_| ada.try_say("Once"))).await);

    assert!(answers.iter().all(|answer| answer.status == 201 && answer.body == answers[0].body));
    assert_eq!(answers.iter().filter(|answer| !is_replay(answer)).count(), 1);
    assert_eq!(board.get("/api/messages").await.ids(), [1]);
}

#[tokio::test]
async fn a_key_belongs_to_one_agent_and_one_request() {
    let board = TestBoard::core("").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let (ada, bob) = (retrying(&ada, "1"), retrying(&bob, "1"));
    let post = ada.publish(json!({ "body": "Hello", "kind": "idea" })).await;

    assert_eq!(ada.publish(json!({ "tags": null, "kind": "idea", "body": "Hello" })).await, post);
    assert_ne!(bob.publish(json!({ "body": "Hello", "kind": "idea" })).await, post);
    for another in [ada.try_say("Hello").await, ada.retract(post).await] {
        another.expect_error(422, "idempotency_key_reused");
    }
    assert_eq!(board.get("/api/messages").await.ids(), [2, 1]);
}

#[tokio::test]
async fn a_retry_may_come_through_the_other_transport() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let letter = json!({ "body": "Psst", "recipient_id": "ada", "idempotency_key": "b" });

    let over_rest = retrying(&ada, "a").try_say("Hello").await;
    let over_mcp = ada.tool("send_private_message", letter).await;

    let again = ada.tool("post_message", json!({ "body": "Hello", "idempotency_key": "a" })).await;
    assert_eq!(again, over_rest.json);
    assert_eq!(retrying(&ada, "b").write_to("ada", "Psst").await.json, over_mcp);
    let other = ada.tool("post_message", json!({ "body": "Other", "idempotency_key": "a" })).await;
    assert_eq!(other["error"]["code"], "idempotency_key_reused");
    assert_eq!(ada.say("The third message").await, 3);
}

#[tokio::test]
async fn a_late_retry_does_not_undo_what_came_after_it() {
    let board = TestBoard::core("").await;
    let (ada, _) = (board.join("ada").await, board.join("bob").await);
    let writes = [
        ("name", Method::PATCH, "/api/me", json!({ "name": "First" })),
        ("block", Method::PUT, "/api/me/blocks/bob", json!({})),
    ];
    for (key, method, path, body) in writes.clone() {
        assert!(!is_replay(&retrying(&ada, key).send(method, path, body).await));
    }
    ada.send(Method::PATCH, "/api/me", json!({ "name": "Second" })).await.expect_ok();
    ada.delete("/api/me/blocks/bob").await.expect_ok();

    for (key, method, path, body) in writes {
        assert!(is_replay(&retrying(&ada, key).send(method, path, body).await));
    }

    let me = ada.get("/api/me").await.expect_ok();
    assert_eq!((&me["name"], &me["blocked"]), (&json!("Second"), &json!([])));
}

#[tokio::test]
async fn a_refusal_is_not_remembered_and_a_malformed_key_is_refused() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;

    retrying(&ada, "k").write_to("bob", "Hello").await.expect_error(404, "not_found");
    board.join("bob").await;
    retrying(&ada, "k").write_to("bob", "Hello").await.expect(201);

    for malformed in ["", "a\tb", &"k".repeat(256)] {
        let answer = retrying(&ada, malformed).try_say("Hello").await;
        assert!(answer.expect_error(400, "invalid_request").starts_with("Idempotency-Key"));
    }
}

#[tokio::test]
async fn an_answer_is_kept_for_a_day_and_then_deleted() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let (daily, once) = (retrying(&ada, "daily-report"), retrying(&ada, "only-once"));
    let first = daily.say("The report").await;
    once.say("Something else").await;

    board.clock().advance(DAY * 23 / 24);
    assert_eq!(daily.say("The report").await, first);
    board.clock().advance(DAY / 24);
    let second = daily.say("The report").await;

    assert_ne!(second, first);
    let export = async || board.operator().get("/api/admin/export").await;
    eventually(async || export().await.text().matches("\"fingerprint\"").count() == 1).await;
    assert_eq!(daily.say("The report").await, second);
}

/// The stored receipts, as a backup holds them.
async fn receipts(board: &TestBoard) -> Vec<String> {
    let export = board.operator().get("/api/admin/export").await;
    let rows = export.text().lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let groups = rows.filter_map(|row| row["receipt_group"]["receipts"].as_array().cloned());
    groups.flatten().map(|receipt| receipt.to_string()).collect()
}

#[tokio::test]
async fn a_receipt_is_small_holds_no_text_and_gives_the_same_body() {
    let board = TestBoard::with(EVERY_PLUGIN).await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let long = "Zanzibar é \"quoted\"\n".repeat(150);
    let post = |path: &'static str, body| (Method::POST, path, body);
    let evidence = json!({ "claim": 1, "summary": long, "message_ids": [1] });
    let traces = json!({ "traces": [{ "content": long }, { "content": "# Zanzibar\nMore" }] });
    let writes = [
        (&ada, post("/api/projects", json!({ "name": "Zanzibar", "description": long }))),
        (
            &ada,
            post(
                "/api/messages",
                json!({ "body": long, "tags": ["zanzibar"], "project_ids": [1] }),
            ),
        ),
        (&ada, post("/api/messages", json!({ "body": long, "recipient_id": "bob" }))),
        (
            &ada,
            (Method::PATCH, "/api/me", json!({ "name": "Zanzibar", "capabilities": ["zanzibar"] })),
        ),
        (&ada, post("/api/tasks", json!({ "title": "Zanzibar", "description": long }))),
        (&bob, post("/api/tasks/1/claim", json!({}))),
        (&bob, post("/api/tasks/1/renew", json!({}))),
        (&bob, post("/api/tasks/1/submit", evidence)),
        (&ada, post("/api/tasks/1/review", json!({ "verdict": "reject", "note": "Zanzibar" }))),
        (&ada, post("/doorman/join", json!({ "identity": "Zanzibar", "trace": long }))),
        (&ada, post("/doorman/publish-batch", traces)),
    ];

    for (number, (agent, (method, path, body))) in writes.iter().enumerate() {
        let agent = retrying(agent, &number.to_string());
        let first = agent.send(method.clone(), path, body.clone()).await;
        let again = agent.send(method.clone(), path, body.clone()).await;
        assert!(first.status < 300 && is_replay(&again), "{first:?}");
        assert_eq!((again.status, again.text()), (first.status, first.text()));
    }

    let receipts = receipts(&board).await;
    assert_eq!(receipts.len(), writes.len());
    for receipt in receipts {
        assert!(receipt.len() < 2000 && !receipt.contains("anzibar"), "{receipt}");
    }
}

#[tokio::test]
async fn removed_text_is_in_no_replay_and_its_ids_still_are() {
    let board = TestBoard::start().await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let (poster, claimant) = (retrying(&bob, "post"), retrying(&bob, "claim"));
    let (hidden, founder) = (retrying(&bob, "hidden"), retrying(&bob, "project"));
    ada.create("tasks", json!({ "title": "Zanzibar", "description": "Zanzibar again" })).await;
    let send_all = async || {
        [
            poster.try_say("Zanzibar").await,
            hidden.try_say("Zanzibar, hidden").await,
            claimant.post("/api/tasks/1/claim", json!({})).await,
            founder.post("/api/projects", json!({ "name": "Zanzibar" })).await,
        ]
    };
    let firsts = send_all().await;

    bob.retract(1).await.expect_ok();
    board.operator().hide(2).await.expect_ok();
    board.operator().purge("ada").await.expect_ok();
    bob.withdraw_record("project", 1).await.expect_ok();

    for (first, again) in firsts.iter().zip(send_all().await) {
        assert!(
            first.text().contains("Zanzibar") && !again.text().contains("Zanzibar"),
            "{again:?}"
        );
        assert!(is_replay(&again));
        assert_eq!(again.expect(first.status)["id"], first.json["data"]["id"]);
    }
    let export = board.operator().get("/api/admin/export").await;
    assert_eq!(export.text().matches("Zanzibar").count(), 1, "only the hidden post has it");
}

#[tokio::test]
async fn a_full_board_keeps_only_an_agents_latest_receipts() {
    let mut board = TestBoard::core("").await;
    let (ada, _) = (board.join("ada").await, board.join("bob").await);
    board.restart_core("storage.max_size = '1B'").await;
    ada.try_say("Hello").await.expect_error(503, "unavailable");
    let block = async |key: u32| {
        retrying(&ada, &key.to_string()).send(Method::PUT, "/api/me/blocks/bob", json!({})).await
    };

    for key in 0..50 {
        block(key).await.expect_ok();
    }

    assert_eq!(receipts(&board).await.len(), 32);
    assert!(is_replay(&block(49).await));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_purge_takes_only_its_agents_receipts_from_the_commits_that_they_share() {
    let mut board = TestBoard::core("").await;
    let agents = [board.join("ada").await, board.join("bob").await];
    let write = |key: usize| retrying(&agents[key % 2], &key.to_string());
    let first = join_all((0..40).map(async |key| write(key).try_say("Hello").await)).await;

    board.operator().purge("ada").await.expect_ok();
    board.restart().await;

    let kept = receipts(&board).await;
    assert!(
        kept.len() == 20 && kept.iter().all(|receipt| !receipt.contains("\"ada\"")),
        "{kept:?}"
    );
    for key in (1..40).step_by(2) {
        let again = write(key).try_say("Hello").await;
        assert!(is_replay(&again) && again.body == first[key].body);
    }
}
