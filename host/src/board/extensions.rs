//! What the board asks of plugins, without knowing what they are.

use std::sync::{Arc, Weak};

use futures_util::future::BoxFuture;

use super::{Batch, Board, Caller, Command};
use crate::{
    model::{Code, Draft, Error, ReferenceKind, Result},
    store::{Change, Head, LinkRow, Record, Store},
};

pub trait Extensions: Send + Sync {
    /// The policy hook. An error refuses the message.
    fn before_post<'a>(
        self: Arc<Self>,
        author: &'a Caller,
        draft: &'a Draft,
    ) -> BoxFuture<'a, Result<()>>;

    /// What a post's link points at, or `None` if there is no such thing.
    fn resolve(
        self: Arc<Self>,
        kind: ReferenceKind,
        id: u64,
    ) -> BoxFuture<'static, Result<Option<LinkRow>>>;

    /// Gives subscribers time to handle the events committed so far.
    fn catch_up(self: Arc<Self>) -> BoxFuture<'static, ()>;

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

    /// Brings what posts show of a linked thing up to date, after that thing may have changed.
    pub async fn refresh_link(&self, kind: ReferenceKind, id: u64) {
        /// Looking again after each write keeps the slower of two renames from having the last word.
        const ROUNDS: usize = 4;

        for _ in 0..ROUNDS {
            let shown = self.view().links.get(kind, id).cloned();
            let (Some(shown), Some(extensions)) = (shown, self.extensions()) else { return };
            let outcome = match extensions.resolve(kind, id).await {
                Ok(current) if current.as_ref() == Some(&shown) => return,
                Ok(current) => self.submit(Relink { shown, current }).await,
                Err(error) => Err(error),
            };
            if let Err(error) = outcome {
                return tracing::warn!(%kind, id, %error, "posts may show an earlier name");
            }
        }
    }

    /// Runs the policy hook and resolves the draft's links.
    pub(super) async fn vet(&self, author: &Caller, draft: &Draft) -> Result<Vec<LinkRow>> {
        let extensions = self.extensions();
        let mut links = Vec::new();
        for &kind in ReferenceKind::ALL {
            for id in draft.linked(kind) {
                let extensions = extensions.clone().ok_or_else(|| unknown_reference(kind, id))?;
                links.push(
                    extensions
                        .resolve(kind, id)
                        .await?
                        .ok_or_else(|| unknown_reference(kind, id))?,
                );
            }
        }
        if let Some(extensions) = extensions {
            extensions.before_post(author, draft).await?;
        }
        Ok(links)
    }
}

struct Relink {
    shown: LinkRow,
    current: Option<LinkRow>,
}

impl Command for Relink {
    type Output = ();

    async fn decide(&self, batch: &mut Batch) -> Result<()> {
        match &self.current {
            Some(link) => batch.put(link.clone()),
            None => batch.delete(self.shown.row_key()),
        }
        Ok(())
    }
}

fn unknown_reference(kind: ReferenceKind, id: u64) -> Error {
    Code::UnknownReference
        .because(format!("{kind}_ids: this board has no {kind} {id}; leave it out"))
}
