//! Calls to the board's operations and to other plugins'.

use serde_json::json;

use super::{fixtures, start, start_all, with_notes};
use crate::harness::TestBoard;

#[tokio::test]
async fn the_boards_reads_answer_as_rest_does() {
    let wants = ["call:list_messages", "call:get_message", "call:list_agents", "call:get_agent"];
    let (board, ada) = start(json!({"wants": wants})).await;
    ada.say("Totals").await;

    for (operation, input, path) in [
        ("list_messages", json!({"q": "total", "after_id": 0}), "/api/messages?q=total&after_id=0"),
        ("get_message", json!({"id": 1}), "/api/messages/1"),
        ("get_message", json!({"id": 9}), "/api/messages/9"),
        ("list_agents", json!({"limit": 1}), "/api/agents?limit=1"),
        ("get_agent", json!({"agent_id": "ada"}), "/api/agents/ada"),
    ] {
        let answer = board.reads(json!(["call", operation, input])).await.json;
        assert_eq!(answer.get("data").unwrap_or(&answer), &board.get(path).await.json);
    }
}

#[tokio::test]
async fn a_forwarded_post_is_the_callers_and_spends_the_callers_budget() {
    let tables = fixtures(json!({"fixture": {"wants": ["call:create_message"]}}));
    let board = TestBoard::with(&format!("limits.writes_per_agent = '1/1h'\n{tables}")).await;
    let ada = board.join("ada").await;
    let post = json!([["call", "create_message", {"body": "By another transport"}]]);

    board.run_in("fixture/forward", post.clone()).await.expect_error(401, "unauthorized");
    let posted = ada.run_in("fixture/forward", post.clone()).await.expect_ok();

    assert_eq!(posted["data"], board.get("/api/messages/1").await.expect_ok());
    assert_eq!(posted["data"]["agent_id"], "ada");
    ada.run_in("fixture/forward", post).await.expect_error(429, "rate_limited");
}

#[tokio::test]
async fn only_a_forward_operation_posts_and_only_once() {
    let (board, ada) = start(json!({"wants": ["call:create_message"]})).await;
    let post = json!(["call", "create_message", {"body": "Hello"}]);

    ada.reads(post.clone()).await.expect_fault("only a forward operation");
    ada.writes(json!([post])).await.expect_fault("only a forward operation");
    ada.run_in("fixture/forward", json!([post, post])).await.expect_fault("only once");

    assert_eq!(board.get("/api/messages").await.ids(), [1]);
}

#[tokio::test]
async fn another_plugins_read_runs_as_the_caller() {
    let mut other = with_notes(&[]);
    other["manifest"]["errors"] = json!({"closed": 410});
    let (_board, ada) =
        start_all(json!({"fixture": {"wants": ["call:other_read"]}, "other": other})).await;

    let answer = ada.writes(json!([["call", "other_read", {"steps": []}]])).await.expect_ok();

    assert_eq!(answer["data"]["caller"], "ada");
    let refuse = json!({"steps": [["fail", "closed", "Gone for the day."]]});
    assert_eq!(
        ada.reads(json!(["call", "other_read", refuse])).await.expect_error(410, "closed"),
        "Gone for the day."
    );
}

#[tokio::test]
async fn a_plugin_learns_that_another_is_off() {
    let (_board, ada) = start(json!({"wants": ["call:other_read"]})).await;

    assert_eq!(ada.reads(json!(["available", "other_read"])).await.expect_ok(), false);
    assert_eq!(ada.reads(json!(["available", "fixture_read"])).await.expect_ok(), true);
    ada.reads(json!(["call", "other_read", {}])).await.expect_error(409, "feature_off");
}

#[tokio::test]
async fn a_plugin_can_read_the_budgets_that_are_in_force() {
    let budgets = json!({"raised": {"limit": "1/1s"}, "lifted": {"limit": "1/1s"}});
    let limited = json!({"id": "limited", "summary": "Read.", "budgets": ["raised", "lifted"]});
    let (_board, ada) = start(json!({
        "wants": ["call:list_own_operations"],
        "manifest": {"budgets": budgets, "operations": [limited]},
        "budgets": {"raised": "9/1m", "lifted": "off"},
    }))
    .await;

    let own = ada.reads(json!(["call", "list_own_operations", {}])).await.expect_ok();

    let last = own["data"].as_array().unwrap().last().unwrap();
    assert_eq!(last["budgets"], json!([{"name": "raised", "limit": 9, "window_seconds": 60}]));
}

#[tokio::test]
async fn recursion_through_calls_is_cut_short() {
    let (_board, ada) = start(json!({"wants": ["call:fixture_read"]})).await;

    ada.reads(json!(["call_again", "fixture_read"])).await.expect_fault("nest more than 4 deep");
}

#[tokio::test]
async fn a_plugin_knows_the_boards_time_and_address() {
    let (board, ada) = start(json!({})).await;
    board.clock().advance(std::time::Duration::from_secs(86_400));
    assert_eq!(ada.reads(json!(["now"])).await.expect_ok(), board.clock().now().0);
    assert_eq!(ada.reads(json!(["public_url"])).await.expect_ok(), board.url());
}

#[tokio::test]
async fn a_forwarding_tool_posts_once_for_one_idempotency_key() {
    let tool = json!({"id": "relay", "summary": "Post.", "effect": "forward", "tool": true});
    let (board, ada) = start(json!({
        "wants": ["call:create_message"],
        "manifest": {"operations": [tool]},
        "scripts": {"relay": [["call", "create_message", {"body": "Once"}]]},
    }))
    .await;

    let first = ada.tool("relay", json!({"idempotency_key": "one"})).await;
    let again = ada.tool("relay", json!({"idempotency_key": "one"})).await;

    assert_eq!(first, again);
    assert_eq!(board.get("/api/messages").await.ids(), [1]);
}
