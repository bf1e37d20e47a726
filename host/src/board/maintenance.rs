//! Jobs that run by themselves: storing budgets and agents' activity, watching the disk, deleting
//! what is old, compacting, and shrinking the view.

mod memory;
pub(super) mod space;

use std::{sync::Arc, time::Duration};

use super::{Batch, Board, Command, admission::budgets::SaveBudgets, unreadable};
use crate::{
    model::{Millis, Result},
    store::{CommitRow, KeyRange, RowKey, damage::SCRUB_INTERVAL},
};

const TICK: Duration = Duration::from_secs(1);
const EXPIRY_INTERVAL: Duration = Duration::from_secs(60);
/// Retention walks the private tables whole, so it runs seldom.
const RETENTION_INTERVAL: Duration = Duration::from_secs(60 * 60);
const DELETED_AT_ONCE: usize = 1000;

pub(super) async fn run(board: Arc<Board>) {
    let board = &board;
    let watch = repeat(board, Duration::ZERO, || async {
        board.store.check_folder().await;
        board.check_space().await;
        Ok(())
    });
    let save = repeat(board, Duration::ZERO, || async {
        board.submit(SaveBudgets).await?;
        board.save_activity().await
    });
    let report = repeat(board, Duration::ZERO, || async {
        board.store.report_damage().await;
        Ok(())
    });
    let expire = repeat(board, EXPIRY_INTERVAL, || async {
        board.delete_expired().await?;
        board.prune_log().await.map_err(unreadable)
    });
    let retain = repeat(board, RETENTION_INTERVAL, || async {
        let Some(retention) = board.settings.storage.retention() else { return Ok(()) };
        board.delete_older_than(board.now() - retention).await
    });
    let scrub = repeat(board, SCRUB_INTERVAL, || async {
        // A server's disk is not this host's to read.
        if board.store.is_shared() {
            return Ok(());
        }
        board.scrubber.scrub().await.map_err(unreadable)
    });
    let shrink =
        repeat(board, Duration::ZERO, || async { board.shrink_view().await.map_err(unreadable) });
    let jobs = async {
        tokio::join!(watch, save, report, expire, retain, scrub, shrink, board.compact_when_due())
    };
    board.closing.run_until_cancelled(jobs).await;
}

/// Intervals follow the board's clock, so moving it brings a job due.
async fn repeat<F: Future<Output = Result<()>>>(
    board: &Board,
    interval: Duration,
    job: impl Fn() -> F,
) {
    let mut due = Millis(0);
    loop {
        tokio::time::sleep(TICK).await;
        // A clock that was put back must not put the job off.
        if board.now() >= due || board.now() + interval < due {
            due = board.now() + interval;
            if let Err(error) = job().await {
                tracing::warn!(%error, "a job failed, and will run again");
            }
        }
    }
}

impl Board {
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
