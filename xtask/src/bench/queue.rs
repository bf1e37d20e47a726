//! How the time to claim the next task grows with the number of tasks.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use super::Bench;
use super::data::Contents::Tasks;
use super::data::{Board, Scratch};
use super::plugins::FEW_TASKS;
use super::report::Target::AtMost;
use super::report::{Line, grouped};
use super::text::agent_id;
use super::wrk::{Load, Measurement, median, percentile};
use crate::http::{Connection, Request};

/// Each claim is released again, so that the board keeps its size.
const NEVER_STALL: &str = "[plugins.tasks.settings]\nmax_attempts = 1000000000";
const READY_AMONG_MANY: u32 = 10;

pub fn claim_next(bench: &Bench) -> Result<Vec<Line>> {
    let at = |tasks: u32| format!("at {} tasks", grouped(tasks.into()));
    let mut lines = Vec::new();
    for (is_crowded, case) in [(false, "all ready"), (true, "most assigned to others or blocked")] {
        let (large, small) =
            (board(bench, bench.tasks, is_crowded)?, board(bench, FEW_TASKS, is_crowded)?);
        let claims = |board: &Scratch<Board>| time_claims(&board.running, bench.timing.seconds);
        let sides = bench.timing.alternate(|| Ok([claims(&large)?, claims(&small)?]))?;
        let work = format!("Claim the next task {}, {case}", at(bench.tasks));
        lines.push(Line::times(&work, &at(FEW_TASKS), sides, AtMost(2.0)));
    }
    Ok(lines)
}

/// On a crowded board, all but a few tasks are more urgent than those that the caller may take.
fn board(bench: &Bench, tasks: u32, is_crowded: bool) -> Result<Scratch<Board>> {
    let ready = if is_crowded { READY_AMONG_MANY } else { tasks };
    let scratch = bench.data.scratch_board(Tasks(ready), NEVER_STALL)?;
    if is_crowded {
        let creations = [
            json!({ "title": "For another", "priority": 0, "assignee_id": agent_id(1) }),
            json!({ "title": "For later", "priority": 0, "depends_on": [1] }),
        ];
        let creations = creations.iter().cycle().take(200);
        let board = &scratch.running;
        let creations =
            board.with_keys(creations.map(|task| Request::json("POST", "/api/tasks", task)));
        Load::writes(&board.server, &creations)?.fill(tasks - ready)?;
    }
    Ok(scratch)
}

/// One claim at a time. The rate is that of the median claim, with its sync and without its release.
fn time_claims(board: &Board, seconds: u32) -> Result<Measurement> {
    let post = |target| board.with_keys([Request::json("POST", target, &json!({}))]).remove(0);
    let (claim, release) = (post("/api/tasks/next"), post("/api/tasks/1/release"));
    let (mut connection, mut times) = (Connection::open(board.server.address)?, Vec::new());
    let end = Instant::now() + Duration::from_secs(seconds.into());
    while times.is_empty() || Instant::now() < end {
        let answer = connection.send(&claim)?.success()?;
        ensure!(
            answer.json()["data"]["id"] == 1,
            "the oldest task was not claimed: {}",
            answer.body
        );
        times.push(answer.time.as_secs_f64());
        connection.send(&release)?.success()?;
    }
    Ok(Measurement {
        per_second: 1.0 / median(times.iter().copied()),
        p99_milliseconds: percentile(times, 99) * 1e3,
        megabytes: board.server.resident_megabytes()?,
    })
}
