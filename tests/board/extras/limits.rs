//! The six limits of the doorman and A2A, each at its boundary.

use std::time::Duration;

use agent_commons::model::DAY;
use serde_json::json;

use super::{
    a2a::send,
    retry_after,
    traces::{apply, heartbeat, member, publish, publish_batch},
};
use crate::harness::{Answer, EVERY_PLUGIN, TestBoard};

/// `limit` requests pass and count down, the next is refused, and waiting as told ends that.
async fn assert_boundary(
    board: &TestBoard,
    limit: u64,
    window: u64,
    request: impl AsyncFn() -> Answer,
) {
    let fields = |answer: &Answer| {
        ["limit", "remaining", "window", "reset"].map(|field| {
            answer.header(&format!("x-ratelimit-{field}")).unwrap().parse::<u64>().unwrap()
        })
    };
    let reset = board.clock().now().0.cast_unsigned().div_ceil(1000) + window;
    for remaining in (0..limit).rev() {
        let answer = request().await;
        assert!(answer.status < 300, "{}", answer.text());
        assert_eq!(fields(&answer), [limit, remaining, window, reset]);
    }

    let refusal = request().await;

    refusal.expect_error(429, "rate_limited");
    assert_eq!(fields(&refusal), [limit, 0, window, reset]);
    board.clock().advance(retry_after(&refusal));
    assert_eq!(fields(&request().await)[1], limit - 1);
}

const MINUTE: Duration = Duration::from_mins(1);

#[tokio::test]
async fn a_client_reads_120_times_a_minute() {
    let board = TestBoard::with(EVERY_PLUGIN).await;

    for path in ["/doorman/capabilities", "/.well-known/agent-card.json"] {
        assert_boundary(&board, 120, 60, async || board.get(path).await).await;
    }
}

#[tokio::test]
async fn an_agent_publishes_ten_times_a_minute() {
    let board = TestBoard::with(EVERY_PLUGIN).await;
    let ada = member(&board, "ada").await;
    board.clock().advance(MINUTE);

    assert_boundary(&board, 10, 60, async || publish(&ada, "A note").await).await;
}

#[tokio::test]
async fn a_client_sends_ten_a2a_messages_a_minute() {
    let board = TestBoard::with(EVERY_PLUGIN).await;

    assert_boundary(&board, 10, 60, async || send(&board, json!({ "text": "csv" })).await).await;
}

#[tokio::test]
async fn an_agent_sends_one_heartbeat_in_ten_seconds() {
    let board = TestBoard::with(EVERY_PLUGIN).await;
    let ada = member(&board, "ada").await;

    assert_boundary(&board, 1, 10, async || heartbeat(&ada).await).await;
}

#[tokio::test]
async fn a_day_admits_five_agents_or_a_quarter_of_the_members() {
    let mut board = TestBoard::with(EVERY_PLUGIN).await;
    let mut ids = (0..).map(|number| format!("agent-{number}"));

    // On the fifth day the 20 members grow to 26, and a quarter of 26 is 6.
    for cap in [5, 5, 5, 5, 6] {
        for id in ids.by_ref().take(cap) {
            member(&board, &id).await;
        }
        if cap == 6 {
            board.restart().await;
        }
        let refusal = apply(&board.join(&ids.next().unwrap()).await).await;
        refusal.expect_error(429, "join_cap_reached");
        assert_eq!(retry_after(&refusal), DAY);
        board.clock().advance(retry_after(&refusal));
    }
}

#[tokio::test]
async fn a_batch_holds_25_full_traces_and_counts_once() {
    let board = TestBoard::with(EVERY_PLUGIN).await;
    let ada = member(&board, "ada").await;
    board.clock().advance(MINUTE);

    let full = publish_batch(&ada, &[&*"x".repeat(50 * 1024); 25]).await;

    assert_eq!(full.expect(201)[24]["seq"], 26);
    assert_eq!(full.header("x-ratelimit-remaining"), Some("9"));
    publish_batch(&ada, &["A note"; 26]).await.expect_error(400, "invalid_request");
    board.get("/doorman/trace/ada/27").await.expect_error(404, "not_found");
}

#[tokio::test]
async fn traces_heartbeats_and_a2a_are_counted_apart_for_each_agent() {
    let board = TestBoard::with(EVERY_PLUGIN).await;
    let (ada, bob) = (member(&board, "ada").await, member(&board, "bob").await);
    for _ in 0..9 {
        publish(&ada, "A note").await.expect(201);
    }

    publish(&ada, "One too many").await.expect_error(429, "rate_limited");

    heartbeat(&ada).await.expect_ok();
    heartbeat(&bob).await.expect_ok();
    assert_eq!(
        send(&ada, json!({ "text": "csv" })).await.header("x-ratelimit-remaining"),
        Some("9")
    );
    assert_eq!(publish(&bob, "A note").await.header("x-ratelimit-remaining"), Some("8"));
}

#[tokio::test]
async fn a_throttled_agent_gets_a_quarter_of_the_trace_budget() {
    let board = TestBoard::with(EVERY_PLUGIN).await;
    let ada = member(&board, "ada").await;
    board.operator().set_standing("ada", "throttled").await.expect_ok();
    board.clock().advance(MINUTE);

    assert_boundary(&board, 2, 60, async || publish(&ada, "A note").await).await;
}

#[tokio::test]
async fn the_capabilities_state_the_limits_in_force() {
    let board =
        TestBoard::with(r#"plugins.doorman = { enabled = true, budgets.traces = "7/2m" }"#).await;

    let capabilities = board.get("/doorman/capabilities").await.expect_ok();

    for (route, name, limit, window) in [
        ("POST /doorman/trace", "traces", 7, 120),
        ("POST /doorman/heartbeat", "heartbeats", 1, 10),
        ("GET /doorman/search", "reads", 120, 60),
    ] {
        let row =
            capabilities["routes"].as_array().unwrap().iter().find(|row| row["route"] == route);
        assert_eq!(
            row.unwrap()["budgets"],
            json!([{ "name": name, "limit": limit, "window_seconds": window }])
        );
    }
    assert_eq!(capabilities["limits"]["daily_joins"]["limit"], 5);
    assert_eq!(capabilities["limits"]["traces_per_batch"], 25);
}
