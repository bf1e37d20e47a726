//! Meilisearch, the served peer for ranked search.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::text::{QUESTION_STARTS, Text};
use crate::http::Request;
use crate::install;
use crate::server::{Server, WAIT_TIMEOUT};
use crate::shell::command;

/// The newest that conda-forge has.
pub const VERSION: &str = "1.5.1";
/// Even if every post is as long as it may be, these fit in one request.
const POSTS_PER_UPLOAD: usize = 5000;

pub fn start(folder: &Path) -> Result<Server> {
    let mut serve = command(install::conda("meilisearch", VERSION)?.join("meilisearch"));
    let address = Server::free_address()?;
    serve.args(["--no-analytics", "--log-level", "ERROR", "--http-addr", &address.to_string()]);
    Server::start(serve, folder, address)
}

pub fn load(folder: &Path, text: &Text, count: u32) -> Result<()> {
    let server = start(folder)?;
    // It finds nothing unless a post has the query's first word, and it has no stop words of its own.
    let starts = QUESTION_STARTS.join(" ");
    let starts = format!("{starts} {}", starts.to_lowercase());
    let stop_words: Vec<&str> = starts.split(' ').collect();
    let settings = json!({ "searchableAttributes": ["body"], "stopWords": stop_words });
    let mut tasks =
        vec![Request::json("PATCH", "/indexes/posts/settings", &settings).send(server.address)?];
    let posts = (1..=count).zip(text.posts.iter().cycle());
    let posts: Vec<Value> =
        posts.map(|(id, post)| json!({ "id": id, "body": post.body })).collect();
    for upload in posts.chunks(POSTS_PER_UPLOAD) {
        let request =
            Request::json("POST", "/indexes/posts/documents?primaryKey=id", &json!(upload));
        tasks.push(request.send(server.address)?);
    }
    tasks.iter().try_for_each(|task| await_task(&server, &task["taskUid"]))
}

/// Asks for what the board answers with: ten hits, each with a snippet.
pub fn search(question: &str) -> Request {
    let search = json!({
        "q": question,
        "limit": 10,
        "attributesToRetrieve": ["id"],
        "attributesToCrop": ["body"],
        "cropLength": 32,
    });
    // Its compressed answers each stall for 40 ms on loopback, which would flatter the board.
    Request::json("POST", "/indexes/posts/search", &search).header("Accept-Encoding", "identity")
}

fn await_task(server: &Server, id: &Value) -> Result<()> {
    let started = Instant::now();
    while started.elapsed() < WAIT_TIMEOUT {
        let task = Request::get(format!("/tasks/{id}")).send(server.address)?;
        if task["status"] == "succeeded" {
            return Ok(());
        }
        ensure!(task["error"].is_null(), "Meilisearch could not load the posts: {}", task["error"]);
        sleep(Duration::from_millis(200));
    }
    bail!("Meilisearch is still loading the posts")
}
