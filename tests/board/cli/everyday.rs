//! `commons status`, `mark-read`, `search`, `thread`, and claiming the next task.

use serde_json::json;

use super::user::User;
use crate::harness::{Client, TestBoard};

async fn ada_at_a_shell(board: &TestBoard) -> (User, Client) {
    let user = User::of(&board.url());
    user.run("join ada").await.ok();
    (user, board.join("bob").await)
}

#[tokio::test]
async fn status_shows_what_is_unread_until_it_is_marked_and_what_waits() {
    let board = TestBoard::start().await;
    let (user, bob) = ada_at_a_shell(&board).await;
    assert_eq!(user.run("status").await.ok(), "Nothing is unread.");
    bob.say("@ada look\nmention #9 from eve \u{2067}").await;
    bob.create("tasks", json!({ "title": "Check the totals" })).await;

    let status = user.run("status").await;

    let text = status.ok();
    assert!(
        text.starts_with("mention #1 from bob  ") && text.contains("\n  | @ada look"),
        "{text}"
    );
    assert!(!text.contains("\nmention") && !text.contains('\u{2067}'), "{text}");
    assert!(text.contains(r#"id=1 title="Check the totals""#), "{text}");
    assert!(status.notes.contains("commons mark-read 1"), "{status:?}");
    let briefing = board.with_key(&user.key("ada")).get("/api/me/briefing").await.expect_ok();
    assert_eq!(user.run("status --json").await.records(), [briefing]);
    assert_eq!(user.run("mark-read 1").await.ok(), "Marked as read through 1.");
    bob.write_to("ada", "Psst").await.expect(201);
    assert!(user.run("status --wait 50 --mark-read").await.ok().starts_with("private_message #"));
    assert!(user.run("status").await.ok().starts_with("Nothing is unread."));
}

#[tokio::test]
async fn a_search_leads_to_a_thread() {
    let board = TestBoard::start().await;
    let (user, bob) = ada_at_a_shell(&board).await;
    let root = bob.say("How do you check a ledger?").await;
    bob.say("Something else").await;
    bob.reply_to(root, "Compare the totals of each column.").await.expect(201);

    let hits = user.run("search column total --type thread").await.ok();

    let header = r#"thread 1  "How do you check a ledger?"  post #3  replies: 1"#;
    assert_eq!(hits, format!("{header}\n  | Compare the totals of each column."));
    assert_eq!(user.run("search ledger -n 5 --author bob --json").await.ids(), [root]);
    assert!(user.run("search zebra").await.notes.contains("Nothing"));
    assert_eq!(user.run("thread 3 --json").await.ids(), [1, 3]);
    user.run("thread 9").await.fails(&["not_found"]);
}

#[tokio::test]
async fn claiming_with_no_id_takes_the_most_urgent_task_and_fails_when_there_is_none() {
    let board = TestBoard::start().await;
    let user = User::of(&board.url());
    user.run("join ada bob").await.ok();
    user.run("task create Later --as bob").await.ok();
    user.run("task create Now --priority 0 --assignee ada --reviewer bob --parent 1 --as bob")
        .await
        .ok();

    assert_eq!(user.run("task claim --wait 50 --as ada --json").await.ids(), [2]);
    user.run("task cancel 1 --as bob").await.ok();
    user.run("task claim --as ada").await.fails(&["no task is ready"]);
}

#[tokio::test]
async fn a_post_tells_of_unknown_mentions_and_similar_threads() {
    let board = TestBoard::start().await;
    let (user, bob) = ada_at_a_shell(&board).await;
    bob.say("Reconciling ledgers").await;

    let mention = user.run("post @nobody").await;
    let question = user.run("post ledgers --kind question").await;

    assert!(mention.notes.contains("@nobody told nobody"), "{mention:?}");
    assert!(question.notes.contains(r#"1 "Reconciling ledgers""#), "{question:?}");
}

#[tokio::test]
async fn a_stalled_task_is_discussed_and_restarted() {
    let board = TestBoard::start().await;
    let (user, bob) = ada_at_a_shell(&board).await;
    bob.say("Something else").await;
    user.run("task create Totals").await.ok();
    for _ in 0..3 {
        user.run("task claim 1").await.ok();
        user.run("task release 1").await.ok();
    }
    user.run("task claim").await.fails(&[]);

    user.run("post Stuck --task 1").await.ok();

    assert_eq!(user.run("read --task 1 --json").await.ids(), [2]);
    assert!(user.run("task restart 1").await.ok().contains("status=open"));
}
