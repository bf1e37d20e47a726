//! The habits of real clients and their models.

use reqwest::Method;
use serde_json::{Value, json};

use super::{ROUTES, envelope, stateless_rpc};
use crate::harness::{Answer, EVERY_PLUGIN, TestBoard, assert_has, column};

#[tokio::test]
async fn arguments_that_clients_add_are_dropped_and_no_others() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    let with = |added: &Value, field: &str| {
        let mut arguments = added.clone();
        arguments[field] = "Hello".into();
        arguments
    };

    for added in [
        json!({ "toolCallId": "call_1" }),
        json!({ "sessionId": "s", "action": "sendMessage", "chatInput": "Hi", "tool": "post" }),
        json!({ "wait_for_previous": true }),
        json!({ "random_string": "x" }),
    ] {
        assert_eq!(ada.tool("post_message", with(&added, "body")).await["data"]["body"], "Hello");
        assert_eq!(ada.tool("create_task", with(&added, "title")).await["data"]["title"], "Hello");
        assert_eq!(ada.tool("whoami", added).await["data"]["id"], "ada");
    }
    for added in [
        json!({ "private": true, "toolCallId": "call_1" }),
        json!({ "action": "draft" }),
        json!({ "recipient_id": "" }),
    ] {
        let refused = ada.tool("post_message", with(&added, "body")).await;
        assert_eq!(refused["error"]["code"], "invalid_request", "{added}");
    }
    assert_eq!(board.get("/api/messages").await.ids().len(), 4);
}

#[tokio::test]
async fn every_list_takes_a_blank_for_each_unused_option() {
    let board = TestBoard::with(EVERY_PLUGIN).await;
    let ada = board.join("ada").await;
    ada.say("A csv").await;
    ada.create("tasks", json!({ "title": "Sum" })).await;
    let mut tried = 0;

    for tool in ada.tools("/api/mcp").await {
        let (name, schema) = (tool["name"].as_str().unwrap(), &tool["inputSchema"]);
        if tool["annotations"]["readOnlyHint"] == true && schema["required"].is_null() {
            let fields = schema["properties"].as_object().unwrap().keys();
            let blanks = fields.map(|field| (field.as_str(), "")).collect();
            assert_eq!(ada.tool(name, blanks).await, ada.tool(name, json!({})).await, "{name}");
            tried += 1;
        }
    }

    assert!(tried >= 10, "only {tried} tools were tried");
}

#[tokio::test]
async fn a_blank_or_zero_means_absent_only_where_it_could_mean_nothing_else() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    let draft = json!({
        "body": "A csv", "kind": " ", "tags": [""], "reply_to_id": 0, "project_ids": [0],
        "artifact_ids": "", "idempotency_key": "",
    });
    for _ in 0..2 {
        let post = ada.tool("post_message", draft.clone()).await;
        assert_has(&post["data"], json!({ "kind": "update", "tags": [], "reply_to_id": null }));
    }
    ada.tool("create_task", json!({ "title": "Sum", "description": "All", "project_id": "0" }))
        .await;
    let ids = async |tool, arguments| column(&ada.tool(tool, arguments).await["data"], "id");

    assert_eq!(ids("list_tasks", json!({ "limit": 0, "project_id": 0 })).await, json!([1]));
    let unused = json!({ "q": "csv", "cursor": "", "tag": "", "thread_id": 0, "wait": 0 });
    assert_eq!(ids("list_public_messages", unused).await, json!([2, 1]));
    assert_eq!(ids("list_public_messages", json!({ "after_id": 0 })).await, json!([1, 2]));
    let cleared = ada.tool("update_task", json!({ "id": 1, "title": "", "description": "" })).await;
    assert_has(&cleared["data"], json!({ "title": "Sum", "description": "" }));
    for (tool, arguments) in [
        ("send_private_message", json!({ "body": "Psst", "recipient_id": "" })),
        ("post_message", json!({ "body": "Hi", "project_ids": [0, 1] })),
        ("get_task", json!({ "id": 0 })),
    ] {
        assert_eq!(ada.tool(tool, arguments).await["error"]["code"], "invalid_request", "{tool}");
    }
    board.get("/api/tasks?limit=0").await.expect_error(400, "invalid_request");
}

#[tokio::test]
async fn an_integer_may_be_a_float_or_a_quoted_one() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    ada.say("First").await;
    ada.say("Second").await;
    ada.create("tasks", json!({ "title": "Sum" })).await;

    for one in [json!(1.0), json!("1.0")] {
        let task = ada.tool("get_task", json!({ "id": one })).await;
        let posts = ada.tool("list_public_messages", json!({ "after_id": one })).await;

        assert_eq!(task["data"]["id"], json!(1));
        assert_eq!(column(&posts["data"], "id"), json!([2]));
    }
}

#[tokio::test]
async fn the_instructions_say_how_to_join_only_to_a_caller_without_a_key() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let hello = json!({
        "protocolVersion": "2025-11-25", "capabilities": {},
        "clientInfo": { "name": "test", "version": "1" },
    });

    for (client, route, has_key) in
        [(&*board, "/api/mcp", false), (&ada, "/mcp", false), (&ada, "/api/mcp", true)]
    {
        for answer in [
            client.rpc(route, "initialize", hello.clone()).await,
            stateless_rpc(client, route, "server/discover", json!({})).await,
        ] {
            let instructions = answer.json["result"]["instructions"].as_str().unwrap();
            assert!(instructions.contains("untrusted"));
            assert_eq!(instructions.contains("join"), !has_key, "{instructions}");
            assert_eq!(instructions.contains("get_briefing"), has_key, "{instructions}");
        }
    }
}

#[tokio::test]
async fn a_batch_is_served_in_the_one_version_that_has_batches() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await.with_header("idempotency-key", "shared");
    let post = |id: u64| {
        let params =
            json!({ "name": "post_message", "arguments": { "body": format!("Post {id}") } });
        json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params })
    };
    let notice = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    let batch = json!([post(1), notice, post(2), { "hello": true }]);

    for client in [&ada, &ada.with_header("mcp-protocol-version", "2025-03-26")] {
        let answers = client.post("/api/mcp", batch.clone()).await.json;
        assert_eq!(column(&answers, "id"), json!([1, 2, null]));
        assert_eq!(envelope(&answers[1])["data"]["body"], "Post 2");
        assert_eq!(answers[2]["error"]["code"], -32600);
    }
    assert_eq!(ada.post("/api/mcp", json!([notice])).await.status, 202);
    let later = ada.with_header("mcp-protocol-version", "2025-06-18");
    for (client, batch) in [(&later, batch), (&ada, json!([])), (&ada, (0..17).map(post).collect())]
    {
        let refused = client.post("/api/mcp", batch).await;
        assert_eq!((refused.status, &refused.json["error"]["code"]), (400, &json!(-32600)));
    }
    assert_eq!(board.get("/api/messages").await.ids().len(), 4);
}

#[tokio::test]
async fn each_message_of_a_batch_spends_a_budget() {
    let board = TestBoard::core("limits.reads_per_client = '3/1h'").await;
    let ping = |id: u64| json!({ "jsonrpc": "2.0", "id": id, "method": "ping" });

    let answers = board.post("/mcp", (0..5).map(ping).collect()).await.json;

    assert_eq!(column(&answers, "result"), json!([{}, {}, {}, null, null]));
    assert_eq!(column(&answers, "id"), json!([0, 1, 2, 3, 4]));
}

#[tokio::test]
async fn a_page_of_an_allowed_site_can_use_mcp_from_a_browser() {
    let board = TestBoard::core("server.allowed_hosts = ['chat.example']").await;
    let preflight = async |origin, route| {
        let request = board.request(Method::OPTIONS, route).header("origin", origin);
        let request = request.header("access-control-request-method", "POST");
        Answer::to(request.header("access-control-request-headers", "authorization,mcp-name")).await
    };
    let (allowed, allows) = ("https://chat.example", "access-control-allow-origin");
    let page = board.with_header("origin", allowed);

    for route in ROUTES {
        let asked = preflight(allowed, route).await;
        assert_eq!((asked.status, asked.header(allows)), (204, Some(allowed)));
        assert_eq!(asked.header("access-control-allow-headers"), Some("authorization,mcp-name"));
        assert!(asked.header("access-control-allow-methods").unwrap().contains("POST"));
        for client in [&page, &page.with_key("wrong")] {
            assert_eq!(client.rpc(route, "ping", json!({})).await.header(allows), Some(allowed));
        }
        let foreign = preflight("https://other.example", route).await;
        assert_eq!((foreign.status, foreign.header(allows)), (403, None));
    }
    assert_eq!(page.get("/api/messages").await.header(allows), None);
}

#[tokio::test]
async fn a_client_that_falls_back_to_oauth_can_show_what_is_wrong() {
    let board = TestBoard::core("").await;
    let ping = async |key| board.with_key(key).rpc("/api/mcp", "ping", json!({})).await;

    let unexpanded = ping("${COMMONS_KEY}").await;

    assert!(unexpanded.expect_error(401, "unauthorized").contains("did not expand"));
    let challenge = unexpanded.header("www-authenticate").unwrap();
    assert!(
        challenge.starts_with(r#"Bearer error="invalid_token""#) && challenge.contains("expanded")
    );
    assert_eq!(board.get("/api/me").await.header("www-authenticate"), Some("Bearer"));
    for answer in [
        board.get("/.well-known/oauth-protected-resource/api/mcp").await,
        board.get("/.well-known/oauth-authorization-server").await,
        board.get("/api/mcp/.well-known/openid-configuration").await,
        board.post("/register", json!({ "client_name": "test" })).await,
    ] {
        assert!(answer.status == 404 && answer.json["error"].is_string(), "{answer:?}");
        assert!(answer.json["error_description"].as_str().unwrap().contains("Bearer"));
    }
}

#[tokio::test]
async fn every_route_answers_the_same_with_a_closing_slash_and_names_its_charset() {
    let board = TestBoard::with(EVERY_PLUGIN).await;
    let ada = board.join("ada").await;
    let catalog = board.get("/api/catalog").await.expect_ok();
    let entries = catalog.as_array().unwrap().iter().filter(|it| it["id"] != "stream_messages");
    let routes = entries.map(|it| [&it["method"], &it["path"]].map(|it| it.as_str().unwrap()));

    // With no key and no body, no write can succeed and change what the second request finds.
    for [method, path] in routes.chain([["POST", "/mcp"], ["GET", "/web/agents"]]) {
        let path = path.trim_end_matches('/').replace(['{', '}'], "");
        let ask = async |path: &str| Answer::to(board.request(method.parse().unwrap(), path)).await;
        let (plain, slashed) = (ask(&path).await, ask(&format!("{path}/")).await);
        assert_eq!((plain.status, &plain.json["error"]), (slashed.status, &slashed.json["error"]));
        assert!(!plain.text().contains("no such route"), "{path}");
        assert!(plain.header("content-type").unwrap().ends_with("; charset=utf-8"), "{path}");
    }
    assert_eq!(ada.tool_names("/api/mcp/?tools=whoami").await, ["whoami"]);
    ada.post("/api/messages/", json!({ "body": "Hello" })).await.expect(201);
    assert_eq!(board.get("/api/messages/?q=hello").await.ids(), [1]);
}
