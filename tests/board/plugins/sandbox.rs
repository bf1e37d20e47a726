//! A plugin that misbehaves fails alone, promptly, and leaves nothing behind.

use std::io::ErrorKind;

use futures_util::future::join_all;
use serde_json::json;

use super::{fixtures, start, with_notes};
use crate::harness::{Process, count_status};

#[tokio::test]
async fn each_misdeed_fails_with_its_cause_and_undoes_the_calls_writes() {
    let mut table = with_notes(&["emit", "notify", "blobs"]);
    table["limits"] = json!({"memory": "32MiB", "host_calls": 500});
    let (_board, ada) = start(table).await;

    for (misdeed, cause) in [
        (json!(["panic", "on purpose"]), "it crashed"),
        (json!(["recurse"]), "stack exhausted"),
        (json!(["allocate", 40_000_000]), "memory limit of 32"),
        (json!(["long_answer", 5_000_000]), "output limit of 4"),
        (json!(["repeat", 1000, ["log", "again"]]), "host_calls limit of 500"),
        (json!(["repeat", 300, ["emit", "noise", {}]]), "at most 256 events"),
        (json!(["emit", "essay", {"text": "x".repeat(3000)}]), "at most 2048 bytes"),
        (json!(["pad", "notes", 2_000_000]), "at most 1 MiB"),
        (json!(["repeat", 9, ["pad", "notes", 1_000_000]]), "at most 8 MiB"),
        (json!(["put", "notes", "list", [1]]), "must be a JSON object"),
        (json!(["put", "notes", "", {}]), "a key must be"),
        (json!(["get", "undeclared", "a"]), "no collection"),
        (json!(["put", "$ids", "notes", {}]), "no collection"),
        (json!(["find", "notes", {"where": {"color": 1}}]), "no index has the field"),
        (json!(["answer", {"raw": "{not json"}]), "not the declared JSON"),
        (json!(["fail", "made_up", "No."]), "undeclared code"),
    ] {
        let steps = json!([["put", "notes", "a", {}], ["notify", "ada", "hello", {}], misdeed]);
        ada.writes(steps).await.expect_fault(cause);
    }

    assert!(ada.documents("fixture", "notes").await.is_empty());
    assert!(ada.get("/api/notifications").await.ids().is_empty());
    assert_eq!(ada.writes(json!([["next_id", "notes"]])).await.expect_ok(), 1);
}

#[tokio::test]
async fn a_busy_loop_and_a_sleep_end_at_the_time_limit() {
    let mut table = with_notes(&[]);
    table["limits"] = json!({"time": "800ms"});
    let (board, ada) = start(table).await;

    for stall in [json!(["spin"]), json!(["sleep", 3_600_000])] {
        let answer = ada.writes(json!([["put", "notes", "a", {}], stall])).await;
        answer.expect_fault("time limit of 800ms");
    }

    board.reload(&fixtures(json!({"fixture": with_notes(&[])}))).await.unwrap();
    assert!(ada.documents("fixture", "notes").await.is_empty());
}

#[tokio::test]
async fn the_end_of_a_long_queue_for_a_slow_plugin_is_told_to_retry() {
    let mut table = with_notes(&[]);
    table["limits"] = json!({"time": "1s"});
    let (_board, ada) = start(table).await;

    // One write runs at a time, so the last would wait for a minute.
    let answers = join_all((0..60).map(|_| ada.writes(json!([["sleep", 3_600_000]])))).await;

    assert!(count_status(&answers, 503) > 0);
    for answer in answers {
        if answer.status == 503 {
            assert!(answer.expect_error(503, "unavailable").contains("plugin fixture is busy"));
            assert!(answer.header("retry-after").is_some());
        } else {
            answer.expect_fault("time limit");
        }
    }
}

#[tokio::test]
async fn the_board_and_other_plugins_answer_while_one_spins() {
    let tables = json!({"fixture": {}, "other": with_notes(&[])});
    let (board, ada) = super::start_all(tables).await;
    let spins = ["fixture/read", "fixture/write"].map(|at| ada.run_in(at, json!([["spin"]])));
    let others = async {
        for _ in 0..3 {
            ada.say("Still here").await;
            ada.run_in("other/write", json!([["increment", "notes", "n"]])).await.expect_ok();
            board.get("/api/fixture/ping").await.expect_ok();
        }
    };

    tokio::select! {
        biased;
        answers = join_all(spins) => panic!("the spinning calls ended first: {answers:?}"),
        () = others => {}
    }
}

#[tokio::test]
async fn a_plugin_has_no_files_network_or_environment() {
    let (board, ada) = start(json!({})).await;
    let file = board.folder().path("note.txt");
    std::fs::write(&file, "For the host alone").unwrap();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();

    ada.reads(json!(["read_file", file])).await.expect_fault("it crashed");
    ada.reads(json!(["connect", listener.local_addr().unwrap()])).await.expect_fault("it crashed");

    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(ada.reads(json!(["environment"])).await.expect_ok(), 0);
}

#[tokio::test]
async fn a_read_cannot_write() {
    let (_board, ada) = start(with_notes(&["emit", "notify", "blobs"])).await;

    for step in [
        json!(["put", "notes", "a", {}]),
        json!(["delete", "notes", "a"]),
        json!(["next_id", "notes"]),
        json!(["create_blob", "bytes"]),
        json!(["emit", "news", {}]),
        json!(["schedule", "later", 1, "due", {}]),
        json!(["unschedule", "later"]),
        json!(["notify", "ada", "hello", {}]),
    ] {
        for operation in ["fixture/read", "fixture/forward"] {
            ada.run_in(operation, json!([step])).await.expect_fault("read-only");
        }
    }
}

#[tokio::test]
async fn a_full_store_refuses_more_until_something_is_deleted() {
    let mut table = with_notes(&[]);
    table["limits"] = json!({"storage": "25KB"});
    let (_board, ada) = start(table).await;
    let pad = json!([["pad", "notes", 10_000]]);
    ada.writes(json!([["repeat", 2, pad[0]]])).await.expect_ok();

    let message = ada.writes(pad.clone()).await.expect_error(429, "storage_full");

    assert!(message.contains("plugins.fixture.limits.storage"), "{message}");
    ada.writes(json!([["delete", "notes", "1"]])).await.expect_ok();
    ada.writes(pad).await.expect_ok();
}

#[tokio::test]
async fn the_log_gets_a_bounded_share_of_a_flood_and_a_crashs_message() {
    let board = Process::with(&fixtures(json!({"fixture": {}}))).await;

    board.reads(json!(["repeat", 500, ["log", "chatter\nforged line"]])).await.expect_ok();
    board.reads(json!(["panic", "the last words"])).await.expect_fault("it crashed");

    let log = board.log();
    assert_eq!(log.matches("chatter forged line").count(), 32, "{log}");
    assert!(log.contains("the last words"), "{log}");
}
