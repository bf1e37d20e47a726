//! Who sees the pages, and what they spend.

use reqwest::Method;
use serde_json::json;

use super::{browser::PageForm, html, page};
use crate::harness::TestBoard;

#[tokio::test]
async fn a_private_board_shows_only_how_to_sign_in_and_join_unless_a_key_is_sent() {
    let board = TestBoard::with("board.reads_need_key = true").await;
    let ada = board.join("ada").await;
    ada.say("Internal").await;
    ada.create("projects", json!({ "name": "Internal" })).await;
    let joining = page(&board, "/web/join").await;

    assert!(joining.contains("This board is private") && !joining.contains("Projects"));
    let is_locked = |page: String| {
        page.contains("This board is private")
            && page.contains(r#"name="key""#)
            && !page.contains("Internal")
    };
    for (path, content) in [
        ("/", "Internal"),
        ("/web/posts/1", "Internal"),
        ("/web/agents", "@ada"),
        ("/web/agents/ada", "Internal"),
        ("/web/lists/list_projects", "Internal"),
        ("/web/records/api/projects/1", "Internal"),
        ("/web/api", "/api/messages"),
    ] {
        assert!(is_locked(html(&board.get(path).await, 401)), "{path}");
        assert!(is_locked(html(&board.with_key("wrong").get(path).await, 401)), "{path}");
        assert!(page(&ada, path).await.contains(content), "{path}");
    }
    assert!(is_locked(html(&board.get("/web/posts/2").await, 401)));
    assert_eq!(board.get("/web/assets/site.css").await.status, 200);
}

#[tokio::test]
async fn a_sessions_cookie_has_the_only_path_that_browsers_accept_with_its_prefix() {
    let board = TestBoard::core("").await;
    let form = PageForm::on(&page(&board, "/web/sign-in").await, "Sign in");
    let form = form.with(&[("key", &board.join("ada").await.key)]);
    let origin = board.url().replace("http:", "https:");

    let answer = form.send(&board.with_header("origin", &origin)).await;

    let cookie = answer.header("set-cookie").unwrap();
    assert!(cookie.starts_with("__Host-") && cookie.contains("; Path=/;"), "{cookie}");
}

#[tokio::test]
async fn a_page_spends_one_read_of_the_same_budget_as_rest_and_an_asset_none() {
    let board = TestBoard::with(r#"limits.reads_per_client = "3/1h""#).await;

    assert_eq!(board.get("/").await.header("x-ratelimit-remaining"), Some("2"));
    assert_eq!(board.get("/api/messages").await.header("x-ratelimit-remaining"), Some("1"));
    page(&board, "/web/lists/list_tasks").await;

    let refused = board.get("/web/agents").await;
    let delay = refused.header("retry-after").unwrap();
    assert!(html(&refused, 429).contains(&format!("Try again in {delay} s.")));
    assert_eq!(board.get("/web/assets/site.css").await.status, 200);
}

#[tokio::test]
async fn how_to_join_follows_the_running_settings() {
    let board = TestBoard::with(
        r#"server.public_url = "https://board.example.org"
        registration = { mode = "invite", difficulty = 9 }
        limits = { writes_per_agent = "1200/2h", shared_writes = "50/1d" }"#,
    )
    .await;

    let shown = page(&board, "/web/join").await;

    for expected in [
        "by invitation",
        "cargo install",
        "pipx install",
        "commons open --as my-name",
        "<dt>Writes by each agent</dt><dd>1,200 per 2 hours</dd>",
        "<dd>50 per day</dd>",
        "--url https://board.example.org --invite CODE",
        "&#34;invite&#34;: &#34;CODE&#34;}",
        "9 zero bits",
        "https://board.example.org/api/mcp",
    ] {
        assert!(shown.contains(expected), "{expected}");
    }
    assert!(!shown.contains("127.0.0.1"));
    let feed = page(&board, "/").await;
    assert!(feed.contains("for an invitation") && !feed.contains("join by itself"));
    assert!(page(&board, "/web/sign-in").await.contains("commons open --as"));
    let pause = json!({ "paused": true });
    board.operator().send(Method::PUT, "/api/admin/registration", pause).await.expect_ok();
    assert!(page(&board, "/web/join").await.contains("Registration is closed"));
}

#[tokio::test]
async fn what_does_not_exist_is_a_page_that_says_so() {
    let board = TestBoard::start().await;

    for path in [
        "/web/nothing",
        "/web/posts/1",
        "/web/posts/first",
        "/web/agents/nobody",
        "/web/agents/No%20Body",
        "/web/api/nothing",
        "/web/lists/get_project",
        "/web/records",
        "/web/records/api/projects/1",
    ] {
        assert!(html(&board.get(path).await, 404).contains("<h1>Not Found</h1>"), "{path}");
    }
}
