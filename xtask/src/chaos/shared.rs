//! Faults of a cluster: a killed host, a killed database, and connections cut in mid-commit.

use std::path::Path;

use anyhow::Result;
use fastrand::Rng;

use super::kills::{kill_at_work, reload};
use super::relay::{Relay, cut};
use crate::database::{self, Database};
use crate::hosts::Site;
use crate::traffic::{Plan, exercise};

/// Of each direction, for each killed host.
const CUTS: usize = 2;

pub fn run(site: Site, program: &Path, plan: &Plan, kills: usize) -> Result<()> {
    let mut database = Database::start(program, site.subfolder("database")?, Vec::new())?;
    let relay = Relay::start(database.address)?;
    let storage = database::settings(&format!("ws://{}", relay.address), "commons");
    let mut hosts = Site::three("host", |name| site.host(name, &storage))?;

    let mut rng = Rng::with_seed(!plan.seed);
    let journal = exercise(&mut hosts, plan, |hosts, traffic| {
        for round in 1..=kills {
            let victim = rng.usize(..hosts.len());
            kill_at_work(hosts, victim, traffic, &mut rng)?;
            traffic.wait_for_writes(hosts, 5)?;
            traffic.direct(victim, Some(hosts[victim].start()?));
            for direction in [&relay.requests, &relay.answers].repeat(CUTS) {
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
         connections cut in a request and {cuts} in an answer\n{journal}"
    );
    Ok(())
}
