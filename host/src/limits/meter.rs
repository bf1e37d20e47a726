//! Counts one budget for many subjects, in bounded memory.

use foldhash::HashMap;
use parking_lot::Mutex;
use smol_str::SmolStr;

use super::{Budget, Percent, STORED_PRECISION, Subject};
use crate::model::{Code, Error, Millis};

/// A meter remembers at least this many of its latest subjects, and at most twice as many.
const GENERATION: usize = 100_000;

pub struct Meter {
    name: SmolStr,
    budget: Option<Budget>,
    is_stored: bool,
    counters: Mutex<Counters>,
}

/// A budget's state as one request found it.
#[derive(Clone, Debug)]
pub struct RateLimitStatus {
    pub name: SmolStr,
    pub budget: Budget,
    pub remaining: u64,
    pub resets_at: Millis,
    pub refused: bool,
}

/// A stored meter's count for one subject.
#[derive(Clone, Debug)]
pub struct Usage {
    pub subject: Subject,
    pub used: u64,
    pub resets_at: Millis,
}

#[derive(Clone, Copy, Default)]
struct Counter {
    used: u64,
    /// The part of `used` that the store holds.
    saved: u64,
    resets_at: Millis,
}

#[derive(Default)]
struct Counters {
    recent: HashMap<Subject, Counter>,
    older: HashMap<Subject, Counter>,
    unsaved: foldhash::HashSet<Subject>,
}

impl Counters {
    fn of(&mut self, subject: &Subject) -> &mut Counter {
        if self.recent.len() >= GENERATION {
            self.older = std::mem::take(&mut self.recent);
            self.unsaved.retain(|subject| self.older.contains_key(subject));
        }
        let older = &mut self.older;
        self.recent
            .entry(subject.clone())
            .or_insert_with(|| older.remove(subject).unwrap_or_default())
    }
}

impl Meter {
    /// With no budget, the meter allows everything and reports nothing.
    pub fn new(name: &str, budget: Option<Budget>) -> Self {
        Self { name: name.into(), budget, is_stored: false, counters: Mutex::default() }
    }

    /// Makes the meter keep track of what the store has yet to hear.
    pub fn stored(self) -> Self {
        Self { is_stored: true, ..self }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn budget(&self) -> Option<Budget> {
        self.budget
    }

    /// Spends `units` of the budget, or of a `share` of it. Zero units only asks if one is left.
    pub fn spend(
        &self,
        subject: &Subject,
        units: u64,
        share: Option<Percent>,
        now: Millis,
    ) -> Option<RateLimitStatus> {
        let whole = self.budget?;
        let budget = share.map_or(whole, |share| whole.share(share));
        let mut counters = self.counters.lock();
        let counter = counters.of(subject);
        if !budget.is_open(counter.resets_at, now) || counter.used == 0 {
            *counter = Counter { used: 0, saved: 0, resets_at: now + budget.window };
        }
        let refused = counter.used >= budget.quota;
        if !refused {
            counter.used += units;
        }
        let Counter { used, resets_at, .. } = *counter;
        if self.is_stored && !refused && units > 0 {
            counters.unsaved.insert(subject.clone());
        }
        let remaining = budget.quota.saturating_sub(used);
        Some(RateLimitStatus { name: self.name.clone(), budget, remaining, resets_at, refused })
    }

    pub fn refund(&self, subject: &Subject) {
        if self.budget.is_some() {
            let mut counters = self.counters.lock();
            let counter = counters.of(subject);
            counter.used = counter.used.saturating_sub(1);
        }
    }

    pub fn reset(&self, subject: &Subject) {
        *self.counters.lock().of(subject) = Counter::default();
    }

    /// The counts that are due to be stored, or with `all` every one that has changed.
    pub fn unsaved(&self, all: bool) -> Vec<Usage> {
        let quota = self.budget.map_or(0, |budget| budget.quota);
        let counters = self.counters.lock();
        let due = counters.unsaved.iter().filter_map(|subject| {
            let counter = counters.recent.get(subject).or_else(|| counters.older.get(subject))?;
            let is_due = all || counter.used.abs_diff(counter.saved) * STORED_PRECISION >= quota;
            let Counter { used, resets_at, .. } = *counter;
            is_due.then(|| Usage { subject: subject.clone(), used, resets_at })
        });
        due.collect()
    }

    /// Notes that a count from [`Self::unsaved`] is now stored.
    pub fn confirm(&self, usage: &Usage) {
        let mut counters = self.counters.lock();
        let counter = counters.of(&usage.subject);
        if counter.resets_at == usage.resets_at {
            counter.saved = usage.used;
            if counter.used == counter.saved {
                counters.unsaved.remove(&usage.subject);
            }
        }
    }

    /// Takes in a count that another host or an earlier run stored, with its window, and keeps on top
    /// of it what has been spent here since the last one.
    pub fn merge(&self, usage: &Usage, now: Millis) {
        if usage.resets_at <= now {
            return;
        }
        let mut counters = self.counters.lock();
        let counter = counters.of(&usage.subject);
        let own = if counter.resets_at > now { *counter } else { Counter::default() };
        let used = (usage.used + own.used).saturating_sub(own.saved);
        *counter = Counter { used, saved: usage.used, resets_at: usage.resets_at };
    }
}

impl RateLimitStatus {
    pub fn refusal(&self, now: Millis) -> Error {
        let Self { name, budget, resets_at, .. } = self;
        let seconds = resets_at.seconds_after(now).max(1);
        let message = format!("The budget {name} ({budget}) is spent. Try again in {seconds} s.");
        Code::RateLimited.because(message).retry_in(seconds)
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn a_flood_of_addresses_is_forgotten_but_an_active_one_is_not() {
        let meter = Meter::new("reads", "1/1h".parse().ok()).stored();
        let address = |number| Subject::address(Ipv4Addr::from_bits(number).into());
        let spend = |number| meter.spend(&address(number), 1, None, Millis(0)).unwrap();
        spend(0);
        for number in 1..(3 * GENERATION as u32) {
            spend(number);
            assert!(number % 1000 != 0 || spend(0).refused);
        }
        let counters = meter.counters.lock();
        assert!(counters.recent.len() + counters.older.len() <= 2 * GENERATION);
        assert!(counters.unsaved.len() <= 2 * GENERATION);
    }

    #[test]
    fn hosts_that_store_in_turn_count_every_unit_once() {
        use rand::{Rng, SeedableRng, rngs::StdRng};

        let hosts = [(); 3].map(|()| Meter::new("shared", "100000/1h".parse().ok()).stored());
        let store = |host: usize, now| {
            for usage in hosts[host].unsaved(true) {
                hosts[host].confirm(&usage);
                (1..3).for_each(|step| hosts[(host + step) % 3].merge(&usage, now));
            }
        };
        let (mut random, mut spent) = (StdRng::seed_from_u64(1), 0);
        for now in (0..2000).map(Millis) {
            let host = random.random_range(0..3);
            if random.random_ratio(1, 8) {
                store(host, now);
            } else {
                hosts[host].spend(&Subject::Everyone, 1, None, now);
                spent += 1;
            }
        }
        (0..3).for_each(|host| store(host, Millis(2000)));

        for host in &hosts {
            let status = host.spend(&Subject::Everyone, 0, None, Millis(2000)).unwrap();
            assert_eq!(status.remaining, 100_000 - spent);
        }
    }
}
