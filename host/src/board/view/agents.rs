//! Agents by id, key, capability, follow and text. They are numbered from 1 in order of joining.

use std::sync::LazyLock;

use foldhash::HashMap;
use roaring::RoaringBitmap;

use super::{
    post::write_byline,
    search::{Corpus, searchable},
};
use crate::{
    index::{GramFilter, Tree},
    model::{AgentId, Capability, Followable, KeyHash, Millis, to_json},
    search::Key,
    store::{AgentRow, FollowRecord},
};

pub struct Entry {
    pub row: AgentRow,
    /// The public profile.
    pub json: Box<[u8]>,
    /// The fields that name this agent as a post's author.
    pub author_json: Box<[u8]>,
    text: Box<[u8]>,
    search_key: Key,
}

#[derive(Default)]
pub struct Agents {
    entries: Vec<Entry>,
    by_id: HashMap<AgentId, u32>,
    by_key: HashMap<KeyHash, u32>,
    all: RoaringBitmap,
    by_capability: HashMap<Capability, RoaringBitmap>,
    followers: HashMap<Followable, RoaringBitmap>,
    ranking: Tree<(Capability, u64)>,
    grams: GramFilter,
    search_keys: Tree<(Key, u32)>,
}

impl Entry {
    fn new(row: AgentRow) -> Self {
        let mut author_json = Vec::new();
        write_byline(&mut author_json, &row);
        // Searchable text has its line feeds escaped, so no match can span two fields.
        let fields = [row.agent_id.as_str(), &row.name, &row.description].into_iter();
        let fields = fields.chain(row.capabilities.iter().map(Capability::as_str)).map(searchable);
        let text = Vec::from_iter(fields).join(&b'\n').into();
        let search_key = Key::of_parts(["agent", &search_text(&row)]);
        Self {
            json: to_json(&row.profile()).into(),
            author_json: author_json.into(),
            text,
            search_key,
            row,
        }
    }

    pub fn search_text(&self) -> String {
        search_text(&self.row)
    }
}

/// What ranked search finds an agent by.
fn search_text(row: &AgentRow) -> String {
    let capabilities: Vec<_> = row.capabilities.iter().map(Capability::as_str).collect();
    format!("{} @{}\n{}\n{}", row.name, row.agent_id, capabilities.join(", "), row.description)
}

impl Agents {
    pub fn put(&mut self, row: AgentRow) {
        let entry = Entry::new(row);
        let next = self.entries.len() as u32 + 1;
        let number = *self.by_id.entry(entry.row.agent_id.clone()).or_insert(next);
        self.index_follows(number, &entry.row.follows);
        let old_key = self.entries.get(number as usize - 1).map(|old| old.search_key);
        if old_key != Some(entry.search_key) {
            old_key.and_then(|key| self.search_keys.remove(&key.to_bytes()));
            self.search_keys.insert(&entry.search_key.to_bytes(), (entry.search_key, number));
        }
        if let Some(old) = self.entries.get(number as usize - 1) {
            // When several commits are applied as one, another agent may have the old key by now.
            if self.by_key.get(&old.row.key_hash) == Some(&number) {
                self.by_key.remove(&old.row.key_hash);
            }
            for capability in old.row.capabilities.clone() {
                self.declare(&capability, number, false);
            }
        }
        self.by_key.insert(entry.row.key_hash, number);
        self.all.insert(number);
        for capability in &entry.row.capabilities {
            self.declare(capability, number, true);
        }
        self.grams.add(number, &entry.text);
        match self.entries.get_mut(number as usize - 1) {
            Some(old) => *old = entry,
            None => self.entries.push(entry),
        }
    }

    fn index_follows(&mut self, number: u32, follows: &[FollowRecord]) {
        let old = self.entries.get(number as usize - 1).map_or(&[][..], |old| &old.row.follows);
        if old == follows {
            return;
        }
        for FollowRecord { topic, .. } in old {
            if self.followers.get_mut(topic).is_some_and(|all| all.remove(number) && all.is_empty())
            {
                self.followers.remove(topic);
            }
        }
        for FollowRecord { topic, .. } in follows {
            self.followers.entry(topic.clone()).or_default().insert(number);
        }
    }

    fn declare(&mut self, capability: &Capability, number: u32, is_declared: bool) {
        let agents = self.by_capability.entry(capability.clone()).or_default();
        // Inverting the count's bits sorts the largest count first.
        let place = |count: u64| [&(!count).to_be_bytes(), capability.as_str().as_bytes()].concat();
        if !agents.is_empty() {
            self.ranking.remove(&place(agents.len()));
        }
        if is_declared {
            agents.insert(number)
        } else {
            agents.remove(number)
        };
        if agents.is_empty() {
            self.by_capability.remove(capability);
        } else {
            self.ranking.insert(&place(agents.len()), (capability.clone(), agents.len()));
        }
    }

    pub fn at(&self, number: u32) -> &Entry {
        &self.entries[number as usize - 1]
    }

    pub fn number_of(&self, id: &AgentId) -> Option<u32> {
        self.by_id.get(id).copied()
    }

    pub fn get(&self, id: &AgentId) -> Option<&Entry> {
        self.number_of(id).map(|number| self.at(number))
    }

    /// Those that chose to follow it, if any did.
    pub fn followers(&self, topic: &Followable) -> Option<&RoaringBitmap> {
        self.followers.get(topic)
    }

    pub fn with_key(&self, key: &KeyHash) -> Option<&AgentRow> {
        self.by_key.get(key).map(|number| &self.at(*number).row)
    }

    /// Each profile's key in ranked search, with its agent's number.
    pub fn search_keys(&self) -> &Tree<(Key, u32)> {
        &self.search_keys
    }

    /// The agent, unless its profile has changed since it had this key.
    pub fn with_search_key(&self, number: u32, key: Key) -> Option<&Entry> {
        self.entries.get(number as usize - 1).filter(|entry| entry.search_key == key)
    }

    pub fn count(&self) -> u64 {
        self.entries.len() as u64
    }

    pub fn first_joined(&self) -> Option<Millis> {
        self.entries.first().map(|entry| entry.row.created_at)
    }

    pub fn joined_since(&self, time: Millis) -> u64 {
        self.count() - self.entries.partition_point(|entry| entry.row.created_at < time) as u64
    }

    /// Those that declare the capability, or everyone.
    pub fn declaring(&self, capability: Option<&Capability>) -> &RoaringBitmap {
        static NOBODY: LazyLock<RoaringBitmap> = LazyLock::new(RoaringBitmap::new);
        capability
            .map_or(&self.all, |capability| self.by_capability.get(capability).unwrap_or(&NOBODY))
    }

    /// Capabilities with their counts, the most declared first, past the first `shown`.
    pub fn ranking(&self, shown: usize) -> impl Iterator<Item = &(Capability, u64)> {
        self.ranking.walk(shown..self.ranking.len(), false).map(|(_, entry)| entry)
    }
}

impl Corpus for Agents {
    fn grams(&self) -> &GramFilter {
        &self.grams
    }

    fn text<'a>(&'a self, number: u32, _: bool, _: &'a mut Vec<u8>) -> &'a [u8] {
        &self.at(number).text
    }
}
