//! Ranking by meaning as well as by words, on a board whose settings name a model.

mod embedder;
mod setup;

use std::{
    cell::LazyCell,
    sync::{Arc, mpsc},
    time::Instant,
};

use anyhow::Context;
use arc_swap::ArcSwap;
use parking_lot::Mutex;
use prometheus_client::metrics::histogram::Histogram;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use tokio::task::spawn_blocking;

use super::{backlog::Backlog, corpus::Corpus, pool, words::Ranking};
use crate::{
    board::Board,
    embedding::{Model, Role},
    model::Result,
    search::{
        Candidate, Key, Question, Scope, TopGroups, Vector, Vectors,
        mix::{MIN_SIMILARITY, WordMatch, mix},
    },
};

/// How many hits each of the two rankings proposes, at least. More made no ranking better.
const DEPTH: usize = 50;

thread_local! {
    /// Each search thread has one thread that embeds its questions. In the searches' own pool, a
    /// multiplication that waited for its other half would start another search in the meantime.
    static QUERY_THREAD: LazyCell<Result<ThreadPool, ThreadPoolBuildError>> = const {
        LazyCell::new(|| {
            ThreadPoolBuilder::new()
                .num_threads(1)
                .thread_name(|_| "embed-query".into())
                .panic_handler(|_| tracing::error!("embedding a question panicked"))
                .build()
        })
    };
}

pub(super) struct Meaning {
    model: Arc<Model>,
    /// Replaced if a backup is restored under a running host.
    vectors: ArcSwap<Vectors>,
    /// The board's history when the vectors were opened, or `None` if they must be opened again.
    /// Whoever changes the vectors holds this lock, and takes it before `queue`.
    history: Mutex<Option<String>>,
    queue: Mutex<Queue>,
    query_seconds: Histogram,
}

struct Queue {
    backlog: Backlog,
    /// How many texts the embedder has taken from the backlog and not yet stored.
    taken: usize,
}

impl Queue {
    fn pending(&self) -> usize {
        self.backlog.added().len() + self.taken
    }
}

impl Meaning {
    /// How many texts are not embedded yet.
    pub fn pending(&self, corpus: &Arc<Corpus>) -> usize {
        let mut queue = self.queue.lock();
        queue.backlog.update(corpus);
        queue.pending()
    }

    /// Erases the vectors of removed texts, and returns the newest keys that have no vector.
    fn erase_and_take(&self, corpus: &Arc<Corpus>, most: usize) -> anyhow::Result<Vec<Key>> {
        let (mut history, mut queue) = (self.history.lock(), self.queue.lock());
        queue.backlog.update(corpus);
        let work = queue.backlog.take(most);
        queue.taken += work.added.len();
        drop(queue);
        // The backlog has forgotten this work, so after a failure only opening again can find it.
        self.vectors.load().remove(work.removed.iter()).inspect_err(|_| *history = None)?;
        Ok(work.added.iter().collect())
    }

    fn start_embedding(&self, question: &Question) -> anyhow::Result<mpsc::Receiver<Vector>> {
        let tokens = self.model.tokenize(question.text(), Role::Query)?;
        let (model, seconds) = (self.model.clone(), self.query_seconds.clone());
        let (sender, receiver) = mpsc::channel();
        let embed = move || {
            let started = Instant::now();
            let vector = Vector::quantize(&model.embed(&tokens));
            seconds.observe(started.elapsed().as_secs_f64());
            sender.send(vector).ok();
        };
        QUERY_THREAD.with(|thread| match &**thread {
            Ok(thread) => {
                thread.spawn(embed);
                Ok(receiver)
            }
            Err(error) => anyhow::bail!("cannot start a thread: {error}"),
        })
    }

    fn mix_in(
        &self,
        question: &Question,
        query: &Vector,
        scope: &dyn Scope,
        by_words: &[Candidate],
    ) -> anyhow::Result<Vec<Candidate>> {
        let vectors = self.vectors.load();
        let with_similarity = |&candidate: &Candidate| {
            let cosine = vectors.get(candidate.key)?.map(|vector| vector.cosine(query));
            anyhow::Ok(WordMatch {
                candidate,
                similarity: cosine.map(|it| self.model.similarity(it)),
            })
        };
        let by_words: Vec<_> = by_words.iter().map(with_similarity).collect::<Result<_, _>>()?;

        let mut by_meaning = TopGroups::new(DEPTH);
        // A text must hold a quoted phrase, so the words have found all that may be returned.
        if !question.has_phrases() {
            // For anything but a post, the quick test lets through what a filter rules out.
            let is_allowed = |key: Key| {
                scope.may_hold(key) && (key.post().is_some() || scope.group_of(key).is_some())
            };
            let nearest = vectors.nearest(query, is_allowed)?.into_iter();
            nearest
                .map(|(key, cosine)| (key, self.model.similarity(cosine)))
                .take_while(|(_, similarity)| *similarity >= MIN_SIMILARITY)
                .for_each(|(key, similarity)| by_meaning.offer(key, similarity, scope));
        }
        Ok(mix(question.text(), &by_words, &by_meaning.into_sorted()))
    }
}

impl Board {
    /// Erases now the vectors of what is removed by now. A failure is left to the background job.
    pub(in crate::board) async fn erase_vectors(self: &Arc<Self>) {
        let Some(meaning) = self.search.meaning.get().cloned() else { return };
        let board = self.clone();
        let erased = spawn_blocking(move || meaning.erase_and_take(&board.corpus(), 0)).await;
        if let Ok(Err(error)) = erased {
            tracing::warn!("cannot erase search vectors: {error:#}");
        }
    }

    /// The words are searched while the question is being embedded.
    pub(super) fn rank_with_meaning(
        &self,
        meaning: &Meaning,
        corpus: &Arc<Corpus>,
        question: &Question,
        scope: &dyn Scope,
        limit: usize,
    ) -> Result<Ranking> {
        let query = meaning.start_embedding(question);
        let by_words = self.rank_by_words(corpus, question, scope, limit.max(DEPTH))?;
        let query = query.and_then(|query| query.recv().context("the question was not embedded"));
        match query.and_then(|query| meaning.mix_in(question, &query, scope, &by_words.candidates))
        {
            Ok(candidates) => Ok(Ranking { candidates, ..by_words }),
            Err(error) => {
                tracing::error!("a search by meaning failed: {error:#}");
                Err(pool::failed())
            }
        }
    }
}
