//! Which idempotency receipts exist, and which stored group holds each.

use foldhash::HashMap;

use crate::{
    model::AgentId,
    store::{ReceiptGroupRow, ReceiptId},
};

#[derive(Default)]
pub struct Receipts {
    /// The newest group that holds each. An older one can too, if its receipt had expired.
    groups: HashMap<ReceiptId, u64>,
    members: HashMap<u64, Box<[ReceiptId]>>,
}

impl Receipts {
    pub fn group_of(&self, id: &ReceiptId) -> Option<u64> {
        self.groups.get(id).copied()
    }

    /// The groups that hold a receipt of this agent's.
    pub fn groups_of(&self, agent: &AgentId) -> Vec<u64> {
        let holds = |members: &[ReceiptId]| members.iter().any(|(owner, _)| owner == agent);
        self.members.iter().filter(|(_, members)| holds(members)).map(|(&group, _)| group).collect()
    }

    pub fn put(&mut self, group: &ReceiptGroupRow) {
        self.remove(group.number);
        let members: Box<[_]> = group.receipts.iter().map(|receipt| receipt.id()).collect();
        for id in &members {
            let newest = self.groups.entry(id.clone()).or_default();
            *newest = group.number.max(*newest);
        }
        self.members.insert(group.number, members);
    }

    pub fn remove(&mut self, group: u64) {
        for id in self.members.remove(&group).into_iter().flatten() {
            if self.group_of(&id) == Some(group) {
                self.groups.remove(&id);
            }
        }
    }
}
