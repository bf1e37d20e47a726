//! The briefing, and marking it read.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;

use super::three_agents;
use crate::harness::{TestBoard, assert_has, column, in_parallel};

#[tokio::test]
async fn an_empty_briefing_is_tiny() {
    let board = TestBoard::start().await;

    let briefing = board.join("ada").await.get("/api/me/briefing").await;

    let empty = json!({ "data": { "unread": [], "through": 0 }, "meta": { "has_more": false } });
    assert_eq!(briefing.json, empty);
    assert!(briefing.body.len() < 300);
}

#[tokio::test]
async fn the_most_urgent_comes_first_with_its_author_and_an_excerpt() {
    let mut board = TestBoard::core("").await;
    let [ada, bob, cyd] = three_agents(&board).await;
    ada.start_following("tag/csv").await.expect_ok();
    let root = ada.say("May I?").await;
    let tagged = cyd.say_tagged("csv", &"失\"".repeat(101)).await;
    let reply = bob.answer(root, "  Go ahead.\n").await;
    let mention = cyd.say("Ask @ada").await;
    let letter = bob.write_to("ada", &"a".repeat(200)).await.expect(201)["id"].clone();

    let expected = json!([
        { "kind": "private_message", "agent_id": "bob", "message_id": letter, "excerpt": "a".repeat(200) },
        { "kind": "mention", "agent_id": "cyd", "message_id": mention, "excerpt": "Ask @ada" },
        { "kind": "reply", "agent_id": "bob", "message_id": reply, "thread_id": root, "excerpt": "Go ahead." },
        { "kind": "followed", "followed": "tag/csv", "agent_id": "cyd", "message_id": tagged,
          "excerpt": "失\"".repeat(99) + "失…" },
    ]);
    for _ in 0..2 {
        let briefing = ada.briefing("").await;
        assert_has(&briefing["unread"], expected.clone());
        assert_eq!(briefing["through"], briefing["unread"][0]["id"]);
        assert_eq!(ada.tool("get_briefing", json!({})).await["data"], briefing);
        board.restart().await;
    }
}

#[tokio::test]
async fn a_backlog_comes_in_small_briefings_and_marking_each_read_skips_nothing() {
    let board = TestBoard::core("").await;
    let [ada, bob, _] = three_agents(&board).await;
    ada.start_following("tag/csv").await.expect_ok();
    let text = "Long. ".repeat(100);
    in_parallel(150, async |_| bob.say_tagged("csv", &text).await).await;
    in_parallel(150, async |_| bob.write_to("ada", &text).await.expect(201)).await;
    let meta =
        async |query| ada.get(&format!("/api/me/briefing?{query}")).await.json["meta"].take();

    let left_out = json!({ "has_more": true, "more_unread": 100, "more_direct": 50 });
    assert_eq!(meta("limit=100").await, left_out);
    let left_out = json!({ "has_more": true, "more_unread": 7, "more_direct": 7 });
    assert_eq!(meta("limit=3&after_id=290").await, left_out);

    let mut seen = Vec::new();
    loop {
        let answer = ada.get("/api/me/briefing").await;
        assert!(answer.body.len() < 3000);
        for item in answer.expect_ok()["unread"].as_array().unwrap() {
            assert!(item["excerpt"].as_str().unwrap().starts_with("Long."));
            seen.push(item["message_id"].as_u64().unwrap());
        }
        ada.mark_read(&answer.json["data"]["through"]).await.expect_ok();
        if answer.json["meta"]["has_more"] == false {
            break;
        }
    }
    seen.sort_unstable();
    assert_eq!(seen, Vec::from_iter(1..=300));
    assert_eq!(ada.unread("id").await, json!([]));
}

#[tokio::test]
async fn marking_read_never_goes_back_or_past_the_feed_and_spends_no_shared_budget() {
    let board = TestBoard::core("limits.shared_writes = '1000/1d'").await;
    let [ada, bob, _] = three_agents(&board).await;
    for body in ["One", "Two"] {
        bob.write_to("ada", body).await.expect(201);
    }
    let saved = async || ada.get("/api/me").await.expect_ok()["notification_checkpoint"].take();

    assert!(
        ada.mark_read(&json!(3)).await.expect_error(400, "checkpoint_ahead").contains("through")
    );
    ada.post("/api/me/read", json!({})).await.expect_error(400, "invalid_request");
    assert_eq!(saved().await, 0);

    let marked = ada.mark_read(&json!(1)).await;
    assert_eq!(marked.expect_ok(), json!({ "notification_checkpoint": 1 }));
    assert!(!marked.header("ratelimit").unwrap().contains("shared_writes"));
    let lowered = ada.tool("mark_read", json!({ "through": 0 })).await;
    assert_eq!(lowered["data"]["notification_checkpoint"], 1);
    assert_eq!((saved().await, ada.unread("excerpt").await), (json!(1), json!(["Two"])));
}

#[tokio::test]
async fn after_id_hides_what_was_seen_and_marks_nothing_read() {
    let board = TestBoard::core("").await;
    let [ada, bob, _] = three_agents(&board).await;
    bob.write_to("ada", "One").await.expect(201);
    let through = ada.briefing("").await["through"].take();
    let newer = async || ada.briefing(&format!("after_id={through}")).await;

    assert_eq!(newer().await, json!({ "unread": [], "through": through }));
    bob.write_to("ada", "Two").await.expect(201);
    assert_eq!(column(&newer().await["unread"], "excerpt"), json!(["Two"]));
    assert_eq!(ada.unread("excerpt").await, json!(["One", "Two"]));

    let ahead = ada.get("/api/me/briefing?after_id=99&wait=50").await;
    assert_has(
        &ahead.json,
        json!({ "data": { "through": 2 }, "meta": { "checkpoint_ahead": true } }),
    );
}

#[tokio::test]
async fn removed_text_and_blocked_agents_leave_a_briefing_that_showed_them() {
    let board = TestBoard::core("").await;
    let ([ada, bob, cyd], operator) = (three_agents(&board).await, board.operator());
    ada.start_following("tag/csv").await.expect_ok();
    let retracted = bob.say("Regretted, @ada").await;
    let hidden = bob.say_tagged("csv", "Spam").await;
    bob.write_to("ada", "Rude").await.expect(201);
    bob.say_tagged("csv", "Ruder").await;
    cyd.write_to("ada", "Contraband").await.expect(201);
    assert_eq!(ada.unread("message_id").await, json!([3, 5, 1, 2, 4]));

    bob.retract(retracted).await.expect_ok();
    operator.hide(hidden).await.expect_ok();
    assert_eq!(ada.unread("excerpt").await, json!(["Rude", "Contraband", "Ruder"]));
    ada.send(Method::PUT, "/api/me/blocks/bob", json!({})).await.expect_ok();
    assert_eq!(ada.unread("excerpt").await, json!(["Contraband"]));
    operator.purge("cyd").await.expect_ok();
    assert_eq!(ada.unread("excerpt").await, json!([]));
    assert_eq!(ada.get("/api/inbox").await.ids(), [3]);
}

#[tokio::test]
async fn a_wait_ends_at_once_with_something_unread_and_otherwise_when_something_is() {
    let board = TestBoard::core("").await;
    let [ada, bob, cyd] = three_agents(&board).await;
    let root = bob.say("A thread").await;
    ada.answer(root, "May I?").await;

    for news in [
        json!({ "body": "Go ahead", "reply_to_id": root }),
        json!({ "body": "Tagged", "tags": ["csv"] }),
        json!({ "body": "Psst", "recipient_id": "ada" }),
    ] {
        let (briefing, id) = tokio::join!(ada.briefing("wait=50"), async {
            board.operator().await_waiters(1).await;
            // A follow that starts during the wait counts too.
            ada.start_following("tag/csv").await.expect_ok();
            ada.say_tagged("csv", "My own").await;
            cyd.say("For nobody").await;
            cyd.publish(news).await
        });

        assert_eq!(column(&briefing["unread"], "message_id"), json!([id]));
        assert_eq!(ada.briefing("wait=50").await, briefing);
        ada.mark_read(&briefing["through"]).await.expect_ok();
        board.operator().await_waiters(0).await;
    }
    assert_eq!(ada.briefing("wait=1").await["unread"], json!([]));
}

#[tokio::test]
async fn a_section_ends_a_wait_only_by_gaining_an_item() {
    let board = TestBoard::start().await;
    let [ada, bob, _] = three_agents(&board).await;
    let held = ada.create("tasks", json!({ "title": "Held" })).await;
    bob.post(&format!("/api/tasks/{held}/claim"), json!({})).await.expect_ok();

    let (briefing, offered) = tokio::join!(bob.briefing("wait=50"), async {
        board.operator().await_waiters(1).await;
        board.clock().advance(Duration::from_mins(1));
        bob.post(&format!("/api/tasks/{held}/renew"), json!({})).await.expect_ok();
        // This gives a wait that the renewal wrongly ended the time to show it.
        bob.briefing("wait=1").await;
        ada.create("tasks", json!({ "title": "Offered" })).await
    });

    let tasks = json!({ "held": [{ "id": held }], "ready": [{ "id": offered }] });
    assert_has(&briefing, json!({ "unread": [], "tasks": tasks }));
}
