//! The `Host` and `Origin` checks, and a board under a public name.

use serde_json::json;

use crate::harness::{Folder, TestBoard};

const PUBLIC: &str =
    "server = { public_url = 'https://board.example.org', allowed_hosts = ['board.internal'] }";

#[tokio::test]
async fn the_board_answers_only_under_an_address_or_a_name_of_its_own() {
    let board = TestBoard::core(PUBLIC).await;

    for host in [
        "localhost",
        "LocalHost:8080",
        "192.0.2.1:80",
        "[::1]:8080",
        "board.example.org",
        "BOARD.example.org.:443",
        "board.internal",
    ] {
        let client = board.with_header("host", host);
        client.get("/api/messages").await.expect_ok();
        assert_eq!(client.rpc("/mcp", "ping", json!({})).await.json["result"], json!({}), "{host}");
    }
    for host in [
        "evil.example",
        "board.example.org.evil.example",
        "127.0.0.1.evil.example",
        "evil.example@localhost",
        "localhost:80<script>",
    ] {
        let client = board.with_header("host", host);
        for refusal in [client.get("/llms.txt").await, client.rpc("/mcp", "ping", json!({})).await]
        {
            assert!(refusal.expect_error(403, "forbidden").contains("server.allowed_hosts"));
        }
    }
}

#[tokio::test]
async fn an_allowed_host_works_however_it_is_written_or_is_refused_at_start() {
    let names =
        "['commons:8080', 'https://Chat.Example/', ' board.internal. ', 'bücher.example', '::1']";
    let board = TestBoard::core(&format!("server.allowed_hosts = {names}")).await;

    for host in
        ["commons:8080", "commons", "chat.example", "board.internal", "xn--bcher-kva.example"]
    {
        board.with_header("host", host).get("/api/messages").await.expect_ok();
    }
    for never in
        ["*", "*.example.org", ".example.org", "", "a, b", "a,b", "commons/api", "10.0.0.0/8"]
    {
        let folder = Folder::new(&format!("server.allowed_hosts = ['{never}']"));
        let refusal = folder.sources().load().unwrap_err().to_string();
        assert!(
            refusal.contains("server.allowed_hosts") && refusal.contains("such as"),
            "{refusal}"
        );
    }
}

#[tokio::test]
async fn a_page_on_another_site_cannot_use_mcp() {
    let board = TestBoard::core(PUBLIC).await;

    for (origin, status) in [
        (board.url().as_str(), 200),
        ("http://localhost:6274", 200),
        ("https://board.example.org", 200),
        ("https://evil.example", 403),
        ("https://board.example.org.evil.example", 403),
        ("http://192.0.2.1", 403),
        ("null", 403),
    ] {
        for route in ["/mcp", "/api/mcp"] {
            let answer = board.with_header("origin", origin).rpc(route, "ping", json!({})).await;
            assert_eq!(answer.status, status, "{origin}");
        }
    }
}

#[tokio::test]
async fn discovery_gives_the_public_url_whatever_name_was_asked_for() {
    let board = TestBoard::core(PUBLIC).await;

    for path in ["/.well-known/agent.json", "/llms.txt", "/api/quickstart"] {
        let answer = board.with_header("host", "board.internal").get(path).await;

        assert!(answer.text().contains("https://board.example.org/"), "{path}");
        assert!(!answer.text().contains("board.internal") && !answer.text().contains("127.0.0.1"));
    }
}
