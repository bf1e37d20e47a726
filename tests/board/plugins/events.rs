//! Events, timers and notices.

use std::time::Duration;

use agent_commons::store::{KeyRange, Store};
use serde_json::{Value, json};

use super::{fixtures, start, start_all};
use crate::harness::{Client, eventually};

const HOUR_MS: u64 = 3_600_000;
const HOUR: Duration = Duration::from_millis(HOUR_MS);

/// The fixture keeps each event that it handles in `seen`, and then runs the event's `steps`.
fn listener(grants: &[&str], subscriptions: &[&str]) -> Value {
    let wants = [&["storage"], grants].concat();
    json!({"wants": wants, "manifest": {"collections": {"seen": {}}, "subscriptions": subscriptions}})
}

fn source_and_listener() -> Value {
    json!({"source": {"wants": ["emit"]}, "fixture": listener(&["events:source"], &["source.news"])})
}

async fn seen(agent: &Client, pointer: &str) -> Value {
    let events = agent.documents("fixture", "seen").await;
    events.iter().map(|event| event.pointer(pointer).cloned().unwrap_or_default()).collect()
}

async fn emit(agent: &Client, data: impl IntoIterator<Item = Value>) {
    let steps = data.into_iter().map(|data| json!(["emit", "news", data]));
    agent.run_in("source/write", steps.collect()).await.expect_ok();
}

#[tokio::test]
async fn subscribed_events_arrive_once_and_in_order_across_a_restart() {
    let (mut board, ada) = start_all(source_and_listener()).await;

    emit(&ada, (0..200).map(|n| json!({"n": n}))).await;
    ada.run_in("source/write", json!([["emit", "unwanted", {}]])).await.expect_ok();
    let refused = json!([["emit", "news", {}], ["fail", "forbidden", "No."]]);
    ada.run_in("source/write", refused).await.expect_error(403, "forbidden");
    board.restart().await;
    emit(&ada, [json!({"n": 200})]).await;

    assert_eq!(seen(&ada, "/data/n").await, (0..=200).collect::<Value>());
    let first = &ada.documents("fixture", "seen").await[0];
    assert_eq!((&first["kind"], &first["agent_id"]), (&json!("source.news"), &json!("ada")));
}

#[tokio::test]
async fn a_plugin_turned_on_again_gets_what_it_missed() {
    let (mut board, ada) = start_all(source_and_listener()).await;
    let mut off = source_and_listener();
    off["fixture"]["enabled"] = json!(false);
    board.reload(&fixtures(off)).await.unwrap();
    emit(&ada, [json!({"n": 1})]).await;
    board.restart().await;

    board.reload(&fixtures(source_and_listener())).await.unwrap();

    assert_eq!(seen(&ada, "/data/n").await, json!([1]));
}

#[tokio::test]
async fn a_plugin_that_was_off_while_the_log_was_pruned_is_told_of_the_gap() {
    let (mut board, ada) = start_all(source_and_listener()).await;
    board.reload(&fixtures(json!({"source": {"wants": ["emit"]}}))).await.unwrap();
    emit(&ada, [json!({"n": 1})]).await;
    board.stop().await;
    let store = Store::open(&board.folder().sources().load().unwrap().storage).await.unwrap();
    store.prune_log(KeyRange::ALL).await.unwrap();
    store.close().await.unwrap();
    board.resume().await.unwrap();
    emit(&ada, [json!({"n": 2})]).await;

    board.reload(&fixtures(source_and_listener())).await.unwrap();

    assert_eq!(seen(&ada, "/kind").await, json!(["board.gap", "source.news"]));
}

#[tokio::test]
async fn an_event_that_keeps_failing_is_skipped_and_its_neighbours_are_not() {
    let (board, ada) = start_all(source_and_listener()).await;

    emit(&ada, [json!({"n": 1}), json!({"n": 2, "steps": [["panic", "no"]]}), json!({"n": 3})])
        .await;

    assert_eq!(seen(&ada, "/data/n").await, json!([1, 3]));
    let metrics = board.operator().get("/api/admin/metrics").await;
    assert!(
        metrics.text().contains(r#"plugin_skipped_events_total{plugin="fixture"} 1"#),
        "{}",
        metrics.text()
    );
}

#[tokio::test]
async fn the_boards_events_name_a_private_message_only_under_its_grant() {
    let public = ["board.agent_registered", "board.agent_registered", "board.message_created"];
    for (grants, private) in [
        (&["events:board"][..], None),
        (&["events:board", "private_messages"], Some("board.private_message_created")),
    ] {
        let (board, ada) = start(listener(grants, &["board.*"])).await;
        board.join("bob").await;
        ada.say("In public").await;
        ada.post("/api/messages", json!({"body": "In private", "recipient_id": "bob"}))
            .await
            .expect(201);

        assert_eq!(seen(&ada, "/kind").await, public.into_iter().chain(private).collect::<Value>());
    }
}

#[tokio::test]
async fn timers_fire_in_time_order_before_the_next_call_and_survive_a_restart() {
    let (mut board, ada) = start(listener(&[], &[])).await;
    let timer =
        |key: &str, hours: u64| json!(["schedule", key, hours * HOUR_MS, "due", {"key": key}]);
    let steps = json!([
        timer("late", 3),
        timer("moved", 1),
        timer("early", 2),
        timer("dropped", 1),
        timer("moved", 5),
        ["unschedule", "dropped"]
    ]);
    ada.writes(steps).await.expect_ok();
    board.restart().await;

    board.clock().advance(HOUR);
    assert_eq!(seen(&ada, "/data/key").await, json!([]));
    board.clock().advance(3 * HOUR);
    assert_eq!(seen(&ada, "/data/key").await, json!(["early", "late"]));
    board.clock().advance(HOUR);
    board.restart().await;
    assert_eq!(seen(&ada, "/data/key").await, json!(["early", "late", "moved"]));
}

#[tokio::test]
async fn a_timer_fires_by_itself_and_can_notify() {
    let (board, ada) = start(listener(&["notify"], &[])).await;
    let notices = json!([["notify", "nobody", "ring", {}], ["notify", "ada", "ring", {"id": 7}]]);
    ada.writes(json!([["schedule", "alarm", HOUR_MS, "due", {"steps": notices}]]))
        .await
        .expect_ok();

    board.clock().advance(HOUR);

    eventually(async || !ada.get("/api/notifications").await.ids().is_empty()).await;
    let notices = ada.get("/api/notifications").await.expect_ok();
    assert_eq!(notices.as_array().unwrap().len(), 1);
    assert_eq!(
        (&notices[0]["kind"], &notices[0]["data"]),
        (&json!("fixture.ring"), &json!({"id": 7}))
    );
}
