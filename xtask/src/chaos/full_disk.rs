//! A disk that really fills: a small tmpfs in a mount namespace of the task's own.

use std::env;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use super::SMALL_MEMTABLE;
use crate::hosts::Testbed;
use crate::http::Request;
use crate::shell::{Run, command};
use crate::traffic::{Plan, run_with_faults};

pub fn enter_namespace(testbed: Testbed, seed: u64, kills: usize) -> Result<()> {
    let mut task = command("unshare");
    task.args(["--map-root-user", "--mount"]).arg(env::current_exe()?);
    task.args(["chaos", "--in-namespace", "--binary"]).arg(testbed.binary);
    let report = task.args([format!("--seed={seed}"), format!("--kills={kills}")]).read();
    print!("{}", report.context("the full disk, which needs Linux's user namespaces, failed")?);
    Ok(())
}

pub fn fill(testbed: Testbed, plan: &Plan, times: usize) -> Result<()> {
    let disk = testbed.subfolder("disk")?;
    command("mount").args(["-t", "tmpfs", "-o", "size=256m", "tmpfs"]).arg(&disk).run()?;
    let storage = format!("{SMALL_MEMTABLE}min_free = \"off\"\ndir = \"../disk/data\"");
    let mut hosts = [testbed.host("full", &storage)?];
    hosts[0].start()?;

    let (mut rng, filler) = (Rng::with_seed(!plan.seed), disk.join("filler"));
    let request_log = run_with_faults(&mut hosts, plan, |hosts, traffic| {
        for round in 1..=times {
            traffic.wait_for_writes(hosts, rng.usize(1..100))?;
            // With some room left, the write that fails may be a flush rather than the log's.
            fill_but_for(&filler, if rng.bool() { rng.u64(..1 << 20) } else { 0 })?;
            traffic.wait_for_failures(hosts, rng.usize(1..50))?;
            for target in ["/api/messages", "/api/agents"] {
                Request::get(target).send(hosts[0].address()?).context("reading must go on")?;
            }
            // A commit that failed can still be in the log, where only a restart would find it.
            if round % 2 == 0 {
                traffic.set_address(0, None);
                hosts[0].kill()?;
            }
            fs::remove_file(&filler)?;
            if hosts[0].server.is_none() {
                traffic.set_address(0, Some(hosts[0].start()?));
            }
        }
        traffic.wait_for_writes(hosts, 100)
    })?;
    hosts[0].kill()?;
    request_log.audit(hosts[0].start()?)?;
    println!("{times} full disks, {} with a kill while full\n{request_log}", times / 2);
    drop(hosts);
    command("umount").arg(&disk).run()
}

fn fill_but_for(filler: &Path, room: u64) -> Result<()> {
    let mut file = File::create(filler)?;
    let stopped = io::copy(&mut io::repeat(0), &mut file).map_err(|error| error.kind());
    ensure!(stopped == Err(ErrorKind::StorageFull), "filling the disk gave {stopped:?}");
    Ok(file.set_len(file.metadata()?.len().saturating_sub(room))?)
}
