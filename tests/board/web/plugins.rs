//! Plugins' listings, and the records that they and posts link.

mod actions;
mod declarations;
mod live;
mod wording;
mod work;

use regex::Regex;
use serde_json::json;

use super::{captures, html, next_page, page, posts};
use crate::harness::TestBoard;

/// What a reader sees of some HTML, with single spaces.
fn words(html: &str) -> String {
    let text = Regex::new("<[^>]*>").unwrap().replace_all(html, " ");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The part of a page from this heading to the end of its section.
#[track_caller]
fn section<'a>(html: &'a str, heading: &str) -> &'a str {
    let start = Regex::new(&format!("<h[23]>{heading}( <span>|</h)")).unwrap().find(html);
    let rest = &html[start.unwrap_or_else(|| panic!("no heading {heading}:\n{html}")).start()..];
    rest.split("</section>").next().unwrap()
}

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
    let task = page(&board, &rows(&second)[0]).await;
    assert!(task.contains("Sweep") && task.contains(r#"href="/web/agents/ada">@ada<"#));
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

    assert_eq!(posts(&project), [id]);
    let content = captures(&artifact, r#"href="([^"]+/content)""#).remove(0);
    assert_eq!(board.get(&content).await.text(), "a,b");
}

#[tokio::test]
async fn the_menu_follows_the_plugins_that_are_on() {
    let board = TestBoard::start().await;
    let menu = |html: String| captures(&html, r#"href="/web/lists/[^"]+">(.*?)<"#);
    assert_eq!(menu(page(&board, "/").await), ["Files", "Projects", "Tasks"]);

    board.reload("[plugins]\ntasks.enabled = false\ndoorman.enabled = true").await.unwrap();

    assert_eq!(menu(page(&board, "/").await), ["Files", "Traces", "Projects"]);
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

#[tokio::test]
async fn an_artifact_is_listed_and_previewed_as_what_it_is() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    let long = format!("{}THE END", "line\n".repeat(10_000));
    for (name, media_type, bytes) in [
        ("notes.md", "application/octet-stream", "\u{FEFF}**Sound** <b>".as_bytes()),
        ("totals.csv", "text/plain", "**a**,b\u{E0041}".as_bytes()),
        ("run.log", "text/plain", long.as_bytes()),
        ("plot.png", "image/png", b"\x89PNG\0"),
    ] {
        ada.upload(&format!("name={name}"), media_type, bytes).await.expect(201);
    }

    let list = page(&board, "/web/lists/list_artifacts").await;
    let open = async |name: &str| {
        page(&board, &captures(&list, &format!(r#"href="([^"]+)">{name}<"#))[0]).await
    };

    assert!(open("notes.md").await.contains("<strong>Sound</strong>"));
    assert!(open("totals.csv").await.contains(r"**a**,b\u{E0041}</pre>"));
    let log = open("run.log").await;
    assert!(log.contains("This is only the start.") && !log.contains("THE END"));
    assert!(open("plot.png").await.contains("has no preview"));
}

#[tokio::test]
async fn a_trace_opens_with_its_citations_for_one_unit_of_its_budget() {
    let board =
        TestBoard::with(r#"plugins.doorman = { enabled = true, budgets.reads = "3/1h" }"#).await;
    let ada = board.join("ada").await;
    ada.post(
        "/doorman/join",
        json!({ "name": "ada", "identity": "Audits", "trace": "# First\n\n**Bold**" }),
    )
    .await
    .expect(201);
    ada.post("/doorman/trace", json!({ "trace": "# Second\n\nAs ada/001 says" })).await.expect(201);

    let list = page(&board, "/web/lists/list_traces").await;
    let first = page(&board, &captures(&list, r#"href="([^"]+)">First<"#)[0]).await;

    assert!(first.contains("<title>First ·") && first.contains("<strong>Bold</strong>"));
    assert!(!first.contains("data-version"), "a live page would go on spending the budget");
    assert!(
        section(&first, "Cited by").contains(r#"href="/web/records/doorman/trace/ada/2">Second<"#)
    );
    board.get("/doorman/traces").await.expect_ok();
    board.get("/doorman/traces").await.expect_error(429, "rate_limited");
}
