//! The rule that divides a shared budget: what a caller has spent obliges it to leave some unspent.
//!
//! With a share of 50%, an agent must leave as much as it has spent. With a share of 90%, an address
//! must leave a ninth of what it has spent. A caller must leave the sum of the two. So the heaviest
//! spenders are cut off first as the budget runs down, and a quiet agent outlasts its neighbours.

use super::Percent;

/// The most of a shared budget that each may spend. `None` sets no limit.
#[derive(Clone, Copy, Debug)]
pub struct Shares {
    pub agent: Option<Percent>,
    pub address: Option<Percent>,
    /// For all newcomers together.
    pub newcomers: Option<Percent>,
}

/// What an agent or an address has spent, and its share.
#[derive(Clone, Copy)]
pub(super) struct Spending {
    pub used: u64,
    pub share: Percent,
}

impl Spending {
    /// How much it must leave unspent, rounded down.
    pub fn must_leave(self) -> u64 {
        let share = u64::from(self.share.0);
        self.used.saturating_mul(100 - share) / share
    }
}

/// How many more units a caller can spend if nobody else spends any. Only a caller that has nothing
/// to leave gets the last one.
pub(super) fn allowance(remaining: u64, spendings: impl IntoIterator<Item = Spending>) -> u64 {
    // Two exact fractions over `scale`: what must be left now, and by how much each unit that is
    // spent narrows the gap between that and what remains.
    let (mut to_leave, mut step, mut scale) = (0, 1, 1);
    for Spending { used, share: Percent(share) } in spendings {
        let share = u128::from(share);
        let weight = (100 - share) * scale;
        to_leave = to_leave * share + u128::from(used) * weight;
        step = step * share + weight;
        scale *= share;
    }
    let gap = (u128::from(remaining) * scale).checked_sub(scale + to_leave);
    gap.map_or(0, |gap| (gap / step) as u64 + 1)
}
