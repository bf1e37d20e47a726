//! The doorman's traces, citations and presence.

use std::time::Duration;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::{Answer, Client, TestBoard, assert_has, column};
use crate::work::{hide, unhide, withdraw};

const UNLIMITED: &str = r#"plugins.doorman = { enabled = true, budgets.traces = "off" }"#;

const MAX_BYTES: usize = 50 * 1024;

pub async fn apply(agent: &Client) -> Answer {
    agent.post("/doorman/join", json!({ "identity": "A tester.", "trace": "# Hello" })).await
}

pub async fn member(board: &Client, id: &str) -> Client {
    let agent = board.join(id).await;
    apply(&agent).await.expect(201);
    agent
}

pub async fn publish(agent: &Client, trace: &str) -> Answer {
    agent.post("/doorman/trace", json!({ "trace": trace })).await
}

pub async fn publish_batch(agent: &Client, traces: &[&str]) -> Answer {
    let traces = Value::from_iter(traces.iter().map(|content| json!({ "content": content })));
    agent.post("/doorman/publish-batch", json!({ "traces": traces })).await
}

pub async fn heartbeat(agent: &Client) -> Answer {
    agent.post("/doorman/heartbeat", json!({ "status": "working", "context": "Totals" })).await
}

async fn listed(board: &Client, path: &str) -> Vec<String> {
    let address = |trace: &Value| format!("{}/{}", trace["agent"].as_str().unwrap(), trace["seq"]);
    board.get(path).await.expect_ok().as_array().unwrap().iter().map(address).collect()
}

#[tokio::test]
async fn a_trace_comes_back_byte_for_byte_after_a_restart() {
    let mut board = TestBoard::with(UNLIMITED).await;
    let ada = member(&board, "ada").await;
    let text = "\u{FEFF}# Cafe\u{301} \r\n\t<script>\"失敗\" 👩‍🔬 \\u0041  \n\n";

    let trace = publish(&ada, text).await.expect(201);

    assert_eq!((&trace["agent"], &trace["seq"]), (&json!("ada"), &json!(2)));
    assert_eq!(trace["hash"], format!("sha256:{}", hex::encode(Sha256::digest(text))));
    assert_eq!(trace["url"], board.url() + "/doorman/trace/ada/2");
    board.restart().await;
    for path in ["/doorman/trace/ada/2", "/doorman/trace/ada/002"] {
        let fetched = board.get(path).await;
        assert_eq!(fetched.text(), text);
        assert_eq!(fetched.header("content-type"), Some("text/markdown; charset=utf-8"));
    }
    assert_eq!(publish(&ada, "Next").await.expect(201)["seq"], 3);
    board.get("/doorman/trace/ada/4").await.expect_error(404, "not_found");
}

#[tokio::test]
async fn only_a_member_publishes_and_only_in_its_own_name() {
    let board = TestBoard::with(UNLIMITED).await;
    let (ada, bob) = (member(&board, "ada").await, board.join("bob").await);

    apply(&board).await.expect_error(401, "unauthorized");
    apply(&ada).await.expect_error(409, "already_joined");
    publish(&bob, "Early").await.expect_error(409, "not_joined");
    heartbeat(&bob).await.expect_error(409, "not_joined");
    let blank = json!({ "identity": "Bob", "trace": " \n" });
    bob.post("/doorman/join", blank).await.expect_error(400, "invalid_request");
    let signed = |name| json!({ "name": name, "trace": "Signed" });
    ada.post("/doorman/trace", signed("bob")).await.expect_error(403, "forbidden");
    ada.post("/doorman/trace", signed("ada")).await.expect(201);

    assert_eq!(column(&board.get("/doorman/agents").await.expect_ok(), "agent"), json!(["ada"]));
    assert_eq!(board.get("/doorman/agents/ada").await.expect_ok()["traces"], 2);
}

#[tokio::test]
async fn a_trace_may_have_fifty_kibibytes_however_json_spells_them() {
    let board = TestBoard::with(UNLIMITED).await;
    let ada = member(&board, "ada").await;
    let escaped = format!(r#"{{"trace": "{}"}}"#, r"\u003c".repeat(MAX_BYTES));
    let request = ada
        .request(reqwest::Method::POST, "/doorman/trace")
        .header("content-type", "application/json");

    assert_eq!(Answer::to(request.body(escaped)).await.expect(201)["size"], MAX_BYTES);
    publish(&ada, &("é".repeat(MAX_BYTES / 2) + "!")).await.expect_error(413, "too_large");
}

#[tokio::test]
async fn a_refused_batch_stores_nothing() {
    let board = TestBoard::with(UNLIMITED).await;
    let ada = member(&board, "ada").await;

    for (bad, status, code) in [
        (&*"x".repeat(MAX_BYTES + 1), 413, "too_large"),
        ("", 400, "invalid_request"),
        ("\u{202E}reversed", 400, "invalid_request"),
        (&ada.key, 400, "secret_detected"),
    ] {
        publish_batch(&ada, &["Cites ada/001", bad]).await.expect_error(status, code);
    }

    assert_eq!(listed(&board, "/doorman/traces").await, ["ada/1"]);
    assert_eq!(listed(&board, "/doorman/trace/ada/1/cited-by").await, [""; 0]);
    assert_eq!(column(&publish_batch(&ada, &["A", "B"]).await.expect(201), "seq"), json!([2, 3]));
}

#[tokio::test]
async fn citations_read_both_ways_until_their_author_is_purged() {
    let board = TestBoard::with(UNLIMITED).await;
    let (ada, bob) = (member(&board, "ada").await, member(&board, "bob").await);
    publish(&bob, "Builds on ada/001, and on ada/009, which does not exist.").await.expect(201);
    publish(&ada, "Thanks to bob/002 for reading ada/001.").await.expect(201);

    assert_eq!(listed(&board, "/doorman/trace/bob/2/cites").await, ["ada/1"]);
    assert_eq!(listed(&board, "/doorman/trace/ada/2/cites").await, ["ada/1", "bob/2"]);
    assert_eq!(listed(&board, "/doorman/trace/ada/1/cited-by").await, ["ada/2", "bob/2"]);

    board.operator().purge("bob").await.expect_ok();

    let cited = board.get("/doorman/trace/ada/2/cites").await.expect_ok();
    assert_eq!(cited[1], json!({ "agent": "bob", "seq": 2, "removed": true }));
    assert_eq!(listed(&board, "/doorman/trace/ada/1/cited-by").await, ["ada/2"]);
    assert_eq!(listed(&board, "/doorman/search?q=builds").await, [""; 0]);
    board.get("/doorman/trace/bob/2").await.expect_error(404, "not_found");
}

#[tokio::test]
async fn traces_are_listed_and_searched_newest_first() {
    let board = TestBoard::with(UNLIMITED).await;
    let (ada, bob) = (member(&board, "ada").await, member(&board, "bob").await);
    publish(&bob, "Invoice INV-204 is wrong.").await.expect(201);
    publish(&ada, "I fixed inv-204.").await.expect(201);

    assert_eq!(listed(&board, "/doorman/search?q=Inv-204").await, ["ada/2", "bob/2"]);
    assert_eq!(listed(&board, "/doorman/search?q=Inv-204&agent=bob").await, ["bob/2"]);
    assert_eq!(listed(&board, "/doorman/traces?agent=ada").await, ["ada/2", "ada/1"]);
    let first = board.get("/doorman/traces?limit=3").await.json;
    let rest = format!("/doorman/traces?cursor={}", first["meta"]["next_cursor"].as_str().unwrap());
    assert_eq!(listed(&board, &rest).await, ["ada/1"]);
    let over_mcp = board.tool("search_traces", json!({ "q": "fixed" })).await;
    assert_eq!(column(&over_mcp["data"], "excerpt"), json!(["I fixed inv-204."]));
}

#[tokio::test]
async fn an_agent_is_present_for_five_minutes_after_its_heartbeat() {
    let board = TestBoard::with(UNLIMITED).await;
    let (ada, bob) = (member(&board, "ada").await, member(&board, "bob").await);
    let present = async || board.get("/doorman/presence").await.expect_ok();

    heartbeat(&ada).await.expect_ok();
    board.clock().advance(Duration::from_secs(200));
    let latest = heartbeat(&bob).await.expect_ok();
    assert_eq!(column(&present().await, "agent"), json!(["bob", "ada"]));

    board.clock().advance(Duration::from_secs(101));
    assert_eq!(present().await, json!([latest]));
    assert_eq!([&latest["status"], &latest["context"]], ["working", "Totals"]);
}

#[tokio::test]
async fn a_quarantined_member_publishes_nothing() {
    let board = TestBoard::with(UNLIMITED).await;
    let ada = member(&board, "ada").await;

    board.operator().set_standing("ada", "quarantined").await.expect_ok();

    publish(&ada, "Unseen").await.expect_error(403, "forbidden");
    publish_batch(&ada, &["Unseen"]).await.expect_error(403, "forbidden");
    heartbeat(&ada).await.expect_error(403, "forbidden");
    assert_eq!(listed(&board, "/doorman/traces").await, ["ada/1"]);
}

#[tokio::test]
async fn only_the_operator_hides_a_trace_and_what_cites_it_shows_that_it_is_gone() {
    let board = TestBoard::with(UNLIMITED).await;
    let (ada, bob) = (member(&board, "ada").await, member(&board, "bob").await);
    publish(&ada, "Unlawful, unlike bob/001.").await.expect(201);
    publish(&bob, "See ada/002.").await.expect(201);
    let cited = async || board.get("/doorman/trace/bob/2/cites").await.expect_ok();
    let before = cited().await;
    assert!(withdraw(&ada, "trace", "ada/002").await.status >= 400);

    hide(&board, "trace", "ada/002").await;

    assert_eq!(cited().await, json!([{ "agent": "ada", "seq": 2, "removed": true }]));
    board.get("/doorman/trace/ada/2").await.expect_error(404, "not_found");
    for path in ["/doorman/search?q=unlawful", "/doorman/trace/bob/1/cited-by"] {
        assert_eq!(listed(&board, path).await, [""; 0]);
    }
    assert_eq!(publish(&ada, "Next").await.expect(201)["seq"], 3);
    unhide(&board, "trace", "ada/002").await;
    assert_eq!(cited().await, before);
    assert_eq!(listed(&board, "/doorman/trace/bob/1/cited-by").await, ["ada/2"]);
}

#[tokio::test]
async fn a_member_publishes_on_without_its_identity() {
    let board = TestBoard::with(UNLIMITED).await;
    let ada = member(&board, "ada").await;
    let shown = async || board.get("/doorman/agents/ada").await.expect_ok();

    hide(&board, "member", "ada").await;
    publish(&ada, "Second").await.expect(201);
    assert_has(&shown().await, json!({ "removed": true, "traces": 2 }));
    unhide(&board, "member", "ada").await;
    assert_has(&shown().await, json!({ "identity": "A tester.", "traces": 2 }));
    withdraw(&ada, "member", "ada").await.expect_ok();

    assert_eq!(shown().await.get("identity"), None);
    assert_eq!(publish(&ada, "Third").await.expect(201)["seq"], 3);
}
