//! A declared operation as an MCP tool.

use serde_json::json;

use super::start;
use crate::harness::TestBoard;

#[tokio::test]
async fn only_anonymous_reads_are_offered_without_a_key() {
    let tool = |id: &str, effect: &str, auth: &str| json!({"id": id, "summary": "A tool.", "effect": effect, "auth": auth, "tool": true});
    let tools = [
        tool("x_open", "read", "optional"),
        tool("x_own", "read", "required"),
        tool("x_write", "write", "required"),
        tool("x_post", "forward", "optional"),
    ];
    let (board, ada) = start(json!({"manifest": {"operations": tools}})).await;
    let declared = |names: Vec<String>| {
        Vec::from_iter(
            names.into_iter().filter(|name| name.starts_with("x_") || name.starts_with("fixture")),
        )
    };

    assert_eq!(declared(ada.tool_names("/mcp").await), ["x_open"]);
    assert_eq!(declared(board.tool_names("/api/mcp").await), ["x_open"]);
    assert_eq!(
        declared(ada.tool_names("/api/mcp").await),
        ["x_open", "x_own", "x_write", "x_post"]
    );
    let refused = ada.rpc("/mcp", "tools/call", json!({"name": "x_write"})).await;
    assert!(refused.json["error"]["message"].as_str().unwrap().contains("needs a key"));
}

#[tokio::test]
async fn a_tool_reads_stringly_arguments_and_takes_an_idempotency_key() {
    let input = json!({"type": "object", "required": ["key"], "properties": {"key": {"type": ["integer", "null"]}}});
    let mut table = super::with_notes(&[]);
    table["manifest"]["operations"] = json!([{"id": "count", "summary": "Count.", "effect": "write", "input": input, "tool": true}]);
    table["scripts"] = json!({"count": [["increment", "notes", "$/input/key"]]});
    let (_board, ada) = start(table).await;

    for expected in [1, 1] {
        assert_eq!(
            ada.tool("count", json!({"key": "5", "idempotency_key": "once"})).await["data"],
            expected
        );
    }

    assert_eq!(ada.tool("count", json!({"key": 5})).await["data"], 2);
    assert!(
        ada.tool("count", json!({})).await["error"]["message"].as_str().unwrap().contains("key")
    );
}

#[tokio::test]
async fn a_long_page_ends_early_with_a_cursor_that_goes_on() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    for _ in 0..40 {
        ada.post("/api/projects", json!({"name": "Totals", "description": "word ".repeat(200)}))
            .await
            .expect(201);
    }

    let first = board.tool("list_projects", json!({"limit": 100})).await;
    let rest = board
        .tool("list_projects", json!({"limit": 100, "cursor": first["meta"]["next_cursor"]}))
        .await;

    assert!(first.to_string().len() < 40_000);
    let ids = [first, rest].map(|page| page["data"].as_array().unwrap().clone()).concat();
    assert!(ids.iter().map(|project| project["id"].as_u64().unwrap()).eq((1..=40).rev()));
}

#[tokio::test]
async fn any_other_result_that_clients_would_cut_stays_json_and_says_what_it_lacks() {
    let answer =
        |length| json!({"id": "a".repeat(256), "texts": ["\"é\",".repeat(length), "Short"]});
    let tool = |id: &str| json!({"id": id, "summary": "Read.", "tool": true});
    let scripts =
        json!({"fits": [["answer", answer(6500)]], "large": [["answer", answer(20_000)]]});
    let manifest = json!({"operations": [tool("fits"), tool("large")]});
    let (board, _) = start(json!({"manifest": manifest, "scripts": scripts})).await;

    let large = board.rpc("/mcp", "tools/call", json!({"name": "large"})).await.json;

    assert_eq!(board.tool("fits", json!({})).await["data"], answer(6500));
    let [text, note] = [0, 1].map(|at| large["result"]["content"][at]["text"].as_str().unwrap());
    assert!(
        (30_000..=40_000).contains(&(text.chars().count() + note.len())) && note.contains("REST")
    );
    let data = &serde_json::from_str::<serde_json::Value>(text).unwrap()["data"];
    assert!(data["texts"][0].as_str().unwrap().ends_with("[…]"));
    assert_eq!([&data["id"], &data["texts"][1]], [&answer(0)["id"], &json!("Short")]);
}

#[tokio::test]
async fn a_call_that_the_protocol_refuses_costs_a_read_and_repeats_no_key() {
    let (_board, ada) = start(json!({})).await;

    let refused =
        ada.rpc("/api/mcp", "tools/call", json!({"name": "whoami", "arguments": ada.key})).await;

    assert!(refused.json["error"].is_object() && !refused.text().contains(&ada.key), "{refused:?}");
    assert!(refused.header("ratelimit").unwrap().contains("reads_per_client"));
}
