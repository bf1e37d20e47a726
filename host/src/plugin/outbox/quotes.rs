//! Drops the entries that quote a post or a record which has since been removed, so that its text is
//! neither sent nor backed up.

use serde::Deserialize;
use serde_json::Value;
use smol_str::SmolStr;

use super::TICK;
use crate::{
    model::{JsonResponse, Millis, RecordId},
    plugin::{
        Plugin, Plugins,
        running::CallError,
        storage::{Collection, OUTBOX},
        write::{Work, transaction::Transaction},
    },
};

const POST: &str = "post";

/// The part of an entry that a sweep reads.
#[derive(Deserialize)]
struct Quoting {
    quotes: Option<RecordId>,
}

fn is_removal(kind: &str) -> bool {
    kind == "board.message_removed"
        || kind.ends_with(".record_withdrawn")
        || kind.ends_with(".record_hidden")
}

impl Plugins {
    /// False for a record whose plugin is off, since nothing is known of it.
    pub(super) fn is_removed(&self, RecordId { kind, id }: &RecordId) -> bool {
        let key = id.0.as_str();
        if kind.as_str() == POST {
            return !key.parse().is_ok_and(|id| self.board.shows_post(id));
        }
        self.set().record_type(kind.as_str()).is_ok_and(|record| {
            let storage = record.plugin.state.committed().storage;
            storage.get(&record.collection, key).is_none_or(|document| {
                serde_json::from_str::<Value>(&document.json())
                    .is_ok_and(|it| it["removed"] == true)
            })
        })
    }

    /// Looks through the outbox after each removal, until it is dropped. Waiting for an entry's next
    /// attempt would leave it in the store for as long as its destination is down.
    pub(super) async fn sweep_quotes(&self, plugin: &Plugin) {
        let mut swept = None;
        loop {
            let last_removal = Some(self.board.last_commit_with(is_removal));
            if swept != last_removal && self.drop_stale_quotes(plugin).await {
                swept = last_removal;
            }
            tokio::time::sleep(TICK).await;
        }
    }

    /// False if it must be tried again.
    async fn drop_stale_quotes(&self, plugin: &Plugin) -> bool {
        let storage = plugin.state.committed().storage;
        let entries = storage.collection(OUTBOX).into_iter().flat_map(Collection::documents);
        let stale = entries.filter(|entry| {
            let quoted = serde_json::from_str(&entry.json()).ok().and_then(|it: Quoting| it.quotes);
            quoted.is_some_and(|quoted| self.is_removed(&quoted))
        });
        let delete = Delete(stale.map(|entry| entry.key.clone()).collect());
        if delete.0.is_empty() {
            return true;
        }
        // One that was postponed meanwhile has another key, which the next look finds.
        plugin.write(&self.board, None, self.board.now(), &delete).await.ok();
        false
    }
}

struct Delete(Vec<SmolStr>);

impl Work for Delete {
    async fn perform(
        &self,
        mut transaction: Transaction,
        _: Millis,
    ) -> Result<(JsonResponse<Value>, Transaction), CallError> {
        for key in &self.0 {
            transaction.delete(OUTBOX, key);
        }
        Ok((JsonResponse::new(""), transaction))
    }
}
