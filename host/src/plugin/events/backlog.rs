//! One batch for `handle-events`: what it holds, and the writing call that hands it over.

use std::{sync::Arc, time::Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use smol_str::SmolStr;

use super::{retry::retry_later, schedule};
use crate::{
    board::Board,
    model::{AgentId, JsonResponse, Millis, Result, Timestamp},
    plugin::{
        Plugin,
        manifest::{Effect, Grant},
        running::CallError,
        sandbox::{instance::Export, scope::Origin},
        storage::{CURSOR, Storage, TIMERS},
        write::{
            Work,
            transaction::{Timer, Transaction},
        },
    },
    store::{Event, is_zero},
};

pub const MAX_BATCH: usize = 128;
const COMMITS_AT_ONCE: usize = 256;
const CURSOR_KEY: &str = "events";
/// The events that need a grant beyond that of their source.
const RESTRICTED: [(&str, Grant); 2] = [
    ("board.private_message_created", Grant::PrivateMessages),
    ("board.agent_notified", Grant::Notifications),
];

/// Past every event up to `commit`, and the first `events` of the next commit.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cursor {
    pub commit: u64,
    events: usize,
}

impl Cursor {
    pub fn after(commit: u64) -> Self {
        Self { commit, events: 0 }
    }

    pub fn stored(storage: &Storage) -> Option<Self> {
        serde_json::from_str(&storage.get(CURSOR, CURSOR_KEY)?.json()).ok()
    }
}

/// An event or a timer, as `handle-events` gets it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Delivered {
    pub kind: SmolStr,
    pub agent_id: Option<AgentId>,
    pub at: Timestamp,
    pub data: Box<RawValue>,
    /// How many event handlers in a row will have run, with this one's. The plugin is not shown it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub hops: u8,
}

/// The plugin's next events, and the cursor after them.
pub struct Backlog {
    events: Vec<Delivered>,
    pub end: Cursor,
}

impl Backlog {
    pub async fn read(board: &Board, plugin: &Plugin, start: Cursor, size: usize) -> Result<Self> {
        let last = board.last_commit();
        let entries = board.log_after(start.commit, COMMITS_AT_ONCE).await?;
        let kept_after = entries.first().map_or(last, |entry| entry.number - 1);
        if kept_after > start.commit {
            let data = RawValue::from_string("{}".into()).unwrap_or_default();
            let gap = Delivered {
                kind: "board.gap".into(),
                agent_id: None,
                at: Timestamp(board.now()),
                data,
                hops: 0,
            };
            return Ok(Self { events: vec![gap], end: Cursor::after(kept_after) });
        }
        let mut backlog = Self { events: Vec::new(), end: start };
        for entry in entries {
            for event in entry.events.iter().skip(backlog.end.events) {
                if is_subscribed(plugin, &event.kind) {
                    if backlog.events.len() == size {
                        return Ok(backlog);
                    }
                    let Event { kind, agent_id, data, hops } = event.clone();
                    backlog.events.push(Delivered {
                        kind,
                        agent_id,
                        at: Timestamp(entry.at),
                        data,
                        hops: hops.saturating_add(1),
                    });
                }
                backlog.end.events += 1;
            }
            backlog.end = Cursor::after(entry.number);
        }
        Ok(backlog)
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }
}

/// A subscription implies the grant for its source.
pub fn is_subscribed(plugin: &Plugin, kind: &str) -> bool {
    let matches = |pattern: &String| {
        pattern.strip_suffix('*').map_or(pattern == kind, |source| kind.starts_with(source))
    };
    plugin.manifest.subscriptions.iter().any(matches)
        && RESTRICTED
            .iter()
            .all(|(restricted, grant)| kind != *restricted || plugin.grants.contains(grant))
}

/// Each with its key, earliest first.
pub fn due_timers(storage: &Storage, now: Millis) -> impl Iterator<Item = (SmolStr, Timer)> {
    let stored = storage.collection(TIMERS).into_iter().flat_map(|timers| timers.by_first_index());
    stored
        .filter_map(|document| {
            Some((document.key.clone(), serde_json::from_str::<Timer>(&document.json()).ok()?))
        })
        .take_while(move |(_, timer)| timer.at <= now)
}

pub struct Delivery<'a> {
    pub plugin: &'a Arc<Plugin>,
    pub origin: Origin,
    /// The cursor that the backlog was read against.
    pub stored: Option<Cursor>,
    pub backlog: Option<Backlog>,
    pub size: usize,
}

impl Work for Delivery<'_> {
    async fn perform(
        &self,
        mut transaction: Transaction,
        now: Millis,
    ) -> Result<(JsonResponse<Value>, Transaction), CallError> {
        let plugin = self.plugin;
        // Another host, the dispatcher from before a reload, or a commit that was given up.
        if Cursor::stored(&transaction.storage) != self.stored {
            return Err(CallError::Overtaken);
        }
        let mut events = Vec::new();
        if let Some(backlog) = &self.backlog {
            transaction.record(CURSOR, CURSOR_KEY, &json!(backlog.end).to_string());
            events.clone_from(&backlog.events);
        }
        let timers: Vec<_> =
            due_timers(&transaction.storage, now).take(self.size - events.len()).collect();
        let mut timer_key = timers.first().map(|(key, _)| key.clone());
        for (key, Timer { at, kind, data, hops }) in timers {
            transaction.delete(TIMERS, &key);
            let at = Timestamp(if at == Timer::AT_ONCE { now } else { at });
            events.push(Delivered { kind, agent_id: None, at, data, hops });
        }
        let room = self.size - events.len();
        for (key, occurrence) in schedule::take_due(plugin, &mut transaction, now, room) {
            timer_key = Some(key);
            events.push(occurrence);
        }
        if !events.is_empty() {
            let origin = Origin { now, ..self.origin.clone() };
            match (plugin.handle_events(origin, transaction.clone(), &events).await, &events[..]) {
                (Ok(handled), _) => transaction = handled,
                (Err(error), [culprit]) if !error.is_temporary() => {
                    let (key, event) = (timer_key.as_deref(), culprit.clone());
                    retry_later(plugin, &mut transaction, key, event, &error, now);
                }
                (Err(error), _) => return Err(error.into()),
            }
        }
        Ok((JsonResponse::new(""), transaction))
    }
}

impl Plugin {
    /// Runs as upkeep, so that a handler can finish work in a store that is full.
    pub(in crate::plugin) async fn handle_events(
        self: &Arc<Self>,
        origin: Origin,
        mut transaction: Transaction,
        events: &[Delivered],
    ) -> Result<Transaction> {
        // What a handler does must count towards its own event's chain, and not towards another's.
        for alike in events.chunk_by(|first, second| first.hops == second.hops) {
            let origin = Origin { hops: alike[0].hops, ..origin.clone() };
            transaction = self.run_handler(origin, transaction, alike).await?;
        }
        Ok(transaction)
    }

    async fn run_handler(
        self: &Arc<Self>,
        origin: Origin,
        transaction: Transaction,
        events: &[Delivered],
    ) -> Result<Transaction> {
        let shown = events.iter().map(|event| Delivered { hops: 0, ..event.clone() });
        let events = serde_json::to_string(&Vec::from_iter(shown)).unwrap_or_default();
        let (start, export) = (Instant::now(), Export::HandleEvents(&events));
        let outcome = self.invoke(origin, Effect::Upkeep, transaction, export).await;
        if outcome.is_err() && start.elapsed() >= self.limits.time.0 / 10 {
            self.progress.state.send_modify(|state| state.fails_slowly = true);
        }
        Ok(outcome?.1)
    }
}
