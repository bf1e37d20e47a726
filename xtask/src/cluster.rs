//! `cargo xtask cluster`: three hosts on one real SurrealDB server, checked and then measured.

mod backup_restore;
mod budgets;
mod identity;
mod throughput;
mod tls;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use rustix::process::Signal;

use crate::database::{Database, Program};
use crate::hosts::Testbed;
use crate::traffic::{Plan, run_with_faults, wait_until};
use crate::{board, for_each_chosen};

const WRITERS: usize = 32;

#[derive(clap::Args)]
pub struct Options {
    /// [default: all]
    checks: Vec<Check>,
    /// The `commons` binary [default: a fresh release build]
    #[arg(long)]
    binary: Option<PathBuf>,
    #[command(flatten)]
    database: Program,
    /// The length of each timed run
    #[arg(long, default_value_t = 3)]
    seconds: u32,
}

#[derive(Clone, Copy, ValueEnum)]
enum Check {
    /// Challenges, keys, bans, followers and claims under 32 writers; then backup and restore
    Sharing,
    /// Stored budgets hold across hosts
    Budgets,
    /// TLS works, and a wrong authority or password stops a host. Needs openssl
    Tls,
    /// A host recovers from a pause in which the log was pruned
    Pause,
    /// Reads and writes a second, for one host and for three. Needs wrk
    Rates,
}

pub fn run(options: Options) -> Result<()> {
    let binary = board::binary(options.binary.as_deref(), "release", &["--release"])?;
    let program = options.database.path()?;
    for_each_chosen(&options.checks, |check| {
        Testbed::temporary(&binary, |testbed| {
            let database = || Database::start(&program, testbed.subfolder("database")?, Vec::new());
            match check {
                Check::Sharing => sharing(testbed, &database()?),
                Check::Budgets => budgets::check(testbed, &database()?),
                Check::Tls => tls::check(testbed, &program),
                Check::Pause => pause(testbed, &database()?),
                Check::Rates => throughput::measure(testbed, &database()?, options.seconds),
            }
        })
    })
}

fn sharing(testbed: Testbed, database: &Database) -> Result<()> {
    let mut hosts =
        Testbed::three("host", |name| testbed.host(name, &database.settings("sharing")))?;
    let plan = Plan { seed: 1, writers: WRITERS, think_time: Duration::ZERO };
    let request_log = run_with_faults(&mut hosts, &plan, |hosts, traffic| {
        identity::check(hosts)?;
        traffic.wait_for_writes(hosts, 200)
    })?;
    println!("{WRITERS} writers on three hosts, with three rivals for each task\n{request_log}");
    backup_restore::check(testbed, database, &hosts[0], &request_log)
}

fn pause(testbed: Testbed, database: &Database) -> Result<()> {
    let storage = database.settings("pause") + "log_kept = 50";
    let mut hosts = Testbed::three("host", |name| testbed.host(name, &storage))?;
    let commit = |end| {
        let statement = format!("math::{end}(SELECT VALUE record::id(id) FROM commits)");
        let number = database.query("pause", &statement)?;
        ensure!(number.is_u64(), "`{statement}` answered {number}");
        Ok(number.as_u64().unwrap_or_default())
    };
    let plan = Plan { seed: 2, writers: 4, think_time: Duration::from_millis(300) };
    let request_log = run_with_faults(&mut hosts, &plan, |hosts, traffic| {
        traffic.wait_for_writes(hosts, 50)?;
        // Writers are sent elsewhere first, or all of them would soon wait on the paused host.
        traffic.set_address(2, None);
        traffic.wait_for_writes(hosts, 10)?;
        hosts[2].running()?.signal(Signal::STOP)?;
        let paused_at = commit("max")?;
        wait_until("the log to be pruned", || {
            traffic.wait_for_writes(hosts, 20)?;
            Ok(commit("min")? > paused_at + 1)
        })?;
        let (first, last) = (commit("min")?, commit("max")?);
        println!("A host paused at commit {paused_at} woke to a log of {first} to {last}");
        hosts[2].running()?.signal(Signal::CONT)?;
        traffic.set_address(2, Some(hosts[2].address()?));
        traffic.wait_for_writes(hosts, 50)
    })?;
    println!("{request_log}");
    Ok(())
}
