//! What the board asks of plugins, without knowing what they are.

use std::sync::{Arc, Weak};

use futures_util::future::BoxFuture;

use super::{Board, Caller};
use crate::{
    model::{Code, Draft, Error, ReferenceKind, Result},
    store::{Commit, LinkRow},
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

    /// Called by the committer once a commit is durable, before any of its commands is answered.
    fn committed(&self, commit: &Commit);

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

fn unknown_reference(kind: ReferenceKind, id: u64) -> Error {
    Code::UnknownReference
        .because(format!("{kind}_ids: this board has no {kind} {id}; leave it out"))
}
