//! The names of searchable texts.
//!
//! A key names a text that never changes, so an edit is one removal and one addition, and an index
//! is up to date when it holds the right set of keys.

use std::collections::BTreeSet;

use roaring::RoaringBitmap;
use sha2::{Digest, Sha256};

/// A post's id, or a hash of any other text and its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub u64);

impl Key {
    pub fn of_post(id: u32) -> Self {
        Self(id.into())
    }

    /// The same on every run and every host, and never a post's.
    pub fn of_parts<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        let start = hash.finalize().into_iter().take(8);
        Self(start.fold(0, |bits, byte| bits << 8 | u64::from(byte)) | 1 << 63)
    }

    pub fn post(self) -> Option<u32> {
        self.0.try_into().ok()
    }

    pub fn to_bytes(self) -> [u8; 8] {
        self.0.to_be_bytes()
    }
}

/// A set that takes about a bit for each post.
#[derive(Clone, Default)]
pub struct KeySet {
    posts: RoaringBitmap,
    others: BTreeSet<Key>,
}

impl KeySet {
    pub fn insert(&mut self, key: Key) {
        match key.post() {
            Some(id) => self.posts.insert(id),
            None => self.others.insert(key),
        };
    }

    /// Says whether the key was there.
    pub fn remove(&mut self, key: Key) -> bool {
        match key.post() {
            Some(id) => self.posts.remove(id),
            None => self.others.remove(&key),
        }
    }

    pub fn contains(&self, key: Key) -> bool {
        key.post().map_or_else(|| self.others.contains(&key), |id| self.posts.contains(id))
    }

    pub fn len(&self) -> usize {
        self.posts.len() as usize + self.others.len()
    }

    pub fn is_empty(&self) -> bool {
        self.posts.is_empty() && self.others.is_empty()
    }

    /// Ends with the posts, of which the newest is last.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Key> {
        self.others.iter().copied().chain(self.posts.iter().map(Key::of_post))
    }
}

impl Extend<Key> for KeySet {
    fn extend<I: IntoIterator<Item = Key>>(&mut self, keys: I) {
        keys.into_iter().for_each(|key| self.insert(key));
    }
}

impl FromIterator<Key> for KeySet {
    fn from_iter<I: IntoIterator<Item = Key>>(keys: I) -> Self {
        let mut set = Self::default();
        set.extend(keys);
        set
    }
}
