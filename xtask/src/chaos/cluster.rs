//! Faults of a cluster: a killed host, a killed database, and connections cut in mid-commit.

use std::path::Path;

use anyhow::Result;
use fastrand::Rng;

use super::kills::{kill_under_load, reload};
use super::outbox;
use super::proxy::{Proxy, cut};
use crate::database::{self, Database};
use crate::hosts::Testbed;
use crate::traffic::{Plan, run_with_faults};

/// Of each direction, for each killed host.
const CUTS: usize = 2;

pub fn run(testbed: Testbed, program: &Path, plan: &Plan, kills: usize) -> Result<()> {
    let mut database = Database::start(program, testbed.subfolder("database")?, Vec::new())?;
    let proxy = Proxy::start(database.address)?;
    let storage = database::settings(&format!("ws://{}", proxy.address), "commons");
    let mut hosts = Testbed::three("host", |name| testbed.host(name, &storage))?;

    let mut rng = Rng::with_seed(!plan.seed);
    let request_log = run_with_faults(&mut hosts, plan, |hosts, traffic| {
        for round in 1..=kills {
            let victim = rng.usize(..hosts.len());
            kill_under_load(hosts, victim, traffic, &mut rng)?;
            traffic.wait_for_writes(hosts, 5)?;
            traffic.set_address(victim, Some(hosts[victim].start()?));
            for direction in [&proxy.requests, &proxy.answers].repeat(CUTS) {
                traffic.wait_for_writes(hosts, rng.usize(1..10))?;
                cut(direction, rng.usize(..20_000))?;
            }
            traffic.wait_for_writes(hosts, rng.usize(1..10))?;
            if round % 2 == 0 {
                database.kill_and_restart()?;
            } else {
                reload(&hosts[victim], round)?;
            }
        }
        traffic.wait_for_writes(hosts, 30)
    })?;
    let (restarts, reloads, cuts) = (kills / 2, kills.div_ceil(2), kills * CUTS);
    println!(
        "{kills} killed hosts, {restarts} killed databases, {reloads} plugin reloads, {cuts} \
         connections cut in a request and {cuts} in an answer\n{request_log}"
    );
    drop(hosts);
    outbox::run(testbed, plan.seed, kills, &database.settings("outbox"), 3)
}
