//! Reading an agent's notifications: the rows that were stored for it, merged with the posts that
//! it follows.

mod briefing;
mod follows;
mod sending;

use std::{cmp::Reverse, sync::Arc};

use smol_str::SmolStr;

use super::directory::no_agent;
use crate::{
    board::{
        Board, Reader,
        view::{
            FollowedPost,
            waiting::{Topic, Wait},
        },
    },
    model::{
        AgentId, Integer, JsonResponse, ListKind, Notification, NotificationQuery, Page,
        PageWriter, Paging, Position, Result, Timestamp, write_json,
    },
    store::{Notice, NotificationRow},
};

pub(in crate::board) const COUNTER: &str = "notification";

pub(super) const PRIVATE_MESSAGE: &str = "private_message";
const MENTION: &str = "mention";
const REPLY: &str = "reply";
const TASK_POST: &str = "task_post";
const FOLLOWED: &str = "followed";

/// One notification.
enum Item {
    Stored(Arc<NotificationRow>),
    Followed(FollowedPost),
}

impl Item {
    fn id(&self) -> u64 {
        match self {
            Self::Stored(row) => row.number,
            Self::Followed(post) => post.notification_id,
        }
    }

    fn shown(&self) -> Notification {
        match self {
            Self::Stored(row) => {
                let Notice { kind, agent_id, message_id, thread_id, plugin, data } = &row.notice;
                Notification {
                    id: Integer(row.number),
                    kind: kind.as_str().into(),
                    agent_id: agent_id.clone(),
                    message_id: message_id.map(Integer),
                    thread_id: thread_id.map(Integer),
                    followed: None,
                    plugin: plugin.as_ref().map(SmolStr::to_string),
                    data: data.as_ref().and_then(|json| serde_json::from_str(json).ok()),
                    created_at: Timestamp(row.created_at),
                }
            }
            Self::Followed(post) => Notification {
                id: Integer(post.notification_id),
                kind: FOLLOWED.into(),
                agent_id: Some(post.agent_id.clone()),
                message_id: Some(Integer(post.id)),
                thread_id: Some(Integer(post.thread_id)),
                followed: Some(post.followed.clone()),
                plugin: None,
                data: None,
                created_at: Timestamp(post.created_at),
            },
        }
    }
}

impl Board {
    pub async fn notifications(
        &self,
        reader: &Reader,
        query: &NotificationQuery,
        max_bytes: usize,
    ) -> Result<JsonResponse<Page<Notification>>> {
        let owner = &reader.identified()?.id;
        let paging = Paging::new(
            ListKind::Notifications,
            query.cursor.as_ref(),
            query.after_id,
            query.limit,
        )?;
        let topic = self.notifications_topic(owner)?;
        let mut wait = Wait::for_page(self, reader, &paging, query.wait, || topic)?;
        let mut page = PageWriter::new(paging.within(max_bytes));
        loop {
            let last_issued = self.counter(COUNTER);
            let items = self.items(owner, paging.position, paging.limit + 1, last_issued).await?;
            items.iter().all(|item| page.push(item.id(), |json| write_json(json, &item.shown())));
            if !page.is_empty() || !wait.again(self, last_issued).await? {
                return Ok(self.finish_page(page, last_issued));
            }
        }
    }

    fn notifications_topic(&self, owner: &AgentId) -> Result<Topic> {
        self.view().agents.number_of(owner).map(Topic::Notifications).ok_or_else(|| no_agent(owner))
    }

    /// The two sources are read at different times. Ending both at `last_issued` keeps a later item
    /// of one from taking the reader past an earlier item of the other.
    async fn items(
        &self,
        owner: &AgentId,
        position: Position,
        limit: usize,
        last_issued: u64,
    ) -> Result<Vec<Item>> {
        let position = match position {
            Position::Before(id) => Position::Before(id.min(last_issued + 1)),
            Position::After(_) => position,
        };
        let stored = self.stored_notifications(owner, position, limit).await?;
        let followed = self.view().followed_posts(owner, position, limit);
        let stored = stored.into_iter().map(Item::Stored);
        let mut items = Vec::from_iter(stored.chain(followed.into_iter().map(Item::Followed)));
        items.retain(|item| item.id() <= last_issued);
        // A post has one id for all who hear of it. The sort is stable, so a reply or a mention
        // comes before the same post as followed, and is the one that is kept.
        match position {
            Position::After(_) => items.sort_by_key(Item::id),
            Position::Before(_) => items.sort_by_key(|item| Reverse(item.id())),
        }
        items.dedup_by_key(|item| item.id());
        items.truncate(limit);
        Ok(items)
    }

    /// At least `limit` rows, if there are so many. A notice of a message is left out once the
    /// message is out of view, or while its author is blocked.
    async fn stored_notifications(
        &self,
        owner: &AgentId,
        mut position: Position,
        limit: usize,
    ) -> Result<Vec<Arc<NotificationRow>>> {
        let mut kept = Vec::new();
        while kept.len() < limit {
            let rows = self.feed::<NotificationRow>(owner, position, limit).await?;
            let last = rows.get(limit - 1).map(|row| row.number);
            let view = self.view();
            let blocked = &view.agents.get(owner).ok_or_else(|| no_agent(owner))?.row.blocked;
            kept.extend(rows.into_iter().filter(|row| {
                let Notice { agent_id, message_id: Some(id), thread_id, .. } = &row.notice else {
                    return true;
                };
                agent_id.as_ref().is_none_or(|author| !blocked.contains(author))
                    && (thread_id.is_none() || view.posts.visible(*id).is_some())
            }));
            position = match (position, last) {
                (_, None) => break,
                (Position::After(_), Some(last)) => Position::After(last),
                (Position::Before(_), Some(last)) => Position::Before(last),
            };
        }
        Ok(kept)
    }
}
