//! The difference between what an index holds and what is searchable.
//!
//! It comes from comparing sets of keys, and not from the commit log. So an index can resume after a
//! crash or any time away, and no way of removing a text can be missed.

use std::sync::Arc;

use super::corpus::Corpus;
use crate::{
    board::Board,
    search::{Key, KeySet},
};

pub(super) struct Backlog {
    seen: Arc<Corpus>,
    added: KeySet,
    removed: KeySet,
}

/// Removals come first: a key may be in both sets. The index may not hold a removed key.
pub(super) struct Work {
    pub removed: KeySet,
    pub added: KeySet,
}

impl Backlog {
    /// For an index that holds these keys. It takes time for every text on the board.
    pub fn resume(board: &Board, held: impl IntoIterator<Item = Key>) -> Self {
        let seen = board.corpus();
        let nothing = Corpus::default();
        let mut added: KeySet = seen.changes_since(&nothing).map(|(key, _)| key).collect();
        let is_reissued =
            |key: Key| key.post().is_some_and(|id| u64::from(id) > board.search.last_post_at_start);
        let removed = held.into_iter().filter(|key| is_reissued(*key) || !added.remove(*key));
        Self { removed: removed.collect(), added, seen }
    }

    /// Does nothing for a corpus that is not newer than the last.
    pub fn update(&mut self, corpus: &Arc<Corpus>) {
        if corpus.serial <= self.seen.serial {
            return;
        }
        for (key, is_added) in corpus.changes_since(&self.seen) {
            if is_added {
                self.added.insert(key);
            } else if !self.added.remove(key) {
                self.removed.insert(key);
            }
        }
        self.seen = corpus.clone();
    }

    /// Every removal, and the newest additions.
    pub fn take(&mut self, max_added: usize) -> Work {
        let added: KeySet = self.added.iter().rev().take(max_added).collect();
        for key in added.iter() {
            self.added.remove(key);
        }
        Work { removed: std::mem::take(&mut self.removed), added }
    }

    /// For a key that was taken, and whose text could not be read.
    pub fn put_back(&mut self, key: Key) {
        if self.seen.contains(key) {
            self.added.insert(key);
        }
    }

    /// What the backlog was last compared with.
    pub fn corpus(&self) -> &Arc<Corpus> {
        &self.seen
    }

    pub fn added(&self) -> &KeySet {
        &self.added
    }

    pub fn removed(&self) -> &KeySet {
        &self.removed
    }
}
