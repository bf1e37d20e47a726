//! The keys and items of one node, in key order. The keys lie end to end in one allocation.

use std::{
    cmp::Ordering,
    ops::{Index, IndexMut},
};

#[derive(Clone)]
pub struct Entries<T> {
    keys: Vec<u8>,
    /// Each item, after the place in `keys` where its key ends.
    items: Vec<(usize, T)>,
}

impl<T> Entries<T> {
    pub fn new() -> Self {
        Self { keys: Vec::new(), items: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn key(&self, place: usize) -> &[u8] {
        &self.keys[self.start_of(place)..self.items[place].0]
    }

    pub fn items(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.items.iter().map(|(_, item)| item)
    }

    /// The key's place, or else the place that it would take.
    pub fn search(&self, key: &[u8]) -> Result<usize, usize> {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            match self.key(middle).cmp(key) {
                Ordering::Less => low = middle + 1,
                Ordering::Equal => return Ok(middle),
                Ordering::Greater => high = middle,
            }
        }
        Err(low)
    }

    pub fn insert(&mut self, place: usize, key: &[u8], item: T) {
        let start = self.start_of(place);
        self.keys.extend_from_slice(key);
        self.keys[start..].rotate_right(key.len());
        self.items.insert(place, (start, item));
        self.items[place..].iter_mut().for_each(|(end, _)| *end += key.len());
    }

    pub fn remove(&mut self, place: usize) -> T {
        let start = self.start_of(place);
        let (end, item) = self.items.remove(place);
        self.keys.drain(start..end);
        self.items[place..].iter_mut().for_each(|(later, _)| *later -= end - start);
        item
    }

    /// Takes the entries from this place on. Those that stay often never change again, so they keep
    /// no spare room.
    pub fn split_off(&mut self, place: usize) -> Self {
        let start = self.start_of(place);
        let items = self.items.drain(place..).map(|(end, item)| (end - start, item)).collect();
        let upper = Self { keys: self.keys.split_off(start), items };
        // `shrink_to_fit` would leave it to the allocator, which keeps a block that is half used.
        self.keys = self.keys.to_vec();
        self.items = Vec::from_iter(self.items.drain(..));
        upper
    }

    /// Every key of `upper` must be above every key here.
    pub fn append(&mut self, upper: Self) {
        let start = self.keys.len();
        self.keys.extend(upper.keys);
        self.items.extend(upper.items.into_iter().map(|(end, item)| (start + end, item)));
    }

    fn start_of(&self, place: usize) -> usize {
        place.checked_sub(1).map_or(0, |previous| self.items[previous].0)
    }
}

impl<T> Index<usize> for Entries<T> {
    type Output = T;

    fn index(&self, place: usize) -> &T {
        &self.items[place].1
    }
}

impl<T> IndexMut<usize> for Entries<T> {
    fn index_mut(&mut self, place: usize) -> &mut T {
        &mut self.items[place].1
    }
}
