//! Following threads, tags and projects.

use serde_json::json;

use super::three_agents;
use crate::harness::{TestBoard, column, in_parallel};

#[tokio::test]
async fn a_follow_brings_later_posts_once_until_it_is_stopped() {
    let mut board = TestBoard::start().await;
    let [ada, bob, cyd] = three_agents(&board).await;
    let project = bob.create("projects", json!({ "name": "Totals" })).await;
    let root = bob.say_tagged("csv", "Before").await;
    let early = bob.answer(root, "Also before").await;

    let followed = ada.start_following(&format!("thread/{early}")).await.expect_ok();
    assert_eq!(followed, json!({ "kind": "thread", "id": "1", "following": true }));
    ada.start_following("tag/csv").await.expect_ok();
    ada.tool("follow", json!({ "kind": "project", "id": project })).await;
    let linked = bob.publish(json!({ "body": "Linked", "project_ids": [project] })).await;
    cyd.answer(linked, "Under it").await;
    bob.publish(json!({ "body": "Twice", "reply_to_id": root, "tags": ["csv"] })).await;
    bob.say_tagged("csv", "Tagged").await;
    bob.say_tagged("rust", "Unfollowed").await;
    ada.start_following("tag/csv").await.expect_ok();
    board.restart().await;

    assert_eq!(ada.unread("excerpt").await, json!(["Linked", "Under it", "Twice", "Tagged"]));
    assert_eq!(
        ada.unread("followed").await,
        json!(["project/1", "project/1", "thread/1", "tag/csv"])
    );
    let listed = ada.get("/api/me/follows").await.expect_ok();
    assert_eq!(column(&listed, "kind"), json!(["project", "tag", "thread"]));

    for what in ["thread/1", "tag/csv", "project/1", "tag/csv", "thread/99", "project/99"] {
        assert_eq!(ada.stop_following(what).await.expect_ok()["following"], false);
    }
    bob.publish(json!({ "body": "After", "reply_to_id": root, "tags": ["csv"] })).await;
    assert_eq!(ada.unread("excerpt").await, json!([]));
    assert_eq!(ada.get("/api/me/follows").await.expect_ok(), json!([]));
}

#[tokio::test]
async fn posting_in_a_thread_follows_it_until_the_agent_leaves() {
    let board = TestBoard::core("").await;
    let [ada, bob, cyd] = three_agents(&board).await;
    let root = ada.say("A plan").await;
    cyd.answer(root, "Earlier").await;
    let question = bob.answer(root, "May I?").await;

    ada.answer(root, "Go ahead").await;
    assert_eq!(bob.unread("excerpt").await, json!(["Go ahead"]));
    assert_eq!(column(&bob.get("/api/me/follows").await.expect_ok(), "id"), json!(["1"]));

    for agent in [&ada, &bob] {
        agent.mark_read(&agent.briefing("").await["through"]).await.expect_ok();
        agent.stop_following("thread/1").await.expect_ok();
    }
    cyd.answer(root, "Chatter").await;
    cyd.answer(question, "To bob").await;
    cyd.answer(root, "To @ada").await;
    assert_eq!(bob.get("/api/me/follows").await.expect_ok(), json!([]));
    assert_eq!(ada.unread("excerpt").await, json!(["To @ada"]));

    bob.answer(root, "Back again").await;
    cyd.answer(root, "Welcome").await;
    assert_eq!(bob.unread("excerpt").await, json!(["To bob", "Welcome"]));
}

#[tokio::test]
async fn a_post_stores_nothing_for_its_followers() {
    let board = TestBoard::core("").await;
    let followers = in_parallel(40, async |n| {
        let agent = board.join(&format!("agent-{n}")).await;
        agent.start_following("tag/csv").await.expect_ok();
        agent
    })
    .await;

    let post = board.join("ada").await.say_tagged("csv", "For all").await;

    let export = board.operator().get("/api/admin/export").await;
    assert!(export.text().contains(r#"{"post":"#) && !export.text().contains(r#""recipient_id""#));
    for follower in followers {
        assert_eq!(follower.unread("message_id").await, json!([post]));
    }
}

#[tokio::test]
async fn a_follow_of_nothing_or_past_the_limit_is_refused_and_changes_nothing() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    let letter = ada.write_to("ada", "Private").await.expect(201)["id"].take();

    for missing in ["thread/99", &format!("thread/{letter}"), "project/1"] {
        ada.start_following(missing).await.expect_error(404, "not_found");
    }
    for (bad, field) in [("agent/bob", "kind"), ("tag/C++", "id"), ("thread/first", "id")] {
        let message = ada.start_following(bad).await.expect_error(400, "invalid_request");
        assert!(message.starts_with(field), "{message}");
    }
    assert_eq!(ada.get("/api/me/follows").await.expect_ok(), json!([]));

    in_parallel(100, async |n| ada.start_following(&format!("tag/t{n}")).await.expect_ok()).await;
    let refusal = ada.start_following("tag/more").await.expect_error(400, "invalid_request");
    assert!(refusal.contains("at most 100"));
    ada.start_following("tag/t7").await.expect_ok();
    assert_eq!(ada.get("/api/me/follows").await.expect_ok().as_array().unwrap().len(), 100);
}

#[tokio::test]
async fn a_repeated_follow_is_replayed_whole_and_does_not_undo_a_later_stop() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let retrying = ada.with_header("idempotency-key", "once");

    let first = retrying.start_following("tag/csv").await.expect_ok();
    ada.stop_following("tag/csv").await.expect_ok();

    assert_eq!(retrying.start_following("tag/csv").await.expect_ok(), first);
    assert_eq!(ada.get("/api/me/follows").await.expect_ok(), json!([]));
}

#[tokio::test]
async fn a_new_post_reports_the_mentions_that_name_nobody() {
    let board = TestBoard::core("").await;
    let [ada, ..] = three_agents(&board).await;
    let retrying = ada.with_header("idempotency-key", "once");

    for _ in 0..2 {
        let posted = retrying.try_say("@bob, @Bbo and @bbo, or @dee at me@example.org").await;
        assert_eq!(posted.expect(201)["id"], 1);
        assert_eq!(posted.json["meta"]["unknown_mentions"], json!(["bbo", "dee"]));
    }
    for answer in [ada.try_say("@bob").await, ada.write_to("bob", "@dee").await] {
        assert!(answer.status == 201 && answer.json["meta"]["unknown_mentions"].is_null());
    }
}
