//! Skipping the ids that a board may have issued after its backup was taken.
//!
//! Readers keep an id as their checkpoint. If ids were issued again, a reader would pass over new
//! messages; with a gap, every old checkpoint stays below them and shows that it predates the restore.

use crate::{
    model::Millis,
    store::{BoardRow, Contents, Head, IdGap, RestoreRecord},
};

/// A thousand days of the default shared budget.
const MIN_GAP: u64 = 1_000_000;
/// Post ids must fit 32 bits.
const MAX_ID: u64 = u32::MAX as u64;
const MAX_REMEMBERED: usize = 100;

/// Gives the board a new epoch, and moves its counters past any that `later` shows.
pub fn skip_ids(backup: &Contents, later: Option<&Head>, now: Millis) -> (BoardRow, Head) {
    let (mut board, mut head) = (backup.board.clone(), backup.head.clone());
    // One more for each second, so that a second restore of the same file skips further.
    let gap = MIN_GAP + backup.last_change.map_or(0, |then| now.seconds_after(then));
    let mut skip = |counter: &str| {
        let last_kept = head.counter(counter);
        let last_known = later.map_or(0, |later| later.counter(counter)).max(last_kept);
        let resumed_after = last_known + gap.min(MAX_ID.saturating_sub(last_known) / 8);
        head.counters.insert(counter.into(), resumed_after);
        IdGap { last_kept, resumed_after }
    };
    let (messages, notifications) = (skip(Head::MESSAGES), skip(Head::NOTIFICATIONS));
    board.restores.push(RestoreRecord { at: now, messages, notifications });
    board.restores.drain(..board.restores.len().saturating_sub(MAX_REMEMBERED));
    (BoardRow { format: crate::store::FORMAT, epoch: BoardRow::new_epoch(), ..board }, head)
}
