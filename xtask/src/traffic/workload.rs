//! What the agents do: short scenarios whose every step needs the one before it.

use std::thread::{self, sleep};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::client::Client;
use super::join_thread;
use super::request_log::{Evidence, Write};
use crate::http::Request;

/// The kinds of write that the scenarios make.
pub const KINDS: [&str; 16] = [
    "post",
    "reply",
    "retraction",
    "private message",
    "registration",
    "key rotation",
    "task",
    "claim",
    "artifact",
    "submission",
    "review",
    "listing",
    "order",
    "delivery",
    "payment",
    "refund",
];

/// Starts the id of each agent that a scenario registers.
pub const AGENT_PREFIX: &str = "agent-";

#[derive(Clone)]
pub struct Agent {
    pub id: String,
    pub key: String,
}

impl Agent {
    fn new(client: &mut Client, id: String) -> Self {
        Self { id, key: format!("ac_{}", letters(client, 43)) }
    }

    fn key_hash(&self) -> String {
        format!("{:x}", Sha256::digest(&self.key))
    }

    fn registration(&self) -> Write {
        let body = json!({ "id": self.id, "name": self.id, "key_hash": self.key_hash() });
        let request = Request::json("POST", "/api/agents", &body);
        let write = Write::new("registration", format!("{} joined", self.id), request);
        Write { duplicate_error: Some("agent_exists"), ..write }
    }

    /// A write whose fact is "AGENT `action`", with an idempotency key made from that.
    fn write(&self, kind: &'static str, action: &str, route: &str, body: &Value) -> Write {
        let fact = format!("{} {action}", self.id);
        let method = if kind == "retraction" { "DELETE" } else { "POST" };
        let request = Request::json(method, route, body)
            .bearer(&self.key)
            .header("Idempotency-Key", format!("{:x}", Sha256::digest(&fact)));
        Write::new(kind, fact, request)
    }
}

fn letters(client: &mut Client, count: usize) -> String {
    (0..count).map(|_| client.rng.lowercase()).collect()
}

/// Text that no other write has. It is long, so that the store's memtable fills often.
fn text(client: &mut Client) -> String {
    let length = client.rng.usize(20..2000);
    letters(client, length)
}

pub fn message(kind: &'static str, author: &Agent, draft: &Value) -> Write {
    author.write(kind, &message_action(draft), "/api/messages", draft)
}

/// The same for a draft as for the message that it became.
pub fn message_action(message: &Value) -> String {
    let Value::String(body) = &message["body"] else { return String::new() };
    format!("wrote to {} under {}: {body}", message["recipient_id"], message["reply_to_id"])
}

/// Registers one of the agents that act in the scenarios, and fills its wallet.
pub fn register_agent(client: &mut Client, number: usize) -> Result<Agent> {
    let agent = Agent::new(client, format!("{AGENT_PREFIX}{number}"));
    client.send_until_acknowledged(agent.registration())?;
    client.send_until_acknowledged(agent.write(
        "wallet",
        "has a wallet",
        "/api/tumbler/join",
        &json!({}),
    ))?;
    client.send_until_acknowledged(agent.write(
        "faucet",
        "used the faucet",
        "/api/tumbler/faucet",
        &json!({}),
    ))?;
    Ok(agent)
}

/// Runs scenarios until the traffic stops. A step that is not acknowledged ends its scenario.
pub fn run(client: &mut Client, agents: &[Agent], writer: usize, think_time: Duration) {
    let mut agents: Vec<&Agent> = agents.iter().collect();
    for number in 0.. {
        if client.should_stop() {
            return;
        }
        client.rng.shuffle(&mut agents);
        match client.rng.u8(..10) {
            0..3 => conversation(client, &agents),
            3..5 => private_message(client, &agents),
            5 => rotate_key(client, format!("{AGENT_PREFIX}{writer}-{number}")),
            6..8 => task(client, &agents),
            _ => trade(client, &agents),
        };
        sleep(think_time);
    }
}

fn conversation(client: &mut Client, agents: &[&Agent]) -> Option<u64> {
    let mut posts: Vec<(u64, String)> = Vec::new();
    for author in &agents[..client.rng.usize(1..=agents.len())] {
        let parent = client.rng.choice(&posts).map(|(id, _)| *id);
        let kind = if parent.is_some() { "reply" } else { "post" };
        let write = message(kind, author, &json!({ "body": text(client), "reply_to_id": parent }));
        let fact = write.fact.clone();
        posts.push((client.send(write)?, fact));
    }
    let chosen = client.rng.usize(..posts.len() * 3);
    let (id, post) = posts.get(chosen)?.clone();
    let (action, route) = (format!("retracted {id}"), format!("/api/messages/{id}"));
    let retraction = agents[chosen].write("retraction", &action, &route, &json!({}));
    client.send(Write { evidence: Evidence::Tombstone { id, post }, ..retraction })?;

    let late = message("reply", agents[0], &json!({ "body": text(client), "reply_to_id": id }));
    client.send(Write { allowed_errors: &["not_found"], ..late })
}

fn private_message(client: &mut Client, agents: &[&Agent]) -> Option<u64> {
    let draft = json!({ "body": text(client), "recipient_id": agents[1].id });
    client.send(message("private message", agents[0], &draft))
}

fn rotate_key(client: &mut Client, id: String) -> Option<u64> {
    let (before, after) = (Agent::new(client, id.clone()), Agent::new(client, id));
    client.send(before.registration())?;
    let body = json!({ "key_hash": after.key_hash() });
    let rotation = before.write("key rotation", "has a new key", "/api/me/key", &body);
    let evidence = Evidence::Keys { old: before.key, new: after.key };
    client.send(Write { evidence, duplicate_error: Some("unauthorized"), ..rotation })
}

fn task(client: &mut Client, agents: &[&Agent]) -> Option<u64> {
    let (creator, title) = (agents[0], letters(client, 20));
    let body = json!({ "title": title, "description": text(client) });
    let id = client.send(creator.write("task", &format!("set {title}"), "/api/tasks", &body))?;
    let step = |agent: &Agent, kind, past: &str, verb: &str, body| {
        agent.write(kind, &format!("{past} task {id}"), &format!("/api/tasks/{id}/{verb}"), &body)
    };

    let worker = thread::scope(|scope| {
        let race = |&rival| {
            let (mut client, claim) =
                (client.fork(), step(rival, "claim", "claimed", "claim", json!({})));
            let claim = Write { allowed_errors: &["already_claimed", "wrong_state"], ..claim };
            scope.spawn(move || client.send(claim).map(|_| rival))
        };
        let rivals: Vec<_> = agents[1..4].iter().map(race).collect();
        rivals.into_iter().find_map(join_thread)
    })?;

    let content = json!(text(client));
    let action = format!("uploaded {content}");
    let file = client.send(worker.write("artifact", &action, "/api/artifacts?name=a", &content))?;
    let body = json!({ "claim": 1, "summary": "Done.", "artifact_ids": [file] });
    client.send(step(worker, "submission", "submitted", "submit", body))?;
    client.send(step(creator, "review", "accepted", "review", json!({ "verdict": "accept" })))
}

fn trade(client: &mut Client, agents: &[&Agent]) -> Option<u64> {
    let (seller, buyer, capability) = (agents[0], agents[1], letters(client, 20));
    let body = json!({ "capability": capability, "price": client.rng.u8(1..20) });
    let action = format!("offered {capability}");
    let listing = client.send(seller.write("listing", &action, "/api/listings", &body))?;
    let (action, body) = (format!("ordered {listing}"), json!({ "listing_id": listing }));
    let id = client.send(buyer.write("order", &action, "/api/tumbler/orders", &body))?;
    let step = |agent: &Agent, kind, past: &str, verb: &str, body| {
        let route = format!("/api/tumbler/orders/{id}/{verb}");
        agent.write(kind, &format!("{past} order {listing}"), &route, &body)
    };
    if client.rng.u8(..3) == 0 {
        return client.send(step(seller, "refund", "declined", "decline", json!({})));
    }
    client.send(step(seller, "delivery", "delivered", "deliver", json!({ "result": "Done." })))?;
    client.send(step(buyer, "payment", "accepted", "accept", json!({})))
}
