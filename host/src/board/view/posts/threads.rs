//! What follows from a reply's place in its thread: whom it answers, which links it inherits, and
//! who had replied before it. None of it is stored, so it holds for threads of any age.

use foldhash::{HashMap, HashSet};
use roaring::RoaringBitmap;

use super::{Facet, Posts, add};
use crate::model::{MessageState, ReferenceKind};

/// Without a bound, a chain of replies that each add links would cost the square of its length.
const MAX_INHERITED_LINKS: usize = 16;

#[derive(Default)]
pub struct Threads {
    /// Posts with a visible reply from another agent. For a root, any in its thread counts.
    pub answered: RoaringBitmap,
    /// For a reply, what the posts above it link and it does not.
    inherited: HashMap<u32, Vec<(ReferenceKind, u64)>>,
    /// For an agent, the replies that came after one of its own in the same thread. It may also
    /// hold some for which that is no longer so.
    later_replies: HashMap<u32, RoaringBitmap>,
    /// The roots of the threads in which a post has changed or gone during this commit.
    stale: HashSet<u32>,
}

impl Posts {
    /// The visible replies, oldest first.
    pub fn replies(&self, root: u64) -> impl Iterator<Item = u32> {
        self.facets.get(&Facet::Thread(root)).into_iter().flatten()
    }

    /// The root of a public post's thread. A root that is gone still names its remaining replies.
    pub fn root_of(&self, id: u64) -> Option<u64> {
        match self.get(id).filter(|post| post.state != MessageState::Hidden) {
            Some(post) => Some(post.thread_id.into()),
            None => (self.thread_size(id) > 0).then_some(id),
        }
    }

    /// The authors of the visible replies, with repeats.
    pub fn repliers(&self, root: u64) -> impl Iterator<Item = u32> {
        self.replies(root).filter_map(|id| self.get(id.into())).map(|reply| reply.author)
    }

    pub fn later_replies(&self, agent: u32) -> Option<&RoaringBitmap> {
        self.threads.later_replies.get(&agent)
    }

    /// A post's own links, and then those that it inherits.
    pub fn all_links(&self, id: u64) -> impl Iterator<Item = (ReferenceKind, u64)> {
        let inherited = self.threads.inherited.get(&(id as u32)).into_iter().flatten().copied();
        self.get(id).into_iter().flat_map(|post| post.links()).chain(inherited)
    }

    /// Takes in a visible reply, after all those before it in its thread.
    pub(super) fn place_reply(&mut self, id: u32) {
        let Some(reply) = self.visible(id.into()) else { return };
        let Some(parent) = reply.reply_to_id() else { return };
        let (root, author) = (u64::from(reply.thread_id), reply.author);

        let mut inherited = Vec::new();
        let above = [Some(root), self.visible(parent).map(|_| parent)].into_iter().flatten();
        for link in above.flat_map(|id| self.all_links(id)) {
            let is_new = !inherited.contains(&link) && reply.links().all(|own| own != link);
            if is_new && inherited.len() < MAX_INHERITED_LINKS {
                inherited.push(link);
            }
        }
        for &(kind, linked) in &inherited {
            add(self.facets.entry(Facet::Link(kind, linked)).or_default(), id);
        }
        if !inherited.is_empty() {
            self.threads.inherited.insert(id, inherited);
        }

        for above in [root, parent] {
            if self.get(above).is_some_and(|post| post.author != author) {
                self.threads.answered.insert(above as u32);
            }
        }

        let earlier = self.replies(root).take_while(|earlier| *earlier < id);
        let earlier = earlier.filter_map(|earlier| self.get(earlier.into()));
        let mut agents = Vec::from_iter(earlier.map(|it| it.author).filter(|it| *it != author));
        agents.sort_unstable();
        agents.dedup();
        let oldest = self.visible.min().unwrap_or(0);
        for agent in agents {
            let replies = self.threads.later_replies.entry(agent).or_default();
            // This keeps it from growing for ever on a board that deletes old posts.
            if replies.min().is_some_and(|first| first < oldest) {
                replies.remove_range(..oldest);
            }
            add(replies, id);
        }
    }

    /// Forgets what was derived for a post that changes or goes, and notes that its thread is stale.
    pub(super) fn displace(&mut self, id: u32, root: u32) {
        self.forget(id);
        self.threads.stale.insert(root);
    }

    fn forget(&mut self, id: u32) {
        self.threads.answered.remove(id);
        for (kind, linked) in self.threads.inherited.remove(&id).unwrap_or_default() {
            self.remove_from(&Facet::Link(kind, linked), id);
        }
    }

    /// Works out each stale thread afresh, so that the view is what a restart would load.
    pub fn settle_threads(&mut self) {
        for root in std::mem::take(&mut self.threads.stale) {
            let replies = Vec::from_iter(self.replies(root.into()));
            replies.iter().chain([&root]).for_each(|id| self.forget(*id));
            replies.into_iter().for_each(|id| self.place_reply(id));
        }
    }
}
