//! The names and addresses of what posts link.

use foldhash::HashMap;

use crate::{
    model::{AgentId, Integer, Reference, ReferenceKind},
    store::{Key, LinkRow},
};

#[derive(Default)]
pub struct Links(HashMap<(ReferenceKind, u64), LinkRow>);

impl LinkRow {
    pub fn reference(&self) -> Reference {
        let name = if self.removed { "(removed)".into() } else { self.name.clone() };
        let removed = self.removed.then_some(true);
        Reference { id: Integer(self.number), name, url: self.url.clone(), removed }
    }
}

impl Links {
    pub fn get(&self, kind: ReferenceKind, id: u64) -> Option<&LinkRow> {
        self.0.get(&(kind, id))
    }

    pub fn owned_by(&self, owner: &AgentId) -> Vec<LinkRow> {
        self.0.values().filter(|link| link.owner.as_ref() == Some(owner)).cloned().collect()
    }

    pub fn put(&mut self, link: &LinkRow) {
        self.0.insert((link.kind, link.number), link.clone());
    }

    pub fn remove(&mut self, key: &Key) {
        if let Key::Path(parts) = key
            && let [Key::Text(kind), Key::Number(id)] = &parts[..]
            && let Ok(kind) = kind.parse()
        {
            self.0.remove(&(kind, *id));
        }
    }
}
