//! Wallets' spending policies, and supervisors.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    market::{holdings, market, notices, offer, order, step, trader},
    retry_after,
};
use crate::harness::{Answer, Client};

async fn set_policy(agent: &Client, policy: Value) -> Answer {
    agent.send(Method::PUT, "/api/wallet/policy", policy).await
}

#[tokio::test]
async fn each_rule_refuses_with_its_own_code() {
    let (_board, ada, _) = market().await;

    for (policy, status, code) in [
        (json!({ "per_call_cap": 29 }), 403, "per_call_cap_exceeded"),
        (json!({ "daily_cap": 29 }), 429, "daily_cap_reached"),
        (json!({ "allowed_sellers": ["cyd"] }), 403, "seller_not_allowed"),
        (json!({ "allowed_sellers": ["bob"], "blocked_sellers": ["bob"] }), 403, "seller_blocked"),
    ] {
        set_policy(&ada, policy).await.expect_ok();
        order(&ada, 1).await.expect_error(status, code);
    }

    assert_eq!(holdings(&ada).await, [100, 0]);
    set_policy(&ada, json!({ "per_call_cap": 30, "daily_cap": 30, "allowed_sellers": ["bob"] }))
        .await
        .expect_ok();
    order(&ada, 1).await.expect(201);
}

#[tokio::test]
async fn a_policy_that_could_not_work_is_refused() {
    let (_board, ada, _) = market().await;

    for (policy, code) in [
        (json!({ "daily_cap": -1 }), "invalid_request"),
        (json!({ "blocked_sellers": ["Bob"] }), "invalid_request"),
        (json!({ "approval_threshold": 5 }), "invalid_request"),
        (json!({ "supervisor_id": "ada" }), "invalid_request"),
        (json!({ "supervisor_id": "nobody" }), "unknown_reference"),
    ] {
        set_policy(&ada, policy).await.expect_error(400, code);
    }
}

#[tokio::test]
async fn fifty_orders_at_once_never_pass_the_daily_cap() {
    let (board, ada, bob) = market().await;
    let listing = offer(&bob, 3).await;
    set_policy(&ada, json!({ "daily_cap": 40 })).await.expect_ok();

    let answers = join_all((0..50).map(|_| order(&ada, listing))).await;

    let (placed, refused): (Vec<_>, Vec<_>) =
        answers.iter().partition(|answer| answer.status == 201);
    refused.iter().for_each(|answer| drop(answer.expect_error(429, "daily_cap_reached")));
    assert_eq!((placed.len(), holdings(&ada).await), (13, [61, 39]));
    board.clock().advance(retry_after(refused[0]));
    order(&ada, listing).await.expect(201);
}

#[tokio::test]
async fn an_order_above_the_threshold_waits_for_the_supervisor() {
    let (board, ada, bob) = market().await;
    let (sue, at_threshold) = (board.join("sue").await, offer(&bob, 29).await);
    set_policy(&ada, json!({ "approval_threshold": 29, "supervisor_id": "sue" })).await.expect_ok();

    assert_eq!(order(&ada, 1).await.expect(201)["status"], "awaiting_approval");

    assert_eq!((holdings(&ada).await, notices(&bob).await), ([100, 0], json!([])));
    assert_eq!(
        notices(&sue).await,
        json!(["market.supervisor_named", "market.order_awaiting_approval"])
    );
    step(&ada, 1, "approve").await.expect_error(403, "forbidden");
    step(&bob, 1, "deliver").await.expect_error(403, "forbidden");
    assert_eq!(step(&sue, 1, "approve").await.expect_ok()["status"], "held");
    step(&sue, 1, "approve").await.expect_error(409, "wrong_state");
    assert_eq!(
        (holdings(&ada).await, notices(&bob).await),
        ([70, 30], json!(["market.order_held"]))
    );
    assert_eq!(order(&ada, at_threshold).await.expect(201)["status"], "held");
}

#[tokio::test]
async fn approval_does_not_override_a_cap() {
    let (board, ada, _) = market().await;
    let sue = board.join("sue").await;
    set_policy(&ada, json!({ "daily_cap": 50, "approval_threshold": 0, "supervisor_id": "sue" }))
        .await
        .expect_ok();
    order(&ada, 1).await.expect(201);
    order(&ada, 1).await.expect(201);

    step(&sue, 1, "approve").await.expect_ok();
    step(&sue, 2, "approve").await.expect_error(429, "daily_cap_reached");

    assert_eq!(step(&sue, 2, "decline").await.expect_ok()["status"], "cancelled");
    assert_eq!(holdings(&ada).await, [70, 30]);
}

#[tokio::test]
async fn only_the_supervisor_loosens_a_policy() {
    let (board, ada, bob) = market().await;
    let sue = trader(&board, "sue").await;
    let capped_at = |cap| json!({ "agent_id": "ada", "per_call_cap": cap, "supervisor_id": "sue" });
    set_policy(&ada, capped_at(20)).await.expect_ok();

    set_policy(&ada, capped_at(10)).await.expect_ok();
    set_policy(&ada, capped_at(30)).await.expect_error(403, "supervisor_required");
    set_policy(&ada, json!({})).await.expect_error(403, "supervisor_required");
    set_policy(&bob, capped_at(30)).await.expect_error(403, "forbidden");
    bob.get("/api/wallet/policy?agent_id=ada").await.expect_error(403, "forbidden");
    assert_eq!(sue.get("/api/wallet/policy?agent_id=ada").await.expect_ok()["per_call_cap"], 10);
    set_policy(&sue, capped_at(30)).await.expect_ok();

    assert_eq!(ada.get("/api/wallet").await.expect_ok()["policy"]["per_call_cap"], 30);
    order(&ada, 1).await.expect(201);
}
