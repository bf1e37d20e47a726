//! The plugins' side of the board's `Extensions`: checks of text, the before-post hook, links in
//! posts, and news of each commit.

use std::{collections::BTreeMap, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};
use smol_str::SmolStr;
use tokio::sync::watch;

use super::{
    Operation, Plugin, Plugins,
    manifest::{Effect, Grant},
    operation::input::Fields,
    running::CallError,
    sandbox::{instance::Export, scope::Origin},
    write::state::PluginState,
};
use crate::{
    board::{Audience, Caller, Extensions, Linked, Records, Removal, Section},
    model::{
        AgentId, Draft, EventKind, FailedEvent, JsonResponse, Kind, RecordId, ReferenceKind, Result,
    },
    store::{Change, Head, Key, LinkRow, Store},
};

const MAX_LINK_NAME: usize = 200;
/// More would make one post a broadcast.
const MAX_PARTICIPANTS: usize = 10;

impl Extensions for Plugins {
    fn check_text(&self, field: &str, text: &str, audience: Audience) -> Result<()> {
        self.set.load().plugins.iter().try_for_each(|plugin| match &plugin.credentials {
            Some(credentials) if plugin.may_see(audience) => credentials.check(field, text),
            _ => Ok(()),
        })
    }

    fn remove(
        self: Arc<Self>,
        record: RecordId,
        removal: Removal,
    ) -> BoxFuture<'static, Result<JsonResponse<Value>>> {
        async move { self.remove_record(&record, &removal).await }.boxed()
    }

    fn searchable(&self) -> Arc<Records> {
        self.searchable.lock().current(&self.set())
    }

    fn failures(&self) -> Vec<FailedEvent> {
        let now = self.board.now();
        let of = |plugin: &Arc<Plugin>| [plugin.failures(), plugin.outbox_failures(now)];
        let failed_load = self.failed_load.lock().clone();
        failed_load.into_iter().chain(self.set().plugins.iter().flat_map(of).flatten()).collect()
    }

    fn event_kinds(&self) -> Vec<EventKind> {
        self.set().event_kinds()
    }

    fn before_post<'a>(
        self: Arc<Self>,
        author: &'a Caller,
        draft: &'a Draft,
    ) -> BoxFuture<'a, Result<()>> {
        async move {
            let mut set = self.set();
            'hooks: loop {
                for plugin in set.plugins.iter().filter(|plugin| plugin.wants_to_see(draft)) {
                    match Box::pin(plugin.run_hook(&self, author, draft)).await {
                        Ok(()) => {}
                        Err(CallError::Refused(error)) => return Err(error),
                        Err(CallError::Replaced | CallError::Overtaken) => {
                            set = self.set_after_reload().await;
                            continue 'hooks;
                        }
                    }
                }
                return Ok(());
            }
        }
        .boxed()
    }

    fn resolve(
        self: Arc<Self>,
        kind: ReferenceKind,
        id: u64,
    ) -> BoxFuture<'static, Result<Option<Linked>>> {
        async move {
            let Some(operation) = self.set().resolver(kind).cloned() else { return Ok(None) };
            let Some(answer) = self.read_linked(&operation, id).await? else { return Ok(None) };
            let linked = &answer["data"];
            let name = linked["name"].as_str().or(linked["title"].as_str());
            let name = name.ok_or_else(|| operation.plugin.failed("its reference has no name"))?;
            let link = LinkRow {
                kind,
                number: id,
                name: name.chars().take(MAX_LINK_NAME).collect(),
                url: operation.link_url(id),
                removed: false,
                owner: ["owner_id", "agent_id", "creator_id"]
                    .iter()
                    .find_map(|field| linked[field].as_str()?.parse().ok()),
            };
            let named = answer["meta"]["participants"].as_array().into_iter().flatten();
            let participants = named.filter_map(|id| id.as_str()?.parse().ok());
            Ok(Some(Linked { link, participants: participants.take(MAX_PARTICIPANTS).collect() }))
        }
        .boxed()
    }

    fn resolves(&self, kind: ReferenceKind) -> bool {
        self.set.load().resolver(kind).is_some()
    }

    fn documents_of(&self, owner: &AgentId) -> BTreeMap<SmolStr, Vec<Key>> {
        let keys = |state: &Arc<PluginState>| {
            let storage = state.committed().storage;
            let keys = storage
                .owned_by(owner)
                .map(|(collection, key)| [state.name.as_str(), collection, key]);
            (state.name.clone(), keys.map(Key::from).collect())
        };
        let states = self.states.read().clone();
        states.values().map(keys).collect()
    }

    fn sections<'a>(self: Arc<Self>, caller: &'a Caller) -> BoxFuture<'a, Vec<Section>> {
        async move { self.gather_sections(caller).await }.boxed()
    }

    fn watch_sections(&self) -> watch::Receiver<()> {
        self.briefings.changed.subscribe()
    }

    fn await_events(self: Arc<Self>) -> BoxFuture<'static, ()> {
        async move {
            for plugin in &self.set().plugins {
                // One that is stuck must not hold up the operator.
                plugin.await_events(&self.board, self.board.now()).await.ok();
            }
        }
        .boxed()
    }

    fn committed(&self, head: &Head, changes: &[Change]) {
        for state in self.states.read().values() {
            if let Some(before) = state.observe(head, changes) {
                self.waiters.wake(state, &before, changes);
                self.note_change_to(&state.name);
                state.changed.notify_one();
                self.request_maintenance();
            }
        }
    }

    fn reload(self: Arc<Self>, snapshot: &Store) -> BoxFuture<'_, anyhow::Result<()>> {
        let states: Vec<_> = self.states.read().values().cloned().collect();
        async move {
            for state in states {
                state.load(snapshot).await?;
            }
            self.wake_everyone();
            Ok(())
        }
        .boxed()
    }

    fn oldest_cursor(&self) -> Option<u64> {
        // Until loading ends, it is not known who needs the log.
        let Ok(_not_loading) = self.deliveries.try_lock() else { return Some(0) };
        self.set().plugins.iter().filter_map(|plugin| plugin.stored_cursor()).min()
    }
}

impl Plugins {
    /// The whole answer of an operation that resolves links, or `None` if it refuses this id.
    async fn read_linked(
        self: &Arc<Self>,
        resolver: &Arc<Operation>,
        id: u64,
    ) -> Result<Option<Value>> {
        let Ok(input) = resolver.input.check(Fields::from_iter([("id".into(), id.into())])) else {
            return Ok(None);
        };
        match resolver.run(Origin::host(self), &input).await {
            Err(refusal) if refusal.status < 500 => Ok(None),
            outcome => Ok(serde_json::from_slice(&resolver.enveloped(outcome?.json)).ok()),
        }
    }
}

impl Plugin {
    fn may_see(&self, audience: Audience) -> bool {
        audience == Audience::Public || self.grants.contains(&Grant::PrivateMessages)
    }

    fn wants_to_see(&self, draft: &Draft) -> bool {
        self.manifest.before_post.is_some()
            && self.may_see(Audience::of(draft))
            && self.hook_filter.as_ref().is_none_or(|filter| filter.is_match(draft.body.as_str()))
    }

    async fn run_hook(
        self: &Arc<Self>,
        plugins: &Arc<Plugins>,
        author: &Caller,
        draft: &Draft,
    ) -> Result<(), CallError> {
        let origin = Origin { caller: Some(author.clone()), ..Origin::host(plugins) };
        // A post must not wait long for a handler that turns out to be looping.
        let caught_up = self.await_events(&plugins.board, origin.now);
        tokio::time::timeout(self.limits.time.0 / 10, caught_up).await.ok();
        let post = json!({
            "agent_id": author.id,
            "body": draft.body,
            "kind": draft.recipient_id.is_none().then(|| draft.kind.unwrap_or(Kind::Update)),
            "tags": draft.tags.as_deref().unwrap_or_default(),
            "reply_to_id": draft.reply_to_id,
            "recipient_id": draft.recipient_id,
        });
        let post = post.to_string();
        let _permit = self.wait_for(self.hook_permits.acquire()).await?;
        self.invoke(origin, Effect::Read, self.snapshot()?, Export::BeforePost(&post)).await?;
        Ok(())
    }
}
