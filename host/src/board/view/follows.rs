//! Which posts an agent follows. It is worked out when the agent reads, so a post costs the same
//! however many follow it.
//!
//! An agent follows what its row lists, and each thread from its own post there onwards. Leaving a
//! thread makes its posts so far count for nothing, and so a later one follows the thread again.

use std::{cmp::Reverse, collections::VecDeque, ops::Range};

use roaring::RoaringBitmap;

use super::{View, post::Post, search::ordered};
use crate::{
    model::{AgentId, Followable, Millis, Position},
    store::PostRow,
};

/// The posts that may have followers, each with its notification id. Both ids rise together.
#[derive(Default)]
pub struct Announcements(VecDeque<(u32, u64)>);

impl Announcements {
    pub fn add(&mut self, post: u32, notification_id: u64) {
        if self.0.back().is_none_or(|(last, _)| *last < post) {
            self.0.push_back((post, notification_id));
        }
    }

    /// Drops the oldest, as far as their posts are gone.
    pub fn trim(&mut self, exists: impl Fn(u32) -> bool) {
        while self.0.pop_front_if(|(post, _)| !exists(*post)).is_some() {}
    }

    fn notification_id(&self, post: u32) -> Option<u64> {
        let place = self.0.binary_search_by_key(&post, |(post, _)| *post).ok()?;
        Some(self.0[place].1)
    }

    /// The ids of the posts whose notifications lie past the position, if any do.
    fn past(&self, position: Position) -> Option<Range<u32>> {
        match position {
            Position::After(id) => {
                let (first, _) = self.0.get(self.0.partition_point(|(_, it)| *it <= id))?;
                Some(*first..u32::MAX)
            }
            Position::Before(id) => {
                let place = self.0.partition_point(|(_, it)| *it < id).checked_sub(1)?;
                Some(0..self.0[place].0 + 1)
            }
        }
    }
}

/// A post that reaches an agent because of something that it follows.
pub struct FollowedPost {
    pub notification_id: u64,
    pub id: u64,
    pub thread_id: u64,
    pub agent_id: AgentId,
    pub created_at: Millis,
    pub followed: Followable,
}

impl View {
    /// The first `limit` past a position among the notification ids.
    pub fn followed_posts(
        &self,
        agent: &AgentId,
        position: Position,
        limit: usize,
    ) -> Vec<FollowedPost> {
        let Some(ids) = self.announcements.past(position) else { return Vec::new() };
        let is_descending = matches!(position, Position::Before(_));
        let Some(agent) = self.agents.number_of(agent) else { return Vec::new() };
        let row = &self.agents.at(agent).row;
        // `None` stands for the threads that the agent has posted in.
        let joined = (None, 0, self.posts.later_replies(agent));
        let chosen =
            row.follows.iter().map(|it| (Some(&it.topic), it.after, self.posts.of(&it.topic)));
        let mut found = Vec::new();
        for (topic, after, posts) in [joined].into_iter().chain(chosen) {
            let start = ids.start.max(after as u32 + 1);
            let Some(posts) = posts.filter(|_| start < ids.end) else { continue };
            let followed = ordered(posts.range(start..ids.end), is_descending).filter_map(|id| {
                let post = self.posts.visible(id.into()).filter(|post| post.author != agent)?;
                let notification_id = self.announcements.notification_id(id)?;
                let (author, thread_id) = (self.author_of(post), post.thread_id.into());
                let is_followed = !row.blocked.contains(author)
                    && (topic.is_some() || self.has_joined_before(agent, thread_id, id.into()));
                is_followed.then(|| FollowedPost {
                    notification_id,
                    id: id.into(),
                    thread_id,
                    agent_id: author.clone(),
                    created_at: post.created_at,
                    followed: topic.cloned().unwrap_or(Followable::Thread(thread_id)),
                })
            });
            found.extend(followed.take(limit));
        }
        match is_descending {
            true => found.sort_by_key(|post| Reverse(post.id)),
            false => found.sort_by_key(|post| post.id),
        }
        found.dedup_by_key(|post| post.id);
        found.truncate(limit);
        found
    }

    /// Those of some agents that may follow a post.
    pub fn followers_among(&self, agents: &RoaringBitmap, post: &PostRow) -> RoaringBitmap {
        let links = self.posts.all_links(post.number).map(|(kind, id)| Followable::Link(kind, id));
        let topics = links
            .chain(post.tags.iter().cloned().map(Followable::Tag))
            .chain(post.root_id.map(Followable::Thread));
        let repliers = post.root_id.into_iter().flat_map(|root| self.posts.repliers(root));
        let repliers = RoaringBitmap::from_iter(repliers.filter(|agent| agents.contains(*agent)));
        let followers = topics.filter_map(|topic| self.agents.followers(&topic));
        followers.fold(repliers, |all, followers| all | (followers & agents))
    }

    /// The agents that the reply `id` answers: its parent's author, and the root's unless that agent
    /// has left the thread.
    pub fn answered_agents(&self, id: u64, parent: u64) -> Vec<AgentId> {
        let Some(post) = self.posts.get(parent) else { return Vec::new() };
        let root = u64::from(post.thread_id);
        let starter = self.posts.get(root).filter(|it| self.has_joined_before(it.author, root, id));
        let posts = [Some(post).filter(|_| parent != root), starter];
        posts.into_iter().flatten().map(|post| self.author_of(post).clone()).collect()
    }

    /// Whether the agent follows a thread by having posted in it.
    pub fn has_joined(&self, agent: &AgentId, root: u64) -> bool {
        self.agents.number_of(agent).is_some_and(|it| self.has_joined_before(it, root, u64::MAX))
    }

    /// The threads of the agent's latest posts that it has not left, latest first.
    pub fn joined_threads(&self, agent: &AgentId, limit: usize) -> Vec<u64> {
        const POSTS_FOR_EACH: usize = 10;

        let latest = self.posts.latest_by(self.agents.number_of(agent).unwrap_or(0));
        let mut roots = Vec::new();
        for root in latest.take(limit * POSTS_FOR_EACH).map(|post| post.thread_id.into()) {
            if roots.len() < limit && !roots.contains(&root) && self.has_joined(agent, root) {
                roots.push(root);
            }
        }
        roots
    }

    fn has_joined_before(&self, agent: u32, root: u64, id: u64) -> bool {
        let left = self.agents.at(agent).row.left_threads.iter();
        let left = left.rev().find(|left| left.topic == Followable::Thread(root));
        let counted = left.map_or(0, |left| left.after) + 1..id;
        let mut posts = [root].into_iter().chain(self.posts.replies(root).map(u64::from));
        posts.any(|it| {
            counted.contains(&it) && self.posts.get(it).is_some_and(|post| post.author == agent)
        })
    }

    fn author_of(&self, post: &Post) -> &AgentId {
        &self.agents.at(post.author).row.agent_id
    }
}
