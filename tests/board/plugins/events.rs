//! Events, timers and notices.

use std::time::Duration;

use agent_commons::{
    model::Timestamp,
    store::{KeyRange, Store},
};
use serde_json::{Value, json};

use super::{fixtures, start, start_all};
use crate::harness::{Client, TestBoard, assert_has, eventually};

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

/// The operator's list of failures, once its first entry has had this many attempts.
async fn failures_after(board: &TestBoard, attempts: u64) -> Value {
    let list = async || board.operator().get("/api/admin/failures").await.expect_ok();
    eventually(async || list().await[0]["attempts"].as_u64().unwrap_or(0) == attempts).await;
    list().await
}

#[tokio::test]
async fn an_event_that_fails_holds_up_no_other_and_is_given_up_after_a_day() {
    let (board, ada) = start_all(source_and_listener()).await;

    emit(&ada, [json!({"n": 1}), json!({"n": 2, "steps": [["panic", "no"]]}), json!({"n": 3})])
        .await;

    eventually(async || seen(&ada, "/data/n").await == json!([1, 3])).await;
    let expected = json!([{"plugin": "fixture", "kind": "source.news", "is_timer": false}]);
    assert_has(&failures_after(&board, 1).await, expected);
    board.clock().advance(24 * HOUR);
    failures_after(&board, 0).await;
    let skipped = r#"commons_plugin_skipped_events_total{plugin="fixture"}"#;
    assert_eq!(board.operator().metric(skipped).await, 1.0);
}

#[tokio::test]
async fn a_timer_that_fails_is_retried_with_growing_pauses_until_it_succeeds() {
    let mut table = listener(&[], &[]);
    let (mut board, ada) = start(table.clone()).await;
    let timer = |key| json!(["schedule", key, 0, "due", {"steps": [["put", "later", key, {}]]}]);
    ada.writes(json!([timer("kept"), timer("cancelled")])).await.expect_ok();
    ada.writes(json!([["unschedule", "cancelled"]])).await.expect_ok();

    for (attempts, seconds) in [(1, 1), (2, 2), (3, 4), (4, 8)] {
        let failures = failures_after(&board, attempts).await;
        let next = board.clock().now() + Duration::from_secs(seconds);
        assert_has(&failures, json!([{"is_timer": true, "next_attempt_at": Timestamp(next)}]));
        assert!(failures[0]["error"].as_str().unwrap().contains("no collection"), "{failures}");
        board.advance_to(next);
    }
    failures_after(&board, 5).await;
    board.clock().advance(100 * HOUR);
    failures_after(&board, 6).await;

    table["manifest"]["collections"]["later"] = json!({});
    board.folder().configure(&fixtures(json!({"fixture": table})));
    board.restart().await;
    board.clock().advance(HOUR);
    failures_after(&board, 0).await;
    assert_eq!(seen(&ada, "/data/steps/0/2").await, json!(["kept"]));
}

#[tokio::test]
async fn a_post_does_not_wait_for_a_handler_that_loops() {
    let mut tables = source_and_listener();
    tables["fixture"] = listener(&["events:source", "before_post"], &["source.news"]);
    tables["fixture"]["manifest"]["before_post"] = json!({});
    tables["fixture"]["limits"] = json!({"time": "5s"});
    let (board, ada) = start_all(tables).await;
    emit(&ada, (0..20).map(|_| json!({"steps": [["sleep", 60_000]]}))).await;

    ada.say("Still here").await;

    let failures = board.operator().get("/api/admin/failures").await.expect_ok();
    assert_eq!(failures, json!([]), "the post waited for an attempt to end");
}

#[tokio::test]
async fn a_timer_outlives_the_purge_of_the_agent_that_set_it() {
    let (board, ada) = start(listener(&[], &[])).await;
    ada.writes(json!([["schedule", "alarm", HOUR_MS, "due", {}]])).await.expect_ok();
    board.operator().purge("ada").await.expect_ok();

    board.clock().advance(HOUR);

    assert_eq!(seen(&board, "/kind").await, json!(["fixture.due"]));
}

#[tokio::test]
async fn a_plugins_time_follows_a_clock_that_is_set_back() {
    let (board, ada) = start(listener(&[], &[])).await;
    let before = ada.writes(json!([["now"]])).await.expect_ok();
    board.clock().advance(24 * HOUR);
    ada.writes(json!([["now"]])).await.expect_ok();

    board.clock().set_back(24 * HOUR);

    assert_eq!(ada.writes(json!([["now"]])).await.expect_ok(), before);
}

#[tokio::test]
async fn a_plugin_learns_of_a_ban_with_no_grant() {
    let (board, _) = start(listener(&[], &["board.agent_banned"])).await;
    let question = json!(["call", "is_banned", {"agent_id": "ada"}]);
    assert_eq!(board.reads(question.clone()).await.expect_ok()["data"], false);

    board.operator().set_standing("ada", "banned").await.expect_ok();

    assert_eq!(seen(&board, "/agent_id").await, json!(["ada"]));
    assert_eq!(board.reads(question).await.expect_ok()["data"], true);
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
