//! Budgets: who may do how much in a window. Every rate limit of the board is a [`Meter`].

mod budget;
mod meter;

pub use budget::{Budget, Subject};
pub use meter::{Meter, Reading, Usage, charge_all};
