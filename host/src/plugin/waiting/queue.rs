//! Decides which waiter a changed document wakes.
//!
//! A change is offered to one writer at a time, the one that has slept longest. If the document is
//! still the same once that writer has run or left, the offer passes to the next. It ends when every
//! waiter that it concerns has been woken since the change, so none sleeps through one. Readers take
//! nothing from each other, and are all woken at once.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use smol_str::SmolStr;
use tokio::sync::Notify;

use super::topic::{Shape, Topic};
use crate::{
    board::WaitPermit,
    plugin::{
        storage::{Document, DocumentChange, Selector, Storage},
        write::state::PluginState,
    },
    store::Change,
};

/// Puts changes and wake-ups in one order.
type Tick = u64;

#[derive(Default)]
pub struct Waiters {
    queues: Mutex<Queues>,
    /// Written under the lock of `queues`, after the change can be read.
    last_change: AtomicU64,
}

#[derive(Default)]
struct Queues {
    clock: Tick,
    /// By the tick at which each began to wait, which is its id.
    waiters: HashMap<Tick, Entry>,
    /// For each of a waiter's topics: the values, its `turn` and its id.
    by_shape: HashMap<Shape, BTreeSet<(Vec<u8>, Tick, Tick)>>,
}

struct Entry {
    topics: HashSet<Topic>,
    /// It has seen, or is about to see, every change before this.
    turn: Tick,
    writes: bool,
    /// At most one from each commit since it last began to run.
    offers: Vec<Offer>,
    wake: Arc<Notify>,
}

/// A change, and the topics that it touches.
struct Offer {
    at: Tick,
    topics: Vec<Topic>,
    state: Arc<PluginState>,
    collection: SmolStr,
    key: SmolStr,
    after: Option<Arc<Document>>,
}

impl Waiters {
    /// It rises whenever any plugin's documents change.
    pub fn last_change(&self) -> Tick {
        self.last_change.load(SeqCst)
    }

    /// Offers each of a plugin's documents that a commit has changed.
    pub fn wake(&self, state: &Arc<PluginState>, before: &Storage, changes: &[Change]) {
        let mut queues = self.queues.lock();
        let at = queues.tick();
        self.last_change.store(at, SeqCst);
        if queues.by_shape.is_empty() {
            return;
        }
        let after = state.committed().storage;
        for (collection, key) in changes.iter().filter_map(|change| state.place_of(change)) {
            let (before, after) = (before.get(collection, key), after.get(collection, key));
            let change = DocumentChange { key, before, after };
            let mut topics = Vec::new();
            for shape in queues.by_shape.keys() {
                if shape.plugin == state.name && shape.collection == collection {
                    let values = shape.selector.values(&change).into_iter();
                    topics.extend(values.map(|values| Topic { shape: shape.clone(), values }));
                }
            }
            let (collection, key, after) = (collection.into(), key.into(), after.cloned());
            queues.offer(Offer { at, topics, state: state.clone(), collection, key, after });
        }
    }

    pub fn wake_all(&self) {
        let mut queues = self.queues.lock();
        self.last_change.store(queues.tick(), SeqCst);
        queues.waiters.values().for_each(|entry| entry.wake.notify_one());
    }
}

impl Queues {
    fn tick(&mut self) -> Tick {
        self.clock += 1;
        self.clock
    }

    /// Puts the waiter at the back of each of its topics' queues.
    fn insert(&mut self, id: Tick, mut entry: Entry) {
        entry.turn = self.tick();
        for Topic { shape, values } in &entry.topics {
            let queue = self.by_shape.entry(shape.clone()).or_default();
            queue.insert((values.clone(), entry.turn, id));
        }
        self.waiters.insert(id, entry);
    }

    fn remove(&mut self, id: Tick) -> Option<Entry> {
        let entry = self.waiters.remove(&id)?;
        for Topic { shape, values } in &entry.topics {
            let Some(queue) = self.by_shape.get_mut(shape) else { continue };
            queue.remove(&(values.clone(), entry.turn, id));
            if queue.is_empty() {
                self.by_shape.remove(shape);
            }
        }
        Some(entry)
    }

    /// Of the waiters that have yet to see the change, the one that has slept longest.
    fn next_for(&self, offer: &Offer) -> Option<Tick> {
        let firsts = offer.topics.iter().filter_map(|Topic { shape, values }| {
            let unaware = (values.clone(), 0, 0)..(values.clone(), offer.at, 0);
            self.by_shape.get(shape)?.range(unaware).next()
        });
        firsts.min_by_key(|(_, turn, _)| *turn).map(|(_, _, id)| *id)
    }

    fn offer(&mut self, offer: Offer) {
        while let Some(id) = self.next_for(&offer)
            && let Some(mut entry) = self.remove(id)
        {
            entry.wake.notify_one();
            if entry.writes {
                entry.offers.push(offer);
                return self.insert(id, entry);
            }
            self.insert(id, entry);
        }
    }

    fn pass_on(&mut self, offers: impl IntoIterator<Item = Offer>) {
        for mut offer in offers {
            let storage = offer.state.committed().storage;
            let current = storage.get(&offer.collection, &offer.key);
            if current.map(Arc::as_ptr) != offer.after.as_ref().map(Arc::as_ptr) {
                // The later change has an offer of its own, for all but the queries that this left.
                offer.topics.retain(|topic| matches!(topic.shape.selector, Selector::Before(_)));
            }
            self.offer(offer);
        }
    }
}

/// One request's place among the waiters. Dropping it passes on what it was offered.
pub struct Waiter<'a> {
    waiters: &'a Waiters,
    id: Tick,
    wake: Arc<Notify>,
    /// Those that its present run answers.
    offers: Vec<Offer>,
    _permit: WaitPermit,
}

impl<'a> Waiter<'a> {
    pub fn new(waiters: &'a Waiters, permit: WaitPermit, writes: bool) -> Self {
        let (mut queues, wake) = (waiters.queues.lock(), Arc::<Notify>::default());
        let (id, topics, offers) = (queues.tick(), HashSet::default(), Vec::new());
        queues.insert(id, Entry { topics, turn: id, writes, offers, wake: wake.clone() });
        Self { waiters, id, wake, offers: Vec::new(), _permit: permit }
    }

    /// Notes what a run that found nothing has read. `began` is [`Waiters::last_change`] from before
    /// that run. False if a change may have slipped in between, so that it must run again at once.
    pub fn watch(&mut self, topics: HashSet<Topic>, began: Tick) -> bool {
        let mut queues = self.waiters.queues.lock();
        queues.pass_on(self.offers.drain(..));
        if queues.waiters.get(&self.id).is_some_and(|entry| entry.topics == topics) {
            return true;
        }
        let Some(entry) = queues.remove(self.id) else { return true };
        queues.insert(self.id, Entry { topics, ..entry });
        self.waiters.last_change() == began
    }

    pub async fn woken(&mut self) {
        self.wake.notified().await;
        if let Some(entry) = self.waiters.queues.lock().waiters.get_mut(&self.id) {
            self.offers.append(&mut entry.offers);
        }
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut queues = self.waiters.queues.lock();
        let unseen = queues.remove(self.id).map(|entry| entry.offers).unwrap_or_default();
        queues.pass_on(self.offers.drain(..).chain(unseen));
    }
}
