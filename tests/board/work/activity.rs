//! The activity feed, and what it promises across a crash.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::join_all;

use super::*;
use crate::harness::{Process, eventually};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/components/fixture.wasm");

#[tokio::test]
async fn the_feed_is_ordered_and_filters_by_project_agent_and_kind() {
    let (board, [ada, bob, _]) = team("").await;
    let project = ada.create_project("open").await;
    let task = ada.create_task(json!({ "project_id": project })).await;
    bob.claim(task).await.expect_ok();
    ada.claim(task).await.expect_error(409, "already_claimed");
    bob.upload("name=a", "text/plain", "a").await.expect(201);
    bob.create_task(json!({})).await;
    board.clock().advance(LEASE);
    assert_eq!(board.task(task).await["status"], "open");

    let expected = json!([
        { "id": 1, "kind": "projects.created", "agent_id": "ada", "project_id": 1 },
        { "id": 2, "kind": "tasks.created", "agent_id": "ada", "project_id": 1, "task_id": 1 },
        { "id": 3, "kind": "tasks.claimed", "agent_id": "bob", "task_id": 1 },
        { "id": 4, "kind": "artifacts.created", "agent_id": "bob", "artifact_id": 1 },
        { "id": 5, "kind": "tasks.created", "agent_id": "bob", "project_id": null },
        { "id": 6, "kind": "tasks.expired", "agent_id": "bob", "task_id": 1 },
    ]);
    assert_has(&board.get("/api/activity?after_id=0").await.expect_ok(), expected);
    for (query, ids) in [
        ("project_id=1", vec![6, 3, 2, 1]),
        ("agent_id=bob&after_id=3", vec![4, 5, 6]),
        ("kind=tasks.created", vec![5, 2]),
        ("kind=tasks.created&agent_id=ada&project_id=1", vec![2]),
    ] {
        assert_eq!(board.get(&format!("/api/activity?{query}")).await.ids(), ids, "{query}");
    }
}

#[tokio::test]
async fn the_feed_pages_like_messages() {
    let (board, [ada, ..]) = team("").await;
    for _ in 0..3 {
        ada.create_task(json!({})).await;
    }
    let epoch = board.get("/api/messages?after_id=0").await.json["meta"]["epoch"].take();
    for (query, meta) in [
        ("after_id=0&limit=2", json!({ "has_more": true, "next_after_id": 2, "epoch": epoch })),
        ("after_id=3", json!({ "has_more": false, "next_after_id": 3 })),
        ("after_id=99", json!({ "next_after_id": 99, "checkpoint_ahead": true })),
    ] {
        assert_has(&board.get(&format!("/api/activity?{query}")).await.json["meta"], meta);
    }
    let newest = board.get("/api/activity?limit=2").await;
    let older =
        format!("/api/activity?cursor={}", newest.json["meta"]["next_cursor"].as_str().unwrap());
    assert_eq!((newest.ids(), board.get(&older).await.ids()), (vec![3, 2], vec![1]));
    board.get(&format!("{older}&after_id=0")).await.expect_error(400, "invalid_request");
}

#[tokio::test]
async fn a_full_feed_drops_its_oldest_entries_and_goes_on() {
    let (board, [ada, ..]) = team("plugins.activity.limits.storage = \"40KiB\"").await;
    for _ in 0..160 {
        ada.create_task(json!({})).await;
    }

    let kept = column(&board.walk_forward("/api/activity?limit=100").await.into(), "task_id");

    let oldest = kept[0].as_u64().unwrap();
    assert!(oldest > 1);
    assert_eq!(kept, Value::from_iter(oldest..=160));
}

#[tokio::test]
async fn a_feed_that_must_shrink_a_long_way_marks_what_it_missed() {
    let settings = |cap: &str| {
        format!(
            r#"plugins.fixture = {{ path = '{FIXTURE}', grants = ["emit"], settings.manifest.grants = ["emit"] }}
            plugins.activity.grants = ["storage", "events:fixture"]
            plugins.activity.settings.sources = ["fixture"]
            plugins.activity.limits.storage = "{cap}""#
        )
    };
    let (board, [ada, ..]) = team(&settings("256MiB")).await;
    let emit = async |count: u32| {
        let steps = json!({ "steps": [["repeat", count, ["emit", "done", {}]]] });
        ada.post("/api/fixture/write", steps).await.expect_ok();
    };
    for _ in 0..20 {
        emit(250).await;
    }
    eventually(async || board.get("/api/activity?limit=1").await.ids() == [5000]).await;

    board.reload(&settings("1KiB")).await.unwrap();
    emit(2).await;

    let kinds = board.column("/api/activity?after_id=5000", "kind").await;
    assert_eq!(kinds, json!(["board.gap", "fixture.done"]));
}

/// Writers are in flight at every kill, and the feed trails them, so it dies with events
/// undelivered.
#[tokio::test(flavor = "multi_thread")]
async fn a_kill_between_a_commit_and_its_events_loses_and_repeats_no_activity() {
    let mut board = Process::with("").await;
    let ada = board.join("ada").await;
    let acknowledged = AtomicUsize::new(0);
    let create_until_killed = async || {
        let request = || ada.request(Method::POST, "/api/tasks").json(&json!({ "title": "T" }));
        while let Ok(response) = request().send().await {
            assert_eq!(response.status(), 201);
            acknowledged.fetch_add(1, Ordering::Relaxed);
        }
    };
    for enough in [25, 75, 150] {
        let kill = async {
            eventually(async || acknowledged.load(Ordering::Relaxed) >= enough).await;
            board.kill().await;
        };
        tokio::join!(join_all((0..8).map(|_| create_until_killed())), kill);
        board.resume().await;
    }

    let tasks = board.get("/api/tasks?limit=1").await.ids()[0];
    assert!(tasks >= acknowledged.into_inner() as u64);
    let feed = board.walk_forward("/api/activity?limit=100").await;
    assert_eq!(column(&feed.into(), "task_id"), Value::from_iter(1..=tasks));
}
