//! The one ordered path by which anything is written.
//!
//! The committer takes whatever is waiting, decides each command against the state and the commands
//! before it, writes them all in one synced transaction, updates the view, and only then answers.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{FutureExt, future::BoxFuture};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use tokio::sync::{mpsc, oneshot};

use super::{Batch, Board, LogEntry, turns::Turns, unreadable};
use crate::{
    model::{Code, Error, Result},
    store::{Commit, CommitError, CommitRow},
};

/// About a fifth of a second of writes at full speed. Past it, a 503 serves better than a wait.
pub(super) const QUEUE_LENGTH: usize = 4096;
/// Larger transactions gain little, and must fit the store's write buffer.
const BATCH_COMMANDS: usize = 512;
const BATCH_WEIGHT: usize = 1 << 20;
/// How often to decide a batch again after another host got there first. Hosts take turns, so
/// only a fault loses this many races in a row.
const RACES: u32 = 200;
/// How often to send a commit whose outcome is unknown.
const ATTEMPTS: u32 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// A write. It may be decided more than once, so it changes nothing but the batch.
pub trait Command: Send + Sync + 'static {
    type Output: Send;

    fn decide(&self, batch: &mut Batch) -> impl Future<Output = Result<Self::Output>> + Send;
}

pub(super) trait Job: Send {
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

impl Board {
    pub async fn submit<C: Command>(&self, command: C) -> Result<C::Output> {
        self.enqueue(command).await
    }

    /// Queues the command now. Dropping the future does not cancel it.
    pub fn enqueue<C: Command>(
        &self,
        command: C,
    ) -> impl Future<Output = Result<C::Output>> + use<C> {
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

fn outcome_unknown() -> Error {
    let message = "The store did not confirm this write, so it may or may not exist. \
        Repeat it with the same Idempotency-Key, or check before you repeat it.";
    Code::OutcomeUnknown.because(message).retry_in(5)
}

pub(super) async fn run(board: Arc<Board>, mut queue: mpsc::Receiver<Box<dyn Job>>) {
    let histogram = |name, help, start| {
        board.metrics.add(name, help, Histogram::new(exponential_buckets(start, 2.0, 12)))
    };
    let sizes = histogram("commit_commands", "Commands in each batch", 1.0);
    let times = histogram("commit_seconds", "Time to decide, write and apply each batch", 0.000_25);
    let (mut jobs, mut turns) = (Vec::new(), board.store.is_shared().then(Turns::default));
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
        if let Some(turns) = &mut turns {
            turns.wait().await;
        }
        let start = Instant::now();
        let outcome = commit_batch(&board, &mut jobs, &mut queue, &mut turns).await;
        sizes.observe(jobs.len() as f64);
        times.observe(start.elapsed().as_secs_f64());
        jobs.drain(..).for_each(|job| job.answer(outcome.clone()));
    }
}

async fn commit_batch(
    board: &Arc<Board>,
    jobs: &mut Vec<Box<dyn Job>>,
    queue: &mut mpsc::Receiver<Box<dyn Job>>,
    turns: &mut Option<Turns>,
) -> Result<()> {
    let _pen = board.pen.lock().await;
    for _ in 0..RACES {
        let start = Instant::now();
        let mut batch = Batch::new(board);
        for job in jobs.iter_mut() {
            job.decide(&mut batch).await;
        }
        while jobs.len() < BATCH_COMMANDS && batch.weight() < BATCH_WEIGHT {
            let Ok(mut job) = queue.try_recv() else { break };
            job.decide(&mut batch).await;
            jobs.push(job);
        }
        let written = match batch.seal().await {
            Ok(Some(commit)) => write(board, commit).await,
            Ok(None) => {
                turns.iter_mut().for_each(Turns::refused_all);
                return Ok(());
            }
            Err(error) => Err(error),
        };
        if let Ok(true) = written {
            if let Some(turns) = turns {
                turns.committed(board.last_commit(), start.elapsed());
            }
            return Ok(());
        }
        batch.abort();
        written?;
        board.catch_up().await.map_err(unreadable)?;
    }
    Err(Code::Unavailable
        .because("The store is busy with other writes. Nothing was stored; try again."))
}

/// False if another commit took this one's number.
async fn write(board: &Board, commit: Commit) -> Result<bool> {
    for attempt in 0..ATTEMPTS {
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
            board.apply(&head, &changes, [LogEntry { number: head.number, at, events }]);
        }
        return Ok(is_ours);
    }
    Err(outcome_unknown())
}
