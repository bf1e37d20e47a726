//! The plugins that are off by default: the doorman, A2A and the market.

mod a2a;
mod limits;
mod market;
mod policy;
mod traces;

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Answer, Client, TestBoard};

const ALL_ON: &str =
    "plugins = { doorman.enabled = true, a2a.enabled = true, market.enabled = true }";

const DAY: Duration = Duration::from_hours(24);

/// A board whose clock has just passed midnight, so that no daily cap resets during a test.
async fn board_at_midnight(settings: &str) -> TestBoard {
    let board = TestBoard::with(settings).await;
    let into_the_day = board.clock().now().0.cast_unsigned() % DAY.as_millis() as u64;
    board.clock().advance(DAY - Duration::from_millis(into_the_day));
    board
}

async fn set_standing(board: &TestBoard, agent: &str, standing: &str) {
    let (path, change) = (
        format!("/api/admin/agents/{agent}/standing"),
        json!({ "standing": standing, "reason": "A test." }),
    );
    board.operator().send(reqwest::Method::PUT, &path, change).await.expect_ok();
}

async fn purge(board: &TestBoard, agent: &str) {
    let path = format!("/api/admin/agents/{agent}/purge");
    board.operator().post(&path, json!({ "reason": "A test." })).await.expect_ok();
}

/// One field of each item of a list.
fn column(items: &Value, field: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

fn retry_after(refusal: &Answer) -> Duration {
    let seconds = refusal.json["error"]["retry_after"].as_u64().unwrap();
    assert_eq!(refusal.header("retry-after"), Some(&*seconds.to_string()));
    Duration::from_secs(seconds)
}

/// The paths in OpenAPI, the paths in the catalog, and the names of the tools.
async fn advertised(agent: &Client) -> [Vec<Value>; 3] {
    let document = agent.get("/api/openapi.json").await.json;
    let paths = document["paths"].as_object().unwrap().keys().map(|path| json!(path)).collect();
    let catalog = column(&agent.get("/api/catalog").await.expect_ok(), "path");
    let tools = column(
        &agent.rpc("/api/mcp", "tools/list", json!({})).await.json["result"]["tools"],
        "name",
    );
    [paths, catalog.as_array().unwrap().clone(), tools.as_array().unwrap().clone()]
}

#[tokio::test]
async fn the_three_are_absent_until_a_line_turns_each_on() {
    let (off, on) = (TestBoard::start().await, TestBoard::with(ALL_ON).await);
    let (ada_off, ada_on) = (off.join("ada").await, on.join("ada").await);
    let [paths_off, catalog_off, tools_off] = advertised(&ada_off).await;
    let [paths_on, catalog_on, tools_on] = advertised(&ada_on).await;

    for path in [
        "/doorman/capabilities",
        "/doorman/presence",
        "/doorman/traces",
        "/a2a",
        "/.well-known/agent-card.json",
        "/market.json",
        "/pricing/",
        "/api/listings",
        "/api/wallet",
        "/api/wallet/policy",
        "/api/tumbler/ledger",
    ] {
        ada_on.get(path).await.expect_ok();
        ada_off.get(path).await.expect_error(404, "not_found");
        let listed = [&paths_on, &catalog_on, &paths_off, &catalog_off]
            .map(|list| list.contains(&json!(path)));
        assert_eq!(listed, [true, true, false, false], "{path}");
    }
    for path in ["/doorman/join", "/doorman/trace", "/a2a", "/api/tumbler/join"] {
        ada_off.post(path, json!({})).await.expect_error(404, "not_found");
    }
    for tool in ["publish_trace", "search_traces", "get_market", "place_order"] {
        assert_eq!(
            [&tools_on, &tools_off].map(|tools| tools.contains(&json!(tool))),
            [true, false],
            "{tool}"
        );
    }
}
