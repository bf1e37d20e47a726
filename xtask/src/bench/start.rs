//! The row about what a board costs before it holds anything.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Bench;
use super::report::Line;
use super::report::Target::AtMost;
use super::wrk::median;
use crate::http::Request;
use crate::server::Server;
use crate::shell::command;

/// The allocator gives back what a start has freed after a few seconds.
const IDLE: Duration = Duration::from_secs(7);

pub fn empty_board(bench: &Bench) -> Result<Vec<Line>> {
    let mut runs = Vec::new();
    for _ in 0..bench.timing.runs {
        let cache = bench.data.empty_folder()?;
        runs.push([first_answer(bench, cache.path())?, first_answer(bench, cache.path())?]);
    }
    let size = fs::metadata(&bench.data.binary)?.len() as f64 / 1e6;
    let mut lines = vec![Line::amount("Size of the binary", size, " MB", AtMost(100.0))];
    for (index, plugins) in ["plugins to compile", "plugins cached"].into_iter().enumerate() {
        let (seconds, megabytes): (Vec<_>, Vec<_>) = runs.iter().map(|run| run[index]).unzip();
        lines.push(Line::figure(&format!("First answer, {plugins}"), median(seconds), " s"));
        let work = format!("Idle memory, {plugins}");
        lines.push(Line::amount(&work, median(megabytes), " MB", AtMost(100.0)));
    }
    Ok(lines)
}

/// The seconds from spawning a board with default settings to its first answer, and its megabytes
/// once it is idle.
fn first_answer(bench: &Bench, cache: &Path) -> Result<(f64, f64)> {
    let (folder, address) = (bench.data.empty_folder()?, Server::free_address()?);
    let mut serve = command(&bench.data.binary);
    serve.arg("serve").env("COMMONS_SERVER__LISTEN", address.to_string());
    serve.env("COMMONS_STORAGE__COMPILED_DIR", cache);
    let spawned = Instant::now();
    let server = Server::start(serve, folder.path(), address)?;
    Request::get("/api/health").send(address)?;
    let seconds = spawned.elapsed().as_secs_f64();
    sleep(IDLE);
    Ok((seconds, server.resident_megabytes()?))
}
