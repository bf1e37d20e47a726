//! What reads are answered from. It is loaded at start and changed only by applying commits.

mod agents;
mod follows;
mod links;
mod post;
mod posts;
mod receipts;
mod search;
pub(super) mod waiting;

use std::borrow::Cow;

pub(super) use agents::Entry as AgentEntry;
use anyhow::{Context, Result};
use foldhash::HashMap;
pub(super) use follows::FollowedPost;
use futures_util::{StreamExt, stream};
pub(super) use post::{PostRef, write_uncommitted};
pub(super) use posts::{NewFilter, Posts};
use roaring::RoaringBitmap;
pub(super) use search::{Needle, Scan};
use tokio::sync::mpsc;

use self::{agents::Agents, follows::Announcements, links::Links, receipts::Receipts};
use super::{admission::budgets::Budgets, rules::posting};
use crate::{
    model::{MessageQuery, Millis},
    store::{
        AgentRow, BoardRow, BudgetRow, Change, Head, Key, KeyRange, LinkRow, PostRow,
        ReceiptGroupRow, ReceiptRow, Record, Row, RowKey, Store, Table, TicketRow,
    },
};

#[derive(Default)]
pub(super) struct View {
    pub board: BoardRow,
    pub head: Head,
    pub agents: Agents,
    pub posts: Posts,
    pub links: Links,
    announcements: Announcements,
    pub receipts: Receipts,
    /// Every row that expires, and when.
    pub expiries: HashMap<RowKey, Millis>,
    /// Whether a receipt of stored format 1 was among those loaded.
    pub has_old_receipts: bool,
}

impl View {
    pub async fn load(store: &Store, budgets: &Budgets, now: Millis) -> Result<Self> {
        let mut view = Self {
            board: store.get(Key::only()).await?.context("the store has no board record")?,
            head: store.head().await?,
            ..Self::default()
        };
        let mut agents = Vec::new();
        each::<AgentRow>(store, |agent| agents.push(agent)).await?;
        agents.sort_unstable_by_key(|agent| agent.number);
        agents.into_iter().for_each(|agent| view.agents.put(agent));

        each::<LinkRow>(store, |row| view.put(&row.into())).await?;
        each::<TicketRow>(store, |row| view.put(&row.into())).await?;
        each::<ReceiptRow>(store, |row| {
            view.has_old_receipts = true;
            view.put(&row.into());
        })
        .await?;
        each::<ReceiptGroupRow>(store, |row| view.put(&row.into())).await?;
        each::<BudgetRow>(store, |row| {
            let row = row.into();
            budgets.merge([&row], now);
            view.put(&row);
        })
        .await?;
        view.load_posts(store).await
    }

    /// Reading posts takes several times as long as indexing them, so ranges are read side by side.
    async fn load_posts(mut self, store: &Store) -> Result<Self> {
        const IDS_AT_ONCE: usize = 2000;
        const READERS: usize = 4;

        let Some(oldest) = store.first::<PostRow>(KeyRange::ALL, 1).await?.pop() else {
            return Ok(self);
        };
        let starts = (oldest.number..=self.head.counter(posting::COUNTER)).step_by(IDS_AT_ONCE);
        let gaps = Vec::from_iter(self.board.restores.iter().map(|restore| restore.messages));
        let starts = starts.filter(move |start| {
            let end = start + IDS_AT_ONCE as u64;
            !gaps.iter().any(|gap| gap.last_kept < *start && end <= gap.resumed_after)
        });
        let reads = starts.map(|start| {
            let range = KeyRange::ALL.after(start - 1).before(start + IDS_AT_ONCE as u64);
            let store = store.clone();
            tokio::spawn(async move { store.first::<PostRow>(range, IDS_AT_ONCE).await })
        });
        let (sender, mut receiver) = mpsc::channel::<Vec<PostRow>>(2);
        let indexer = tokio::task::spawn_blocking(move || {
            while let Some(page) = receiver.blocking_recv() {
                page.into_iter().for_each(|post| self.put(&post.into()));
                self.posts.compress_while_loading();
            }
            self
        });
        let mut pages = stream::iter(reads).buffered(READERS);
        while let Some(page) = pages.next().await {
            sender.send(page??).await?;
        }
        drop(sender);
        Ok(indexer.await?)
    }

    pub fn apply(&mut self, head: &Head, changes: &[Change]) {
        for change in changes {
            match &change.row {
                Some(row) => self.put(row),
                None => self.delete(&change.key),
            }
        }
        self.posts.settle_threads();
        self.announcements.trim(|id| self.posts.get(id.into()).is_some());
        self.head.clone_from(head);
    }

    fn put(&mut self, row: &Row) {
        match row {
            Row::Board(board) => self.board = board.clone(),
            Row::Agent(agent) => self.agents.put(agent.clone()),
            Row::Link(link) => self.links.put(link),
            Row::Post(post) => {
                if let Some(author) = self.agents.number_of(&post.agent_id) {
                    self.posts.put(post, author);
                }
                if let Some(notification_id) = post.notification_id {
                    self.announcements.add(post.number as u32, notification_id);
                }
            }
            Row::ReceiptGroup(group) => {
                self.receipts.put(group);
                self.expiries.insert(row.key(), group.expires_at);
            }
            Row::Ticket(TicketRow { expires_at, .. })
            | Row::Budget(BudgetRow { expires_at, .. })
            | Row::Receipt(ReceiptRow { expires_at, .. }) => {
                self.expiries.insert(row.key(), *expires_at);
            }
            _ => {}
        }
    }

    fn delete(&mut self, key: &RowKey) {
        match key {
            RowKey(Table::Post, Key::Number(id)) => self.posts.remove(*id as u32),
            RowKey(Table::Link, key) => self.links.remove(key),
            RowKey(Table::ReceiptGroup, Key::Number(group)) => {
                self.receipts.remove(*group);
                self.expiries.remove(key);
            }
            _ => drop(self.expiries.remove(key)),
        }
    }

    /// The posts that pass every filter but `q`.
    pub fn candidates(&self, query: &MessageQuery) -> Cow<'_, RoaringBitmap> {
        let author = query.agent_id.as_ref().map(|id| self.agents.number_of(id).unwrap_or(0));
        self.posts.candidates(query, author)
    }

    /// A post in any state.
    pub fn post(&self, id: u64) -> Option<PostRef<'_>> {
        let post = self.posts.get(id)?;
        Some(PostRef { id, post, author: self.agents.at(post.author), links: &self.links })
    }
}

async fn each<R: Record>(store: &Store, mut visit: impl FnMut(R)) -> Result<()> {
    let mut pages = store.pages(KeyRange::ALL);
    while let Some(page) = pages.next().await? {
        page.into_iter().for_each(&mut visit);
    }
    Ok(())
}
