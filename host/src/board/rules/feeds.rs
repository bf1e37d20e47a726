//! Reading rows keyed by owner and id: an agent's mail, sent mail and notifications.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{notifications, posting};
use crate::{
    board::{Board, unreadable},
    model::{AgentId, Position, Result},
    store::{Key, KeyRange, MailRow, NotificationRow, Record, SentRow},
};

/// Reads of the store at once. More would only keep other requests from their turn on a core.
pub(in crate::board) const PARALLEL_READS: usize = 8;

pub(in crate::board) trait Feed: Record {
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
pub(in crate::board) struct HighWaterMarks([AtomicU64; 3]);

impl Default for HighWaterMarks {
    fn default() -> Self {
        Self([u64::MAX; 3].map(AtomicU64::new))
    }
}

impl HighWaterMarks {
    pub fn raise<F: Feed>(&self, newest: u64) {
        self.0[F::SLOT].store(newest, Relaxed);
    }
}

impl Board {
    pub(in crate::board) async fn feed<F: Feed>(
        &self,
        owner: &AgentId,
        position: Position,
        limit: usize,
    ) -> Result<Vec<F>> {
        let (high_water_mark, last_issued) = {
            let view = self.view();
            let high_water_mark = view
                .agents
                .high_water_marks(owner)
                .map_or(0, |high_water_marks| high_water_marks.0[F::SLOT].load(Relaxed));
            (high_water_mark, view.head.counter(F::COUNTER))
        };
        // The store can show a commit before the view has it.
        let end = high_water_mark.min(last_issued) + 1;
        let (after, before) = match position {
            Position::After(id) => (id, end),
            Position::Before(id) => (0, id.min(end)),
        };
        if after + 1 >= before {
            return Ok(Vec::new());
        }
        let (low, high) = (Key::from((owner, after)), Key::from((owner, before)));
        let _permit = self.feed_permits.acquire().await;
        let rows = match position {
            Position::After(_) => {
                self.store.first(KeyRange::ALL.after(low).before(high), limit).await
            }
            Position::Before(_) => self.store.last(low, high, limit).await,
        };
        let rows = rows.map_err(unreadable)?;
        if rows.is_empty()
            && before == end
            && let Some(high_water_marks) = self.view().agents.high_water_marks(owner)
        {
            // This fails, as it must, if a row has arrived meanwhile.
            high_water_marks.0[F::SLOT]
                .compare_exchange(high_water_mark, after, Relaxed, Relaxed)
                .ok();
        }
        Ok(rows)
    }
}
