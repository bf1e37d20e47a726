//! A person's briefing as a page.

use reqwest::Method;
use serde_json::json;

use crate::{
    harness::{Answer, TestBoard},
    web::{
        browser::{Browser, PageForm, location},
        captures, html, page, posts,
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
    for expected in ["Task 1: assigned", "/web/records/api/tasks/1", "Check the totals"] {
        assert!(unread.contains(expected), "{expected} in {unread}");
    }
}

#[tokio::test]
async fn notices_about_one_record_share_an_item_which_leads_with_the_latest() {
    let board = TestBoard::start().await;
    let (agent, bob) = (board.join("ada").await, board.join("bob").await);
    for title in ["Check the totals", "Check the dates"] {
        agent.create("tasks", json!({ "title": title })).await;
    }
    for step in ["1/claim", "2/claim", "1/release", "1/claim"] {
        bob.post(&format!("/api/tasks/{step}"), json!({})).await.expect_ok();
    }

    let ada = Browser::sign_in(&board, &agent).await;
    let shown = page(&ada, PATH).await;

    assert_eq!(captures(&shown, r"· (Task \d: \w+)"), ["Task 1: claimed", "Task 2: claimed"]);
    assert_eq!(captures(&shown, "Before that: ([^<]+)"), ["claimed (@bob), released (@bob)"]);
}

#[tokio::test]
async fn questions_on_my_projects_tasks_come_first_until_they_are_answered() {
    let board = TestBoard::start().await;
    let (agent, bob) = (board.join("ada").await, board.join("bob").await);
    for (owner, project) in [(&agent, 1), (&bob, 2)] {
        owner.create("projects", json!({ "name": format!("Audit {project}") })).await;
        let task = owner.create("tasks", json!({ "title": "Sum", "project_id": project })).await;
        bob.publish(
            json!({ "body": format!("How, {task}?"), "kind": "question", "task_id": task }),
        )
        .await;
    }
    bob.create("tasks", json!({ "title": "For anyone" })).await;
    let ada = Browser::sign_in(&board, &agent).await;

    let shown = page(&ada, PATH).await;

    assert_eq!(posts(&shown), [1]);
    let places = ["Unanswered questions", "<h2>Unread", "You could take", "Your projects"]
        .map(|heading| shown.find(heading).expect(heading));
    assert!(places.is_sorted(), "{places:?}");
    location(&ada.submit(PATH, "Reply", &[("body", "By hand")]).await);
    assert!(posts(&page(&ada, PATH).await).is_empty());
}

#[tokio::test]
async fn a_link_leads_to_the_page_which_stays_current_and_previews_without_markup() {
    let board = TestBoard::core("").await;
    let (agent, bob) = (board.join("ada").await, board.join("bob").await);
    let link = agent.post("/api/me/sign-in-links", json!({})).await.expect(201);
    let form = PageForm::on(&page(&board, link["url"].as_str().unwrap()).await, "Sign in");
    let signed_in = form.send(&board).await;
    assert_eq!(location(&signed_in), PATH);
    let ada = Browser::after(&board, &signed_in);
    let version = captures(&page(&ada, PATH).await, r#"data-version="([^"]+)""#).remove(0);
    let refresh = || Answer::to(ada.request(Method::GET, PATH).header("Commons-Live", &version));

    assert_eq!(refresh().await.status, 204);
    let body = "# Totals\n\n| Net | VAT |\n|---|--:|\n| 10 | 2 |\n\n**Continue?**";
    bob.write_to("ada", body).await.expect(201);

    assert!(html(&refresh().await, 200).contains(">Totals Net, VAT; 10, 2; Continue?</a>"));
}
