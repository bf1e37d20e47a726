//! Timers and events that failed. Each is stored with the plugin's documents and delivered again
//! after a growing pause, so that it holds up neither later events nor calls.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use smol_str::SmolStr;

use super::Delivered;
use crate::{
    model::{Code, DAY, Error, FailedEvent, JsonResponse, Millis, Result, Timestamp},
    plugin::{
        Plugin,
        running::{ADVICE, CallError},
        sandbox::scope::Origin,
        storage::{Collection, RETRIES, Storage},
        write::{Work, transaction::Transaction},
    },
};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const MAX_PAUSE: Duration = Duration::from_mins(10);
/// A plugin's storage limit bounds its timers. This bounds the events that wait beside them.
const MAX_WAITING: usize = 10_000;
const MAX_LISTED: usize = 100;
const TIMER_PREFIX: &str = "timer/";

#[derive(Serialize, Deserialize)]
struct Retry {
    /// When the next attempt is due.
    at: Millis,
    first_failed_at: Millis,
    attempts: u32,
    error: String,
    event: Delivered,
}

impl Retry {
    /// Counts a failed attempt, and stores the next one or gives the event up.
    fn postpone(
        mut self,
        plugin: &Plugin,
        transaction: &mut Transaction,
        key: &str,
        error: &Error,
        now: Millis,
    ) {
        let (name, kind) = (plugin.name(), &self.event.kind);
        let is_hopeless =
            now >= self.first_failed_at + DAY || waiting(&transaction.storage) >= MAX_WAITING;
        if is_hopeless && !key.starts_with(TIMER_PREFIX) {
            plugin.metrics.skipped_events.inc();
            return tracing::error!(plugin = %name, %kind, %error, "gave up an event that kept failing");
        }
        let pause = MAX_PAUSE.min(FIRST_PAUSE * 2u32.pow(self.attempts.min(16)));
        tracing::warn!(plugin = %name, %kind, %error, ?pause, "a plugin could not handle an event; it will get it again");
        (self.at, self.attempts) = (now + pause, self.attempts.saturating_add(1));
        // A plugin's own message may quote an agent, and nothing would ever remove that from here.
        self.error = match error.is(Code::PluginFailed) {
            true => error.to_string().replace(ADVICE, "The board's log has the details."),
            false => error.code.to_string(),
        };
        transaction.record(RETRIES, key, &json!(self).to_string());
    }
}

/// Stores an event, or the timer with this key, after its first failure.
pub fn retry_later(
    plugin: &Plugin,
    transaction: &mut Transaction,
    timer_key: Option<&str>,
    event: Delivered,
    error: &Error,
    now: Millis,
) {
    let key = match timer_key {
        Some(key) => format!("{TIMER_PREFIX}{key}"),
        None => transaction.next_id(RETRIES).to_string(),
    };
    let retry = Retry { at: now, first_failed_at: now, attempts: 0, error: String::new(), event };
    retry.postpone(plugin, transaction, &key, error, now);
}

/// A timer that is replaced or cancelled must not fire as a retry either. Returns what it was.
pub fn cancel_retry(transaction: &mut Transaction, timer_key: &str) -> Option<Delivered> {
    let retries = transaction.storage.collection(RETRIES).filter(|retries| retries.len() > 0)?;
    let stored = retries.get(&format!("{TIMER_PREFIX}{timer_key}"))?.clone();
    transaction.delete(RETRIES, &stored.key);
    serde_json::from_str::<Retry>(&stored.json()).ok().map(|retry| retry.event)
}

pub fn waiting(storage: &Storage) -> usize {
    storage.collection(RETRIES).map_or(0, Collection::len)
}

/// Each with its key, the soonest first.
fn retries(storage: &Storage) -> impl Iterator<Item = (SmolStr, Retry)> {
    let stored = storage.collection(RETRIES).into_iter().flat_map(Collection::by_first_index);
    stored
        .filter_map(|stored| Some((stored.key.clone(), serde_json::from_str(&stored.json()).ok()?)))
}

fn first_due(storage: &Storage, now: Millis) -> Option<(SmolStr, Retry)> {
    retries(storage).next().filter(|(_, retry)| retry.at <= now)
}

pub fn is_any_due(storage: &Storage, now: Millis) -> bool {
    first_due(storage, now).is_some()
}

impl Plugin {
    /// Hands over one event within another writing call, which goes ahead even if the handler fails.
    pub(in crate::plugin) async fn handle_or_retry(
        self: &Arc<Self>,
        origin: Origin,
        mut transaction: Transaction,
        event: Delivered,
    ) -> Result<Transaction> {
        let now = origin.now;
        match self.handle_events(origin, transaction.clone(), std::slice::from_ref(&event)).await {
            Err(error) if !error.is_temporary() => {
                retry_later(self, &mut transaction, None, event, &error, now);
                Ok(transaction)
            }
            outcome => outcome,
        }
    }

    pub(in crate::plugin) fn failures(&self) -> Vec<FailedEvent> {
        let show = |(key, retry): (SmolStr, Retry)| FailedEvent {
            plugin: self.name().to_string(),
            kind: retry.event.kind.into(),
            is_timer: key.starts_with(TIMER_PREFIX),
            target: None,
            queued: None,
            attempts: retry.attempts,
            error: retry.error,
            first_failed_at: Timestamp(retry.first_failed_at),
            next_attempt_at: Some(Timestamp(retry.at)),
        };
        retries(&self.state.committed().storage).take(MAX_LISTED).map(show).collect()
    }
}

/// One more attempt at the retry that has been due the longest.
pub struct Attempt<'a> {
    pub plugin: &'a Arc<Plugin>,
    pub origin: Origin,
}

impl Work for Attempt<'_> {
    async fn perform(
        &self,
        mut transaction: Transaction,
        now: Millis,
    ) -> Result<(JsonResponse<Value>, Transaction), CallError> {
        if let Some((key, retry)) = first_due(&transaction.storage, now) {
            transaction.delete(RETRIES, &key);
            let (origin, event) = (Origin { now, ..self.origin.clone() }, [retry.event.clone()]);
            match self.plugin.handle_events(origin, transaction.clone(), &event).await {
                Ok(handled) => transaction = handled,
                Err(error) if error.is_temporary() => return Err(error.into()),
                Err(error) => retry.postpone(self.plugin, &mut transaction, &key, &error, now),
            }
        }
        Ok((JsonResponse::new(""), transaction))
    }
}
