//! Public posts by id, with a bitmap of the visible ones for each value of each filter.

mod shrinking;
mod threads;

use std::borrow::Cow;

use foldhash::HashMap;
use roaring::RoaringBitmap;

pub use self::shrinking::NewFilter;
use self::{shrinking::Shrinking, threads::Threads};
use super::{post::Post, search::Corpus};
use crate::{
    index::GramFilter,
    model::{Followable, Kind, MessageQuery, MessageState, Millis, ReferenceKind, Tag},
    store::PostRow,
};

/// Ids in one allocation. A chunk is freed when its last post goes.
const CHUNK_LENGTH: usize = 256;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Facet {
    Kind(Kind),
    Tag(Tag),
    Author(u32),
    /// An author's hidden and retracted posts.
    WithdrawnBy(u32),
    /// The replies under this root.
    Thread(u64),
    /// The posts that link this, and the replies to them.
    Link(ReferenceKind, u64),
}

#[derive(Default)]
pub struct Posts {
    chunks: Vec<Option<Box<[Option<Post>; CHUNK_LENGTH]>>>,
    visible: RoaringBitmap,
    facets: HashMap<Facet, RoaringBitmap>,
    grams: GramFilter,
    threads: Threads,
    shrinking: Shrinking,
}

impl Posts {
    /// A post in any state.
    pub fn get(&self, id: u64) -> Option<&Post> {
        let id = usize::try_from(id).ok()?;
        self.chunks.get(id / CHUNK_LENGTH)?.as_ref()?[id % CHUNK_LENGTH].as_ref()
    }

    pub fn visible(&self, id: u64) -> Option<&Post> {
        self.get(id).filter(|post| post.is_visible())
    }

    fn slot(&mut self, id: u32) -> Option<&mut Option<Post>> {
        Some(
            &mut self.chunks.get_mut(id as usize / CHUNK_LENGTH)?.as_mut()?
                [id as usize % CHUNK_LENGTH],
        )
    }

    pub fn put(&mut self, row: &PostRow, author: u32) {
        let id = row.number as u32;
        self.remove(id);
        let (post, text) = Post::new(row, author);
        for facet in facets(id, &post, &row.tags) {
            add(self.facets.entry(facet).or_default(), id);
        }
        if post.is_visible() {
            add(&mut self.visible, id);
            self.grams.add(id, &text);
        }
        self.note_added(id, &post);
        let (chunk, thread_id) = (id as usize / CHUNK_LENGTH, post.thread_id);
        if self.chunks.len() <= chunk {
            self.chunks.resize_with(chunk + 1, || None);
        }
        self.chunks[chunk].get_or_insert_with(|| Box::new([const { None }; CHUNK_LENGTH]))
            [id as usize % CHUNK_LENGTH] = Some(post);
        self.count_replies(thread_id);
        if thread_id != id {
            self.place_reply(id);
        }
    }

    pub fn remove(&mut self, id: u32) {
        let Some(post) = self.slot(id).and_then(Option::take) else { return };
        for facet in facets(id, &post, &post.tags()) {
            self.remove_from(&facet, id);
        }
        self.displace(id, post.thread_id);
        self.visible.remove(id);
        self.note_removed(id, &post);
        self.chunks[id as usize / CHUNK_LENGTH].take_if(|chunk| chunk.iter().all(Option::is_none));
        self.count_replies(post.thread_id);
    }

    fn remove_from(&mut self, facet: &Facet, id: u32) {
        if self.facets.get_mut(facet).is_some_and(|ids| ids.remove(id) && ids.is_empty()) {
            self.facets.remove(facet);
        }
    }

    fn count_replies(&mut self, root: u32) {
        let count = self.size(&Facet::Thread(root.into()));
        if let Some(Some(root)) = self.slot(root) {
            root.reply_count = count as u8;
        }
    }

    fn size(&self, facet: &Facet) -> usize {
        self.facets.get(facet).map_or(0, |ids| ids.len() as usize)
    }

    /// How many visible replies it has.
    pub fn thread_size(&self, root: u64) -> usize {
        self.size(&Facet::Thread(root))
    }

    pub fn candidates(&self, query: &MessageQuery, author: Option<u32>) -> Cow<'_, RoaringBitmap> {
        let is_unanswered = query.unanswered == Some(true);
        // The narrowest come first, so that the intersection is small from the start.
        let wanted = (query.thread_id.map(|id| Facet::Thread(id.0)).into_iter())
            .chain(query.links().map(|(kind, id)| Facet::Link(kind, id)))
            .chain(query.tag.clone().map(Facet::Tag))
            .chain(author.map(Facet::Author))
            .chain(query.kind.or(is_unanswered.then_some(Kind::Question)).map(Facet::Kind));
        let sets =
            wanted.map(|facet| self.facets.get(&facet).map(Cow::Borrowed).unwrap_or_default());
        let all = sets.reduce(|both, next| Cow::Owned(&*both & &*next));
        let all = all.unwrap_or(Cow::Borrowed(&self.visible));
        if is_unanswered { Cow::Owned(&*all - &self.threads.answered) } else { all }
    }

    /// Its visible posts, if it has any.
    pub fn of(&self, topic: &Followable) -> Option<&RoaringBitmap> {
        self.facets.get(&match topic {
            Followable::Thread(root) => Facet::Thread(*root),
            Followable::Link(kind, id) => Facet::Link(*kind, *id),
            Followable::Tag(tag) => Facet::Tag(tag.clone()),
        })
    }

    /// An author's visible posts, newest first.
    pub fn latest_by(&self, author: u32) -> impl Iterator<Item = &Post> {
        let ids = self.facets.get(&Facet::Author(author)).into_iter().flatten();
        ids.rev().filter_map(|id| self.get(id.into()))
    }

    /// The ids of an author's posts in any state.
    pub fn all_by(&self, author: u32) -> Vec<u64> {
        let facets = [Facet::Author(author), Facet::WithdrawnBy(author)];
        facets.iter().filter_map(|facet| self.facets.get(facet)).flatten().map(u64::from).collect()
    }

    pub fn visible_ids(&self) -> &RoaringBitmap {
        &self.visible
    }

    pub fn count(&self) -> u64 {
        self.visible.len()
    }

    /// How many visible posts are older.
    pub fn created_before(&self, time: Millis) -> u64 {
        self.first_id_since(time).map_or(self.count(), |id| self.visible.rank(id) - 1)
    }

    /// Ids follow commit order, and so time.
    pub fn first_id_since(&self, time: Millis) -> Option<u32> {
        let next = |id: u32| self.visible.range(id..).next();
        let (mut low, mut high) = (self.visible.min()?, self.visible.max()? + 1);
        while low < high {
            let middle = low.midpoint(high);
            match next(middle).and_then(|id| self.get(id.into())) {
                Some(post) if post.created_at < time => low = middle + 1,
                _ => high = middle,
            }
        }
        next(low)
    }

    pub fn recent_tags(&self) -> Vec<(Tag, u64)> {
        const POSTS: usize = 100;
        const TAGS: usize = 12;

        let mut counts: HashMap<Tag, u64> = HashMap::default();
        let posts = self.visible.iter().rev().take(POSTS).filter_map(|id| self.get(id.into()));
        posts.flat_map(Post::tags).for_each(|tag| *counts.entry(tag).or_default() += 1);
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        counts.truncate(TAGS);
        counts
    }
}

/// Nearly every id is the highest yet, and appending needs no search.
fn add(ids: &mut RoaringBitmap, id: u32) {
    if ids.try_push(id).is_err() {
        ids.insert(id);
    }
}

fn facets(id: u32, post: &Post, tags: &[Tag]) -> Vec<Facet> {
    let root = Some(post.thread_id).filter(|root| *root != id).map(u64::from);
    match post.state {
        MessageState::Visible => [Facet::Kind(post.kind), Facet::Author(post.author)]
            .into_iter()
            .chain(tags.iter().cloned().map(Facet::Tag))
            .chain(root.map(Facet::Thread))
            .chain(post.links().map(|(kind, id)| Facet::Link(kind, id)))
            .collect(),
        MessageState::Hidden | MessageState::Retracted => vec![Facet::WithdrawnBy(post.author)],
    }
}

impl Corpus for Posts {
    fn grams(&self) -> &GramFilter {
        &self.grams
    }

    fn text<'a>(&'a self, id: u32, for_ascii: bool, scratch: &'a mut Vec<u8>) -> &'a [u8] {
        self.get(id.into()).map_or(&[], |post| post.text(for_ascii, scratch))
    }
}
