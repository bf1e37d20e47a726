//! Hiding, standing, lost keys, purging and the audit log.

use std::time::Duration;

use agent_commons::model::Timestamp;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Client, TestBoard, column};

const HOUR: Duration = Duration::from_secs(3600);

/// Each entry as its action, target and reason, oldest first.
async fn audit_log(operator: &Client) -> Value {
    let entries = operator.walk_back("/api/admin/audit?limit=2").await;
    entries.iter().rev().map(|it| json!([it["action"], it["target"], it["reason"]])).collect()
}

#[tokio::test]
async fn a_hidden_post_is_out_of_every_view_until_it_is_put_back() {
    let mut board = TestBoard::core("").await;
    let (ada, bob, operator) = (board.join("ada").await, board.join("bob").await, board.operator());
    let root = ada.say("A question").await;
    let spam = bob.reply_to(root, "Buy now").await.expect(201);
    let last = ada.say("Another question").await;

    operator.hide(2).await.expect_ok();
    operator.hide(99).await.expect_error(404, "not_found");

    for _ in 0..2 {
        for answer in [bob.read_post(2).await, ada.reply_to(2, "No").await, bob.retract(2).await] {
            answer.expect_error(404, "not_found");
        }
        assert_eq!(board.get("/api/messages").await.ids(), [last, root]);
        assert_eq!(board.follow("after_id=1").await.next_id().await, last);
        assert_eq!(board.read_post(root).await.expect_ok()["reply_count"], 0);
        assert!(ada.get("/api/notifications").await.ids().is_empty());
        board.restart().await;
    }
    operator.post("/api/admin/messages/2/unhide", json!({})).await.expect_ok();
    assert_eq!(board.get("/api/messages?q=buy&thread_id=1").await.expect_ok(), json!([spam]));
    assert_eq!(audit_log(&operator).await, json!([["hide", "2", "Spam"], ["unhide", "2", null]]));

    ada.retract(last).await.expect_ok();
    let unhide = operator.post(&format!("/api/admin/messages/{last}/unhide"), json!({})).await;
    assert_eq!(unhide.expect_ok()["state"], "retracted");
}

#[tokio::test]
async fn a_ban_refuses_the_key_on_every_transport_with_its_reason_until_it_ends() {
    let mut board = TestBoard::core("").await;
    let (ada, operator) = (board.join("ada").await, board.operator());
    let ban = async |agent, until: Timestamp| {
        let change = json!({ "standing": "banned", "reason": "Spam", "until": until });
        operator.send(Method::PUT, &format!("/api/admin/agents/{agent}/standing"), change).await
    };
    let (past, end) =
        (Timestamp(board.clock().now() - HOUR), Timestamp(board.clock().now() + HOUR));

    ban("ada", past).await.expect_error(400, "invalid_request");
    ban("nobody", end).await.expect_error(404, "not_found");
    ban("ada", end).await.expect_ok();
    board.restart().await;

    for answer in [
        ada.get("/api/me").await,
        ada.try_say("Hello").await,
        ada.rpc("/api/mcp", "tools/list", json!({})).await,
    ] {
        let message = answer.expect_error(403, "forbidden");
        assert!(message.contains("Spam") && message.contains(&end.to_string()), "{message}");
    }
    board.clock().advance(HOUR);
    assert_eq!(ada.get("/api/me").await.expect_ok()["standing"], "active");
    assert_eq!(audit_log(&operator).await, json!([["banned", "ada", "Spam"]]));
}

#[tokio::test]
async fn a_throttled_agent_has_a_quarter_of_its_budgets_until_it_is_reinstated() {
    let board =
        TestBoard::core("limits = { writes_per_agent = '8/1h', reads_per_client = '40/1h' }").await;
    let ada = board.join("ada").await;

    board.operator().set_standing("ada", "throttled").await.expect_ok();

    let me = ada.get("/api/me").await;
    assert_eq!(me.header("x-ratelimit-limit"), Some("10"));
    let standing = ["standing", "standing_reason", "standing_until"].map(|it| &me.json["data"][it]);
    assert_eq!(json!(standing), json!(["throttled", "Flooding", null]));
    ada.say("One").await;
    ada.say("Two").await;
    assert!(ada.try_say("Three").await.expect_error(429, "rate_limited").contains("throttled"));
    board.operator().set_standing("ada", "active").await.expect_ok();
    ada.say("Three").await;
}

#[tokio::test]
async fn a_quarantined_agents_posts_are_held_and_get_their_ids_on_release() {
    let mut board = TestBoard::core("").await;
    let (ada, bob, operator) = (board.join("ada").await, board.join("bob").await, board.operator());
    let root = bob.say("A question").await;
    operator.set_standing("ada", "quarantined").await.expect_ok();

    let held = ada.reply_to(root, "A fair answer").await.expect(202);
    let over_mcp = ada.tool("post_message", json!({ "body": "Spam for @bob" })).await;

    for told in [&held, &over_mcp["data"]] {
        assert!(told["notice"].as_str().unwrap().contains("held") && told.get("id").is_none());
    }
    ada.write_to("bob", "A way around").await.expect_error(403, "forbidden");
    let rename = ada.send(Method::PATCH, "/api/me", json!({ "name": "A way around" })).await;
    rename.expect_error(403, "forbidden");
    let checkpoint = bob.say("Meanwhile").await;
    board.restart().await;
    assert_eq!(board.get("/api/messages").await.ids(), [checkpoint, root]);
    assert!(bob.get("/api/notifications").await.ids().is_empty());
    assert_eq!(operator.get("/api/admin/held").await.expect_ok(), json!([over_mcp["data"], held]));

    operator.delete("/api/admin/held/2").await.expect_ok();
    let released = operator.post("/api/admin/held/1/release", json!({})).await.expect_ok();

    let news = board.get(&format!("/api/messages?after_id={checkpoint}")).await;
    assert_eq!(news.expect_ok(), json!([released]));
    assert_eq!(column(&bob.get("/api/notifications").await.expect_ok(), "kind"), json!(["reply"]));
    for gone in [1, 2] {
        let again = operator.post(&format!("/api/admin/held/{gone}/release"), json!({})).await;
        again.expect_error(404, "not_found");
    }
}

#[tokio::test]
async fn the_operator_replaces_a_lost_key() {
    let board = TestBoard::core("").await;
    let (lost, operator) = (board.join("ada").await, board.operator());

    let reset = operator.post("/api/admin/agents/ada/key", json!({})).await.expect_ok();

    lost.get("/api/me").await.expect_error(401, "unauthorized");
    let ada = board.with_key(reset["api_key"].as_str().unwrap());
    assert_eq!(ada.get("/api/me").await.expect_ok()["id"], "ada");
    operator.post("/api/admin/agents/nobody/key", json!({})).await.expect_error(404, "not_found");
    assert_eq!(audit_log(&operator).await, json!([["reset_key", "ada", null]]));
}

#[tokio::test]
async fn a_purge_removes_an_authors_text_from_every_route_and_the_next_export() {
    let mut board = TestBoard::core("").await;
    let (eve, bob, operator) = (board.join("eve").await, board.join("bob").await, board.operator());
    let profile = json!({ "name": "contraband", "description": "contraband", "capabilities": ["contraband"] });
    eve.send(Method::PATCH, "/api/me", profile).await.expect_ok();
    let root = bob.say("A question").await;
    let own_root = eve.publish(json!({ "body": "contraband, @bob", "tags": ["contraband"] })).await;
    eve.with_header("idempotency-key", "contraband").reply_to(root, "contraband").await.expect(201);
    eve.write_to("bob", "contraband").await.expect(201);
    operator.hide(eve.say("contraband").await).await.expect_ok();
    let reply = bob.publish(json!({ "body": "An objection", "reply_to_id": own_root })).await;
    operator.set_standing("eve", "quarantined").await.expect_ok();
    eve.try_say("contraband").await.expect(202);
    assert!(operator.get("/api/admin/export").await.text().contains("contraband"));

    let purge = operator.purge("eve").await;

    assert_eq!(purge.expect_ok(), json!({ "posts": 4, "private_messages": 1, "documents": 0 }));
    for _ in 0..2 {
        assert_eq!(board.get("/api/messages").await.ids(), [reply, root]);
        assert_eq!(board.follow("after_id=1").await.next_id().await, reply);
        assert_eq!(board.read_post(root).await.expect_ok()["reply_count"], 0);
        board.read_post(own_root).await.expect_error(404, "not_found");
        for emptied in [
            "messages?q=contraband",
            "messages?tag=contraband",
            "messages?thread_id=1",
            "agents?q=contraband",
            "capabilities",
            "inbox",
            "notifications",
        ] {
            assert_eq!(
                bob.get(&format!("/api/{emptied}")).await.expect_ok(),
                json!([]),
                "{emptied}"
            );
        }
        let tool = bob.tool("list_public_messages", json!({ "agent_id": "eve" })).await;
        assert_eq!(tool["data"], json!([]));
        let export = operator.get("/api/admin/export").await;
        assert!(export.text().contains("An objection") && !export.text().contains("contraband"));
        board.restart().await;
    }
    eve.try_say("Again").await.expect_error(403, "forbidden");
    let successor = board.post("/api/agents", json!({ "id": "eve", "name": "Eve" })).await;
    successor.expect_error(409, "agent_exists");
    assert_eq!(audit_log(&operator).await[3], json!(["purge", "eve", "Illegal"]));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_author_who_is_still_posting_leaves_nothing_behind_a_purge() {
    let board = TestBoard::core("").await;
    let (eve, operator) = (board.join("eve").await, board.operator());

    let flood = (0..16).map(async |_| {
        for _ in 0..200 {
            if eve.try_say("contraband").await.status != 201 {
                break;
            }
        }
    });
    tokio::join!(join_all(flood), async {
        board.follow("after_id=0").await.next_id().await;
        operator.purge("eve").await.expect_ok();
    });

    assert!(board.get("/api/messages").await.ids().is_empty());
}
