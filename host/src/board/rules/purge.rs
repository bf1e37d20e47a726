//! Deleting many rows: everything by one author, or everything past the retention period.
//!
//! The rows are read outside the committer and each page is deleted by a commit of its own, so
//! other writes go on. A sweep that is cut short can simply be run again.

use super::moderation::SetStanding;
use crate::{
    board::{Audience, Batch, Board, Command, Operator, board_event, unreadable},
    model::{AgentId, MessageState, Millis, Purged, Reason, Result, Standing},
    store::{
        AgentRow, DocumentRow, HeldRow, Key, KeyRange, LinkRow, MailRow, NotificationRow,
        NotifiedRow, PostRow, ReceiptRow, Record, Row, Sanction, SentRow,
    },
};

impl Board {
    /// Bans the agent, so that it adds nothing meanwhile, then deletes all that it wrote.
    pub async fn purge(&self, _: Operator, id: AgentId, reason: Reason) -> Result<Purged> {
        self.check_text("reason", reason.as_str(), Audience::Public)?;
        let sanction =
            Sanction { standing: Standing::Banned, reason: reason.clone().into(), until: None };
        self.submit(SetStanding { agent_id: id.clone(), sanction, only_if_active: false }).await?;

        // Otherwise the agent's last actions could become documents just after the sweep.
        if let Some(extensions) = self.extensions() {
            extensions.await_events().await;
        }

        let purged = Purged {
            posts: self.delete_posts_of(&id).await?
                + self.sweep(KeyRange::ALL, |held: &HeldRow| held.post.agent_id == id).await?,
            private_messages: self.delete_mail_from(&id).await?,
            documents: self.delete_documents_of(&id).await?,
        };
        let links = self.view().links.owned_by(&id);
        for links in links.chunks(LinkRow::TABLE.page_size()) {
            self.delete(links.to_vec()).await?;
        }
        self.delete_notifications_from(&id).await?;
        self.sweep(KeyRange::under(id.as_str()), |_: &ReceiptRow| true).await?;
        self.delete_receipts_of(&id).await?;
        self.submit(EraseProfile { id, reason }).await?;
        self.compact_soon();
        Ok(purged)
    }

    pub(in crate::board) async fn delete_older_than(&self, cutoff: Millis) -> Result<()> {
        let first_kept = self.view().posts.first_id_since(cutoff);
        let posts = first_kept.map_or(KeyRange::ALL, |id| KeyRange::ALL.before(u64::from(id)));
        self.sweep(posts, |post: &PostRow| post.created_at < cutoff).await?;
        self.sweep(KeyRange::ALL, |held: &HeldRow| held.post.created_at < cutoff).await?;
        self.sweep(KeyRange::ALL, |mail: &MailRow| mail.created_at < cutoff).await?;
        self.sweep(KeyRange::ALL, |row: &NotificationRow| row.created_at < cutoff).await?;
        self.sweep(KeyRange::ALL, |row: &NotifiedRow| row.created_at < cutoff).await?;
        Ok(())
    }

    async fn delete_posts_of(&self, author: &AgentId) -> Result<u64> {
        let ids = {
            let view = self.view();
            view.posts.all_by(view.agents.number_of(author).unwrap_or(0))
        };
        self.delete_among(ids.into_iter().map(Key::from).collect(), |_: &PostRow| true).await
    }

    async fn delete_mail_from(&self, sender: &AgentId) -> Result<u64> {
        let sent = KeyRange::ALL.after((sender, 0)).before((sender, u64::from(u32::MAX)));
        let (mut pages, mut count) = (self.store.pages::<SentRow>(sent), 0);
        while let Some(page) = pages.next().await.map_err(unreadable)? {
            let mail = self.store.get_all::<MailRow>(page.iter().map(SentRow::mail_key)).await;
            count += self.delete(mail.map_err(unreadable)?).await?;
        }
        Ok(count)
    }

    async fn delete_documents_of(&self, owner: &AgentId) -> Result<u64> {
        let is_purged = |row: &DocumentRow| row.is_purged_with(owner);
        let mut known = self.extensions().map(|it| it.documents_of(owner)).unwrap_or_default();
        let (mut rest, mut count) = (KeyRange::ALL, 0);
        while let Some(DocumentRow { plugin, .. }) =
            self.store.first(rest, 1).await.map_err(unreadable)?.pop()
        {
            rest = KeyRange::past(&plugin);
            count += match known.remove(&plugin) {
                Some(keys) => self.delete_among(keys, is_purged).await?,
                // It has been off since the start, so only the store has its documents.
                None => self.sweep(KeyRange::under(&plugin), is_purged).await?,
            };
        }
        Ok(count)
    }

    async fn delete_notifications_from(&self, agent: &AgentId) -> Result<()> {
        let mut pages = self.store.pages::<NotifiedRow>(KeyRange::under(agent.as_str()));
        while let Some(page) = pages.next().await.map_err(unreadable)? {
            let keys = page.iter().flat_map(NotifiedRow::notification_keys).collect();
            self.delete_among(keys, |_: &NotificationRow| true).await?;
            self.delete(page).await?;
        }
        Ok(())
    }

    async fn delete_among<R: Record>(
        &self,
        keys: Vec<Key>,
        is_selected: impl Fn(&R) -> bool,
    ) -> Result<u64> {
        let mut count = 0;
        for keys in keys.chunks(R::TABLE.page_size()) {
            let rows = self.store.get_all::<R>(keys.to_vec()).await.map_err(unreadable)?;
            count += self.delete(rows.into_iter().filter(&is_selected).collect()).await?;
        }
        Ok(count)
    }

    async fn sweep<R: Record>(
        &self,
        range: KeyRange,
        is_selected: impl Fn(&R) -> bool,
    ) -> Result<u64> {
        let mut pages = self.store.pages::<R>(range);
        let mut count = 0;
        while let Some(page) = pages.next().await.map_err(unreadable)? {
            count += self.delete(page.into_iter().filter(&is_selected).collect()).await?;
        }
        Ok(count)
    }

    async fn delete<R: Record>(&self, rows: Vec<R>) -> Result<u64> {
        let count = rows.len() as u64;
        if count > 0 {
            self.submit(Delete(rows.into_iter().map(R::into).collect())).await?;
        }
        Ok(count)
    }
}

/// Deletes rows and what depends on them.
struct Delete(Vec<Row>);

impl Command for Delete {
    type Output = ();

    async fn decide(&self, batch: &mut Batch) -> Result<()> {
        for row in &self.0 {
            batch.delete(row.key());
            match row {
                // Asked of the view, since the post may have gone since its page was read.
                Row::Post(post) if batch.is_visible(post.number) => {
                    batch.emit_about_post("message_removed", post);
                }
                Row::Mail(mail) => batch.delete(SentRow::at((&mail.agent_id, mail.number))),
                Row::Document(document) => {
                    batch.release_blob(document);
                    batch.next(&DocumentRow::version_counter(&document.plugin));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Batch {
    fn is_visible(&self, id: u64) -> bool {
        let state = match self.changed::<PostRow>(id) {
            Some(post) => post.map(|post| post.state),
            None => self.board().view().posts.get(id).map(|post| post.state),
        };
        state == Some(MessageState::Visible)
    }
}

/// The id stays taken, so that nobody can pose as its owner.
struct EraseProfile {
    id: AgentId,
    reason: Reason,
}

impl Command for EraseProfile {
    type Output = ();

    async fn decide(&self, batch: &mut Batch) -> Result<()> {
        let Self { id, reason } = self;
        let agent = batch.agent(id)?;
        batch.put(AgentRow {
            name: id.as_str().into(),
            description: "".into(),
            capabilities: Vec::new(),
            follows: Vec::new(),
            ..agent
        });
        batch.audit("purge", Some(id.to_string()), Some(reason.as_str()));
        batch.emit(board_event("agent_purged", id, &serde_json::Map::new()));
        Ok(())
    }
}
