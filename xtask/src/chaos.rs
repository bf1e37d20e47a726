//! `cargo xtask chaos`: faults of the process, the disk and the store's files, each followed by an
//! audit of what the board had acknowledged.

mod cluster;
mod full_disk;
mod kills;
mod listener;
mod outbox;
mod proxy;
mod queue;
mod storage;

use std::num::NonZero;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueEnum;

use self::storage::{churn, compaction, damage, migration, purge};
use crate::hosts::Testbed;
use crate::traffic::Plan;
use crate::{board, database, for_each_chosen};

/// A memtable this small is replaced every hundred writes or so, which is when a store is most
/// likely to lose one.
const SMALL_MEMTABLE: &str = "memtable_size = \"512KiB\"\n";

#[derive(clap::Args)]
pub struct Options {
    /// [default: all, but `migration` only with --old-binary]
    #[arg(conflicts_with = "cluster")]
    parts: Vec<Part>,
    /// The `commons` binary [default: a fresh build]
    #[arg(long)]
    binary: Option<PathBuf>,
    /// Decides the data and the faults, though not how threads interleave [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// A few rounds of `kills`, `damage` and `compaction`, on a debug build
    #[arg(long, conflicts_with = "cluster")]
    short: bool,
    /// Boards to run at once in `damage` and `migration` [default: one for each core]
    #[arg(long, value_name = "COUNT")]
    jobs: Option<NonZero<usize>>,
    /// Kills under traffic; reloads, restores, full disks and `outbox` are in proportion
    /// [default: 200, short 6, cluster 10]
    #[arg(long, value_name = "COUNT")]
    kills: Option<usize>,
    /// Trials of `damage`
    #[arg(
        long,
        value_name = "COUNT",
        default_value = "300",
        default_value_if("short", "true", "6")
    )]
    damage_trials: usize,
    /// Kills during compaction
    #[arg(
        long,
        value_name = "COUNT",
        default_value = "50",
        default_value_if("short", "true", "2")
    )]
    compaction_kills: usize,
    /// Posts on the board to compact, which also gets 2 MB of artifacts for each thousand
    #[arg(
        long,
        value_name = "COUNT",
        default_value = "20000",
        default_value_if("short", "true", "500")
    )]
    compaction_posts: usize,
    /// Megabytes to upload and purge
    #[arg(long, value_name = "MB", default_value_t = 906)]
    purge_megabytes: usize,
    #[command(flatten)]
    migration: migration::Options,
    #[command(flatten)]
    churn: churn::Options,
    /// Instead, break three hosts, their SurrealDB server and the connections between them
    #[arg(long)]
    cluster: bool,
    #[command(flatten)]
    database: database::Program,
    /// Only fills a disk, which it mounts. The task gives this to itself in a mount namespace.
    #[arg(long, hide = true)]
    in_namespace: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// SIGKILL under traffic, in start-up and in a restore, with plugin reloads
    Kills,
    /// SIGKILL while 50 waiting workers claim 1,000 tasks
    Queue,
    /// SIGKILL while plugins act and send webhooks to a receiver that fails, hangs and answers hugely
    Outbox,
    /// A disk that fills under traffic. Needs Linux's user namespaces
    FullDisk,
    /// A flipped bit in, a cut to, or the loss of one file of a stopped board
    Damage,
    /// SIGKILL while an older version's data folder is rewritten
    Migration,
    /// SIGKILL during `POST /api/admin/compact`
    Compaction,
    /// Purged uploads leave the disk within two minutes. Needs Linux
    Purge,
    /// The folder levels off under days of lease renewals. Needs libfaketime
    Churn,
}

impl Options {
    fn parts(&self) -> Vec<Part> {
        if !self.parts.is_empty() {
            return self.parts.clone();
        }
        if self.short {
            return vec![Part::Kills, Part::Damage, Part::Compaction];
        }
        let mut parts = Part::value_variants().to_vec();
        if self.migration.old_binary.is_none() {
            println!("Without --old-binary, `migration` is left out");
            parts.retain(|part| *part != Part::Migration);
        }
        parts
    }
}

pub fn run(options: Options) -> Result<()> {
    let chosen = options.binary.as_deref();
    let binary = if options.short {
        board::binary(chosen, "debug", &[])?
    } else {
        board::binary(chosen, "release", &["--release"])?
    };
    let (kills, writers) = match options {
        Options { short: true, .. } => (6, 4),
        Options { cluster: true, .. } => (10, 16),
        _ => (200, 16),
    };
    let kills = options.kills.unwrap_or(kills);
    let jobs = options.jobs.map_or_else(thread::available_parallelism, Ok)?.get();
    let seed = options.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let plan = Plan { seed, writers, think_time: Duration::ZERO };
    if options.in_namespace {
        let times = kills.div_ceil(20).max(2);
        return Testbed::temporary(&binary, |testbed| full_disk::fill(testbed, &plan, times));
    }

    println!("Seed {seed}, and {writers} writers where there is traffic");
    if options.cluster {
        let database = options.database.path()?;
        return Testbed::temporary(&binary, |testbed| {
            cluster::run(testbed, &database, &plan, kills)
        });
    }
    for_each_chosen(&options.parts(), |part| {
        let began = Instant::now();
        Testbed::temporary(&binary, |testbed| match part {
            Part::Kills => kills::run(testbed, &plan, kills),
            Part::Queue => queue::run(testbed, seed),
            Part::Outbox => {
                outbox::run(testbed, seed, kills.div_ceil(5), "", 1)?;
                outbox::compare_pace(testbed)
            }
            Part::FullDisk => full_disk::enter_namespace(testbed, seed, kills),
            Part::Damage => damage::run(testbed, seed, options.damage_trials, jobs),
            Part::Migration => migration::run(testbed, &options.migration, seed, jobs),
            Part::Compaction => {
                compaction::run(testbed, seed, options.compaction_kills, options.compaction_posts)
            }
            Part::Purge => purge::run(testbed, seed, options.purge_megabytes),
            Part::Churn => churn::run(testbed, &options.churn),
        })?;
        eprintln!("Passed in {:.0?}", began.elapsed());
        Ok(())
    })
}
