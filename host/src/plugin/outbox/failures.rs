//! What the operator sees of an outbox: the entries that are failing, and the last that were given
//! up with no report to the plugin.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::entry::{self, Action, Entry, Failure, Place};
use crate::{
    model::{FailedEvent, Millis, Timestamp},
    plugin::{
        Plugin,
        storage::{Collection, GIVEN_UP},
        write::transaction::Transaction,
    },
};

const MAX_LISTED_OF_A_QUEUE: usize = 10;
const MAX_REMEMBERED: usize = 50;
const LISTED_FOR: Duration = Duration::from_hours(7 * 24);

/// It holds none of the entry's text.
#[derive(Serialize, Deserialize)]
struct Summary {
    kind: String,
    target: String,
    failure: Failure,
}

impl Summary {
    fn new(entry: &Entry, failure: Failure) -> Self {
        let kind = if matches!(entry.action, Action::Call(_)) { "call" } else { "request" };
        Self { kind: kind.into(), target: entry.target.clone(), failure }
    }

    fn show(self, plugin: &Plugin, next_attempt: Option<Millis>, queued: usize) -> FailedEvent {
        FailedEvent {
            plugin: plugin.name().to_string(),
            kind: self.kind,
            is_timer: false,
            target: Some(self.target),
            queued: next_attempt.map(|_| queued as u64),
            attempts: self.failure.attempts,
            error: self.failure.error,
            first_failed_at: Timestamp(self.failure.first_at),
            next_attempt_at: next_attempt.map(Timestamp),
        }
    }
}

pub fn remember(transaction: &mut Transaction, place: &Place, entry: &Entry, failure: Failure) {
    let known = transaction.storage.collection(GIVEN_UP).filter(|all| all.len() >= MAX_REMEMBERED);
    if let Some(oldest) = known.and_then(|all| Some(all.documents().next()?.key.clone())) {
        transaction.delete(GIVEN_UP, &oldest);
    }
    let summary = json!(Summary::new(entry, failure)).to_string();
    transaction.record(GIVEN_UP, &place.number.to_string(), &summary);
}

impl Plugin {
    pub(in crate::plugin) fn outbox_failures(&self, now: Millis) -> Vec<FailedEvent> {
        let (storage, mut listed) = (self.state.committed().storage, Vec::new());
        for Place { queue, .. } in entry::first_of_each_queue(&storage) {
            let queued = entry::queue_length(&storage, &queue);
            let postponed = entry::postponed(&storage, &queue, MAX_LISTED_OF_A_QUEUE);
            listed.extend(postponed.iter().filter_map(|place| {
                let entry = Entry::read(&storage, place)?;
                let summary = Summary::new(&entry, entry.failure.clone()?);
                Some(summary.show(self, Some(place.due), queued))
            }));
        }
        let given_up = storage.collection(GIVEN_UP).into_iter().flat_map(Collection::documents);
        let given_up = given_up.filter_map(|it| serde_json::from_str::<Summary>(&it.json()).ok());
        let recent = given_up.filter(|summary| now < summary.failure.first_at + LISTED_FOR);
        listed.extend(recent.map(|summary| summary.show(self, None, 0)));
        listed
    }
}
