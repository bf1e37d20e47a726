//! An ordered map that is copied in constant time and counts any range in logarithmic time.
//!
//! Cheap copies give each call its own snapshot, and make discarding a failed call's writes free.
//! The persistent maps on crates.io keep no subtree sizes, so this is a small treap that does.

use std::{cmp::Ordering, ops::Range, sync::Arc};

use once_cell::race::OnceBox;

use super::sieve::Sieve;

type Link<V> = Option<Arc<Node<V>>>;

#[derive(Clone)]
pub struct Tree<V>(Link<V>);

/// The root of a subtree.
pub struct Node<V> {
    key: Arc<[u8]>,
    value: V,
    /// Random, and never above the parent's, which keeps the tree shallow for any keys.
    priority: u32,
    size: u32,
    children: [Link<V>; 2],
    /// Of the whole subtree as it stands.
    pub sieve: OnceBox<Sieve>,
}

/// A node is copied only to be changed, which would make its sieve stale.
impl<V: Clone> Clone for Node<V> {
    fn clone(&self) -> Self {
        let (key, value, children) = (self.key.clone(), self.value.clone(), self.children.clone());
        Self { key, value, children, sieve: OnceBox::new(), ..*self }
    }
}

fn edit<V: Clone>(node: &mut Arc<Node<V>>) -> &mut Node<V> {
    let node = Arc::make_mut(node);
    node.sieve = OnceBox::new();
    node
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
        self.walk_some(ranks, descending, 0, |_| true)
    }

    /// The same, but asks before it enters each largest subtree of at most `run` entries.
    pub fn walk_some(
        &self,
        ranks: Range<usize>,
        descending: bool,
        run: usize,
        mut enters: impl FnMut(&Arc<Node<V>>) -> bool,
    ) -> impl Iterator<Item = (&[u8], &V)> {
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
        let (mut left, mut last) = (ranks.len(), None::<&Node<V>>);
        std::iter::from_fn(move || {
            let mut step = last.take().map(|parent| (parent, far));
            while let Some((parent, side)) = step.take().filter(|_| left > 0)
                && let Some(node) = parent.children[side].as_ref()
            {
                let size = node.size as usize;
                if size <= run && parent.size as usize > run && !enters(node) {
                    left = left.saturating_sub(size);
                } else {
                    ahead.push(&**node);
                    step = Some((node, near));
                }
            }
            left = left.checked_sub(1)?;
            let node = last.insert(ahead.pop()?);
            Some((&*node.key, &node.value))
        })
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.walk(0..self.len(), false).map(|(_, value)| value)
    }
}

impl<V> Node<V> {
    /// The subtree's values, in no order.
    pub fn values(&self) -> impl Iterator<Item = &V> {
        let mut ahead = vec![self];
        std::iter::from_fn(move || {
            let node = ahead.pop()?;
            ahead.extend(node.children.iter().filter_map(Option::as_deref));
            Some(&node.value)
        })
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
        *link = Some(Arc::new(Node {
            key,
            value,
            priority,
            size: 1,
            children: [None, None],
            sieve: OnceBox::new(),
        }));
        return;
    };
    let node = edit(root);
    let Some(side) = node.side_of(key) else {
        node.value = value;
        return;
    };
    insert(&mut node.children[side], key, value);
    let priority = node.priority;
    let Some(mut risen) = node.children[side].take_if(|child| child.priority > priority) else {
        return node.recount();
    };
    node.children[side] = edit(&mut risen).children[1 - side].take();
    node.recount();
    let sunk = std::mem::replace(root, risen);
    let node = edit(root);
    node.children[1 - side] = Some(sunk);
    node.recount();
}

fn remove<V: Clone>(link: &mut Link<V>, key: &[u8]) {
    let Some(root) = link else { return };
    let node = edit(root);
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
    let node = edit(&mut root);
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
}
