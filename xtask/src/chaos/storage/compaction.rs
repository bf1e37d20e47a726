//! SIGKILL while the store compacts, with new writes and deletions before each kill.

use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::json;

use super::audit::Audit;
use super::dataset::{self, Dataset, Kind, Size};
use super::{folder_bytes, megabytes};
use crate::hosts::{Host, Testbed};
use crate::http::Request;
use crate::traffic::join_thread;

/// Small enough that the data is in many tables.
const MEMTABLE: &str = "memtable_size = \"2MiB\"\n";
const ARTIFACT_BYTES: usize = 200_000;
const ROUND: Size = Size { posts: 100, artifacts: 1, artifact_bytes: 20_000 };
/// Most kills land in time. If this many rounds do not give one, the request is doing no work.
const MAX_ROUNDS_PER_KILL: usize = 10;

pub fn run(testbed: Testbed, seed: u64, kills: usize, posts: usize) -> Result<()> {
    let (mut host, rng) =
        (testbed.portable_host("compacted", MEMTABLE)?, &mut Rng::with_seed(seed));
    let board = host.start()?;
    let mut dataset = Dataset::new(board)?;
    let size = Size { posts, artifacts: posts / 100, artifact_bytes: ARTIFACT_BYTES };
    dataset.write(board, size, rng)?;
    let compact =
        &Request::json("POST", "/api/admin/compact", &json!({})).bearer(&host.operator_key()?);

    // The first round is not killed, and shows how long a compaction takes.
    let (mut landed, mut rounds, mut whole_time) = (0, 0, None::<Duration>);
    while landed < kills {
        rounds += 1;
        ensure!(rounds <= 1 + kills * MAX_ROUNDS_PER_KILL, "compaction ends before any kill");
        let board = host.address()?;
        dataset.write(board, ROUND, rng)?;
        write_and_purge(&host, &mut dataset, &format!("purged-{rounds}"), rng)?;

        let finished_in = thread::scope(|scope| {
            let began = Instant::now();
            let request =
                scope.spawn(move || compact.response(board).map(|it| (it, began.elapsed())));
            if let Some(time) = whole_time {
                sleep(time.mul_f64(rng.f64()));
                host.kill()?;
            }
            match join_thread(request) {
                Ok((response, time)) => response.success().map(|_| Some(time)),
                Err(_) if host.server.is_none() => Ok(None),
                Err(error) => Err(error),
            }
        });
        match finished_in.context("POST /api/admin/compact")? {
            Some(time) => whole_time = Some(time),
            None => landed += 1,
        }
        let board = if host.server.is_some() { board } else { host.start()? };
        Audit::of(board, &dataset)?
            .ensure_intact()
            .with_context(|| format!("in round {rounds}"))?;
    }
    compact.send(host.address()?)?;
    host.stop()?;
    Audit::of(host.start()?, &dataset)?.ensure_intact().context("after the last compaction")?;
    println!(
        "{kills} kills during compaction lost nothing, and brought back nothing that was deleted\n  \
         The board was audited after each of {rounds} rounds, and ended with {} records in {:.0} \
         MB\n  A compaction without a kill took {:.1?}",
        dataset.live.len(),
        megabytes(folder_bytes(&host.data_folder())),
        whole_time.unwrap_or_default(),
    );
    Ok(())
}

/// Gives the compaction something to drop. The audit fails if any of it is served again.
fn write_and_purge(host: &Host, dataset: &mut Dataset, agent: &str, rng: &mut Rng) -> Result<()> {
    let board = host.address()?;
    let key = dataset.register(board, agent)?;
    for _ in 0..5 {
        dataset::upload(&key, dataset::text(rng, ARTIFACT_BYTES)).send(board)?;
    }
    dataset::purge(agent, &host.operator_key()?).send(board)?;
    // A purge blanks the profile, and the directory may then leave it out.
    dataset.ignored.push((Kind::Agent, agent.into()));
    dataset.live.remove(&(Kind::Agent, agent.into()));
    Ok(())
}
