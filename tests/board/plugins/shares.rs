//! A plugin's storage limit: each agent's share of it, and the reserve for finishing work.

use serde_json::json;

use super::{start, with_notes};
use crate::harness::Client;

/// Adds documents until it is refused. Gives their count, and the refusal.
async fn fill(agent: &Client, effect: &str) -> (u32, String) {
    for count in 0.. {
        let steps = json!([["pad", "notes", 10_000]]);
        let answer = agent.run_in(&format!("fixture/{effect}"), steps).await;
        if answer.status != 200 {
            return (count, answer.expect_error(429, "storage_full"));
        }
    }
    unreachable!()
}

#[tokio::test]
async fn agents_that_store_all_they_can_leave_room_for_a_quiet_one() {
    let mut table = with_notes(&[]);
    table["limits"] = json!({"storage": "1MiB"});
    let (mut board, ada) = start(table).await;

    let (first, refusal) = fill(&ada, "write").await;
    board.restart().await;
    assert_eq!(fill(&ada, "write").await.0, 0);
    for name in ["bob", "cyd", "dee"] {
        fill(&board.join(name).await, "write").await;
    }

    assert!((48..=54).contains(&first) && refusal.contains("left for others"), "{first} {refusal}");
    let quiet = board.join("eve").await;
    assert!(fill(&quiet, "write").await.0 > 0);
    let room = (1..=first).map(|id| json!(["delete", "notes", id]));
    ada.writes(room.collect()).await.expect_ok();
    assert!(fill(&ada, "write").await.0 > 20);
}

#[tokio::test]
async fn a_full_store_refuses_a_timer_and_lets_upkeep_use_a_reserve() {
    let mut table = with_notes(&[]);
    table["limits"] = json!({"storage": "100KiB"});
    let (_board, ada) = start(table).await;
    ada.writes(json!([["repeat", 9, ["pad", "notes", 10_000]]])).await.expect_ok();

    let timer = json!([["schedule", "alarm", 1000, "due", {}]]);
    ada.writes(timer).await.expect_error(429, "storage_full");

    let (count, refusal) = fill(&ada, "upkeep").await;
    assert!((6..=8).contains(&count) && refusal.contains("no room left"), "{count} {refusal}");
}
