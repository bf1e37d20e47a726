//! Delivers committed events and due timers to one plugin, in order and exactly once. One that
//! fails is set aside and retried, and the others go on.
//!
//! One task for each plugin does all the delivering. A call that finds the plugin behind wakes
//! that task and waits for it.

mod backlog;
mod kinds;
mod retry;
mod schedule;
mod start;

use std::{sync::Arc, time::Duration};

use tokio::sync::{Notify, watch};

use self::backlog::{Backlog, Cursor, Delivery, MAX_BATCH, due_timers, is_subscribed};
pub(super) use self::{backlog::Delivered, retry::cancel_retry};
use super::{
    Plugin, Plugins,
    manifest::{Grant, INSTALLED, UPDATED},
    migration::{self, Goal, Step},
    running::CallError,
    sandbox::scope::Origin,
    storage::Storage,
};
use crate::{
    board::Board,
    model::{Millis, Result},
};

/// With nobody waiting, events gather for this long, so that one call handles many.
const GATHER: Duration = Duration::from_millis(25);
/// How late a timer can be when no call comes, and the pause after the store fails.
const TICK: Duration = Duration::from_millis(500);
/// A cursor that only passes over other plugins' events is stored this seldom, in commits.
const IDLE_SAVE: u64 = 1000;

#[derive(Default)]
pub struct Progress {
    wake: Notify,
    state: watch::Sender<State>,
}

#[derive(Clone, Copy, Default)]
struct State {
    /// Every event up to this commit is dealt with.
    through: u64,
    /// The plugin has been told of this load, if it is to be.
    has_started: bool,
    /// The store is refusing writes, or the plugin was unloaded, so waiting is no use.
    is_stalled: bool,
    /// A handler took long to fail, and has yet to succeed. Calls would wait that long for each try.
    fails_slowly: bool,
}

impl Plugin {
    /// Waits until the plugin has handled all that is due. Others' events are awaited for its time
    /// limit at most, but a call fails rather than overtake a timer that has yet to be tried.
    pub(super) async fn await_events(&self, board: &Board, now: Millis) -> Result<()> {
        if !self.may_get_events() {
            return Ok(());
        }
        let has_reached = |commit: u64| {
            move |state: &State| {
                state.is_stalled
                    || (state.has_started
                        && (state.through >= commit || state.fails_slowly)
                        && !self.is_anything_due(&self.state.committed().storage, now))
            }
        };
        let last_event = || board.last_commit_with(|kind| is_subscribed(self, kind));
        let is_current = has_reached(if self.subscribes() { last_event() } else { 0 });
        if !is_current(&self.progress.state.borrow()) {
            self.progress.wake.notify_one();
            let mut state = self.progress.state.subscribe();
            let _ = tokio::time::timeout(self.limits.time.0, state.wait_for(is_current)).await;
            let _ = self.wait_for(state.wait_for(has_reached(0))).await?;
        }
        Ok(())
    }

    /// The last commit that it has handled, as stored. `None` if it needs no log.
    pub(super) fn stored_cursor(&self) -> Option<u64> {
        let cursor = Cursor::stored(&self.state.committed().storage);
        cursor.filter(|_| self.subscribes()).map(|cursor| cursor.commit)
    }

    pub(super) fn may_get_events(&self) -> bool {
        !self.manifest.subscriptions.is_empty()
            || self.grants.contains(&Grant::Storage)
            || self.has_outbox()
    }

    /// For when a timer has become due at once.
    pub(super) fn wake_dispatcher(&self) {
        self.progress.wake.notify_one();
    }

    /// Whether it needs the log.
    fn subscribes(&self) -> bool {
        self.manifest.subscriptions.iter().any(|kind| kind != INSTALLED && kind != UPDATED)
    }

    fn is_anything_due(&self, storage: &Storage, now: Millis) -> bool {
        due_timers(storage, now).next().is_some() || schedule::is_any_due(self, storage, now)
    }
}

pub struct EventDispatcher {
    plugins: Arc<Plugins>,
    plugin: Arc<Plugin>,
    /// Ahead of the stored cursor by commits that hold nothing for the plugin.
    seen: Cursor,
    batch_size: usize,
}

impl EventDispatcher {
    /// A first subscription begins here, and is stored before anything else can happen.
    pub async fn new(plugins: Arc<Plugins>, plugin: Arc<Plugin>) -> Self {
        let stored = Cursor::stored(&plugin.state.committed().storage);
        let seen = stored.unwrap_or(Cursor::after(plugins.board.last_commit()));
        let mut dispatcher = Self { plugins, plugin, seen, batch_size: MAX_BATCH };
        if stored.is_none() {
            dispatcher.step().await;
        } else {
            // The first step tries again.
            dispatcher.start().await.ok();
        }
        dispatcher
    }

    async fn start(&self) -> Result<(), CallError> {
        let plugin = &self.plugin;
        if !plugin.progress.state.borrow().has_started {
            let start = start::Start { plugin, origin: Origin::host(&self.plugins) };
            if start.is_needed() {
                plugin.write(&self.plugins.board, None, start.origin.now, &start).await?;
            }
            plugin.progress.state.send_modify(|state| state.has_started = true);
        }
        Ok(())
    }

    pub async fn run(mut self) {
        let (plugin, mut commits) = (self.plugin.clone(), self.plugins.board.watch_commits());
        loop {
            while self.step().await {}
            let news = async {
                commits.changed().await.ok();
                tokio::time::sleep(GATHER).await;
            };
            tokio::select! {
                () = plugin.progress.wake.notified() => {}
                () = tokio::time::sleep(TICK) => {}
                () = news, if plugin.subscribes() => {}
            }
        }
    }

    /// True if there may be more to do at once.
    async fn step(&mut self) -> bool {
        let outcome = self.deliver().await;
        if let Err(CallError::Refused(error)) = &outcome {
            tracing::warn!(plugin = %self.plugin.name(), %error, "events are waiting");
        }
        let is_recovered =
            matches!(outcome, Ok(false)) && self.plugin.metrics.waiting_retries.get() == 0;
        self.plugin.progress.state.send_modify(|state| {
            (state.through, state.is_stalled) = (self.seen.commit, outcome.is_err());
            state.fails_slowly &= !is_recovered;
        });
        outcome.unwrap_or(false)
    }

    async fn deliver(&mut self) -> Result<bool, CallError> {
        let (plugin, origin) = (&self.plugin, Origin::host(&self.plugins));
        let board = &self.plugins.board;
        if migration::is_abandoned(&plugin.state.committed().storage, origin.now) {
            plugin
                .write(board, None, origin.now, &Step::new(plugin, origin, Goal::Settled))
                .await?;
            return Ok(true);
        }
        self.start().await?;
        let storage = plugin.state.committed().storage;
        let usage = storage.usage();
        plugin.metrics.stored_bytes.set((usage.documents + usage.blobs).cast_signed());
        plugin.metrics.waiting_retries.set(retry::waiting(&storage) as i64);
        let stored = Cursor::stored(&storage);
        self.seen = self.seen.max(stored.unwrap_or_default());

        let backlog = match plugin.subscribes() {
            true => Some(Backlog::read(board, plugin, self.seen, self.batch_size).await?),
            false => None,
        };
        let reached = backlog.as_ref().map_or(self.seen, |backlog| backlog.end);
        let must_store = |backlog: &Backlog| {
            !backlog.is_empty()
                || stored.is_none_or(|stored| stored.commit + IDLE_SAVE <= reached.commit)
        };
        if !backlog.as_ref().is_some_and(must_store)
            && !plugin.is_anything_due(&storage, origin.now)
        {
            self.batch_size = MAX_BATCH;
            if std::mem::replace(&mut self.seen, reached) != reached
                && self.seen.commit < board.last_commit()
            {
                return Ok(true);
            }
            if !retry::is_any_due(&storage, origin.now) {
                return Ok(false);
            }
            // Calls do not wait for a retry.
            plugin.progress.state.send_modify(|state| state.through = reached.commit);
            plugin.write(board, None, origin.now, &retry::Attempt { plugin, origin }).await?;
            return Ok(true);
        }

        let size = self.batch_size;
        let delivery = Delivery { plugin, origin, stored, backlog, size };
        match plugin.write(board, None, delivery.origin.now, &delivery).await {
            Ok(_) => (self.seen, self.batch_size) = (reached, MAX_BATCH.min(size * 2)),
            Err(CallError::Overtaken) => {}
            // Halving instead would run a handler that loops several more times before finding it.
            Err(CallError::Refused(error)) if !error.is_temporary() => self.batch_size = 1,
            Err(error) => return Err(error),
        }
        Ok(true)
    }
}

impl Drop for EventDispatcher {
    fn drop(&mut self) {
        self.plugin.progress.state.send_modify(|state| state.is_stalled = true);
    }
}
