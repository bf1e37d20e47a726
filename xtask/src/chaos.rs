//! `cargo xtask chaos`: faults under mixed traffic, and then an audit of every answer.

mod cluster;
mod full_disk;
mod kills;
mod proxy;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::hosts::Testbed;
use crate::traffic::Plan;
use crate::{board, database};

/// A memtable this small is replaced every hundred writes or so, which is when a store is most
/// likely to lose one.
const SMALL_MEMTABLE: &str = "memtable_size = \"512KiB\"\n";

#[derive(clap::Args)]
pub struct Options {
    /// The `commons` binary [default: a fresh build]
    #[arg(long)]
    binary: Option<PathBuf>,
    /// Decides the traffic and the faults, though not how they interleave [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// Kills under traffic; the other faults are in proportion [default: 200, short 6, cluster 10]
    #[arg(long)]
    kills: Option<usize>,
    /// A few kills of a debug build, and no full disk
    #[arg(long, conflicts_with = "cluster")]
    short: bool,
    /// Break three hosts, their SurrealDB server and the connections between them
    #[arg(long)]
    cluster: bool,
    #[command(flatten)]
    database: database::Program,
    /// Only fills a disk, which it mounts. The task gives this to itself in a mount namespace.
    #[arg(long, hide = true)]
    in_namespace: bool,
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
    let seed = options.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let plan = Plan { seed, writers, think_time: Duration::ZERO };
    Testbed::temporary(&binary, |testbed| {
        if options.in_namespace {
            return full_disk::fill(testbed, &plan, kills.div_ceil(20).max(2));
        }
        println!("Seed {seed}, {writers} writers");
        if options.cluster {
            return cluster::run(testbed, &options.database.path()?, &plan, kills);
        }
        kills::run(testbed, &plan, kills)?;
        if options.short { Ok(()) } else { full_disk::enter_namespace(testbed, seed, kills) }
    })
}
