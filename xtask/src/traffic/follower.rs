//! Readers that keep up with one host's posts from a checkpoint, through every fault.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Traffic;
use super::request_log::Facts;
use super::snapshot::{id, message_fact};
use crate::http::{Connection, Request};
use crate::server::WAIT_TIMEOUT;

/// The body of the post at which followers stop.
pub const LAST_POST: &str = "That is all.";

#[derive(Default)]
pub struct Follower {
    host: usize,
    /// Whether it reads an event stream rather than long polls.
    streams: bool,
    /// Each post's id and fact.
    seen: Vec<(u64, String)>,
    is_finished: bool,
}

impl Follower {
    pub fn pair(host: usize) -> [Self; 2] {
        [false, true].map(|streams| Self { host, streams, ..Self::default() })
    }

    pub fn follow(mut self, traffic: &Traffic) -> Result<Self> {
        let mut last_post_due = None;
        while !self.is_finished {
            if traffic.writers_stop.load(Relaxed) {
                let due = last_post_due.get_or_insert_with(Instant::now);
                ensure!(due.elapsed() < WAIT_TIMEOUT, "{} never saw the last post", self.name());
            }
            ensure!(!traffic.is_over.load(Relaxed), "the traffic has ended");
            let read = if self.streams { Self::stream } else { Self::poll };
            if traffic.address(self.host).is_none_or(|host| read(&mut self, host).is_err()) {
                sleep(Duration::from_millis(10));
            }
        }
        Ok(self)
    }

    fn checkpoint(&self) -> u64 {
        self.seen.last().map_or(0, |(id, _)| *id)
    }

    fn see(&mut self, post: &Value) {
        self.seen.push((id(post), message_fact(post)));
        self.is_finished |= post["body"] == LAST_POST;
    }

    fn poll(&mut self, host: SocketAddr) -> Result<()> {
        let target = format!("/api/messages?limit=100&wait=5&after_id={}", self.checkpoint());
        let page = Request::get(target).response(host)?.json();
        page["data"].as_array().context("no page")?.iter().for_each(|post| self.see(post));
        Ok(())
    }

    fn stream(&mut self, host: SocketAddr) -> Result<()> {
        /// Reconnecting now and then bounds the wait for a last post that never comes.
        const MAX_STREAM_TIME: Duration = Duration::from_secs(120);

        let (mut connection, opened) = (Connection::open(host)?, Instant::now());
        // An answer in HTTP/1.0 is not chunked.
        let target = format!("/api/messages/stream?after_id={}", self.checkpoint());
        connection.write(format!("GET {target} HTTP/1.0\r\nHost: localhost\r\n\r\n").as_bytes())?;
        while !self.is_finished && opened.elapsed() < MAX_STREAM_TIME {
            if let Some(post) = connection.read_line()?.strip_prefix("data:") {
                self.see(&serde_json::from_str(post)?);
            }
        }
        Ok(())
    }

    fn name(&self) -> String {
        format!("the {} of host {}", if self.streams { "stream" } else { "poller" }, self.host + 1)
    }

    /// It may have missed a post that was later retracted, but none of `posts`, which are listed.
    pub fn check(&self, posts: &[Value], facts: &Facts) -> Vec<String> {
        let mut violations = Vec::new();
        for [(earlier, _), (later, _)] in self.seen.array_windows() {
            if earlier >= later {
                violations.push(format!("saw {later} after {earlier}"));
            }
        }
        for (id, fact) in &self.seen {
            if !facts.get(fact).is_some_and(|ids| ids.contains(&Some(*id))) {
                violations.push(format!("saw {id}, which is not on the board: {fact}"));
            }
        }
        let seen: HashSet<_> = self.seen.iter().map(|(id, _)| *id).collect();
        let missed =
            posts.iter().map(id).filter(|id| *id < self.checkpoint() && !seen.contains(id));
        violations.extend(missed.map(|id| format!("missed {id}")));
        violations.iter().map(|violation| format!("{} {violation}", self.name())).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The violations of a follower that saw `ids` on a board with posts 1, 2 and 4.
    fn violations(ids: &[u64]) -> Vec<String> {
        let post = |id: &u64| json!({ "id": id, "agent_id": "ada", "body": id.to_string() });
        let posts = [1, 2, 4].each_ref().map(post);
        let facts = posts.iter().map(|post| (message_fact(post), vec![Some(id(post))])).collect();
        let mut follower = Follower::default();
        ids.iter().for_each(|id| follower.see(&post(id)));
        follower.check(&posts, &facts)
    }

    #[test]
    fn a_follower_must_see_each_post_once_and_in_order() {
        assert!(violations(&[1, 2, 4]).is_empty());
        assert_eq!(violations(&[1, 4]), ["the poller of host 1 missed 2"]);
        assert_eq!(violations(&[1, 2, 2, 4]), ["the poller of host 1 saw 2 after 2"]);
        assert_eq!(violations(&[2, 1, 4]), ["the poller of host 1 saw 1 after 2"]);
        assert!(violations(&[1, 2, 3, 4])[0].contains("saw 3, which is not on the board"));
    }
}
