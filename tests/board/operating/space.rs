//! Giving disk space back.
