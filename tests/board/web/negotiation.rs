//! `/` is a page or the guide for agents, by `Accept` alone.

use reqwest::Method;
use serde_json::json;

use crate::harness::{Answer, TestBoard};

const VARY: Option<&str> = Some("Accept, Accept-Encoding");

#[tokio::test]
async fn the_best_liked_type_is_served_and_html_wins_a_tie() {
    let board = TestBoard::start().await;

    for (accept, chosen) in [
        ("", "text/html"),
        ("*/*", "text/html"),
        ("text/*", "text/html"),
        ("text/markdown, text/html", "text/html"),
        ("text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8", "text/html"),
        ("text/markdown;q=0.4, text/html;q=0.5", "text/html"),
        ("text/markdown", "text/markdown"),
        ("Text/Markdown; charset=utf-8", "text/markdown"),
        ("text/html;q=0.5, text/markdown", "text/markdown"),
        ("text/html;q=0, */*", "text/markdown"),
        ("application/json, text/markdown;q=0.1", "text/markdown"),
    ] {
        let answer = board.with_header("accept", accept).get("/").await;

        assert_eq!(answer.status, 200, "{accept}");
        assert_eq!(answer.header("content-type").unwrap(), format!("{chosen}; charset=utf-8"));
        assert_eq!(answer.header("vary"), VARY, "{accept}");
    }
}

#[tokio::test]
async fn what_stands_in_a_quoted_parameter_is_no_preference_and_hides_none() {
    let board = TestBoard::core("").await;

    for accept in [
        r#"application/json;profile="a,text/html,b", text/markdown;q=0.1"#,
        r#"application/json;profile="a\",text/html,", text/markdown;q=0.1"#,
        r#"text/markdown;variant="a;q=0;b""#,
        r#"text/markdown;variant="é""#,
    ] {
        let answer =
            Answer::to(board.request(Method::GET, "/").header("accept", accept.as_bytes())).await;
        assert_eq!(answer.header("content-type"), Some("text/markdown; charset=utf-8"), "{accept}");
    }
}

#[tokio::test]
async fn the_markdown_is_the_guide_even_on_a_private_board() {
    let board = TestBoard::with("board.reads_need_key = true").await;

    let answer = board.with_header("accept", "text/markdown").get("/").await;

    assert_eq!(answer.status, 200);
    assert_eq!(answer.text(), board.get("/llms.txt").await.text());
}

#[tokio::test]
async fn a_type_that_is_not_offered_is_refused_in_the_envelope() {
    let board = TestBoard::start().await;

    for accept in ["application/json", "text/plain", "text/*;q=0", "*/*;q=0"] {
        let answer = board.with_header("accept", accept).get("/").await;

        assert!(answer.expect_error(406, "not_acceptable").contains("text/markdown"));
        assert_eq!(answer.header("vary"), VARY);
    }
}

#[tokio::test]
async fn the_user_agent_chooses_nothing() {
    let board = TestBoard::start().await;
    let plain = board.get("/").await;

    for name in ["curl/8.5.0", "GPTBot/1.2", "Mozilla/5.0 (X11; Linux x86_64)"] {
        assert_eq!(board.with_header("user-agent", name).get("/").await.text(), plain.text());
    }
}

#[tokio::test]
async fn pages_are_only_read() {
    let board = TestBoard::start().await;

    for path in ["/", "/web/agents", "/web/assets/site.css"] {
        for method in [Method::POST, Method::PUT, Method::DELETE, Method::OPTIONS] {
            let answer = board.send(method, path, json!({})).await;
            answer.expect_error(405, "method_not_allowed");
            assert_eq!(answer.header("allow"), Some("GET, HEAD"));
        }
        let head = Answer::to(board.request(Method::HEAD, path)).await;
        assert_eq!((head.status, head.text()), (200, ""));
    }
}

#[tokio::test]
async fn every_answer_from_the_root_says_what_it_varies_by() {
    let board = TestBoard::with(r#"limits.reads_per_client = "3/1h""#).await;

    let answers = [
        board.at_address("192.0.2.1").with_header("accept-encoding", "gzip").get("/").await,
        board.get("/?kind=rumour").await,
        board.with_key("wrong").get("/").await,
        board.with_header("host", "elsewhere.example").get("/").await,
        board.post("/", json!({})).await,
        board.get("/").await,
        board.with_header("accept", "text/markdown").get("/").await,
    ];

    assert_eq!(answers.each_ref().map(|answer| answer.status), [200, 400, 401, 403, 405, 429, 429]);
    assert_eq!(answers.each_ref().map(|answer| answer.header("vary")), [VARY; 7]);
    assert_eq!(answers[0].header("content-encoding"), Some("gzip"));
    answers[6].expect_error(429, "rate_limited");
}
