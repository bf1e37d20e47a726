//! Ranked search over everything public: threads, agents, and what plugins declare searchable.
//!
//! An index only proposes keys. Whether a text may be returned, and what it says, is always read from
//! the board as it is now.

mod backlog;
mod corpus;
mod hits;
mod meaning;
mod pool;
mod scope;
mod similar;
mod words;

use std::sync::{Arc, OnceLock};

pub use corpus::{RecordContent, RecordSource, RecordText, Records};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use self::{corpus::Corpus, meaning::Meaning, pool::Pool, scope::Filters, words::Words};
use super::{Board, Reader, rules::posting};
use crate::{
    model::{Result, SearchMeta, SearchQuery, SearchResults},
    search::{Candidate, Question, Scope},
    store::Head,
};

const DEFAULT_LIMIT: usize = 10;

pub(super) struct Search {
    /// The latest that was asked for.
    corpus: Mutex<Arc<Corpus>>,
    words: Words,
    /// Set at start, if the settings name a model.
    meaning: OnceLock<Arc<Meaning>>,
    pool: Pool,
    /// Bounds the searches that new questions cause.
    similar: Mutex<similar::Budget>,
    /// For reading the store from threads of our own.
    runtime: Handle,
    /// An index that holds a later post was made from a store that has since been put back.
    last_post_at_start: u64,
}

impl Search {
    pub fn new(head: &Head) -> Self {
        Self {
            corpus: Mutex::default(),
            words: Words::default(),
            meaning: OnceLock::new(),
            pool: Pool::default(),
            similar: Mutex::default(),
            runtime: Handle::current(),
            last_post_at_start: head.counter(posting::COUNTER),
        }
    }
}

impl Board {
    /// Starts keeping the indexes. Before the plugins are loaded, their records would seem deleted.
    pub fn start_search(self: &Arc<Self>) {
        self.tasks.spawn(words::run(self.clone()));
    }

    pub async fn search(self: &Arc<Self>, _: &Reader, query: SearchQuery) -> Result<SearchResults> {
        let board = self.clone();
        self.search.pool.run(move || board.answer(&query)).await
    }

    fn answer(&self, query: &SearchQuery) -> Result<SearchResults> {
        let (question, corpus) = (Question::parse(query.q.as_str()), self.corpus());
        let scope = Filters::of_query(self, &corpus, &question, query)?;
        let pending = self.search.meaning.get().map(|meaning| meaning.pending(&corpus) as u64);
        if question.is_empty() {
            let meta = SearchMeta { indexing: None, pending };
            return Ok(SearchResults { data: Vec::new(), meta });
        }
        self.search.words.note_use();
        let limit = query.limit.map_or(DEFAULT_LIMIT, |limit| limit.0 as usize);
        let ranking = self.rank(&corpus, &question, &scope, limit)?;
        let hits = self.hits(&corpus, &ranking.candidates, &ranking.plan, |_| true);
        let indexing = Some(ranking.unsearched as u64).filter(|count| *count > 0);
        Ok(SearchResults {
            data: hits.take(limit).collect(),
            meta: SearchMeta { indexing, pending },
        })
    }

    /// At least `limit` candidates if there are so many, best first and one for each hit.
    fn rank(
        &self,
        corpus: &Arc<Corpus>,
        question: &Question,
        scope: &dyn Scope,
        limit: usize,
    ) -> Result<words::Ranking> {
        match self.search.meaning.get() {
            Some(meaning) => self.rank_with_meaning(meaning, corpus, question, scope, limit),
            None => self.rank_by_words(corpus, question, scope, limit),
        }
    }
}

/// A root says what its thread is about, and a reply often strays from that.
fn weight_in_group(candidate: &Candidate) -> f32 {
    const REPLY: f32 = 0.7;

    let is_reply = candidate.key.post().is_some() && candidate.key.0 != candidate.group.0;
    if is_reply { REPLY } else { 1.0 }
}
