//! Letting other hosts commit.
//!
//! The host that made the last commit can start the next at once, while the others must first read
//! it. Under load it would win every race, so now and then it steps aside.

use std::time::Duration;

use tokio::time::Instant;

/// The most commits in a row. A host that is alone loses little by pausing this seldom.
const MAX_RUN: u32 = 32;
/// Keeps one slow commit from being followed by a slow pause.
const MAX_PAUSE: Duration = Duration::from_millis(500);
/// About what a few dozen plugin calls take.
const GATHER: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(in crate::board) struct Backoff {
    last_own: u64,
    run: u32,
    /// Doubles each time that nobody else used the pause.
    allowed: u32,
    not_before: Option<Instant>,
}

impl Backoff {
    pub fn committed(&mut self, number: u64, took: Duration) {
        if std::mem::replace(&mut self.last_own, number) + 1 != number {
            self.allowed = 0;
        }
        self.run += 1;
        if self.run >= self.allowed {
            (self.run, self.allowed) = (0, (self.allowed * 2).clamp(2, MAX_RUN));
            // Time for a rival or two to read this commit and make their own. With a fixed time, two
            // hosts can fall into step and shut out a third.
            let pause = took.mul_f32(rand::random_range(1.5..6.0));
            self.not_before = Some(Instant::now() + pause.min(MAX_PAUSE));
        }
    }

    /// Plugin calls that another host overtook are refused, and come back one by one. Without a
    /// moment's wait, the first would be alone in this host's next commit.
    pub fn refused_all(&mut self) {
        self.not_before = Some(Instant::now() + GATHER);
    }

    pub async fn wait(&mut self) {
        if let Some(time) = self.not_before.take().filter(|time| *time > Instant::now()) {
            tokio::time::sleep_until(time).await;
        }
    }
}
