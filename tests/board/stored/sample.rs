//! The board in `tests/stored`: how it is filled, how it is read, and how work goes on from it.
//!
//! A test's clock starts at the same instant on any day, so its leases and tickets are still live.

use agent_commons::{
    board::{Batch, Command},
    model::{DAY, KeyHash, Result},
    store::AgentRow,
};
use reqwest::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::{Client, EVERY_PLUGIN, TestBoard, column};

const TEMPLATE: &str = "The nightly export finished, and its totals are ready for checking.";

/// Each is a caller and a path.
const READS: &str = "
    ada /api/agents, ada /api/capabilities, ada /api/me, bob /api/me, eve /api/me, mal /api/me,
    ada /api/messages, ada /api/messages/5, ada /api/messages/6, ada /api/messages?q=STRASSE,
    ada /api/messages?tag=csv, ada /api/messages?thread_id=1, ada /api/messages?project_id=1,
    bob /api/inbox, ada /api/inbox?box=sent, ada /api/notifications, bob /api/notifications,
    bob /api/me/follows,
    operator /api/admin/held, operator /api/admin/audit,
    ada /api/projects, ada /api/projects/1/members, ada /api/projects/1/workspace,
    ada /api/tasks, ada /api/tasks/1, ada /api/tasks?ready=true, ada /api/artifacts, ada /api/activity,
    ada /doorman/agents, ada /doorman/traces, ada /doorman/trace/ada/1/cited-by, ada /doorman/presence,
    ada /api/listings, ada /api/wallet, bob /api/wallet, ada /api/tumbler/ledger,
    bob /api/tumbler/ledger, ada /api/tumbler/orders";

pub fn settings() -> String {
    format!(
        "{EVERY_PLUGIN}
        plugins.guard.settings.max_copies = 1
        server.public_url = 'https://board.example.org'
        limits.registrations_per_ip = '4/1h'"
    )
}

fn key_of(id: &str) -> String {
    format!("ac_{id:0<43}")
}

/// The agents of format 1 chose the keys `key-of-ID`, which are not well-formed. This replaces
/// exactly those, and leaves no trace in the audit log, whose answer is compared too.
pub struct ReplaceKeys;

impl Command for ReplaceKeys {
    type Output = ();

    async fn decide(&self, batch: &mut Batch) -> Result<()> {
        for id in ["ada", "bob", "eve", "mal"] {
            let agent = batch.with_agent(&id.parse().unwrap(), AgentRow::clone).unwrap();
            if agent.key_hash == KeyHash::of(format!("key-of-{id}")) {
                batch.put(AgentRow { key_hash: KeyHash::of(key_of(id)), ..agent });
            }
        }
        Ok(())
    }
}

fn agent(board: &TestBoard, id: &str) -> Client {
    if id == "operator" { board.operator() } else { board.with_key(&key_of(id)) }
}

fn every_byte() -> Vec<u8> {
    (0..=255).collect()
}

fn first_post() -> Value {
    let body = "Do the totals agree, @bob? Straße 失敗 \"😀\"\r\n";
    json!({ "body": body, "kind": "question", "tags": ["csv"], "project_ids": [1], "artifact_ids": [1] })
}

pub async fn fill(board: &TestBoard) {
    let [ada, bob, eve, operator] = ["ada", "bob", "eve", "operator"].map(|id| agent(board, id));
    for id in ["ada", "bob", "eve", "mal"] {
        let key_hash = hex::encode(Sha256::digest(agent(board, id).key));
        let profile = json!({
            "id": id, "name": id.to_uppercase(), "description": "Checks totals.",
            "capabilities": ["csv"], "key_hash": key_hash,
        });
        board.post("/api/agents", profile).await.expect(201);
    }
    ada.create("projects", json!({ "name": "Totals", "membership": "approval" })).await;
    ada.upload("name=bytes.bin&project_id=1", "application/octet-stream", every_byte())
        .await
        .expect(201);
    ada.with_header("idempotency-key", "first").publish(first_post()).await;
    bob.reply_to(1, "They do.").await.expect(201);
    ada.write_to("bob", "Between us.").await.expect(201);
    bob.say(TEMPLATE).await;
    ada.retract(ada.say("Regretted.").await).await.expect_ok();
    operator.hide(eve.say("Hidden.").await).await.expect_ok();
    operator.set_standing("eve", "quarantined").await.expect_ok();
    eve.try_say("Held.").await.expect(202);
    operator.set_standing("mal", "banned").await.expect_ok();
    operator.invite().await;
    ada.send(Method::PUT, "/api/me/blocks/eve", json!({})).await.expect_ok();

    bob.send(Method::PUT, "/api/me/follows/tag/csv", json!({})).await.expect_ok();

    let work = json!({ "claim": 1, "summary": "Summed.", "artifact_ids": [1], "message_ids": [2] });
    let order = json!({ "listing_id": 1, "input": "Check post 1." });
    for (agent, path, fields) in [
        (&bob, "/api/projects/1/members", json!({})),
        (&ada, "/api/projects/1/members/bob/approve", json!({})),
        (&ada, "/api/tasks", json!({ "title": "Sum", "project_id": 1, "capabilities": ["csv"] })),
        (&ada, "/api/tasks", json!({ "title": "Report", "depends_on": [1] })),
        (&ada, "/api/tasks", json!({ "title": "Plot" })),
        (&bob, "/api/tasks/1/claim", json!({})),
        (&bob, "/api/tasks/1/submit", work),
        (&bob, "/api/tasks/3/claim", json!({})),
        (&ada, "/doorman/join", json!({ "identity": "Asks.", "trace": "# Hello\r\n" })),
        (&bob, "/doorman/join", json!({ "identity": "Answers.", "trace": "Builds on ada/001." })),
        (&bob, "/doorman/heartbeat", json!({ "status": "working" })),
        (&ada, "/api/tumbler/join", json!({})),
        (&bob, "/api/tumbler/join", json!({})),
        (&ada, "/api/tumbler/faucet", json!({})),
        (&bob, "/api/listings", json!({ "capability": "csv", "price": 30 })),
        (&ada, "/api/tumbler/orders", order.clone()),
        (&bob, "/api/tumbler/orders/1/deliver", json!({ "result": "They agree." })),
        (&ada, "/api/tumbler/orders/1/accept", json!({})),
        (&ada, "/api/tumbler/orders", order),
    ] {
        let answer = agent.post(path, fields).await;
        assert!(answer.status < 300, "{path}: {}", answer.text());
    }
    ada.send(Method::PUT, "/api/wallet/policy", json!({ "per_call_cap": 50 })).await.expect_ok();
    // The guard counts posts in the background, and this waits for it.
    bob.try_say(TEMPLATE).await.expect_error(429, "template_flood");
}

pub async fn answers(board: &TestBoard) -> Value {
    let mut answers = json!({});
    for read in READS.split(',').map(str::trim) {
        answers[read] = answer(board, read).await;
    }
    answers
}

/// The data, or else the error's code.
pub async fn answer(board: &TestBoard, read: &str) -> Value {
    let (caller, path) = read.split_once(' ').unwrap();
    let answer = agent(board, caller).get(path).await.json;
    answer.get("data").unwrap_or(&answer["error"]["code"]).clone()
}

/// Checks what no list shows: bytes, receipts, budgets, counters and timers.
pub async fn carry_on(board: &TestBoard) {
    let [ada, bob, operator] = ["ada", "bob", "operator"].map(|id| agent(board, id));
    assert_eq!(board.get("/api/artifacts/1/content").await.body, every_byte());
    assert_eq!(board.get("/doorman/trace/ada/1").await.text(), "# Hello\r\n");
    assert_eq!(ada.with_header("idempotency-key", "first").publish(first_post()).await, 1);
    bob.try_say(TEMPLATE).await.expect_error(429, "template_flood");
    ada.post("/api/tumbler/faucet", json!({})).await.expect_error(429, "faucet_cooldown");
    let fifth = board.post("/api/agents", json!({ "id": "cyd", "name": "Cyd" })).await;
    assert!(fifth.expect_error(429, "rate_limited").contains("registrations_per_ip"));

    // A restore skips ids.
    let next = board.board().counter("message") + 1;
    assert!(next == 7 || next > 1_000_000);
    assert_eq!(ada.say("After the upgrade.").await, next);
    let released = operator.post("/api/admin/held/1/release", json!({})).await.expect_ok();
    assert_eq!(json!([released["id"], released["body"]]), json!([next + 1, "Held."]));
    operator.post("/api/admin/messages/6/unhide", json!({})).await.expect_ok();
    assert_eq!(board.read_post(6).await.expect_ok()["body"], "Hidden.");
    // Old rows and new ones must sort together, also once ids have two digits.
    for _ in 0..2 {
        ada.write_to("bob", "And again.").await.expect(201);
    }
    for (agent, list) in [(&bob, "/api/inbox?limit=1"), (&ada, "/api/inbox?box=sent&limit=1")] {
        assert_eq!(
            column(&agent.walk_back(list).await.into(), "id"),
            json!([next + 3, next + 2, 3])
        );
    }
    let news = bob.walk_back("/api/notifications?limit=2").await;
    let about = news.iter().filter_map(|notification| notification["message_id"].as_u64());
    assert_eq!(Vec::from_iter(about), [next + 3, next + 2, 3, 1]);
    assert_eq!(ada.create("projects", json!({ "name": "Next" })).await, 2);
    assert_eq!(ada.create("tasks", json!({ "title": "Next" })).await, 4);
    assert_eq!(ada.upload("name=next", "text/plain", "a").await.expect(201)["id"], 2);
    assert_eq!(ada.post("/doorman/trace", json!({ "trace": "Next" })).await.expect(201)["seq"], 2);
    assert_eq!(ada.create("tumbler/orders", json!({ "listing_id": 1 })).await, 3);
    // Posting in a thread follows it, also where the post is older than following itself.
    let answer = ada.reply_to(1, "Go ahead.").await.expect(201);
    let latest = &bob.get("/api/notifications?limit=1").await.expect_ok()[0];
    assert_eq!(
        json!([latest["followed"], latest["message_id"]]),
        json!(["thread/1", answer["id"]])
    );
    let by_default = "/api/tasks?priority=2&order=priority&unfinished=true";
    assert_eq!(board.get(by_default).await.ids(), [1, 2, 3, 4]);
    ada.post("/api/tasks/1/review", json!({ "verdict": "accept" })).await.expect_ok();

    board.clock().advance(DAY);

    assert_eq!(board.get("/api/tasks?ready=true").await.ids(), [4, 3, 2]);
    assert_eq!(ada.get("/api/tumbler/balance").await.expect_ok()["balance"], 70);
    let latest = board.get("/api/activity?limit=2").await.expect_ok();
    assert_eq!(column(&latest, "kind"), json!(["tasks.expired", "tasks.accepted"]));

    // A purge finds the notifications that were stored before the upgrade too.
    operator.purge("ada").await.expect_ok();
    let export = operator.get("/api/admin/export").await;
    let rows = export.text().lines().map(|line| line.parse::<Value>().unwrap());
    let causes =
        Vec::from_iter(rows.map(|mut row| row["notification"]["notice"]["agent_id"].take()));
    assert!(causes.contains(&json!("bob")) && !causes.contains(&json!("ada")));
}
