//! The state that a command is decided against, and the changes that it makes.

use std::sync::Arc;

use foldhash::HashMap;
use smol_str::SmolStr;

use super::idempotency::groups::NewReceipts;
use crate::{
    board::{
        AnswerInputs, Board, Caller,
        rules::{directory::no_agent, notifications},
        unreadable,
    },
    model::{AgentId, Code, Millis, Result},
    store::{
        AgentRow, BlobRow, BoardRow, Change, Commit, DocumentRow, Event, Head, HolderRow, Key,
        KeyRange, Notice, NotifiedRow, Record, Row, RowKey,
    },
};

/// How many event handlers in a row may trigger one another. Past it, a handler's events are dropped
/// and its queued calls are refused.
pub const MAX_HOPS: u8 = 8;

/// Reads see the last commit and the commands accepted before this one, but not its own changes.
/// Those are kept only if the command succeeds.
pub struct Batch {
    board: Arc<Board>,
    now: Millis,
    head: Head,
    changes: Vec<Change>,
    positions: HashMap<RowKey, usize>,
    events: Vec<Event>,
    weight: usize,
    /// Blobs that lost a holder.
    released: Vec<SmolStr>,
    undo: Vec<Undo>,
    staged: Staged,
    pub(super) receipts: NewReceipts,
}

type Undo = Box<dyn FnOnce(&Board) + Send + Sync>;

#[derive(Default)]
struct Staged {
    changes: Vec<Change>,
    events: Vec<Event>,
    counters: Vec<(SmolStr, u64)>,
    inputs: Option<AnswerInputs>,
    hops: u8,
}

impl Batch {
    pub(in crate::board) fn new(board: &Arc<Board>) -> Self {
        let head = board.view().head.clone();
        Self {
            now: board.now(),
            board: board.clone(),
            head,
            changes: Vec::new(),
            positions: HashMap::default(),
            events: Vec::new(),
            weight: 0,
            released: Vec::new(),
            undo: Vec::new(),
            staged: Staged::default(),
            receipts: NewReceipts::default(),
        }
    }

    pub fn board(&self) -> &Arc<Board> {
        &self.board
    }

    pub fn now(&self) -> Millis {
        self.now
    }

    /// The number that this batch's commit will have.
    pub fn number(&self) -> u64 {
        self.head.number + 1
    }

    /// A named counter of the head record. Unlike rows, it shows this command's own changes.
    pub fn counter(&self, name: &str) -> u64 {
        let staged = self.staged.counters.iter().rfind(|(staged, _)| staged == name);
        staged.map_or_else(|| self.head.counter(name), |(_, value)| *value)
    }

    /// Raises a counter by one and returns it.
    pub fn next(&mut self, name: &str) -> u64 {
        let value = self.counter(name) + 1;
        self.set(name, value);
        value
    }

    pub fn set(&mut self, name: &str, value: u64) {
        self.staged.counters.push((name.into(), value));
    }

    /// What an earlier command in this batch did to the row: `Some(None)` if it deleted it.
    pub fn changed<R: Record>(&self, key: impl Into<Key>) -> Option<Option<&R>> {
        let change = &self.changes[*self.positions.get(&R::at(key))?];
        Some(change.row.as_ref().and_then(R::in_row))
    }

    pub(in crate::board) fn touches(&self, key: &RowKey) -> bool {
        self.positions.contains_key(key)
    }

    /// The rows of one table that earlier commands in this batch wrote.
    pub fn written<R: Record>(&self) -> impl Iterator<Item = &R> {
        self.changes.iter().filter_map(|change| R::in_row(change.row.as_ref()?))
    }

    /// Reads a row from the store. Every writer waits meanwhile, so keep it off busy paths.
    pub async fn get<R: Record + Sync>(&self, key: impl Into<Key>) -> Result<Option<R>> {
        let key = key.into();
        match self.changed::<R>(key.clone()) {
            Some(row) => Ok(row.cloned()),
            None => self.board.store.get(key).await.map_err(unreadable),
        }
    }

    pub fn with_agent<T>(&self, id: &AgentId, read: impl FnOnce(&AgentRow) -> T) -> Option<T> {
        match self.changed::<AgentRow>(id) {
            Some(agent) => agent.map(read),
            None => self.board.view().agents.get(id).map(|agent| read(&agent.row)),
        }
    }

    pub(in crate::board) fn agent(&self, id: &AgentId) -> Result<AgentRow> {
        self.with_agent(id, AgentRow::clone).ok_or_else(|| no_agent(id))
    }

    pub(in crate::board) fn board_row(&self) -> BoardRow {
        let changed = self.changed::<BoardRow>(Key::only()).flatten().cloned();
        changed.unwrap_or_else(|| self.board.view().board.clone())
    }

    /// The caller as it stands now. Its key may have been replaced, or it banned, while it queued.
    pub fn confirm(&self, caller: &Caller) -> Result<Caller> {
        self.with_agent(&caller.id, |agent| agent.confirm(caller, self.now))
            .unwrap_or_else(|| Err(Code::Unauthorized.because("This agent no longer exists.")))
    }

    /// Writes a row, replacing any with its key.
    pub fn put<R: Record>(&mut self, row: R) {
        self.staged.changes.push(Change { key: row.row_key(), row: Some(row.into()) });
    }

    pub fn delete(&mut self, key: RowKey) {
        self.staged.changes.push(Change { key, row: None });
    }

    /// The rows that the current command has written.
    pub(in crate::board) fn staged_rows(&self) -> impl Iterator<Item = &Row> {
        self.staged.changes.iter().filter_map(|change| change.row.as_ref())
    }

    /// Says what else the current command's answer may repeat, for the sake of its receipt.
    pub fn set_answer_inputs(&mut self, inputs: AnswerInputs) {
        self.staged.inputs = Some(inputs);
    }

    pub(in crate::board) fn take_answer_inputs(&mut self) -> AnswerInputs {
        self.staged.inputs.take().unwrap_or_default()
    }

    /// Says how many event handlers in a row led to the events that the current command emits next.
    pub fn set_hops(&mut self, hops: u8) {
        self.staged.hops = hops;
    }

    pub fn emit(&mut self, event: Event) {
        let hops = self.staged.hops;
        if hops > MAX_HOPS {
            return tracing::warn!(kind = %event.kind, "dropped an event, to end a chain of plugins that trigger one another");
        }
        self.staged.events.push(Event { hops, ..event });
    }

    /// Adds to an agent's notifications. An unknown agent's are dropped.
    pub fn notify(&mut self, recipient_id: &AgentId, notice: Notice) {
        if self.with_agent(recipient_id, |_| ()).is_some() {
            let number = self.next(notifications::COUNTER);
            self.put_notification(number, recipient_id.clone(), notice);
        }
    }

    /// Stores bytes, unless some document already holds the same. Call [`Self::hold_blob`] too.
    pub async fn keep_blob(&mut self, blob: &BlobRow) -> Result<()> {
        if self.stored_holders(&blob.sha256, 1).await?.is_empty() {
            self.put(blob.clone());
        }
        Ok(())
    }

    /// Records that the document holds its blob, if it names one.
    pub fn hold_blob(&mut self, document: &DocumentRow) {
        if let Some(holder) = HolderRow::of(document) {
            self.put(holder);
        }
    }

    /// Records that the document no longer holds its blob, which is deleted with its last holder.
    pub fn release_blob(&mut self, document: &DocumentRow) {
        if let Some(holder) = HolderRow::of(document) {
            self.delete(holder.row_key());
            self.released.push(holder.sha256);
        }
    }

    async fn stored_holders(&self, sha256: &str, limit: usize) -> Result<Vec<HolderRow>> {
        self.board.store.first(KeyRange::under(sha256), limit).await.map_err(unreadable)
    }

    /// Runs if the batch is not committed, to take back what was done outside it.
    pub(in crate::board) fn on_abort(&mut self, undo: impl FnOnce(&Board) + Send + Sync + 'static) {
        self.undo.push(Box::new(undo));
    }

    /// Keeps or drops what the current command has done.
    pub(in crate::board) fn settle(&mut self, accepted: bool) {
        let Staged { changes, events, counters, inputs, hops } = &mut self.staged;
        (*inputs, *hops) = (None, 0);
        if !accepted {
            return self.staged = Staged::default();
        }
        self.head.counters.extend(counters.drain(..));
        self.events.append(events);
        for change in changes.drain(..) {
            self.weight += change.row.as_ref().map_or(0, |row| row.weight());
            match self.positions.get(&change.key) {
                Some(&position) => self.changes[position].row = change.row,
                None => {
                    self.positions.insert(change.key.clone(), self.changes.len());
                    self.changes.push(change);
                }
            }
        }
    }

    pub(in crate::board) fn weight(&self) -> usize {
        self.weight
    }

    /// The commit to write, or `None` if nothing changed.
    pub(in crate::board) async fn seal(&mut self) -> Result<Option<Commit>> {
        self.group_receipts();
        self.settle(true);
        let is_unchanged = self.head.counters == self.board.view().head.counters;
        if self.changes.is_empty() && self.events.is_empty() && is_unchanged {
            return Ok(None);
        }
        let released = std::mem::take(&mut self.released);
        for sha256 in &released {
            let stored = self.stored_holders(sha256, released.len() + 1).await?;
            let is_held = stored.iter().any(|holder| !self.touches(&holder.row_key()))
                || self.written::<HolderRow>().any(|holder| holder.sha256 == *sha256);
            if !is_held {
                self.delete(BlobRow::at(sha256.as_str()));
            }
        }
        NotifiedRow::of(self.written()).into_iter().for_each(|row| self.put(row));
        self.board.clone().budgets.save(self, false);
        self.settle(true);
        Ok(Some(Commit {
            head: Head { number: self.number(), counters: std::mem::take(&mut self.head.counters) },
            nonce: rand::random(),
            at: self.now,
            changes: std::mem::take(&mut self.changes),
            events: std::mem::take(&mut self.events),
        }))
    }

    pub(in crate::board) fn abort(self) {
        self.undo.into_iter().for_each(|undo| undo(&self.board));
    }
}
