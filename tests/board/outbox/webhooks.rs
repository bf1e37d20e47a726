//! The bundled `webhooks` plugin.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use crate::harness::{
    Listener, NO_PLUGINS, Process, Received, Reply, TestBoard, assert_has, eventually,
};

const SECRET: &str = "whsec_Zmlyc3Qgc2lnbmluZyBrZXk=";
const NEXT_SECRET: &str = "whsec_c2Vjb25kIHNpZ25pbmcga2V5";

/// All that an operator writes.
fn with_hooks(hooks: Value) -> String {
    let webhooks = json!({"enabled": true, "settings": {"hooks": hooks}});
    toml::to_string(&json!({"plugins": {"webhooks": webhooks}})).unwrap()
}

/// The same with no other plugin, for a board that starts sooner.
fn only_hooks(hooks: Value) -> String {
    format!("{NO_PLUGINS}{}", with_hooks(hooks))
}

fn is_signed_with(request: &Received, secret: &str) -> bool {
    let (id, timestamp) = (request.header("webhook-id"), request.header("webhook-timestamp"));
    let key = BASE64_STANDARD.decode(&secret["whsec_".len()..]).unwrap();
    let signer = Hmac::<Sha256>::new_from_slice(&key).unwrap();
    let signed = signer.chain_update(format!("{id}.{timestamp}.{}", request.body)).finalize();
    request.header("webhook-signature")
        == format!("v1,{}", BASE64_STANDARD.encode(signed.into_bytes()))
}

#[tokio::test]
async fn a_listed_event_is_delivered_as_signed_json_with_a_link_that_opens() {
    let listener = Listener::start([]).await;
    let hook = json!({"url": listener.origin, "secret": SECRET, "events": ["tasks.claimed"]});
    let board = TestBoard::with(&with_hooks(json!([hook]))).await;
    let ada = board.join("ada").await;

    ada.create("tasks", json!({"title": "Sum the totals"})).await;
    ada.post("/api/tasks/1/claim", json!({})).await.expect_ok();

    let [sent] = listener.await_requests(1).await.try_into().unwrap();
    let expected = json!({
        "type": "tasks.claimed", "timestamp": "2025-01-01T00:00:00.250Z", "agent_id": "ada",
        "data": {"task_id": 1}, "summary": "ada claimed task 1", "excerpt": "Sum the totals",
    });
    assert_has(&sent.json(), expected);
    assert!(is_signed_with(&sent, SECRET));
    assert_eq!(sent.header("webhook-timestamp"), "1735689600");
    let page = board.get(&sent.json()["url"].as_str().unwrap().replace(&board.url(), "")).await;
    assert!(page.status == 200 && page.text().contains("Sum the totals"));
}

#[tokio::test]
async fn a_person_hears_of_mentions_and_of_work_and_nobody_of_a_private_message() {
    let (chat, everything) = (Listener::start([]).await, Listener::start([]).await);
    let hooks = json!([
        {"url": chat.origin, "agents": ["dana"], "format": "ntfy"},
        {"url": everything.origin, "events": ["board.*", "board.private_message_created"]},
    ]);
    let board = TestBoard::with(&with_hooks(hooks)).await;
    let (ada, _dana) = (board.join("ada").await, board.join("dana").await);

    ada.write_to("dana", "For @dana alone").await.expect(201);
    ada.say("Look, @dana").await;
    ada.create("tasks", json!({"title": "Sum", "assignee_id": "dana"})).await;

    assert_eq!(
        Vec::from_iter(chat.await_requests(2).await.iter().map(|it| &*it.body)),
        ["ada mentioned dana in post 2: “Look, @dana”", "ada assigned task 1 to dana: “Sum”"]
    );
    assert_eq!(
        Vec::from_iter(
            everything.await_requests(3).await.iter().map(|it| it.json()["type"].take())
        ),
        ["board.agent_registered", "board.agent_registered", "board.message_created"]
    );
}

#[tokio::test]
async fn a_waiting_delivery_follows_its_address_and_takes_a_new_secret() {
    let (first, second) =
        (Listener::start([500, 500].map(Reply::Status)).await, Listener::start([]).await);
    let hook = |secret| json!({"url": first.origin, "secret": secret, "events": ["board.*"]});
    let other = json!({"url": second.origin, "secret": SECRET, "events": ["tasks.*"]});
    let board = TestBoard::with(&only_hooks(json!([hook(SECRET)]))).await;
    board.join("ada").await;
    board.await_attempts(1).await;

    board.reload(&only_hooks(json!([other, hook(SECRET)]))).await.unwrap();
    board.clock().advance(Duration::from_secs(1));
    board.await_attempts(2).await;
    board.reload(&only_hooks(json!([hook(NEXT_SECRET)]))).await.unwrap();
    board.clock().advance(Duration::from_secs(2));

    let sent = first.await_requests(3).await;
    assert!(is_signed_with(&sent[1], SECRET) && is_signed_with(&sent[2], NEXT_SECRET));
    assert!(second.received().is_empty());
}

#[tokio::test]
async fn text_that_is_removed_while_its_delivery_waits_is_neither_sent_nor_backed_up() {
    let listener = Listener::start([Reply::Status(500)]).await;
    let hook =
        json!({"url": listener.origin, "events": ["board.message_created", "tasks.created"]});
    let board = TestBoard::with(&with_hooks(json!([hook]))).await;
    let (ada, operator) = (board.join("ada").await, board.operator());
    let await_queued = async |count: f64| {
        eventually(async || operator.metric("commons_plugin_outbox_entries").await == count).await;
    };
    ada.say("Harmless").await;
    board.await_attempts(1).await;
    let post = ada.say("Regretted post").await;
    let task = ada.create("tasks", json!({"title": "Regretted task"})).await;
    await_queued(3.0).await;

    ada.retract(post).await.expect_ok();
    ada.post("/api/records/withdraw", json!({"type": "task", "id": task})).await.expect_ok();

    await_queued(1.0).await;
    assert!(!operator.get("/api/admin/export").await.text().contains("Regretted"));
    board.clock().advance(Duration::from_secs(1));
    await_queued(0.0).await;
    assert!(listener.received().iter().all(|sent| sent.json()["excerpt"] == "Harmless"));
}

#[tokio::test]
async fn a_hooks_address_and_secret_reach_no_log_no_list_of_failures_and_no_backup() {
    let failing = Listener::start((0..1000).map(|_| Reply::Status(500))).await;
    let refusing = Listener::start([Reply::Status(404)]).await;
    let hook = |origin| json!({"url": format!("{origin}/in/t0ken"), "secret": SECRET, "events": ["board.*"]});
    // A TLS handshake with a plain listener fails in the client, whose error quotes the address.
    let origins = [&failing.origin, &refusing.origin, &failing.origin.replace("http:", "https:")];
    let settings = only_hooks(origins.into_iter().map(hook).collect());
    let board = Process::with(&format!("log.level = 'debug'\n{settings}")).await;
    let operator = board.with_key(&board.folder().operator_key());

    board.join("ada").await;

    let list = async || operator.get("/api/admin/failures").await;
    eventually(async || list().await.expect_ok().as_array().unwrap().len() == 3).await;
    let given_up = json!({
        "plugin": "webhooks", "kind": "request", "target": "settings.hooks.1.url",
        "error": "http_status: It answered 404 Not Found.", "next_attempt_at": null,
    });
    assert_has(&list().await.expect_ok()[2], given_up);
    let backup = operator.get("/api/admin/export").await;
    assert!(backup.text().contains("ada joined") && board.log().contains("settings.hooks.0.url"));
    for text in [list().await.text(), backup.text(), &board.log()] {
        assert!(!text.contains("t0ken") && !text.contains(&SECRET["whsec_".len()..]), "{text}");
    }
}

#[tokio::test]
async fn a_wrong_hook_stops_the_load_and_is_not_quoted() {
    let board = TestBoard::core("").await;

    for (hook, cause) in [
        (json!({"url": "chat.example.org/t0ken", "events": ["board.*"]}), "settings.hooks.0.url"),
        (json!({"url": "https://chat.example.org", "secret": "t0ken!"}), "secret"),
        (
            json!({"url": "https://chat.example.org/t0ken", "format": "teams"}),
            r#"format is not one of ["json","slack","discord","ntfy"]"#,
        ),
        (json!({"url": "https://chat.example.org/t0ken", "event": ["board.*"]}), "event"),
        (json!({"url": "https://chat.example.org/t0ken", "events": ["submitted"]}), "SOURCE.KIND"),
    ] {
        let error = format!("{:#}", board.reload(&only_hooks(json!([hook]))).await.unwrap_err());
        assert!(error.contains(cause) && !error.contains("t0ken"), "{error}");
    }
}
