//! The plugins that are off by default: the doorman, A2A and the market.

mod a2a;
mod limits;
mod market;
mod policy;
mod traces;

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{Answer, Client, EVERY_PLUGIN, TestBoard, column};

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
    let tools = agent.tool_names("/api/mcp").await.into_iter().map(Value::from).collect();
    [paths, catalog.as_array().unwrap().clone(), tools]
}

#[tokio::test]
async fn the_three_are_absent_until_a_line_turns_each_on() {
    let (off, on) = (TestBoard::start().await, TestBoard::with(EVERY_PLUGIN).await);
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
