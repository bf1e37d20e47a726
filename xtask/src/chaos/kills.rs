//! SIGKILL at random moments of serving, starting and restoring, with plugin reloads in between.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fastrand::Rng;
use rustix::process::Signal;

use super::SMALL_MEMTABLE;
use crate::hosts::{Host, Testbed};
use crate::http::Request;
use crate::traffic::{Plan, RequestLog, Traffic, run_with_faults, wait_until};

pub fn run(testbed: Testbed, plan: &Plan, kills: usize) -> Result<()> {
    let mut rng = Rng::with_seed(!plan.seed);
    let mut hosts = [testbed.host("killed", SMALL_MEMTABLE)?];
    hosts[0].start()?;
    let request_log = run_with_faults(&mut hosts, plan, |hosts, traffic| {
        let mut start_up = Duration::ZERO;
        for round in 1..=kills {
            if round % 2 == 0 {
                traffic.wait_for_writes(hosts, rng.usize(1..20))?;
                reload(&hosts[0], round)?;
            }
            kill_under_load(hosts, 0, traffic, &mut rng)?;
            if round % 3 == 0 {
                let starting = hosts[0].spawn()?;
                sleep(start_up.mul_f64(rng.f64()));
                starting.kill()?;
            }
            let began = Instant::now();
            traffic.set_address(0, Some(hosts[0].start()?));
            start_up = began.elapsed();
        }
        Ok(())
    })?;
    let (early, reloads) = (kills / 3, kills / 2);
    println!(
        "{kills} kills under traffic, {early} in start-up, {reloads} plugin reloads\n{request_log}"
    );

    let backup = hosts[0].back_up()?;
    drop(hosts);
    kill_restores(testbed, &backup, &request_log, kills.div_ceil(10).max(3), &mut rng)
}

pub fn kill_under_load(
    hosts: &mut [Host],
    victim: usize,
    traffic: &Traffic,
    rng: &mut Rng,
) -> Result<()> {
    traffic.wait_for_writes(hosts, rng.usize(..100) / hosts.len() + 1)?;
    sleep(Duration::from_micros(rng.u64(..2000)));
    traffic.set_address(victim, None);
    hosts[victim].kill()
}

pub fn reload(host: &Host, revision: usize) -> Result<()> {
    let server = host.running()?;
    let reloads = || server.log().matches("reloaded the plugins").count();
    let before = reloads();
    host.write_settings(revision)?;
    server.signal(Signal::HUP)?;
    wait_until("a reload", || {
        ensure!(!server.log().contains("kept the running"), "a reload failed:\n{}", server.log());
        Ok(reloads() > before)
    })
}

/// A killed restore must leave an empty board, a whole one, or a folder that `serve` refuses.
fn kill_restores(
    testbed: Testbed,
    backup: &Path,
    request_log: &RequestLog,
    kills: usize,
    rng: &mut Rng,
) -> Result<()> {
    let began = Instant::now();
    testbed.host("restored", "")?.restore(backup)?;
    let whole_time = began.elapsed();

    let (mut refused, mut empty, mut whole) = (0, 0, 0);
    let mut host = testbed.host("interrupted", "")?;
    for round in 0..kills {
        let restoring = host.spawn_restore(backup)?;
        sleep(whole_time.mul_f64(rng.f64()));
        restoring.kill()?;
        match host.start() {
            Err(error) if error.to_string().contains("did not finish") => refused += 1,
            Err(error) => return Err(error),
            Ok(board) if Request::get("/api/agents").send(board)?["data"][0].is_null() => {
                empty += 1
            }
            Ok(board) => {
                request_log.audit(board)?;
                whole += 1;
                host = testbed.host(&format!("interrupted-{round}"), "")?;
            }
        }
        host.server = None;
    }
    host.restore(backup)?;
    request_log.audit(host.start()?)?;
    println!(
        "{kills} kills in a restore left {refused} folders that `serve` refused, {empty} empty \
         boards and {whole} whole ones\n  the restored board passed the same audit"
    );
    Ok(())
}
