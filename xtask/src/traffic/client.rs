//! Sending a write, at times badly, and deciding what its answer promised.

use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use super::request_log::{Outcome, TRANSIENT_ERRORS, TRUNCATED, Write};
use super::{Traffic, lock, wait_until};
use crate::http::Connection;

/// One request in this many loses its client.
const DROP_ONE_IN: u32 = 30;

pub struct Client<'a> {
    traffic: &'a Traffic,
    pub rng: Rng,
}

impl<'a> Client<'a> {
    pub fn new(traffic: &'a Traffic, rng: Rng) -> Self {
        Self { traffic, rng }
    }

    pub fn fork(&mut self) -> Self {
        Self::new(self.traffic, self.rng.fork())
    }

    pub fn should_stop(&self) -> bool {
        self.traffic.writers_stop.load(Relaxed) || self.traffic.is_over.load(Relaxed)
    }

    /// Sends and records a write. Returns its id, or 0 if it has none, once it is acknowledged.
    ///
    /// Half of the unknown outcomes are retried at once, perhaps while the first attempt is still
    /// under way. The others wait for the audit.
    pub fn send(&mut self, mut write: Write) -> Option<u64> {
        let drops = self.rng.u32(..DROP_ONE_IN) == 0;
        write.outcome = self.attempt(&mut write, drops).ok()?;
        write.was_unknown = write.outcome == Outcome::Unknown;
        if write.was_unknown && self.rng.bool() {
            // If this gives up, the write stays unknown and the audit's retry reports it.
            self.retry(&mut write).ok();
        }
        self.record(write)
    }

    /// Sends and records a write that the traffic cannot do without.
    pub fn send_until_acknowledged(&mut self, mut write: Write) -> Result<()> {
        self.retry(&mut write)?;
        let failure = format!("{:?}: {}", write.outcome, write.fact);
        self.record(write).map(drop).context(failure)
    }

    /// Repeats an unknown write until an answer settles it.
    pub fn retry(&mut self, write: &mut Write) -> Result<()> {
        wait_until(&format!("an answer to: {:.100}", write.fact), || {
            write.outcome = match self.attempt(write, false)? {
                Outcome::Refused(code) if write.duplicate_error == Some(&code) => {
                    Outcome::Acknowledged(None)
                }
                // This attempt stored nothing, which says nothing of the first.
                Outcome::Refused(code) if TRANSIENT_ERRORS.contains(&code.as_str()) => {
                    Outcome::Unknown
                }
                outcome => outcome,
            };
            Ok(write.outcome != Outcome::Unknown)
        })
    }

    fn record(&self, write: Write) -> Option<u64> {
        let id = match write.outcome {
            Outcome::Acknowledged(id) => Some(id.unwrap_or_default()),
            _ => None,
        };
        lock(&self.traffic.writes).push(write);
        id
    }

    /// An error means that nothing was sent.
    fn attempt(&mut self, write: &mut Write, drops: bool) -> Result<Outcome> {
        let (host, mut connection) = self.connect()?;
        if drops {
            let bytes = write.request.wire_format().into_bytes();
            let is_whole = self.rng.bool();
            let length = if is_whole { bytes.len() } else { self.rng.usize(..bytes.len()) };
            connection.write(&bytes[..length]).ok();
            sleep(Duration::from_micros(self.rng.u64(..3000)));
            write.was_dropped = true;
            return Ok(if is_whole {
                Outcome::Unknown
            } else {
                Outcome::Refused(TRUNCATED.into())
            });
        }
        let Ok(answer) = connection.send(&write.request) else { return Ok(Outcome::Unknown) };
        if answer.is_success() {
            self.traffic.endpoints[host].acknowledged.fetch_add(1, Relaxed);
            return Ok(Outcome::Acknowledged(answer.json()["data"]["id"].as_u64()));
        }
        if answer.status >= 500 {
            self.traffic.failures.fetch_add(1, Relaxed);
            sleep(Duration::from_millis(20));
        }
        Ok(match answer.code() {
            code if code == "outcome_unknown" => Outcome::Unknown,
            code => Outcome::Refused(code),
        })
    }

    /// Connects to any host that is there.
    fn connect(&mut self) -> Result<(usize, Connection)> {
        let mut opened = None;
        wait_until("a host to take a connection", || {
            ensure!(!self.traffic.is_over.load(Relaxed), "the traffic has ended");
            let host = self.rng.usize(..self.traffic.endpoints.len());
            let connection = self.traffic.address(host).and_then(|to| Connection::open(to).ok());
            opened = connection.map(|connection| (host, connection));
            Ok(opened.is_some())
        })?;
        opened.context("no host took a connection")
    }
}
