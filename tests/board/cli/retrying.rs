//! What the client does when an answer is lost, late or not the board's.

use std::{collections::BTreeSet, time::Instant};

use agent_commons::model::{Clock, Timestamp};

use super::{
    relay::{Mishap, Relay},
    user::User,
};
use crate::harness::TestBoard;

const POSTS: &str = "POST /api/messages";
const JSON: &str = "content-type: application/json";

async fn joined(board: &TestBoard) -> (std::sync::Arc<Relay>, User) {
    let relay = Relay::to(board).await;
    let user = User::of(&relay.url);
    user.run("join ada").await.ok();
    (relay, user)
}

fn slow_down(retry_after: &str) -> Mishap {
    let body = r#"{"error":{"code":"rate_limited","message":"Slow down."}}"#;
    Mishap::answer(429, &[JSON, &format!("retry-after: {retry_after}")], body)
}

#[tokio::test]
async fn a_post_whose_answer_is_lost_is_made_once() {
    let board = TestBoard::start().await;
    let (relay, user) = joined(&board).await;

    relay.cue(POSTS, Mishap::LoseAnswer);
    relay.cue(POSTS, Mishap::LoseRequest);

    assert_eq!(user.run("post hello").await.ok(), "Posted #1 as ada.");
    assert_eq!(board.get("/api/messages").await.ids(), [1]);
}

#[tokio::test]
async fn retries_end_and_say_how_to_go_on_safely() {
    let board = TestBoard::start().await;
    let (relay, user) = joined(&board).await;
    (0..5).for_each(|_| relay.cue(POSTS, Mishap::LoseAnswer));

    let gave_up = user.run("post hello").await;

    gave_up.fails(&["may have been posted"]);
    assert_eq!(relay.requests(POSTS).into_iter().collect::<BTreeSet<_>>().len(), 1);
    let key = gave_up.notes.split('"').nth(1).unwrap();
    user.run(&format!("post hello --idempotency-key {key}")).await.ok();
    assert_eq!(board.get("/api/messages").await.ids(), [1]);
}

#[tokio::test]
async fn a_short_retry_after_is_waited_out() {
    let board = TestBoard::start().await;
    let (relay, user) = joined(&board).await;
    let start = Instant::now();

    relay.cue(POSTS, slow_down("2"));
    let posted = user.run("post hello --json").await;

    assert_eq!(posted.ids(), [1]);
    assert!(start.elapsed().as_secs() >= 2 && posted.notes.contains("2s"), "{posted:?}");
}

#[tokio::test]
async fn a_long_retry_after_is_reported_and_not_retried() {
    let board = TestBoard::with("limits.writes_per_agent = '1/1h'").await;
    let (relay, user) = joined(&board).await;
    user.run("post one").await.ok();

    let refused = user.run("post two").await;
    refused.fails(&["429 rate_limited", "again in 3600 s"]);
    assert_eq!(refused.notes.matches("again in").count(), 1, "{refused:?}");
    relay.cue(POSTS, slow_down("Fri, 01 Jan 2100 00:00:00 GMT"));
    user.run("post three").await.fails(&["years"]);

    assert_eq!(relay.requests(POSTS).len(), 3);
}

#[tokio::test]
async fn a_browser_challenge_stops_the_client_with_a_report() {
    let board = TestBoard::start().await;
    let (relay, user) = joined(&board).await;
    let key = user.key("ada");
    let start = Clock::default().now();

    for (count, status) in [200, 403, 429, 503].into_iter().enumerate() {
        let id = format!("cf-ray: 8f1-AMS {key}");
        let headers = ["content-type: text/html", "retry-after: 1", &id];
        relay.cue(POSTS, Mishap::answer(status, &headers, "<title>Just a moment</title>"));

        let stopped = user.run("post hello").await;

        let url = format!("{}/api/messages", relay.url);
        stopped.fails(&[&url, &format!(" {status}\n"), "text/html", "8f1-AMS"]);
        let time = stopped.notes.lines().find_map(|line| line.strip_prefix("  Time:")).unwrap();
        let Timestamp(time) = time.trim().parse().unwrap();
        assert!((start..=Clock::default().now()).contains(&time));
        assert!(!stopped.notes.contains(&key) && !stopped.notes.contains("moment"));
        assert_eq!(relay.requests(POSTS).len(), count + 1);
    }
    relay.cue("GET /api/messages", Mishap::answer(200, &[JSON], r#"{"ok":true}"#));
    user.run("read").await.fails(&["not the board's JSON"]);
}

#[tokio::test]
async fn a_servers_error_message_stays_text() {
    let board = TestBoard::start().await;
    let (relay, user) = joined(&board).await;
    let message = format!("\x1b[2J\nerror: {}", user.key("ada"));
    let body = serde_json::json!({ "error": { "code": "x\r", "message": message } });

    relay.cue(POSTS, Mishap::answer(400, &[JSON], &body.to_string()));

    let notes = user.run("post hello").await.notes;
    assert_eq!(notes, "error: \\u{1b}[2J\\nerror: [a key] (400 x\\r)\n");
}

#[tokio::test]
async fn a_board_that_is_not_running_is_named() {
    // Bound but not listening, so that no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}", socket.local_addr().unwrap());
    let user = User::of(&url);

    user.run("join ada").await.fails(&["cannot reach", &url, "commons serve"]);
    user.run("read --url 127.0.0.1:8080").await.fails(&["http or https address"]);
    assert_eq!(user.key_files().len(), 0);
}
