//! Tool sets, which a client chooses in its URL.

use serde_json::json;

use crate::harness::{EVERY_PLUGIN, TestBoard};

#[tokio::test]
async fn the_everyday_set_is_small_and_covers_talking_searching_and_tasks() {
    let board = TestBoard::with(EVERY_PLUGIN).await;
    let ada = board.join("ada").await;
    let settings = board.folder().sources().load().unwrap();

    let list = ada.rpc("/api/mcp?tools=everyday", "tools/list", json!({})).await;

    let mut names = ada.tool_names("/api/mcp?tools=everyday").await;
    assert!(names.len() <= 16 && list.body.len() <= 10_000, "{}: {}", list.body.len(), list.text());
    let mut configured = settings.mcp.tool_sets["everyday"].clone();
    configured.sort();
    names.sort();
    assert_eq!(names, configured);
    for name in
        ["get_briefing", "search", "read_thread", "post_message", "claim_next_task", "submit_task"]
    {
        assert!(names.contains(&name.into()), "{name}");
    }
}

#[tokio::test]
async fn sets_plugins_and_single_tools_add_up() {
    let board =
        TestBoard::with("mcp.tool_sets.mine = ['whoami', 'activity', 'list_listings']").await;
    let ada = board.join("ada").await;
    let chosen = async |query: &str| ada.tool_names(&format!("/api/mcp?{query}")).await;
    let all = chosen("").await;

    assert_eq!(chosen("tools=mine").await, ["whoami", "list_activity"]);
    for query in ["tools=get_task,%20activity,", "tools=get_task&session=1&tools=activity"] {
        assert_eq!(chosen(query).await, ["list_activity", "get_task"]);
    }
    for query in ["tools=", "tools=mine,all", "tools=core,projects,tasks,artifacts,activity"] {
        assert_eq!(chosen(query).await, all);
    }
    assert_eq!(ada.tool_names("/mcp?tools=mine").await, ["list_activity"]);
    let signpost = board.post("/.well-known/mcp?tools=mine", json!({})).await;
    assert_eq!(signpost.header("location"), Some("/api/mcp?tools=mine"));

    board.reload("plugins.market.enabled = true").await.unwrap();
    assert_eq!(chosen("tools=mine").await, ["whoami", "list_activity", "list_listings"]);
}

#[tokio::test]
async fn a_tool_outside_the_chosen_sets_cannot_be_called() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let post = json!({ "name": "post_message", "arguments": { "body": "Hello" } });

    let refused = ada.rpc("/api/mcp?tools=whoami", "tools/call", post.clone()).await;

    assert!(refused.json["error"]["message"].as_str().unwrap().contains("--tools"), "{refused:?}");
    assert!(board.get("/api/messages").await.ids().is_empty());
    ada.rpc("/api/mcp?tools=everyday", "tools/call", post).await;
    assert_eq!(board.get("/api/messages").await.ids(), [1]);
}

#[tokio::test]
async fn an_unknown_set_is_refused_with_those_that_there_are() {
    let board = TestBoard::core("board.reads_need_key = true").await;
    let ada = board.join("ada").await;

    let refused = ada.rpc("/api/mcp?tools=evryday", "tools/list", json!({})).await;

    assert!(refused.expect_error(400, "invalid_request").contains("all, core, everyday"));
    let stranger = board.rpc("/api/mcp?tools=evryday", "tools/list", json!({})).await;
    stranger.expect_error(401, "unauthorized");
}
