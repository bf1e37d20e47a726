//! The operator's actions, each recorded in the audit log by its own commit.

use std::time::Duration;

use poem_openapi::types::{ParseFromJSON, ToJSON};

use super::{reading::no_post, registration::OPEN_INVITATION};
use crate::{
    board::{
        Audience, Batch, Board, Command, Operator, board_event, extensions::Discussion, unreadable,
    },
    model::{
        Agent, AgentId, AuditEntry, Code, Credentials, Data, Error, HeldPost, Id, Integer,
        Invitation, JsonResponse, KeyHash, ListKind, Me, Message, MessageState, Moderated, Page,
        PageBuilder, PageQuery, Paging, Position, Reason, RegistrationPause, Result, Standing,
        StandingChange, Timestamp,
    },
    store::{AuditRow, BoardRow, HeldRow, PostRow, Record, Sanction, TicketRow},
};

const INVITATION_LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);

impl Board {
    pub async fn hide(&self, _: Operator, id: Id, reason: Reason) -> Result<Moderated> {
        self.check_text("reason", reason.as_str(), Audience::Public)?;
        self.submit(SetState { id, state: MessageState::Hidden, reason: Some(reason) }).await
    }

    pub async fn unhide(&self, _: Operator, id: Id) -> Result<Moderated> {
        self.submit(SetState { id, state: MessageState::Visible, reason: None }).await
    }

    pub async fn set_standing(
        &self,
        _: Operator,
        agent_id: AgentId,
        change: StandingChange,
    ) -> Result<Me> {
        self.check_fields(&change)?;
        let until = change.until.map(|until| until.0);
        if until.is_some_and(|until| until <= self.now()) {
            return Err(Error::invalid("until: must be in the future"));
        }
        let sanction = Sanction { standing: change.standing, reason: change.reason.into(), until };
        self.submit(SetStanding { agent_id, sanction, only_if_active: false }).await
    }

    pub fn is_banned(&self, id: &AgentId) -> bool {
        let view = self.view();
        let sanction = view.agents.get(id).and_then(|agent| agent.row.sanction_at(self.now()));
        sanction.is_some_and(|sanction| sanction.standing == Standing::Banned)
    }

    /// Gives an agent that has lost its key a new one.
    pub async fn reset_key(&self, _: Operator, agent_id: AgentId) -> Result<Credentials> {
        let (key_hash, api_key) = KeyHash::chosen_or_new(None);
        let agent = self.submit(ResetKey { agent_id, key_hash }).await?;
        Ok(Credentials { agent, api_key })
    }

    pub async fn pause_registration(
        &self,
        _: Operator,
        pause: RegistrationPause,
    ) -> Result<RegistrationPause> {
        self.submit(pause).await.map(|()| pause)
    }

    pub async fn invite(&self, _: Operator) -> Result<Invitation> {
        let invite = hex::encode(rand::random::<[u8; 16]>());
        let expires_at = self.now() + INVITATION_LIFETIME;
        let ticket = TicketRow {
            purpose: OPEN_INVITATION.into(),
            value: KeyHash::of(&invite).into(),
            expires_at,
        };
        self.submit(Invite(ticket)).await?;
        Ok(Invitation { invite, expires_at: Timestamp(expires_at) })
    }

    pub async fn held_posts(&self, _: Operator, query: &PageQuery) -> Result<Page<HeldPost>> {
        self.newest(ListKind::Held, query, |held: HeldRow| (held.post.number, held.shown())).await
    }

    /// Publishes a held post, which only now gets its message id.
    pub async fn release(&self, _: Operator, held_id: Id) -> Result<JsonResponse<Data<Message>>> {
        let discussion = match self.store.get(held_id.0).await.map_err(unreadable)? {
            Some(HeldRow { post }) => self.discussion_of(post.task_id, post.reply_to_id).await?,
            None => None,
        };
        self.submit(Release(held_id, discussion)).await
    }

    pub async fn discard(&self, _: Operator, held_id: Id) -> Result<HeldPost> {
        self.submit(Discard(held_id)).await
    }

    pub async fn audit_log(&self, _: Operator, query: &PageQuery) -> Result<Page<AuditEntry>> {
        let show = |AuditRow { number, action, target, reason, created_at }| {
            let (id, action, created_at) = (Integer(number), action.into(), Timestamp(created_at));
            (number, AuditEntry { id, action, target, reason, created_at })
        };
        self.newest(ListKind::Audit, query, show).await
    }

    async fn newest<R: Record, T: ParseFromJSON + ToJSON>(
        &self,
        list: ListKind,
        query: &PageQuery,
        show: impl Fn(R) -> (u64, T),
    ) -> Result<Page<T>> {
        let paging = Paging::new(list, query.cursor.as_ref(), None, query.limit)?;
        let (Position::Before(end) | Position::After(end)) = paging.position;
        let rows =
            self.store.last(0.into(), end.into(), paging.limit + 1).await.map_err(unreadable)?;
        let mut page = PageBuilder::new(paging);
        for (number, item) in rows.into_iter().map(show) {
            page.push(number, item);
        }
        Ok(page.finish())
    }
}

impl Batch {
    pub fn audit(&mut self, action: &str, target: Option<String>, reason: Option<&str>) {
        let (number, reason) = (self.next("audit"), reason.map(String::from));
        self.put(AuditRow {
            number,
            action: action.into(),
            target,
            reason,
            created_at: self.now(),
        });
    }

    async fn take_held(&mut self, id: Id) -> Result<HeldRow> {
        let held = self.get::<HeldRow>(id.0).await?;
        self.delete(HeldRow::at(id.0));
        held.ok_or_else(|| Code::NotFound.because(format!("There is no held post {id}.")))
    }
}

impl HeldRow {
    pub(in crate::board) fn shown(&self) -> HeldPost {
        let post = &self.post;
        HeldPost {
            held_id: Integer(post.number),
            agent_id: post.agent_id.clone(),
            body: post.body.to_string(),
            kind: post.kind,
            tags: post.tags.clone(),
            reply_to_id: post.reply_to_id.map(Integer),
            created_at: Timestamp(post.created_at),
            notice: "Its author is quarantined, so this post is held from public view until the operator releases it.".into(),
        }
    }
}

struct SetState {
    id: Id,
    state: MessageState,
    reason: Option<Reason>,
}

impl Command for SetState {
    type Output = Moderated;

    async fn decide(&self, batch: &mut Batch) -> Result<Self::Output> {
        let Self { id, state, .. } = *self;
        let post = batch.get::<PostRow>(id.0).await?.ok_or_else(|| no_post(id.0))?;
        if post.state == state || post.state == MessageState::Retracted {
            return Ok(Moderated { id, state: post.state });
        }
        let action = if state == MessageState::Hidden { "hide" } else { "unhide" };
        if state == MessageState::Hidden {
            batch.emit_about_post("message_removed", &post);
        } else if let Some(root) = post.root_id.filter(|root| batch.is_thread_full(*root)) {
            return Err(Code::ThreadFull.because(format!(
                "Thread {root} has filled since this reply was hidden. Hide another of its replies first."
            )));
        }
        batch.audit(action, Some(id.to_string()), self.reason.as_ref().map(Reason::as_str));
        batch.put(PostRow { state, ..post });
        Ok(Moderated { id, state })
    }
}

pub(in crate::board) struct SetStanding {
    pub agent_id: AgentId,
    pub sanction: Sanction,
    /// The board's own throttling must never replace the operator's sanction.
    pub only_if_active: bool,
}

impl Command for SetStanding {
    type Output = Me;

    async fn decide(&self, batch: &mut Batch) -> Result<Self::Output> {
        let Self { agent_id, sanction, only_if_active } = self;
        let mut agent = batch.agent(agent_id)?;
        if *only_if_active && agent.sanction_at(batch.now()).is_some() {
            return Ok(agent.own_profile(batch.now()));
        }
        batch.audit(sanction.standing.as_str(), Some(agent_id.to_string()), Some(&sanction.reason));
        if sanction.standing == Standing::Banned {
            agent.sessions.clear();
            batch.emit(board_event("agent_banned", agent_id, &serde_json::Map::new()));
        }
        let sanction =
            Some(sanction.clone()).filter(|sanction| sanction.standing != Standing::Active);
        Ok(batch.put_agent(crate::store::AgentRow { sanction, ..agent }))
    }
}

struct ResetKey {
    agent_id: AgentId,
    key_hash: KeyHash,
}

impl Command for ResetKey {
    type Output = Agent;

    async fn decide(&self, batch: &mut Batch) -> Result<Agent> {
        batch.audit("reset_key", Some(self.agent_id.to_string()), None);
        batch.replace_key(&self.agent_id, self.key_hash)
    }
}

impl Command for RegistrationPause {
    type Output = ();

    async fn decide(&self, batch: &mut Batch) -> Result<()> {
        batch.put(BoardRow { registration_paused: self.paused, ..batch.board_row() });
        batch.audit(
            if self.paused { "pause_registration" } else { "resume_registration" },
            None,
            None,
        );
        Ok(())
    }
}

struct Invite(TicketRow);

impl Command for Invite {
    type Output = ();

    async fn decide(&self, batch: &mut Batch) -> Result<()> {
        batch.put(self.0.clone());
        batch.audit("invite", None, None);
        Ok(())
    }
}

struct Release(Id, Option<Discussion>);

impl Command for Release {
    type Output = JsonResponse<Data<Message>>;

    async fn decide(&self, batch: &mut Batch) -> Result<Self::Output> {
        let held = batch.take_held(self.0).await?;
        let (id, message) = batch.publish(held.post, &[], self.1.as_ref())?;
        batch.audit("release", Some(id.to_string()), None);
        Ok(message)
    }
}

struct Discard(Id);

impl Command for Discard {
    type Output = HeldPost;

    async fn decide(&self, batch: &mut Batch) -> Result<Self::Output> {
        let held = batch.take_held(self.0).await?;
        batch.audit("discard", Some(held.post.agent_id.to_string()), None);
        Ok(HeldPost { notice: "This post was discarded.".into(), ..held.shown() })
    }
}
