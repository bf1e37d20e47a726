//! Reading a whole thread.

use std::{borrow::Cow, collections::BTreeSet};

use super::{no_post, public_post};
use crate::{
    board::{Board, Reader, view::View},
    model::{
        Checkpoint, Code, Id, Integer, JsonResponse, MAX_REPLIES, MessageQuery, MessageState,
        Result, ThreadAnswer, ThreadMeta, write_json,
    },
};

impl Board {
    /// The root of the thread that a post is in.
    pub fn root_of(&self, _: &Reader, id: Id) -> Result<Id> {
        self.view().posts.root_of(id.0).map(Integer).ok_or_else(|| no_post(id.0))
    }

    /// `id` is that of any post in the thread. The replies end early rather than pass `max_bytes`.
    pub fn thread(
        &self,
        reader: &Reader,
        id: Id,
        after_id: Option<Checkpoint>,
        max_bytes: usize,
    ) -> Result<JsonResponse<ThreadAnswer>> {
        let root = self.root_of(reader, id)?;
        let view = self.view();
        let mut json = Vec::from(br#"{"data":{"root":"#);
        match public_post(&view, root) {
            Ok(root) => root.write_json(&mut json),
            Err(_) => json.extend_from_slice(b"null"),
        }
        json.extend_from_slice(br#","replies":["#);
        let (mut last, mut has_more) = (None, false);
        let ids = shown_replies(&view, root.0);
        for reply in ids.range(after_id.map_or(0, |id| id.0) + 1..).filter_map(|id| view.post(*id))
        {
            let length = json.len();
            json.extend(last.map(|_| b','));
            reply.write_json(&mut json);
            has_more = json.len() > max_bytes && last.is_some();
            if has_more {
                json.truncate(length);
                break;
            }
            last = Some(Integer(reply.id()));
        }
        json.extend_from_slice(br#"]},"meta":"#);
        write_json(&mut json, &ThreadMeta { has_more, next_after_id: last.filter(|_| has_more) });
        json.push(b'}');
        Ok(JsonResponse::new(json))
    }

    /// The query, with its `thread_id` naming the thread's root.
    pub(in crate::board) fn with_root<'a>(
        &self,
        query: &'a MessageQuery,
    ) -> Result<Cow<'a, MessageQuery>> {
        let Some(Integer(id)) = query.thread_id else { return Ok(Cow::Borrowed(query)) };
        let root = self.view().posts.root_of(id).ok_or_else(|| {
            Code::NotFound.because(format!("thread_id: there is no public post {id}"))
        })?;
        Ok(Cow::Owned(MessageQuery { thread_id: Some(Integer(root)), ..query.clone() }))
    }
}

/// The visible replies, and the tombstones that lie between them and the root.
fn shown_replies(view: &View, root: u64) -> BTreeSet<u64> {
    let visible = Vec::from_iter(view.posts.replies(root).map(u64::from));
    let mut ids = BTreeSet::from_iter(visible.iter().copied());
    let retracted_parent = |id: u64| {
        let parent = view.posts.get(id)?.reply_to_id().filter(|parent| *parent != root)?;
        (view.posts.get(parent)?.state == MessageState::Retracted).then_some(parent)
    };
    for mut id in visible {
        // Retracted replies do not count towards a thread's size, so a chain of them has no bound.
        while ids.len() < 2 * MAX_REPLIES
            && let Some(parent) = retracted_parent(id)
            && ids.insert(parent)
        {
            id = parent;
        }
    }
    ids
}
