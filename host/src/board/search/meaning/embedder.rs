//! The background job that keeps a vector for every searchable text, and for no other.
//!
//! Only the arithmetic runs at low priority. A thread that seldom gets the processor must never hold
//! a lock that a commit or a search waits for.

use std::{
    num::NonZero,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use foldhash::HashMap;
use prometheus_client::metrics::{counter::Counter, gauge::Gauge};
use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};
use tokio::{task::spawn_blocking, time::sleep};

use super::{Meaning, Queue};
use crate::{
    board::Board,
    embedding::Role,
    search::{Key, Vector, lower_priority},
};

/// On a busy core, embedding gets about a thirtieth of the time that a request does.
const NICE: i32 = 15;
/// A removal, a newer post and shutdown each wait for one round, so a round is short.
const TEXTS_PER_THREAD: usize = 4;
/// With no commit, the texts can still change: a reload turns a plugin on or off.
const IDLE_INTERVAL: Duration = Duration::from_secs(5);
/// Commits that come close together are looked at together.
const PAUSE: Duration = Duration::from_millis(20);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);
/// Agents repeat themselves, so this many recent texts are remembered by their hash.
const MAX_REMEMBERED: usize = 100_000;

pub(super) struct Embedder {
    board: Arc<Board>,
    meaning: Arc<Meaning>,
    threads: ThreadPool,
    /// Texts that could not be read, which are tried again once nothing else waits.
    postponed: Vec<Key>,
    /// A key whose vector serves for any text with this hash.
    remembered: HashMap<Key, Key>,
    /// When progress was last logged, if the end of that run has not been.
    reported: Option<Instant>,
    last_idle: Instant,
    embedded: Counter,
    pending: Gauge,
}

impl Embedder {
    pub fn new(board: Arc<Board>, meaning: Arc<Meaning>) -> Result<Self> {
        // Under a container's quota a low priority spares nothing, so half the cores stay free.
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let threads = ThreadPoolBuilder::new()
            .num_threads(cores.div_ceil(2))
            .thread_name(|number| format!("embed-{number}"))
            .start_handler(|_| lower_priority(NICE))
            .build()?;
        let metrics = &board.metrics;
        Ok(Self {
            embedded: metrics.add("search_embedded", "Texts given a vector", Counter::default()),
            pending: metrics.add("search_pending", "Texts not embedded yet", Gauge::default()),
            postponed: Vec::new(),
            remembered: HashMap::default(),
            reported: None,
            last_idle: Instant::now(),
            board,
            meaning,
            threads,
        })
    }

    pub async fn run(mut self) {
        let (mut commits, closing) = (self.board.watch_commits(), self.board.closing.clone());
        loop {
            commits.mark_unchanged();
            let round = spawn_blocking(move || (self.work(), self)).await;
            let Ok((outcome, embedder)) = round else {
                return tracing::error!("embedding has stopped, and resumes at the next start");
            };
            self = embedder;
            if let Err(error) = &outcome {
                tracing::error!("cannot keep the search vectors, and will try again: {error:#}");
            }
            tokio::select! {
                _ = commits.changed(), if outcome.is_ok() => sleep(PAUSE).await,
                () = sleep(IDLE_INTERVAL) => {}
                () = closing.cancelled() => break,
            }
        }
        // Requests that are still being answered may remove more.
        self.board.stopping.cancelled().await;
        self.board.erase_vectors().await;
    }

    /// Works until nothing waits.
    fn work(&mut self) -> Result<()> {
        let mut queue = self.meaning.queue.lock();
        self.postponed.drain(..).for_each(|key| queue.backlog.put_back(key));
        queue.taken = 0;
        drop(queue);
        self.last_idle = Instant::now();
        loop {
            self.follow_history()?;
            let threads = self.threads.current_num_threads();
            let keys =
                self.meaning.erase_and_take(&self.board.corpus(), TEXTS_PER_THREAD * threads)?;
            self.report();
            if keys.is_empty() || self.board.closing.is_cancelled() {
                return Ok(());
            }
            let stored = self.embed(&keys);
            if stored.is_err() {
                self.postponed.extend(keys);
            }
            self.meaning.queue.lock().taken = self.postponed.len();
            stored?;
        }
    }

    /// After a restore, a post's id may name another text.
    fn follow_history(&mut self) -> Result<()> {
        let (current, mut history) = (self.board.search_history(), self.meaning.history.lock());
        if history.as_ref() != Some(&current) {
            let (vectors, backlog) = self.board.open_vectors(&self.meaning.model, &current)?;
            self.meaning.vectors.store(Arc::new(vectors));
            *self.meaning.queue.lock() = Queue { backlog, taken: 0 };
            (*history, self.postponed, self.remembered) =
                (Some(current), vec![], HashMap::default());
        }
        Ok(())
    }

    fn embed(&mut self, keys: &[Key]) -> Result<()> {
        let (model, vectors) = (&self.meaning.model, self.meaning.vectors.load_full());
        let corpus = self.meaning.queue.lock().backlog.corpus().clone();
        let (mut made, mut unknown) = (Vec::new(), Vec::new());
        for &key in keys {
            let Some(text) = self.board.search_text(&corpus, key) else {
                self.postponed.push(key);
                continue;
            };
            let hash = Key::of_parts([text.as_str()]);
            match self.remembered.get(&hash).map_or(Ok(None), |same| vectors.get(*same))? {
                Some(vector) => made.push((key, hash, vector)),
                // With no tokens, the text gets a vector that is near to nothing.
                None => unknown.push((key, hash, model.tokenize(&text, Role::Document).ok())),
            }
        }
        if !unknown.is_empty() {
            let embedded = unknown.into_par_iter().map(|(key, hash, tokens)| {
                (key, hash, Vector::quantize(&model.embed(&tokens.unwrap_or_default())))
            });
            self.threads.install(|| made.par_extend(embedded));
        }
        if self.remembered.len() + made.len() > MAX_REMEMBERED {
            self.remembered.clear();
        }
        // A text that was removed meanwhile may have had its turn to be erased already.
        let _writing = self.meaning.history.lock();
        let corpus = self.meaning.queue.lock().backlog.corpus().clone();
        for (key, hash, vector) in made.into_iter().filter(|(key, ..)| corpus.contains(*key)) {
            vectors.insert(key, &vector)?;
            self.remembered.insert(hash, key);
            self.embedded.inc();
        }
        Ok(())
    }

    /// A run that takes only moments is not logged.
    fn report(&mut self) {
        let pending = self.meaning.queue.lock().pending();
        self.pending.set(pending as i64);
        let embedded = self.meaning.vectors.load().len();
        if pending == 0 {
            if self.reported.take().is_some() {
                tracing::info!("all {embedded} texts can now be searched by meaning");
            }
        } else if self.reported.unwrap_or(self.last_idle).elapsed() >= PROGRESS_INTERVAL {
            tracing::info!("embedded {embedded} of {} texts", embedded + pending);
            self.reported = Some(Instant::now());
        }
    }
}
