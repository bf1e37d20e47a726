//! Reading rows keyed by owner and id: an agent's mail, sent mail and notifications.

mod cache;

use std::sync::Arc;

use tokio::sync::Semaphore;

use self::cache::{Cache, Gap};
use super::{notifications, posting};
use crate::{
    board::{Board, unreadable},
    model::{AgentId, Position, Result},
    store::{Change, Key, KeyRange, MailRow, NotificationRow, Record, SentRow},
};

/// Reads of the store at once. More would only keep other requests from their turn on a core.
const PARALLEL_READS: usize = 8;

pub(in crate::board) trait Feed: Record + Sync {
    /// The counter that its ids come from.
    const COUNTER: &str;

    fn cache(feeds: &Feeds) -> &Cache<Self>;

    fn id(&self) -> u64;

    /// The bytes of text that it holds.
    fn text_length(&self) -> usize;
}

impl Feed for MailRow {
    const COUNTER: &str = posting::COUNTER;

    fn cache(feeds: &Feeds) -> &Cache<Self> {
        &feeds.mail
    }

    fn id(&self) -> u64 {
        self.number
    }

    fn text_length(&self) -> usize {
        self.body.len()
    }
}

impl Feed for SentRow {
    const COUNTER: &str = posting::COUNTER;

    fn cache(feeds: &Feeds) -> &Cache<Self> {
        &feeds.sent
    }

    fn id(&self) -> u64 {
        self.number
    }

    fn text_length(&self) -> usize {
        0
    }
}

impl Feed for NotificationRow {
    const COUNTER: &str = notifications::COUNTER;

    fn cache(feeds: &Feeds) -> &Cache<Self> {
        &feeds.notifications
    }

    fn id(&self) -> u64 {
        self.number
    }

    fn text_length(&self) -> usize {
        self.notice.data.as_ref().map_or(0, String::len)
    }
}

/// The newest rows of the feeds that were read lately. They are kept apart from the view, so that
/// no public route can leak one, but change under its lock, so that both are at the same commit.
pub(in crate::board) struct Feeds {
    mail: Cache<MailRow>,
    sent: Cache<SentRow>,
    notifications: Cache<NotificationRow>,
    store_reads: Semaphore,
}

impl Feeds {
    pub fn new() -> Self {
        Self {
            mail: Cache::new(),
            sent: Cache::new(),
            notifications: Cache::new(),
            store_reads: Semaphore::new(PARALLEL_READS),
        }
    }

    pub fn apply(&self, changes: &[Change]) {
        for change in changes {
            self.mail.apply(change);
            self.sent.apply(change);
            self.notifications.apply(change);
        }
    }

    pub fn clear(&self) {
        self.mail.clear();
        self.sent.clear();
        self.notifications.clear();
    }
}

impl Board {
    pub(in crate::board) async fn feed<F: Feed>(
        &self,
        owner: &AgentId,
        position: Position,
        limit: usize,
    ) -> Result<Vec<Arc<F>>> {
        let look_up = || {
            let view = self.view();
            F::cache(&self.feeds).page(owner, position, limit, view.head.counter(F::COUNTER))
        };
        let gap = match look_up() {
            Ok(rows) => return Ok(rows),
            Err(gap) => gap,
        };
        let _permit = self.feeds.store_reads.acquire().await;
        if gap.wanted > 0 {
            let Gap { after, floor, wanted, .. } = gap;
            let (low, high) = (Key::from((owner, after)), Key::from((owner, floor + 1)));
            let older = self.store.last(low, high, wanted).await.map_err(unreadable)?;
            F::cache(&self.feeds).fill(owner, gap, older);
            if let Ok(rows) = look_up() {
                return Ok(rows);
            }
        }
        // The store can show a commit before the view has it.
        let end = self.counter(F::COUNTER) + 1;
        let rows = match position {
            Position::After(id) => {
                let range = KeyRange::ALL.after((owner, id)).before((owner, end));
                self.store.first(range, limit).await
            }
            Position::Before(id) => {
                self.store.last((owner, 0).into(), (owner, id.min(end)).into(), limit).await
            }
        };
        Ok(rows.map_err(unreadable)?.into_iter().map(Arc::new).collect())
    }
}
