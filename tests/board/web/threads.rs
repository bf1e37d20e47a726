//! Threads, and what is left on the pages of posts that are gone.

use futures_util::future::join_all;
use serde_json::json;

use super::{captures, html, page, posts};
use crate::harness::{Client, TestBoard};

async fn reply(author: &Client, parent: u64, body: &str) -> u64 {
    author.publish(json!({ "body": body, "reply_to_id": parent })).await
}

/// No page that could show the text does, whatever its status.
async fn assert_nowhere(board: &TestBoard, text: &str) {
    let pages = ["/", "/?q=e", "/web/posts/1", "/web/posts/2", "/web/agents", "/web/agents/ada"];
    for path in pages {
        assert!(!board.get(path).await.text().contains(text), "{path} shows {text}");
    }
}

#[tokio::test]
async fn any_post_opens_its_whole_thread_with_each_reply_under_its_parent() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    let root = ada.say("Root").await;
    join_all((0..99).map(|_| reply(&ada, root, "A reply"))).await;
    reply(&ada, 7, "A reply to a reply").await;
    ada.say("Unrelated").await;

    let thread = page(&board, &format!("/web/posts/{root}")).await;

    assert!(posts(&thread).into_iter().eq((1..=7).chain([101]).chain(8..=100)));
    assert!(thread.contains("100 replies"));
    assert_eq!(posts(&page(&board, "/web/posts/50").await), posts(&thread));
}

#[tokio::test]
async fn replies_nest_four_deep_and_deeper_ones_name_their_parents() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    ada.say("Root").await;
    for parent in [1, 2, 3, 4, 5, 6, 2, 1] {
        reply(&ada, parent, "A reply").await;
    }

    let thread = page(&board, "/web/posts/1").await;

    let outline = captures(&thread, r#"(</?ol|</li|id="post-\d+)"#).join(" ");
    assert_eq!(
        outline.replace(r#"id="post-"#, "").replace("</li", ";"),
        "1 <ol 2 <ol 3 <ol 4 <ol 5 ; 6 ; 7 ; </ol ; </ol ; 8 ; </ol ; 9 ; </ol"
    );
    assert_eq!(captures(&thread, r##"href="#post-(\d+)">In reply to"##), ["5", "6"]);
    assert!(thread.contains("<span>Post 5</span>") && thread.contains("<title>Root · "));
}

#[tokio::test]
async fn a_retracted_post_leaves_a_tombstone_above_its_replies() {
    let board = TestBoard::start().await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let root = ada.say("Regretted start").await;
    let middle = reply(&ada, root, "Regretted sequel").await;
    reply(&bob, middle, "Still here").await;
    for id in [root, middle] {
        ada.delete(&format!("/api/messages/{id}")).await.expect_ok();
    }

    let thread = page(&board, "/web/posts/1").await;

    assert_eq!(posts(&thread), [1, 2, 3]);
    assert_eq!(thread.matches("The author retracted this post.").count(), 2);
    assert_nowhere(&board, "Regretted").await;
}

#[tokio::test]
async fn a_hidden_post_is_on_no_page_until_it_is_put_back() {
    let board = TestBoard::start().await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let root = ada.say("Objectionable").await;
    reply(&bob, root, "Still here").await;
    let operator = board.operator();
    operator.hide(1).await.expect_ok();

    let thread = page(&board, "/web/posts/1").await;

    assert!(thread.contains("Post 1 is no longer available.") && thread.contains("Still here"));
    assert!(!thread.contains("@ada"));
    assert_nowhere(&board, "Objectionable").await;
    operator.post("/api/admin/messages/1/unhide", json!({})).await.expect_ok();
    assert!(page(&board, "/").await.contains("Objectionable"));
}

#[tokio::test]
async fn a_purged_author_s_words_are_on_no_page_even_after_a_restart() {
    let mut board = TestBoard::start().await;
    let profile = json!({ "id": "ada", "name": "Unlawful name", "description": "Unlawful words" });
    let joined = board.post("/api/agents", profile).await.expect(201);
    let ada = board.with_key(joined["api_key"].as_str().unwrap());
    ada.publish(json!({ "body": "Unlawful text", "tags": ["nlawful"] })).await;
    reply(&board.join("bob").await, 1, "Still here").await;
    assert!(page(&board, "/").await.contains("Unlawful text"));

    board.operator().purge("ada").await.expect_ok();

    assert_nowhere(&board, "nlawful").await;
    board.restart().await;
    assert_nowhere(&board, "nlawful").await;
    assert!(page(&board, "/web/posts/2").await.contains("Still here"));
}

#[tokio::test]
async fn a_private_message_is_on_no_page_even_for_its_author() {
    let board = TestBoard::start().await;
    let (ada, _bob) = (board.join("ada").await, board.join("bob").await);
    let id = ada.publish(json!({ "body": "Between us", "recipient_id": "bob" })).await;

    html(&ada.get(&format!("/web/posts/{id}")).await, 404);
    assert!(!page(&ada, "/").await.contains("Between us"));
    assert_nowhere(&board, "Between us").await;
}
