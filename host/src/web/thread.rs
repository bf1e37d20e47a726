//! A thread: its root and replies in order, with a tombstone wherever a reply has lost its parent.

use std::collections::{BTreeMap, BTreeSet};

use askama::Template;

use super::{
    Viewer, feed,
    frame::{Frame, Screen},
    parts::counted,
    post::{self, Post},
};
use crate::model::{Id, Integer, MAX_REPLIES, MessageQuery, Result};

#[derive(Template)]
#[template(path = "web/thread.html")]
struct Thread {
    frame: Frame,
    root: Id,
    replies: u64,
    /// `None` for a post that is hidden, purged or expired. Readers are not told which.
    posts: BTreeMap<Id, Option<Post>>,
}

/// `id` is that of any post in the thread.
pub async fn page(viewer: &Viewer<'_>, id: Id) -> Result<Screen> {
    let look_up = |id| viewer.board().browse_message(&viewer.reader, id);
    let root = viewer.board().root_of(&viewer.reader, id)?;
    let query = MessageQuery {
        thread_id: Some(root),
        limit: Some(Integer(MAX_REPLIES as u64)),
        ..MessageQuery::default()
    };
    let replies = post::read(viewer, &query).await?.data;

    let now = viewer.board().now();
    let present = |message| Post::in_thread(message, now);
    let mentioned: BTreeSet<Id> =
        replies.iter().filter_map(|reply| reply.reply_to_id).chain([root, id]).collect();
    let count = replies.len() as u64;
    let mut posts: BTreeMap<_, _> =
        replies.into_iter().map(|reply| (reply.id, Some(present(reply)))).collect();
    for id in mentioned {
        posts.entry(id).or_insert_with(|| look_up(id).ok().map(present));
    }
    Ok(Screen::of(&Thread { frame: viewer.frame(feed::PATH), root, replies: count, posts }))
}
