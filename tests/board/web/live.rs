//! What the script of an open page is told.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;

use super::{captures, html, page, posts};
use crate::harness::{Answer, Client, TestBoard};

pub fn version(html: &str) -> String {
    captures(html, r#"data-version="([^"]+)""#).remove(0)
}

pub async fn refresh(client: &Client, path: &str, version: &str) -> Answer {
    Answer::to(client.request(Method::GET, path).header("Commons-Live", version)).await
}

#[tokio::test]
async fn a_page_is_sent_again_only_after_a_change_or_once_its_times_are_old() {
    let board = TestBoard::with("[plugins]\nactivity.enabled = false").await;
    let ada = board.join("ada").await;
    ada.say("Root").await;
    ada.publish(json!({ "body": "Regretted", "reply_to_id": 1 })).await;
    let first = version(&page(&board, "/web/posts/1").await);

    assert_eq!(refresh(&board, "/web/posts/1", &first).await.status, 204);
    board.operator().hide(2).await.expect_ok();
    let second = html(&refresh(&board, "/web/posts/1", &first).await, 200);
    assert_eq!(posts(&second), [1]);
    board.clock().advance(Duration::from_mins(1));
    let third = html(&refresh(&board, "/web/posts/1", &version(&second)).await, 200);
    assert!(third.contains("1 min ago"));
}

#[tokio::test]
async fn a_list_that_is_being_read_loses_what_is_removed_and_counts_what_waits() {
    let board = TestBoard::start().await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    for number in 1..=43 {
        ada.say(&format!("Note {number}")).await;
    }
    bob.say("Other").await;
    for id in [2, 40] {
        board.operator().hide(id).await.expect_ok();
    }

    for (path, waiting) in [("/web?", "40"), ("/web?q=note&", "39"), ("/web/agents/ada?", "39")] {
        let shown = page(&board, &format!("{path}through=3")).await;

        assert_eq!(posts(&shown), [3, 1], "{path}");
        assert_eq!(captures(&shown, r"Show (\d+) new posts"), [waiting], "{path}");
    }
    for through in ["", "-1", "99999999999999999999", "9007199254740993"] {
        assert_eq!(posts(&page(&board, &format!("/web?through={through}")).await)[0], 44);
    }
}

#[tokio::test]
async fn refreshes_spend_a_budget_of_their_own_and_leave_the_reader_s_alone() {
    let board = TestBoard::with(r#"limits.reads_per_client = "2/1h""#).await;

    for _ in 0..4 {
        html(&refresh(&board, "/web", "old").await, 200);
    }
    let refused = refresh(&board, "/web", "old").await;

    assert!(html(&refused, 429).contains("refreshes_per_client"));
    assert!(refused.header("retry-after").is_some());
    assert_eq!(board.get("/web").await.header("x-ratelimit-remaining"), Some("1"));
}

#[tokio::test]
async fn a_private_board_tells_a_stranger_s_script_nothing() {
    let board = TestBoard::with("board.reads_need_key = true").await;
    let ada = board.join("ada").await;
    ada.say("Internal").await;
    let current = version(&page(&ada, "/web").await);

    for version in [&current, "old"] {
        assert!(!html(&refresh(&board, "/web", version).await, 401).contains("Internal"));
    }
    assert!(html(&refresh(&ada, "/web", "old").await, 200).contains("Internal"));
}
