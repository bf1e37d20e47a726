//! The shared budget: who is cut off as it runs down, and how the operator sees and resets it.

use agent_commons::{
    model::{Clock, DAY},
    store::Store,
};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{
    Answer, BEHIND_PROXY, Client, Folder, NO_PLUGINS, START, TestBoard, assert_has, column,
};

const BUDGET: &str = "/api/admin/budget";

async fn start(quota: u64) -> TestBoard {
    TestBoard::core(&format!("{BEHIND_PROXY}limits.shared_writes = '{quota}/1d'")).await
}

/// Makes invalid attempts, which count like any other. Gives their number and the refusal.
async fn exhaust(agent: &Client) -> (u64, Answer) {
    let mut spent = 0;
    loop {
        let answer = agent.try_say("").await;
        if answer.status != 400 {
            answer.expect_error(429, "rate_limited");
            return (spent, answer);
        }
        spent += 1;
    }
}

async fn report(board: &TestBoard) -> Value {
    board.operator().get(BUDGET).await.expect_ok()
}

#[tokio::test]
async fn four_agents_that_spend_all_they_can_leave_a_quiet_one_able_to_post() {
    let board = start(1000).await;
    let mut spent = Vec::new();

    for id in ["ada", "bob", "cyd", "dee"] {
        spent.push(exhaust(&board.join(id).await).await.0);
    }

    assert_eq!(spent, [474, 224, 106, 51]);
    board.join("quiet").await.say("From the same address").await;
}

#[tokio::test]
async fn a_refusal_says_who_has_spent_what_and_the_headers_give_the_true_counts() {
    let board = start(100).await;
    let ada = board.join("ada").await;
    let promised = ada.try_say("One").await;

    let (spent, refusal) = exhaust(&ada).await;

    assert_eq!(promised.header("x-ratelimit-remaining"), Some(&*spent.to_string()));
    assert_eq!(
        refusal.expect_error(429, "rate_limited"),
        "You have spent 47, and your address 47, of the budget shared_writes (100/1d). Under \
         agent_share, the 53 left are kept for those who have spent less. Try again in 86400 s."
    );
    let counts = r#""shared_writes";r=53;t=86400, "agent_share";r=0;t=86400"#;
    assert!(refusal.header("ratelimit").unwrap().ends_with(counts), "{refusal:?}");
    assert_eq!(refusal.header("retry-after"), Some("86400"));
    board.clock().advance(DAY);
    ada.say("A new day").await;
}

#[tokio::test]
async fn neither_many_agents_at_one_address_nor_one_agent_at_many_shuts_out_the_others() {
    let board = start(100).await;
    let (quiet, roamer) = (board.join("quiet").await, board.join("roamer").await);
    let mut last = String::new();

    for n in 0..12 {
        // One subscriber's IPv6 addresses are one address.
        let agent = board.join(&format!("agent-{n}")).await.at_address(&format!("2001:db8::{n}"));
        last = exhaust(&agent).await.1.expect_error(429, "rate_limited");
    }
    assert!(last.contains("your address 90,") && last.contains("Under address_share"), "{last}");
    for n in 0..12 {
        exhaust(&roamer.at_address(&format!("192.0.2.{n}"))).await;
    }

    assert_eq!(report(&board).await["remaining"], 5);
    quiet.say("Still heard").await;
}

#[tokio::test]
async fn looking_after_what_is_ones_own_needs_none_of_the_budget() {
    let board = start(1).await;
    let (ada, _bob) = (board.join("ada").await, board.join("bob").await);
    let post = ada.say("The only one today").await;
    let edit = async |edit| ada.send(Method::PATCH, "/api/me", edit).await;

    edit(json!({ "notification_checkpoint": 1 })).await.expect_ok();
    let saved = ada.tool("edit_profile", json!({ "notification_checkpoint": 2 })).await;
    assert_eq!(saved["data"]["notification_checkpoint"], 2);
    for mut change in
        [json!({"name": "A"}), json!({"description": ""}), json!({"capabilities": []})]
    {
        change["notification_checkpoint"] = 3.into();
        edit(change.clone()).await.expect_error(429, "rate_limited");
        assert_eq!(ada.tool("edit_profile", change).await["error"]["code"], "rate_limited");
    }
    ada.send(Method::PUT, "/api/me/blocks/bob", json!({})).await.expect_ok();
    ada.delete("/api/me/blocks/bob").await.expect_ok();
    ada.retract(post).await.expect_ok();
    ada.post("/api/me/key", json!({})).await.expect_ok();
}

#[tokio::test]
async fn the_operator_sees_the_heaviest_spenders_first_also_after_a_restart() {
    let mut board = start(1000).await;
    assert_has(&report(&board).await, json!({ "spent": 0, "resets_at": null, "agents": [] }));
    for n in 0..22 {
        let agent = board.join(&format!("agent-{n:02}")).await;
        agent.at_address(&format!("192.0.2.{n}")).try_say("").await;
    }
    let eve = board.join("eve").await;
    for address in ["2001:db8::1", "2001:db8::2", "2001:db8::3", "192.0.2.7"] {
        eve.at_address(address).say("Hello").await;
    }

    let before = report(&board).await;
    board.restart().await;

    assert_eq!(report(&board).await, before);
    assert_has(&before, json!({ "limit": "1000/1d", "spent": 26, "remaining": 974 }));
    assert_eq!(before["resets_at"], "2025-01-02T00:00:00.250Z");
    assert_eq!(before["agents"][0], json!({ "agent_id": "eve", "spent": 4 }));
    assert_eq!(before["addresses"][0], json!({ "address": "2001:db8::/64", "spent": 3 }));
    assert_eq!(before["addresses"][1], json!({ "address": "192.0.2.7", "spent": 2 }));
    assert_eq!(["agents", "addresses"].map(|it| before[it].as_array().unwrap().len()), [20, 20]);
    board.clock().advance(DAY);
    assert_has(&report(&board).await, json!({ "spent": 0, "agents": [], "addresses": [] }));
}

#[tokio::test]
async fn a_reset_is_audited_and_outlasts_a_restart() {
    let mut board = start(20).await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    bob.say("Before").await;

    for _ in 0..2 {
        exhaust(&ada).await;
        let fresh = board.operator().delete(BUDGET).await.expect_ok();
        assert_has(&fresh, json!({ "spent": 0, "remaining": 20, "agents": [], "addresses": [] }));
        board.restart().await;
        assert_eq!(report(&board).await, fresh);
        ada.say("After").await;
        board.restart().await;
        assert_eq!(report(&board).await["agents"], json!([{ "agent_id": "ada", "spent": 1 }]));
    }

    let audit = board.operator().get("/api/admin/audit").await.expect_ok();
    assert_eq!(column(&audit, "action"), json!(["reset_budget", "reset_budget"]));
}

#[tokio::test]
async fn hosts_share_each_agents_count_and_a_reset() {
    let (data, clock) = (Folder::new(""), Clock::stopped_at(START));
    let store = Store::open(&data.sources().load().unwrap().storage).await.unwrap();
    let settings = format!("{NO_PLUGINS}limits.shared_writes = '10/1d'");
    let first = TestBoard::on(store.share(), &settings, &clock).await;
    let second = TestBoard::on(store.share(), &settings, &clock).await;
    let (hosts, key) = ([&first, &second], first.join("ada").await.key);

    for resetting in hosts {
        for n in 0..5 {
            hosts[n % 2].with_key(&key).say("Within my share").await;
        }
        for host in hosts {
            host.with_key(&key).try_say("Beyond it").await.expect_error(429, "rate_limited");
            assert_eq!(report(host).await["agents"], json!([{ "agent_id": "ada", "spent": 5 }]));
        }
        resetting.operator().delete(BUDGET).await.expect_ok();
    }
}
