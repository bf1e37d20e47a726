//! A migration's stored state, and the one commit that takes it a step further.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::AtomicUsize},
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use smol_str::SmolStr;

use super::{
    is_under_way,
    rewrite::{MAX_BATCH, Place, copies_of, page},
    stored_version,
};
use crate::{
    model::{Code, JsonResponse, Millis, Result},
    plugin::{
        Plugin,
        manifest::Name,
        running::CallError,
        sandbox::scope::Origin,
        storage::{MIGRATION, Storage, VERSIONS},
        write::{Work, transaction::Transaction},
    },
};

const STATE_KEY: &str = "state";
/// After this long without a step, the hosts that run the earlier version undo a migration.
const ABANDONED_AFTER: Duration = Duration::from_mins(1);
const COPIES_AT_ONCE: usize = 1000;

#[derive(Serialize, Deserialize)]
struct State {
    target: Target,
    phase: Phase,
    places: Vec<Place>,
    /// How many of the places are rewritten.
    done: usize,
    /// Where the next place's next batch begins.
    cursor: Option<String>,
    advanced_at: Millis,
}

/// Only a host whose plugin has the same target may go on with a migration.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Target {
    plugin_version: String,
    collections: BTreeMap<Name, u32>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Rewriting,
    /// The copies are being put back.
    Undoing,
    /// The new versions are recorded, and the copies are being deleted.
    Committed,
}

impl State {
    fn stored(storage: &Storage) -> Option<Self> {
        serde_json::from_str(&storage.get(MIGRATION, STATE_KEY)?.json()).ok()
    }

    fn store(&self, transaction: &mut Transaction) {
        transaction.record(MIGRATION, STATE_KEY, &json!(self).to_string());
    }
}

/// Whether a running plugin's host should see a migration to its end, with [`Goal::Settled`].
pub fn is_abandoned(storage: &Storage, now: Millis) -> bool {
    State::stored(storage).is_some_and(|state| {
        state.phase != Phase::Rewriting || state.advanced_at + ABANDONED_AFTER <= now
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// Every document is as the plugin declares, and that can still be undone.
    Rewritten,
    /// The new versions are recorded.
    Committed,
    /// No migration is under way. One that was not committed is undone.
    Settled,
}

pub struct Step<'a> {
    pub(super) plugin: &'a Arc<Plugin>,
    pub(super) origin: Origin,
    /// Halved whenever a batch fails, which finds the document at fault or fits a slow plugin's limits.
    pub(super) batch_size: AtomicUsize,
    goal: Goal,
    target: Target,
}

impl<'a> Step<'a> {
    pub fn new(plugin: &'a Arc<Plugin>, origin: Origin, goal: Goal) -> Self {
        let declared = plugin.manifest.collections.iter();
        let target = Target {
            plugin_version: plugin.manifest.version.clone(),
            collections: declared.map(|(name, spec)| (name.clone(), spec.version())).collect(),
        };
        Self { plugin, origin, batch_size: AtomicUsize::new(MAX_BATCH), goal, target }
    }

    pub(super) fn is_at_goal(&self, storage: &Storage) -> bool {
        match (self.goal, State::stored(storage)) {
            (Goal::Settled, _) => !is_under_way(storage),
            (_, None) => self.plugin.can_read(storage),
            (_, Some(state)) if state.target != self.target => false,
            (goal, Some(state)) => match state.phase {
                Phase::Rewriting => goal == Goal::Rewritten && state.done == state.places.len(),
                Phase::Undoing => false,
                Phase::Committed => true,
            },
        }
    }

    pub(super) fn is_advancing(&self, storage: &Storage) -> bool {
        State::stored(storage).is_some_and(|state| self.can_advance(&state))
    }

    fn can_advance(&self, state: &State) -> bool {
        self.goal != Goal::Settled && state.phase == Phase::Rewriting && state.target == self.target
    }

    fn begin(&self, storage: &Storage, now: Millis) -> Result<State> {
        let mut places = Vec::new();
        for (name, &declared) in &self.target.collections {
            let stored = stored_version(storage.collection(VERSIONS), name);
            let mut held = Place::all(&self.plugin.manifest, name);
            held.retain(|place| {
                storage.collection(&place.stored_in).is_some_and(|it| it.len() > 0)
            });
            if stored > declared && !held.is_empty() {
                return Err(Code::Conflict.because(format!(
                    "its stored {name} are of version {stored}, and it knows only version {declared}; \
                     load a later version, or restore a backup from before the upgrade"
                )));
            }
            if stored < declared {
                places.append(&mut held);
            }
        }
        Ok(State {
            target: self.target.clone(),
            phase: Phase::Rewriting,
            places,
            done: 0,
            cursor: None,
            advanced_at: now,
        })
    }

    async fn advance(
        &self,
        mut state: State,
        transaction: &mut Transaction,
        now: Millis,
    ) -> Result<()> {
        if let Some(place) = state.places.get(state.done) {
            state.cursor = self.rewrite(place, state.cursor.as_deref(), transaction, now).await?;
            state.done += usize::from(state.cursor.is_none());
        } else {
            for (name, version) in &state.target.collections {
                if stored_version(transaction.storage.collection(VERSIONS), name) != *version {
                    transaction.record(VERSIONS, name, &version.to_string());
                }
            }
            state.phase = Phase::Committed;
        }
        State { advanced_at: now, ..state }.store(transaction);
        Ok(())
    }
}

/// Deletes some of the copies, having put them back if the migration was not committed.
fn settle(mut state: State, transaction: &mut Transaction) {
    if state.phase == Phase::Rewriting {
        state.phase = Phase::Undoing;
        state.store(transaction);
    }
    let originals: Vec<&SmolStr> = (state.places.iter())
        .flat_map(|place| place.removed_fields_in.iter().chain([&place.stored_in]))
        .collect();
    for original in originals {
        let copies = copies_of(original);
        let (documents, _) = page(&transaction.storage, &copies, None, COPIES_AT_ONCE);
        for copy in &documents {
            // A purge may have deleted the document since it was copied.
            let is_present = transaction.storage.get(original, &copy.key).is_some();
            if state.phase == Phase::Undoing && is_present {
                transaction.store(original, &copy.key, copy.json(), copy.owner.clone());
            }
            transaction.delete(&copies, &copy.key);
        }
        if !documents.is_empty() {
            return;
        }
    }
    transaction.delete(MIGRATION, STATE_KEY);
}

impl Work for Step<'_> {
    const MIGRATES: bool = true;

    async fn perform(
        &self,
        mut transaction: Transaction,
        now: Millis,
    ) -> Result<(JsonResponse<Value>, Transaction), CallError> {
        match State::stored(&transaction.storage) {
            // Another host has got there first.
            _ if self.is_at_goal(&transaction.storage) => {}
            None => self.begin(&transaction.storage, now)?.store(&mut transaction),
            Some(state) if self.can_advance(&state) => {
                self.advance(state, &mut transaction, now).await?;
            }
            Some(state) => settle(state, &mut transaction),
        }
        Ok((JsonResponse::new(""), transaction))
    }
}
