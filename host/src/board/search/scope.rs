//! What one search may return: the texts that are public now, pass its filters and hold its phrases.

use std::borrow::Cow;

use roaring::RoaringBitmap;

use super::corpus::Corpus;
use crate::{
    board::Board,
    model::{AgentId, Error, Hit, MessageQuery, Result, SearchQuery},
    search::{Group, Key, Question, Scope},
};

pub(super) struct Filters<'a> {
    board: &'a Board,
    corpus: &'a Corpus,
    question: &'a Question,
    posts: Cow<'a, RoaringBitmap>,
    /// `None` when only posts are wanted.
    others: Option<OtherFilters<'a>>,
}

/// The filters that mean something for agents and records too.
struct OtherFilters<'a> {
    hit_type: Option<&'a str>,
    author: Option<&'a AgentId>,
    project_id: Option<u64>,
}

impl<'a> Filters<'a> {
    pub fn of_query(
        board: &'a Board,
        corpus: &'a Corpus,
        question: &'a Question,
        query: &'a SearchQuery,
    ) -> Result<Self> {
        let hit_type = query.hit_type.as_ref().map(|name| name.as_str());
        let types = corpus.types();
        if hit_type.is_some_and(|name| !types.contains(&name)) {
            return Err(Error::invalid(format!("type: must be one of {}", types.join(", "))));
        }
        let project_id = query.project_id.map(|id| id.0);
        let others = OtherFilters { hit_type, author: query.agent_id.as_ref(), project_id };
        let has_post_filter = query.has_filter_only_for_posts();
        let posts = if hit_type.is_some_and(|name| name != Hit::THREAD) {
            Cow::default()
        } else if has_post_filter || others.author.is_some() || project_id.is_some() {
            Cow::Owned(matching_posts(board, board.with_root(&query.post_filters())?.into_owned()))
        } else {
            Cow::Borrowed(&corpus.posts)
        };
        let others = Some(others).filter(|_| !has_post_filter && hit_type != Some(Hit::THREAD));
        Ok(Self { board, corpus, question, posts, others })
    }

    pub fn of_posts_before(
        board: &'a Board,
        corpus: &'a Corpus,
        question: &'a Question,
        id: u32,
    ) -> Self {
        let mut posts = corpus.posts.clone();
        posts.remove_range(id..);
        Self { board, corpus, question, posts: Cow::Owned(posts), others: None }
    }

    fn group_of_other(&self, key: Key) -> Option<Group> {
        let OtherFilters { hit_type, author, project_id } = *self.others.as_ref()?;
        let passes = |its_type: &str, its_author: Option<&AgentId>, its_project: Option<u64>| {
            hit_type.is_none_or(|name| name == its_type)
                && (author.is_none() || author == its_author)
                && (project_id.is_none() || project_id == its_project)
        };
        if let Some(record) = self.corpus.record(key) {
            let is_wanted = passes(&record.record_type, record.author.as_ref(), record.project_id);
            return is_wanted.then_some(record.group);
        }
        let view = self.board.view();
        let agent = view.agents.with_search_key(self.corpus.agent(key)?, key)?;
        passes(Hit::AGENT, Some(&agent.row.agent_id), None).then_some(Group(key.0))
    }
}

/// A list leaves a thread's root out, but a search in the thread should not.
fn matching_posts(board: &Board, filters: MessageQuery) -> RoaringBitmap {
    let view = board.view();
    let mut posts = view.candidates(&filters).into_owned();
    if let Some(root) = filters.thread_id.and_then(|id| u32::try_from(id.0).ok())
        && view.candidates(&MessageQuery { thread_id: None, ..filters }).contains(root)
    {
        posts.insert(root);
    }
    posts
}

impl Scope for Filters<'_> {
    fn may_hold(&self, key: Key) -> bool {
        key.post().map_or(self.others.is_some(), |id| self.posts.contains(id))
    }

    fn group_of(&self, key: Key) -> Option<Group> {
        let group = match key.post() {
            Some(id) if self.posts.contains(id) => {
                Group(self.board.view().posts.visible(id.into())?.thread_id.into())
            }
            Some(_) => return None,
            None => self.group_of_other(key)?,
        };
        let has_phrases = !self.question.has_phrases()
            || self.question.phrases_are_in(&self.board.search_text(self.corpus, key)?);
        has_phrases.then_some(group)
    }
}
