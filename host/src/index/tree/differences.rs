//! Comparing two trees of which one began as a copy of the other.

use std::{cmp::Ordering, sync::Arc};

use super::{
    Tree,
    node::{Node, Subtree},
};

impl<V> Tree<V> {
    /// The values under each key that either tree may have changed, in key order. What the two
    /// still share is passed over, so this takes time for the changes and none for the rest.
    pub fn differences<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (Option<&'a V>, Option<&'a V>)> {
        let [mut ours, mut theirs] = [self, other].map(Frontier::of);
        std::iter::from_fn(move || {
            loop {
                let order = match (ours.0.last(), theirs.0.last()) {
                    (None, None) => return None,
                    (Some(Part::Whole(a)), Some(Part::Whole(b)))
                        if Arc::ptr_eq(&a.node, &b.node) =>
                    {
                        ours.0.pop();
                        theirs.0.pop();
                        continue;
                    }
                    // Of two that start together, the smaller may be a part of the larger.
                    (Some(a), Some(b)) => a.key().cmp(b.key()).then(b.size().cmp(&a.size())),
                    (Some(_), None) => Ordering::Less,
                    (None, Some(_)) => Ordering::Greater,
                };
                let ours = if order.is_le() { ours.advance() } else { None };
                let theirs = if order.is_ge() { theirs.advance() } else { None };
                if ours.is_some() || theirs.is_some() {
                    return Some((ours, theirs));
                }
            }
        })
    }
}

/// What is left of a walk, with the next part last.
struct Frontier<'a, V>(Vec<Part<'a, V>>);

enum Part<'a, V> {
    Whole(&'a Subtree<V>),
    Entry(&'a [u8], &'a V),
}

impl<'a, V> Frontier<'a, V> {
    fn of(tree: &'a Tree<V>) -> Self {
        Self(tree.0.iter().map(Part::Whole).collect())
    }

    /// Takes the next part if it is an entry, and otherwise replaces it with its own parts.
    fn advance(&mut self) -> Option<&'a V> {
        match self.0.pop()? {
            Part::Entry(_, value) => return Some(value),
            Part::Whole(subtree) => match &*subtree.node {
                Node::Branch(children) => self.0.extend(children.items().rev().map(Part::Whole)),
                Node::Leaf(values) => {
                    let entry = |place| Part::Entry(values.key(place), &values[place]);
                    self.0.extend((0..values.len()).rev().map(entry));
                }
            },
        }
        None
    }
}

impl<V> Part<'_, V> {
    fn key(&self) -> &[u8] {
        match self {
            Self::Whole(subtree) => subtree.lowest_key(),
            Self::Entry(key, _) => key,
        }
    }

    /// An entry is smaller than any subtree.
    fn size(&self) -> usize {
        match self {
            Self::Whole(subtree) => subtree.len,
            Self::Entry(..) => 0,
        }
    }
}
