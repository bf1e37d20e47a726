//! Documents' vectors, and the search for those nearest to a query's.
//!
//! Memory holds one bit for each dimension. A search compares those bits to make a shortlist, and
//! then scores the shortlist exactly, from a file that holds one byte for each dimension.

mod file;
mod signs;

use std::{io, path::Path};

use foldhash::HashMap;
use parking_lot::RwLock;

pub use self::file::Vector;
use self::{file::VectorFile, signs::Signs};
use super::Key;

/// How many documents a search scores exactly. Each costs a read from the file.
const SHORTLIST: usize = 512;

/// Any thread may search, but only one at a time may make changes.
pub struct Vectors {
    file: VectorFile,
    memory: RwLock<Memory>,
}

/// A vector has the same slot in the file and in `signs`.
struct Memory {
    slots: HashMap<Key, u32>,
    keys: Vec<Option<Key>>,
    free_slots: Vec<u32>,
    signs: Signs,
    /// How many vectors were added since the signs were last taken afresh.
    added: usize,
}

impl Vectors {
    /// Keeps what the file holds if it was written with the same `identity`, and else empties it.
    pub fn open(path: &Path, identity: &[u8; 32], dimensions: usize) -> io::Result<Self> {
        let file = VectorFile::open(path, identity, dimensions)?;
        Ok(Self { memory: RwLock::new(Memory::load(&file)?), file })
    }

    pub fn len(&self) -> usize {
        self.memory.read().slots.len()
    }

    pub fn keys(&self) -> Vec<Key> {
        self.memory.read().keys.iter().flatten().copied().collect()
    }

    pub fn get(&self, key: Key) -> io::Result<Option<Vector>> {
        let slot = self.memory.read().slots.get(&key).copied();
        slot.map_or(Ok(None), |slot| self.file.read(slot, key))
    }

    /// It is not synced: a vector that a crash loses is made again.
    pub fn insert(&self, key: Key, vector: &Vector) -> io::Result<()> {
        let slot = self.memory.read().slot_for(key);
        self.file.write(slot, key, vector)?;
        let mut memory = self.memory.write();
        memory.occupy(slot, key, vector);
        // The signs are taken around the mean, which must follow a board as its subjects change.
        if memory.added > SHORTLIST.max(memory.slots.len()) / 2 {
            drop(memory);
            let reloaded = Memory::load(&self.file)?;
            *self.memory.write() = reloaded;
        }
        Ok(())
    }

    /// Overwrites the vectors on disk, since much of a text can be recovered from its vector.
    pub fn remove(&self, keys: impl IntoIterator<Item = Key>) -> io::Result<()> {
        let mut has_erased = false;
        for key in keys {
            let Some(slot) = self.memory.read().slots.get(&key).copied() else { continue };
            self.file.erase(slot)?;
            has_erased = true;
            let mut memory = self.memory.write();
            memory.slots.remove(&key);
            memory.keys[slot as usize] = None;
            memory.free_slots.push(slot);
        }
        if has_erased { self.file.sync() } else { Ok(()) }
    }

    /// The documents that are probably the nearest of those allowed, with their cosines, best first.
    pub fn nearest(
        &self,
        query: &Vector,
        is_allowed: impl Fn(Key) -> bool,
    ) -> io::Result<Vec<(Key, f32)>> {
        let mut shortlist: Vec<(u32, Key)> = {
            let Memory { keys, signs, .. } = &*self.memory.read();
            let is_allowed = |slot: u32| keys[slot as usize].is_some_and(&is_allowed);
            let slots = signs.nearest(query, SHORTLIST, is_allowed).into_iter();
            slots.filter_map(|slot| Some((slot, keys[slot as usize]?))).collect()
        };
        shortlist.sort_unstable();
        let mut scored = Vec::with_capacity(shortlist.len());
        for (slot, key) in shortlist {
            scored.extend(self.file.read(slot, key)?.map(|vector| (key, vector.cosine(query))));
        }
        scored.sort_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        Ok(scored)
    }
}

impl Memory {
    fn load(file: &VectorFile) -> io::Result<Self> {
        let (mut sums, mut count) = (vec![0_i64; file.dimensions()], 0);
        let slot_count = file.for_each(|_, _, vector| {
            sums.iter_mut().zip(vector.values()).for_each(|(sum, value)| *sum += i64::from(value));
            count += 1;
        })?;
        let mean = sums.iter().map(|sum| (*sum as f32 / count.max(1) as f32).round() as i8);
        let mut memory = Self {
            slots: HashMap::with_capacity_and_hasher(count, Default::default()),
            keys: vec![None; slot_count as usize],
            free_slots: Vec::new(),
            signs: Signs::around(mean.collect(), slot_count),
            added: 0,
        };
        let mut repeated = Vec::new();
        file.for_each(|slot, key, vector| {
            if memory.slots.contains_key(&key) {
                repeated.push(slot);
            } else {
                memory.occupy(slot, key, vector);
            }
        })?;
        // A crash can leave a key in two slots, and a removal would erase only one.
        repeated.into_iter().try_for_each(|slot| file.erase(slot))?;
        let is_free = |slot: &u32| memory.keys[*slot as usize].is_none();
        let free_slots = (0..slot_count).rev().filter(is_free).collect();
        Ok(Self { free_slots, added: 0, ..memory })
    }

    fn slot_for(&self, key: Key) -> u32 {
        let reused = self.slots.get(&key).or(self.free_slots.last());
        reused.copied().unwrap_or(self.keys.len() as u32)
    }

    fn occupy(&mut self, slot: u32, key: Key, vector: &Vector) {
        self.free_slots.pop_if(|free| *free == slot);
        self.keys.resize(self.keys.len().max(slot as usize + 1), None);
        self.keys[slot as usize] = Some(key);
        self.slots.insert(key, slot);
        self.signs.set(slot, vector);
        self.added += 1;
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng};

    use super::*;

    const DIMENSIONS: usize = 96;

    /// Like those of real models, these all share a large common part.
    fn random_vectors(count: usize) -> Vec<Vector> {
        let mut rng = StdRng::seed_from_u64(1);
        let mut vector = || (0..DIMENSIONS).map(|_| rng.random_range(0.5..2.0)).collect::<Vec<_>>();
        (0..count).map(|_| Vector::quantize(&vector())).collect()
    }

    fn best(vectors: &Vectors, query: &Vector, is_allowed: impl Fn(Key) -> bool) -> Option<Key> {
        vectors.nearest(query, is_allowed).unwrap().first().map(|(key, _)| *key)
    }

    #[test]
    fn the_nearest_allowed_vector_is_found_among_more_than_the_shortlist() {
        let folder = tempfile::tempdir().unwrap();
        let vectors = Vectors::open(&folder.path().join("v"), &[1; 32], DIMENSIONS).unwrap();
        let all = random_vectors(4 * SHORTLIST);
        for (key, vector) in (0..).zip(&all) {
            vectors.insert(Key(key), vector).unwrap();
        }

        for (key, query) in (0..).zip(&all).step_by(97) {
            assert_eq!(best(&vectors, query, |_| true), Some(Key(key)));
            assert_eq!(best(&vectors, query, |key| key == Key(1234)), Some(Key(1234)));
        }
    }

    #[test]
    fn a_reopened_file_has_its_whole_vectors_and_nothing_of_the_others() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("v");
        let open = |identity| Vectors::open(&path, &[identity; 32], DIMENSIONS).unwrap();
        let (vectors, all) = (open(1), random_vectors(4));
        for (key, vector) in (0..).zip(&all) {
            vectors.insert(Key(key), vector).unwrap();
        }
        let place = |vector: &Vector| {
            let bytes: Vec<u8> = vector.values().map(i8::cast_unsigned).collect();
            memchr::memmem::find(&std::fs::read(&path).unwrap(), &bytes[..DIMENSIONS / 2])
        };

        vectors.remove([Key(0), Key(99)]).unwrap();
        let mut bytes = std::fs::read(&path).unwrap();
        bytes[place(&all[1]).unwrap() + DIMENSIONS - 1] ^= 1;
        bytes.pop();
        std::fs::write(&path, bytes).unwrap();

        assert_eq!(open(1).keys(), [Key(2)]);
        assert_eq!([0, 1, 2, 3].map(|key| place(&all[key]).is_some()), [false, false, true, false]);
        assert_eq!(open(2).keys(), []);
        assert_eq!(place(&all[2]), None);
    }
}
