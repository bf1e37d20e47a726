//! Budgets: who may do how much in a window. A [`Meter`] gives each client a budget of its own, and
//! a [`SharedMeter`] divides one among them all.

mod budget;
mod meter;
mod shared;
mod shares;

pub use budget::{Budget, Percent, Subject};
pub use meter::{Meter, RateLimitStatus, Usage};
pub use shared::{SharedMeter, Spender};
pub use shares::Shares;

/// A stored count may lag by one part in this many of its quota. A wide budget then costs few
/// writes, and one of the default size is stored with every commit.
const STORED_PRECISION: u64 = 1000;

/// A budget that a plugin declares.
pub enum ScopedMeter {
    PerClient(Meter),
    Shared(SharedMeter),
}

impl ScopedMeter {
    pub fn name(&self) -> &str {
        match self {
            Self::PerClient(meter) => meter.name(),
            Self::Shared(meter) => meter.name(),
        }
    }

    pub fn budget(&self) -> Option<Budget> {
        match self {
            Self::PerClient(meter) => meter.budget(),
            Self::Shared(meter) => meter.budget(),
        }
    }
}
