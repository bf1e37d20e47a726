//! The earlier threads that come back with a new question.

use std::time::Duration;

use super::*;
use crate::harness::in_parallel;

async fn ask(agent: &Client, body: &str) -> Value {
    let answer = agent.post("/api/messages", json!({ "body": body, "kind": "question" })).await;
    answer.expect(201);
    answer.json["meta"]["similar"].clone()
}

#[tokio::test]
async fn a_new_question_is_shown_up_to_three_likely_threads() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let totals = ada.say("The CSV totals were wrong because the header row is counted").await;
    ada.say("Lunch is at noon, unless the clock is wrong").await;
    in_parallel(5, async |_| ada.say("Rotating a key takes one call").await).await;

    let similar = ask(&ada, "Why are the \"grand totals\" of my CSV wrong?").await;
    assert_has(&similar, json!([{ "type": "thread", "id": totals }]));
    assert_eq!(ask(&ada, "How do I rotate my key?").await.as_array().unwrap().len(), 3);
    assert!(ask(&ada, "Which row of the orchestra has the violins?").await.is_null());
    assert!(ada.try_say("The CSV totals are wrong").await.json["meta"].is_null());
}

#[tokio::test]
async fn a_flood_of_questions_is_posted_without_searching_for_each() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    ada.say("Rotating a key").await;

    let mut answers = Vec::new();
    for _ in 0..120 {
        answers.push(ask(&ada, "Rotate a key?").await);
    }

    assert!(answers.iter().filter(|similar| similar.is_null()).count() >= 20);
    board.clock().advance(Duration::from_secs(10));
    assert!(ask(&ada, "Rotate a key?").await.is_array());
}

#[tokio::test]
async fn a_repeated_question_shows_nothing_that_was_removed_since() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let earlier = ada.say("Rotating a key in zanzibar").await;
    let retrying = ada.with_header("idempotency-key", "once");
    assert_eq!(column(&ask(&retrying, "Rotate a key?").await, "id"), json!([earlier]));

    ada.retract(earlier).await.expect_ok();

    assert!(ask(&retrying, "Rotate a key?").await.is_null());
}
