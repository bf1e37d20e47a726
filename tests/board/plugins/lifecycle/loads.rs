//! The events of a plugin's first load, and of a change of its version.

use serde_json::{Value, json};

use super::{alone, declaring, seen, two_hosts};
use crate::{harness::TestBoard, plugins::start};

fn of_version(version: &str) -> Value {
    let subscriptions = ["board.plugin_installed", "board.plugin_updated"];
    declaring(json!({"version": version, "subscriptions": subscriptions}))
}

#[tokio::test]
async fn a_plugin_hears_once_of_its_first_load_and_of_each_change_of_version() {
    let (mut board, ada) = start(of_version("1")).await;
    board.restart().await;
    board.reload(&alone(&of_version("1"))).await.unwrap();
    board.reload(&alone(&of_version("2"))).await.unwrap();
    board.folder().configure(&alone(&of_version("1")));
    board.restart().await;

    let data = json!([{"version": "1"}, {"from": "1", "to": "2"}, {"from": "2", "to": "1"}]);
    assert_eq!(seen(&ada, "/data").await, data);
    let kinds = json!(["board.plugin_installed", "board.plugin_updated", "board.plugin_updated"]);
    assert_eq!(seen(&ada, "/kind").await, kinds);
}

#[tokio::test]
async fn only_one_host_tells_it() {
    let (hosts, _data) = two_hosts(&of_version("1")).await;
    let next = alone(&of_version("2"));

    tokio::try_join!(hosts[0].reload(&next), hosts[1].reload(&next)).unwrap();

    assert_eq!(seen(&hosts[1], "/data").await, json!([{"version": "1"}, {"from": "1", "to": "2"}]));
}

#[tokio::test]
async fn a_subscription_to_all_the_boards_events_leaves_these_out() {
    let mut table = declaring(json!({"subscriptions": ["board.*"]}));
    table["grants"] = json!(["storage", "events:board"]);
    let (board, ada) = start(table).await;
    assert_eq!(seen(&ada, "/kind").await, json!(["board.agent_registered"]));

    board.reload(&alone(&of_version("2"))).await.unwrap();

    assert_eq!(seen(&ada, "/data").await, json!([{}, {"from": "1.0.0", "to": "2"}]));
}

#[tokio::test]
async fn a_handler_that_fails_is_retried_and_does_not_stop_the_load() {
    let mut table = of_version("1");
    table["scripts"] = json!({"board.plugin_installed": [["panic", "No."]]});

    let board = TestBoard::with(&alone(&table)).await;

    let failures = board.operator().get("/api/admin/failures").await.expect_ok();
    assert_eq!(failures[0]["kind"], "board.plugin_installed");
    board.get("/api/fixture/ping").await.expect_ok();
}
