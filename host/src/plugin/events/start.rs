//! The writing call that follows each load. It stores the plugin's version and schedules, and tells
//! the plugin if it is new or of another version.

use std::sync::Arc;

use serde_json::{Value, json, value::to_raw_value};

use super::{Delivered, schedule};
use crate::{
    model::{JsonResponse, Millis, Timestamp},
    plugin::{
        Plugin,
        manifest::{INSTALLED, UPDATED},
        running::CallError,
        sandbox::scope::Origin,
        storage::{CURSOR, IDS, LOADED, Storage, TIMERS},
        write::{Work, transaction::Transaction},
    },
};

const VERSION_KEY: &str = "version";

pub struct Start<'a> {
    pub plugin: &'a Arc<Plugin>,
    pub origin: Origin,
}

impl Start<'_> {
    /// False for most loads, which then cost no commit.
    pub fn is_needed(&self) -> bool {
        let mut transaction = Transaction::new(self.plugin.state.committed().storage);
        self.record(&mut transaction, self.origin.now);
        !transaction.is_empty()
    }

    /// Returns the event, if the version is not the last one that was loaded.
    fn record(&self, transaction: &mut Transaction, now: Millis) -> Option<Delivered> {
        schedule::reconcile(self.plugin, transaction, now);
        let (version, storage) = (&self.plugin.manifest.version, &transaction.storage);
        let last = storage.get(LOADED, VERSION_KEY);
        let (kind, data) =
            match last.and_then(|last| serde_json::from_str::<String>(&last.json()).ok()) {
                Some(last) if last == *version => return None,
                None if !self.has_run_before(storage) => (INSTALLED, json!({ "version": version })),
                last => (UPDATED, json!({ "from": last, "to": version })),
            };
        transaction.record(LOADED, VERSION_KEY, &json!(version).to_string());
        let data = to_raw_value(&data).unwrap_or_default();
        Some(Delivered { kind: kind.into(), agent_id: None, at: Timestamp(now), data, hops: 0 })
    }

    /// The stored format 1 has no record of a plugin's version, only of what it did.
    fn has_run_before(&self, storage: &Storage) -> bool {
        let declared = self.plugin.manifest.collections.keys().map(|name| name.as_str());
        let mut collections = declared.chain([CURSOR, IDS, TIMERS]);
        collections.any(|name| storage.collection(name).is_some_and(|it| it.len() > 0))
    }
}

impl Work for Start<'_> {
    async fn perform(
        &self,
        mut transaction: Transaction,
        now: Millis,
    ) -> Result<(JsonResponse<Value>, Transaction), CallError> {
        let subscriptions = &self.plugin.manifest.subscriptions;
        let is_wanted = |event: &Delivered| subscriptions.iter().any(|kind| event.kind == *kind);
        if let Some(event) = self.record(&mut transaction, now).filter(is_wanted) {
            let origin = Origin { now, ..self.origin.clone() };
            transaction = self.plugin.handle_or_retry(origin, transaction, event).await?;
        }
        Ok((JsonResponse::new(""), transaction))
    }
}
