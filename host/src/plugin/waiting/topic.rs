//! What a call has read, in a form that a changed document can be looked up in.

use std::sync::Arc;

use foldhash::HashSet;
use parking_lot::Mutex;
use smol_str::SmolStr;

use crate::plugin::{Plugin, storage::Selector};

/// A call that reads more than this is woken by any change to the collections of its further reads.
const MAX_TOPICS: usize = 128;

/// A kind of read. Many waiters share one, each with its own values.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shape {
    pub plugin: SmolStr,
    pub collection: SmolStr,
    pub selector: Selector,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Topic {
    pub shape: Shape,
    pub values: Vec<u8>,
}

/// The topics of one call, and of the calls that it makes to other plugins.
#[derive(Clone, Default)]
pub struct Watched(Arc<Mutex<HashSet<Topic>>>);

impl Watched {
    pub fn add_key(&self, plugin: &Plugin, collection: &str, key: &str) {
        self.add(plugin, collection, Selector::Key, key.into());
    }

    /// A query that found nothing can only gain a match. Leaving out its losses is what keeps the
    /// claim of one document from waking everyone who waits for the next.
    pub fn add_query(
        &self,
        plugin: &Plugin,
        collection: &str,
        (fields, values): (Vec<u8>, Vec<u8>),
        found: usize,
    ) {
        if found > 0 {
            self.add(plugin, collection, Selector::Before(fields.clone()), values.clone());
        }
        self.add(plugin, collection, Selector::After(fields), values);
    }

    fn add(&self, plugin: &Plugin, collection: &str, selector: Selector, values: Vec<u8>) {
        let topic = |selector, values| {
            let (plugin, collection) = (plugin.state.name.clone(), collection.into());
            Topic { shape: Shape { plugin, collection, selector }, values }
        };
        let mut topics = self.0.lock();
        if topics.len() < MAX_TOPICS {
            topics.insert(topic(selector, values));
        } else {
            let any = [Selector::Before(Vec::new()), Selector::After(Vec::new())];
            topics.extend(any.map(|selector| topic(selector, Vec::new())));
        }
    }

    pub fn take(&self) -> HashSet<Topic> {
        std::mem::take(&mut self.0.lock())
    }
}
