//! A filter that rules out most of a corpus before a substring search reads any of it.
//!
//! Consecutive ids form blocks of at least 2 KiB and three texts, 64 blocks form a group, and 64 groups a
//! volume. A row is a word with a bit for each member, set if some run of bytes in that member
//! belongs to the row. So one AND for each of a needle's runs tests a whole volume, and the same
//! then tests the blocks of each group that is left.

mod rows;

use std::ops::Range;

pub use self::rows::Grams;
use self::rows::{BLOCK_ROWS, BYTE_ROWS, GROUP_ROWS, block_rows, group_rows, windows};

/// The blocks in a group, and the groups in a volume.
const MEMBERS: usize = u64::BITS as usize;
/// A block takes 1.5 KiB, which with fewer texts would be much of what long ones take themselves.
const MIN_BLOCK_TEXTS: usize = 3;

pub struct GramFilter {
    groups: Vec<Group>,
    volumes: Vec<Volume>,
    /// The rows that one group has yet to set in its volume. Setting them as text arrives would
    /// miss the processor's cache for each byte.
    tally: Box<[u64; GROUP_ROWS / 64]>,
    tallied_group: usize,
    /// Text in the last block so far.
    open_bytes: usize,
    open_texts: usize,
    highest_id: u32,
}

struct Group {
    /// The first id of each block. A block ends where the next begins.
    starts: Vec<u32>,
    rows: Box<[u64; BLOCK_ROWS]>,
    /// Differs between groups, so that no rare run shares a common one's row everywhere.
    multiplier: u64,
}

struct Volume {
    /// Empty until a tally is entered, so that a small corpus does without.
    rows: Vec<u64>,
    multiplier: u64,
}

impl Default for GramFilter {
    fn default() -> Self {
        let (groups, volumes, tally) = (Vec::new(), Vec::new(), Box::new([0; _]));
        Self {
            groups,
            volumes,
            tally,
            tallied_group: 0,
            open_bytes: 0,
            open_texts: 0,
            highest_id: 0,
        }
    }
}

impl GramFilter {
    pub const BLOCK_BYTES: usize = 2048;

    /// Adds text under an id. Bits are never cleared: stale ones only cost a needless look.
    pub fn add(&mut self, id: u32, text: &[u8]) {
        let is_full = self.open_bytes >= Self::BLOCK_BYTES && self.open_texts >= MIN_BLOCK_TEXTS;
        if self.groups.is_empty() || (id > self.highest_id && is_full) {
            self.open_block(id);
        }
        if id >= self.highest_id {
            self.highest_id = id;
            self.open_bytes += text.len();
            self.open_texts += 1;
        }
        let group = self.group_of(id);
        self.tally_for(group);
        let volume_multiplier = self.volumes[group / MEMBERS].multiplier;
        let Group { starts, rows, multiplier } = &mut self.groups[group];
        starts[0] = starts[0].min(id);
        let bit = 1 << (starts.partition_point(|start| *start <= id) - 1);
        let (rows, tally, multiplier) = (&mut **rows, &mut *self.tally, *multiplier);
        for window in windows(text) {
            for row in block_rows(window, multiplier) {
                rows[row] |= bit;
            }
            for row in group_rows(window, volume_multiplier) {
                tally[row / 64] |= 1 << (row % 64);
            }
        }
    }

    fn open_block(&mut self, start: u32) {
        (self.open_bytes, self.open_texts) = (0, 0);
        if let Some(group) = self.groups.last_mut().filter(|group| group.starts.len() < MEMBERS) {
            return group.starts.push(start);
        }
        let multiplier = || rand::random::<u64>() | 1;
        if self.groups.len().is_multiple_of(MEMBERS) {
            self.volumes.push(Volume { rows: Vec::new(), multiplier: multiplier() });
        }
        self.groups.push(Group {
            starts: vec![start],
            rows: Box::new([0; _]),
            multiplier: multiplier(),
        });
    }

    /// Enters the tally in its volume, if it is another group's.
    fn tally_for(&mut self, group: usize) {
        let last = std::mem::replace(&mut self.tallied_group, group);
        if last == group {
            return;
        }
        let (rows, bit) = (&mut self.volumes[last / MEMBERS].rows, 1 << (last % MEMBERS));
        rows.resize(GROUP_ROWS, 0);
        for (rows, tallied) in rows.chunks_exact_mut(64).zip(&mut *self.tally) {
            Bits(std::mem::take(tallied)).for_each(|row| rows[row] |= bit);
        }
        let bytes = (0..BYTE_ROWS).filter(|byte| self.groups[last].rows[*byte] != 0);
        bytes.for_each(|byte| rows[byte] |= bit);
    }

    fn group_of(&self, id: u32) -> usize {
        self.groups.partition_point(|group| group.starts[0] <= id).saturating_sub(1)
    }

    pub fn memory_bytes(&self) -> usize {
        let volume_rows: usize = self.volumes.iter().map(|volume| volume.rows.len()).sum();
        (self.groups.len() * BLOCK_ROWS + volume_rows) * size_of::<u64>()
    }

    /// The parts of `ids` that may hold the needle, in order from either end.
    pub fn candidates(
        &self,
        grams: &Grams,
        ids: Range<u32>,
    ) -> impl DoubleEndedIterator<Item = Range<u32>> {
        let (first, end) = (self.group_of(ids.start), self.group_of(ids.end) + 1);
        let end = end.min(self.groups.len());
        (first / MEMBERS..end.div_ceil(MEMBERS))
            .flat_map(move |volume| self.groups_in(volume, grams))
            .filter(move |group| (first..end).contains(group))
            .flat_map(move |group| self.blocks_in(group, grams))
            .map(move |block| block.start.max(ids.start)..block.end.min(ids.end))
            .filter(|block| !block.is_empty())
    }

    fn groups_in(&self, volume: usize, grams: &Grams) -> impl DoubleEndedIterator<Item = usize> {
        let Volume { rows, multiplier } = &self.volumes[volume];
        let mut mask =
            if rows.is_empty() { 0 } else { in_all(rows, grams.group_rows(*multiplier)) };
        if self.tallied_group / MEMBERS == volume {
            mask |= 1 << (self.tallied_group % MEMBERS);
        }
        Bits(mask).map(move |member| volume * MEMBERS + member)
    }

    fn blocks_in(
        &self,
        group: usize,
        grams: &Grams,
    ) -> impl DoubleEndedIterator<Item = Range<u32>> {
        let Group { starts, rows, multiplier } = &self.groups[group];
        let mask =
            in_all(&**rows, grams.block_rows(*multiplier)) & u64::MAX >> (MEMBERS - starts.len());
        let end = move || self.groups.get(group + 1).map_or(u32::MAX, |next| next.starts[0]);
        Bits(mask)
            .map(move |block| starts[block]..starts.get(block + 1).copied().unwrap_or_else(end))
    }
}

/// The members that have each of the wanted rows.
fn in_all(rows: &[u64], mut wanted: impl Iterator<Item = usize>) -> u64 {
    wanted.try_fold(u64::MAX, |mask, row| Some(mask & rows[row]).filter(|it| *it != 0)).unwrap_or(0)
}

/// The positions of a word's set bits.
struct Bits(u64);

impl Iterator for Bits {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let lowest = (self.0 != 0).then(|| self.0.trailing_zeros())?;
        self.0 &= self.0 - 1;
        Some(lowest as usize)
    }
}

impl DoubleEndedIterator for Bits {
    fn next_back(&mut self) -> Option<usize> {
        let highest = self.0.checked_ilog2()?;
        self.0 ^= 1 << highest;
        Some(highest as usize)
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

    use super::*;

    const IDS: u32 = 3 * (MEMBERS * MEMBERS) as u32;

    fn some_text(random: &mut StdRng) -> String {
        let characters = Vec::from_iter("abcdefghijklmnopqrstuvwxyz09 .{éи合😀".chars());
        (0..random.random_range(1..12)).filter_map(|_| characters.choose(random)).collect()
    }

    /// Three volumes, in which each text is a block.
    fn filled(random: &mut StdRng) -> (GramFilter, Vec<String>) {
        let mut filter = GramFilter::default();
        let texts: Vec<_> = (0..IDS).map(|_| some_text(random)).collect();
        for (id, text) in (0..).zip(&texts) {
            (filter.open_bytes, filter.open_texts) = (GramFilter::BLOCK_BYTES, MIN_BLOCK_TEXTS);
            filter.add(id, text.as_bytes());
        }
        (filter, texts)
    }

    #[test]
    fn no_match_is_ruled_out_as_texts_are_replaced() {
        let mut random = StdRng::seed_from_u64(1);
        let (mut filter, mut texts) = filled(&mut random);
        for oldest in (0..IDS).step_by(30) {
            let replaced = random.random_range(oldest..IDS);
            texts[replaced as usize] = some_text(&mut random);
            filter.add(replaced, texts[replaced as usize].as_bytes());

            for id in [replaced, oldest, random.random_range(oldest..IDS)] {
                let text = &texts[id as usize];
                let text = &text[text.floor_char_boundary(random.random_range(0..text.len()))..];
                let needle = &text[..text.ceil_char_boundary(random.random_range(1..=text.len()))];
                let grams = Grams::of(needle.as_bytes());
                let ids = random.random_range(0..=id)..random.random_range(id + 1..=IDS + 9);
                let blocks = Vec::from_iter(filter.candidates(&grams, ids.clone()));
                assert!(blocks.iter().any(|block| block.contains(&id)));
                assert!(blocks.is_sorted_by(|a, b| a.end <= b.start));
                assert!(filter.candidates(&grams, ids).rev().eq(blocks.into_iter().rev()));
            }
        }
    }

    #[test]
    fn a_long_needle_asks_only_for_what_its_first_bytes_hold() {
        for shift in 0..4 {
            let needle = "a".repeat(shift) + &"合и😀".repeat(9);
            let mut filter = GramFilter::default();
            filter.add(1, &needle.as_bytes()[..Grams::BYTES]);
            filter.add(2, b"another text");

            assert_eq!(filter.candidates(&Grams::of(needle.as_bytes()), 0..3).count(), 1);
        }
    }

    #[test]
    fn absent_text_leaves_only_the_open_group_to_ask() {
        let (filter, _) = filled(&mut StdRng::seed_from_u64(2));
        for needle in ["~", "z~", "存在しない", "thetotalsagree"] {
            let grams = Grams::of(needle.as_bytes());
            let groups = (0..3).flat_map(|volume| filter.groups_in(volume, &grams));
            assert_eq!(Vec::from_iter(groups), [3 * MEMBERS - 1], "{needle}");
        }
    }
}
