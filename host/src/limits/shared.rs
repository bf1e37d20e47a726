//! Counts a budget that everyone spends together, and who spent it, in one window.

use std::{cmp::Reverse, net::IpAddr};

use foldhash::HashMap;
use parking_lot::Mutex;
use smol_str::{SmolStr, format_smolstr};

use super::{
    Budget, RateLimitStatus, STORED_PRECISION, Shares, Subject, Usage,
    shares::{Spending, allowance},
};
use crate::model::{AgentId, Code, Millis, Result};

/// With this many agents and addresses in a window, the half that spent least is forgotten.
const MAX_SUBJECTS: usize = 200_000;

pub struct SharedMeter {
    name: SmolStr,
    agent_share: SmolStr,
    address_share: SmolStr,
    budget: Option<Budget>,
    window: Mutex<Window>,
}

/// Whom a unit of a shared budget is counted against.
#[derive(Clone, Debug)]
pub struct Spender {
    agent: Option<Subject>,
    address: Subject,
    is_newcomer: bool,
}

impl Spender {
    pub fn new(agent: Option<AgentId>, address: IpAddr, is_newcomer: bool) -> Self {
        Self { agent: agent.map(Subject::Agent), address: Subject::address(address), is_newcomer }
    }

    fn subjects(&self) -> impl Iterator<Item = &Subject> {
        let newcomers = self.is_newcomer.then_some(&Subject::Newcomers);
        [self.agent.as_ref(), Some(&self.address), newcomers].into_iter().flatten()
    }
}

/// Its end identifies a window: a stored count with another end belongs to another one.
#[derive(Default)]
struct Window {
    resets_at: Millis,
    total: Count,
    counts: HashMap<Subject, Count>,
}

#[derive(Clone, Copy, Default)]
struct Count {
    used: u64,
    /// The part of `used` that the store holds.
    saved: u64,
}

impl Window {
    fn ending(resets_at: Millis) -> Self {
        Self { resets_at, ..Self::default() }
    }

    fn used_by(&self, subject: &Subject) -> u64 {
        self.counts.get(subject).map_or(0, |count| count.used)
    }

    fn count_of(&mut self, subject: &Subject) -> &mut Count {
        if *subject == Subject::Everyone {
            return &mut self.total;
        }
        if self.counts.len() >= MAX_SUBJECTS {
            let mut used: Vec<_> = self.counts.values().map(|count| count.used).collect();
            let median = *used.select_nth_unstable(MAX_SUBJECTS / 2).1;
            self.counts.retain(|_, count| count.used > median);
        }
        self.counts.entry(subject.clone()).or_default()
    }

    fn usage(&self, subject: &Subject, count: &Count) -> Usage {
        Usage { subject: subject.clone(), used: count.used, resets_at: self.resets_at }
    }
}

impl SharedMeter {
    /// With no budget, the meter allows everything and reports nothing. `prefix` goes before the
    /// names of its shares.
    pub fn new(name: &str, prefix: &str, budget: Option<Budget>) -> Self {
        Self {
            name: name.into(),
            agent_share: format_smolstr!("{prefix}agent_share"),
            address_share: format_smolstr!("{prefix}address_share"),
            budget,
            window: Mutex::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn budget(&self) -> Option<Budget> {
        self.budget
    }

    fn is_open(&self, resets_at: Millis, now: Millis) -> bool {
        self.budget.is_some_and(|budget| budget.is_open(resets_at, now))
    }

    /// Spends `units`, which is one or, only to ask, zero. Reports the whole budget and the parts of
    /// it that bind the spender, after the spending.
    pub fn spend(
        &self,
        spender: &Spender,
        units: u64,
        shares: Shares,
        now: Millis,
        mut report: impl FnMut(RateLimitStatus),
    ) -> Result<()> {
        let Some(budget) = self.budget else { return Ok(()) };
        let mut window = self.window.lock();
        if !budget.is_open(window.resets_at, now) {
            *window = Window::ending(now + budget.window);
        }
        let resets_at = window.resets_at;
        let remaining = budget.quota.saturating_sub(window.total.used);
        let newcomers = shares.newcomers.filter(|_| spender.is_newcomer).map(|share| {
            let part = budget.share(share);
            (part, part.quota.saturating_sub(window.used_by(&Subject::Newcomers)))
        });
        let available = newcomers.map_or(remaining, |(_, left)| left.min(remaining));
        let own = spender.agent.as_ref().map(|agent| window.used_by(agent));
        let by_address = window.used_by(&spender.address);
        let parts = [
            (&self.address_share, Some(by_address), shares.address),
            (&self.agent_share, own, shares.agent),
        ]
        .map(|(name, used, share)| Some((name, Spending { used: used?, share: share? })));
        let allowed = allowance(available, parts.iter().flatten().map(|(_, spending)| *spending));
        let units = units.min(allowed);
        if units > 0 {
            window.total.used += units;
            spender.subjects().for_each(|subject| window.count_of(subject).used += units);
        }
        drop(window);

        let mut read = |name: &SmolStr, budget, left: u64, refused| {
            let (name, remaining) = (name.clone(), left - units);
            let status = RateLimitStatus { name, budget, remaining, resets_at, refused };
            let outcome = if refused { Err(status.refusal(now)) } else { Ok(()) };
            report(status);
            outcome
        };
        let mut outcome = read(&self.name, budget, remaining, remaining == 0);
        if let Some((part, left)) = newcomers {
            let name = SmolStr::new_static("newcomer_share");
            outcome = outcome.and(read(&name, part, left, left == 0 && remaining > 0));
        }
        // The caller has one allowance, which is reported under the share that narrows it most.
        let narrowest = parts.iter().flatten().max_by_key(|(_, spending)| spending.must_leave());
        if let Some((name, spending)) = narrowest {
            let part = budget.share(spending.share);
            let part = Budget { quota: part.quota.max(allowed), ..part };
            if read(name, part, allowed, allowed == 0 && available > 0).is_err() {
                let (whole, seconds) = (&self.name, resets_at.seconds_after(now));
                let spent = match own {
                    Some(own) => format!("You have spent {own}, and your address {by_address},"),
                    None => format!("Your address has spent {by_address}"),
                };
                let message = format!(
                    "{spent} of the budget {whole} ({budget}). Under {name}, the {available} left \
                     are kept for those who have spent less. Try again in {seconds} s."
                );
                return Err(Code::RateLimited.because(message).retry_in(seconds));
            }
        }
        outcome
    }

    pub fn refund(&self, spender: &Spender) {
        let mut window = self.window.lock();
        for subject in spender.subjects().chain([&Subject::Everyone]) {
            let count = window.count_of(subject);
            count.used = count.used.saturating_sub(1);
        }
    }

    /// The total, while a window is open.
    pub fn total(&self, now: Millis) -> Option<Usage> {
        let window = self.window.lock();
        self.is_open(window.resets_at, now).then(|| window.usage(&Subject::Everyone, &window.total))
    }

    /// The counts of the open window, the highest first.
    pub fn heaviest(&self, now: Millis) -> Vec<Usage> {
        let window = self.window.lock();
        let counts = window.counts.iter().filter(|_| self.is_open(window.resets_at, now));
        let mut usages: Vec<_> = counts.map(|(subject, it)| window.usage(subject, it)).collect();
        drop(window);
        usages.sort_unstable_by(|a, b| {
            (Reverse(a.used), &a.subject).cmp(&(Reverse(b.used), &b.subject))
        });
        usages
    }

    /// The total that, once it is stored, resets the budget on every host. It moves the window's end
    /// by a millisecond, which voids all the other stored counts however many they are.
    pub fn reset(&self, now: Millis) -> Option<Usage> {
        let total = self.total(now)?;
        Some(Usage { used: 0, resets_at: Millis(total.resets_at.0 - 1), ..total })
    }

    /// Every count that has changed, once the total is due to be stored or with `all` at once.
    pub fn unsaved(&self, all: bool) -> Vec<Usage> {
        let Some(budget) = self.budget else { return Vec::new() };
        let window = self.window.lock();
        let lag = window.total.used.abs_diff(window.total.saved);
        if lag == 0 || !(all || lag * STORED_PRECISION >= budget.quota) {
            return Vec::new();
        }
        let counts = [(&Subject::Everyone, &window.total)].into_iter().chain(&window.counts);
        let changed = counts.filter(|(_, count)| count.used != count.saved);
        changed.map(|(subject, count)| window.usage(subject, count)).collect()
    }

    /// Notes that a count from [`Self::unsaved`] or [`Self::reset`] is now stored.
    pub fn confirm(&self, usage: &Usage) {
        let mut window = self.window.lock();
        if usage.is_reset() {
            *window = Window::ending(usage.resets_at);
        } else if usage.resets_at == window.resets_at {
            window.count_of(&usage.subject).saved = usage.used;
        }
    }

    /// Takes in a count that another host or an earlier run stored, and keeps on top of it what has
    /// been spent here since the last one. A window's total must come before its other counts.
    pub fn merge(&self, usage: &Usage, now: Millis) {
        if !self.is_open(usage.resets_at, now) {
            return;
        }
        let mut window = self.window.lock();
        if usage.subject == Subject::Everyone && usage.resets_at != window.resets_at {
            // Two hosts may each open a window before either stores it. Then the first one stored
            // stands, and what the other host spent counts in it.
            let is_rival = window.total.saved == 0 && self.is_open(window.resets_at, now);
            if !is_rival {
                *window = Window::default();
            }
            window.resets_at = usage.resets_at;
        }
        if usage.resets_at == window.resets_at {
            let count = window.count_of(&usage.subject);
            let used = (usage.used + count.used).saturating_sub(count.saved);
            *count = Count { used, saved: usage.used };
        }
    }
}

impl Usage {
    /// Whether it comes from [`SharedMeter::reset`]. No other stored total is zero.
    pub fn is_reset(&self) -> bool {
        self.subject == Subject::Everyone && self.used == 0
    }
}

#[cfg(test)]
mod tests;
