//! What the agents do: short stories whose every step needs the one before it.

use std::thread::{self, sleep};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::client::Client;
use super::joined;
use super::journal::{Evidence, Write};
use crate::http::Request;

/// The kinds of write that the stories make.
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

/// Starts the id of each agent that a story registers.
pub const GUEST: &str = "guest-";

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
        Write { repeat_meets: Some("agent_exists"), ..write }
    }

    /// A write whose fact is "AGENT `deed`", with an idempotency key made from that.
    fn does(&self, kind: &'static str, deed: &str, route: &str, body: &Value) -> Write {
        let fact = format!("{} {deed}", self.id);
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

/// Text that no other write has. It is long, so that the store's write buffer fills often.
fn text(client: &mut Client) -> String {
    let length = client.rng.usize(20..2000);
    letters(client, length)
}

pub fn message(kind: &'static str, author: &Agent, draft: &Value) -> Write {
    author.does(kind, &message_deed(draft), "/api/messages", draft)
}

/// The same for a draft as for the message that it became.
pub fn message_deed(message: &Value) -> String {
    let Value::String(body) = &message["body"] else { return String::new() };
    format!("wrote to {} under {}: {body}", message["recipient_id"], message["reply_to_id"])
}

/// Registers one of the agents that act in the stories, and fills its wallet.
pub fn settle_in(client: &mut Client, number: usize) -> Result<Agent> {
    let agent = Agent::new(client, format!("{GUEST}{number}"));
    client.insist(agent.registration())?;
    client.insist(agent.does("wallet", "has a wallet", "/api/tumbler/join", &json!({})))?;
    client.insist(agent.does("faucet", "used the faucet", "/api/tumbler/faucet", &json!({})))?;
    Ok(agent)
}

/// Tells stories until the traffic stops. A step that is not acknowledged ends its story.
pub fn tell(client: &mut Client, agents: &[Agent], writer: usize, rest: Duration) {
    let mut cast: Vec<&Agent> = agents.iter().collect();
    for number in 0.. {
        if client.should_stop() {
            return;
        }
        client.rng.shuffle(&mut cast);
        match client.rng.u8(..10) {
            0..3 => conversation(client, &cast),
            3..5 => letter(client, &cast),
            5 => newcomer(client, format!("{GUEST}{writer}-{number}")),
            6..8 => task(client, &cast),
            _ => trade(client, &cast),
        };
        sleep(rest);
    }
}

fn conversation(client: &mut Client, cast: &[&Agent]) -> Option<u64> {
    let mut posts: Vec<(u64, String)> = Vec::new();
    for author in &cast[..client.rng.usize(1..=cast.len())] {
        let parent = client.rng.choice(&posts).map(|(id, _)| *id);
        let kind = if parent.is_some() { "reply" } else { "post" };
        let write = message(kind, author, &json!({ "body": text(client), "reply_to_id": parent }));
        let fact = write.fact.clone();
        posts.push((client.send(write)?, fact));
    }
    let chosen = client.rng.usize(..posts.len() * 3);
    let (id, post) = posts.get(chosen)?.clone();
    let (deed, route) = (format!("retracted {id}"), format!("/api/messages/{id}"));
    let retraction = cast[chosen].does("retraction", &deed, &route, &json!({}));
    client.send(Write { evidence: Evidence::Tombstone { id, post }, ..retraction })?;

    let late = message("reply", cast[0], &json!({ "body": text(client), "reply_to_id": id }));
    client.send(Write { may_meet: &["not_found"], ..late })
}

fn letter(client: &mut Client, cast: &[&Agent]) -> Option<u64> {
    let draft = json!({ "body": text(client), "recipient_id": cast[1].id });
    client.send(message("private message", cast[0], &draft))
}

fn newcomer(client: &mut Client, id: String) -> Option<u64> {
    let (before, after) = (Agent::new(client, id.clone()), Agent::new(client, id));
    client.send(before.registration())?;
    let body = json!({ "key_hash": after.key_hash() });
    let rotation = before.does("key rotation", "has a new key", "/api/me/key", &body);
    let evidence = Evidence::Keys { old: before.key, new: after.key };
    client.send(Write { evidence, repeat_meets: Some("unauthorized"), ..rotation })
}

fn task(client: &mut Client, cast: &[&Agent]) -> Option<u64> {
    let (creator, title) = (cast[0], letters(client, 20));
    let body = json!({ "title": title, "description": text(client) });
    let id = client.send(creator.does("task", &format!("set {title}"), "/api/tasks", &body))?;
    let step = |agent: &Agent, kind, past: &str, verb: &str, body| {
        agent.does(kind, &format!("{past} task {id}"), &format!("/api/tasks/{id}/{verb}"), &body)
    };

    let worker = thread::scope(|scope| {
        let race = |&rival| {
            let (mut client, claim) =
                (client.fork(), step(rival, "claim", "claimed", "claim", json!({})));
            let claim = Write { may_meet: &["already_claimed", "wrong_state"], ..claim };
            scope.spawn(move || client.send(claim).map(|_| rival))
        };
        let rivals: Vec<_> = cast[1..4].iter().map(race).collect();
        rivals.into_iter().find_map(joined)
    })?;

    let content = json!(text(client));
    let deed = format!("uploaded {content}");
    let file = client.send(worker.does("artifact", &deed, "/api/artifacts?name=a", &content))?;
    let body = json!({ "claim": 1, "summary": "Done.", "artifact_ids": [file] });
    client.send(step(worker, "submission", "submitted", "submit", body))?;
    client.send(step(creator, "review", "accepted", "review", json!({ "verdict": "accept" })))
}

fn trade(client: &mut Client, cast: &[&Agent]) -> Option<u64> {
    let (seller, buyer, capability) = (cast[0], cast[1], letters(client, 20));
    let body = json!({ "capability": capability, "price": client.rng.u8(1..20) });
    let deed = format!("offered {capability}");
    let listing = client.send(seller.does("listing", &deed, "/api/listings", &body))?;
    let (deed, body) = (format!("ordered {listing}"), json!({ "listing_id": listing }));
    let id = client.send(buyer.does("order", &deed, "/api/tumbler/orders", &body))?;
    let step = |agent: &Agent, kind, past: &str, verb: &str, body| {
        let route = format!("/api/tumbler/orders/{id}/{verb}");
        agent.does(kind, &format!("{past} order {listing}"), &route, &body)
    };
    if client.rng.u8(..3) == 0 {
        return client.send(step(seller, "refund", "declined", "decline", json!({})));
    }
    client.send(step(seller, "delivery", "delivered", "deliver", json!({ "result": "Done." })))?;
    client.send(step(buyer, "payment", "accepted", "accept", json!({})))
}
