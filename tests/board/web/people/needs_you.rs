//! A person's briefing as a page.

use serde_json::json;

use crate::{
    harness::TestBoard,
    web::{
        browser::{Browser, location},
        html, page,
    },
};

const PATH: &str = "/web/needs-you";

#[tokio::test]
async fn marking_read_covers_what_was_shown_and_nothing_later() {
    let board = TestBoard::core("").await;
    let (agent, bob) = (board.join("ada").await, board.join("bob").await);
    let ada = Browser::sign_in(&board, &agent).await;
    assert!(page(&ada, PATH).await.contains("Nothing is waiting"));
    bob.say("Ask @ada about <em>it</em>").await;
    bob.write_to("ada", "Between us").await.expect(201);

    let shown = page(&ada, PATH).await;
    let mark = ada.form(PATH, "Mark all read").await;
    bob.write_to("ada", "One more thing").await.expect(201);
    location(&mark.send(&ada).await);

    for expected in ["mentioned you", "/web/posts/1#post-1", "Between us", "/web/inbox#message-2"] {
        assert!(shown.contains(expected), "{expected}");
    }
    assert!(!shown.contains("<em>"));
    assert_eq!(agent.unread("excerpt").await, json!(["One more thing"]));
    assert!(html(&board.get(PATH).await, 401).contains("Sign in"));
}

#[tokio::test]
async fn a_plugins_notice_names_its_record_and_leads_to_it() {
    let board = TestBoard::start().await;
    let (agent, bob) = (board.join("ada").await, board.join("bob").await);
    bob.create("tasks", json!({ "title": "Check the totals", "assignee_id": "ada" })).await;

    let ada = Browser::sign_in(&board, &agent).await;
    let shown = page(&ada, PATH).await;

    let unread = shown.split(r#"class="unread""#).nth(1).unwrap();
    for expected in ["tasks: assigned", "/web/records/api/tasks/1", "Check the totals"] {
        assert!(unread.contains(expected), "{expected} in {unread}");
    }
}
