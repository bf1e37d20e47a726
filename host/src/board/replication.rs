//! Keeping the view up with the store: this host's commits as they are made, and those of other
//! hosts by reading the commit log.

pub(super) mod backoff;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use foldhash::HashSet;
use tokio::sync::{Notify, watch};

use super::{Board, LogEntry, commit::CommitLock, store_unavailable, view::View};
use crate::{
    model::Result,
    store::{BoardRow, Change, CommitRow, Head, Key, KeyRange, RowKey, Store, Table},
};

/// How far behind other hosts a read without a key, a wait or a stream can be.
const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// Past this many changed rows, loading afresh holds up readers less than applying them would.
const MAX_MISSED_ROWS: usize = 100_000;

/// Reads of the head, each of which serves every request that was waiting when it began.
#[derive(Default)]
pub(super) struct HeadPoller {
    wanted: Notify,
    begun: AtomicU64,
    /// The last that ended, and whether it brought the view up to date.
    ended: watch::Sender<(u64, bool)>,
}

pub(super) async fn run(board: Arc<Board>) {
    let HeadPoller { wanted, begun, ended } = &board.head_poller;
    let replicate = async {
        let mut was_fine = true;
        loop {
            tokio::time::timeout(POLL_INTERVAL, wanted.notified()).await.ok();
            let number = begun.fetch_add(1, SeqCst) + 1;
            let outcome = board.poll_head().await;
            ended.send_replace((number, outcome.is_ok()));
            if std::mem::replace(&mut was_fine, outcome.is_ok())
                && let Err(error) = outcome
            {
                tracing::warn!(error = format!("{error:#}"), "cannot read other hosts' writes");
            }
        }
    };
    board.stopping.run_until_cancelled(replicate).await;
}

impl Board {
    /// Returns once this host shows every write that any host had acknowledged at the call.
    pub async fn refresh(&self) -> Result<()> {
        if !self.store.is_shared() {
            return Ok(());
        }
        let HeadPoller { wanted, begun, ended } = &self.head_poller;
        let (earlier, mut ended) = (begun.load(SeqCst), ended.subscribe());
        wanted.notify_one();
        match ended.wait_for(|(number, _)| *number > earlier).await.as_deref() {
            Ok((_, true)) => Ok(()),
            _ => Err(store_unavailable()),
        }
    }

    /// Lends a snapshot of the very commit that the view is at. This host commits nothing meanwhile.
    pub async fn with_snapshot(
        &self,
        read: impl AsyncFnOnce(&Store) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let lock = self.committer.lock().await;
        let snapshot = self.store.snapshot().await?;
        self.advance_to(&lock, &snapshot).await?;
        read(&snapshot).await?;
        snapshot.release().await;
        Ok(())
    }

    async fn poll_head(&self) -> anyhow::Result<()> {
        let head = self.store.head().await?;
        if self.last_commit() < head.number {
            let lock = self.committer.lock().await;
            if self.last_commit() < head.number {
                self.read_missed(&lock).await?;
            }
        }
        Ok(())
    }

    /// Reads the commit that won a race: another host's, or one that landed after it was given up.
    pub(super) async fn read_winning_commit(&self, lock: &CommitLock<'_>) -> anyhow::Result<()> {
        let known = self.last_commit();
        // The winner shows only once it is synced. Racing it again meanwhile would just slow it. The
        // pauses double from a millisecond to half a second.
        for pause in (0..10).map(|doublings| Duration::from_millis(2u64.pow(doublings))) {
            self.read_missed(lock).await?;
            if self.last_commit() != known {
                break;
            }
            tokio::time::sleep(pause).await;
        }
        Ok(())
    }

    async fn read_missed(&self, lock: &CommitLock<'_>) -> anyhow::Result<()> {
        let snapshot = self.store.snapshot().await?;
        let outcome = self.advance_to(lock, &snapshot).await;
        snapshot.release().await;
        outcome
    }

    /// The log names rows but does not hold them, so only a snapshot's last state can be read. The
    /// view moves there in one step, and never shows half of a commit.
    async fn advance_to(&self, lock: &CommitLock<'_>, snapshot: &Store) -> anyhow::Result<()> {
        let known = self.last_commit();
        let (head, board, missed) = tokio::try_join!(
            snapshot.head(),
            snapshot.get::<BoardRow>(Key::only()),
            Missed::read(snapshot, known)
        )?;
        let is_restored = board.is_none_or(|board| board.epoch != self.epoch());
        if is_restored || known + missed.entries.len() as u64 != head.number {
            return self.reload(lock, snapshot).await;
        }
        if head.number > known {
            let changes = snapshot.current(&missed.keys).await?;
            self.budgets.merge(changes.iter().filter_map(|change| change.row.as_ref()), self.now());
            self.apply(lock, &head, &changes, missed.entries);
        }
        Ok(())
    }

    async fn reload(&self, _: &CommitLock<'_>, snapshot: &Store) -> anyhow::Result<()> {
        tracing::warn!("this host is too far behind the store's log; loading the board again");
        let view = View::load(snapshot, &self.budgets, self.now()).await?;
        if let Some(extensions) = self.extensions() {
            extensions.reload(snapshot).await?;
        }
        let number = view.head.number;
        self.store.acknowledge(number, self.now(), &[]);
        let stale = {
            let mut current = self.view.write();
            self.feeds.clear();
            std::mem::replace(&mut *current, view)
        };
        tokio::task::spawn_blocking(|| drop(stale));
        self.waiters.wake_all();
        self.log.restart(number);
        Ok(())
    }

    /// Shows what is durable. The log comes last, since its number says that all of this is done.
    pub(super) fn apply(
        &self,
        _: &CommitLock<'_>,
        head: &Head,
        changes: &[Change],
        entries: impl IntoIterator<Item = LogEntry>,
    ) {
        self.store.acknowledge(head.number, self.now(), changes);
        let mut view = self.view.write();
        view.apply(head, changes);
        self.feeds.apply(changes);
        drop(view);
        if let Some(extensions) = self.extensions() {
            extensions.committed(head, changes);
        }
        self.waiters.wake(&self.view(), changes);
        self.log.append(entries);
    }
}

/// The log after a commit. It stops short where there is too much.
#[derive(Default)]
struct Missed {
    entries: Vec<LogEntry>,
    /// In the order in which they were first touched, so an author comes before its posts.
    keys: Vec<RowKey>,
}

impl Missed {
    async fn read(snapshot: &Store, known: u64) -> anyhow::Result<Self> {
        let (mut missed, mut seen) = (Self::default(), HashSet::default());
        let mut pages = snapshot.pages::<CommitRow>(KeyRange::ALL.after(known));
        while missed.keys.len() < MAX_MISSED_ROWS
            && let Some(page) = pages.next().await?
        {
            for commit in page {
                let touched = serde_json::from_str::<Vec<RowKey>>(&commit.touched)?.into_iter();
                // Blobs are large, and are read from the store when they are asked for.
                let touched =
                    touched.filter(|key| key.0 != Table::Blob && seen.insert(key.clone()));
                missed.keys.extend(touched);
                missed.entries.push(commit.try_into()?);
            }
        }
        Ok(missed)
    }
}
