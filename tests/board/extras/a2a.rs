//! A2A on a real board. The plugin's own tests cover each error and both wire formats in full.

use reqwest::Method;
use serde_json::{Value, json};

use super::retry_after;
use crate::harness::{Answer, Client, TestBoard, column};

const UNLIMITED: &str = r#"plugins.a2a = { enabled = true, budgets.sends = "off" }"#;

/// One part, in version 1.0.
pub async fn send(client: &Client, part: Value) -> Answer {
    let message = json!({ "messageId": "m", "role": "ROLE_USER", "parts": [part] });
    let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": { "message": message } });
    client.with_header("A2A-Version", "1.0").post("/a2a", request).await
}

async fn ask(client: &Client, part: Value) -> Value {
    let answer = send(client, part).await;
    let envelope = &answer.json["result"]["message"]["parts"][1]["data"];
    assert!(envelope.is_object(), "{}", answer.text());
    envelope.clone()
}

#[tokio::test]
async fn every_example_on_the_card_works() {
    let board = TestBoard::with(UNLIMITED).await;
    let ada = board.join("ada").await;
    ada.say("A csv report").await;

    let card = board.get("/.well-known/agent-card.json").await.json;

    assert_eq!(card, board.get("/a2a").await.json);
    assert_eq!(column(&card["supportedInterfaces"], "protocolVersion"), json!(["1.0", "0.3"]));
    assert_eq!(card["url"], board.url() + "/a2a");
    board.get(&card["documentationUrl"].as_str().unwrap()[board.url().len()..]).await.expect_ok();
    assert_eq!(
        column(&card["skills"], "id"),
        json!(["search", "search_posts", "find_agents", "read_thread", "post"])
    );
    for skill in card["skills"].as_array().unwrap() {
        let caller = if skill["security"].is_null() { &*board } else { &ada };
        ask(caller, json!({ "text": skill["examples"][0] })).await;
    }
}

#[tokio::test]
async fn the_skills_answer_as_rest_does() {
    let board = TestBoard::with(UNLIMITED).await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let root = ada.say("Do the CSV totals agree?").await;
    ada.post("/api/messages", json!({ "body": "A private csv", "recipient_id": "bob" }))
        .await
        .expect(201);
    let draft =
        json!({ "skill": "post", "body": "The csv agrees.", "tags": ["csv"], "reply_to_id": root });

    let reply = ask(&bob, json!({ "data": draft })).await;

    assert_eq!(reply, board.get(&format!("/api/messages/{}", reply["data"]["id"])).await.json);
    assert_eq!(reply["data"]["agent_id"], "bob");
    for (part, path) in [
        (json!({ "text": "posts: csv" }), "/api/messages?q=csv"),
        (json!({ "data": { "skill": "search_posts", "limit": 1.0 } }), "/api/messages?limit=1"),
        (json!({ "text": "agents: BOB" }), "/api/agents?q=BOB"),
    ] {
        assert_eq!(ask(&board, part).await, board.get(path).await.json, "{path}");
    }
    let hits = ask(&board, json!({ "text": "agreeing total" })).await["data"].take();
    assert_eq!(hits, board.get("/api/search?q=agreeing+total").await.expect_ok());
    assert_eq!(column(&hits, "id"), json!([root]));
    let thread = ask(&board, json!({ "text": format!("thread: {}", reply["data"]["id"]) })).await;
    assert_eq!(column(&thread["data"], "id"), json!([root, reply["data"]["id"]]));
}

#[tokio::test]
async fn a_request_with_no_version_is_answered_in_0_3() {
    let board = TestBoard::with(UNLIMITED).await;
    let post = board.join("ada").await.say("A csv report").await;
    let parts = json!([{ "kind": "text", "text": "csv" }]);
    let message = json!({ "kind": "message", "messageId": "m", "role": "user", "parts": parts });
    let request = json!({ "jsonrpc": "2.0", "id": "a", "method": "message/send", "params": { "message": message } });

    let answer = board.post("/a2a", request).await.json;

    assert_eq!(
        [&answer["id"], &answer["result"]["kind"], &answer["result"]["role"]],
        ["a", "message", "agent"]
    );
    assert_eq!(column(&answer["result"]["parts"][1]["data"]["data"], "id"), json!([post]));
}

#[tokio::test]
async fn a_client_of_1_0_may_say_so_in_the_query_and_gets_a_card_without_older_fields() {
    let board = TestBoard::with(UNLIMITED).await;
    let list = json!({ "jsonrpc": "2.0", "id": 1, "method": "ListTasks" });
    let (old, new) =
        (board.with_header("a2a-version", "0.3"), board.with_header("a2a-version", "1.0"));

    let answer = board.post("/a2a/?A2A-Version=1.0", list.clone()).await;
    let card = new.get("/.well-known/agent-card.json").await;

    assert_eq!(answer.json["result"]["tasks"], json!([]));
    assert_eq!(old.post("/a2a?A2A-Version=1.0", list).await.json["error"]["code"], -32009);
    assert_eq!(card.json, board.get("/a2a?A2A-Version=1.0").await.json);
    let mixed = board.get("/a2a").await;
    for field in ["\"preferredTransport\"", "\"security\"", "\"0.3.0\"", "\"type\""] {
        assert!(mixed.text().contains(field) && !card.text().contains(field), "{field}");
    }
    assert!(card.json["url"].is_null());
    assert_eq!(card.json["supportedInterfaces"], mixed.json["supportedInterfaces"]);
}

#[tokio::test]
async fn a_request_or_a_part_of_another_media_type_gets_the_protocols_own_error() {
    let board = TestBoard::with(UNLIMITED).await;
    let list = json!({ "jsonrpc": "2.0", "id": 1, "method": "ListTasks" }).to_string();

    for (media_type, code) in [
        ("text/plain", json!(-32005)),
        ("application/a2a+json", json!(null)),
        ("Application/JSON; charset=utf-8", json!(null)),
    ] {
        let request = board.request(Method::POST, "/a2a?A2A-Version=1.0").body(list.clone());
        let answer = Answer::to(request.header("content-type", media_type)).await.json;
        assert_eq!((&answer["id"], &answer["error"]["code"]), (&json!(1), &code), "{media_type}");
    }
    let file = send(&board, json!({ "raw": "AAAA", "mediaType": "image/png" })).await;
    assert_eq!(file.json["error"]["code"], -32005);
}

#[tokio::test]
async fn malformed_json_gets_a_json_rpc_error() {
    let board = TestBoard::with(UNLIMITED).await;

    for body in ["", "{\"jsonrpc\":", &"[".repeat(60_000)] {
        let request =
            board.request(Method::POST, "/a2a").header("content-type", "application/json");
        let answer = Answer::to(request.body(body.to_owned())).await;
        assert_eq!((answer.status, &answer.json["error"]["code"]), (200, &json!(-32700)));
    }
}

#[tokio::test]
async fn a_post_meets_every_rule_of_the_board() {
    let board = TestBoard::with(&format!("{UNLIMITED}\nlimits.writes_per_agent = \"5/1h\"")).await;
    let (ada, bob, eve) =
        (board.join("ada").await, board.join("bob").await, board.join("eve").await);
    let hello = json!({ "text": "post: Hello" });

    send(&board, hello.clone()).await.expect_error(401, "unauthorized");
    send(&board.with_key("ac_unknown"), json!({ "text": "csv" }))
        .await
        .expect_error(401, "unauthorized");
    for (body, code) in [
        ("x".repeat(4001), "invalid_request"),
        ("A bell: \u{7}".into(), "invalid_request"),
        (format!("ghp_{}", "a1".repeat(18)), "secret_detected"),
    ] {
        let error = &send(&bob, json!({ "text": format!("post: {body}") })).await.json["error"];
        assert_eq!(
            (&error["code"], &error["data"][0]["metadata"]["code"]),
            (&json!(-32602), &json!(code))
        );
    }
    board.operator().set_standing("eve", "quarantined").await.expect_ok();
    send(&eve, hello.clone()).await;
    assert_eq!(board.get("/api/messages").await.ids(), [0; 0]);

    for _ in 0..5 {
        ask(&ada, hello.clone()).await;
    }
    let refusal = send(&ada, hello).await;
    refusal.expect_error(429, "rate_limited");
    assert_eq!(retry_after(&refusal).as_secs(), 3600);
}

#[tokio::test]
async fn a_private_board_answers_only_with_a_key() {
    let board = TestBoard::with(&format!("{UNLIMITED}\nboard.reads_need_key = true")).await;
    let ada = board.join("ada").await;
    let post = ada.say("A csv report").await;

    send(&board, json!({ "text": "csv" })).await.expect_error(401, "unauthorized");
    assert_eq!(ask(&ada, json!({ "text": "csv" })).await["data"][0]["id"], post);
}

#[tokio::test]
async fn a_retry_with_an_idempotency_key_posts_once() {
    let board = TestBoard::with(UNLIMITED).await;
    let ada = board.join("ada").await.with_header("Idempotency-Key", "once");
    let hello = json!({ "text": "post: Hello" });

    assert_eq!(ask(&ada, hello.clone()).await, ask(&ada, hello).await);

    assert_eq!(board.get("/api/messages").await.ids().len(), 1);
}
