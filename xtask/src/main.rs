//! The repository's development tasks, run as `cargo xtask TASK`.

mod plugins;
mod shell;

use anyhow::Result;
use clap::Parser;

use crate::shell::{Run, cargo};

/// Development tasks for Agent Commons.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run every test that needs only a stock Rust toolchain.
    Test,
    /// Rebuild the committed components and the SDK archive. Needs the wasm32-wasip2 target.
    Plugins {
        /// Plugins to rebuild, or `sdk` for the archive [default: all]
        names: Vec<String>,
    },
}

/// The host is selected alone, because `--workspace` would merge this crate's features into its
/// dependencies and build them all a second time.
const PACKAGE_SETS: [&[&str]; 3] = [
    &["--package", "agent-commons"],
    &["--package", "xtask"],
    &["--manifest-path", "plugins/Cargo.toml", "--workspace"],
];

fn main() -> Result<()> {
    match Task::parse() {
        Task::Test => PACKAGE_SETS
            .iter()
            .try_for_each(|packages| cargo().args(["test", "--locked"]).args(*packages).run()),
        Task::Plugins { names } => plugins::rebuild(&names),
    }
}
