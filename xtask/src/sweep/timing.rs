//! Playing a scenario's rounds: one by one to time them, or many at once to load a board.

use std::slice;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::thread::{self, sleep};
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::board::Board;
use super::round::Round;
use super::script::{Action, Scenario, Step};
use super::transport::{Client, Transport, tool_name};

const ROUNDS: u32 = 31;
/// A scenario that has run this long begins no further round.
const TIME_BUDGET: Duration = Duration::from_secs(2);
/// Enough to fill the board's commits, and to keep all its threads busy.
const BACKGROUND_CLIENTS: usize = 32;
/// For the background clients to connect and get going.
const WARM_UP: Duration = Duration::from_millis(100);

pub struct Sample {
    pub transport: Transport,
    pub case: String,
    pub milliseconds: f64,
    pub bytes: f64,
}

pub fn measure(board: &Board, scenario: &Scenario) -> Result<Vec<Sample>> {
    let Some(background) = &scenario.during else {
        return time(board, &scenario.steps, "");
    };
    let is_over = AtomicBool::new(false);
    let next_round = || (!is_over.load(Relaxed)).then(|| fastrand::u32(1..));
    under_load(board, slice::from_ref(background), next_round, || {
        sleep(WARM_UP);
        let samples = time(board, &scenario.steps, &format!(" during {}", background.line));
        is_over.store(true, Relaxed);
        samples
    })
}

pub fn load(board: &Board, scenario: &Scenario, rounds: u32) -> Result<()> {
    eprintln!("  {rounds} × {}", scenario.steps[0].line);
    let next = AtomicU32::new(1);
    let next_round = || Some(next.fetch_add(1, Relaxed)).filter(|number| *number <= rounds);
    under_load(board, &scenario.steps, next_round, || Ok(()))
}

fn time(board: &Board, steps: &[Step], suffix: &str) -> Result<Vec<Sample>> {
    let has_route_and_tool = steps.iter().any(|step| {
        matches!(&step.action, Action::Operation { id, arguments }
            if board.routes.contains_key(id) && board.tools.contains(tool_name(id, arguments)))
    });
    let mut samples = Vec::new();
    for preferred in
        [Transport::Rest].into_iter().chain(has_route_and_tool.then_some(Transport::Mcp))
    {
        let mut spent = Duration::ZERO;
        let mut client = Client::new(board, preferred)?;
        for number in 1..=ROUNDS {
            if spent > TIME_BUDGET {
                break;
            }
            let answers = client.play(steps, Round::new(board, number))?;
            for (step, (transport, answer)) in steps.iter().zip(answers) {
                spent += answer.time;
                samples.push(Sample {
                    transport,
                    case: format!("{}{suffix}", step.line),
                    milliseconds: answer.time.as_secs_f64() * 1e3,
                    bytes: answer.bytes as f64,
                });
            }
        }
    }
    Ok(samples)
}

/// Does `work` while many clients play `steps`, until `next_round` has no more for them.
fn under_load<T>(
    board: &Board,
    steps: &[Step],
    next_round: impl Fn() -> Option<u32> + Sync,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let play = || -> Result<()> {
        let mut client = Client::new(board, Transport::Rest)?;
        while let Some(number) = next_round() {
            client.play(steps, Round::new(board, number))?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let clients = [(); BACKGROUND_CLIENTS].map(|()| scope.spawn(play));
        let result = work();
        for client in clients {
            client.join().map_err(|_| anyhow!("a client panicked"))??;
        }
        result
    })
}
