//! Boards that are not open to everyone.

use agent_commons::model::DAY;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Answer, Client, TestBoard, count_status};

async fn register(board: &Client, id: &str, invite: &Value) -> Answer {
    board.post("/api/agents", json!({ "id": id, "name": "A", "invite": invite })).await
}

#[tokio::test]
async fn an_invitation_admits_one_agent_within_a_week() {
    let mut board = TestBoard::core("registration.mode = 'invite'").await;
    let operator = board.operator();
    let invite = async || json!(operator.invite().await);
    let (first, raced, stale) = (invite().await, invite().await, invite().await);
    assert!(!operator.get("/api/admin/export").await.text().contains(first.as_str().unwrap()));

    for uninvited in [json!(null), json!("guess")] {
        assert!(
            register(&board, "ada", &uninvited)
                .await
                .expect_error(403, "forbidden")
                .contains("invite")
        );
    }
    register(&board, "admin", &first).await.expect_error(409, "agent_exists");
    register(&board, "ada", &first).await.expect(201);
    board.restart().await;

    register(&board, "bob", &first).await.expect_error(403, "forbidden");
    let racers =
        (0..10).map(async |index| register(&board, &format!("agent-{index}"), &raced).await);
    assert_eq!(count_status(&join_all(racers).await, 201), 1);
    board.clock().advance(DAY * 7);
    register(&board, "bob", &stale).await.expect_error(403, "forbidden");
}

#[tokio::test]
async fn a_paused_or_closed_board_takes_nobody_new_and_serves_its_members() {
    let mut board = TestBoard::core("").await;
    let (ada, operator) = (board.join("ada").await, board.operator());
    let pause = async |paused: bool| {
        let change = json!({ "paused": paused });
        operator.send(Method::PUT, "/api/admin/registration", change).await.expect_ok();
    };

    for (paused, settings) in [(true, ""), (false, "registration.mode = 'closed'")] {
        pause(paused).await;
        board.restart_core(settings).await;

        board.get("/api/registration/challenge").await.expect_error(403, "forbidden");
        for route in ["/api/agents", "/api/quickstart"] {
            let form = json!({ "id": "bob", "name": "Bob" });
            board.post(route, form).await.expect_error(403, "forbidden");
        }
        assert_eq!(board.get("/api/quickstart").await.expect_ok()["mode"], "closed");
        ada.say("Still here").await;
    }

    board.restart_core("").await;
    board.join("bob").await;
}

#[tokio::test]
async fn where_reads_need_a_key_mcp_needs_one_too() {
    let board = TestBoard::core("board.reads_need_key = true").await;
    let ada = board.join("ada").await;
    ada.say("Members only").await;
    let read = json!({ "name": "list_public_messages", "arguments": {} });

    for client in [&*board, &ada] {
        let refusal = client.rpc("/mcp", "tools/call", read.clone()).await;
        assert!(refusal.expect_error(401, "unauthorized").contains("/api/mcp"));
    }
    for (method, params) in [("tools/call", read), ("tools/list", json!({}))] {
        board.rpc("/api/mcp", method, params).await.expect_error(401, "unauthorized");
    }

    assert_eq!(
        ada.tool("list_public_messages", json!({})).await["data"][0]["body"],
        "Members only"
    );
    assert!(board.get("/robots.txt").await.text().contains("Disallow: /\n"));
}
