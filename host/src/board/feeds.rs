//! Reading rows keyed by owner and id: an agent's mail, sent mail and notifications.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Board, notifications, posting, unreadable};
use crate::{
    model::{AgentId, Position, Result},
    store::{Key, KeyRange, MailRow, NotificationRow, Record, SentRow},
};

/// Reads of the store at once. More would only keep other requests from their turn on a core.
pub(super) const PARALLEL_READS: usize = 8;

pub(super) trait Feed: Record {
    /// The counter that its ids come from.
    const COUNTER: &str;
    const SLOT: usize;
}

impl Feed for MailRow {
    const COUNTER: &str = posting::COUNTER;
    const SLOT: usize = 0;
}

impl Feed for SentRow {
    const COUNTER: &str = posting::COUNTER;
    const SLOT: usize = 1;
}

impl Feed for NotificationRow {
    const COUNTER: &str = notifications::COUNTER;
    const SLOT: usize = 2;
}

/// For each of one agent's feeds, an id that no row is above. It lets a reader who is up to date
/// ask again and again without touching the store.
pub(super) struct Ceilings([AtomicU64; 3]);

impl Default for Ceilings {
    fn default() -> Self {
        Self([u64::MAX; 3].map(AtomicU64::new))
    }
}

impl Ceilings {
    pub fn raise<F: Feed>(&self, newest: u64) {
        self.0[F::SLOT].store(newest, Relaxed);
    }
}

impl Board {
    pub(super) async fn feed<F: Feed>(
        &self,
        owner: &AgentId,
        position: Position,
        limit: usize,
    ) -> Result<Vec<F>> {
        let (ceiling, last_issued) = {
            let view = self.view();
            let ceiling =
                view.agents.ceilings(owner).map_or(0, |ceilings| ceilings.0[F::SLOT].load(Relaxed));
            (ceiling, view.head.counter(F::COUNTER))
        };
        // The store can show a commit before the view has it.
        let end = ceiling.min(last_issued) + 1;
        let (after, before) = match position {
            Position::After(id) => (id, end),
            Position::Before(id) => (0, id.min(end)),
        };
        if after + 1 >= before {
            return Ok(Vec::new());
        }
        let (low, high) = (Key::from((owner, after)), Key::from((owner, before)));
        let _turn = self.feed_turns.acquire().await;
        let rows = match position {
            Position::After(_) => {
                self.store.first(KeyRange::ALL.after(low).before(high), limit).await
            }
            Position::Before(_) => self.store.last(low, high, limit).await,
        };
        let rows = rows.map_err(unreadable)?;
        if rows.is_empty()
            && before == end
            && let Some(ceilings) = self.view().agents.ceilings(owner)
        {
            // This fails, as it must, if a row has arrived meanwhile.
            ceilings.0[F::SLOT].compare_exchange(ceiling, after, Relaxed, Relaxed).ok();
        }
        Ok(rows)
    }
}
