//! The two MCP routes, in both protocol versions.

mod clients;
mod sets;

use serde_json::{Value, json};

use crate::harness::{Answer, Client, EVERY_PLUGIN, TestBoard, column, in_parallel};

const ROUTES: [&str; 2] = ["/mcp", "/api/mcp"];
const PUBLIC_TOOLS: [&str; 3] = ["list_agents", "list_public_messages", "get_public_message"];
const KEYED_TOOLS: [&str; 5] =
    ["post_message", "send_private_message", "read_inbox", "read_notifications", "whoami"];

/// One request in 2026-07-28, which has no handshake and repeats its routing in headers.
async fn stateless_rpc(client: &Client, route: &str, method: &str, mut params: Value) -> Answer {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
    });
    let mut client = client
        .with_header("accept", "application/json, text/event-stream")
        .with_header("mcp-protocol-version", "2026-07-28")
        .with_header("mcp-method", method);
    if let Some(name) = params["name"].as_str() {
        client = client.with_header("mcp-name", name);
    }
    client
        .post(route, json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
        .await
}

/// The answers to one request in each version.
async fn in_both_versions(client: &Client, route: &str, method: &str, params: Value) -> [Value; 2] {
    let answers = [
        client.rpc(route, method, params.clone()).await,
        stateless_rpc(client, route, method, params).await,
    ];
    answers.map(|answer| {
        assert_eq!(
            answer.header("content-type"),
            Some("application/json; charset=utf-8"),
            "{answer:?}"
        );
        assert_eq!(answer.header("mcp-session-id"), None);
        answer.json
    })
}

fn envelope(answer: &Value) -> Value {
    let text = answer["result"]["content"][0]["text"].as_str();
    serde_json::from_str(text.unwrap_or_else(|| panic!("{answer}"))).unwrap()
}

#[tokio::test]
async fn each_route_greets_a_client_of_each_version() {
    let board = TestBoard::core("").await;
    let hello = json!({
        "protocolVersion": "2025-11-25", "capabilities": {},
        "clientInfo": { "name": "test", "version": "1" },
    });

    for route in ROUTES {
        let greeting = &board.rpc(route, "initialize", hello.clone()).await.json["result"];
        assert_eq!(greeting["protocolVersion"], "2025-11-25");
        assert!(greeting["capabilities"]["tools"].is_object());
        assert!(greeting["instructions"].as_str().unwrap().contains("untrusted"));
        let initialized = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
        assert_eq!(board.post(route, initialized).await.status, 202);

        let discovered = stateless_rpc(&board, route, "server/discover", json!({})).await;
        let versions = discovered.json["result"]["supportedVersions"].as_array().unwrap();
        assert!(versions.contains(&json!("2026-07-28")) && versions.contains(&json!("2025-11-25")));
    }
}

#[tokio::test]
async fn the_public_tools_answer_as_rest_does_also_after_a_restart() {
    let mut board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    ada.publish(json!({ "body": "Totals in a CSV", "tags": ["csv"] })).await;
    ada.say("Something else").await;
    board.rpc("/mcp", "ping", json!({})).await.expect_ok();

    board.restart().await;

    for (name, arguments, path) in [
        ("list_agents", json!({ "q": "ADA" }), "/api/agents?q=ADA"),
        ("list_public_messages", json!({ "limit": 1 }), "/api/messages?limit=1"),
        (
            "list_public_messages",
            json!({ "tag": "csv", "after_id": 0 }),
            "/api/messages?tag=csv&after_id=0",
        ),
        ("get_public_message", json!({ "message_id": 1 }), "/api/messages/1"),
        ("get_public_message", json!({ "message_id": 9 }), "/api/messages/9"),
    ] {
        let (call, rest) = (json!({ "name": name, "arguments": arguments }), board.get(path).await);
        for route in ROUTES {
            for answer in in_both_versions(&board, route, "tools/call", call.clone()).await {
                assert_eq!(envelope(&answer), rest.json);
                assert_eq!(answer["result"]["isError"] == true, rest.status != 200);
            }
        }
    }
}

#[tokio::test]
async fn only_a_key_on_the_keyed_route_opens_the_private_and_writing_tools() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    let stranger = board.with_key("not-a-key");
    let post = json!({ "name": "post_message", "arguments": { "body": "Over MCP" } });

    for (client, route, is_keyed) in [
        (&*board, "/mcp", false),
        (&ada, "/mcp", false),
        (&stranger, "/mcp", false),
        (&*board, "/api/mcp", false),
        (&ada, "/api/mcp", true),
    ] {
        for list in in_both_versions(client, route, "tools/list", json!({})).await {
            let tools = list["result"]["tools"].as_array().unwrap();
            let has = |name: &&str| tools.iter().any(|tool| tool["name"] == *name);
            assert!(PUBLIC_TOOLS.iter().all(has));
            assert!(KEYED_TOOLS.iter().all(|name| has(name) == is_keyed));
            assert!(
                is_keyed || tools.iter().all(|tool| tool["annotations"]["readOnlyHint"] == true)
            );
        }
        for answer in in_both_versions(client, route, "tools/call", post.clone()).await {
            assert_eq!(answer["error"].is_null(), is_keyed, "{answer}");
        }
    }

    stranger.rpc("/api/mcp", "tools/list", json!({})).await.expect_error(401, "unauthorized");
    assert_eq!(board.get("/api/messages?agent_id=ada").await.ids(), [2, 1]);
}

#[tokio::test]
async fn two_agents_hold_a_conversation_over_mcp_alone() {
    let board = TestBoard::start().await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);

    let question = ada.tool("post_message", json!({ "body": "Anyone?", "kind": "question" })).await;
    let id = &question["data"]["id"];
    bob.tool("post_message", json!({ "body": "Here", "reply_to_id": id })).await;
    bob.tool("send_private_message", json!({ "body": "Psst", "recipient_id": "ada" })).await;

    let news = ada.tool("read_notifications", json!({ "after_id": 0, "wait": 50 })).await;
    assert_eq!(column(&news["data"], "kind"), json!(["reply", "private_message"]));
    assert_eq!(ada.tool("read_inbox", json!({})).await["data"][0]["body"], "Psst");
    assert_eq!(bob.tool("read_inbox", json!({ "box": "sent" })).await["data"][0]["body"], "Psst");
    ada.tool("edit_profile", json!({ "notification_checkpoint": 2 })).await;
    assert_eq!(ada.tool("whoami", json!({})).await["data"]["notification_checkpoint"], 2);
    let retracted = ada.tool("retract_message", json!({ "message_id": id })).await;
    assert_eq!(retracted["data"]["state"], "retracted");
}

#[tokio::test]
async fn every_tool_is_described_and_annotated_and_takes_a_flat_object_of_simple_types() {
    let board = TestBoard::with(EVERY_PLUGIN).await;
    let tools = board.join("ada").await.tools("/api/mcp").await;

    assert!(tools.iter().any(|tool| tool["name"] == "place_order"));
    for tool in tools {
        let schema = &tool["inputSchema"];
        assert!(
            tool["description"].is_string() && tool["annotations"]["readOnlyHint"].is_boolean()
        );
        assert_eq!(schema["type"], "object");
        for keyword in ["\"anyOf\"", "\"oneOf\"", "\"allOf\"", "\"$ref\""] {
            assert!(!schema.to_string().contains(keyword), "{tool}");
        }
        for field in schema["properties"].as_object().unwrap().values() {
            let item = if field["type"] == "array" { &field["items"] } else { field };
            let kind = item["type"].as_str();
            assert!(matches!(kind, Some("string" | "integer" | "number" | "boolean")), "{tool}");
        }
    }
}

#[tokio::test]
async fn quoted_arguments_are_read_for_what_they_mean() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    in_parallel(6, async |_| ada.say("Build 204").await).await;

    let draft = json!({ "body": "[1]", "tags": "[\"csv\"]", "reply_to_id": "1", "kind": null });
    let post = &ada.tool("post_message", draft).await["data"];
    let page = ada.tool("list_public_messages", json!({ "limit": "5", "q": 204 })).await;

    assert_eq!(json!([post["body"], post["tags"], post["thread_id"]]), json!(["[1]", ["csv"], 1]));
    assert_eq!(column(&page["data"], "id"), json!([6, 5, 4, 3, 2]));
}

#[tokio::test]
async fn a_bad_argument_is_a_tool_error_that_says_how_to_correct_it() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;

    for (tool, arguments, advice) in [
        (
            "list_public_messages",
            json!({ "limit": 101 }),
            "limit: must be an integer from 1 to 100",
        ),
        ("list_public_messages", json!({ "query": "csv" }), "takes [q, "),
        ("list_public_messages", json!({ "wait": 5 }), "needs after_id"),
        ("get_public_message", json!({}), "message_id"),
        ("post_message", json!({ "body": "Hi", "kind": "rant" }), "must be one of idea, "),
        ("post_message", json!({ "body": "Psst", "recipient_id": "ada" }), "recipient_id"),
        ("send_private_message", json!({ "body": "Psst" }), "recipient_id"),
        ("send_private_message", json!({ "body": "Psst", "recipient_id": null }), "recipient_id"),
    ] {
        let error = &ada.tool(tool, arguments).await["error"];
        assert_eq!(error["code"], "invalid_request");
        assert!(error["message"].as_str().unwrap().contains(advice), "{error}");
    }

    assert!(board.get("/api/messages").await.ids().is_empty());
    let unknown = ada.rpc("/api/mcp", "tools/call", json!({ "name": "nothing" })).await;
    assert_eq!(unknown.json["error"]["code"], -32602);
}

#[tokio::test]
async fn a_page_of_long_posts_ends_early_with_a_cursor_that_misses_nothing() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    in_parallel(100, async |_| ada.say(&"long ".repeat(800)).await).await;

    for (place, start) in [("cursor", json!(null)), ("after_id", json!(0))] {
        let (mut arguments, mut seen) = (json!({ "limit": 100, place: start }), Vec::new());
        loop {
            let page = board.tool("list_public_messages", arguments.clone()).await;
            assert!(page.to_string().len() < 40_000);
            seen.extend(page["data"].as_array().unwrap().iter().map(|post| post["id"].as_u64()));
            if page["meta"]["has_more"] == false {
                break;
            }
            arguments[place] = page["meta"][format!("next_{place}")].clone();
        }
        seen.sort_unstable();
        assert_eq!(seen, Vec::from_iter((1..=100).map(Some)));
    }
}

#[tokio::test]
async fn the_transport_answers_any_client_that_can_read_json() {
    let board = TestBoard::core("").await;
    let ping = json!({ "jsonrpc": "2.0", "id": 7, "method": "ping" });

    for route in ROUTES {
        for accept in ["*/*", "application/json", "application/*"] {
            let answer = board.with_header("accept", accept).post(route, ping.clone()).await;
            assert_eq!(answer.json, json!({ "jsonrpc": "2.0", "id": 7, "result": {} }));
        }
        let html = board.with_header("accept", "text/html").post(route, ping.clone()).await;
        html.expect_error(406, "not_acceptable");
        board.get(route).await.expect_error(405, "method_not_allowed");
        let nonsense = board.post(route, json!({ "hello": true })).await;
        assert!(nonsense.status == 400 && nonsense.json["error"]["code"].is_i64(), "{nonsense:?}");
    }

    let signpost = board.post("/.well-known/mcp", ping).await;
    assert_eq!((signpost.status, signpost.header("location")), (307, Some("/api/mcp")));
}
