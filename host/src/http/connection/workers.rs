//! A thread for each core, which serves its own connections from start to end.
//!
//! The threads of a shared runtime take turns at one poller and hand requests to one another, and
//! for a request of some twenty microseconds those wake-ups cost more than the balance gains.

use std::{
    future::poll_fn,
    io,
    num::NonZero,
    sync::{Arc, mpsc},
    task::Poll,
    thread,
};

use futures_util::FutureExt;
use tokio::{
    runtime::{Builder, Handle},
    sync::oneshot,
    task::JoinSet,
};

use crate::store::THREAD_STACK;

/// The threads end when this is dropped.
pub struct Workers(Vec<Worker>);

struct Worker {
    runtime: Handle,
    /// Each of its connections holds a clone.
    load: Arc<()>,
    _stop: oneshot::Sender<()>,
}

impl Workers {
    pub fn start() -> io::Result<Self> {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        (0..cores).map(|_| Worker::start()).collect::<Result<_, _>>().map(Self)
    }

    /// Runs the connection on the thread that has the fewest.
    pub fn assign(&self, connections: &mut JoinSet<()>, connection: impl Future + Send + 'static) {
        let idlest = self.0.iter().min_by_key(|worker| Arc::strong_count(&worker.load));
        let Worker { runtime, load, .. } = idlest.expect("there is at least one core");
        let load = load.clone();
        connections.spawn_on(connection.map(move |_| drop(load)), runtime);
    }
}

impl Worker {
    fn start() -> io::Result<Self> {
        let ((built, runtime), (stop, stopped)) = (mpsc::channel(), oneshot::channel());
        // A runtime may not be dropped in another's task, so it never leaves its thread.
        let serve = move || match Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                #[cfg(target_os = "linux")]
                stop_preempting();
                built.send(Ok(runtime.handle().clone())).ok();
                runtime.block_on(stopped).ok();
            }
            Err(error) => drop(built.send(Err(error))),
        };
        thread::Builder::new().name("http".into()).stack_size(THREAD_STACK).spawn(serve)?;
        let runtime = runtime.recv().map_err(io::Error::other)??;
        Ok(Self { runtime, load: Arc::default(), _stop: stop })
    }
}

/// Lets the thread's other ready connections take their turn first. Between the stages of a request,
/// it makes a busy thread read all its requests, then answer them all, then write them all. Each
/// stage's code then stays in the processor's caches, which saves a plugin call a third of its time.
/// Tokio's own yield would also poll the sockets, at a system call for each stage.
pub async fn yield_to_other_connections() {
    let mut has_waited = false;
    let wait = poll_fn(|context| {
        if std::mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    });
    wait.await
}

/// By default a thread that a request wakes takes its core at once from whoever sent it, such as a
/// proxy on this machine, and the two then switch for each request. Under the batch policy it waits
/// for the sender's turn to end, and finds several. Its share of the processor stays the same.
#[cfg(target_os = "linux")]
fn stop_preempting() {
    use thread_priority::{
        NormalThreadSchedulePolicy::{Batch, Other},
        ThreadPriority,
        ThreadSchedulePolicy::Normal,
        set_thread_priority_and_policy, thread_native_id, thread_schedule_policy,
    };

    // An operator's own choice of policy or niceness stands.
    if thread_schedule_policy() == Ok(Normal(Other))
        && rustix::process::getpriority_process(None) == Ok(0)
    {
        let nice = ThreadPriority::Os(Default::default());
        // A sandbox may forbid it, which costs only speed.
        set_thread_priority_and_policy(thread_native_id(), nice, Normal(Batch)).ok();
    }
}
