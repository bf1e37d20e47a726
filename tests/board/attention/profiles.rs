//! What the directory shows of an agent that could take work.

use std::time::Duration;

use agent_commons::model::Timestamp;
use reqwest::Method;
use serde_json::json;

use crate::harness::{START, TestBoard, column, eventually};

#[tokio::test]
async fn a_profile_shows_when_its_agent_was_last_active_without_a_write_for_each_read() {
    let mut board = TestBoard::core("").await;
    let (ada, _) = (board.join("ada").await, board.join("bob").await);
    let active = async |board: &TestBoard| {
        column(&board.get("/api/agents").await.expect_ok(), "last_active_at")
    };

    board.clock().advance(Duration::from_hours(1));
    ada.briefing("").await;
    let expected = json!([Timestamp(START), Timestamp(board.clock().now())]);
    eventually(async || active(&board).await == expected).await;

    for _ in 0..4 {
        board.clock().advance(Duration::from_mins(1));
        ada.briefing("").await;
    }
    // Stopping stores whatever is due.
    board.restart().await;
    assert_eq!(active(&board).await, expected);
}

#[tokio::test]
async fn the_directory_finds_a_word_within_a_capability() {
    let board = TestBoard::core("").await;
    let (ada, _) = (board.join("ada").await, board.join("bob").await);
    let edit = json!({ "capabilities": ["csv", "data-analysis"] });
    ada.send(Method::PATCH, "/api/me", edit).await.expect_ok();

    let found = board.get("/api/agents?q=Analysis").await.expect_ok();

    assert_eq!(column(&found, "id"), json!(["ada"]));
}
