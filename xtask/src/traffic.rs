//! Mixed board and plugin traffic whose every answer is recorded, and the audit that checks a board
//! against those answers.
//!
//! Faults are paced by counts of answers, never by the clock, so a slow machine only takes longer.

mod client;
mod follower;
mod invariants;
mod request_log;
mod snapshot;
mod workload;

use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use serde_json::json;

use self::client::Client;
use self::follower::Follower;
pub use self::request_log::RequestLog;
use self::request_log::{Outcome, Write};
use self::snapshot::Snapshot;
use self::workload::{Agent, KINDS};
use crate::hosts::Host;
use crate::server::WAIT_TIMEOUT;

const AGENTS: usize = 6;

pub struct Plan {
    pub seed: u64,
    pub writers: usize,
    /// How long a writer pauses between scenarios.
    pub think_time: Duration,
}

/// What the writers, the followers and the fault injector share.
pub struct Traffic {
    endpoints: Vec<Endpoint>,
    writes: Mutex<Vec<Write>>,
    /// Answers with a 5xx status.
    failures: AtomicUsize,
    writers_stop: AtomicBool,
    is_over: AtomicBool,
}

/// One host, as the clients see it.
struct Endpoint {
    address: Mutex<Option<SocketAddr>>,
    acknowledged: AtomicUsize,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Polls until `is_done`. Only a board that has stopped for good outlasts the wait.
pub fn wait_until(what: &str, mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !is_done()? {
        ensure!(started.elapsed() < WAIT_TIMEOUT, "gave up waiting for {what}");
        sleep(Duration::from_millis(2));
    }
    Ok(())
}

/// Runs the traffic while `faults` does, which must leave every host running. Then audits the board
/// through each host, before and after retrying the writes whose outcome is unknown.
pub fn run_with_faults(
    hosts: &mut [Host],
    plan: &Plan,
    faults: impl FnOnce(&mut [Host], &Traffic) -> Result<()>,
) -> Result<RequestLog> {
    let addresses = |hosts: &[Host]| hosts.iter().map(Host::address).collect::<Result<Vec<_>>>();
    let traffic = &Traffic::new(&addresses(hosts)?);
    let mut rng = Rng::with_seed(plan.seed);
    let mut client = Client::new(traffic, rng.fork());
    let agents = (0..AGENTS).map(|number| workload::register_agent(&mut client, number));
    let agents: &[Agent] = &agents.collect::<Result<Vec<_>>>()?;

    thread::scope(|scope| {
        let follow = |follower: Follower| scope.spawn(move || follower.follow(traffic));
        let followers: Vec<_> = (0..hosts.len()).flat_map(Follower::pair).map(follow).collect();
        let write = |number| {
            let mut client = Client::new(traffic, rng.fork());
            scope.spawn(move || workload::run(&mut client, agents, number, plan.think_time))
        };
        let writers: Vec<_> = (0..plan.writers).map(write).collect();

        let run_and_audit = || {
            faults(hosts, traffic)?;
            traffic.wait_for_every_kind(hosts)?;
            traffic.writers_stop.store(true, Relaxed);
            writers.into_iter().for_each(join_thread);

            // Once this is acknowledged, every follower has an end to reach.
            let last = json!({ "body": follower::LAST_POST });
            client.send_until_acknowledged(workload::message("post", &agents[0], &last))?;
            let followers = followers.into_iter().map(join_thread).collect::<Result<Vec<_>>>()?;
            let writes = std::mem::take(&mut *lock(&traffic.writes));
            let mut request_log = RequestLog { agents: agents.to_vec(), writes, followers };
            request_log.audit_before_retries(hosts[0].address()?)?;
            for write in request_log.writes.iter_mut().filter(|it| it.outcome == Outcome::Unknown) {
                client.retry(write)?;
            }
            addresses(hosts)?.into_iter().try_for_each(|host| request_log.audit(host))?;
            Ok(request_log)
        };
        let outcome = run_and_audit();
        traffic.is_over.store(true, Relaxed);
        if outcome.is_err() {
            // This frees the threads that wait for an answer, and keeps the data as it was.
            hosts.iter_mut().for_each(|host| drop(host.kill()));
        }
        outcome
    })
}

pub fn join_thread<T>(thread: thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

impl Traffic {
    fn new(addresses: &[SocketAddr]) -> Self {
        let endpoint =
            |&address| Endpoint { address: Mutex::new(Some(address)), acknowledged: 0.into() };
        Self {
            endpoints: addresses.iter().map(endpoint).collect(),
            writes: Mutex::default(),
            failures: 0.into(),
            writers_stop: false.into(),
            is_over: false.into(),
        }
    }

    /// Tells clients where a host is now, or that it is down. Its old port may be anyone's.
    pub fn set_address(&self, host: usize, address: Option<SocketAddr>) {
        *lock(&self.endpoints[host].address) = address;
    }

    fn address(&self, host: usize) -> Option<SocketAddr> {
        *lock(&self.endpoints[host].address)
    }

    /// Waits until each host that is up has acknowledged `count` more writes.
    pub fn wait_for_writes(&self, hosts: &mut [Host], count: usize) -> Result<()> {
        let counts = || self.endpoints.iter().map(|endpoint| endpoint.acknowledged.load(Relaxed));
        let goals: Vec<_> = counts().map(|now| now + count).collect();
        self.watch(hosts, "writes to be acknowledged", || {
            let is_done = |(host, now)| now >= goals[host] || self.address(host).is_none();
            counts().enumerate().all(is_done)
        })
    }

    /// Waits until `count` more answers have had a 5xx status.
    pub fn wait_for_failures(&self, hosts: &mut [Host], count: usize) -> Result<()> {
        let goal = self.failures.load(Relaxed) + count;
        self.watch(hosts, "writes to fail", || self.failures.load(Relaxed) >= goal)
    }

    /// An audit of a kind that never succeeded would pass without checking anything.
    fn wait_for_every_kind(&self, hosts: &mut [Host]) -> Result<()> {
        KINDS.iter().try_for_each(|kind| {
            self.watch(hosts, &format!("an acknowledged {kind}"), || {
                let counts = |write: &Write| write.outcome.is_acknowledged() && write.kind == *kind;
                lock(&self.writes).iter().any(counts)
            })
        })
    }

    fn watch(&self, hosts: &mut [Host], what: &str, is_done: impl Fn() -> bool) -> Result<()> {
        wait_until(what, || {
            for server in hosts.iter_mut().filter_map(|host| host.server.as_mut()) {
                if !server.is_running() {
                    bail!("a host ended by itself:\n{}", server.log());
                }
            }
            Ok(is_done())
        })
    }
}

impl RequestLog {
    /// Checks the board at `host`, on which nothing may be under way, against every answer.
    pub fn audit(&self, host: SocketAddr) -> Result<()> {
        let snapshot = Snapshot::take(host, self)?;
        let mut violations = self.check(&snapshot.facts);
        violations.extend(invariants::check(&snapshot));
        violations.extend(snapshot.anomalies);
        ensure_none(&violations).with_context(|| format!("the audit of {host} failed"))
    }

    /// The write of a client that left may land between two of the snapshot's reads, so this compares
    /// no total with its parts.
    fn audit_before_retries(&self, host: SocketAddr) -> Result<()> {
        let snapshot = Snapshot::take(host, self)?;
        let mut violations = self.check(&snapshot.facts);
        for follower in &self.followers {
            violations.extend(follower.check(&snapshot.posts, &snapshot.facts));
        }
        ensure_none(&violations).context("the audit before the last retries failed")
    }
}

fn ensure_none(violations: &[String]) -> Result<()> {
    let shown = violations.iter().take(20).map(|violation| format!("\n  {violation:.240}"));
    ensure!(violations.is_empty(), "{} violations:{}", violations.len(), shown.collect::<String>());
    Ok(())
}
