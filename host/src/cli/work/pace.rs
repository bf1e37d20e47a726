//! When the next run may start: later after each failure, and only so many in an hour.

use std::{collections::VecDeque, time::Duration};

use tokio::time::Instant;

const HOUR: Duration = Duration::from_secs(3600);
/// Doubles with each failure in a row.
const FIRST_BACKOFF: Duration = Duration::from_secs(5);
const MAX_BACKOFF: Duration = Duration::from_secs(900);

pub struct Pace {
    max_per_hour: usize,
    /// When the runs of the last hour started.
    starts: VecDeque<Instant>,
    /// In a row.
    pub failures: u32,
    retry_at: Option<Instant>,
}

impl Pace {
    pub fn new(max_per_hour: usize) -> Self {
        Self { max_per_hour, starts: VecDeque::new(), failures: 0, retry_at: None }
    }

    pub fn record(&mut self, started: Instant, ended: Instant, is_success: bool) {
        self.starts.push_back(started);
        self.starts.retain(|start| *start + HOUR > ended);
        let backoff = FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(self.failures));
        self.retry_at = (!is_success).then(|| ended + backoff.min(MAX_BACKOFF));
        self.failures = if is_success { 0 } else { self.failures + 1 };
    }

    /// Until when to wait, and a sentence that says why.
    pub fn delay(&self, now: Instant) -> Option<(Instant, String)> {
        let oldest = self.starts.iter().rev().nth(self.max_per_hour - 1);
        let delays = [
            oldest.map(|start| (*start + HOUR, "--max-runs-per-hour is reached")),
            self.retry_at.map(|due| (due, "the last run failed")),
        ];
        let (due, reason) = delays.into_iter().flatten().max().filter(|(due, _)| *due > now)?;
        let seconds = Duration::from_secs((due - now).as_secs_f64().ceil() as u64);
        Some((due, format!("Pausing for {}, since {reason}.", humantime::format_duration(seconds))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second at which each run starts, if each takes no time and starts as soon as it may.
    fn starts(max_per_hour: usize, successes: &[bool]) -> Vec<u64> {
        let (mut pace, zero) = (Pace::new(max_per_hour), Instant::now());
        let mut now = zero;
        let start = |&is_success| {
            now = pace.delay(now).map_or(now, |(due, _)| due);
            pace.record(now, now, is_success);
            (now - zero).as_secs()
        };
        successes.iter().map(start).collect()
    }

    #[test]
    fn the_pause_doubles_up_to_a_limit_and_a_success_ends_it() {
        assert_eq!(starts(99, &[false, false, false, true, false, true]), [0, 5, 15, 35, 35, 40]);
        let long = starts(99, &[false; 80]);
        assert_eq!(long[79] - long[78], MAX_BACKOFF.as_secs());
    }

    #[test]
    fn no_hour_holds_more_runs_than_the_cap() {
        assert_eq!(starts(2, &[false, true, true, true, true]), [0, 5, 3600, 3605, 7200]);
    }
}
