//! The one ordered path by which anything is written.
//!
//! The committer takes whatever is waiting, decides each command against the state and the commands
//! before it, writes them all in one synced transaction, updates the view, and only then answers.

pub(super) mod batch;
pub(super) mod idempotency;
pub(super) mod log;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{FutureExt, future::BoxFuture};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use tokio::sync::{Mutex, MutexGuard, mpsc, oneshot};

use super::{Batch, Board, LogEntry, replication::backoff::Backoff, unreadable};
use crate::{
    model::{Code, Error, Result},
    store::{Commit, CommitError, CommitRow},
};

/// About a fifth of a second of writes at full speed. Past it, a 503 serves better than a wait.
const QUEUE_LENGTH: usize = 4096;
/// Larger transactions gain little, and must fit the store's write buffer.
const MAX_BATCH_COMMANDS: usize = 512;
const MAX_BATCH_BYTES: usize = 1 << 20;
/// How often to decide a batch again after another host got there first. Hosts back off, so
/// only a fault loses this many races in a row.
const MAX_CONFLICTS: u32 = 200;
/// How often to send a commit whose outcome is unknown.
const MAX_SENDS: u32 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// A write. It may be decided more than once, so it changes nothing but the batch.
pub trait Command: Send + Sync + 'static {
    type Output: Send;

    fn decide(&self, batch: &mut Batch) -> impl Future<Output = Result<Self::Output>> + Send;
}

trait Job: Send {
    fn decide<'a>(&'a mut self, batch: &'a mut Batch) -> BoxFuture<'a, ()>;

    fn answer(self: Box<Self>, commit: Result<()>);
}

struct Queued<C: Command> {
    command: C,
    decision: Option<Result<C::Output>>,
    reply: oneshot::Sender<Result<C::Output>>,
}

impl<C: Command> Job for Queued<C> {
    fn decide<'a>(&'a mut self, batch: &'a mut Batch) -> BoxFuture<'a, ()> {
        async {
            let decision = self.command.decide(batch).await;
            batch.settle(decision.is_ok());
            self.decision = Some(decision);
        }
        .boxed()
    }

    fn answer(self: Box<Self>, commit: Result<()>) {
        if let Some(decision) = self.decision {
            // The caller may have gone; its write stands all the same.
            self.reply.send(commit.and(decision)).ok();
        }
    }
}

/// The queue of commands, and the lock under which the view changes.
pub(super) struct Committer {
    queue: mpsc::Sender<Box<dyn Job>>,
    lock: Mutex<()>,
}

/// Held from deciding a batch until it is applied, and by whoever else changes the view. A function
/// that needs it takes it as an argument.
pub(super) struct CommitLock<'a> {
    _guard: MutexGuard<'a, ()>,
}

/// The receiving end of a [`Committer`]'s queue.
pub(super) struct CommitQueue(mpsc::Receiver<Box<dyn Job>>);

impl Committer {
    pub fn new() -> (Self, CommitQueue) {
        let (queue, receiver) = mpsc::channel(QUEUE_LENGTH);
        (Self { queue, lock: Mutex::default() }, CommitQueue(receiver))
    }

    pub async fn lock(&self) -> CommitLock<'_> {
        CommitLock { _guard: self.lock.lock().await }
    }

    fn enqueue<C: Command>(&self, command: C) -> impl Future<Output = Result<C::Output>> + use<C> {
        let (reply, answer) = oneshot::channel();
        let queued =
            self.queue.try_send(Box::new(Queued { command, decision: None, reply })).is_ok();
        async move {
            if !queued {
                return Err(Code::Unavailable.because(
                    "The board cannot take writes just now. Nothing was stored; try again.",
                ));
            }
            answer.await.unwrap_or_else(|_| Err(outcome_unknown()))
        }
    }
}

impl Board {
    pub async fn submit<C: Command>(&self, command: C) -> Result<C::Output> {
        self.enqueue(command).await
    }

    /// Queues the command now. Dropping the future does not cancel it.
    pub fn enqueue<C: Command>(
        &self,
        command: C,
    ) -> impl Future<Output = Result<C::Output>> + use<C> {
        self.committer.enqueue(command)
    }
}

fn outcome_unknown() -> Error {
    let message = "The store did not confirm this write, so it may or may not exist. \
        Repeat it with the same Idempotency-Key, or check before you repeat it.";
    Code::OutcomeUnknown.because(message).retry_in(5)
}

/// Commits batches until the board stops and the queue is empty.
pub(super) async fn run(board: Arc<Board>, CommitQueue(mut queue): CommitQueue) {
    let histogram = |name, help, start| {
        board.metrics.add(name, help, Histogram::new(exponential_buckets(start, 2.0, 12)))
    };
    let sizes = histogram("commit_commands", "Commands in each batch", 1.0);
    let times = histogram("commit_seconds", "Time to decide, write and apply each batch", 0.000_25);
    let (mut jobs, mut backoff) = (Vec::new(), board.store.is_shared().then(Backoff::default));
    loop {
        let first = tokio::select! {
            biased;
            first = queue.recv() => first,
            () = board.stopping.cancelled() => {
                queue.close();
                queue.recv().await
            }
        };
        let Some(first) = first else { return };
        jobs.push(first);
        if let Some(backoff) = &mut backoff {
            backoff.wait().await;
        }
        let start = Instant::now();
        let outcome = commit_batch(&board, &mut jobs, &mut queue, &mut backoff).await;
        sizes.observe(jobs.len() as f64);
        times.observe(start.elapsed().as_secs_f64());
        jobs.drain(..).for_each(|job| job.answer(outcome.clone()));
    }
}

async fn commit_batch(
    board: &Arc<Board>,
    jobs: &mut Vec<Box<dyn Job>>,
    queue: &mut mpsc::Receiver<Box<dyn Job>>,
    backoff: &mut Option<Backoff>,
) -> Result<()> {
    let lock = board.committer.lock().await;
    for _ in 0..MAX_CONFLICTS {
        let start = Instant::now();
        let mut batch = Batch::new(board);
        for job in jobs.iter_mut() {
            job.decide(&mut batch).await;
        }
        while jobs.len() < MAX_BATCH_COMMANDS && batch.weight() < MAX_BATCH_BYTES {
            let Ok(mut job) = queue.try_recv() else { break };
            job.decide(&mut batch).await;
            jobs.push(job);
        }
        let written = match batch.seal().await {
            Ok(Some(commit)) => write(board, &lock, commit).await,
            Ok(None) => {
                if let Some(backoff) = backoff {
                    backoff.refused_all();
                }
                return Ok(());
            }
            Err(error) => Err(error),
        };
        if let Ok(true) = written {
            if let Some(backoff) = backoff {
                backoff.committed(board.last_commit(), start.elapsed());
            }
            return Ok(());
        }
        batch.abort();
        written?;
        board.read_winning_commit(&lock).await.map_err(unreadable)?;
    }
    Err(Code::Unavailable
        .because("The store is busy with other writes. Nothing was stored; try again."))
}

/// False if another commit took this one's number.
async fn write(board: &Board, lock: &CommitLock<'_>, commit: Commit) -> Result<bool> {
    for attempt in 0..MAX_SENDS {
        // After a failed sync the commit reads as absent, yet can appear after a crash. Only
        // sending it again settles the matter.
        let is_ours = match board.store.commit(&commit).await {
            Ok(()) => true,
            Err(CommitError::Moved) if attempt == 0 => false,
            Err(CommitError::Unsent(cause)) if attempt == 0 => {
                let message = format!("{cause} Nothing was stored; try again shortly.");
                return Err(Code::Unavailable.because(message).retry_in(2));
            }
            Err(CommitError::Moved) => match board.store.get::<CommitRow>(commit.head.number).await
            {
                Ok(Some(winner)) => winner.nonce == commit.nonce,
                _ => continue,
            },
            Err(error) => {
                tracing::error!(%error, commit = commit.head.number, "the store did not confirm a commit");
                tokio::time::sleep(RETRY_PAUSE).await;
                continue;
            }
        };
        if is_ours {
            let Commit { head, at, changes, events, .. } = commit;
            board.budgets.confirm(changes.iter().filter_map(|change| change.row.as_ref()));
            board.apply(lock, &head, &changes, [LogEntry { number: head.number, at, events }]);
        }
        return Ok(is_ours);
    }
    Err(outcome_unknown())
}
