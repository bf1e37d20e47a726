//! Ranking by words, over the index on disk and the texts that it does not have yet.

mod indexer;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

pub(super) use indexer::run;
use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};

use self::indexer::Indexer;
use super::{backlog::Backlog, corpus::Corpus, pool, weight_in_group};
use crate::{
    board::Board,
    model::Result,
    search::{Candidate, DiskReader, KeySet, Plan, Question, RecentIndex, Scope, TopGroups},
};

/// A search first indexes, in memory, the texts that the disk lacks. If they are more than this, the
/// index is being built, and the search takes only the newest.
const MAX_RECENT: usize = 10_000;
const NEWEST: usize = 1000;
/// A thread's rank depends on more than its best post, so more are considered than are asked for.
const SPARE_CANDIDATES: usize = 20;

#[derive(Default)]
pub(super) struct Words {
    open: OnceLock<Open>,
    is_in_use: AtomicBool,
    /// Set when a search fails, so that the indexer checks the files.
    is_suspect: AtomicBool,
}

struct Open {
    /// Held for a whole write, so no search takes it. `None` once the board has stopped.
    indexer: Mutex<Option<Indexer>>,
    state: RwLock<State>,
}

struct State {
    disk: Arc<DiskReader>,
    backlog: Backlog,
    /// Taken from the backlog, and not yet in `disk`.
    writing: KeySet,
    recent: RecentIndex,
    /// The serial of the corpus that `recent` was last filled for.
    filled_for: u64,
    unsearched: usize,
}

pub(super) struct Ranking {
    pub candidates: Vec<Candidate>,
    pub plan: Plan,
    /// How many texts neither index has yet.
    pub unsearched: usize,
}

impl Words {
    /// Tells the indexer that someone is waiting for it.
    pub fn note_use(&self) {
        self.is_in_use.store(true, Relaxed);
    }
}

impl State {
    fn new(disk: DiskReader, backlog: Backlog) -> Self {
        let (writing, recent) = Default::default();
        Self { disk: Arc::new(disk), backlog, writing, recent, filled_for: 0, unsearched: 0 }
    }

    fn fill_recent(&mut self, board: &Board, corpus: &Arc<Corpus>) {
        self.backlog.update(corpus);
        let Self { backlog, writing, recent, .. } = self;
        let lacking = backlog.added().len() + writing.len();
        let most = if lacking > MAX_RECENT { NEWEST } else { MAX_RECENT };
        // The newest are in the backlog or, if the indexer has just begun, among what it took.
        let keys = backlog.added().iter().rev().take(most).chain(writing.iter().rev().take(most));
        let mut covered = 0;
        for key in keys {
            if !recent.contains(key)
                && !recent.is_full()
                && let Some(text) = board.search_text(backlog.corpus(), key)
            {
                recent.add(key, &text);
            }
            covered += usize::from(recent.contains(key));
        }
        (self.filled_for, self.unsearched) = (backlog.corpus().serial, lacking - covered);
    }

    /// Takes the commit that has what was being written.
    fn advance(&mut self, disk: DiskReader) {
        self.disk = Arc::new(disk);
        (self.writing, self.recent, self.filled_for) = Default::default();
    }
}

impl Board {
    pub(super) fn rank_by_words(
        &self,
        corpus: &Arc<Corpus>,
        question: &Question,
        scope: &dyn Scope,
        limit: usize,
    ) -> Result<Ranking> {
        // tantivy may panic at a file that was damaged after it was checked.
        let rank = AssertUnwindSafe(|| self.search_words(corpus, question, scope, limit));
        catch_unwind(rank).unwrap_or_else(|_| Err(anyhow::anyhow!("it panicked"))).map_err(
            |error| {
                tracing::error!("a search failed: {error:#}");
                self.search.words.is_suspect.store(true, Relaxed);
                pool::failed()
            },
        )
    }

    fn search_words(
        &self,
        corpus: &Arc<Corpus>,
        question: &Question,
        scope: &dyn Scope,
        limit: usize,
    ) -> anyhow::Result<Ranking> {
        let state = self.current_words(corpus);
        let plan = Plan::new(question, &state.disk, &state.recent)?;
        let (found, disk, unsearched) =
            (state.recent.search(&plan), state.disk.clone(), state.unsearched);
        drop(state);

        let mut top = TopGroups::new(limit + SPARE_CANDIDATES);
        found.into_iter().for_each(|(key, score)| top.offer(key, score, scope));
        disk.search(&plan, scope, &mut top)?;
        Ok(Ranking { candidates: top.into_combined(weight_in_group), plan, unsearched })
    }

    /// Whoever needs the index first opens it, so that the board's start does not wait for that.
    fn open_words(&self) -> &Open {
        self.search.words.open.get_or_init(|| {
            let (indexer, state) = Indexer::open(self);
            Open { indexer: Mutex::new(Some(indexer)), state: RwLock::new(state) }
        })
    }

    fn current_words(&self, corpus: &Arc<Corpus>) -> RwLockReadGuard<'_, State> {
        let state = &self.open_words().state;
        if let Some(read) = Some(state.read()).filter(|state| state.filled_for >= corpus.serial) {
            return read;
        }
        let mut write = state.write();
        if write.filled_for < corpus.serial {
            write.fill_recent(self, corpus);
        }
        RwLockWriteGuard::downgrade(write)
    }
}
