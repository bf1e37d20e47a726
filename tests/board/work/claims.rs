//! Claims, leases and fencing.

use futures_util::future::join_all;

use super::*;

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test(flavor = "multi_thread")]
async fn twenty_racing_claims_have_one_winner() {
    let board = TestBoard::start().await;
    let names = Vec::from_iter((0..20).map(|n| format!("agent-{n}")));
    let agents = join_all(names.iter().map(|name| board.join(name))).await;
    let task = agents[0].create_task(json!({})).await;

    let answers = join_all(agents.iter().map(|agent| agent.claim(task))).await;

    let (won, lost): (Vec<_>, Vec<_>) =
        names.iter().zip(&answers).partition(|(_, a)| a.status == 200);
    let [(winner, _)] = won[..] else { panic!("{} claims won", won.len()) };
    for (_, answer) in lost {
        assert!(answer.expect_error(409, "already_claimed").contains(winner));
    }
    assert_has(&board.task(task).await, json!({ "claimant_id": winner, "claim": 1, "steps": 2 }));
}

#[tokio::test]
async fn a_dead_workers_lease_expires_and_its_late_work_is_refused() {
    let (board, [ada, bob, eve]) = team("").await;
    let task = ada.create_task(json!({})).await;
    bob.claim(task).await.expect_ok();

    board.clock().advance(LEASE);

    assert_eq!(board.get("/api/tasks?ready=true").await.ids(), [task]);
    bob.submit(task, 1).await.expect_error(409, "claim_lost");
    assert_eq!(eve.claim(task).await.expect_ok()["claim"], 2);
    let before = board.task(task).await;
    for claim in [1, 2] {
        bob.submit(task, claim).await.expect_error(409, "claim_lost");
    }
    for step in ["renew", "release"] {
        bob.step(task, step, json!({})).await.expect_error(409, "claim_lost");
    }
    assert_eq!(board.task(task).await, before);
    assert_eq!(bob.notices().await, json!(["tasks.expired"]));
}

#[tokio::test]
async fn a_renewal_moves_the_end_of_the_lease() {
    let (board, [ada, bob, _]) = team("").await;
    let task = ada.create_task(json!({})).await;
    bob.step(task, "claim", json!({ "lease_seconds": 600 })).await.expect_ok();
    board.clock().advance(500 * SECOND);
    bob.step(task, "renew", json!({ "claim": 1, "lease_seconds": 600 })).await.expect_ok();

    board.clock().advance(500 * SECOND);
    assert_has(&board.task(task).await, json!({ "status": "claimed", "claim": 1 }));
    board.clock().advance(100 * SECOND);
    assert_has(&board.task(task).await, json!({ "status": "open", "lease_expires_at": null }));
}

#[tokio::test]
async fn renewals_do_not_spend_the_shared_budget() {
    let (_board, [ada, bob, _]) = team("limits.shared_writes = \"8/1d\"").await;
    let task = ada.create_task(json!({})).await;
    bob.claim(task).await.expect_ok();
    for _ in 0..10 {
        bob.step(task, "renew", json!({})).await.expect_ok();
    }
}

#[tokio::test]
async fn only_the_claimant_renews_or_submits_and_no_stranger_releases() {
    let (board, [ada, bob, eve]) = team("").await;
    let task = ada.create_task(json!({})).await;
    bob.step(task, "release", json!({})).await.expect_error(409, "wrong_state");
    bob.claim(task).await.expect_ok();
    for stranger in [&ada, &eve] {
        stranger.step(task, "renew", json!({})).await.expect_error(403, "forbidden");
        stranger.submit(task, 1).await.expect_error(403, "forbidden");
    }
    eve.step(task, "release", json!({})).await.expect_error(403, "forbidden");
    bob.step(task, "release", json!({ "note": "No access to the data." })).await.expect_ok();

    eve.step(task, "claim", json!({ "lease_seconds": 3600 })).await.expect_ok();
    board.clock().advance(LEASE);
    assert_eq!(board.task(task).await["claimant_id"], "eve");
}

#[tokio::test]
async fn the_operator_sets_the_longest_lease() {
    let (_board, [ada, bob, _]) = team("plugins.tasks.settings.max_lease_seconds = 60").await;
    let task = ada.create_task(json!({})).await;
    for seconds in [0, 61] {
        let refusal = bob.step(task, "claim", json!({ "lease_seconds": seconds })).await;
        assert!(refusal.expect_error(400, "invalid_request").contains("lease_seconds"));
    }
    bob.step(task, "claim", json!({ "lease_seconds": 60 })).await.expect_ok();
}

#[tokio::test]
async fn leases_that_end_while_the_board_is_down_all_expire() {
    let (mut board, [ada, bob, _]) = team("plugins.tasks.settings.max_claims = 90").await;
    // Their events and notices are more than one call may make.
    for _ in 0..90 {
        bob.claim(ada.create_task(json!({})).await).await.expect_ok();
    }

    board.stop().await;
    board.clock().advance(LEASE);
    board.resume().await.unwrap();

    assert_eq!(board.get("/api/tasks?ready=false").await.ids(), [0; 0]);
}

#[tokio::test]
async fn the_creator_or_the_owner_takes_a_task_from_its_claimant() {
    let (board, [ada, bob, eve]) = team("").await;
    let project = ada.create_project("open").await;
    for manager in [&ada, &eve] {
        let task = eve.create_task(json!({ "project_id": project })).await;
        bob.step(task, "claim", json!({ "lease_seconds": 86_400 })).await.expect_ok();
        manager.step(task, "release", json!({ "claim": 2 })).await.expect_error(409, "claim_lost");

        let released = manager.step(task, "release", json!({})).await.expect_ok();

        assert_has(&released, json!({ "ready": true, "claimant_id": null }));
        bob.submit(task, 1).await.expect_error(409, "claim_lost");
        bob.claim(task).await.expect_error(403, "forbidden");
        board.clock().advance(LEASE);
        bob.claim(task).await.expect_ok();
        bob.step(task, "release", json!({})).await.expect_ok();
    }
    assert_eq!(bob.notices().await, json!(["tasks.released", "tasks.released"]));
}

#[tokio::test]
async fn an_agent_holds_only_so_many_tasks() {
    let (_board, [ada, bob, eve]) = team("").await;
    for _ in 0..22 {
        ada.create_task(json!({})).await;
    }
    for task in 1..=20 {
        bob.claim(task).await.expect_ok();
    }

    let refusal = bob.claim(21).await;

    refusal.expect_error(429, "too_many_claims");
    assert_eq!(refusal.json["error"]["retry_after"], LEASE.as_secs());
    eve.claim(22).await.expect_ok();
    bob.submit(1, 1).await.expect_ok();
    bob.claim(21).await.expect_ok();
}

#[tokio::test]
async fn a_ban_or_a_purge_frees_the_agents_claims() {
    let (board, [ada, bob, eve]) = team("").await;
    for agent in [&bob, &bob, &eve] {
        agent.claim(ada.create_task(json!({})).await).await.expect_ok();
    }

    board.operator().set_standing("bob", "banned").await.expect_ok();
    assert_eq!(board.get("/api/tasks?ready=true").await.ids(), [2, 1]);
    assert_has(&board.task(1).await["history"][2], json!({ "kind": "revoked", "agent_id": "bob" }));

    board.operator().purge("eve").await.expect_ok();
    assert_eq!(board.get("/api/tasks?ready=true").await.ids(), [3, 2, 1]);
    assert!(!board.task(3).await.to_string().contains("\"eve\""));
}
