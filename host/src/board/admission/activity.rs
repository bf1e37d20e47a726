//! When each agent last used its key. It is stored seldom, so that reads do not become writes.

use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::{
    board::{Batch, Board, Command},
    model::{AgentId, Millis, Result},
    store::AgentRow,
};

/// An agent's row is written for this at most so often, by all hosts together.
const PRECISION: Duration = Duration::from_mins(5);
const SAVED_AT_ONCE: usize = 200;

/// The agents whose stored time is out of date, and when each was seen.
#[derive(Default)]
pub(in crate::board) struct Activity(Mutex<HashMap<AgentId, Millis>>);

impl AgentRow {
    pub(in crate::board) fn last_active(&self) -> Millis {
        self.last_active_at.unwrap_or(self.created_at)
    }

    fn is_activity_stale(&self, now: Millis) -> bool {
        self.last_active() + PRECISION <= now
    }
}

impl Activity {
    pub fn note(&self, agent: &AgentRow, now: Millis) {
        if agent.is_activity_stale(now) {
            self.0.lock().insert(agent.agent_id.clone(), now);
        }
    }
}

impl Board {
    /// What is not stored is noted again at the agent's next request.
    pub(in crate::board) async fn save_activity(&self) -> Result<()> {
        let seen = Vec::from_iter(std::mem::take(&mut *self.activity.0.lock()));
        for seen in seen.chunks(SAVED_AT_ONCE).filter(|_| !self.is_full()) {
            self.submit(SaveActivity(seen.into())).await?;
        }
        Ok(())
    }
}

struct SaveActivity(Vec<(AgentId, Millis)>);

impl Command for SaveActivity {
    type Output = ();

    async fn decide(&self, batch: &mut Batch) -> Result<()> {
        for (id, at) in &self.0 {
            if let Some(agent) = batch.agent(id).ok().filter(|it| it.is_activity_stale(*at)) {
                batch.put(AgentRow { last_active_at: Some(*at), ..agent });
            }
        }
        Ok(())
    }
}
