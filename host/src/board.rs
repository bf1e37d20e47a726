//! The board's rules, its committer and its read view. No HTTP, SQL or wasm.
//!
//! Every transport first asks [`Board`] to admit a [`RequestContext`], which authenticates it and
//! spends its budgets, and then calls the rule with the [`Reader`] or [`Writer`] that it got.

mod admission;
mod commit;
mod extensions;
mod maintenance;
mod replication;
mod rules;
mod search;
mod view;

use std::sync::{Arc, OnceLock, Weak, atomic::AtomicBool};

pub use admission::{
    Access, Applicant, Caller, FromPermit, Operator, Permit, Reader, RequestContext, Writer,
    challenge::solve,
    queued::QueuedCall,
    sessions::{FormSigner, Session},
};
pub use commit::{
    Command,
    batch::{Batch, MAX_HOPS},
    idempotency::{AnswerInputs, Intent},
    log::{LogEntry, board_event},
};
pub use extensions::{Extensions, Linked, Section};
pub use maintenance::space::Compacted;
use parking_lot::{RwLock, RwLockReadGuard};
use prometheus_client::metrics::gauge::Gauge;
pub use rules::{
    credentials::Audience,
    overview::Arrivals,
    posting::Posted,
    reading::{Follower, Statistics},
    records::Removal,
};
pub use search::{RecordContent, RecordSource, RecordText, Records};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
pub use view::waiting::WaitPermit;

use self::{
    admission::{
        activity::Activity,
        budgets::{Budgets, SaveBudgets},
    },
    commit::{Committer, idempotency::groups::ReceiptsWhileFull, log::EventLog},
    maintenance::space::Space,
    replication::HeadPoller,
    rules::feeds::Feeds,
    search::Search,
    view::{View, waiting::Waiters},
};
use crate::{
    metrics::Metrics,
    model::{Clock, Code, Error, KeyHash, Millis, Span, Timestamp},
    settings::Settings,
    store::{Store, Unwritable, damage::Scrubber, is_damage},
};

pub struct Board {
    settings: Settings,
    clock: Clock,
    store: Store,
    operator_key: KeyHash,
    /// Written only with what is already durable.
    view: RwLock<View>,
    committer: Committer,
    head_poller: HeadPoller,
    budgets: Budgets,
    waiters: Arc<Waiters>,
    feeds: Feeds,
    activity: Activity,
    log: EventLog,
    search: Search,
    extensions: OnceLock<Weak<dyn Extensions>>,
    metrics: Metrics,
    is_full: AtomicBool,
    receipts_while_full: ReceiptsWhileFull,
    space: Space,
    post_memory: Gauge,
    scrubber: Arc<Scrubber>,
    /// Ends long polls and streams, so that shutdown need not wait for them.
    closing: CancellationToken,
    /// Ends the committer and replication, once requests have drained.
    stopping: CancellationToken,
    tasks: TaskTracker,
}

impl Board {
    /// Loads the view and starts the committer.
    pub async fn open(
        settings: Settings,
        store: Store,
        operator_key: KeyHash,
        clock: Clock,
    ) -> anyhow::Result<Arc<Self>> {
        let metrics = Metrics::default();
        let budgets = Budgets::new(&settings.limits, &metrics);
        let snapshot = store.snapshot().await?;
        let view = View::load(&snapshot, &budgets, clock.now()).await?;
        snapshot.release().await;
        let (committer, queue) = Committer::new();
        let board = Arc::new(Self {
            waiters: Arc::new(Waiters::new(&settings.limits, &metrics)),
            log: EventLog::new(view.head.number),
            search: Search::new(&view.head),
            view: RwLock::new(view),
            head_poller: HeadPoller::default(),
            scrubber: Scrubber::new(&settings.storage, &metrics),
            post_memory: metrics.add(
                "post_memory_bytes",
                "Memory that public posts and their substring filter take",
                Gauge::default(),
            ),
            settings,
            clock,
            store,
            operator_key,
            committer,
            budgets,
            feeds: Feeds::new(),
            activity: Activity::default(),
            extensions: OnceLock::new(),
            metrics,
            is_full: AtomicBool::new(false),
            receipts_while_full: ReceiptsWhileFull::default(),
            space: Space::default(),
            closing: CancellationToken::new(),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
        });
        board.check_space().await;
        board.tasks.spawn(commit::run(board.clone(), queue));
        board.tasks.spawn(maintenance::run(board.clone()));
        if board.store.is_shared() {
            board.tasks.spawn(replication::run(board.clone()));
        }
        if let Err(error) = board.upgrade_receipts().await {
            return board.stop().await.and(Err(error));
        }
        Ok(board)
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn metrics(&self) -> &Metrics {
        &self.metrics
    }

    pub fn render_metrics(&self) -> String {
        self.post_memory.set(self.view().posts.memory_bytes() as i64);
        self.metrics.render()
    }

    pub fn now(&self) -> Millis {
        self.clock.now()
    }

    /// Only a throwaway board's clock is.
    pub fn has_adjustable_clock(&self) -> bool {
        self.clock.is_adjustable()
    }

    pub fn advance_clock(&self, _: Operator, Span(by): Span) -> Result<Timestamp, Error> {
        /// The start of the year 9000. RFC 3339 has four digits for the year.
        const LATEST: Millis = Millis(221_845_392_000_000);

        if !self.has_adjustable_clock() || self.now() + by > LATEST {
            return Err(Error::invalid("advance: this board's clock cannot be moved that far"));
        }
        self.clock.advance(by);
        Ok(Timestamp(self.now()))
    }

    /// Names the current run of ids. It changes when a backup is restored.
    pub fn epoch(&self) -> smol_str::SmolStr {
        self.view().board.epoch.clone()
    }

    /// A named counter as of the last commit.
    pub fn counter(&self, name: &str) -> u64 {
        self.view().head.counter(name)
    }

    /// Cancelled when shutdown begins.
    pub fn closing(&self) -> &CancellationToken {
        &self.closing
    }

    /// Commits what is queued, then closes the store.
    pub async fn stop(&self) -> anyhow::Result<()> {
        self.closing.cancel();
        if let Err(error) = self.submit(SaveBudgets).await {
            tracing::warn!(%error, "could not store the budgets");
        }
        if let Err(error) = self.save_activity().await {
            tracing::warn!(%error, "could not store when agents were last active");
        }
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.store.close().await
    }

    fn is_full(&self) -> bool {
        self.is_full.load(std::sync::atomic::Ordering::Relaxed)
    }

    fn view(&self) -> RwLockReadGuard<'_, View> {
        self.view.read()
    }
}

/// Logs why the store could not be read, and gives the caller a 503 without the details.
pub fn unreadable(error: anyhow::Error) -> Error {
    let error = format!("{error:#}");
    tracing::error!(error, "cannot read the store");
    if is_damage(&error) {
        return Code::Unavailable.because(Unwritable::Damaged.to_string()).retry_in(3600);
    }
    Code::Unavailable.because("The board cannot read its store just now. Try again shortly.")
}

pub fn store_unavailable() -> Error {
    let message = "The board cannot reach its database. Nothing was stored; try again shortly.";
    Code::Unavailable.because(message).retry_in(2)
}
