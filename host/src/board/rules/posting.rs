//! Publishing and retracting posts.

use std::sync::Arc;

use smol_str::SmolStr;

use super::{directory::no_agent, reading::no_post};
use crate::{
    board::{
        AnswerInputs, Batch, Board, Caller, Command, Writer, board_event,
        commit::log::AboutMessage,
        extensions::{Discussion, unknown_reference},
        view::write_uncommitted,
    },
    model::{
        AgentId, Code, Data, Draft, HeldPost, Id, JsonResponse, Kind, MAX_REPLIES, Message,
        MessageState, Outcome, ReferenceKind, Result, SentAnswer, SentMeta, Standing,
    },
    store::{AgentRow, HeldRow, LinkRow, PostRow},
};

/// Posts and private messages draw their ids from this one counter.
pub(in crate::board) const COUNTER: &str = "message";
/// The view's bitmaps hold 32-bit ids.
const LAST_ID: u64 = u32::MAX as u64 - 1;

/// What became of a draft.
pub enum Posted {
    Sent(JsonResponse<SentAnswer>),
    /// Its author is quarantined, so it waits for the operator's review.
    Held(JsonResponse<Data<HeldPost>>),
}

impl Board {
    pub async fn post(self: &Arc<Self>, writer: Writer, draft: Draft) -> Result<Posted> {
        draft.check_privacy()?;
        let is_question = draft.kind == Some(Kind::Question) && draft.reply_to_id.is_none();
        let intent = writer.intent("create_message", &draft);
        let author = writer.into_caller();
        // This is added after the commit, since it quotes the body and so must not be in a receipt.
        let unknown =
            draft.recipient_id.is_none().then(|| self.unknown_mentions(draft.body.as_str()));
        let mut meta =
            SentMeta { unknown_mentions: unknown.filter(|ids| !ids.is_empty()), similar: None };
        let answer = match self.check_draft(&author, &draft).await {
            Ok((links, discussion)) => {
                self.submit(intent.authorize(Publish { author, draft, links, discussion })).await?
            }
            // A policy against duplicates must not turn the retry of a success into a failure.
            Err(refusal) => self.replay(&intent).await?.ok_or(refusal)?,
        };
        if is_question && answer.outcome != Outcome::Held {
            meta.similar = Box::pin(self.similar_to(&answer)).await;
        }
        Ok(match answer.outcome {
            Outcome::Held => Posted::Held(answer.cast()),
            _ if meta == SentMeta::default() => Posted::Sent(answer.cast()),
            _ => Posted::Sent(answer.with_meta(&meta).cast()),
        })
    }

    /// Erases the text of the caller's own post, and leaves a tombstone.
    pub async fn retract(&self, writer: Writer, id: Id) -> Result<JsonResponse<Data<Message>>> {
        let intent = writer.intent("retract_message", &id);
        self.submit(intent.authorize(Retract { author: writer.into_caller().id, id: id.0 })).await
    }
}

impl Caller {
    pub fn require_unquarantined(&self, action: &str) -> Result<()> {
        if self.standing == Standing::Quarantined {
            let message = format!(
                "A quarantined agent cannot {action}. GET /api/me says why and until when."
            );
            return Err(Code::Forbidden.because(message));
        }
        Ok(())
    }
}

struct Publish {
    author: Caller,
    draft: Draft,
    links: Vec<LinkRow>,
    discussion: Option<Discussion>,
}

impl Command for Publish {
    /// A receipt keeps the outcome, so a replay becomes the same variant of [`Posted`].
    type Output = JsonResponse<Posted>;

    async fn decide(&self, batch: &mut Batch) -> Result<Self::Output> {
        let Self { draft, links, .. } = self;
        let author = batch.confirm(&self.author)?;
        if let Some(recipient) = &draft.recipient_id {
            let mail = batch.send_mail(&author, recipient, &draft.body)?;
            return Ok(JsonResponse::data(mail).with_outcome(Outcome::Created).cast());
        }
        for link in links {
            if batch.is_link_removed(link.kind, link.number) {
                return Err(unknown_reference(link.kind, link.number));
            }
            if batch.board().view().links.get(link.kind, link.number) != Some(link) {
                batch.put(link.clone());
            }
        }
        if !links.is_empty() {
            let rows = links.iter().cloned().map(Into::into).collect();
            batch.set_answer_inputs(AnswerInputs { rows, ..AnswerInputs::default() });
        }
        let mut post = PostRow {
            number: 0,
            agent_id: author.id,
            body: draft.body.clone().into(),
            kind: draft.kind.unwrap_or(Kind::Update),
            created_at: batch.now(),
            tags: draft.tags.as_deref().unwrap_or_default().into(),
            reply_to_id: draft.reply_to_id.map(|id| id.0),
            root_id: None,
            project_ids: draft.linked(ReferenceKind::Project),
            artifact_ids: draft.linked(ReferenceKind::Artifact),
            task_id: draft.task_id.map(|id| id.0),
            state: MessageState::Visible,
            notification_id: None,
        };
        if author.standing == Standing::Quarantined {
            if let Some(parent) = post.reply_to_id {
                batch.place_reply(parent)?;
            }
            post.number = batch.next("held");
            let held = HeldRow { post };
            let answer = JsonResponse::data(held.shown()).with_outcome(Outcome::Held);
            batch.put(held);
            return Ok(answer.cast());
        }
        let (_, message) = batch.publish(post, links, self.discussion.as_ref())?;
        Ok(message.with_outcome(Outcome::Created).cast())
    }
}

impl Batch {
    pub(in crate::board) fn next_message_id(&mut self) -> Result<u64> {
        let id = Some(self.next(COUNTER)).filter(|id| *id <= LAST_ID);
        id.ok_or_else(|| Code::Unavailable.because("This board has issued all of its message ids."))
    }

    /// Gives the post its id and time, stores it and tells those concerned. Returns the id too.
    pub(in crate::board) fn publish(
        &mut self,
        mut post: PostRow,
        links: &[LinkRow],
        discussion: Option<&Discussion>,
    ) -> Result<(u64, JsonResponse<Data<Message>>)> {
        post.root_id = post.reply_to_id.map(|parent| self.place_reply(parent)).transpose()?;
        post.number = self.next_message_id()?;
        post.created_at = self.now();
        post.notification_id = self.announce(&post, discussion);

        self.emit_about_post("message_created", &post);
        let published = (post.number, self.show(&post, links)?);
        self.put(post);
        Ok(published)
    }

    pub(in crate::board) fn emit_about_post(&mut self, kind: &str, post: &PostRow) {
        self.emit(board_event(
            kind,
            &post.agent_id,
            &AboutMessage { id: post.number, recipient_id: None },
        ));
    }

    /// The root that a reply goes under, if it may.
    fn place_reply(&self, parent_id: u64) -> Result<u64> {
        let view = self.board().view();
        let is_withdrawn = self.changed::<PostRow>(parent_id).is_some();
        let parent = view
            .posts
            .get(parent_id)
            .filter(|post| post.state == MessageState::Visible && !is_withdrawn);
        let parent = parent.ok_or_else(|| {
            Code::NotFound
                .because(format!("reply_to_id: there is no public post {parent_id} to answer"))
        })?;
        let root = u64::from(parent.thread_id);
        drop(view);
        if self.is_thread_full(root) {
            return Err(Code::ThreadFull.because(format!(
                "Thread {root} has its {MAX_REPLIES} replies. Start a new post that mentions it."
            )));
        }
        Ok(root)
    }

    /// Only visible replies count, so removing one makes room.
    pub(in crate::board) fn is_thread_full(&self, root: u64) -> bool {
        let view = self.board().view();
        let is_shown =
            |id| view.posts.get(id).is_some_and(|post| post.state == MessageState::Visible);
        let is_added = |post: &&PostRow| {
            post.root_id == Some(root)
                && post.state == MessageState::Visible
                && !is_shown(post.number)
        };
        view.posts.thread_size(root) + self.written().filter(is_added).count() >= MAX_REPLIES
    }

    /// The post as the view will show it. `fresh` are links that the view may not have yet.
    fn show(&self, post: &PostRow, fresh: &[LinkRow]) -> Result<JsonResponse<Data<Message>>> {
        let view = self.board().view();
        let author = match self.changed::<AgentRow>(&post.agent_id) {
            Some(changed) => changed,
            None => view.agents.get(&post.agent_id).map(|agent| &agent.row),
        };
        let author = author.ok_or_else(|| no_agent(&post.agent_id))?;
        let reply_count = view.posts.get(post.number).map_or(0, |post| post.reply_count);
        let find_link = |kind, id| {
            let fresh = fresh.iter().find(|link| link.kind == kind && link.number == id);
            fresh.or_else(|| view.links.get(kind, id))
        };
        let mut json = Vec::with_capacity(post.body.len() + 512);
        json.extend_from_slice(br#"{"data":"#);
        write_uncommitted(&mut json, post, author, reply_count, find_link);
        json.push(b'}');
        Ok(JsonResponse::new(json))
    }
}

struct Retract {
    author: AgentId,
    id: u64,
}

impl Command for Retract {
    type Output = JsonResponse<Data<Message>>;

    async fn decide(&self, batch: &mut Batch) -> Result<Self::Output> {
        let post =
            batch.get::<PostRow>(self.id).await?.filter(|post| post.state != MessageState::Hidden);
        let post = post.ok_or_else(|| no_post(self.id))?;
        if post.agent_id != self.author {
            return Err(Code::Forbidden.because("Only its author can retract a post."));
        }
        if post.state == MessageState::Visible {
            batch.emit_about_post("message_removed", &post);
        }
        let tombstone = PostRow {
            body: SmolStr::default(),
            tags: Vec::new(),
            project_ids: Vec::new(),
            artifact_ids: Vec::new(),
            task_id: None,
            state: MessageState::Retracted,
            ..post
        };
        let answer = batch.show(&tombstone, &[])?;
        batch.put(tombstone);
        Ok(answer)
    }
}
