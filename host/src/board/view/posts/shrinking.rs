//! Making the posts take less memory: compressing the long ones, and building again what deletions
//! have left with gaps.
//!
//! Each job reads the posts a slice at a time, works with no lock, and then puts its result in place.
//! That result is still right, since the text under an id never changes while the post keeps it.

use roaring::RoaringBitmap;

use super::{Posts, add};
use crate::{
    board::view::post::{Json, Post},
    index::{BatchSize, Compressed, GramFilter},
};

/// Shorter posts stay as they are, since a page of them is then several times faster to build.
const MIN_BODY_BYTES: usize = 1024;
/// Of the posts that share a dictionary.
const BATCH_BYTES: usize = 16 << 20;
/// So much of the newest long posts is never compressed, since most reads are of those.
const RECENT_BYTES: usize = 1 << 20;
/// While the view is loaded, compression waits for this much, so that it seldom delays the start.
const MAX_BYTES_WHILE_LOADING: usize = 64 << 20;
/// A batch is compressed again once it has lost one post in this many.
const BATCH_LOSS: usize = 8;
/// The filter is built again once one byte in this many of its text is gone, and at least so much.
const FILTER_LOSS: usize = 4;
const MIN_FILTER_LOSS_BYTES: usize = 256 << 10;
/// What a job reads each time that it takes the view's lock.
const SLICE_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct Shrinking {
    /// The long posts that are not compressed yet, and the size of their bodies.
    plain: RoaringBitmap,
    plain_bytes: usize,
    /// What is left of the batches that have lost too many posts.
    sparse: RoaringBitmap,
    /// Of the bodies that were ever added to the filter, and of those that are visible now.
    filtered_bytes: usize,
    visible_bytes: usize,
    /// Of all the JSON that is not compressed.
    json_bytes: usize,
    batches: Vec<BatchSize>,
}

/// A substring filter of the visible posts, as far as it is built.
#[derive(Default)]
pub struct NewFilter {
    grams: GramFilter,
    ids: RoaringBitmap,
    bytes: usize,
}

/// A post's id, the size of its body, and its searchable text.
type FilterInput = (u32, usize, Vec<u8>);

impl NewFilter {
    pub fn add(&mut self, texts: impl IntoIterator<Item = FilterInput>) {
        for (id, bytes, text) in texts {
            self.grams.add(id, &text);
            add(&mut self.ids, id);
            self.bytes += bytes;
        }
    }
}

impl Posts {
    pub(super) fn note_added(&mut self, id: u32, post: &Post) {
        let (state, bytes) = (&mut self.shrinking, post.body_bytes());
        state.json_bytes += post.json.plain_length();
        if bytes >= MIN_BODY_BYTES {
            add(&mut state.plain, id);
            state.plain_bytes += bytes;
        }
        if post.is_visible() {
            state.filtered_bytes += bytes;
            state.visible_bytes += bytes;
        }
    }

    /// For a post that is out of its slot, and about to be dropped.
    pub(super) fn note_removed(&mut self, id: u32, post: &Post) {
        let (state, bytes) = (&mut self.shrinking, post.body_bytes());
        state.json_bytes -= post.json.plain_length();
        if state.plain.remove(id) {
            state.plain_bytes -= bytes;
        }
        if post.is_visible() {
            state.visible_bytes -= bytes;
        }
        if let Json::Compressed(json) = &post.json
            && !state.sparse.remove(id)
        {
            self.note_leaving(json);
        }
    }

    fn note_leaving(&mut self, json: &Compressed) {
        let (ids, left) = (json.batch_ids(), json.left_in_batch() - 1);
        if (ids.len() - left) * BATCH_LOSS >= ids.len() {
            for &id in ids {
                if self.get(id.into()).is_some_and(|post| matches!(post.json, Json::Compressed(_)))
                {
                    self.shrinking.sparse.insert(id);
                }
            }
        }
    }

    /// The posts to compress together next, if any are due.
    pub fn next_batch(&self) -> Option<Vec<u32>> {
        let Shrinking { plain, plain_bytes, sparse, .. } = &self.shrinking;
        let due = match sparse.is_empty() {
            true => (*plain_bytes >= BATCH_BYTES + RECENT_BYTES).then_some(plain)?,
            false => sparse,
        };
        Some(self.up_to(BATCH_BYTES, due.iter()).map(|(id, _)| id).collect())
    }

    /// Copies the JSON of the next slice of `ids`.
    pub fn copy_json(&self, ids: impl Iterator<Item = u32>) -> Vec<(u32, Vec<u8>)> {
        self.up_to(SLICE_BYTES, ids).map(|(id, post)| (id, post.json.read().into())).collect()
    }

    /// Returns what it replaced, which takes a while to free.
    pub fn put_compressed(&mut self, batch: Vec<(u32, Compressed)>) -> Vec<Json> {
        self.shrinking.batches.retain(|batch| batch.bytes().is_some());
        self.shrinking.batches.extend(batch.first().map(|(_, json)| json.batch_size()));
        let (mut replaced, mut unwanted) = (Vec::with_capacity(batch.len()), None);
        for (id, json) in batch {
            // A retraction is the one change to a post's JSON, and empties its body.
            let Some(post) = (self.slot(id).and_then(Option::as_mut))
                .filter(|post| post.json.length() == json.length())
            else {
                unwanted = Some(json);
                continue;
            };
            let old = std::mem::replace(&mut post.json, Json::Compressed(json.into()));
            let (bytes, state) = (post.body_bytes(), &mut self.shrinking);
            if state.plain.remove(id) {
                state.plain_bytes -= bytes;
            }
            state.sparse.remove(id);
            state.json_bytes -= old.plain_length();
            replaced.push(old);
        }
        // Posts went while the batch was being compressed.
        if let Some(json) = unwanted {
            self.note_leaving(&json);
        }
        replaced
    }

    /// Keeps a start from needing much more memory than the running board.
    pub fn compress_while_loading(&mut self) {
        while self.shrinking.plain_bytes > MAX_BYTES_WHILE_LOADING
            && let Some(ids) = self.next_batch()
        {
            let copies = Vec::from_iter(ids.into_iter().flat_map(|id| self.copy_json(id..=id)));
            self.put_compressed(Compressed::batch(&copies));
        }
    }

    pub fn is_filter_stale(&self) -> bool {
        let Shrinking { filtered_bytes, visible_bytes, .. } = self.shrinking;
        filtered_bytes - visible_bytes >= MIN_FILTER_LOSS_BYTES.max(filtered_bytes / FILTER_LOSS)
    }

    /// The next slice of the visible posts that are newer than any in the filter.
    pub fn texts_after(&self, filter: &NewFilter) -> Vec<FilterInput> {
        let ids = self.visible.range(filter.ids.max().map_or(0, |id| id + 1)..);
        self.up_to(SLICE_BYTES, ids).map(filter_input).collect()
    }

    /// Adds what has become visible meanwhile. Returns the old filter, which takes a while to free.
    pub fn put_filter(&mut self, mut filter: NewFilter) -> GramFilter {
        let missing = &self.visible - &filter.ids;
        filter.add(self.up_to(usize::MAX, missing.iter()).map(filter_input));
        self.shrinking.filtered_bytes = filter.bytes;
        std::mem::replace(&mut self.grams, filter.grams)
    }

    /// What the posts' JSON and the filter take.
    pub fn memory_bytes(&self) -> usize {
        let compressed: usize = self.shrinking.batches.iter().filter_map(BatchSize::bytes).sum();
        self.shrinking.json_bytes + compressed + self.grams.memory_bytes()
    }

    /// The posts that exist, until their bodies reach `bytes`. It takes no id that it does not use.
    fn up_to(
        &self,
        mut bytes: usize,
        ids: impl Iterator<Item = u32>,
    ) -> impl Iterator<Item = (u32, &Post)> {
        let mut posts = ids.filter_map(|id| Some((id, self.get(id.into())?)));
        std::iter::from_fn(move || {
            let (id, post) = (bytes > 0).then(|| posts.next())??;
            bytes = bytes.saturating_sub(post.body_bytes());
            Some((id, post))
        })
    }
}

fn filter_input((id, post): (u32, &Post)) -> FilterInput {
    (id, post.body_bytes(), post.text(false, &mut Vec::new()).into())
}
