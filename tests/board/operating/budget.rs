//! The shared budget.
