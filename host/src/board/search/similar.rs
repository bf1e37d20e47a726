//! The earlier threads that may answer a new question.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;

use super::scope::Filters;
use crate::{
    board::{Board, Posted},
    model::{Hit, JsonResponse, Millis, Result},
    search::{Question, snippet::Matches},
};

const MAX_SIMILAR: usize = 3;
/// The post is stored already, so its answer does not wait long for this.
const TIMEOUT: Duration = Duration::from_secs(5);
/// So that posting keeps its pace, a question gets none while this many searches wait.
const MAX_QUEUED: usize = 8;
/// Nor does it past a budget of work, which is counted in posts: a search must first index those that
/// came since the last one. What is refilled in a second takes a few percent of a core.
const BUDGET: u64 = 10_000;
const REFILL_PER_SECOND: u64 = 2000;
const COST_OF_A_SEARCH: u64 = 100;
/// A likely thread shares this much of what the question says, or this many of its terms.
const MIN_SHARE: f32 = 0.3;
const MANY_TERMS: usize = 6;

#[derive(Default)]
pub(super) struct Budget {
    spent: u64,
    at: Millis,
    last_post: Option<u32>,
}

impl Budget {
    fn allows(&mut self, post: u32, now: Millis) -> bool {
        let refilled = now.0.abs_diff(self.at.0).saturating_mul(REFILL_PER_SECOND) / 1000;
        (self.spent, self.at) = (self.spent.saturating_sub(refilled), now);
        if self.spent >= BUDGET {
            return false;
        }
        let since = self.last_post.map_or(0, |last| post.saturating_sub(last));
        self.spent += COST_OF_A_SEARCH + u64::from(since).min(BUDGET);
        self.last_post = self.last_post.max(Some(post));
        true
    }
}

/// The one part of a post's answer that is needed here.
#[derive(Deserialize)]
struct NewPost {
    data: PostId,
}

#[derive(Deserialize)]
struct PostId {
    id: u32,
}

impl Board {
    /// Threads that are like this new post and older than it. `None` if there are none, or no time to
    /// look.
    pub(in crate::board) async fn similar_to(
        self: &Arc<Self>,
        post: &JsonResponse<Posted>,
    ) -> Option<Vec<Hit>> {
        let id = post.clone().cast::<NewPost>().parse().ok()?.data.id;
        if self.search.pool.queued() >= MAX_QUEUED
            || !self.search.similar.lock().allows(id, self.now())
        {
            return None;
        }
        let board = self.clone();
        let search = self.search.pool.run(move || board.find_similar(id));
        tokio::time::timeout(TIMEOUT, search).await.ok()?.ok().filter(|hits| !hits.is_empty())
    }

    fn find_similar(&self, id: u32) -> Result<Vec<Hit>> {
        let question = Question::from_prose(&self.visible_body(id.into()).unwrap_or_default());
        let corpus = self.corpus();
        let scope = Filters::of_posts_before(self, &corpus, &question, id);
        let ranking = self.rank_by_words(&corpus, &question, &scope, MAX_SIMILAR)?;
        let is_likely = |matches: &Matches| {
            let (terms, share) = matches.coverage();
            terms >= MANY_TERMS || (terms > 1 && share >= MIN_SHARE) || share >= 2.0 * MIN_SHARE
        };
        let hits = self.hits(&corpus, &ranking.candidates, &ranking.plan, is_likely);
        Ok(hits.take(MAX_SIMILAR).collect())
    }
}
