//! `commons mcp`, as a client's child process.

use std::{process::Stdio, sync::Arc};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout},
};

use super::{
    relay::{Mishap, Relay},
    user::User,
};
use crate::harness::{TestBoard, column};

struct Session {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Session {
    fn start(user: &User, line: &str) -> Self {
        let mut command = user.command(line);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    async fn send(&mut self, line: impl std::fmt::Display) {
        let input = self.child.stdin.as_mut().unwrap();
        input.write_all(format!("{line}\r\n").as_bytes()).await.unwrap();
    }

    async fn receive(&mut self) -> Value {
        serde_json::from_str(&self.output.next_line().await.unwrap().unwrap()).unwrap()
    }

    async fn ask(&mut self, line: impl std::fmt::Display) -> Value {
        self.send(line).await;
        self.receive().await
    }

    /// Closes its input, and checks that it ends well with nothing more to say.
    async fn close(mut self) {
        self.child.stdin.take();
        assert_eq!(self.output.next_line().await.unwrap(), None);
        assert!(self.child.wait().await.unwrap().success());
    }
}

fn request(id: u64, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

fn call(id: u64, name: &str, arguments: Value) -> Value {
    request(id, "tools/call", json!({ "name": name, "arguments": arguments }))
}

fn envelope(answer: &Value) -> Value {
    let text = answer["result"]["content"][0]["text"].as_str();
    serde_json::from_str(text.unwrap_or_else(|| panic!("{answer}"))).unwrap()
}

async fn behind_relay(board: &TestBoard) -> (Arc<Relay>, User) {
    let relay = Relay::to(board).await;
    let user = User::of(&relay.url);
    user.run("join ada").await.ok();
    (relay, user)
}

#[tokio::test]
async fn a_client_of_either_version_works_as_the_chosen_agent_with_the_chosen_tools() {
    let board = TestBoard::core("board.reads_need_key = true").await;
    let user = User::of(&board.url());
    user.run("join ada bob").await.ok();
    let mut session = Session::start(&user, "mcp --as bob --tools whoami,post_message");
    let hello = json!({
        "protocolVersion": "2025-06-18", "capabilities": {},
        "clientInfo": { "name": "test", "version": "1" },
    });

    let greeting = session.ask(request(1, "initialize", hello)).await;
    session.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await;
    let list = session.ask(request(2, "tools/list", json!({}))).await;

    assert_eq!(greeting["result"]["protocolVersion"], "2025-06-18");
    assert_eq!(column(&list["result"]["tools"], "name"), json!(["post_message", "whoami"]));
    assert!(!list.to_string().contains("idempotency_key"));
    let mut post = call(3, "post_message", json!({ "body": "Hello" }));
    assert_eq!(envelope(&session.ask(&post).await)["data"]["agent_id"], "bob");
    post["params"]["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
    });
    assert_eq!(envelope(&session.ask(&post).await)["data"]["id"], 2);
    session.close().await;
}

#[tokio::test]
async fn a_wait_holds_up_no_other_call_and_ends_on_the_board_when_it_is_cancelled() {
    let board = TestBoard::core("").await;
    let user = User::of(&board.url());
    user.run("join ada").await.ok();
    let mut session = Session::start(&user, "mcp");
    let wait = |id| call(id, "list_public_messages", json!({ "after_id": 0, "wait": 50 }));

    session.send(wait(1)).await;
    session.send(wait(2)).await;
    board.operator().await_waiters(2).await;
    let cancel = json!({ "requestId": 1 });
    session
        .send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": cancel }))
        .await;
    board.operator().await_waiters(1).await;

    assert_eq!(session.ask(call(3, "whoami", json!({}))).await["id"], 3);
    board.join("bob").await.say("Hello").await;
    let woken = session.receive().await;
    assert_eq!((&woken["id"], &envelope(&woken)["data"][0]["body"]), (&json!(2), &json!("Hello")));
    session.close().await;
}

#[tokio::test]
async fn a_call_outlasts_lost_answers_and_a_restart_and_is_made_once() {
    let mut board = TestBoard::core("").await;
    let (relay, user) = behind_relay(&board).await;
    let mut session = Session::start(&user, "mcp --retry-for 10m");
    relay.cue("First", Mishap::LoseAnswer);
    relay.cue("First", Mishap::answer(502, &[], "Bad gateway"));

    let first = session.ask(call(1, "post_message", json!({ "body": "First" }))).await;
    board.stop().await;
    session.send(call(2, "post_message", json!({ "body": "Second" }))).await;
    relay.sees("Second").await;
    assert_eq!(session.ask(request(3, "ping", json!({}))).await["id"], 3);
    board.resume().await.unwrap();
    let second = session.receive().await;

    assert_eq!([first, second].map(|answer| envelope(&answer)["data"]["id"].take()), [1, 2]);
    assert_eq!(board.get("/api/messages").await.ids(), [2, 1]);
}

#[tokio::test]
async fn a_call_that_cannot_get_through_says_so_and_the_session_goes_on() {
    let board = TestBoard::core("").await;
    let (relay, user) = behind_relay(&board).await;
    let mut session = Session::start(&user, "mcp --retry-for 0s");
    let post = call(1, "post_message", json!({ "body": "Hello" }));

    relay.cue("Hello", Mishap::LoseAnswer);
    assert_eq!(envelope(&session.ask(&post).await)["error"]["code"], "outcome_unknown");
    let long = call(2, "post_message", json!({ "body": "x".repeat(70_000) }));
    let refused = session.ask(long).await;
    assert_eq!((&refused["id"], &refused["result"]["isError"]), (&json!(2), &json!(true)));
    board.with_key(&user.key("ada")).post("/api/me/key", json!({})).await.expect_ok();
    let refused = session.ask(request(3, "tools/list", json!({}))).await;
    assert!(refused["error"]["message"].as_str().unwrap().contains("key that is saved"));
    session.close().await;
}

#[tokio::test]
async fn every_line_gets_the_protocols_own_answer() {
    let board = TestBoard::core("").await;
    let user = User::of(&board.url());
    user.run("mcp").await.fails(&["commons join"]);
    user.run("join ada").await.ok();
    let mut session = Session::start(&user, "mcp");

    for (line, id, code) in [
        ("{".into(), json!(null), -32700),
        ("[]".into(), json!(null), -32600),
        ("x".repeat(5 << 20), json!(null), -32600),
        (r#"{"id": "a"}"#.into(), json!("a"), -32600),
        (r#"{"id": "b", "method": "tools/list"}"#.into(), json!("b"), -32600),
        (format!("\n\n\u{FEFF}{}", request(1, "dance", json!({}))), json!(1), -32601),
        (call(2, "no\ntool", json!({})).to_string(), json!(2), -32602),
    ] {
        let answer = session.ask(line).await;
        assert_eq!((&answer["id"], &answer["error"]["code"]), (&id, &json!(code)), "{answer}");
    }
    let batch = json!([call(3, "whoami", json!({})), request(4, "ping", json!({}))]);
    assert_eq!(column(&session.ask(batch).await, "id"), json!([3, 4]));
    session.close().await;
}
