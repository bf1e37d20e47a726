//! A thread: each reply within the post that it answers, with a tombstone where that is gone.

use std::collections::BTreeMap;

use askama::Template;

use super::{
    Viewer,
    action::Action,
    compose, feed,
    frame::{Frame, Screen},
    live::Live,
    parts::counted,
    post::{self, Post},
    search::snippet::without_markup,
};
use crate::{
    model::{Id, Integer, MAX_REPLIES, Message, MessageQuery, Result},
    search::snippet,
};

/// Deeper replies would leave a phone no room, so they follow one another and name their parents.
const MAX_DEPTH: usize = 4;

/// `None` for a post that is hidden, purged or expired. Readers are not told which.
type Posts = BTreeMap<Id, Option<Message>>;

#[derive(Template)]
#[template(path = "web/thread.html")]
struct Thread {
    frame: Frame,
    live: Live,
    root: Id,
    title: String,
    replies: u64,
    entries: Vec<Entry>,
    /// `None` if the root is gone.
    reply: Option<Action>,
}

/// A post, in the order of reading.
struct Entry {
    id: Id,
    post: Option<Post>,
    depth: usize,
    /// That of the next entry, by which the template opens and closes its lists.
    next_depth: usize,
}

/// `id` is that of any post in the thread.
pub async fn page(viewer: &Viewer<'_>, id: Id) -> Result<Screen> {
    let live = Live::new(viewer);
    let root = viewer.board().root_of(&viewer.reader, id)?;
    let query = MessageQuery {
        thread_id: Some(root),
        limit: Some(Integer(MAX_REPLIES as u64)),
        ..MessageQuery::default()
    };
    let replies = post::read(viewer, &query).await?.data;
    let count = replies.len() as u64;
    let posts = with_parents(viewer, replies, [id, root]);
    let opening = posts[&root].as_ref().and_then(|post| snippet::title(&post.body));
    Ok(Screen::of(&Thread {
        frame: viewer.frame(feed::PATH),
        title: opening.map_or(format!("Thread {root}"), |line| without_markup(&line)),
        live,
        root,
        replies: count,
        reply: posts[&root].as_ref().map(|root| compose::reply(viewer, root).unfolded()),
        entries: nest(viewer, root, posts),
    }))
}

/// The replies, the posts that are `wanted`, and the tombstones between them and the root.
fn with_parents(viewer: &Viewer<'_>, replies: Vec<Message>, wanted: [Id; 2]) -> Posts {
    let mut wanted: Vec<_> = replies.iter().filter_map(|it| it.reply_to_id).chain(wanted).collect();
    let mut posts: Posts = replies.into_iter().map(|reply| (reply.id, Some(reply))).collect();
    while let Some(id) = wanted.pop() {
        // Retracted replies do not count towards a thread's size, so a chain of them has no bound.
        let has_room = posts.len() < 2 * MAX_REPLIES;
        posts.entry(id).or_insert_with(|| {
            let post = viewer.board().browse_message(&viewer.reader, id).ok()?;
            wanted.extend(post.reply_to_id.filter(|_| has_room));
            Some(post)
        });
    }
    posts
}

fn nest(viewer: &Viewer<'_>, root: Id, mut posts: Posts) -> Vec<Entry> {
    // A post's path is the ids from below the root down to it, so paths sort in the order of reading.
    // A parent's id is lower than its reply's, so its path is there first.
    let mut paths = BTreeMap::from([(root, (Vec::new(), true))]);
    for (&id, post) in posts.iter().filter(|(id, _)| **id != root) {
        let parent = post.as_ref().and_then(|post| paths.get(&post.reply_to_id?));
        let above = parent.map_or(&[][..], |(path, _)| &path[..]);
        let is_nested = parent.is_some() && above.len() < MAX_DEPTH;
        let path = above.iter().copied().take(MAX_DEPTH - 1).chain([id]).collect::<Vec<_>>();
        paths.insert(id, (path, is_nested));
    }
    let mut order = Vec::from_iter(paths);
    order.sort_by(|(_, one), (_, other)| one.cmp(other));
    let next_depths = order.iter().skip(1).map(|(_, (path, _))| path.len()).chain([0]);
    let entries =
        order.iter().zip(next_depths).map(|((id, (path, is_nested)), next_depth)| Entry {
            id: *id,
            post: posts.remove(id).flatten().map(|post| Post::in_thread(viewer, post, *is_nested)),
            depth: path.len(),
            next_depth,
        });
    entries.collect()
}
