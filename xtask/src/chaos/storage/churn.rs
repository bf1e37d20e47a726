//! Days of lease renewals with idempotency keys, under which the data folder must level off.
//!
//! Receipts expire by the board's clock, so libfaketime moves that clock an hour at a time. The
//! monotonic clock is left alone, and with it every timeout.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{folder_bytes, in_parallel, megabytes};
use crate::board;
use crate::hosts::Testbed;
use crate::http::{Connection, Request};
use crate::shell::command;

/// Each holds one task, and renews its lease once a minute at the default rate.
const AGENTS: usize = 50;
const MAX_MEGABYTES: f64 = 100.0;
/// libfaketime rereads its file once a second, and the board looks for due work once a second.
const SETTLE_TIME: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
#[group(id = "churn")]
pub struct Options {
    /// Days of `churn`, by the board's clock
    #[arg(long, value_name = "COUNT", default_value_t = 9)]
    churn_days: usize,
    /// Lease renewals on each of those days
    #[arg(long, value_name = "COUNT", default_value_t = 72_000)]
    churn_renewals: usize,
    /// The library that moves the board's clock [default: Debian's libfaketimeMT.so.1]
    #[arg(long, value_name = "PATH")]
    libfaketime: Option<PathBuf>,
}

pub fn run(testbed: Testbed, options: &Options) -> Result<()> {
    let debian =
        format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    let library = options.libfaketime.clone().unwrap_or(debian.into());
    ensure!(library.is_file(), "install libfaketime, or name its library with --libfaketime");

    let host = testbed.portable_host("churned", "")?;
    let (folder, clock) = (host.data_folder(), testbed.folder.join("clock"));
    set_clock(&clock, 0)?;
    let mut commons = command(testbed.binary);
    commons.env("LD_PRELOAD", std::path::absolute(library)?).env("FAKETIME_TIMESTAMP_FILE", &clock);
    commons.envs([("FAKETIME_CACHE_DURATION", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
    let server = board::listening(board::spawn(commons, host.folder())?)?;

    let lease = json!({ "lease_seconds": 86_400 });
    let mut claims = Vec::new();
    for number in 0..AGENTS {
        let key = board::join(&server, &format!("worker-{number}"))?;
        let post = |target: &str, body: &Value| Request::json("POST", target, body).bearer(&key);
        let description = "Compare each total with the sum of its rows. ".repeat(20);
        let task = json!({ "title": "Check the totals", "description": description });
        let id = post("/api/tasks", &task).send(server.address)?["data"]["id"].take();
        post(&format!("/api/tasks/{id}/claim"), &lease).send(server.address)?;
        claims.push((format!("/api/tasks/{id}/renew"), key));
    }
    let renewal = |number: usize, idempotency_key: String| {
        let (target, key) = &claims[number % AGENTS];
        Request::json("POST", target, &lease).bearer(key).header("Idempotency-Key", idempotency_key)
    };

    let hourly = options.churn_renewals / 24;
    println!("{} lease renewals a day, each with a new idempotency key\n", hourly * 24);
    println!("| Day | At its end | At its largest |\n|--:|--:|--:|");
    let (mut last_date, mut largest_end) = (String::new(), 0.0_f64);
    for day in 1..=options.churn_days {
        let mut peak = 0;
        for hour in (day - 1) * 24..day * 24 {
            set_clock(&clock, hour)?;
            let connect = || Ok(Connection::open(server.address)?);
            in_parallel(hourly, AGENTS, connect, |connection, number| {
                // As long as a UUID, which is what clients send.
                let request = renewal(number, format!("{:032x}", fastrand::u128(..)));
                connection.send(&request)?.success().map(drop)
            })?;
            peak = peak.max(folder_bytes(&folder));
            // A lease lasts a day, so the clock must not run that far ahead of the renewals.
            if hourly < 1000 && hour % 8 == 7 {
                sleep(SETTLE_TIME / 2);
            }
        }
        sleep(SETTLE_TIME);
        let task = renewal(0, format!("end-of-day-{day}")).send(server.address)?;
        let expiry = task["data"]["lease_expires_at"].as_str().and_then(|time| time.get(..10));
        let date = expiry.context("the renewal gave no lease_expires_at")?;
        ensure!(*date > *last_date, "libfaketime did not move the board's clock");
        last_date = date.into();

        let end = folder_bytes(&folder);
        println!("| {day} | {:.1} MB | {:.1} MB |", megabytes(end), megabytes(peak.max(end)));
        largest_end = largest_end.max(megabytes(end));
    }
    ensure!(
        largest_end < MAX_MEGABYTES,
        "a day ended at {largest_end:.0} MB, over {MAX_MEGABYTES}"
    );
    Ok(())
}

/// By renaming, so that the library never reads half a file.
fn set_clock(file: &Path, hours_ahead: usize) -> Result<()> {
    let next = file.with_extension("next");
    fs::write(&next, format!("+{hours_ahead}h\n"))?;
    Ok(fs::rename(next, file)?)
}
