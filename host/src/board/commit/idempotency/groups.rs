//! Adding receipts to a commit, and taking them out of the groups that hold them.
//!
//! A row costs the database more than its bytes do, so all of a commit's receipts share one.

use std::collections::VecDeque;

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::{
    board::{Batch, Board, Command},
    model::{AgentId, Result},
    store::{ReceiptGroupRow, ReceiptId, ReceiptRow, Record},
};

/// How many receipts each agent may add while the storage is full: about a minute of writes.
const RECEIPTS_WHILE_FULL: usize = 32;

/// The receipts of a batch, each with its whole answer for a retry that comes before the commit.
pub(in crate::board) type NewReceipts = HashMap<ReceiptId, (ReceiptRow, Bytes)>;

impl Batch {
    /// For a command that can no longer fail, since its receipt is kept at once.
    pub(super) fn add_receipt(&mut self, receipt: ReceiptRow, answer: Bytes) {
        self.receipts.insert(receipt.id(), (receipt, answer));
    }

    /// Writes that are allowed on a full board would otherwise fill the disk with their receipts.
    pub(super) async fn make_room_for_receipt(&mut self, id: &ReceiptId) -> Result<()> {
        let board = self.board().clone();
        let Some(oldest) = board.receipts_while_full.displaced_by(id, board.is_full()) else {
            return Ok(());
        };
        self.receipts.remove(&oldest);
        let Some(group) = board.view().receipts.group_of(&oldest) else { return Ok(()) };
        self.remove_receipts(group, |receipt| receipt.id() == oldest).await
    }

    pub(in crate::board) fn group_receipts(&mut self) {
        let receipts = Vec::from_iter(self.receipts.drain().map(|(_, (receipt, _))| receipt));
        if let Some(expires_at) = receipts.iter().map(|receipt| receipt.expires_at).max() {
            self.put(ReceiptGroupRow { number: self.number(), expires_at, receipts });
        }
    }

    async fn remove_receipts(
        &mut self,
        group: u64,
        is_selected: impl Fn(&ReceiptRow) -> bool,
    ) -> Result<()> {
        let Some(mut group) = self.get::<ReceiptGroupRow>(group).await? else { return Ok(()) };
        group.receipts.retain(|receipt| !is_selected(receipt));
        match group.receipts.is_empty() {
            true => self.delete(group.row_key()),
            false => self.put(group),
        }
        Ok(())
    }
}

impl Board {
    pub(in crate::board) async fn delete_receipts_of(&self, agent: &AgentId) -> Result<()> {
        /// Every writer waits while these are read.
        const GROUPS_AT_ONCE: usize = 50;

        let groups = self.view().receipts.groups_of(agent);
        for groups in groups.chunks(GROUPS_AT_ONCE) {
            self.submit(DeleteReceipts { agent: agent.clone(), groups: groups.into() }).await?;
        }
        Ok(())
    }
}

struct DeleteReceipts {
    agent: AgentId,
    groups: Vec<u64>,
}

impl Command for DeleteReceipts {
    type Output = ();

    async fn decide(&self, batch: &mut Batch) -> Result<()> {
        for &group in &self.groups {
            batch.remove_receipts(group, |receipt| receipt.agent_id == self.agent).await?;
        }
        Ok(())
    }
}

/// The receipts that each agent has added since the storage filled, oldest first.
#[derive(Default)]
pub(in crate::board) struct ReceiptsWhileFull(Mutex<HashMap<AgentId, VecDeque<ReceiptId>>>);

impl ReceiptsWhileFull {
    /// Returns the receipt that must go to make room for this one.
    fn displaced_by(&self, id: &ReceiptId, is_full: bool) -> Option<ReceiptId> {
        let mut agents = self.0.lock();
        if !is_full {
            agents.clear();
            return None;
        }
        let added = agents.entry(id.0.clone()).or_default();
        added.retain(|earlier| earlier != id);
        added.push_back(id.clone());
        if added.len() > RECEIPTS_WHILE_FULL { added.pop_front() } else { None }
    }
}
