//! Chores that run by themselves: storing budgets, watching the disk, and deleting what is old.

use std::{
    path::Path,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use super::{Batch, Board, Command, budgets::SaveBudgets, unreadable};
use crate::{
    model::{Millis, Result},
    settings::StorageSettings,
    store::{CommitRow, KeyRange, RowKey},
};

const TICK: Duration = Duration::from_secs(1);
const EXPIRY_INTERVAL: Duration = Duration::from_secs(60);
/// Retention walks the private tables whole, so it runs seldom.
const RETENTION_INTERVAL: Duration = Duration::from_secs(60 * 60);
const DELETED_AT_ONCE: usize = 1000;

pub(super) async fn run(board: Arc<Board>) {
    let board = &*board;
    let watch = repeat(board, Duration::ZERO, || async {
        board.check_room().await;
        board.submit(SaveBudgets).await
    });
    let expire = repeat(board, EXPIRY_INTERVAL, || async {
        board.delete_expired().await?;
        board.prune_log().await.map_err(unreadable)
    });
    let retain = repeat(board, RETENTION_INTERVAL, || async {
        let Some(retention) = board.settings.storage.retention() else { return Ok(()) };
        board.delete_older_than(board.now() - retention).await
    });
    board.closing.run_until_cancelled(async { tokio::join!(watch, expire, retain) }).await;
}

/// Intervals follow the board's clock, so moving it brings a chore due.
async fn repeat<F: Future<Output = Result<()>>>(
    board: &Board,
    interval: Duration,
    chore: impl Fn() -> F,
) {
    let mut due = Millis(0);
    loop {
        tokio::time::sleep(TICK).await;
        if board.now() >= due {
            due = board.now() + interval;
            if let Err(error) = chore().await {
                tracing::warn!(%error, "a chore failed, and will run again");
            }
        }
    }
}

impl Board {
    /// A server's disk is not this host's to measure.
    pub(super) async fn check_room(&self) {
        if self.store.is_shared() {
            return;
        }
        let settings = self.settings.storage.clone();
        let Ok(Ok(is_full)) = tokio::task::spawn_blocking(move || is_full(&settings)).await else {
            return;
        };
        match (self.is_full.swap(is_full, Ordering::Relaxed), is_full) {
            (false, true) => tracing::error!(
                "storage has reached storage.max_size or storage.min_free; refusing writes"
            ),
            (true, false) => tracing::info!("storage has room again; taking writes"),
            _ => {}
        }
    }

    async fn delete_expired(&self) -> Result<()> {
        let now = self.now();
        let expired: Vec<RowKey> = {
            let view = self.view();
            view.expiries.iter().filter(|(_, at)| **at <= now).map(|(key, _)| key.clone()).collect()
        };
        for keys in expired.chunks(DELETED_AT_ONCE) {
            self.submit(DeleteExpired(keys.into())).await?;
        }
        Ok(())
    }

    async fn prune_log(&self) -> anyhow::Result<()> {
        let needed = self.extensions().and_then(|extensions| extensions.oldest_cursor());
        let kept = self.settings.storage.log_kept.get();
        let end = self.last_commit().saturating_sub(kept).min(needed.unwrap_or(u64::MAX));
        let oldest = self.store.first::<CommitRow>(KeyRange::ALL, 1).await?;
        for start in
            (oldest.first().map_or(end, |commit| commit.number)..end).step_by(DELETED_AT_ONCE)
        {
            let range =
                KeyRange::ALL.after(start - 1).before(end.min(start + DELETED_AT_ONCE as u64));
            self.store.prune_log(range).await?;
        }
        Ok(())
    }
}

struct DeleteExpired(Vec<RowKey>);

impl Command for DeleteExpired {
    type Output = ();

    async fn decide(&self, batch: &mut Batch) -> Result<()> {
        for key in &self.0 {
            // The key may have been used anew since it was found.
            let is_expired =
                batch.board().view().expiries.get(key).is_some_and(|at| *at <= batch.now());
            if is_expired && !batch.touches(key) {
                batch.delete(key.clone());
            }
        }
        Ok(())
    }
}

fn is_full(settings: &StorageSettings) -> std::io::Result<bool> {
    let dir = settings.dir();
    let free = fs4::available_space(&dir)?;
    Ok(settings.min_free.0.is_some_and(|least| free < least.as_u64())
        || settings
            .max_size
            .0
            .is_some_and(|most| size_of_tree(&dir.join("database")) >= most.as_u64()))
}

/// Files that the database deletes meanwhile count for nothing.
fn size_of_tree(dir: &Path) -> u64 {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let sizes = entries.filter_map(|entry| {
        let metadata = entry.metadata().ok()?;
        Some(if metadata.is_dir() { size_of_tree(&entry.path()) } else { metadata.len() })
    });
    sizes.sum()
}
