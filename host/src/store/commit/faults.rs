//! Failures that a test can put in the way of writes, since a real disk cannot be made to time them.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::Barrier;

use crate::store::{CommitError, Store};

#[derive(Clone)]
pub enum Fault {
    /// The write is not made, and its outcome is reported as unknown.
    LoseWrite,
    /// The write is made, and its outcome is reported as unknown.
    LoseAnswer,
    /// The write waits at the barrier twice: to show that it has arrived, and to be let go.
    Pause(Arc<Barrier>),
}

#[derive(Default)]
pub(in crate::store) struct Faults(Mutex<VecDeque<Fault>>);

impl Faults {
    pub async fn apply(
        &self,
        write: impl Future<Output = Result<(), CommitError>>,
    ) -> Result<(), CommitError> {
        let fault = self.0.lock().pop_front();
        let unknown = || CommitError::Unknown(surrealdb::Error::internal("injected fault".into()));
        match &fault {
            Some(Fault::LoseWrite) => return Err(unknown()),
            Some(Fault::Pause(barrier)) => {
                barrier.wait().await;
                barrier.wait().await;
            }
            Some(Fault::LoseAnswer) | None => {}
        }
        let outcome = write.await;
        if matches!(fault, Some(Fault::LoseAnswer)) { Err(unknown()) } else { outcome }
    }
}

impl Store {
    /// The next writes meet these faults, one each, in place of any that are left.
    pub fn inject_faults(&self, faults: impl IntoIterator<Item = Fault>) {
        *self.faults.0.lock() = faults.into_iter().collect();
    }
}
