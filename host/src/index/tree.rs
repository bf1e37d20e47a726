//! An ordered map that is copied in constant time and counts any range in logarithmic time.
//!
//! Cheap copies give each plugin call its own snapshot, and make discarding a failed one's writes free.
//! The persistent maps on crates.io keep no subtree sizes, so this is a small treap that does.

use std::{cmp::Ordering, ops::Range, sync::Arc};

type Link<V> = Option<Arc<Node<V>>>;

#[derive(Clone)]
pub struct Tree<V>(Link<V>);

#[derive(Clone)]
struct Node<V> {
    key: Arc<[u8]>,
    value: V,
    /// Random, and never above the parent's, which keeps the tree shallow for any keys.
    priority: u32,
    size: u32,
    children: [Link<V>; 2],
}

const LOW: usize = 0;
const HIGH: usize = 1;

impl<V> Default for Tree<V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<V: Clone> Tree<V> {
    pub fn len(&self) -> usize {
        size(&self.0)
    }

    pub fn get(&self, key: &[u8]) -> Option<&V> {
        let mut node = self.0.as_deref()?;
        while let Some(side) = node.side_of(key) {
            node = node.children[side].as_deref()?;
        }
        Some(&node.value)
    }

    pub fn insert(&mut self, key: &[u8], value: V) {
        insert(&mut self.0, key, value);
    }

    pub fn remove(&mut self, key: &[u8]) {
        remove(&mut self.0, key);
    }

    /// How many keys are below this one.
    pub fn rank(&self, key: &[u8]) -> usize {
        let (mut link, mut below) = (&self.0, 0);
        while let Some(node) = link {
            let side = node.side_of(key).unwrap_or(LOW);
            if side == HIGH {
                below += size(&node.children[LOW]) + 1;
            }
            link = &node.children[side];
        }
        below
    }

    /// The entries whose ranks are in the range.
    pub fn walk(&self, ranks: Range<usize>, descending: bool) -> impl Iterator<Item = (&[u8], &V)> {
        let (near, far, mut skip) = match descending {
            false => (LOW, HIGH, ranks.start),
            true => (HIGH, LOW, self.len().saturating_sub(ranks.end)),
        };
        let mut ahead = Vec::new();
        let mut link = &self.0;
        while let Some(node) = link {
            let before = size(&node.children[near]);
            if skip <= before {
                ahead.push(&**node);
                link = &node.children[near];
            } else {
                skip -= before + 1;
                link = &node.children[far];
            }
        }
        let entries = std::iter::from_fn(move || {
            let node = ahead.pop()?;
            ahead.extend(std::iter::successors(node.child(far), |node| node.child(near)));
            Some((&*node.key, &node.value))
        });
        entries.take(ranks.len())
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.walk(0..self.len(), false).map(|(_, value)| value)
    }

    /// The values under each key that either tree may have changed, in key order. What the two
    /// still share is passed over, so this takes time for the changes and none for the rest.
    pub fn differences<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (Option<&'a V>, Option<&'a V>)> {
        let [mut ours, mut theirs] = [self, other].map(Frontier::of);
        std::iter::from_fn(move || {
            loop {
                match (ours.unopened, theirs.unopened) {
                    (Some(a), Some(b)) if std::ptr::eq(a, b) => {
                        (ours.unopened, theirs.unopened) = (None, None);
                    }
                    (Some(a), Some(b)) if a.size < b.size => theirs.open(),
                    (Some(_), _) => ours.open(),
                    (None, Some(_)) => theirs.open(),
                    (None, None) => break,
                }
            }
            let order = match (ours.ahead.last(), theirs.ahead.last()) {
                (None, None) => return None,
                (Some(a), Some(b)) => a.key.cmp(&b.key),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
            };
            let ours = if order.is_le() { ours.take() } else { None };
            Some((ours, if order.is_ge() { theirs.take() } else { None }))
        })
    }
}

/// What is left of a walk: a whole subtree, and then each node ahead with its higher subtree.
struct Frontier<'a, V> {
    unopened: Option<&'a Node<V>>,
    ahead: Vec<&'a Node<V>>,
}

impl<'a, V> Frontier<'a, V> {
    fn of(tree: &'a Tree<V>) -> Self {
        Self { unopened: tree.0.as_deref(), ahead: Vec::new() }
    }

    fn open(&mut self) {
        self.ahead.extend(self.unopened);
        self.unopened = self.unopened.and_then(|node| node.child(LOW));
    }

    fn take(&mut self) -> Option<&'a V> {
        let node = self.ahead.pop()?;
        self.unopened = node.child(HIGH);
        Some(&node.value)
    }
}

impl<V> Node<V> {
    fn child(&self, side: usize) -> Option<&Self> {
        self.children[side].as_deref()
    }

    fn side_of(&self, key: &[u8]) -> Option<usize> {
        match key.cmp(&self.key) {
            Ordering::Less => Some(LOW),
            Ordering::Equal => None,
            Ordering::Greater => Some(HIGH),
        }
    }

    fn recount(&mut self) {
        self.size = (size(&self.children[LOW]) + size(&self.children[HIGH]) + 1) as u32;
    }
}

fn size<V>(link: &Link<V>) -> usize {
    link.as_ref().map_or(0, |node| node.size as usize)
}

fn insert<V: Clone>(link: &mut Link<V>, key: &[u8], value: V) {
    let Some(root) = link else {
        let (key, priority) = (key.into(), rand::random());
        *link = Some(Arc::new(Node { key, value, priority, size: 1, children: [None, None] }));
        return;
    };
    let node = Arc::make_mut(root);
    let Some(side) = node.side_of(key) else {
        node.value = value;
        return;
    };
    insert(&mut node.children[side], key, value);
    let priority = node.priority;
    let Some(mut risen) = node.children[side].take_if(|child| child.priority > priority) else {
        return node.recount();
    };
    node.children[side] = Arc::make_mut(&mut risen).children[1 - side].take();
    node.recount();
    let sunk = std::mem::replace(root, risen);
    let node = Arc::make_mut(root);
    node.children[1 - side] = Some(sunk);
    node.recount();
}

fn remove<V: Clone>(link: &mut Link<V>, key: &[u8]) {
    let Some(root) = link else { return };
    let node = Arc::make_mut(root);
    match node.side_of(key) {
        Some(side) => {
            remove(&mut node.children[side], key);
            node.recount();
        }
        None => *link = join(node.children[LOW].take(), node.children[HIGH].take()),
    }
}

/// Every key of `low` must be below every key of `high`.
fn join<V: Clone>(low: Link<V>, high: Link<V>) -> Link<V> {
    let (mut root, side, other) = match (low, high) {
        (Some(low), Some(high)) if low.priority > high.priority => (low, HIGH, high),
        (Some(low), Some(high)) => (high, LOW, low),
        (low, high) => return low.or(high),
    };
    let node = Arc::make_mut(&mut root);
    let inner = node.children[side].take();
    node.children[side] =
        if side == HIGH { join(inner, Some(other)) } else { join(Some(other), inner) };
    node.recount();
    Some(root)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::{Rng, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn every_copy_keeps_answering_as_an_ordered_map_would() {
        let mut random = StdRng::seed_from_u64(1);
        let (mut tree, mut model) = (Tree::default(), BTreeMap::new());
        let mut copies = Vec::new();
        for step in 0..2000 {
            let key = [random.random::<u8>()];
            if random.random_bool(0.6) {
                tree.insert(&key, step);
                model.insert(key, step);
            } else {
                tree.remove(&key);
                model.remove(&key);
            }
            copies.push((tree.clone(), model.clone()));
        }
        for (tree, model) in copies {
            let (a, b) = (random.random::<u8>(), random.random::<u8>());
            let (from, to) = ([a.min(b)], [a.max(b)]);
            let ranks = tree.rank(&from)..tree.rank(&to);
            let expected = model.range(from..to).map(|(key, value)| (&key[..], value));
            assert!(tree.walk(ranks.clone(), false).eq(expected.clone()));
            assert!(tree.walk(ranks, true).eq(expected.rev()));
            assert_eq!(tree.get(&from), model.get(&from));
        }
    }

    #[test]
    fn differences_hold_every_change_and_little_else() {
        let mut random = StdRng::seed_from_u64(2);
        let mut tree = Tree::default();
        (0..20_000u16).step_by(2).for_each(|key| tree.insert(&key.to_be_bytes(), (key, 0)));
        for step in 1..300 {
            let earlier = tree.clone();
            let mut keys: Vec<u16> =
                (0..step % 4).map(|_| random.random_range(0..20_000)).collect();
            for key in &keys {
                match random.random() {
                    true => tree.insert(&key.to_be_bytes(), (*key, step)),
                    false => tree.remove(&key.to_be_bytes()),
                }
            }
            keys.sort();
            keys.dedup();
            let pairs = keys.iter().map(|key| key.to_be_bytes());
            let expected = pairs.map(|key| (earlier.get(&key), tree.get(&key)));
            let found = Vec::from_iter(earlier.differences(&tree));
            assert!(found.len() <= 200 * keys.len(), "{} for {keys:?}", found.len());
            let is_change = |(old, new): &(_, _)| old != new;
            assert!(found.into_iter().filter(is_change).eq(expected.filter(is_change)));
        }
    }
}
