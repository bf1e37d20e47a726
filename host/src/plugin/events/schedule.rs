//! Repeating schedules. The next occurrence of each is one of the plugin's documents, and moves on
//! in the commit of the call that handles it. So it is handled once, whichever host gets to it.

use serde::{Deserialize, Serialize};
use serde_json::{json, value::to_raw_value};
use smol_str::{SmolStr, format_smolstr};

use super::{Delivered, cancel_retry};
use crate::{
    model::{Millis, Timestamp},
    plugin::{
        Plugin,
        manifest::{Cron, Name},
        storage::{Collection, SCHEDULES, Storage},
        write::transaction::Transaction,
    },
};

#[derive(Serialize, Deserialize)]
struct Next {
    cron: String,
    at: Millis,
    /// The occurrence before, or when the schedule was first loaded.
    since: Millis,
}

impl Next {
    fn stored(storage: &Storage, name: &str) -> Option<Self> {
        serde_json::from_str(&storage.get(SCHEDULES, name)?.json()).ok()
    }

    fn store(transaction: &mut Transaction, name: &str, cron: &Cron, since: Millis, now: Millis) {
        let at = cron.first_after(now.max(since)).unwrap_or(Millis(i64::MAX));
        let next = Self { cron: cron.as_str().into(), at, since };
        transaction.record(SCHEDULES, name, &json!(next).to_string());
    }
}

/// An occurrence that fails is retried as a timer with this key.
fn timer_key(name: &str) -> SmolStr {
    format_smolstr!("{SCHEDULES}/{name}")
}

/// Makes the stored schedules those that the plugin now declares.
pub fn reconcile(plugin: &Plugin, transaction: &mut Transaction, now: Millis) {
    let declared = &plugin.manifest.schedules;
    let stored = transaction.storage.collection(SCHEDULES).into_iter();
    let stored: Vec<_> = stored.flat_map(Collection::documents).map(|it| it.key.clone()).collect();
    for name in stored.iter().filter(|name| !declared.contains_key(name.as_str())) {
        transaction.delete(SCHEDULES, name);
        cancel_retry(transaction, &timer_key(name));
    }
    for (name, cron) in declared {
        match Next::stored(&transaction.storage, name) {
            Some(next) if next.cron == cron.as_str() => {}
            next => Next::store(transaction, name, cron, next.map_or(now, |it| it.since), now),
        }
    }
}

fn due<'a>(
    plugin: &'a Plugin,
    storage: &Storage,
    now: Millis,
) -> impl Iterator<Item = (&'a Name, &'a Cron, Next)> {
    let declared = plugin.manifest.schedules.iter();
    declared
        .filter_map(|(name, cron)| Some((name, cron, Next::stored(storage, name)?)))
        .filter(move |(.., next)| next.at <= now)
}

pub fn is_any_due(plugin: &Plugin, storage: &Storage, now: Millis) -> bool {
    due(plugin, storage, now).next().is_some()
}

/// Moves on up to `count` schedules that are due, and returns the latest occurrence of each, with
/// the key under which to retry it.
pub fn take_due(
    plugin: &Plugin,
    transaction: &mut Transaction,
    now: Millis,
    count: usize,
) -> Vec<(SmolStr, Delivered)> {
    let due: Vec<_> = due(plugin, &transaction.storage, now).take(count).collect();
    let occurrences = due.into_iter().map(|(name, cron, next)| {
        let (key, at) = (timer_key(name), cron.last_by(now).unwrap_or(now).max(next.at));
        // This one also covers the time of an occurrence that is still failing.
        let data = match cancel_retry(transaction, &key) {
            Some(failed) => failed.data,
            None => to_raw_value(&json!({ "since": Timestamp(next.since) })).unwrap_or_default(),
        };
        Next::store(transaction, name, cron, at, now);
        let kind = format_smolstr!("{}.{name}", plugin.name());
        (key, Delivered { kind, agent_id: None, at: Timestamp(at), data, hops: 0 })
    });
    occurrences.collect()
}
