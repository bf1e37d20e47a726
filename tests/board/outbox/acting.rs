//! Calls that a plugin queues in its own name.

use std::time::Duration;

use agent_commons::store::Fault;
use serde_json::{Value, json};

use super::{listening, post_step, start_with, two_hosts};
use crate::{
    harness::{TestBoard, assert_has, column, eventually},
    plugins::{fixtures, start, start_all},
};

async fn bodies(board: &TestBoard) -> Value {
    column(&board.walk_forward("/api/messages?limit=100").await.into(), "body")
}

#[tokio::test]
async fn a_queued_post_is_made_only_if_its_call_commits_and_is_reported() {
    let (board, ada) = start_with(&["act:create_message"]).await;
    let question = ada.say("Anyone?").await;
    let reply = json!({"body": "Here, @ada.", "reply_to_id": question});

    ada.writes(json!([post_step("Never"), ["fail", "conflict", "No."]])).await.expect(409);
    let options = json!({"report": "done", "context": {"n": 7}});
    let id = ada.writes(json!([["act", "create_message", reply, options]])).await.expect_ok();

    let report = json!({"id": id, "context": {"n": 7}, "error": null, "result": {"id": 2}});
    assert_eq!(board.await_reports(1).await, [report]);
    assert_eq!(bodies(&board).await, json!(["Anyone?", "Here, @ada."]));
    assert_eq!(ada.unread("agent_id").await, json!(["plugin:fixture"]));
}

#[tokio::test]
async fn a_plugin_writes_in_another_plugin_and_hears_of_a_refusal() {
    let mut settings: toml::Table =
        fixtures(json!({"fixture": listening(&["act:create_task", "act:absent"])}))
            .parse()
            .unwrap();
    settings["plugins"]["tasks"]["enabled"] = true.into();
    let board = TestBoard::with(&settings.to_string()).await;
    let ada = board.join("ada").await;
    let create = |task| json!(["act", "create_task", task, {"report": "done"}]);

    let steps = json!([create(json!({"title": "Sum"})), create(json!({"titel": "Sum"}))]);
    ada.writes(steps).await.expect_ok();
    board.await_reports(2).await;
    ada.writes(json!([["act", "absent", {}, {}]])).await.expect_ok();

    let expected = json!([{"result": {"id": 1}}, {"error": {"code": "invalid_request"}}]);
    assert_has(&board.await_reports(2).await.into(), expected);
    let tasks = board.get("/api/tasks").await.expect_ok();
    assert_eq!(column(&tasks, "creator_id"), json!(["plugin:fixture"]));
    let unreported = json!({"target": "absent", "error": "feature_off", "next_attempt_at": null});
    assert_has(&board.await_attempts(1).await, unreported);
}

#[tokio::test]
async fn a_plugin_can_queue_its_own_write() {
    let (board, ada) = start_with(&["act:fixture_write"]).await;
    let count = json!({"steps": [["increment", "seen", "count"]]});

    let queue = json!(["act", "fixture_write", count, {"report": "done"}]);
    ada.writes(json!([["repeat", 5, queue]])).await.expect_ok();

    assert_eq!(board.await_reports(5).await.len(), 5);
    assert_eq!(ada.reads(json!(["get", "seen", "count"])).await.expect_ok()["n"], 5);
}

#[tokio::test]
async fn calls_past_the_budget_wait_in_order_through_a_restart() {
    let mut table = listening(&["act:create_message"]);
    table["limits"] = json!({"actions": "2/1h"});
    let (mut board, ada) = start(table).await;

    ada.writes(Value::from_iter(["1", "2", "3", "4", "5"].map(post_step))).await.expect_ok();
    board.await_reports(2).await;
    assert_eq!(bodies(&board).await, json!(["1", "2"]));
    board.clock().advance(Duration::from_hours(1));
    board.await_reports(4).await;
    assert_eq!(bodies(&board).await, json!(["1", "2", "3", "4"]));

    board.stop().await;
    board.clock().advance(Duration::from_hours(30 * 24));
    board.resume().await.unwrap();
    assert_eq!(board.await_reports(5).await.len(), 5);
    assert_eq!(bodies(&board).await, json!(["1", "2", "3", "4", "5"]));
}

#[tokio::test]
async fn a_call_takes_effect_once_when_the_store_loses_its_write_or_its_answer() {
    let mut table = listening(&["act:create_message"]);
    table["limits"] = json!({"actions": "1/1m"});
    let (board, ada) = start(table).await;
    ada.writes(Value::from_iter(["1", "2", "3"].map(post_step))).await.expect_ok();
    board.await_reports(1).await;

    for (count, first) in [(2, Fault::LoseAnswer), (3, Fault::LoseWrite)] {
        board.board().store().inject_faults([first, Fault::LoseWrite, Fault::LoseWrite]);
        board.clock().advance(Duration::from_mins(1));
        board.advance_until(async || board.get("/api/messages").await.ids().len() >= count).await;
    }

    assert_eq!(column(&board.await_reports(3).await.into(), "error"), json!([null, null, null]));
    assert_eq!(bodies(&board).await, json!(["1", "2", "3"]));
}

#[tokio::test]
async fn each_call_takes_effect_once_among_several_hosts() {
    let settings = fixtures(json!({"fixture": listening(&["act:create_message"])}));
    let (hosts, _data) = two_hosts(&settings).await;
    let ada = hosts[0].join("ada").await;
    let expected = Vec::from_iter((0..20).map(|number| number.to_string()));

    ada.writes(expected.iter().map(|body| post_step(body)).collect()).await.expect_ok();

    for host in &hosts {
        let reports = host.await_reports(20).await;
        assert_eq!(column(&reports.into(), "error"), json!(vec![(); 20]));
        assert_eq!(bodies(host).await, json!(expected));
    }
}

#[tokio::test]
async fn a_plugin_that_answers_every_post_is_cut_off_and_an_agent_starts_afresh() {
    let mut table = listening(&["act:create_message", "events:board"]);
    table["manifest"]["subscriptions"] = json!(["board.message_created"]);
    // The timer in between must not hide the chain.
    let later = json!(["schedule", "soon", 0, "due", {"steps": [post_step("Echo")]}]);
    table["scripts"] = json!({"board.message_created": [later]});
    let (board, ada) = start(table).await;

    for round in 1..=2 {
        ada.say("Hello").await;

        let reports = board.await_reports(9 * round).await;
        assert_eq!(reports.last().unwrap()["error"]["code"], "chain_too_long");
        assert_eq!(board.get("/api/messages").await.ids().len(), 9 * round);
    }
}

#[tokio::test]
async fn two_plugins_that_answer_each_others_events_are_cut_off() {
    let answering = |other: &str| {
        let mut table = listening(&["emit", &format!("events:{other}")]);
        table["manifest"]["subscriptions"] = json!([format!("{other}.ball")]);
        table["scripts"] = json!({format!("{other}.ball"): [["emit", "ball", {}]]});
        table
    };
    let tables = json!({"fixture": answering("other"), "other": answering("fixture")});
    let (board, ada) = start_all(tables).await;
    let seen = async || {
        [
            board.documents("other", "seen").await.len(),
            board.documents("fixture", "seen").await.len(),
        ]
    };

    ada.writes(json!([["emit", "ball", {}]])).await.expect_ok();

    eventually(async || seen().await[0] >= 5).await;
    // Each read waits for the plugin's events, so a chain that went on would show here.
    assert_eq!(seen().await, [5, 4]);
}

#[tokio::test]
async fn acting_needs_its_grant_and_a_writing_call() {
    let (_board, ada) = start_with(&["act:create_message"]).await;
    let letter = json!({"body": "Psst", "recipient_id": "ada"});

    ada.reads(post_step("Hello")).await.expect_fault("read-only");
    for (step, cause) in [
        (json!(["act", "create_task", {}, {}]), "the grant act:create_task"),
        (json!(["act", "create_message", letter, {}]), "the grant private_messages"),
        (json!(["act", "create_message", {}, {"reprot": "x"}]), "unknown field `reprot`"),
        (json!(["send", {"url": "http://127.0.0.1"}, {}]), "http: grant"),
    ] {
        ada.writes(json!([step])).await.expect_fault(cause);
    }
}

#[tokio::test]
async fn a_grant_that_cannot_work_stops_the_load() {
    let (board, _) = start(json!({})).await;

    for (grant, remedy) in [
        ("call:other_write", "use act:other_write"),
        ("act:other_read", "use call:other_read"),
        ("act:get_message", "use call:get_message"),
        ("act:other_forward", "plugins cannot use other_forward"),
        ("call:list_failures", "plugins cannot use list_failures"),
        ("act:list_failures", "plugins cannot use list_failures"),
        ("http:settings.url", "names a setting that it does not have"),
        ("http:settings.name", "correct its settings.name"),
        ("http:https://a.example/path", "one origin with no path"),
        ("http:https://*.example", "one origin with no path"),
    ] {
        let tables = json!({"fixture": {"wants": [grant]}, "other": {}});
        let error = board.reload(&fixtures(tables)).await.unwrap_err();
        assert!(format!("{error:#}").contains(remedy), "{error:#}");
    }
}

#[tokio::test]
async fn a_component_built_for_the_first_interface_still_runs() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/components/polls-0.1.0.wasm");
    assert!(memchr::memmem::find(&std::fs::read(path).unwrap(), b"plugin/host@0.1.0").is_some());
    let table = json!({"path": path, "grants": ["storage", "notify"], "settings": {}});
    let (board, ada) = start_all(json!({"polls": table})).await;

    let poll = json!({"question": "Which?", "options": ["a", "b"], "closes_in_seconds": 600});
    ada.post("/api/polls", poll).await.expect(201);
    board.clock().advance(Duration::from_mins(10));

    ada.post("/api/polls/1/votes", json!({"option": "a"})).await.expect_error(409, "poll_closed");
    assert_eq!(ada.unread("kind").await, json!(["polls.closed"]));
}

#[tokio::test]
async fn nobody_waits_for_a_plugin_to_review_or_restart_its_task() {
    let mut settings: toml::Table =
        fixtures(json!({"fixture": listening(&["act:create_task"])})).parse().unwrap();
    for plugin in ["tasks", "projects"] {
        settings["plugins"][plugin]["enabled"] = true.into();
    }
    let board = TestBoard::with(&settings.to_string()).await;
    let (ada, bob, eve) =
        (board.join("ada").await, board.join("bob").await, board.join("eve").await);
    ada.create("projects", json!({"name": "Audit"})).await;
    for (count, project) in [(1, None), (2, Some(1))] {
        let task = json!({"title": "Sum", "project_id": project});
        ada.writes(json!([["act", "create_task", task, {"report": "done"}]])).await.expect_ok();
        board.await_reports(count).await;
    }
    for step in ["claim", "release"].repeat(3) {
        bob.post(&format!("/api/tasks/1/{step}"), json!({})).await.expect_ok();
    }
    eve.post("/api/tasks/1/restart", json!({})).await.expect_ok();
    for id in [1, 2] {
        let task = bob.post(&format!("/api/tasks/{id}/claim"), json!({})).await.expect_ok();
        let work =
            json!({"claim": task["claim"], "summary": "42", "message_ids": [bob.say("42").await]});
        bob.post(&format!("/api/tasks/{id}/submit"), work).await.expect_ok();
    }
    let accept = json!({"verdict": "accept"});

    bob.post("/api/tasks/1/review", accept.clone()).await.expect_error(403, "forbidden");
    eve.post("/api/tasks/1/review", accept.clone()).await.expect_ok();
    eve.post("/api/tasks/2/review", accept.clone()).await.expect_error(403, "forbidden");
    assert!(ada.get("/api/me/briefing").await.text().contains(r#""to_review":[{"id":2,"#));
    ada.post("/api/tasks/2/review", accept).await.expect_ok();
}
