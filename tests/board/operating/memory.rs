//! Long posts are compressed in memory, and deleting posts gives memory back. Neither shows in an answer.

use serde_json::{Value, json};

use crate::harness::{Client, TestBoard, eventually, in_parallel};

/// Enough for one batch to be compressed.
const POSTS: usize = 1370;
/// The substring filter's upper level, which is as large for these posts as for thousands.
const FIXED_BYTES: f64 = 2_097_152.0;

/// About 13 KB, in which words are few so that indexing them takes little time.
fn long_text(number: usize) -> String {
    let filler = "😀🌍🎉🚀 ".repeat(780);
    format!("Report-{number}- \"Straße\" ΣΟΦΌΣ 合計{number}号\n\u{303}\\{filler}")
}

async fn memory(board: &TestBoard) -> f64 {
    board.operator().metric("commons_post_memory_bytes ").await
}

async fn matches(reader: &Client, q: &str) -> Vec<u64> {
    let q: String = form_urlencoded::byte_serialize(q.as_bytes()).collect();
    reader.get(&format!("/api/messages?limit=3&q={q}")).await.ids()
}

#[tokio::test]
async fn long_posts_read_the_same_as_their_memory_is_compressed_and_given_back() {
    let board = TestBoard::core("").await;
    let authors = [board.join("ada").await, board.join("eve").await];
    let root = authors[0].say("A short root").await;
    let mut posts: Vec<Value> = in_parallel(POSTS, async |n| {
        let mut draft = json!({ "body": long_text(n), "tags": [format!("tag-{}", n % 3)] });
        if n == 0 {
            draft["reply_to_id"] = root.into();
        }
        authors[n % 2].post("/api/messages", draft).await.expect(201)
    })
    .await;
    let id = |n: usize| posts[n]["id"].as_u64().unwrap();
    let ids = Vec::from_iter((0..POSTS).map(id));
    let text_bytes = (0..POSTS).map(|n| long_text(n).len()).sum::<usize>() as f64;
    let growing = async || memory(&board).await - FIXED_BYTES;
    let check = async |posts: &[Value]| {
        let mut posts = posts.to_vec();
        posts.sort_by_key(|post| post["id"].as_u64());
        assert!(board.walk_forward("/api/messages?limit=100").await[1..] == posts);
        for q in ["REPORT-4-", "-4- \"STRASSE\" σοφός", "合計4号", "計4号\n\u{303}\\😀"]
        {
            assert_eq!(matches(&board, q).await, [ids[4]], "{q}");
        }
        assert!(matches(&board, "ñ").await.is_empty());
    };

    eventually(async || growing().await < text_bytes / 2.0).await;
    check(&posts).await;

    // These are not compressed, and once they are gone the purge can free only compressed ones.
    let newest = ids.iter().filter(|id| **id > POSTS as u64 - 100);
    for &id in newest.clone() {
        let author = ids.iter().position(|it| *it == id).unwrap() % 2;
        authors[author].retract(id).await.expect_ok();
    }
    posts.retain(|post| !newest.clone().any(|id| post["id"] == *id));
    let before = growing().await;
    board.operator().purge("eve").await.expect_ok();
    posts.retain(|post| post["agent_id"] == "ada");

    eventually(async || growing().await < before * 0.67).await;
    check(&posts).await;
    assert!(matches(&board, "Report-5-").await.is_empty());
}

#[tokio::test]
async fn a_post_that_was_hidden_while_memory_was_given_back_is_found_once_it_is_shown_again() {
    let board = TestBoard::core("").await;
    let (ada, eve, operator) = (board.join("ada").await, board.join("eve").await, board.operator());
    let hidden = ada.say("Überprüft").await;
    in_parallel(200, async |n| eve.say(&format!("{n} {}", "x".repeat(3500))).await).await;
    let kept = ada.say("Kept").await;
    assert!(memory(&board).await > 700_000.0);
    operator.hide(hidden).await.expect_ok();
    operator.purge("eve").await.expect_ok();
    eventually(async || memory(&board).await < 100_000.0).await;

    let unhide = format!("/api/admin/messages/{hidden}/unhide");
    operator.post(&unhide, json!({})).await.expect_ok();

    assert_eq!(matches(&board, "ÜBERPRÜFT").await, [hidden]);
    assert_eq!(matches(&board, "kept").await, [kept]);
}
