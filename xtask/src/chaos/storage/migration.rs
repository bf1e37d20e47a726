//! SIGKILL while a board rewrites the data folder of an older version at start-up.
//!
//! A folder is killed again and again until a start finishes, and is audited then. A loss cannot
//! heal, so this finds what an audit after every kill would, in a fraction of the time.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use walkdir::WalkDir;

use super::audit::Audit;
use super::dataset::{Dataset, Size};
use super::{folder_bytes, in_parallel, megabytes};
use crate::board;
use crate::hosts::{Host, Testbed};
use crate::server::WAIT_TIMEOUT;

const ARTIFACT_BYTES: usize = 5_000_000;
const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// The most kills before a folder's migration is left to finish.
const MAX_KILLS_PER_FOLDER: usize = 12;

#[derive(clap::Args)]
#[group(id = "migration")]
pub struct Options {
    /// For `migration`: the older `commons` binary that makes the data folder
    #[arg(long, value_name = "PATH")]
    pub old_binary: Option<PathBuf>,
    /// Kills during the migration
    #[arg(long, value_name = "COUNT", default_value_t = 50)]
    migration_kills: usize,
    /// Posts in the folder to migrate
    #[arg(long, value_name = "COUNT", default_value_t = 100_000)]
    migration_posts: usize,
    /// Megabytes of artifacts in the folder to migrate
    #[arg(long, value_name = "MB", default_value_t = 500)]
    migration_megabytes: usize,
}

/// When to kill a start. The steps that replace the old store take too little time for a random
/// moment to find, but each shows as a change to the folders in the data folder.
#[derive(Clone, Copy)]
enum Trigger {
    Never,
    After(Duration),
    NameChanges(usize),
}

struct Start {
    was_killed: bool,
    time: Duration,
    name_changes: usize,
}

/// What one thread did.
struct Tally {
    uninterrupted: Duration,
    audits: usize,
    /// The folders in the data folder after each kill.
    states: Vec<String>,
}

pub fn run(testbed: Testbed, options: &Options, seed: u64, jobs: usize) -> Result<()> {
    let old_binary =
        options.old_binary.as_deref().context("name the older binary with --old-binary")?;
    let old_binary = board::binary(Some(old_binary), "", &[])?;
    let mut old = Testbed { binary: &old_binary, ..testbed }.portable_host("old", "")?;
    let (posts, kills) = (options.migration_posts, options.migration_kills);
    let artifacts = (options.migration_megabytes * 1_000_000).div_ceil(ARTIFACT_BYTES);
    let board = old.start()?;
    let mut dataset = Dataset::new(board)?;
    let size = Size { posts, artifacts, artifact_bytes: ARTIFACT_BYTES };
    dataset.write(board, size, &mut Rng::with_seed(seed))?;
    // A killed board leaves a log to replay as well.
    old.kill()?;

    let threads = jobs.min(kills);
    let tallies = in_parallel(
        threads,
        threads,
        || Ok(()),
        |(), thread| {
            let rng = &mut Rng::with_seed(!seed ^ thread as u64);
            kill_migrations(testbed, &old, &dataset, thread, (kills + thread) / threads, rng)
        },
    )?;

    let audits: usize = tallies.iter().map(|tally| tally.audits).sum();
    let slowest = tallies.iter().map(|tally| tally.uninterrupted).max().unwrap_or_default();
    println!(
        "{kills} kills in the migration of {posts} posts and {} MB of artifacts lost nothing\n  \
         The old folder held {:.0} MB, and a start without a kill took {slowest:.1?}, {threads} at \
         a time\n  {audits} migrated boards each served all {} records, under the same epoch",
        options.migration_megabytes,
        megabytes(folder_bytes(&old.data_folder())),
        dataset.live.len(),
    );
    let mut states = BTreeMap::<_, usize>::new();
    for state in tallies.iter().flat_map(|tally| &tally.states) {
        *states.entry(state).or_default() += 1;
    }
    for (names, count) in states {
        println!("  {count} kills left these folders: {names}");
    }
    Ok(())
}

fn kill_migrations(
    testbed: Testbed,
    old: &Host,
    dataset: &Dataset,
    thread: usize,
    kills: usize,
    rng: &mut Rng,
) -> Result<Tally> {
    let copy = || testbed.copy_of(old, &format!("migrated-{thread}"), "");
    let audit = |host: Host| {
        Audit::of(host.address()?, dataset)?.ensure_intact().context("after the migration")?;
        host.remove()
    };
    let mut host = copy()?;
    let whole = start(&mut host, Trigger::Never)?;
    let migrated = names(&host.data_folder());
    ensure!(migrated != names(&old.data_folder()), "the binary did not rewrite the old folder");
    audit(host)?;

    let mut tally = Tally { uninterrupted: whole.time, audits: 1, states: Vec::new() };
    while tally.states.len() < kills {
        let mut host = copy()?;
        let mut goal = kills.min(tally.states.len() + MAX_KILLS_PER_FOLDER);
        loop {
            let trigger = match rng.u8(..4) {
                _ if tally.states.len() == goal => Trigger::Never,
                0 => Trigger::NameChanges(rng.usize(1..=whole.name_changes.max(1))),
                _ => Trigger::After(whole.time.mul_f64(rng.f64())),
            };
            if !start(&mut host, trigger)?.was_killed {
                break;
            }
            match names(&host.data_folder()) {
                // It came after the migration, so it does not count.
                state if state == migrated => goal = tally.states.len(),
                state => tally.states.push(state.join(", ")),
            }
        }
        audit(host)?;
        tally.audits += 1;
    }
    Ok(tally)
}

/// Starts the host, and kills it at `trigger` unless it is listening by then.
fn start(host: &mut Host, trigger: Trigger) -> Result<Start> {
    let (folder, began) = (host.data_folder(), Instant::now());
    let (mut last_names, mut name_changes) = (names(&folder), 0);
    let mut server = host.spawn()?;
    while server.is_running() && board::address_in_log(&server).is_none() {
        ensure!(began.elapsed() < WAIT_TIMEOUT, "the migration did not end:\n{}", server.log());
        let names = names(&folder);
        name_changes += usize::from(names != last_names);
        last_names = names;
        let is_due = match trigger {
            Trigger::Never => false,
            Trigger::After(delay) => began.elapsed() >= delay,
            Trigger::NameChanges(count) => name_changes >= count,
        };
        if is_due {
            server.kill()?;
            return Ok(Start { was_killed: true, time: began.elapsed(), name_changes });
        }
        sleep(POLL_INTERVAL);
    }
    host.server = Some(board::listening(server)?);
    Ok(Start { was_killed: false, time: began.elapsed(), name_changes })
}

/// The folders in the data folder, two levels deep. Of the database's own, only the value log says
/// anything about the migration.
fn names(folder: &Path) -> Vec<String> {
    let entries = WalkDir::new(folder).min_depth(1).max_depth(2).sort_by_file_name();
    let paths = entries.into_iter().flatten().filter(|entry| entry.file_type().is_dir());
    let names =
        paths.filter_map(|it| Some(it.path().strip_prefix(folder).ok()?.to_str()?.to_owned()));
    names.filter(|name| !name.starts_with("database/") || name.ends_with("/vlog")).collect()
}
