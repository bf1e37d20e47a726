//! Reading the commit log's events: the latest from memory, the rest from the store.

use std::{collections::VecDeque, sync::Arc};

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::Serialize;
use smol_str::{SmolStr, format_smolstr};
use tokio::sync::watch;

use crate::{
    board::{Board, unreadable},
    model::{AgentId, Millis, Result},
    store::{CommitRow, Event, KeyRange},
};

/// Commits and events kept in memory, counted together: about a second's worth at full speed.
const RECENT: usize = 20_000;
/// Plugins choose the kinds of their events, so only this many are told apart.
const MAX_KINDS: usize = 128;

/// One commit's events, which may be none.
#[derive(Debug)]
pub struct LogEntry {
    pub number: u64,
    pub at: Millis,
    pub events: Vec<Event>,
}

impl TryFrom<CommitRow> for LogEntry {
    type Error = serde_json::Error;

    fn try_from(CommitRow { number, at, events, .. }: CommitRow) -> serde_json::Result<Self> {
        Ok(Self { number, at, events: serde_json::from_str(&events)? })
    }
}

/// An event of the kind `board.{kind}`.
pub fn board_event(kind: &str, agent_id: &AgentId, data: &impl Serialize) -> Event {
    let data = serde_json::value::to_raw_value(data).expect("event data serializes");
    Event { kind: format_smolstr!("board.{kind}"), agent_id: Some(agent_id.clone()), data, hops: 0 }
}

#[derive(Serialize)]
pub(in crate::board) struct AboutMessage<'a> {
    pub id: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recipient_id: Option<&'a AgentId>,
}

pub(in crate::board) struct EventLog {
    recent: Mutex<Recent>,
    latest: watch::Sender<u64>,
}

#[derive(Default)]
struct Recent {
    entries: VecDeque<Arc<LogEntry>>,
    size: usize,
    /// The last commit with an event of each kind, among the commits after `kinds_since`.
    kinds: HashMap<SmolStr, u64>,
    kinds_since: u64,
}

impl Recent {
    fn after(commit: u64) -> Self {
        Self { kinds_since: commit, ..Self::default() }
    }
}

impl EventLog {
    pub fn new(latest: u64) -> Self {
        Self { recent: Mutex::new(Recent::after(latest)), latest: watch::Sender::new(latest) }
    }

    pub fn append(&self, entries: impl IntoIterator<Item = LogEntry>) {
        let mut recent = self.recent.lock();
        let mut latest = *self.latest.borrow();
        for entry in entries {
            latest = entry.number;
            recent.kinds.extend(entry.events.iter().map(|event| (event.kind.clone(), latest)));
            if recent.kinds.len() > MAX_KINDS {
                (recent.kinds, recent.kinds_since) = (HashMap::default(), latest);
            }
            recent.size += 1 + entry.events.len();
            recent.entries.push_back(Arc::new(entry));
        }
        while recent.size > RECENT
            && let Some(oldest) = recent.entries.pop_front()
        {
            recent.size -= 1 + oldest.events.len();
        }
        drop(recent);
        self.latest.send_replace(latest);
    }

    /// Goes on from a commit that does not follow those in memory.
    pub fn restart(&self, latest: u64) {
        *self.recent.lock() = Recent::after(latest);
        self.latest.send_replace(latest);
    }

    fn after(&self, number: u64, limit: usize) -> Option<Vec<Arc<LogEntry>>> {
        let recent = self.recent.lock();
        let skipped = (number + 1).checked_sub(recent.entries.front()?.number)?;
        Some(recent.entries.iter().skip(skipped as usize).take(limit).cloned().collect())
    }
}

impl Board {
    /// The number of the last commit whose events can be read.
    pub fn last_commit(&self) -> u64 {
        *self.log.latest.borrow()
    }

    /// A commit after which no event is of a wanted kind.
    pub fn last_commit_with(&self, is_wanted: impl Fn(&str) -> bool) -> u64 {
        let recent = self.log.recent.lock();
        let wanted = recent.kinds.iter().filter(|(kind, _)| is_wanted(kind));
        wanted.map(|(_, commit)| *commit).fold(recent.kinds_since, u64::max)
    }

    pub fn watch_commits(&self) -> watch::Receiver<u64> {
        self.log.latest.subscribe()
    }

    /// Up to `limit` consecutive commits after this one. If the first is not the very next, those
    /// between have been pruned.
    pub async fn log_after(&self, number: u64, limit: usize) -> Result<Vec<Arc<LogEntry>>> {
        let last = self.last_commit();
        if number >= last {
            return Ok(Vec::new());
        }
        if let Some(entries) = self.log.after(number, limit) {
            return Ok(entries);
        }
        let range = KeyRange::ALL.after(number).before(last + 1);
        let rows = self.store.first(range, limit).await.map_err(unreadable)?;
        let entries = rows.into_iter().map(|row: CommitRow| Ok(Arc::new(row.try_into()?)));
        entries.collect::<anyhow::Result<_>>().map_err(unreadable)
    }
}
