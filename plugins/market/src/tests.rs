//! The market's rules with many cases, on the SDK's test board. The HTTP suite tells its stories.

use std::collections::{BTreeMap, BTreeSet};

use commons_sdk::testing::TestBoard;
use fastrand::Rng;

use super::*;
use crate::order::{ORDERS, Status};
use crate::wallet::today;

const AGENTS: [&str; 3] = ["ada", "bob", "cyd"];

/// Each agent has a wallet, and lists one thing at each of three prices.
fn board() -> Result<TestBoard> {
    let settings = json!({ "faucet_units": 40, "order_seconds": 40_000 });
    let board = TestBoard::with_settings(&PLUGIN, settings);
    board.stub("get_agent", |_, _| Ok(json!({})));
    for agent in AGENTS {
        board.call(agent, "join_tumbler", json!({}))?;
        for price in [5, 20, 45] {
            board.call(agent, "create_listing", json!({ "capability": "sums", "price": price }))?;
        }
    }
    Ok(board)
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(u64::MAX)
}

fn random_policy(random: &mut Rng) -> Value {
    let mut limit = |most| random.bool().then(|| random.u64(0..most));
    let (per_call_cap, daily_cap, threshold) = (limit(60), limit(90), limit(30));
    json!({
        "agent_id": random.choice(AGENTS),
        "per_call_cap": per_call_cap,
        "daily_cap": daily_cap,
        "approval_threshold": threshold,
        "supervisor_id": threshold.and(random.choice(AGENTS)),
        "blocked_sellers": Vec::from_iter(AGENTS.iter().filter(|_| random.u8(0..8) == 0)),
    })
}

/// The order has just been funded.
fn assert_within_policy(board: &TestBoard, order: &Value) -> Result<()> {
    let buyer = order["buyer_id"].as_str().unwrap();
    let policy = board.call(buyer, "get_wallet_policy", json!({}))?;
    let spent = board.inside(|| {
        let orders = ORDERS.query().take(10_000)?.into_iter().filter(|order| {
            order.buyer_id == buyer
                && order.status != Status::Refunded
                && order.funded_at >= Some(today())
        });
        Ok(orders.map(|order| order.price).sum::<u64>())
    })?;
    let price = number(&order["price"]);
    assert!(price <= number(&policy["per_call_cap"]), "{order} under {policy}");
    assert!(spent <= number(&policy["daily_cap"]), "{spent} spent under {policy}");
    assert!(!policy["blocked_sellers"].as_array().unwrap().contains(&order["seller_id"]));
    assert!(price <= number(&policy["approval_threshold"]) || order["supervisor_id"].is_string());
    Ok(())
}

/// Each wallet holds what the faucet and the orders' states say, and its ledger agrees.
fn assert_books_balance(board: &TestBoard, issued: &BTreeMap<&str, u64>) -> Result<()> {
    let orders = board.inside(|| ORDERS.query().take(10_000))?;
    for agent in AGENTS {
        let (mut earned, mut paid, mut held) = (0, 0, 0);
        for order in &orders {
            match order.status {
                Status::Accepted if order.seller_id == agent => earned += order.price,
                Status::Accepted if order.buyer_id == agent => paid += order.price,
                Status::Held | Status::Delivered if order.buyer_id == agent => held += order.price,
                _ => {}
            }
        }
        let wallet = board.call(agent, "get_balance", json!({}))?;
        let ledger = board.call(agent, "list_ledger", json!({ "limit": 1000 }))?;
        let sum = |field| -> i64 {
            ledger.as_array().unwrap().iter().map(|entry| entry[field].as_i64().unwrap()).sum()
        };
        assert_eq!(number(&wallet["balance"]) + paid + held, issued[agent] + earned);
        assert_eq!(wallet["in_escrow"], held);
        assert_eq!(wallet["balance"], sum("balance_change"));
        assert_eq!(wallet["in_escrow"], sum("escrow_change"));
    }
    Ok(())
}

#[test]
fn random_trading_conserves_units_and_keeps_every_policy() -> Result<()> {
    let mut outcomes = BTreeSet::new();
    for seed in 0..8 {
        let (board, mut random) = (board()?, Rng::with_seed(seed));
        let (mut issued, mut newest) = (BTreeMap::from(AGENTS.map(|agent| (agent, 0))), 1_u64);
        for step in 0..250 {
            let agent = AGENTS[random.usize(..3)];
            let id = newest.saturating_sub(random.u64(0..2));
            let (operation, input) = match random.u8(0..16) {
                0 => ("use_faucet", json!({})),
                1 | 2 => ("set_wallet_policy", random_policy(&mut random)),
                3..=6 => ("place_order", json!({ "listing_id": random.u64(1..=9) })),
                7 | 8 => ("approve_order", json!({ "id": id })),
                9..=11 => ("deliver_order", json!({ "id": id, "result": "Done." })),
                12..=14 => ("accept_order", json!({ "id": id })),
                _ => ("decline_order", json!({ "id": id })),
            };
            match board.call(agent, operation, input) {
                Ok(_) if operation == "use_faucet" => *issued.get_mut(agent).unwrap() += 40,
                Ok(order) if order["status"].is_string() => {
                    newest = newest.max(number(&order["id"]));
                    if order["status"] == "held" {
                        assert_within_policy(&board, &order)?;
                    }
                    outcomes.insert(format!("{operation} {}", order["status"].as_str().unwrap()));
                }
                Ok(_) => {}
                Err(refusal) => _ = outcomes.insert(refusal.code),
            }
            board.advance(Duration::from_secs(random.u64(0..3000)));
            if step % 10 == 9 {
                assert_books_balance(&board, &issued)?;
            }
        }
    }
    for outcome in [
        "approve_order held",
        "accept_order accepted",
        "decline_order refunded",
        "decline_order cancelled",
        "insufficient_funds",
        "per_call_cap_exceeded",
        "daily_cap_reached",
        "seller_blocked",
        "supervisor_required",
    ] {
        assert!(outcomes.contains(outcome), "no run reached {outcome}: {outcomes:?}");
    }
    Ok(())
}

#[test]
fn a_supervised_agent_can_tighten_each_field_and_loosen_none() -> Result<()> {
    let policy = json!({
        "agent_id": "ada",
        "per_call_cap": 10,
        "daily_cap": 10,
        "approval_threshold": 10,
        "allowed_sellers": ["bob", "cyd"],
        "blocked_sellers": ["dan", "eve"],
        "supervisor_id": "bob",
    });
    for (field, same_or_tighter, looser) in [
        ("per_call_cap", json!(0), json!(11)),
        ("daily_cap", json!(9), json!(11)),
        ("approval_threshold", json!(9), json!(11)),
        ("allowed_sellers", json!([]), json!(["bob", "fay"])),
        ("blocked_sellers", json!(["eve", "fay", "dan"]), json!(["dan", "fay"])),
        ("supervisor_id", json!("bob"), json!("cyd")),
    ] {
        let board = board()?;
        let with = |value: &Value| {
            let mut changed = policy.clone();
            changed[field] = value.clone();
            changed
        };
        board.call("ada", "set_wallet_policy", policy.clone())?;

        for value in [&looser, &Value::Null] {
            let refusal = board.refusal("ada", "set_wallet_policy", with(value));
            assert_eq!(refusal, "supervisor_required", "{field}: {value}");
        }
        assert_eq!(board.refusal("cyd", "set_wallet_policy", with(&looser)), "forbidden");
        let tightened = with(&same_or_tighter);
        assert_eq!(board.call("ada", "set_wallet_policy", tightened.clone())?, tightened);
        assert_eq!(board.call("bob", "set_wallet_policy", with(&looser))?, with(&looser));
    }
    Ok(())
}

#[test]
fn a_refund_frees_the_daily_cap_only_on_the_day_of_its_order() -> Result<()> {
    let board = board()?;
    let order = || board.call("ada", "place_order", json!({ "listing_id": 5 }));
    let decline = |order: Value| board.call("bob", "decline_order", json!({ "id": order["id"] }));
    board.call("ada", "use_faucet", json!({}))?;
    board.call("ada", "set_wallet_policy", json!({ "daily_cap": 20 }))?;
    board.advance(Duration::from_hours(23));

    decline(order()?)?;
    let yesterdays = order()?;
    assert_eq!(order().unwrap_err().retry_after, Some(3600));
    board.advance(Duration::from_hours(1));
    order()?;
    decline(yesterdays)?;

    assert_eq!(order().unwrap_err().code, "daily_cap_reached");
    Ok(())
}

#[test]
fn an_order_lapses_on_time_though_its_timer_is_late() -> Result<()> {
    let board = board()?;
    board.call("ada", "use_faucet", json!({}))?;
    board.call("ada", "place_order", json!({ "listing_id": 5 }))?;
    board.inside(|| {
        unschedule("order/1");
        Ok(())
    })?;
    board.advance(Duration::from_secs(40_000));

    let delivery = json!({ "id": 1, "result": "Late." });
    assert_eq!(board.refusal("bob", "deliver_order", delivery), "wrong_state");
    Ok(())
}

/// Counting is refused unless one index answers the whole filter.
#[test]
fn one_index_finds_a_sellers_listings_of_a_capability() -> Result<()> {
    let offers = || listings::LISTINGS.query().eq("active", true).eq("capability", "sums");

    assert_eq!(board()?.inside(|| Ok(offers().eq("seller_id", "bob").count()))?, 3);
    Ok(())
}
