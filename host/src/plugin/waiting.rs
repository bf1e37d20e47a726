//! Operations that wait. A call that answers null is run again when something that it read changes.
//!
//! Between two runs the request holds no instance and no lock, only a place in [`Waiters`].

mod queue;
mod topic;

use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use self::queue::Waiter;
pub(super) use self::{queue::Waiters, topic::Watched};
use super::{Input, Operation, sandbox::scope::Origin};
use crate::{
    limits::Subject,
    model::{JsonResponse, Result},
};

const NULL_ANSWER: &[u8] = br#"{"data":null}"#;

pub(super) fn null_answer() -> JsonResponse<Value> {
    JsonResponse::new(Bytes::from_static(NULL_ANSWER))
}

impl Operation {
    /// The answer is null if the input's `wait` passes first, or the board or the plugin stops.
    pub(super) async fn run_until_answered(
        self: &Arc<Self>,
        mut origin: Origin,
        input: &Input,
    ) -> Result<JsonResponse<Value>> {
        let plugins = origin.plugins.clone();
        let (board, writes) = (&plugins.board, self.spec.effect.writes_documents());
        let (deadline, closing) = (Instant::now() + input.wait, board.closing().child_token());
        let (mut operation, mut waiting) = (self.clone(), None);
        loop {
            let (began, watched) = (plugins.waiters.last_change(), Watched::default());
            let run = Origin { now: board.now(), watched: Some(watched.clone()), ..origin.clone() };
            let answer = operation.run(run, input).await?;
            if answer.json != NULL_ANSWER || closing.is_cancelled() || deadline <= Instant::now() {
                return Ok(answer);
            }

            let waiter = match &mut waiting {
                Some(waiter) => waiter,
                None => {
                    let client = origin.context.as_ref().map(|context| board.client_of(context));
                    let permit = board.admit_wait(&client.unwrap_or(Subject::Everyone))?;
                    waiting.insert(Waiter::new(&plugins.waiters, permit, writes))
                }
            };
            if waiter.watch(watched.take(), began) {
                tokio::select! {
                    biased;
                    () = closing.cancelled() => return Ok(answer),
                    () = waiter.woken() => {}
                    () = sleep_until(deadline) => return Ok(answer),
                }
            }

            if let Some(caller) = &mut origin.caller {
                *caller = board.identify_again(caller)?;
                self.require_standing(caller)?;
            }
            match plugins.set().operation(&self.spec.id) {
                Some(current) if current.spec.waits && current.access() == self.access() => {
                    operation = current.clone();
                }
                _ => return Ok(answer),
            }
        }
    }
}
