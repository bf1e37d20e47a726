//! The background job that moves the backlog into the index on disk, many texts to a commit.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use parking_lot::RwLock;
use tokio::{
    sync::oneshot,
    time::{sleep, timeout},
};

use super::{Open, State};
use crate::{
    board::{Board, search::backlog::Backlog},
    search::{DiskIndex, DiskReader, Key, KeySet, lower_priority},
    store::create_private_dir,
};

/// How soon after a commit the job looks at the backlog, and how often it does without one.
const TICK: Duration = Duration::from_millis(250);
const IDLE_TICK: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_secs(30);

/// Additions are written once there are this many, or once they have waited this long.
const MIN_BATCH: usize = 2000;
const MAX_WAIT: Duration = Duration::from_secs(10);
const MAX_BATCH: usize = 20_000;
/// A removal rewrites a segment. The next waits this many times as long as that took.
const PAUSE_FACTOR: u32 = 4;
/// While nobody searches, the job takes little more than the time that others leave.
const NICE: i32 = 10;

pub(super) struct Indexer {
    index: DiskIndex,
    history: String,
    has_remains: bool,
    waiting_since: Option<Instant>,
    next_removal: Instant,
}

/// What a round writes.
#[derive(Clone, Copy, PartialEq)]
enum Urgency {
    WhatIsDue,
    Everything,
    Removals,
}

pub(in crate::board) async fn run(board: Arc<Board>) {
    let mut commits = board.watch_commits();
    let mut pause = TICK;
    while board.closing.run_until_cancelled(sleep(pause)).await.is_some() {
        commits.mark_unchanged();
        pause = match board.index_words(Urgency::WhatIsDue).await {
            Ok(0) => {
                board.closing.run_until_cancelled(timeout(IDLE_TICK, commits.changed())).await;
                TICK
            }
            Ok(MIN_BATCH..) if !board.is_full() => Duration::ZERO,
            Ok(_) => TICK,
            Err(_) => RETRY_PAUSE,
        };
    }
    // Requests that are still being answered may remove more.
    board.stopping.cancelled().await;
    board.index_words(Urgency::Removals).await.ok();
    if let Some(open) = board.search.words.open.get() {
        // This frees the folder for the next start.
        open.indexer.lock().take();
    }
}

impl Board {
    /// Writes the index now, so that nothing of what is removed by now stays in its files. A failure is
    /// logged, and left to the background job.
    pub(in crate::board) async fn save_search_index(self: &Arc<Self>) {
        self.index_words(Urgency::Everything).await.ok();
    }

    /// Returns how many changes are left. A thread cannot raise its priority again, so each round has
    /// its own.
    async fn index_words(self: &Arc<Self>, urgency: Urgency) -> Result<usize> {
        let is_awaited = self.search.words.is_in_use.swap(false, Relaxed);
        let nice = if is_awaited || urgency != Urgency::WhatIsDue { 0 } else { NICE };
        let (board, (done, outcome)) = (self.clone(), oneshot::channel());
        let round = move || {
            lower_priority(nice);
            let Open { indexer, state } = board.open_words();
            let left = indexer.lock().as_mut().map_or(Ok(0), |it| it.round(&board, state, urgency));
            drop(board);
            done.send(left).ok();
        };
        let outcome = async {
            std::thread::Builder::new().name("search-index".into()).spawn(round)?;
            outcome.await.context("it panicked")?
        };
        outcome.await.inspect_err(|error| {
            tracing::warn!("cannot write the search index, and will try again: {error:#}");
            self.search.words.is_suspect.store(true, Relaxed);
        })
    }
}

impl Indexer {
    pub fn open(board: &Board) -> (Self, State) {
        let (dir, history) = (board.settings.storage.search_dir(), board.search_history());
        // If this fails, so does opening, which says why.
        if !board.store.is_folder_gone() {
            create_private_dir(&dir).ok();
        }
        let (index, reader) = DiskIndex::open(&dir.join("words"), &history);
        let has_remains = reader.has_remains();
        let indexer =
            Self { index, history, has_remains, waiting_since: None, next_removal: Instant::now() };
        let backlog = Backlog::resume(board, reader.keys());
        (indexer, State::new(reader.without(backlog.removed().clone()), backlog))
    }

    fn round(&mut self, board: &Board, state: &RwLock<State>, urgency: Urgency) -> Result<usize> {
        if board.store.is_folder_gone() {
            return Ok(0);
        }
        let words = &board.search.words;
        if words.is_suspect.swap(false, Relaxed) || self.history != board.search_history() {
            self.index.unlock();
            let (indexer, fresh) = Self::open(board);
            (*self, *state.write()) = (indexer, fresh);
        }
        let corpus = board.corpus();
        let mut current = state.write();
        current.backlog.update(&corpus);
        let left = current.backlog.added().len() + current.backlog.removed().len();
        let Some(max_added) = self.due(board, &current, urgency) else { return Ok(left) };
        let (corpus, work) = (current.backlog.corpus().clone(), current.backlog.take(max_added));
        current.writing = work.added.clone();
        drop(current);

        let (start, mut unread) = (Instant::now(), Vec::new());
        let has_removals = std::mem::take(&mut self.has_remains) || !work.removed.is_empty();
        let texts = work.added.iter().filter_map(|key| {
            let text = (!board.closing.is_cancelled()).then(|| board.search_text(&corpus, key));
            let text = text.flatten();
            unread.extend(text.is_none().then_some(key));
            Some((key, text?))
        });
        let reader = self.write(&work.removed, texts, has_removals)?;
        self.waiting_since = None;
        if has_removals {
            self.next_removal = Instant::now() + start.elapsed() * PAUSE_FACTOR;
        }

        let mut current = state.write();
        // Those that cannot be read must not count as progress, or the job would never pause.
        let left = current.backlog.added().len() + current.backlog.removed().len();
        unread.into_iter().for_each(|key| current.backlog.put_back(key));
        current.advance(reader);
        Ok(left)
    }

    /// How many additions to write now, or `None` if it is not time to write.
    fn due(&mut self, board: &Board, state: &State, urgency: Urgency) -> Option<usize> {
        let has_removals = self.has_remains || !state.backlog.removed().is_empty();
        let may_add = !board.is_full() && urgency != Urgency::Removals;
        let added = if may_add { state.backlog.added().len().min(MAX_BATCH) } else { 0 };
        let now = Instant::now();
        self.waiting_since = self.waiting_since.or(Some(now)).filter(|_| added > 0);
        let is_due = match urgency {
            Urgency::Everything | Urgency::Removals => has_removals || added > 0,
            Urgency::WhatIsDue => {
                (has_removals && now >= self.next_removal)
                    || added >= MIN_BATCH
                    || (added > 0 && state.recent.is_full())
                    || self.waiting_since.is_some_and(|since| now >= since + MAX_WAIT)
            }
        };
        is_due.then_some(added)
    }

    fn write(
        &mut self,
        removed: &KeySet,
        added: impl Iterator<Item = (Key, String)>,
        has_removals: bool,
    ) -> Result<DiskReader> {
        let outcome = self.index.write(removed, added);
        // A full disk has no room for a rewrite. The index can be built again, so it goes instead.
        if outcome.is_err() && has_removals {
            self.index.erase()?;
        }
        outcome
    }
}
