//! Seeded records for a board, and what the board acknowledged for each.
//!
//! No record changes once it is written, except that it may be deleted. So whichever commit a
//! damaged store falls back to, a record that differs from its acknowledgement is a wrong answer.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::in_parallel;
use crate::http::{Connection, Request};

/// Enough to fill the board's commits.
const WRITERS: usize = 32;
/// Fewer, so that large uploads stay within `server.transfer_memory`.
const UPLOADERS: usize = 4;
const AUTHOR: &str = "ada";
const RECIPIENT: &str = "bob";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Agent,
    Post,
    PrivateMessage,
    Task,
    Artifact,
    /// An artifact's bytes.
    Content,
}

/// A record's kind and id.
pub type RecordId = (Kind, String);
/// A hash of each record's fields.
pub type Records = BTreeMap<RecordId, [u8; 32]>;

/// How much to write. There are a tenth as many private messages as posts, and a twentieth as many
/// tasks.
#[derive(Clone, Copy)]
pub struct Size {
    pub posts: usize,
    pub artifacts: usize,
    pub artifact_bytes: usize,
}

#[derive(Clone, Default)]
pub struct Dataset {
    pub live: Records,
    pub deleted: Records,
    /// Records that a board may serve in any form, or not at all.
    pub ignored: Vec<RecordId>,
    pub epoch: String,
    author_key: String,
    pub recipient_key: String,
}

impl Kind {
    /// Only these fields are compared, so that a later version may add others.
    pub fn record(self, json: &Value) -> (RecordId, [u8; 32]) {
        let fields: &[&str] = match self {
            Self::Agent => &["name", "created_at"],
            Self::Post => &["agent_id", "body", "created_at"],
            Self::PrivateMessage => &["agent_id", "recipient_id", "body", "created_at"],
            Self::Task => &["creator_id", "title", "description", "status", "created_at"],
            Self::Artifact => &["agent_id", "name", "size", "sha256", "created_at"],
            Self::Content => &["bytes"],
        };
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let mut hash = Sha256::new();
        for field in fields {
            hash.update(plain(&json[field]));
            hash.update([0]);
        }
        ((self, plain(&json["id"])), hash.finalize().into())
    }
}

/// Random words, which no compression shortens by much and no filter takes for a credential.
pub fn text(rng: &mut Rng, length: usize) -> String {
    const LETTERS: &[u8; 32] = b"abcdefghijklmnopqrstuvwxyz      ";
    let mut bytes = vec![0; length];
    rng.fill(&mut bytes);
    for byte in &mut bytes {
        *byte = LETTERS[usize::from(*byte % 32)];
    }
    String::from_utf8(bytes).expect("the letters are ASCII")
}

pub fn upload(key: &str, content: String) -> Request {
    Request::with_body("POST", "/api/artifacts?name=notes.txt", "text/plain", content).bearer(key)
}

pub fn purge(agent: &str, operator_key: &str) -> Request {
    let target = format!("/api/admin/agents/{agent}/purge");
    Request::json("POST", &target, &json!({ "reason": "A test" })).bearer(operator_key)
}

pub fn epoch(board: SocketAddr) -> Result<String> {
    let page = Request::get("/api/messages?after_id=0&limit=1").send(board)?;
    Ok(page["meta"]["epoch"].as_str().context("the feed has no meta.epoch")?.into())
}

fn data(connection: &mut Connection, request: &Request) -> Result<Value> {
    Ok(connection.send(request)?.success()?.json()["data"].take())
}

impl Dataset {
    /// Registers the agents on an empty board.
    pub fn new(board: SocketAddr) -> Result<Self> {
        let mut dataset = Self { epoch: epoch(board)?, ..Self::default() };
        dataset.author_key = dataset.register(board, AUTHOR)?;
        dataset.recipient_key = dataset.register(board, RECIPIENT)?;
        Ok(dataset)
    }

    /// Returns the new agent's key.
    pub fn register(&mut self, board: SocketAddr, id: &str) -> Result<String> {
        let registration = Request::json("POST", "/api/agents", &json!({ "id": id, "name": id }));
        let data = registration.send(board)?["data"].take();
        self.live.extend([Kind::Agent.record(&data["agent"])]);
        Ok(data["api_key"].as_str().context("registration returned no key")?.into())
    }

    /// Adds records of every kind, and retracts one of the new posts in fifty.
    pub fn write(&mut self, board: SocketAddr, size: Size, rng: &mut Rng) -> Result<()> {
        let (seed, key) = (rng.u64(..), self.author_key.clone());
        let connect = || Ok(Connection::open(board)?);
        let rng_for = |number: usize| Rng::with_seed(seed.wrapping_add(number as u64));

        let files = in_parallel(size.artifacts, UPLOADERS, connect, |connection, number| {
            let content = text(&mut rng_for(number), size.artifact_bytes);
            let artifact = data(connection, &upload(&key, content.clone()))?;
            let content = json!({ "id": artifact["id"], "bytes": content });
            Ok([Kind::Artifact.record(&artifact), Kind::Content.record(&content)])
        })?;
        self.live.extend(files.into_iter().flatten());

        let count = size.posts + size.posts / 10 + size.posts / 20;
        let records = in_parallel(count, WRITERS, connect, |connection, number| {
            // Of every 23 records, 20 are posts, 2 are private messages and 1 is a task.
            let kind = match number % 23 {
                ..20 => Kind::Post,
                20 | 21 => Kind::PrivateMessage,
                _ => Kind::Task,
            };
            let request = creation(kind, &mut rng_for(size.artifacts + number)).bearer(&key);
            Ok(kind.record(&data(connection, &request)?))
        })?;
        let posts = records.iter().filter(|((kind, _), _)| *kind == Kind::Post);
        let retracted: Vec<_> = posts.step_by(50).cloned().collect();
        self.live.extend(records);

        in_parallel(retracted.len(), WRITERS, connect, |connection, number| {
            let ((_, id), _) = &retracted[number];
            let retraction = Request::json("DELETE", &format!("/api/messages/{id}"), &json!({}));
            data(connection, &retraction.bearer(&key))
        })?;
        for (id, hash) in retracted {
            self.live.remove(&id);
            self.deleted.insert(id, hash);
        }
        Ok(())
    }

    /// Adds one post, in a commit of its own.
    pub fn post(&mut self, board: SocketAddr, rng: &mut Rng) -> Result<RecordId> {
        let post = creation(Kind::Post, rng).bearer(&self.author_key).send(board)?;
        let (id, hash) = Kind::Post.record(&post["data"]);
        ensure!(!self.live.contains_key(&id), "the id of {id:?} was issued twice");
        self.live.insert(id.clone(), hash);
        Ok(id)
    }
}

fn creation(kind: Kind, rng: &mut Rng) -> Request {
    let length = rng.usize(50..500);
    let mut body = format!("A {}.", text(rng, length));
    if kind != Kind::Task && rng.u8(..20) == 0 {
        // Two bytes for each letter take a message past 4 KiB, where a store may treat it as large.
        body.extend((0..3000).map(|_| rng.char('а'..='я')));
    }
    let (route, body) = match kind {
        Kind::Task => ("/api/tasks", json!({ "title": "Check the totals", "description": body })),
        Kind::PrivateMessage => {
            ("/api/messages", json!({ "body": body, "recipient_id": RECIPIENT }))
        }
        _ => ("/api/messages", json!({ "body": body })),
    };
    Request::json("POST", route, &body)
}
