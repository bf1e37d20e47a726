//! An ordered map that is copied in constant time and counts any range in logarithmic time.
//!
//! Cheap copies give each plugin call its own snapshot, and make discarding a failed one's writes free.
//! The persistent maps on crates.io keep no subtree sizes, so this is a small B-tree that does. A
//! change copies the nodes on its path that another tree shares, and changes the others in place.

mod differences;
mod entries;
mod node;

use std::ops::Range;

use self::node::{Node, Subtree};

#[derive(Clone)]
pub struct Tree<V>(Option<Subtree<V>>);

impl<V> Default for Tree<V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<V: Clone> Tree<V> {
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |root| root.len)
    }

    pub fn get(&self, key: &[u8]) -> Option<&V> {
        let mut node = &*self.0.as_ref()?.node;
        loop {
            match node {
                Node::Branch(children) => node = &children[children.holder_of(key)].node,
                Node::Leaf(values) => return values.search(key).ok().map(|place| &values[place]),
            }
        }
    }

    /// Returns the value that it replaced.
    pub fn insert(&mut self, key: &[u8], value: V) -> Option<V> {
        let root = self.0.get_or_insert_with(Subtree::empty);
        let (replaced, upper) = root.insert(key, value);
        if let Some(upper) = upper {
            self.0 = self.0.take().map(|lower| Subtree::above(lower, upper));
        }
        replaced
    }

    pub fn remove(&mut self, key: &[u8]) -> Option<V> {
        let root = self.0.as_mut()?;
        let removed = root.remove(key);
        match &*root.node {
            Node::Branch(children) if children.len() == 1 => self.0 = Some(children[0].clone()),
            Node::Leaf(values) if values.len() == 0 => self.0 = None,
            _ => {}
        }
        removed
    }

    /// How many keys are below this one.
    pub fn rank(&self, key: &[u8]) -> usize {
        let Some(mut subtree) = self.0.as_ref() else { return 0 };
        let mut below = 0;
        loop {
            match &*subtree.node {
                Node::Branch(children) => {
                    let place = children.holder_of(key);
                    below += children.items().take(place).map(|child| child.len).sum::<usize>();
                    subtree = &children[place];
                }
                Node::Leaf(values) => return below + values.search(key).unwrap_or_else(|it| it),
            }
        }
    }

    /// The entries whose ranks are in the range.
    pub fn walk(&self, ranks: Range<usize>, descending: bool) -> impl Iterator<Item = (&[u8], &V)> {
        let mut ranks = ranks.start..ranks.end.min(self.len());
        let mut leaf = None;
        std::iter::from_fn(move || {
            let rank = if descending { ranks.next_back() } else { ranks.next() }?;
            let (held, values) = match leaf.take() {
                Some((held, values)) if Range::contains(&held, &rank) => (held, values),
                _ => self.0.as_ref()?.leaf_with_rank(rank)?,
            };
            let place = rank - held.start;
            leaf = Some((held, values));
            Some((values.key(place), &values[place]))
        })
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.walk(0..self.len(), false).map(|(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::{Rng, SeedableRng, rngs::StdRng};

    use super::*;

    /// Of several lengths, and some are the start of others.
    fn key(number: u16) -> Vec<u8> {
        let mut key = (number / 3).to_be_bytes().to_vec();
        key.resize(2 + usize::from(number % 3), 0);
        key
    }

    #[test]
    fn every_copy_keeps_answering_as_an_ordered_map_would() {
        const KEYS: u16 = 3000;

        let mut random = StdRng::seed_from_u64(1);
        let (mut tree, mut model) = (Tree::default(), BTreeMap::new());
        let mut copies = Vec::new();
        // It grows to three levels and shrinks to nothing, at either end and at random.
        for round in 0..12 {
            for step in 0..KEYS {
                let key = key([step, KEYS - 1 - step, random.random_range(0..KEYS)][round % 3]);
                match random.random_bool([1.0, 0.5, 0.1, 0.0][round % 4]) {
                    true => assert_eq!(tree.insert(&key, step), model.insert(key, step)),
                    false => assert_eq!(tree.remove(&key), model.remove(&key)),
                }
                if random.random_ratio(1, 300) {
                    copies.push((tree.clone(), model.clone()));
                }
            }
        }
        for (tree, model) in copies {
            assert_eq!(tree.len(), model.len());
            assert!(tree.values().eq(model.values()));
            let (a, b) = (random.random_range(0..KEYS), random.random_range(0..KEYS));
            let (from, to) = (key(a.min(b)), key(a.max(b)));
            assert_eq!(tree.get(&from), model.get(&from));
            let ranks = tree.rank(&from)..tree.rank(&to);
            let expected = model.range(from..to).map(|(key, value)| (&key[..], value));
            assert!(tree.walk(ranks.clone(), false).eq(expected.clone()));
            assert!(tree.walk(ranks, true).eq(expected.rev()));
        }
    }

    #[test]
    fn leaves_stay_well_filled_as_runs_of_keys_grow_and_as_most_keys_go() {
        let leaves = |tree: &Tree<()>| {
            let leaf = |rank| tree.0.as_ref()?.leaf_with_rank(rank).map(|(ranks, _)| ranks.end);
            std::iter::successors(leaf(0), |end| leaf(*end)).count()
        };
        let key = |id: u16| [&[(id % 5) as u8][..], &id.to_be_bytes()].concat();
        let mut tree = Tree::default();
        (0..10_000).for_each(|id| _ = tree.insert(&key(id), ()));
        assert!(leaves(&tree) <= tree.len() / 26, "{}", leaves(&tree));

        (0..10_000).filter(|id| id % 31 != 0).for_each(|id| _ = tree.remove(&key(id)));
        assert!(leaves(&tree) <= tree.len() / 7, "{}", leaves(&tree));
    }

    #[test]
    fn differences_hold_every_change_and_little_else() {
        let mut random = StdRng::seed_from_u64(2);
        let mut tree = Tree::default();
        (0..20_000u16).step_by(2).for_each(|key| _ = tree.insert(&key.to_be_bytes(), (key, 0)));
        for step in 1..300 {
            let earlier = tree.clone();
            let mut keys: Vec<u16> =
                (0..step % 4).map(|_| random.random_range(0..20_000)).collect();
            for key in &keys {
                match random.random() {
                    true => tree.insert(&key.to_be_bytes(), (*key, step)),
                    false => tree.remove(&key.to_be_bytes()),
                };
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
