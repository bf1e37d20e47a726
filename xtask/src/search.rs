//! Searching a running board, for the tasks that score, time and check it.

use std::path::{self, Path};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::http::Request;
use crate::server::{Server, WAIT_TIMEOUT};

pub const RECOMMENDED_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

pub fn request(question: &str) -> Request {
    let question: String = form_urlencoded::byte_serialize(question.as_bytes()).collect();
    Request::get(format!("/api/search?q={question}"))
}

/// The settings that turn on search by meaning. `model` is a name, or a folder seen from here.
pub fn model_settings(model: &str) -> Result<String> {
    let is_folder = Path::new(model).is_dir();
    let model = if is_folder { json!(path::absolute(model)?) } else { json!(model) };
    Ok(format!("[search]\nmodel = {model}\n"))
}

/// Waits until the board has indexed everything, and embedded it too if it has a model.
pub fn await_indexes(board: &Server) -> Result<()> {
    let (mut fewest, mut progressed, mut reported) = (u64::MAX, Instant::now(), Instant::now());
    loop {
        let meta = &request("ready").send(board.address)?["meta"];
        let left: u64 = ["indexing", "pending"].iter().filter_map(|it| meta[it].as_u64()).sum();
        if left == 0 {
            return Ok(());
        }
        if left < fewest {
            (fewest, progressed) = (left, Instant::now());
        }
        ensure!(progressed.elapsed() < WAIT_TIMEOUT, "indexing has stalled:\n{}", board.log());
        if reported.elapsed() >= PROGRESS_INTERVAL {
            eprintln!("Waiting for the search indexes: {meta}");
            reported = Instant::now();
        }
        sleep(POLL_INTERVAL);
    }
}
