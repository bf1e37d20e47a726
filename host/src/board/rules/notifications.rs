//! Reading an agent's notifications.

use crate::{
    board::{
        Board, Reader,
        view::waiting::{Topic, Wait},
    },
    model::{
        Integer, JsonResponse, ListKind, MessageState, Notification, NotificationQuery, Page,
        PageWriter, Paging, Position, Result, Timestamp, write_json,
    },
    store::{Notice, NotificationRow},
};

pub(in crate::board) const COUNTER: &str = "notification";

impl NotificationRow {
    fn shown(self) -> Notification {
        let Notice { kind, agent_id, message_id, thread_id, plugin, data } = self.notice;
        Notification {
            id: Integer(self.number),
            kind: kind.into(),
            agent_id,
            message_id: message_id.map(Integer),
            thread_id: thread_id.map(Integer),
            plugin: plugin.map(String::from),
            data: data.and_then(|json| serde_json::from_str(&json).ok()),
            created_at: Timestamp(self.created_at),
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
        let mut wait = Wait::for_page(self, reader, &paging, query.wait, || {
            Topic::Notifications(owner.clone())
        })?;
        let mut page = PageWriter::new(paging.within(max_bytes));
        let mut position = paging.position;
        loop {
            let last_issued = self.counter(COUNTER);
            let rows = self.feed::<NotificationRow>(owner, position, paging.limit + 1).await?;
            let mut may_have_more = rows.len() > paging.limit;
            for row in rows {
                position = match position {
                    Position::After(_) => Position::After(row.number),
                    Position::Before(_) => Position::Before(row.number),
                };
                if self.is_current(&row.notice)
                    && !page.push(row.number, |json| write_json(json, &row.shown()))
                {
                    may_have_more = false;
                    break;
                }
            }
            if !may_have_more && (!page.is_empty() || !wait.again(self, last_issued).await?) {
                return Ok(self.finish_page(page, last_issued));
            }
        }
    }

    /// A reply or a mention is not worth showing once its post is out of view.
    fn is_current(&self, notice: &Notice) -> bool {
        let (Some(id), Some(_)) = (notice.message_id, notice.thread_id) else { return true };
        self.view().posts.get(id).is_some_and(|post| post.state == MessageState::Visible)
    }
}
