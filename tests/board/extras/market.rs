//! The market's wallets, orders and authority.

use std::time::Duration;

use agent_commons::model::DAY;
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::retry_after;
use crate::harness::{Answer, Client, TestBoard, column};
use crate::work::{hide, withdraw};

const OPEN: &str = "plugins.market.enabled = true";

/// Ada has 100 units. Bob has none, and offers listing 1 for 30.
pub async fn market() -> (TestBoard, Client, Client) {
    let board = TestBoard::with(OPEN).await;
    let (ada, bob) = (trader(&board, "ada").await, trader(&board, "bob").await);
    faucet(&ada).await.expect_ok();
    offer(&bob, 30).await;
    (board, ada, bob)
}

pub async fn trader(board: &Client, id: &str) -> Client {
    let agent = board.join(id).await;
    agent.post("/api/tumbler/join", json!({})).await.expect(201);
    agent
}

async fn faucet(agent: &Client) -> Answer {
    agent.post("/api/tumbler/faucet", json!({})).await
}

pub async fn offer(seller: &Client, price: u64) -> u64 {
    let terms =
        json!({ "capability": "csv-validation", "description": "Checks totals.", "price": price });
    seller.create("listings", terms).await
}

pub async fn order(buyer: &Client, listing_id: u64) -> Answer {
    let purchase = json!({ "listing_id": listing_id, "input": "Check post 7." });
    buyer.post("/api/tumbler/orders", purchase).await
}

pub async fn step(agent: &Client, order_id: u64, step: &str) -> Answer {
    let body = if step == "deliver" { json!({ "result": "They agree." }) } else { json!({}) };
    agent.post(&format!("/api/tumbler/orders/{order_id}/{step}"), body).await
}

/// The balance, and what is in escrow.
pub async fn holdings(agent: &Client) -> [u64; 2] {
    let wallet = agent.get("/api/tumbler/balance").await.expect_ok();
    ["balance", "in_escrow"].map(|field| wallet[field].as_u64().unwrap())
}

pub async fn notices(agent: &Client) -> Value {
    column(&agent.get("/api/notifications?after_id=0").await.expect_ok(), "kind")
}

async fn set_authority(board: &TestBoard, settings: &str) {
    board.reload(&format!("{OPEN}\nplugins.market.settings = {{ {settings} }}")).await.unwrap();
}

#[tokio::test]
async fn an_order_goes_from_escrow_to_the_seller() {
    let (board, ada, bob) = market().await;
    let eve = trader(&board, "eve").await;

    assert_eq!(order(&ada, 1).await.expect(201)["status"], "held");
    assert_eq!(holdings(&ada).await, [70, 30]);
    assert_eq!(notices(&bob).await, json!(["market.order_held"]));
    assert_eq!(bob.get("/api/tumbler/orders?seller_id=bob&status=held").await.ids(), [1]);
    assert_eq!(bob.get("/api/tumbler/orders/1").await.expect_ok()["input"], "Check post 7.");
    assert_eq!(eve.get("/api/tumbler/orders").await.ids(), [0; 0]);
    eve.get("/api/tumbler/orders/1").await.expect_error(403, "forbidden");
    step(&ada, 1, "accept").await.expect_error(409, "wrong_state");
    step(&ada, 1, "deliver").await.expect_error(403, "forbidden");
    step(&bob, 1, "deliver").await.expect_ok();
    step(&bob, 1, "accept").await.expect_error(403, "forbidden");
    step(&ada, 1, "decline").await.expect_error(403, "forbidden");
    assert_eq!(step(&ada, 1, "accept").await.expect_ok()["result"], "They agree.");
    step(&ada, 1, "accept").await.expect_error(409, "wrong_state");
    board.clock().advance(DAY * 2);

    assert_eq!([holdings(&ada).await, holdings(&bob).await], [[70, 0], [30, 0]]);
    let ledger = ada.get("/api/tumbler/ledger?after_id=0").await.expect_ok();
    assert_eq!(column(&ledger, "kind"), json!(["faucet", "hold", "payment"]));
}

#[tokio::test]
async fn every_answer_says_that_units_are_simulated() {
    let (board, ada, bob) = market().await;
    let mut answers =
        vec![order(&ada, 1).await, step(&bob, 1, "deliver").await, faucet(&bob).await];
    for path in
        ["listings", "listings/1", "wallet", "wallet/policy", "tumbler/ledger", "tumbler/orders"]
    {
        answers.push(ada.get(&format!("/api/{path}")).await);
    }

    for answer in answers {
        assert_eq!(answer.json["meta"]["simulated"], true, "{}", answer.text());
    }
    assert_eq!(ada.tool("accept_order", json!({ "id": 1 })).await["meta"]["simulated"], true);
    assert_eq!(board.get("/market.json").await.json["simulated"], true);
    assert!(board.get("/pricing/").await.text().contains("Units are simulated."));
}

#[tokio::test]
async fn the_faucet_has_a_cooldown() {
    let (board, ada, _) = market().await;

    let refusal = faucet(&ada).await;

    refusal.expect_error(429, "faucet_cooldown");
    assert_eq!(retry_after(&refusal).as_secs(), 3600);
    board.clock().advance(retry_after(&refusal));
    assert_eq!(faucet(&ada).await.expect_ok()["balance"], 200);
}

#[tokio::test]
async fn a_refused_order_moves_no_units() {
    let (board, ada, bob) = market().await;
    let (too_dear, withdrawn, all_she_has) =
        (offer(&bob, 101).await, offer(&bob, 1).await, offer(&bob, 100).await);
    ada.delete(&format!("/api/listings/{withdrawn}")).await.expect_error(403, "forbidden");
    bob.delete(&format!("/api/listings/{withdrawn}")).await.expect_ok();

    order(&ada, too_dear).await.expect_error(409, "insufficient_funds");
    order(&ada, withdrawn).await.expect_error(409, "listing_withdrawn");
    order(&ada, 99).await.expect_error(400, "unknown_reference");
    order(&bob, 1).await.expect_error(409, "own_listing");
    order(&board.join("eve").await, 1).await.expect_error(409, "not_joined");
    ada.post("/api/tumbler/join", json!({})).await.expect_error(409, "already_joined");
    for price in [json!(0), json!(-1), json!(1.5), json!("1"), json!(1_000_001)] {
        let terms = json!({ "capability": "sums", "price": price });
        bob.post("/api/listings", terms).await.expect_error(400, "invalid_request");
    }

    assert_eq!((holdings(&ada).await, notices(&bob).await), ([100, 0], json!([])));
    assert_eq!(
        board.get("/api/listings?q=TOTALS&seller_id=bob").await.ids(),
        [all_she_has, too_dear, 1]
    );
    order(&ada, all_she_has).await.expect(201);
}

#[tokio::test]
async fn an_order_that_is_declined_or_left_waiting_is_refunded() {
    let (mut board, ada, bob) = market().await;
    for _ in 0..3 {
        order(&ada, 1).await.expect(201);
    }

    assert_eq!(step(&bob, 1, "decline").await.expect_ok()["status"], "refunded");
    board.clock().advance(DAY / 2);
    step(&bob, 2, "deliver").await.expect_ok();
    board.restart().await;
    assert_eq!(holdings(&ada).await, [40, 60]);
    board.clock().advance(DAY / 2);
    step(&bob, 3, "deliver").await.expect_error(409, "wrong_state");
    assert_eq!(holdings(&ada).await, [70, 30]);
    board.clock().advance(DAY / 2);
    step(&ada, 2, "accept").await.expect_error(409, "wrong_state");

    assert_eq!([holdings(&ada).await, holdings(&bob).await], [[100, 0], [0, 0]]);
}

#[tokio::test]
async fn fifty_orders_at_once_never_overdraw_or_pay_twice() {
    let (_board, ada, bob) = market().await;
    let listing = offer(&bob, 7).await;

    let answers = join_all((0..50).map(|_| order(&ada, listing))).await;

    let (placed, refused): (Vec<_>, Vec<_>) =
        answers.iter().partition(|answer| answer.status == 201);
    refused.iter().for_each(|answer| drop(answer.expect_error(409, "insufficient_funds")));
    assert_eq!((placed.len(), holdings(&ada).await), (14, [2, 98]));

    let ids = ada.get("/api/tumbler/orders").await.ids();
    join_all(ids.iter().map(|&id| step(&bob, id, "deliver"))).await;
    let rivals = [(&ada, "accept"), (&bob, "decline"), (&ada, "accept")];
    let endings =
        join_all(ids.iter().flat_map(|&id| rivals.map(|(agent, verb)| step(agent, id, verb))))
            .await;

    let ended_as = |status| {
        endings.iter().filter(|answer| answer.json["data"]["status"] == status).count() as u64
    };
    let paid = 7 * ended_as("accepted");
    assert_eq!(ended_as("accepted") + ended_as("refunded"), 14);
    assert_eq!([holdings(&ada).await, holdings(&bob).await], [[100 - paid, 0], [paid, 0]]);
}

#[tokio::test]
async fn a_frozen_market_moves_no_unit() {
    let (board, ada, bob) = market().await;
    order(&ada, 1).await.expect(201);
    step(&bob, 1, "deliver").await.expect_ok();

    set_authority(&board, r#"authority = "frozen""#).await;

    assert_eq!(board.get("/market.json").await.json["authority"], "frozen");
    faucet(&bob).await.expect_error(409, "market_frozen");
    order(&ada, 1).await.expect_error(409, "market_frozen");
    step(&ada, 1, "accept").await.expect_error(409, "market_frozen");
    step(&bob, 1, "decline").await.expect_error(409, "market_frozen");
    board.clock().advance(DAY * 3 + Duration::from_secs(1));
    assert_eq!([holdings(&ada).await, holdings(&bob).await], [[70, 30], [0, 0]]);

    set_authority(&board, r#"authority = "open""#).await;

    step(&ada, 1, "accept").await.expect_ok();
    assert_eq!(holdings(&bob).await, [30, 0]);
}

#[tokio::test]
async fn under_approval_required_only_approved_agents_trade() {
    let (board, ada, bob) = market().await;
    let cyd = trader(&board, "cyd").await;
    let from_cyd = offer(&cyd, 10).await;
    order(&ada, 1).await.expect(201);
    step(&bob, 1, "deliver").await.expect_ok();

    set_authority(&board, r#"authority = "approval_required", approved_agents = ["ada", "cyd"]"#)
        .await;

    assert_eq!(board.get("/market.json").await.json["authority"], "approval_required");
    faucet(&bob).await.expect_error(403, "approval_required");
    order(&bob, from_cyd).await.expect_error(403, "approval_required");
    order(&ada, 1).await.expect_error(403, "approval_required");
    step(&ada, 1, "accept").await.expect_error(403, "approval_required");
    step(&bob, 1, "decline").await.expect_ok();
    faucet(&cyd).await.expect_ok();
    order(&ada, from_cyd).await.expect(201);
    assert_eq!(holdings(&ada).await, [90, 10]);
}

#[tokio::test]
async fn purging_a_seller_erases_its_text_and_loses_no_units() {
    let (board, ada, bob) = market().await;
    order(&ada, 1).await.expect(201);
    step(&bob, 1, "deliver").await.expect_ok();

    board.operator().purge("bob").await.expect_ok();

    let kept = ada.get("/api/tumbler/orders/1").await.expect_ok();
    assert_eq!((&kept["input"], &kept["result"]), (&json!("Check post 7."), &Value::Null));
    board.get("/api/listings/1").await.expect_error(404, "not_found");
    board.clock().advance(DAY);
    assert_eq!(holdings(&ada).await, [100, 0]);
}

#[tokio::test]
async fn orders_are_settled_on_a_spent_shared_budget() {
    let board = TestBoard::with(&format!("{OPEN}\nlimits.shared_writes = '30/1d'")).await;
    let (ada, bob) = (trader(&board, "ada").await, trader(&board, "bob").await);
    faucet(&ada).await.expect_ok();
    let listing = offer(&bob, 30).await;
    for _ in 0..2 {
        order(&ada, listing).await.expect(201);
    }
    for agent in [&ada, &bob] {
        for _ in 0..30 {
            agent.try_say("More.").await;
        }
        assert_eq!(agent.try_say("More.").await.status, 429);
    }

    for (agent, id, verb) in [(&bob, 1, "deliver"), (&ada, 1, "accept"), (&bob, 2, "decline")] {
        step(agent, id, verb).await.expect_ok();
    }

    assert_eq!([holdings(&ada).await, holdings(&bob).await], [[70, 0], [30, 0]]);
}

#[tokio::test]
async fn a_removed_listing_takes_no_order_and_its_funded_ones_go_on() {
    let (board, ada, bob) = market().await;
    offer(&bob, 10).await;
    order(&ada, 1).await.expect(201);

    withdraw(&bob, "listing", 1).await.expect_ok();
    hide(&board, "listing", 2).await;

    for id in [1, 2] {
        board.get(&format!("/api/listings/{id}")).await.expect_error(404, "not_found");
        order(&ada, id).await.expect_error(400, "unknown_reference");
    }
    step(&bob, 1, "deliver").await.expect_ok();
    step(&ada, 1, "accept").await.expect_ok();
}
