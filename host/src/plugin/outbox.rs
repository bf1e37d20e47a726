//! A plugin's outbox: calls in its own name and HTTP requests. A writing call queues them among the
//! plugin's documents, so they commit with it or not at all, and one task for each plugin carries
//! them out afterwards.
//!
//! Each operation and each granted address has a queue of its own. A queue has one entry under way
//! at a time, and never waits for another queue.

mod calls;
mod destinations;
mod entry;
mod failures;
mod queueing;
mod quotes;
mod requests;
mod secrets;

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::Result;
use futures_util::{StreamExt, stream::FuturesUnordered};
use serde_json::Value;
use smol_str::SmolStr;

use self::{
    destinations::Destinations,
    entry::{Action, Entry, Place, Report},
    secrets::SettingTexts,
};
use super::{
    Plugin, PluginLimits, Plugins,
    manifest::{BudgetScope, Grant, Manifest},
    running::CallError,
    storage::{OUTBOX, TIMERS},
    write::{Work, state::PluginState, transaction::Transaction},
};
use crate::{
    limits::ScopedMeter,
    model::{AgentId, DAY, JsonResponse, Millis},
};

/// How late a retry can be.
const TICK: Duration = Duration::from_millis(250);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const MAX_ENTRY_PAUSE: Duration = Duration::from_mins(10);
/// Shorter, so that new entries do not wait long for a destination that is back.
const MAX_QUEUE_PAUSE: Duration = Duration::from_mins(1);
/// The longest `Retry-After` that is obeyed.
const MAX_ASKED_PAUSE: Duration = Duration::from_hours(1);
/// How long other hosts leave a request to the host that has taken it.
const LEASE: Duration = Duration::from_secs(3 * requests::TIMEOUT.as_secs());

/// What a plugin's grants and settings let it queue.
pub struct Outbox {
    /// Present if it may act.
    identity: Option<AgentId>,
    budget: Arc<ScopedMeter>,
    destinations: Destinations,
    setting_texts: SettingTexts,
    is_granted: bool,
}

impl Outbox {
    pub fn new(
        manifest: &Manifest,
        settings: &Value,
        is_secret: impl Fn(&str) -> bool,
        limits: &PluginLimits,
        state: &PluginState,
    ) -> Result<Self> {
        let acts = manifest.grants.iter().any(|grant| matches!(grant, Grant::Act(_)));
        let identity = acts.then(|| AgentId::of_plugin(&manifest.name)).transpose();
        let destinations = Destinations::new(manifest, settings)?;
        let is_hidden = |text: &str| is_secret(text) || destinations.is_from_settings(text);
        Ok(Self {
            identity: identity.map_err(anyhow::Error::msg)?,
            budget: state.meter("$actions", limits.actions.0, BudgetScope::Client),
            setting_texts: SettingTexts::new(settings, is_hidden),
            destinations,
            is_granted: acts || manifest.grants.iter().any(|grant| matches!(grant, Grant::Http(_))),
        })
    }
}

/// How one attempt ended.
enum Outcome {
    /// For good, whether it succeeded or not.
    Ended(Report),
    /// A later attempt may succeed. The report is given if none does.
    Failed { report: Report, retry_after: Duration },
    /// The board is not ready for it, which is no fault of the entry's.
    Deferred { until: Millis },
}

#[derive(Clone, Copy, Default)]
struct QueueState {
    is_busy: bool,
    failures_in_a_row: u32,
    paused_until: Option<Millis>,
}

fn pause_after(failures: u32, max: Duration, asked: Duration) -> Duration {
    let doubled = FIRST_PAUSE * 2u32.pow(failures.saturating_sub(1).min(16));
    doubled.min(max).max(asked.min(MAX_ASKED_PAUSE))
}

impl Plugin {
    /// Entries may be left from a version that had grants which this one lacks.
    pub(super) fn has_outbox(&self) -> bool {
        self.outbox.is_granted || entry::count(&self.state.committed().storage) > 0
    }
}

impl Plugins {
    /// Carries out the plugin's entries as they fall due, until it is dropped.
    pub(super) async fn drain_outbox(self: Arc<Self>, plugin: Arc<Plugin>) {
        tokio::join!(self.work_through_queues(&plugin), self.sweep_quotes(&plugin));
    }

    async fn work_through_queues(self: &Arc<Self>, plugin: &Arc<Plugin>) {
        let mut queues = HashMap::<SmolStr, QueueState>::new();
        let mut attempts = FuturesUnordered::new();
        loop {
            let (storage, now) = (plugin.state.committed().storage, self.board.now());
            plugin.metrics.outbox_entries.set(entry::count(&storage) as i64);
            for place in entry::first_of_each_queue(&storage) {
                let state = queues.entry(place.queue.clone()).or_default();
                if !state.is_busy
                    && place.due <= now
                    && state.paused_until.is_none_or(|until| until <= now)
                    && let Some(entry) = Entry::read(&storage, &place)
                {
                    state.is_busy = true;
                    attempts.push(self.attempt(plugin, place, entry, state.failures_in_a_row));
                }
            }
            // Waiting with it would keep the replaced documents in memory.
            drop(storage);
            tokio::select! {
                Some((queue, state)) = attempts.next() => drop(queues.insert(queue, state)),
                () = plugin.state.changed.notified() => {}
                () = tokio::time::sleep(TICK) => {}
            }
        }
    }

    /// Returns the entry's queue, and what that is to do next.
    async fn attempt(
        self: &Arc<Self>,
        plugin: &Arc<Plugin>,
        mut place: Place,
        entry: Entry,
        failures_in_a_row: u32,
    ) -> (SmolStr, QueueState) {
        let unchanged = QueueState { failures_in_a_row, ..QueueState::default() };
        if entry.quotes.as_ref().is_some_and(|quoted| self.is_removed(quoted)) {
            self.replace_entry(plugin, &place, |_| {}).await;
            return (place.queue, unchanged);
        }
        let outcome = match &entry.action {
            Action::Call(call) => self.call_as_plugin(plugin, &place, &entry, call).await,
            Action::Request(request) => {
                // A call needs no lease, since only one host's can commit.
                if self.board.store().is_shared() {
                    let leased = Place { due: self.board.now() + LEASE, ..place.clone() };
                    let take = |transaction: &mut Transaction| entry.write(transaction, &leased);
                    if !self.replace_entry(plugin, &place, take).await {
                        return (place.queue, unchanged);
                    }
                    place = leased;
                }
                plugin.outbox.send(&entry.id, request, self.board.now()).await
            }
        };

        let now = self.board.now();
        let (report, state) = match outcome {
            Outcome::Deferred { until } => {
                return (place.queue, QueueState { paused_until: Some(until), ..unchanged });
            }
            Outcome::Ended(report) => (report, QueueState::default()),
            Outcome::Failed { report, retry_after } => {
                let failures_in_a_row = failures_in_a_row.saturating_add(1);
                let pause = pause_after(failures_in_a_row, MAX_QUEUE_PAUSE, retry_after);
                let state = QueueState {
                    is_busy: false,
                    failures_in_a_row,
                    paused_until: Some(now + pause),
                };
                let failure = entry.failure_after(&report, now);
                if now < failure.first_at + DAY {
                    let pause = pause_after(failure.attempts, MAX_ENTRY_PAUSE, retry_after);
                    let (name, target, error) = (plugin.name(), &entry.target, &failure.error);
                    tracing::warn!(plugin = %name, %target, %error, ?pause, "a plugin's outbox will try again");
                    let later = Place { due: now + pause, ..place.clone() };
                    let entry = Entry { failure: Some(failure), ..entry };
                    self.replace_entry(plugin, &place, |it| entry.write(it, &later)).await;
                    return (place.queue, state);
                }
                (report, state)
            }
        };
        let end = |transaction: &mut Transaction| {
            if let Some((key, timer)) = entry.report_timer(&place, &report) {
                transaction.record(TIMERS, &key, &timer);
            } else if report.error.is_some() {
                failures::remember(transaction, &place, &entry, entry.failure_after(&report, now));
            }
        };
        if self.replace_entry(plugin, &place, end).await && report.error.is_some() {
            plugin.metrics.outbox_failures.inc();
            let (name, target, error) = (plugin.name(), &entry.target, report.cause());
            tracing::warn!(plugin = %name, %target, %error, "an entry of a plugin's outbox failed for good");
        }
        if entry.report.is_some() {
            plugin.wake_dispatcher();
        }
        (place.queue, state)
    }

    /// Deletes an entry, and writes what follows it in the same commit. False if it had gone.
    async fn replace_entry(
        &self,
        plugin: &Plugin,
        place: &Place,
        write: impl Fn(&mut Transaction) + Sync,
    ) -> bool {
        let work = Replace { key: place.to_string(), write };
        // Giving up here would send a request again for as long as the store refuses writes.
        while plugin.state.committed().storage.get(OUTBOX, &work.key).is_some() {
            match plugin.write(&self.board, None, self.board.now(), &work).await {
                Ok(answer) => return *answer.json == *b"true",
                Err(_) => tokio::time::sleep(FIRST_PAUSE).await,
            }
        }
        false
    }
}

struct Replace<F> {
    key: String,
    write: F,
}

impl<F: Fn(&mut Transaction) + Sync> Work for Replace<F> {
    async fn perform(
        &self,
        mut transaction: Transaction,
        _: Millis,
    ) -> Result<(JsonResponse<Value>, Transaction), CallError> {
        let was_there = transaction.delete(OUTBOX, &self.key);
        if was_there {
            (self.write)(&mut transaction);
        }
        Ok((JsonResponse::new(was_there.to_string()), transaction))
    }
}
