//! Mixed board and plugin traffic whose every answer is recorded, and the audit that holds a board
//! to those answers.
//!
//! Faults are paced by counts of answers, never by the clock, so a slow machine only takes longer.

mod books;
mod client;
mod follower;
mod journal;
mod stories;
mod survey;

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
pub use self::journal::Journal;
use self::journal::{Outcome, Write};
use self::stories::{Agent, KINDS};
use self::survey::Survey;
use crate::hosts::Host;
use crate::server::PATIENCE;

const AGENTS: usize = 6;

pub struct Plan {
    pub seed: u64,
    pub writers: usize,
    /// How long a writer rests between stories.
    pub rest: Duration,
}

/// What the writers, the followers and the maker of faults share.
pub struct Traffic {
    doors: Vec<Door>,
    writes: Mutex<Vec<Write>>,
    /// Answers that blamed the board.
    failures: AtomicUsize,
    writers_stop: AtomicBool,
    is_over: AtomicBool,
}

/// The way to one host.
struct Door {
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
        ensure!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        sleep(Duration::from_millis(2));
    }
    Ok(())
}

/// Runs the traffic while `faults` does, which must leave every host running. Then audits the board
/// through each host, before and after retrying the writes whose outcome is unknown.
pub fn exercise(
    hosts: &mut [Host],
    plan: &Plan,
    faults: impl FnOnce(&mut [Host], &Traffic) -> Result<()>,
) -> Result<Journal> {
    let addresses = |hosts: &[Host]| hosts.iter().map(Host::address).collect::<Result<Vec<_>>>();
    let traffic = &Traffic::new(&addresses(hosts)?);
    let mut rng = Rng::with_seed(plan.seed);
    let mut client = Client::new(traffic, rng.fork());
    let agents = (0..AGENTS).map(|number| stories::settle_in(&mut client, number));
    let agents: &[Agent] = &agents.collect::<Result<Vec<_>>>()?;

    thread::scope(|scope| {
        let follow = |follower: Follower| scope.spawn(move || follower.follow(traffic));
        let followers: Vec<_> = (0..hosts.len()).flat_map(Follower::pair).map(follow).collect();
        let write = |number| {
            let mut client = Client::new(traffic, rng.fork());
            scope.spawn(move || stories::tell(&mut client, agents, number, plan.rest))
        };
        let writers: Vec<_> = (0..plan.writers).map(write).collect();

        let conduct = || {
            faults(hosts, traffic)?;
            traffic.wait_for_every_kind(hosts)?;
            traffic.writers_stop.store(true, Relaxed);
            writers.into_iter().for_each(joined);

            // Once this is acknowledged, every follower has an end to reach.
            let last = json!({ "body": follower::LAST_POST });
            client.insist(stories::message("post", &agents[0], &last))?;
            let followers = followers.into_iter().map(joined).collect::<Result<Vec<_>>>()?;
            let writes = std::mem::take(&mut *lock(&traffic.writes));
            let mut journal = Journal { agents: agents.to_vec(), writes, followers };
            journal.audit_in_motion(hosts[0].address()?)?;
            for write in journal.writes.iter_mut().filter(|it| it.outcome == Outcome::Unknown) {
                client.retry(write)?;
            }
            addresses(hosts)?.into_iter().try_for_each(|host| journal.audit(host))?;
            Ok(journal)
        };
        let outcome = conduct();
        traffic.is_over.store(true, Relaxed);
        if outcome.is_err() {
            // This frees the threads that wait for an answer, and keeps the data as it was.
            hosts.iter_mut().for_each(|host| drop(host.kill()));
        }
        outcome
    })
}

pub fn joined<T>(thread: thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

impl Traffic {
    fn new(addresses: &[SocketAddr]) -> Self {
        let door = |&address| Door { address: Mutex::new(Some(address)), acknowledged: 0.into() };
        Self {
            doors: addresses.iter().map(door).collect(),
            writes: Mutex::default(),
            failures: 0.into(),
            writers_stop: false.into(),
            is_over: false.into(),
        }
    }

    /// Tells clients where a host is now, or that it is away. Its old port may be anyone's.
    pub fn direct(&self, host: usize, address: Option<SocketAddr>) {
        *lock(&self.doors[host].address) = address;
    }

    fn address(&self, host: usize) -> Option<SocketAddr> {
        *lock(&self.doors[host].address)
    }

    /// Waits until each host that is not away has acknowledged `count` more writes.
    pub fn wait_for_writes(&self, hosts: &mut [Host], count: usize) -> Result<()> {
        let counts = || self.doors.iter().map(|door| door.acknowledged.load(Relaxed));
        let goals: Vec<_> = counts().map(|now| now + count).collect();
        self.watch(hosts, "writes to be acknowledged", || {
            let is_done = |(host, now)| now >= goals[host] || self.address(host).is_none();
            counts().enumerate().all(is_done)
        })
    }

    /// Waits until `count` more answers have blamed the board.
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

impl Journal {
    /// Checks the board at `host`, on which nothing may be under way, against every answer.
    pub fn audit(&self, host: SocketAddr) -> Result<()> {
        let survey = Survey::take(host, self)?;
        let mut faults = self.judge(&survey.facts);
        faults.extend(books::judge(&survey));
        faults.extend(survey.oddities);
        conclude(&faults).with_context(|| format!("the audit of {host} failed"))
    }

    /// The write of a client that left may land between two of the survey's reads, so this compares
    /// no total with its parts.
    fn audit_in_motion(&self, host: SocketAddr) -> Result<()> {
        let survey = Survey::take(host, self)?;
        let mut faults = self.judge(&survey.facts);
        for follower in &self.followers {
            faults.extend(follower.judge(&survey.posts, &survey.facts));
        }
        conclude(&faults).context("the audit before the last retries failed")
    }
}

fn conclude(faults: &[String]) -> Result<()> {
    let shown = faults.iter().take(20).map(|fault| format!("\n  {fault:.240}"));
    ensure!(faults.is_empty(), "{} faults:{}", faults.len(), shown.collect::<String>());
    Ok(())
}
