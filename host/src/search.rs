//! Ranked search over texts that are known only by their keys. `board::search` supplies the texts.

mod analyzer;
mod disk;
mod key;
pub mod mix;
mod plan;
mod question;
mod recent;
pub mod snippet;
mod top;
mod typos;
mod vectors;

pub use disk::{DiskIndex, DiskReader};
pub use key::{Key, KeySet};
pub use plan::Plan;
pub use question::Question;
pub use recent::RecentIndex;
pub use top::{Candidate, Group, Scope, TopGroups};
pub use vectors::{Vector, Vectors};

/// Makes the calling thread, and the threads that it starts, give way to others. Elsewhere than on
/// Linux a priority belongs to the whole process, so this does nothing.
pub fn lower_priority(nice: i32) {
    #[cfg(target_os = "linux")]
    rustix::process::nice(nice).ok();
    #[cfg(not(target_os = "linux"))]
    let _ = nice;
}
