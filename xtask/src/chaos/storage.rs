//! Faults and limits of the embedded store: damaged files, interrupted rewrites and disk space.

mod audit;
pub mod churn;
pub mod compaction;
pub mod damage;
mod dataset;
pub mod migration;
pub mod purge;

use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use anyhow::Result;
use walkdir::WalkDir;

use crate::traffic::join_thread;

/// Does `job` for each number below `count` on `threads` threads, and stops at the first error.
/// Each thread has a state of its own from `init`. The results are in no particular order.
fn in_parallel<S, T: Send>(
    count: usize,
    threads: usize,
    init: impl Fn() -> Result<S> + Sync,
    job: impl Fn(&mut S, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut state = init()?;
        let numbers = (0..).map(|_| next.fetch_add(1, Relaxed)).take_while(|it| *it < count);
        let results = numbers.map(|number| job(&mut state, number)).collect::<Result<Vec<_>>>();
        results.inspect_err(|_| next.store(count, Relaxed))
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads.min(count)).map(|_| scope.spawn(work)).collect();
        let results = workers.into_iter().map(join_thread).collect::<Result<Vec<_>>>()?;
        Ok(results.into_iter().flatten().collect())
    })
}

/// Files that the store deletes meanwhile count for nothing.
fn folder_bytes(folder: &Path) -> u64 {
    let entries = WalkDir::new(folder).into_iter().flatten();
    let files = entries.filter_map(|entry| entry.metadata().ok()).filter(|it| it.is_file());
    files.map(|file| file.len()).sum()
}

fn megabytes(bytes: u64) -> f64 {
    bytes as f64 / 1e6
}
