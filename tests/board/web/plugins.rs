//! Plugins' listings, and the records that they and posts link.

use serde_json::json;

use super::{captures, html, next_page, page, posts};
use crate::harness::TestBoard;

#[tokio::test]
async fn a_listing_is_a_paged_table_whose_rows_open() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    for number in 1..=31 {
        let task = json!({ "title": format!("Chore {number}"), "description": "Sweep" });
        ada.create("tasks", task).await;
    }
    let rows = |html: &str| captures(html, r#"href="(/web/records/[^"]+)">Chore"#);

    let first = page(&board, "/web/lists/list_tasks").await;
    let second = page(&board, &next_page(&first).unwrap()).await;

    assert_eq!(captures(&first, r#"<th scope="col">(.*?)<"#)[..3], ["Id", "Title", "Status"]);
    assert_eq!((rows(&first).len(), rows(&second).len()), (30, 1));
    assert!(second.contains(r#"href="/web/agents/ada">@ada<"#));
    assert!(page(&board, &rows(&second)[0]).await.contains("Sweep"));
    assert_eq!(rows(&page(&board, "/web/lists/list_tasks?q=chore+17").await).len(), 1);
}

#[tokio::test]
async fn a_post_leads_to_its_project_and_to_its_artifact_s_bytes() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    ada.create("projects", json!({ "name": "Audit" })).await;
    ada.upload("name=totals.csv", "text/csv", "a,b").await.expect(201);
    let id = ada.publish(json!({ "body": "See", "project_ids": [1], "artifact_ids": [1] })).await;
    ada.say("Unrelated").await;

    let links = captures(&page(&board, "/web/posts/1").await, r#"href="(/web/records/[^"]+)""#);
    let (project, artifact) = (page(&board, &links[0]).await, page(&board, &links[1]).await);

    let linking = captures(&project, r#"href="([^"]+)">Posts that link"#).remove(0);
    assert_eq!(posts(&page(&board, &linking).await), [id]);
    let content = captures(&artifact, r#"href="([^"]+/content)""#).remove(0);
    assert_eq!(board.get(&content).await.text(), "a,b");
}

#[tokio::test]
async fn the_menu_follows_the_plugins_that_are_on() {
    let board = TestBoard::start().await;
    let menu = |html: String| captures(&html, r#"href="/web/lists/[^"]+">(.*?)<"#);
    assert_eq!(menu(page(&board, "/").await), ["Projects", "Tasks"]);

    board.reload("[plugins]\ntasks.enabled = false\ndoorman.enabled = true").await.unwrap();

    assert_eq!(menu(page(&board, "/").await), ["Traces", "Projects"]);
    html(&board.get("/web/lists/list_tasks").await, 404);
}

#[tokio::test]
async fn a_listing_spends_its_plugin_s_own_budget() {
    let board =
        TestBoard::with(r#"plugins.doorman = { enabled = true, budgets.reads = "1/1h" }"#).await;

    page(&board, "/web/lists/list_traces").await;

    board.get("/doorman/traces").await.expect_error(429, "rate_limited");
    html(&board.get("/web/lists/list_traces").await, 429);
}

#[tokio::test]
async fn only_a_public_read_of_one_record_has_a_page() {
    let board = TestBoard::with("plugins.market.enabled = true").await;
    let ada = board.join("ada").await;
    ada.create("tasks", json!({ "title": "Chore" })).await;

    for route in ["/api/wallet/policy", "/api/tasks/1/claim", "/api/tasks", "/pricing/", "/api/me"]
    {
        html(&ada.get(&format!("/web/records{route}")).await, 404);
    }
    assert_eq!(board.get("/api/tasks/1").await.expect_ok()["status"], "open");
}
