//! The tree's nodes, and how they split and merge.

use std::{ops::Range, sync::Arc};

use super::entries::Entries;

/// Wider nodes make a shallower tree, but each takes longer to copy.
const MAX_WIDTH: usize = 32;
/// A node that a removal leaves narrower than this merges with a neighbour.
const MIN_WIDTH: usize = MAX_WIDTH / 4;

#[derive(Clone)]
pub struct Subtree<V> {
    /// How many values it holds.
    pub len: usize,
    pub node: Arc<Node<V>>,
}

#[derive(Clone)]
pub enum Node<V> {
    Leaf(Entries<V>),
    /// A child's key is above all of the previous child's keys, and above none of its own. A branch
    /// has the key of its first child, and the keys down the tree's lowest edge are empty.
    Branch(Entries<Subtree<V>>),
}

impl<V> Entries<Subtree<V>> {
    /// The place of the child that the key belongs in.
    pub fn holder_of(&self, key: &[u8]) -> usize {
        self.search(key).unwrap_or_else(|above| above - 1)
    }

    fn insert_child(&mut self, place: usize, child: Node<V>) {
        let child = Subtree::of(child);
        let node = child.node.clone();
        self.insert(place, node.first_key(), child);
    }
}

impl<V> Subtree<V> {
    pub fn empty() -> Self {
        Self::of(Node::Leaf(Entries::new()))
    }

    /// The root over the two halves of the old one.
    pub fn above(lower: Self, upper: Node<V>) -> Self {
        let mut children = Entries::new();
        children.insert(0, &[], lower);
        children.insert_child(1, upper);
        Self::of(Node::Branch(children))
    }

    fn of(node: Node<V>) -> Self {
        Self { len: node.count(), node: Arc::new(node) }
    }

    /// The leaf that holds the value of this rank, and the ranks of all its values.
    pub fn leaf_with_rank(&self, rank: usize) -> Option<(Range<usize>, &Entries<V>)> {
        let (mut subtree, mut end) = (self, self.len);
        loop {
            let start = end - subtree.len;
            match &*subtree.node {
                Node::Leaf(values) => return Some((start..end, values)),
                Node::Branch(children) => {
                    end = start;
                    subtree = children.items().find(|child| {
                        end += child.len;
                        rank < end
                    })?;
                }
            }
        }
    }

    pub fn lowest_key(&self) -> &[u8] {
        match &*self.node {
            Node::Leaf(values) => values.key(0),
            Node::Branch(children) => children[0].lowest_key(),
        }
    }
}

impl<V: Clone> Subtree<V> {
    /// Returns the value that it replaced, and the node's upper part if it had to split.
    pub fn insert(&mut self, key: &[u8], value: V) -> (Option<V>, Option<Node<V>>) {
        let node = Arc::make_mut(&mut self.node);
        let split_at = match node {
            Node::Leaf(values) => match values.search(key) {
                Ok(place) => return (Some(std::mem::replace(&mut values[place], value)), None),
                Err(place) => {
                    values.insert(place, key, value);
                    // Most keys follow the last one added to their run. An even split would leave
                    // the leaves behind them half empty for ever.
                    (place + 1).clamp(MAX_WIDTH / 2, MAX_WIDTH - 2)
                }
            },
            Node::Branch(children) => {
                let place = children.holder_of(key);
                match children[place].insert(key, value) {
                    (Some(replaced), _) => return (Some(replaced), None),
                    (None, Some(upper)) => children.insert_child(place + 1, upper),
                    (None, None) => {}
                }
                MAX_WIDTH / 2
            }
        };
        self.len += 1;
        (None, self.split_if_too_wide(split_at))
    }

    pub fn remove(&mut self, key: &[u8]) -> Option<V> {
        let removed = match Arc::make_mut(&mut self.node) {
            Node::Leaf(values) => values.remove(values.search(key).ok()?),
            Node::Branch(children) => {
                let place = children.holder_of(key);
                let removed = children[place].remove(key)?;
                if children[place].node.width() < MIN_WIDTH {
                    let upper_place = place.max(1);
                    let upper = children.remove(upper_place);
                    if let Some(surplus) = children[upper_place - 1].merge(upper) {
                        children.insert_child(upper_place, surplus);
                    }
                }
                removed
            }
        };
        self.len -= 1;
        Some(removed)
    }

    /// Takes in the next sibling, and returns the upper half if the two are too wide for one node.
    fn merge(&mut self, upper: Self) -> Option<Node<V>> {
        match (Arc::make_mut(&mut self.node), Arc::unwrap_or_clone(upper.node)) {
            (Node::Leaf(values), Node::Leaf(more)) => values.append(more),
            (Node::Branch(children), Node::Branch(more)) => children.append(more),
            _ => unreachable!("every leaf is at the same depth"),
        }
        self.len += upper.len;
        self.split_if_too_wide(self.node.width() / 2)
    }

    fn split_if_too_wide(&mut self, place: usize) -> Option<Node<V>> {
        if self.node.width() <= MAX_WIDTH {
            return None;
        }
        let upper = match Arc::make_mut(&mut self.node) {
            Node::Leaf(values) => Node::Leaf(values.split_off(place)),
            Node::Branch(children) => Node::Branch(children.split_off(place)),
        };
        self.len -= upper.count();
        Some(upper)
    }
}

impl<V> Node<V> {
    fn width(&self) -> usize {
        match self {
            Self::Leaf(values) => values.len(),
            Self::Branch(children) => children.len(),
        }
    }

    fn count(&self) -> usize {
        match self {
            Self::Leaf(values) => values.len(),
            Self::Branch(children) => children.items().map(|child| child.len).sum(),
        }
    }

    fn first_key(&self) -> &[u8] {
        match self {
            Self::Leaf(values) => values.key(0),
            Self::Branch(children) => children.key(0),
        }
    }
}
