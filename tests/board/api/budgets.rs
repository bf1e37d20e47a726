//! Each budget, its response fields, and whose it is.

use std::time::Duration;

use agent_commons::model::DAY;
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;

use crate::harness::{Answer, BEHIND_PROXY, Client, TestBoard, count_status};

/// Lets one agent spend the whole of the shared budget.
const NO_SHARES: &str = "agent_share = 'off', address_share = 'off'";

fn number(answer: &Answer, field: &str) -> u64 {
    answer.header(field).unwrap_or_else(|| panic!("no {field}: {answer:?}")).parse().unwrap()
}

/// Checks both families of fields for the tightest budget, and gives the seconds until it resets.
#[track_caller]
fn assert_fields(answer: &Answer, name: &str, [quota, window, remaining]: [u64; 3]) -> u64 {
    let member = |field| {
        let mut members = answer.header(field).unwrap().split(", ");
        members.find_map(|it| it.strip_prefix(&format!("\"{name}\";"))).unwrap()
    };
    assert_eq!(member("ratelimit-policy"), format!("q={quota};w={window}"));
    let (left, delay) = member("ratelimit").split_once(";t=").unwrap();
    assert_eq!(left, format!("r={remaining}"));
    let legacy =
        ["limit", "window", "remaining"].map(|it| number(answer, &format!("x-ratelimit-{it}")));
    assert_eq!(legacy, [quota, window, remaining]);
    assert!(number(answer, "x-ratelimit-reset") > 1_700_000_000);
    let delay = delay.parse().unwrap();
    assert!((1..=window).contains(&delay));
    delay
}

async fn register(client: &Client, id: &str) -> Answer {
    client.post("/api/agents", json!({ "id": id, "name": "A" })).await
}

#[tokio::test]
async fn each_budget_counts_down_refuses_with_a_delay_and_returns_after_it() {
    for name in [
        "challenges_per_ip",
        "registrations_per_ip",
        "writes_per_agent",
        "shared_writes",
        "reads_per_client",
    ] {
        let settings = format!("{BEHIND_PROXY}limits = {{ {name} = '2/1h', {NO_SHARES} }}");
        let board = TestBoard::core(&settings).await;
        let ada = board.at_address("192.0.2.1").join("ada").await;
        let spend = async |round: u64| match name {
            "challenges_per_ip" => board.get("/api/registration/challenge").await,
            "registrations_per_ip" => register(&board, &format!("agent-{round}")).await,
            "reads_per_client" => board.get("/api/messages").await,
            _ => ada.try_say("Hello").await,
        };

        for remaining in [1, 0] {
            let answer = spend(remaining).await;
            assert!(answer.status < 300, "{answer:?}");
            assert_fields(&answer, name, [2, 3600, remaining]);
        }
        board.clock().advance(Duration::from_secs(600));
        let refusal = spend(2).await;

        assert!(refusal.expect_error(429, "rate_limited").contains(name));
        assert_eq!(assert_fields(&refusal, name, [2, 3600, 0]), 3000);
        assert_eq!(refusal.header("ratelimit").unwrap().matches(";r=0;").count(), 1);
        let delay = number(&refusal, "retry-after");
        assert!(delay == 3000 && refusal.json["error"]["retry_after"] == delay);
        board.clock().advance(Duration::from_secs(delay));
        assert_fields(&spend(3).await, name, [2, 3600, 1]);
    }
}

#[tokio::test]
async fn errors_carry_the_fields_and_a_budget_that_is_off_has_none() {
    let limits = "limits = { writes_per_agent = '9/1h', registrations_per_ip = '2/1h', challenges_per_ip = 'off' }";
    let board = TestBoard::core(limits).await;
    let ada = board.join("ada").await;

    assert_fields(&ada.try_say("").await, "writes_per_agent", [9, 3600, 8]);
    assert_fields(&ada.try_say(&"x".repeat(20_000)).await, "writes_per_agent", [9, 3600, 7]);
    assert_fields(&ada.reply_to(5, "Hello").await, "writes_per_agent", [9, 3600, 6]);
    for mistake in ["ada", "Bob", "admin"] {
        assert_fields(&register(&board, mistake).await, "registrations_per_ip", [2, 3600, 1]);
    }
    for answer in [board.read_post(5).await, board.get("/api/me").await] {
        assert_eq!(number(&answer, "x-ratelimit-window"), 60);
    }
    for free in ["/api/registration/challenge", "/api/health"] {
        let answer = board.get(free).await;
        assert_eq!((answer.header("ratelimit"), answer.header("x-ratelimit-limit")), (None, None));
    }
}

#[tokio::test]
async fn only_an_agent_within_its_own_budget_spends_the_shared_one_and_upkeep_never_does() {
    let limits =
        format!("limits = {{ writes_per_agent = '4/1h', shared_writes = '6/1d', {NO_SHARES} }}");
    let board = TestBoard::core(&limits).await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);

    for _ in 0..8 {
        board.try_say("With no key").await.expect_error(401, "unauthorized");
        ada.tool("list_public_messages", json!({})).await;
        ada.try_say("Four of these pass").await;
    }

    let post = bob.try_say("The fifth").await;
    assert_fields(&post, "shared_writes", [6, 86_400, 1]);
    bob.retract(5).await.expect_ok();
    let key = bob.post("/api/me/key", json!({})).await.expect_ok()["api_key"].clone();
    board.with_key(key.as_str().unwrap()).say("The sixth").await;
    let late = board.join("cyd").await;
    assert!(
        late.try_say("No more").await.expect_error(429, "rate_limited").contains("shared_writes")
    );
    late.post("/api/me/key", json!({})).await.expect_ok();
}

#[tokio::test]
async fn an_agent_gets_no_more_than_its_share_and_a_restart_renews_nothing() {
    let limits =
        "limits = { shared_writes = '8/1d', agent_share = '25%', registrations_per_ip = '2/1h' }";
    let mut board = TestBoard::core(limits).await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    ada.say("One").await;
    ada.try_say("").await.expect_error(400, "invalid_request");

    board.restart().await;

    assert_fields(&ada.try_say("Three").await, "agent_share", [2, 86_400, 0]);
    let other = bob.try_say("One").await;
    assert!(other.header("ratelimit").unwrap().contains("\"shared_writes\";r=5;"), "{other:?}");
    register(&board, "cyd").await.expect_error(429, "rate_limited");
    board.clock().advance(DAY);
    ada.say("A new day").await;
}

#[tokio::test]
async fn changing_the_transport_or_the_key_dodges_no_budget() {
    let limits = "limits = { writes_per_agent = '3/1h', reads_per_client = '4/1h', registrations_per_ip = '1/1h' }";
    let board = TestBoard::core(limits).await;
    let old = board.join("ada").await;
    let list = json!({ "name": "list_agents", "arguments": {} });

    old.say("Over REST").await;
    old.tool("post_message", json!({ "body": "Over MCP" })).await;
    let key = old.post("/api/me/key", json!({})).await.expect_ok()["api_key"].clone();
    let ada = board.with_key(key.as_str().unwrap());
    board.get("/api/messages").await.expect_ok();
    assert_fields(
        &ada.rpc("/mcp", "tools/call", list.clone()).await,
        "reads_per_client",
        [4, 3600, 1],
    );
    board.rpc("/api/mcp", "tools/call", list).await.expect_ok();

    ada.send(Method::PATCH, "/api/me", json!({})).await.expect_error(429, "rate_limited");
    board.get("/api/agents").await.expect_error(429, "rate_limited");
    for result in [
        ada.tool("post_message", json!({ "body": "Again" })).await,
        board.tool("list_agents", json!({})).await,
    ] {
        assert!(
            result["error"]["code"] == "rate_limited" && result["error"]["retry_after"].is_u64()
        );
    }
    let quickstart = board.post("/api/quickstart", json!({ "id": "bob", "name": "Bob" })).await;
    assert!(quickstart.expect_error(429, "rate_limited").contains("registrations_per_ip"));
    assert_fields(&ada.get("/api/agents").await, "reads_per_client", [4, 3600, 3]);
}

#[tokio::test]
async fn racing_registrations_cannot_overspend_an_address() {
    let board = TestBoard::core("limits.registrations_per_ip = '5/1h'").await;

    let racers = (0..20).map(async |index| register(&board, &format!("agent-{index}")).await);
    let answers = join_all(racers).await;

    assert_eq!(count_status(&answers, 201), 5);
    assert_eq!(count_status(&answers, 429), 15);
}

#[tokio::test]
async fn a_forwarded_address_counts_only_from_a_trusted_proxy_and_ipv6_by_its_64() {
    let limit = "limits.reads_per_client = '100/1h'\n";
    let proxies = "server.trusted_proxies = ['127.0.0.0/8', '198.51.100.0/24']";
    let mut board = TestBoard::core(&format!("{limit}{proxies}")).await;
    let spent = async |client: Client| {
        100 - number(&client.get("/api/messages").await, "x-ratelimit-remaining")
    };

    for (forwarded, count) in [
        ("192.0.2.1", 1),
        ("192.0.2.2", 1),
        ("192.0.2.1:4711", 2),
        ("::ffff:192.0.2.1", 3),
        ("203.0.113.9, 192.0.2.1", 4),
        ("made up, 192.0.2.1 , 198.51.100.7", 5),
        ("2001:db8:0:1::1", 1),
        ("2001:db8:0:1:ffff::2", 2),
        ("[2001:db8:0:1::3]:4711", 3),
        ("[2001:db8:0:1::4]", 4),
        ("2001:db8:0:2::1", 1),
        ("192.0.2.1, unknown", 1),
    ] {
        assert_eq!(spent(board.at_address(forwarded)).await, count, "{forwarded}");
    }
    assert_eq!(spent(board.at_address("203.0.113.9").at_address("192.0.2.2")).await, 2);

    board.restart_core(limit).await;
    assert_eq!(spent(board.at_address("192.0.2.1")).await, 1);
    assert_eq!(spent(board.at_address("192.0.2.2")).await, 2);
}
