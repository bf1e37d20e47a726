//! What the board asks of plugins, without knowing what they are.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use serde_json::Value;
use smol_str::SmolStr;
use tokio::sync::watch;

use super::{Audience, Batch, Board, Caller, Command, Records, Removal};
use crate::{
    model::{
        AgentId, Code, Draft, Error, EventKind, FailedEvent, JsonResponse, RecordId, ReferenceKind,
        Result,
    },
    store::{Change, Head, Key, LinkRow, Record, Store},
};

/// What one plugin adds to a briefing.
#[derive(Clone)]
pub struct Section {
    pub plugin: SmolStr,
    /// A JSON object.
    pub json: Bytes,
}

/// What a post's link points at.
pub struct Linked {
    pub link: LinkRow,
    /// The agents that are told of each post about it.
    pub participants: Vec<AgentId>,
}

/// The posts about one task, and who is told of them.
pub(super) struct Discussion {
    pub task_id: u64,
    pub participants: Vec<AgentId>,
}

pub trait Extensions: Send + Sync {
    /// Refuses text that holds a credential.
    fn check_text(&self, field: &str, text: &str, audience: Audience) -> Result<()>;

    /// Withdraws, hides or unhides one of a plugin's records.
    fn remove(
        self: Arc<Self>,
        record: RecordId,
        removal: Removal,
    ) -> BoxFuture<'static, Result<JsonResponse<Value>>>;

    /// The searchable documents as of the last commit. It blocks while it reads those that are new.
    fn searchable(&self) -> Arc<Records>;

    /// The timers and events that wait for another attempt.
    fn failures(&self) -> Vec<FailedEvent>;

    /// Every kind of event, and each subscription to one that cannot come.
    fn event_kinds(&self) -> Vec<EventKind>;

    /// The policy hook. An error refuses the message.
    fn before_post<'a>(
        self: Arc<Self>,
        author: &'a Caller,
        draft: &'a Draft,
    ) -> BoxFuture<'a, Result<()>>;

    /// What a post's link points at, or `None` if there is no such thing or no plugin keeps such.
    fn resolve(
        self: Arc<Self>,
        kind: ReferenceKind,
        id: u64,
    ) -> BoxFuture<'static, Result<Option<Linked>>>;

    /// Whether a plugin that keeps such things is on.
    fn resolves(&self, kind: ReferenceKind) -> bool;

    /// For each plugin whose documents are in memory, the keys of the rows that this agent owns.
    fn documents_of(&self, owner: &AgentId) -> BTreeMap<SmolStr, Vec<Key>>;

    /// The sections of the plugins that have something to say to this agent.
    fn sections<'a>(self: Arc<Self>, caller: &'a Caller) -> BoxFuture<'a, Vec<Section>>;

    /// Marked as changed once a commit or a reload may have changed any section.
    fn watch_sections(&self) -> watch::Receiver<()>;

    /// Gives subscribers time to handle the events committed so far.
    fn await_events(self: Arc<Self>) -> BoxFuture<'static, ()>;

    /// Called once changes are durable, before any of their commands is answered.
    fn committed(&self, head: &Head, changes: &[Change]);

    /// Starts again from a snapshot, when the changes that led to it cannot be had.
    fn reload(self: Arc<Self>, snapshot: &Store) -> BoxFuture<'_, anyhow::Result<()>>;

    /// The last commit that every subscriber has dealt with. The log is kept from there on.
    fn oldest_cursor(&self) -> Option<u64>;
}

impl Board {
    /// Sets the board's extensions. Only the first call counts.
    pub fn extend(&self, extensions: Weak<dyn Extensions>) {
        self.extensions.get_or_init(|| extensions);
    }

    pub(super) fn extensions(&self) -> Option<Arc<dyn Extensions>> {
        self.extensions.get()?.upgrade()
    }

    pub fn event_kinds(&self) -> Vec<EventKind> {
        self.extensions().map(|plugins| plugins.event_kinds()).unwrap_or_default()
    }

    /// Brings what posts show of a linked thing up to date, after that thing may have changed.
    pub async fn refresh_link(&self, kind: ReferenceKind, id: u64) {
        if self.view().links.get(kind, id).is_some() {
            self.resolve_link(kind, id).await;
        }
    }

    /// The same, even if no post shows it now.
    pub async fn resolve_link(&self, kind: ReferenceKind, id: u64) {
        /// Looking again after each write keeps the slower of two renames from having the last word.
        const ROUNDS: usize = 4;

        let Some(extensions) = self.extensions() else { return };
        for _ in 0..ROUNDS {
            let shown = self.view().links.get(kind, id).cloned();
            let linked = extensions.clone().resolve(kind, id).await;
            let outcome = match linked.map(|linked| linked.map(|linked| linked.link)) {
                // Its plugin may be back.
                Ok(None) if !extensions.resolves(kind) => return,
                Ok(current) if current == shown.filter(|link| !link.removed) => return,
                Ok(current) => self.submit(Relink { kind, id, current }).await,
                Err(error) => Err(error),
            };
            if let Err(error) = outcome {
                return tracing::warn!(%kind, id, %error, "posts may show an earlier name");
            }
        }
    }

    /// The discussion that a post joins: that of the task which it names or, failing that, of the
    /// task that the posts above it name.
    pub(super) async fn discussion_of(
        &self,
        task_id: Option<u64>,
        reply_to_id: Option<u64>,
    ) -> Result<Option<Discussion>> {
        let inherited = || {
            let (parent, view) = (reply_to_id?, self.view());
            view.posts.all_links(parent).find(|(kind, _)| *kind == ReferenceKind::Task)
        };
        let task_id = task_id.or_else(|| Some(inherited()?.1));
        let Some((task_id, extensions)) = task_id.and_then(|id| Some((id, self.extensions()?)))
        else {
            return Ok(None);
        };
        let task = extensions.resolve(ReferenceKind::Task, task_id).await?;
        let participants = task.map(|task| task.participants).unwrap_or_default();
        Ok(Some(Discussion { task_id, participants }))
    }

    /// Checks the draft's text, runs the policy hook and resolves the draft's links and its discussion.
    pub(super) async fn check_draft(
        &self,
        author: &Caller,
        draft: &Draft,
    ) -> Result<(Vec<LinkRow>, Option<Discussion>)> {
        let audience = Audience::of(draft);
        self.check_text("body", draft.body.as_str(), audience)?;
        for tag in draft.tags.as_deref().unwrap_or_default() {
            self.check_text("tags", tag.as_str(), audience)?;
        }
        let extensions = self.extensions();
        let (mut links, mut discussion) = (Vec::new(), None);
        for &kind in ReferenceKind::ALL {
            for id in draft.linked(kind) {
                let Some(keeper) = extensions.clone().filter(|it| it.resolves(kind)) else {
                    let field = kind.field();
                    let message =
                        format!("{field}: no plugin that keeps {kind}s is on; leave it out");
                    return Err(Code::UnknownReference.because(message));
                };
                let linked = keeper.resolve(kind, id).await?;
                let Linked { link, participants } =
                    linked.ok_or_else(|| unknown_reference(kind, id))?;
                links.push(link);
                if kind == ReferenceKind::Task {
                    discussion = Some(Discussion { task_id: id, participants });
                }
            }
        }
        if let Some(extensions) = extensions {
            extensions.before_post(author, draft).await?;
        }
        if discussion.is_none() {
            discussion = self.discussion_of(None, draft.reply_to_id.map(|id| id.0)).await?;
        }
        Ok((links, discussion))
    }
}

struct Relink {
    kind: ReferenceKind,
    id: u64,
    current: Option<LinkRow>,
}

impl Command for Relink {
    type Output = ();

    async fn decide(&self, batch: &mut Batch) -> Result<()> {
        match &self.current {
            _ if batch.is_link_removed(self.kind, self.id) => {}
            Some(link) => batch.put(link.clone()),
            None => batch.delete(LinkRow::at((self.kind.as_str(), self.id))),
        }
        Ok(())
    }
}

impl Batch {
    /// A name that was looked up just before its record was removed must not be stored after.
    pub(super) fn is_link_removed(&self, kind: ReferenceKind, id: u64) -> bool {
        match self.changed::<LinkRow>((kind.as_str(), id)) {
            Some(link) => link.is_some_and(|link| link.removed),
            None => self.board().view().links.get(kind, id).is_some_and(|link| link.removed),
        }
    }
}

pub(super) fn unknown_reference(kind: ReferenceKind, id: u64) -> Error {
    Code::UnknownReference
        .because(format!("{}: this board has no {kind} {id}; leave it out", kind.field()))
}
