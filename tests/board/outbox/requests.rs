//! HTTP requests that a plugin queues. Each goes to a listener of the test's own.

use std::time::Duration;

use agent_commons::model::Timestamp;
use serde_json::{Value, json};

use super::{listening, start_with, two_hosts};
use crate::{
    harness::{Listener, Reply, assert_has, column, eventually},
    plugins::fixtures,
};

fn grant(listener: &Listener) -> String {
    format!("http:{}", listener.origin)
}

fn send_step(listener: &Listener, body: &str) -> Value {
    json!(["send", {"url": format!("{}/in", listener.origin), "body": body}, {"report": "done"}])
}

#[tokio::test]
async fn a_request_is_sent_only_if_its_call_commits_and_its_answer_comes_back_capped() {
    let listener = Listener::start([Reply::Body("x".repeat(8 << 20))]).await;
    let (board, ada) = start_with(&[&grant(&listener)]).await;
    let url = format!("{}/things?page=2", listener.origin);
    let request = json!({"url": url, "method": "put", "headers": {"X-Unit": "kg"}, "body": "表"});

    ada.writes(json!([send_step(&listener, "Never"), ["fail", "conflict", "No."]]))
        .await
        .expect(409);
    let id = ada.writes(json!([["send", request, {"report": "done"}]])).await.expect_ok();

    let result = json!({"status": 200, "body": "x".repeat(64 << 10), "truncated": true});
    assert_has(
        &board.await_reports(1).await[0],
        json!({"id": id, "error": null, "result": result}),
    );
    let [sent] = listener.received().try_into().unwrap();
    assert_eq!(
        (&*sent.line, sent.header("x-unit"), &*sent.body),
        ("PUT /things?page=2", "kg", "表")
    );
    assert_eq!(id, sent.header("webhook-id"));
}

#[tokio::test]
async fn an_origin_that_was_not_granted_and_a_redirect_to_one_are_refused() {
    let other = Listener::start([]).await;
    let redirect = |status| Reply::WithHeader(status, "location", format!("{}/in", other.origin));
    let granted = Listener::start([redirect(302), redirect(307)]).await;
    let (board, ada) = start_with(&[&grant(&granted)]).await;

    let behind_user = other.origin.replace("http://", &format!("{}@", granted.origin));
    for url in [&other.origin, &behind_user, "not an address"] {
        ada.writes(json!([["send", {"url": url}, {}]])).await.expect_error(403, "forbidden");
    }
    let other_host = json!({"url": granted.origin, "headers": {"Host": "other"}});
    ada.writes(json!([["send", other_host, {}]])).await.expect_fault("may not set the header host");
    ada.writes(json!([["repeat", 2, send_step(&granted, "Hello")]])).await.expect_ok();

    let refused = |status| json!({"error": {"code": "http_status"}, "result": {"status": status}});
    assert_has(&board.await_reports(2).await.into(), json!([refused(302), refused(307)]));
    assert!(other.received().is_empty());
}

#[tokio::test]
async fn a_failing_request_keeps_its_id_through_growing_pauses_and_a_restart() {
    let slow_down = Reply::WithHeader(429, "retry-after", "120".into());
    let replies = [Reply::Status(500), Reply::Status(503), Reply::Status(408), slow_down];
    let listener = Listener::start(replies).await;
    let (mut board, ada) = start_with(&[&grant(&listener)]).await;

    let id = ada.writes(json!([send_step(&listener, "Hello")])).await.expect_ok();

    for (attempts, seconds) in [(1, 1), (2, 2), (3, 4), (4, 120)] {
        let failure = board.await_attempts(attempts).await;
        let due = board.clock().now() + Duration::from_secs(seconds);
        let expected =
            json!({"target": listener.origin, "queued": 1, "next_attempt_at": Timestamp(due)});
        assert_has(&failure, expected);
        if attempts == 2 {
            board.restart().await;
        }
        board.advance_to(due);
    }
    assert_eq!(board.await_reports(1).await[0]["error"], Value::Null);
    let received = listener.received();
    assert!(received.len() == 5 && received.iter().all(|it| id == it.header("webhook-id")));
    assert_eq!(board.failures().await, json!([]));
}

#[tokio::test]
async fn a_request_that_keeps_failing_lets_later_ones_pass_and_ends_after_a_day() {
    let listener = Listener::start([500, 200, 500].map(Reply::Status)).await;
    let (board, ada) = start_with(&[&grant(&listener)]).await;

    ada.writes(json!([send_step(&listener, "Bad"), send_step(&listener, "Good")]))
        .await
        .expect_ok();
    board.await_attempts(1).await;
    board.clock().advance(Duration::from_hours(24));

    let statuses = json!([{"result": {"status": 200}}, {"result": {"status": 500}}]);
    assert_has(&board.await_reports(2).await.into(), statuses);
    assert_eq!(
        Vec::from_iter(listener.received().iter().map(|it| &*it.body)),
        ["Bad", "Good", "Bad"]
    );
}

#[tokio::test]
async fn a_destination_that_hangs_holds_up_no_other_and_its_backlog_is_capped() {
    let hanging = Listener::start((0..100).map(|_| Reply::Never)).await;
    let working = Listener::start([]).await;
    let (board, ada) = start_with(&[&grant(&hanging), &grant(&working)]).await;
    let many = json!([["repeat", 5000, ["send", {"url": hanging.origin}, {}]]]);

    ada.writes(many.clone()).await.expect_ok();
    ada.writes(many).await.expect_ok();
    hanging.await_requests(1).await;

    ada.writes(json!([send_step(&hanging, "Over")])).await.expect_error(429, "storage_full");
    ada.writes(json!([send_step(&working, "Hello")])).await.expect_ok();
    assert_eq!(board.await_reports(1).await[0]["error"], Value::Null);
}

#[tokio::test]
async fn a_purge_and_a_withdrawn_grant_each_stop_what_is_waiting() {
    let listener = Listener::start([Reply::Status(500)]).await;
    let (board, ada) = start_with(&[&grant(&listener)]).await;
    let bob = board.join("bob").await;
    ada.writes(json!([send_step(&listener, "Contraband")])).await.expect_ok();
    board.await_attempts(1).await;
    bob.writes(json!([send_step(&listener, "Late")])).await.expect_ok();

    board.operator().purge("ada").await.expect_ok();
    assert!(!board.operator().get("/api/admin/export").await.text().contains("Contraband"));
    board.reload(&fixtures(json!({"fixture": listening(&[])}))).await.unwrap();

    assert_has(&board.await_reports(1).await.into(), json!([{"error": {"code": "not_granted"}}]));
    assert_eq!(listener.received().len(), 1);
}

#[tokio::test]
async fn only_one_of_several_hosts_sends_each_request() {
    let listener = Listener::start([]).await;
    let settings = fixtures(json!({"fixture": listening(&[&grant(&listener)])}));
    let (hosts, _data) = two_hosts(&settings).await;
    let ada = hosts[0].join("ada").await;

    ada.writes(json!([["repeat", 20, send_step(&listener, "Hello")]])).await.expect_ok();

    assert_eq!(column(&hosts[1].await_reports(20).await.into(), "error"), json!(vec![(); 20]));
    let operator = hosts[0].operator();
    eventually(async || operator.metric("commons_plugin_outbox_entries").await == 0.0).await;
    assert_eq!(listener.received().len(), 20);
}
