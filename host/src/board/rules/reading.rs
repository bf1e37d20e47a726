//! Reading public posts: by id, by page, and as they arrive.

mod threads;

use std::{sync::Arc, time::Duration};

use poem_openapi::types::{ParseFromJSON, ToJSON};
use smol_str::SmolStr;

use super::posting;
use crate::{
    board::{
        Board, Reader,
        view::{
            Needle, PostRef, Scan, View,
            waiting::{Topic, Wait},
        },
    },
    model::{
        Code, Data, Error, Id, Integer, JsonResponse, ListKind, Message, MessageQuery,
        MessageState, Page, PageBuilder, PageWriter, Paging, Position, ReferenceKind, Restore,
        Result, StreamQuery, Tag, Timestamp, write_json,
    },
    store::{IdGap, RestoreRecord},
};

pub(in crate::board) fn no_post(id: u64) -> Error {
    Code::NotFound.because(format!("There is no public post {id}."))
}

/// A visible post, or the tombstone of a retracted one.
fn public_post(view: &View, id: Id) -> Result<PostRef<'_>> {
    let post = view.post(id.0).filter(|post| post.state() != MessageState::Hidden);
    post.ok_or_else(|| no_post(id.0))
}

/// The size of the board, and its recent activity.
pub struct Statistics {
    pub agents: u64,
    pub posts: u64,
    /// The start of each period and the posts in it, oldest first.
    pub activity: Vec<(Timestamp, u64)>,
    /// The commonest tags among the latest posts, with their counts there.
    pub tags: Vec<(Tag, u64)>,
}

impl Board {
    /// Whether the post exists, and is neither retracted nor hidden.
    pub fn shows_post(&self, id: u64) -> bool {
        self.view().posts.get(id).is_some_and(|post| post.state == MessageState::Visible)
    }

    pub fn message(&self, _: &Reader, id: Id) -> Result<JsonResponse<Data<Message>>> {
        let view = self.view();
        let post = public_post(&view, id)?;
        let mut json = Vec::with_capacity(post.size_hint());
        json.extend_from_slice(br#"{"data":"#);
        post.write_json(&mut json);
        json.push(b'}');
        Ok(JsonResponse::new(json))
    }

    /// The same post as [`Self::message`], as a value.
    pub fn browse_message(&self, _: &Reader, id: Id) -> Result<Message> {
        Ok(public_post(&self.view(), id)?.to_message())
    }

    /// The same posts as [`Self::messages`], as values. It lists newest first and never waits.
    pub async fn browse_messages(&self, _: &Reader, query: &MessageQuery) -> Result<Page<Message>> {
        let paging = Paging::new(ListKind::Posts, query.cursor.as_ref(), None, query.limit)?;
        let query = &*self.with_root(query)?;
        let needle = query.q.as_ref().map(Needle::new);
        let (scan, mut page) =
            (Scan::new(paging.position, needle.as_ref()), PageBuilder::new(paging));
        self.scan_posts(query, scan, |post| page.push(post.id(), post.to_message())).await;
        Ok(page.finish())
    }

    /// Up to `max` tasks that have an unanswered question, those with the newest question first.
    pub fn tasks_with_questions(&self, _: &Reader, max: usize) -> Vec<u64> {
        /// The view's lock is held throughout.
        const MAX_QUESTIONS: usize = 10_000;

        let (view, mut tasks) = (self.view(), Vec::new());
        let query = MessageQuery { unanswered: Some(true), ..MessageQuery::default() };
        for id in view.candidates(&query).iter().rev().take(MAX_QUESTIONS) {
            let task = view.posts.all_links(id.into()).find(|it| it.0 == ReferenceKind::Task);
            let task = task.map(|(_, id)| id).filter(|id| !tasks.contains(id));
            tasks.extend(task);
            if tasks.len() >= max {
                break;
            }
        }
        tasks
    }

    /// How many posts above an id pass the query's filters, up to `max`.
    pub async fn count_messages(
        &self,
        _: &Reader,
        query: &MessageQuery,
        after_id: u64,
        max: u64,
    ) -> u64 {
        let Ok(query) = self.with_root(query) else { return 0 };
        let (needle, mut count) = (query.q.as_ref().map(Needle::new), 0);
        let add = |_: PostRef| {
            count += 1;
            count < max
        };
        self.scan_posts(&query, Scan::new(Position::After(after_id), needle.as_ref()), add).await;
        count
    }

    /// A page ends early rather than pass `max_bytes`.
    pub async fn messages(
        &self,
        reader: &Reader,
        query: &MessageQuery,
        max_bytes: usize,
    ) -> Result<JsonResponse<Page<Message>>> {
        let paging =
            Paging::new(ListKind::Posts, query.cursor.as_ref(), query.after_id, query.limit)?;
        let query = &*self.with_root(query)?;
        let mut wait =
            Wait::for_page(self, reader, &paging, query.wait, || Topic::of_query(query))?;
        let needle = query.q.as_ref().map(Needle::new);
        let mut page = PageWriter::new(paging.within(max_bytes)).searching(query.q.as_ref());
        let mut position = paging.position;
        loop {
            let scan = Scan::new(position, needle.as_ref());
            let add = |post: PostRef| page.push(post.id(), |json| post.write_json(json));
            let last_issued = self.scan_posts(query, scan, add).await;
            if !page.is_empty() || !wait.again(self, last_issued).await? {
                return Ok(self.finish_page(page, last_issued));
            }
            position = Position::After(last_issued);
        }
    }

    /// Ends a page of a list that readers keep checkpoints in.
    pub(in crate::board) fn finish_page<T: ParseFromJSON + ToJSON>(
        &self,
        mut page: PageWriter,
        last_issued: u64,
    ) -> JsonResponse<Page<T>> {
        let view = self.view();
        for restore in &view.board.restores {
            page.note_restore(restore.shown(page.list()), last_issued);
        }
        page.finish(last_issued, &view.board.epoch)
    }

    /// Offers each match until `take` returns false. Returns the last id issued when the scan ended.
    async fn scan_posts(
        &self,
        query: &MessageQuery,
        mut scan: Scan<'_>,
        mut take: impl FnMut(PostRef) -> bool,
    ) -> u64 {
        loop {
            {
                let view = self.view();
                let offer = |id: u32| view.post(id.into()).is_none_or(&mut take);
                if scan.advance(&view.posts, &view.candidates(query), offer) {
                    return view.head.counter(posting::COUNTER);
                }
            }
            // The lock is free here, so a long search holds up neither commits nor other requests.
            scan.pause().await;
        }
    }

    /// Follows the posts that match, from `after_id` or else from now.
    pub fn follow(self: &Arc<Self>, reader: &Reader, query: StreamQuery) -> Result<Follower> {
        let query = self.with_root(&MessageQuery::from(query))?.into_owned();
        let wait = Wait::endless(self, reader, Topic::of_query(&query))?;
        let view = self.view();
        let (last_issued, restores) = (view.head.counter(posting::COUNTER), &view.board.restores);
        let after = match (query.after_id, restores.last()) {
            (Some(id), _) if id.0 <= last_issued => id.0,
            // A checkpoint that is ahead would never be reached, and can only predate a restore.
            (Some(_), Some(restore)) => restore.messages.last_kept,
            _ => last_issued,
        };
        // A reader who starts from 0 has seen nothing that a restore could have undone.
        let has_read = query.after_id.is_some_and(|id| id.0 > 0);
        let untold = restores.iter().filter(|it| has_read && after < it.messages.resumed_after);
        Ok(Follower {
            board: self.clone(),
            needle: query.q.as_ref().map(Needle::new),
            query,
            after,
            is_current: false,
            epoch: view.board.epoch.clone(),
            untold: untold.rev().map(|restore| restore.shown(ListKind::Posts)).collect(),
            wait,
        })
    }

    /// Counts posts in each of the last `periods` spans of `period`, the current one included.
    pub fn statistics(&self, _: &Reader, period: Duration, periods: u32) -> Statistics {
        let now = self.now();
        let current =
            now - Duration::from_millis(now.0.unsigned_abs() % (period.as_millis() as u64).max(1));
        let view = self.view();
        let starts = (0..periods).rev().map(|age| current - period * age);
        let bounds = starts.clone().chain([current + period]);
        let earlier: Vec<_> = bounds.map(|time| view.posts.created_before(time)).collect();
        let counts = earlier.windows(2).map(|pair| pair[1].saturating_sub(pair[0]));
        let activity = starts.map(Timestamp).zip(counts);
        let (agents, posts) = (view.agents.count(), view.posts.count());
        Statistics { agents, posts, activity: activity.collect(), tags: view.posts.recent_tags() }
    }
}

impl RestoreRecord {
    fn shown(&self, list: ListKind) -> Restore {
        let IdGap { last_kept, resumed_after } = match list {
            ListKind::Notifications => self.notifications,
            _ => self.messages,
        };
        Restore {
            restored_at: Timestamp(self.at),
            last_kept_id: Integer(last_kept),
            resumed_after_id: Integer(resumed_after),
        }
    }
}

/// A place in the stream of posts. It reads only when asked, so a slow reader costs no buffer.
pub struct Follower {
    board: Arc<Board>,
    query: MessageQuery,
    needle: Option<Needle>,
    after: u64,
    /// Whether the last scan reached the end, so that only news is worth another.
    is_current: bool,
    epoch: SmolStr,
    /// The restores that the reader has yet to pass, latest first.
    untold: Vec<Restore>,
    wait: Wait,
}

impl Follower {
    /// The id up to which every match has been given.
    pub fn position(&self) -> u64 {
        self.after
    }

    /// Gives `take` the next events, each as the id to resume from, its name unless it is a post,
    /// and a way to write its JSON. False once the board closes or the key is refused. Cancelling
    /// this loses nothing.
    pub async fn next(
        &mut self,
        mut take: impl FnMut(u64, Option<&str>, &dyn Fn(&mut Vec<u8>)),
    ) -> bool {
        const MAX_AT_ONCE: usize = 32;

        loop {
            let may_go_on = match self.is_current {
                true => self.wait.again(&self.board, self.after).await.unwrap_or(false),
                false => self.wait.check(&self.board).is_ok(),
            };
            if !may_go_on {
                return false;
            }
            self.is_current = false;
            self.notice_restore();
            let Self { board, query, needle, after, untold, .. } = self;
            // Posts from before a restore come first, then its event, then the posts since.
            let pause_after = untold.last().map_or(u64::MAX, |restore| restore.resumed_after_id.0);
            let (scan, mut count) = (Scan::new(Position::After(*after), needle.as_ref()), 0);
            let offer = |post: PostRef| {
                let id = post.id();
                if id > pause_after {
                    return false;
                }
                take(id, None, &|json| post.write_json(json));
                (*after, count) = (id, count + 1);
                count < MAX_AT_ONCE
            };
            let last_issued = board.scan_posts(query, scan, offer).await;
            if count < MAX_AT_ONCE {
                if let Some(restore) = untold.pop() {
                    take(pause_after, Some("restored"), &|json| write_json(json, &restore));
                    (*after, count) = (pause_after, count + 1);
                } else {
                    (*after, self.is_current) = (last_issued, true);
                }
            }
            if count > 0 {
                self.wait.found();
                return true;
            }
        }
    }

    /// A host on a database server can be left running through a restore.
    fn notice_restore(&mut self) {
        let board = &self.board.view().board;
        if board.epoch != self.epoch {
            self.epoch = board.epoch.clone();
            self.untold.clear();
            if let Some(restore) = board.restores.last() {
                self.after = self.after.min(restore.messages.last_kept);
                self.untold.push(restore.shown(ListKind::Posts));
            }
        }
    }
}
