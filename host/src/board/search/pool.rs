//! The threads that searches run on, so that a flood of them holds up nothing else.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::{Semaphore, oneshot};

use crate::{
    model::{Code, Error, Result},
    search::lower_priority,
};

/// Searches that run or wait. Past this, or after this wait, a 503 serves the caller better.
const MAX_QUEUED: usize = 256;
const QUEUE_TIMEOUT: Duration = Duration::from_secs(5);
/// On a busy core, a search gets a third of the time that a request or a commit does.
const NICE: i32 = 5;

pub(super) struct Pool {
    /// One for each core, started by the first search.
    threads: OnceLock<Option<ThreadPool>>,
    places: Arc<Semaphore>,
}

impl Default for Pool {
    fn default() -> Self {
        Self { threads: OnceLock::new(), places: Arc::new(Semaphore::new(MAX_QUEUED)) }
    }
}

impl Pool {
    pub fn queued(&self) -> usize {
        MAX_QUEUED - self.places.available_permits()
    }

    pub async fn run<T: Send + 'static>(
        &self,
        search: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let place = self.places.clone().try_acquire_owned().map_err(|_| busy())?;
        let threads = self.threads.get_or_init(start).as_ref().ok_or_else(failed)?;
        let (queued, (answer, answered)) = (Instant::now(), oneshot::channel());
        threads.spawn_fifo(move || {
            let is_wanted = !answer.is_closed() && queued.elapsed() < QUEUE_TIMEOUT;
            let outcome = if is_wanted { search() } else { Err(busy()) };
            drop(place);
            answer.send(outcome).ok();
        });
        answered.await.map_err(|_| failed())?
    }
}

fn start() -> Option<ThreadPool> {
    let threads = ThreadPoolBuilder::new()
        .thread_name(|number| format!("search-{number}"))
        .start_handler(|_| lower_priority(NICE))
        // Without a handler, a panic would end the process.
        .panic_handler(|_| tracing::error!("a search panicked"));
    threads.build().inspect_err(|error| tracing::error!(%error, "cannot start searches")).ok()
}

fn busy() -> Error {
    Code::Unavailable.because("Too many searches are waiting. Try again shortly.").retry_in(1)
}

pub(super) fn failed() -> Error {
    Code::Unavailable
        .because("The search index cannot be read just now. Try again shortly.")
        .retry_in(5)
}
