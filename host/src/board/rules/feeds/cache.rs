//! The newest rows of one kind of feed, for each agent that has read its own lately.
//!
//! An agent's tail holds every row above some id, its floor. It starts empty, with the floor at the
//! last id issued. Commits add to its top, and reads of the store lower its floor. A deletion drops
//! the whole tail, so removed text never lingers here.

use std::{cmp::Reverse, collections::VecDeque, sync::Arc};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::Feed;
use crate::{
    model::{AgentId, Position},
    store::{Change, Key, RowKey},
};

/// More than the largest page, or a usual briefing with its count of what was left out.
const MAX_ROWS: usize = 128;
/// For all agents together. It holds a full page of usual mail for about a thousand of them.
const MAX_BYTES: usize = 16 << 20;
/// Roughly what a row or a tail takes besides its text.
const OVERHEAD: usize = 200;

pub struct Cache<F>(Mutex<Tails<F>>);

struct Tails<F> {
    by_owner: HashMap<AgentId, Tail<F>>,
    bytes: usize,
    /// Counts reads. It serves as the time of each.
    reads: u64,
}

struct Tail<F> {
    floor: u64,
    /// Oldest first.
    rows: VecDeque<Arc<F>>,
    first_read: u64,
    last_read: u64,
}

/// What a tail lacks for a page: the newest `wanted` rows above `after` and up to `floor`. It wants
/// none if it has no room, or if the page is too far down.
#[derive(Clone, Copy)]
pub struct Gap {
    pub after: u64,
    pub floor: u64,
    pub wanted: usize,
    /// Tells the tail from one that replaced it after a deletion.
    first_read: u64,
}

fn weight<F: Feed>(row: &Arc<F>) -> usize {
    OVERHEAD + row.text_length()
}

impl<F: Feed> Tail<F> {
    fn weight(&self) -> usize {
        OVERHEAD + self.rows.iter().map(weight).sum::<usize>()
    }

    fn page(&self, position: Position, limit: usize) -> Result<Vec<Arc<F>>, Gap> {
        let Self { floor, ref rows, first_read, .. } = *self;
        let room = MAX_ROWS.saturating_sub(rows.len());
        match position {
            Position::After(after) if after < floor => {
                Err(Gap { after, floor, wanted: room, first_read })
            }
            Position::After(id) => {
                let start = rows.partition_point(|row| row.id() <= id);
                Ok(rows.range(start..).take(limit).cloned().collect())
            }
            Position::Before(id) => {
                let end = rows.partition_point(|row| row.id() < id);
                if end < limit && floor > 0 {
                    let lacking = limit - end;
                    let wanted = if id > floor && lacking <= room { lacking } else { 0 };
                    return Err(Gap { after: 0, floor, wanted, first_read });
                }
                Ok(rows.range(..end).rev().take(limit).cloned().collect())
            }
        }
    }
}

impl<F: Feed> Tails<F> {
    /// Keeps the most recently read. Freeing half at once makes the sort rare.
    fn evict_if_full(&mut self) {
        if self.bytes <= MAX_BYTES {
            return;
        }
        let mut tails = Vec::from_iter(self.by_owner.drain());
        tails.sort_unstable_by_key(|(_, tail)| Reverse(tail.last_read));
        self.bytes = 0;
        for (owner, tail) in tails {
            let bytes = self.bytes + tail.weight();
            if bytes <= MAX_BYTES / 2 {
                self.bytes = bytes;
                self.by_owner.insert(owner, tail);
            }
        }
    }
}

impl<F: Feed> Cache<F> {
    pub fn new() -> Self {
        Self(Mutex::new(Tails { by_owner: HashMap::default(), bytes: 0, reads: 0 }))
    }

    /// The caller holds the view's lock, so that no commit comes between `last_issued` and this.
    pub fn page(
        &self,
        owner: &AgentId,
        position: Position,
        limit: usize,
        last_issued: u64,
    ) -> Result<Vec<Arc<F>>, Gap> {
        let tails = &mut *self.0.lock();
        tails.evict_if_full();
        tails.reads += 1;
        let tail = tails.by_owner.entry(owner.clone()).or_insert_with(|| {
            tails.bytes += OVERHEAD;
            Tail {
                floor: last_issued,
                rows: VecDeque::new(),
                first_read: tails.reads,
                last_read: 0,
            }
        });
        tail.last_read = tails.reads;
        tail.page(position, limit)
    }

    /// Takes the store's answer for a gap, newest first, unless the tail has changed under it.
    pub fn fill(&self, owner: &AgentId, gap: Gap, older: Vec<F>) {
        let tails = &mut *self.0.lock();
        let Some(tail) = tails.by_owner.get_mut(owner) else { return };
        if (tail.first_read, tail.floor) != (gap.first_read, gap.floor) {
            return;
        }
        tail.floor = older.get(gap.wanted - 1).map_or(gap.after, |oldest| oldest.id() - 1);
        for row in older.into_iter().map(Arc::new) {
            tails.bytes += weight(&row);
            tail.rows.push_front(row);
        }
        tails.evict_if_full();
    }

    pub fn apply(&self, change: &Change) {
        let RowKey(table, Key::Path(parts)) = &change.key else { return };
        let (true, [Key::Text(owner), _]) = (*table == F::TABLE, &parts[..]) else { return };
        let tails = &mut *self.0.lock();
        let Some(tail) = tails.by_owner.get_mut(owner.as_str()) else { return };
        let newest = tail.rows.back().map_or(tail.floor, |row| row.id());
        let Some(row) = change.row.as_ref().and_then(F::in_row).filter(|row| row.id() > newest)
        else {
            tails.bytes -= tail.weight();
            tails.by_owner.remove(owner.as_str());
            return;
        };
        let row = Arc::new(row.clone());
        tails.bytes += weight(&row);
        tail.rows.push_back(row);
        while tail.rows.len() > MAX_ROWS
            && let Some(oldest) = tail.rows.pop_front()
        {
            tails.bytes -= weight(&oldest);
            tail.floor = oldest.id();
        }
        tails.evict_if_full();
    }

    pub fn clear(&self) {
        let tails = &mut *self.0.lock();
        tails.by_owner.clear();
        tails.bytes = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::Millis,
        store::{MailRow, Record},
    };

    fn mail(recipient: &AgentId, number: u64) -> MailRow {
        let (agent_id, recipient_id) = (recipient.clone(), recipient.clone());
        let body = "a".repeat(4000).into();
        MailRow { number, agent_id, recipient_id, body, created_at: Millis(0) }
    }

    #[test]
    fn a_row_that_is_deleted_during_a_read_of_the_store_is_not_kept() {
        let (cache, ada) = (Cache::<MailRow>::new(), "ada".parse().unwrap());
        let page = || cache.page(&ada, Position::After(0), 10, 1);
        let gap = page().err().unwrap();

        cache.apply(&Change { key: mail(&ada, 1).row_key(), row: None });
        assert!(page().is_err());
        cache.fill(&ada, gap, vec![mail(&ada, 1)]);

        assert!(page().is_err());
    }

    #[test]
    fn the_least_recently_read_go_when_it_is_full() {
        let cache = Cache::<MailRow>::new();
        let agents = Vec::from_iter((0..100).map(|n| format!("agent-{n}").parse().unwrap()));
        let page = |agent| cache.page(agent, Position::After(0), 10, 100);
        for agent in &agents {
            let rows = (1..=100).rev().map(|number| mail(agent, number)).collect();
            cache.fill(agent, page(agent).err().unwrap(), rows);
            assert!(page(&agents[0]).is_ok());
        }

        assert!(page(&agents[1]).is_err() && page(&agents[99]).is_ok());
        let tails = cache.0.lock();
        assert_eq!(tails.bytes, tails.by_owner.values().map(Tail::weight).sum::<usize>());
        assert!(tails.bytes <= MAX_BYTES);
    }
}
