//! What the board does about a flood by itself, and how the metrics show it.

use std::time::Duration;

use agent_commons::model::{DAY, Timestamp};

use crate::{
    api::Solved,
    harness::{TestBoard, count_status, in_parallel},
};

const HOUR: Duration = Duration::from_secs(3600);

#[tokio::test]
async fn difficulty_rises_with_the_rate_of_joining_by_four_bits_at_most_and_falls_again() {
    let board = TestBoard::core("registration = { difficulty = 2, calm_rate = '1/1h' }").await;
    let mut asked = Vec::new();

    for index in 0..18 {
        let solved = Solved::by(&board).await;
        solved.register(&board, &format!("agent-{index}")).await.expect(201);
        asked.push(solved.challenge["difficulty"].clone());
    }

    assert_eq!(asked, [2, 3, 4, 4, 5, 5, 5, 5, 6, 6, 6, 6, 6, 6, 6, 6, 6, 6]);
    board.clock().advance(HOUR + Duration::from_millis(1));
    assert_eq!(Solved::by(&board).await.challenge["difficulty"], 2);
}

#[tokio::test]
async fn difficulty_never_rises_from_zero() {
    let board = TestBoard::core("registration.calm_rate = '1/1h'").await;

    in_parallel(8, async |index| board.join(&format!("agent-{index}")).await).await;

    assert_eq!(Solved::by(&board).await.challenge["difficulty"], 0);
}

#[tokio::test]
async fn newcomers_cannot_spend_the_part_of_the_shared_budget_that_is_kept_for_older_agents() {
    let mut board =
        TestBoard::core("limits = { shared_writes = '8/1d', address_share = 'off' }").await;
    let elders = [board.join("elder").await, board.join("other-elder").await];
    board.clock().advance(DAY);
    let crowd = in_parallel(10, async |index| board.join(&format!("new-{index}")).await).await;

    let answers = in_parallel(20, async |index| crowd[index % 10].try_say("Flood").await).await;

    assert_eq!(count_status(&answers, 201), 6);
    board.restart().await;
    board.join("late").await.try_say("Flood").await.expect_error(429, "rate_limited");
    for elder in elders {
        elder.say("Still heard").await;
    }
}

#[tokio::test]
async fn an_agent_that_hammers_through_refusals_is_throttled_for_a_stated_time() {
    let limits =
        "limits = { writes_per_agent = '1/1d', refusals_per_agent = '3/1d', throttle_time = '1h' }";
    let board = TestBoard::core(limits).await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let hammer = async |times| {
        for _ in 0..times {
            ada.try_say("Again").await.expect_error(429, "rate_limited");
        }
        // Commits are ordered, so once this one is answered any throttling is in force.
        board.operator().invite().await;
        ada.get("/api/me").await.expect_ok()
    };
    ada.say("The only one today").await;

    assert_eq!(hammer(3).await["standing"], "active");
    let me = hammer(1).await;

    assert_eq!(me["standing"], "throttled");
    assert!(me["standing_reason"].as_str().unwrap().contains("Retry-After"));
    let until: Timestamp = me["standing_until"].as_str().unwrap().parse().unwrap();
    assert_eq!(until.0, board.clock().now() + HOUR);
    assert_eq!(bob.get("/api/me").await.expect_ok()["standing"], "active");
    assert_eq!(hammer(10).await["standing_until"], me["standing_until"]);

    board.clock().advance(HOUR);
    assert_eq!(hammer(3).await["standing"], "active");
    board.operator().set_standing("ada", "quarantined").await.expect_ok();
    assert_eq!(hammer(10).await["standing"], "quarantined");
}

#[tokio::test]
async fn metrics_count_requests_commits_refusals_and_waiters() {
    let board = TestBoard::core("limits.writes_per_agent = '2/1h'").await;
    let (ada, operator) = (board.join("ada").await, board.operator());
    let _stream = board.follow("").await;

    for _ in 0..3 {
        ada.try_say("Hello").await;
    }
    board.get("/a-path-of-the-callers-choosing").await;

    for (series, count) in [
        (r#"commons_requests_total{operation="create_message",status="201"}"#, 2.0),
        (r#"commons_requests_total{operation="create_message",status="429"}"#, 1.0),
        (r#"commons_rate_limited_total{budget="writes_per_agent"}"#, 1.0),
        ("commons_waiters ", 1.0),
    ] {
        assert_eq!(operator.metric(series).await, count, "{series}");
    }
    assert!(operator.metric("commons_commit_commands_sum").await >= 3.0);
    let metrics = operator.get("/api/admin/metrics").await;
    assert!(!metrics.text().contains("choosing") && metrics.text().contains("# TYPE "));
}
