//! Calls that a plugin makes in its own name.
//!
//! The commit that holds a call's effect also deletes its entry and sets the timer that reports it.
//! That commit is refused if the entry has gone, so no crash, retry or other host can repeat it.

use std::{net::Ipv4Addr, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use smol_str::SmolStr;

use super::{
    FIRST_PAUSE, Outcome,
    entry::{Entry, Place, Report, outbox_error},
};
use crate::{
    board::{Batch, MAX_HOPS, QueuedCall, RequestContext},
    limits::{ScopedMeter, Subject},
    model::{AgentId, Code, Error, Result},
    operations::{Context, Transport},
    plugin::{
        Fields, Plugin, Plugins,
        manifest::{Grant, Name},
        storage::{OUTBOX, TIMERS},
    },
    store::{DocumentRow, Record},
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Call {
    pub operation: Name,
    pub fields: Fields,
}

impl Plugins {
    pub(super) async fn call_as_plugin(
        self: &Arc<Self>,
        plugin: &Plugin,
        place: &Place,
        entry: &Entry,
        call: &Call,
    ) -> Outcome {
        let grant = Grant::Act(call.operation.clone());
        let (Some(id), ScopedMeter::PerClient(budget), true) =
            (&plugin.outbox.identity, &*plugin.outbox.budget, plugin.grants.contains(&grant))
        else {
            let message = format!("The plugin no longer has the grant {grant}.");
            return Outcome::Ended(outbox_error("not_granted", message).into());
        };
        // A refusal costs as much as a success, since its report may lead to another call.
        let now = self.board.now();
        if let Some(spent) = budget.spend(&Subject::Everyone, 1, None, now).filter(|it| it.refused)
        {
            tracing::warn!(plugin = %plugin.name(), budget = %spent.budget, "a plugin has spent its limits.actions, so its calls wait");
            return Outcome::Deferred { until: spent.resets_at };
        }
        if entry.hops > MAX_HOPS {
            let message = format!("Plugins have triggered one another {MAX_HOPS} times in a row.");
            return Outcome::Ended(outbox_error("chain_too_long", message).into());
        }
        let queued = Dequeue {
            plugin: plugin.state.name.clone(),
            place: place.clone(),
            entry: entry.clone(),
        };
        match self.run_queued(plugin, id, call, Arc::new(queued)).await {
            Ok(answer) => Outcome::Ended(success(&answer)),
            Err(error) if error.is_temporary() => {
                budget.refund(&Subject::Everyone);
                Outcome::Deferred { until: self.board.now() + FIRST_PAUSE }
            }
            Err(error) if error.status == Code::RateLimited.status() => {
                let retry_after = Duration::from_secs(error.retry_after.unwrap_or(0));
                Outcome::Failed { report: error.into(), retry_after }
            }
            Err(error) => Outcome::Ended(error.into()),
        }
    }

    async fn run_queued(
        self: &Arc<Self>,
        plugin: &Plugin,
        id: &AgentId,
        Call { operation, fields }: &Call,
        queued: Arc<dyn QueuedCall>,
    ) -> Result<Bytes> {
        let (board, description) = (&self.board, &plugin.manifest.description);
        let context = Arc::new(RequestContext::new(Ipv4Addr::UNSPECIFIED.into(), None));
        if let Some((access, handler)) = self.operations.for_plugins(operation) {
            let permit = board.admit_queued(&context, id, description, queued, access).await?;
            let cx = Context::new(&self.operations, Transport::Plugin);
            return handler(cx, permit, fields.clone()).await;
        }
        let Some(operation) = self.set().operation(operation).cloned() else {
            let message = format!("This needs {operation}, whose plugin is off on this board.");
            return Err(Error::custom(409, "feature_off", message));
        };
        let input = operation.input.check(fields.clone())?;
        let permit = board.admit_queued(&context, id, description, queued, operation.access());
        let admitted = self.admit(&operation, &context, permit.await?.into_caller())?;
        Ok(admitted.call(&input, None).await?.json)
    }
}

/// Like any event, a report holds an id and no text.
fn success(answer: &[u8]) -> Report {
    let answer: Value = serde_json::from_slice(answer).unwrap_or_default();
    let id = answer.get("data").unwrap_or(&answer).get("id");
    let id = id.filter(|id| id.is_number() || id.is_string());
    Report { error: None, result: json!({ "id": id }) }
}

struct Dequeue {
    plugin: SmolStr,
    place: Place,
    entry: Entry,
}

impl QueuedCall for Dequeue {
    fn hops(&self) -> u8 {
        self.entry.hops
    }

    fn dequeue<'a>(&'a self, batch: &'a mut Batch, answer: &'a [u8]) -> BoxFuture<'a, Result<()>> {
        async move {
            let key = self.place.to_string();
            let row = batch.get::<DocumentRow>([self.plugin.as_str(), OUTBOX, &key]).await?;
            let row =
                row.ok_or_else(|| Code::Conflict.because("This call is no longer queued."))?;
            batch.delete(row.row_key());
            if let Some((key, timer)) = self.entry.report_timer(&self.place, &success(answer)) {
                let (collection, key, json) = (TIMERS.into(), key.into(), timer.into());
                batch.put(DocumentRow { collection, key, json, owner: None, ..row });
            }
            batch.next(&DocumentRow::version_counter(&self.plugin));
            Ok(())
        }
        .boxed()
    }
}
