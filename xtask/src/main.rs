//! The repository's development tasks, run as `cargo xtask TASK`.

mod bench;
mod board;
mod chaos;
mod cluster;
mod database;
mod dist;
mod fts5;
mod hosts;
mod http;
mod install;
mod interop;
mod lint;
mod overload;
mod plugins;
mod relevance;
mod search;
mod server;
mod shell;
mod sweep;
mod traffic;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use crate::shell::{Run, cargo};

/// Development tasks for Agent Commons.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run every test that needs only a stock Rust toolchain
    Test,
    /// Check formatting, lints, types and licences. Needs python3 and micromamba
    Lint {
        /// [default: all]
        languages: Vec<lint::Language>,
    },
    /// Rebuild the committed components and the SDK archive. Needs the wasm32-wasip2 target
    Plugins {
        /// Plugins to rebuild, or `sdk` for the archive [default: all]
        names: Vec<String>,
    },
    /// Measure the board beside its peers. Needs wrk, python3 and micromamba
    Bench(bench::Options),
    /// Score ranked search on a labelled set, beside SQLite FTS5. Needs python3
    Relevance(relevance::Options),
    /// Time every operation through every transport, on a small and a large board
    Sweep(sweep::Options),
    /// Inject faults under mixed traffic, and check the board against every answer that it gave
    Chaos(chaos::Options),
    /// Flood a board whose memory and descriptors are capped
    Overload(overload::Options),
    /// Build a SurrealDB server, and check and measure several hosts on it
    Cluster(cluster::Options),
    /// Make an archive and a wheel, and try them
    Dist(dist::Options),
    /// Check the board with outside validators and clients. Needs python3, and Node 22 or micromamba
    Interop(interop::Options),
}

/// The host is selected alone, because `--workspace` would merge this crate's features into its
/// dependencies and build them all a second time.
const PACKAGE_SETS: [&[&str]; 3] = [
    &["--package", "xtask"],
    &["--manifest-path", "plugins/Cargo.toml", "--workspace"],
    &["--package", "agent-commons"],
];

fn main() -> Result<()> {
    match Task::parse() {
        Task::Test => PACKAGE_SETS
            .iter()
            .try_for_each(|packages| cargo().args(["test", "--locked"]).args(*packages).run()),
        Task::Lint { languages } => for_each_chosen(&languages, lint::Language::check),
        Task::Plugins { names } => plugins::rebuild(&names),
        Task::Bench(options) => bench::run(options),
        Task::Relevance(options) => relevance::run(options),
        Task::Sweep(options) => sweep::run(options),
        Task::Chaos(options) => chaos::run(options),
        Task::Overload(options) => overload::run(options),
        Task::Cluster(options) => cluster::run(options),
        Task::Dist(options) => dist::run(options),
        Task::Interop(options) => interop::run(options),
    }
}

/// Does the chosen steps, or all if none was chosen. One failure does not hide the others' results.
fn for_each_chosen<T: ValueEnum + Copy>(
    chosen: &[T],
    mut step: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let mut failed = Vec::new();
    for &choice in if chosen.is_empty() { T::value_variants() } else { chosen } {
        let name = choice.to_possible_value().unwrap_or_default().get_name().to_owned();
        eprintln!("== {name}");
        if let Err(error) = step(choice) {
            eprintln!("== {name} failed: {error:#}");
            failed.push(name);
        }
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}
