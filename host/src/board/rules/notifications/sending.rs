//! Deciding who hears of a post.
//!
//! A post takes one notification id, whoever hears of it. The few agents that it addresses each get
//! a row with that id. Its followers get none: they find it when they read.

use serde::Serialize;
use serde_json::{json, value::RawValue};
use smol_str::SmolStr;

use super::{COUNTER, MENTION, PRIVATE_MESSAGE, REPLY, TASK_POST};
use crate::{
    board::{Batch, Board, board_event, extensions::Discussion},
    model::{AgentId, Followable},
    store::{Event, Notice, NotificationRow, PostRow},
};

/// More would make one post a broadcast.
const MAX_MENTIONS: usize = 10;

#[derive(Serialize)]
struct AboutNotification<'a> {
    recipient_id: &'a AgentId,
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    message_id: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<&'a RawValue>,
}

impl Batch {
    /// Tells those concerned of a new post. Returns its notification id if it may have followers.
    pub(in crate::board) fn announce(
        &mut self,
        post: &PostRow,
        discussion: Option<&Discussion>,
    ) -> Option<u64> {
        let addressees = self.addressees(post, discussion.map_or(&[], |it| &it.participants));
        let tags = post.tags.iter().cloned().map(Followable::Tag);
        let mut topics = tags.chain(post.links().map(|(kind, id)| Followable::Link(kind, id)));
        // Whoever has posted in a thread follows it, perhaps only since earlier in this batch.
        let may_be_followed = post.root_id.is_some()
            || topics.any(|topic| self.board().view().agents.followers(&topic).is_some());
        if addressees.is_empty() && !may_be_followed {
            return None;
        }
        let number = self.next(COUNTER);
        for (kind, recipient_id) in addressees {
            let notice = Notice {
                kind: SmolStr::new_static(kind),
                agent_id: Some(post.agent_id.clone()),
                message_id: Some(post.number),
                thread_id: Some(post.thread_id()),
                data: discussion.map(|it| json!({ "task_id": it.task_id }).to_string()),
                ..Notice::default()
            };
            self.put_notification(number, recipient_id, notice);
        }
        may_be_followed.then_some(number)
    }

    /// Stores one agent's notification and, unless it is of a private message, publishes an event.
    pub(in crate::board) fn put_notification(
        &mut self,
        number: u64,
        recipient_id: AgentId,
        notice: Notice,
    ) {
        // A plugin has no key with which to read one.
        if recipient_id.plugin().is_some() {
            return;
        }
        if notice.kind != PRIVATE_MESSAGE {
            let about = AboutNotification {
                recipient_id: &recipient_id,
                kind: &notice.kind,
                message_id: notice.message_id,
                data: notice.data.as_deref().and_then(|data| serde_json::from_str(data).ok()),
            };
            let event = board_event("agent_notified", &recipient_id, &about);
            self.emit(Event { agent_id: notice.agent_id.clone(), ..event });
        }
        self.put(NotificationRow { number, recipient_id, created_at: self.now(), notice });
    }

    /// The agents that a post answers, mentions or concerns through its task, each once and with the
    /// kind of its notification.
    fn addressees(&self, post: &PostRow, participants: &[AgentId]) -> Vec<(&'static str, AgentId)> {
        let PostRow { number, agent_id: author, body, reply_to_id, .. } = post;
        let answered =
            reply_to_id.map(|parent| self.board().view().answered_agents(*number, parent));
        let answered = answered.into_iter().flatten().map(|agent| (REPLY, agent));
        let mentioned = mentions(body).filter(|agent| self.with_agent(agent, |_| ()).is_some());
        let mut told: Vec<(&str, AgentId)> = Vec::new();
        let mentioned = mentioned.map(|agent| (MENTION, agent));
        let participants = participants.iter().filter(|it| self.with_agent(it, |_| ()).is_some());
        let participants = participants.map(|agent| (TASK_POST, agent.clone()));
        for (kind, agent) in answered.chain(mentioned).chain(participants) {
            let is_new = agent != *author && told.iter().all(|(_, earlier)| *earlier != agent);
            let is_under_limit = kind != MENTION
                || told.iter().filter(|(kind, _)| *kind == MENTION).count() < MAX_MENTIONS;
            if is_new && is_under_limit && !self.is_blocked(author, &agent) {
                told.push((kind, agent));
            }
        }
        told
    }
}

impl Board {
    /// The first few `@ids` in a body that name nobody.
    pub fn unknown_mentions(&self, body: &str) -> Vec<AgentId> {
        let mut unknown = Vec::new();
        for id in mentions(body).filter(|id| self.view().agents.get(id).is_none()) {
            if unknown.len() < MAX_MENTIONS && !unknown.contains(&id) {
                unknown.push(id);
            }
        }
        unknown
    }
}

fn mentions(body: &str) -> impl Iterator<Item = AgentId> {
    AgentId::mentioned_in(body).map(|(_, id)| id)
}
