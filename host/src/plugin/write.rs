//! A plugin's writing calls: each runs under the plugin's write lock, and is then committed.

mod commit;
pub(super) mod state;
pub(super) mod transaction;

use futures_util::FutureExt;
use serde_json::Value;

use self::{
    commit::{Barrier, Effects, IfCurrent, Proposal},
    state::Snapshot,
    transaction::Transaction,
};
use super::{Plugin, running::CallError};
use crate::{
    board::{Board, Intent},
    model::{JsonResponse, Millis, Result},
};

/// How often a write is run again while other hosts keep changing what it read.
const MAX_ATTEMPTS: u32 = 200;

/// What a writing call does while it holds the write lock. It may be asked to do it again.
pub(super) trait Work: Sync {
    /// Whether it is a step of a migration, which no other work may run beside.
    const MIGRATES: bool = false;

    fn perform(
        &self,
        transaction: Transaction,
        now: Millis,
    ) -> impl Future<Output = Result<(JsonResponse<Value>, Transaction), CallError>> + Send;
}

impl Plugin {
    /// Runs the work and commits what it did. If the documents that it read have changed by then, it
    /// is run again.
    pub(super) async fn write(
        &self,
        board: &Board,
        intent: Option<&Intent>,
        asked_at: Millis,
        work: &impl Work,
    ) -> Result<JsonResponse<Value>, CallError> {
        let mut changes_seen = None;
        for _ in 0..MAX_ATTEMPTS {
            let mut last_time = self.wait_for(self.state.write_lock.lock()).await?;
            // With no change from outside, the last attempt rested on a pending write that failed.
            if changes_seen.replace(self.state.external_changes())
                == Some(self.state.external_changes())
            {
                self.flush(board).await?;
            }
            // Time does not run backwards between calls, unless the system's clock was set back.
            *last_time = asked_at.max(*last_time).min(board.now());
            let proposal = self.propose(board, intent, *last_time, work).await?;
            let version = proposal.command.version();
            // It is queued before the lock is released, so that calls commit in the order they ran.
            let decision = match intent {
                Some(intent) => {
                    board.enqueue(proposal.map(|it| intent.clone().authorize(it))).left_future()
                }
                None => board.enqueue(proposal).right_future(),
            };
            drop(last_time);

            let decision = decision.await;
            let is_committed = matches!(&decision, Ok(Some(answer)) if !answer.replayed);
            if let Some(version) = version.filter(|_| !is_committed) {
                self.state.abandon(version);
            }
            if let Some(answer) = decision? {
                return Ok(answer);
            }
        }
        Err(self.busy().into())
    }

    /// Runs the work on the latest documents, and lets the next call build on its result. The caller
    /// holds the write lock.
    async fn propose<W: Work>(
        &self,
        board: &Board,
        intent: Option<&Intent>,
        now: Millis,
        work: &W,
    ) -> Result<IfCurrent<Proposal>, CallError> {
        let base = self.state.latest();
        let proposal = match work.perform(self.begin(base.storage.clone(), W::MIGRATES)?, now).await
        {
            Ok((answer, mut transaction)) => {
                let reads = transaction.reads.take();
                let effects = (!transaction.is_empty()).then(|| {
                    let actor = intent.map(|intent| &intent.caller.id);
                    let (effects, storage) = Effects::of(self, actor, &base.storage, transaction);
                    self.state
                        .propose(base.version, Snapshot { version: effects.version, storage });
                    effects
                });
                Proposal::new(self, Ok(answer), effects, reads)
            }
            Err(CallError::Refused(refusal)) => Proposal::new(self, Err(refusal), None, None),
            Err(interruption) => {
                // What overtook it may not be committed yet, and must be before it tries again.
                self.flush(board).await?;
                return Err(interruption);
            }
        };
        Ok(IfCurrent { counter: self.state.counter.clone(), base: base.version, command: proposal })
    }

    /// Waits until no write is on its way to the store. The caller holds the write lock.
    pub(super) async fn flush(&self, board: &Board) -> Result<()> {
        if self.state.has_pending() {
            board.submit(Barrier).await?;
            self.state.abandon_all();
        }
        Ok(())
    }
}
