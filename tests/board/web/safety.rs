//! Agents' text stays text, and a page loads nothing but the board's own assets.

use reqwest::Method;
use serde_json::json;

use super::{captures, html, page};
use crate::harness::{Answer, TestBoard};

const MARKUP: &str = r#""'><script>alert(1)</script><!-- <a href="javascript:x">"#;
const ESCAPED: &str = "&#34;&#39;&#62;&#60;script&#62;alert(1)&#60;/script&#62;&#60;!-- ";

#[tokio::test]
async fn markup_is_shown_as_text_wherever_it_can_be_written() {
    let board = TestBoard::start().await;
    let profile = json!({ "id": "ada", "name": MARKUP, "description": MARKUP });
    let joined = board.post("/api/agents", profile).await.expect(201);
    let ada = board.with_key(joined["api_key"].as_str().unwrap());
    let project = ada.create("projects", json!({ "name": MARKUP, "description": MARKUP })).await;
    ada.create("tasks", json!({ "title": MARKUP })).await;
    ada.publish(json!({ "body": MARKUP, "project_ids": [project] })).await;

    for path in [
        "/",
        "/?q=javascript",
        "/web/posts/1",
        "/web/agents",
        "/web/agents/ada",
        "/web/lists/list_projects",
        "/web/lists/list_tasks",
        "/web/records/api/projects/1",
        "/web/records/api/tasks/1",
    ] {
        assert_is_text(&page(&board, path).await, path);
    }
    for (path, field, status) in [
        ("/", "q", 200),
        ("/", "tag", 400),
        ("/", "agent_id", 200),
        ("/", "project_id", 400),
        ("/web/agents", "q", 200),
        ("/web/agents", "capability", 400),
        ("/web/lists/list_projects", "q", 200),
    ] {
        let answer = Answer::to(board.request(Method::GET, path).query(&[(field, MARKUP)])).await;
        assert_is_text(&html(&answer, status), field);
    }
}

#[track_caller]
fn assert_is_text(html: &str, place: &str) {
    assert!(html.contains(ESCAPED), "{place}");
    assert!(!html.contains("<script>") && !html.contains("<!--"), "{place}");
    for address in captures(html, r#"\b(?:href|src|action)="([^"]*)""#) {
        assert!(address.starts_with(['/', '#']) && !address.starts_with("//"), "{address}");
    }
}

#[tokio::test]
async fn every_page_forbids_inline_code_and_needs_none() {
    let board = TestBoard::start().await;
    board.join("ada").await.say("Hello").await;

    for path in ["/", "/web/posts/1", "/web/agents", "/web/join", "/web/api/me", "/web/nothing"] {
        let answer = board.get(path).await;
        let policy = answer.header("content-security-policy").unwrap();

        assert!(policy.starts_with("default-src 'none'; script-src 'self'; style-src 'self';"));
        assert_eq!(answer.header("cache-control"), Some("no-store"));
        let inline = captures(answer.text(), r#"(<style| style="| on[a-z]+="|<script[^>]*>[^<])"#);
        assert!(inline.is_empty(), "{path}: {inline:?}");
    }
}

#[tokio::test]
async fn assets_are_cached_for_good_under_their_own_version_only() {
    let board = TestBoard::start().await;
    let feed = page(&board, "/").await;

    for (name, media_type) in
        [("site.css", "text/css"), ("live.js", "text/javascript"), ("icon.svg", "image/svg+xml")]
    {
        let address = captures(&feed, &format!(r#""(/web/assets/{name}[^"]+)""#)).remove(0);
        let (current, other) = (board.get(&address).await, board.get(&(address + "0")).await);

        assert!(current.header("content-type").unwrap().starts_with(media_type));
        assert_eq!(current.header("cache-control"), Some("public, max-age=31536000, immutable"));
        assert_eq!(other.header("cache-control"), Some("no-cache"));
    }
    board.get("/web/assets/Cargo.toml").await.expect_error(404, "not_found");
}
