//! Repeating schedules. The clock starts just after midnight on 1 January 2025.

use std::time::Duration;

use serde_json::{Value, json};

use super::{alone, declaring, seen, two_hosts};
use crate::{harness::eventually, plugins::start};

const HOUR: Duration = Duration::from_hours(1);

fn scheduled(cron: &str) -> Value {
    declaring(json!({"schedules": {"digest": cron}}))
}

fn at_nine_on(days: &[u32]) -> Value {
    days.iter().map(|day| format!("2025-01-{day:02}T09:00:00.000Z")).collect()
}

#[tokio::test]
async fn each_occurrence_comes_once_and_missed_ones_do_not_pile_up() {
    let (mut board, ada) = start(scheduled("0 9 * * *")).await;
    board.clock().advance(HOUR * 8);
    assert_eq!(seen(&ada, "/at").await, json!([]));

    board.clock().advance(HOUR);
    assert_eq!(seen(&ada, "/kind").await, json!(["fixture.digest"]));
    board.restart().await;
    assert_eq!(seen(&ada, "/at").await, at_nine_on(&[1]));
    board.stop().await;
    board.clock().advance(HOUR * (24 * 5 + 3));
    board.resume().await.unwrap();

    assert_eq!(seen(&ada, "/at").await, at_nine_on(&[1, 6]));
    let since = json!(["2025-01-01T00:00:00.250Z", "2025-01-01T09:00:00.000Z"]);
    assert_eq!(seen(&ada, "/data/since").await, since);
}

#[tokio::test]
async fn an_occurrence_comes_without_any_call_and_on_one_host_only() {
    let ([first, second], _data) = two_hosts(&scheduled("0 9 * * *")).await;

    for day in 1..=3 {
        let before = first.board().last_commit();
        first.clock().advance(HOUR * 24);
        eventually(async || first.board().last_commit() > before).await;
        for host in [&first, &second] {
            assert_eq!(seen(host, "/at").await, at_nine_on(&Vec::from_iter(1..=day)));
        }
    }
}

#[tokio::test]
async fn a_reload_moves_or_ends_a_schedule() {
    let (board, ada) = start(scheduled("0 3 * * *")).await;

    board.reload(&alone(&scheduled("0 9 * * THU"))).await.unwrap();
    board.clock().advance(HOUR * 24);
    assert_eq!(seen(&ada, "/at").await, json!([]));
    board.clock().advance(HOUR * 24);
    assert_eq!(seen(&ada, "/at").await, at_nine_on(&[2]));

    board.reload(&alone(&declaring(json!({})))).await.unwrap();
    board.clock().advance(HOUR * 24 * 8);
    board.reload(&alone(&scheduled("0 9 * * THU"))).await.unwrap();
    assert_eq!(seen(&ada, "/at").await, at_nine_on(&[2]));
}

#[tokio::test]
async fn the_next_occurrence_replaces_one_that_keeps_failing_and_covers_its_time() {
    let mut failing = scheduled("0 9 * * *");
    failing["scripts"] = json!({"fixture.digest": [["panic", "No."]]});
    let (mut board, ada) = start(failing).await;
    for _ in 0..3 {
        board.clock().advance(HOUR * 24);
        assert_eq!(seen(&ada, "/at").await, json!([]));
    }
    let failures = board.operator().get("/api/admin/failures").await.expect_ok();
    assert_eq!(failures.as_array().unwrap().len(), 1);

    board.stop().await;
    board.folder().configure(&alone(&scheduled("0 9 * * *")));
    board.clock().advance(HOUR * 24);
    board.resume().await.unwrap();

    assert_eq!(seen(&ada, "/at").await, at_nine_on(&[4]));
    assert_eq!(seen(&ada, "/data/since").await, json!(["2025-01-01T00:00:00.250Z"]));
    assert_eq!(board.operator().get("/api/admin/failures").await.expect_ok(), json!([]));
}

#[tokio::test]
async fn a_bad_expression_stops_the_load_and_is_named() {
    let (board, _) = start(scheduled("@daily")).await;
    for cron in ["09:00", "", "0 25 * * *", "* * * * * *", "0 0 30 2 *"] {
        let error = format!("{:#}", board.reload(&alone(&scheduled(cron))).await.unwrap_err());
        assert!(error.contains("schedules.digest") && error.contains(cron), "{error}");
    }
}
