//! A filter that rules out most of a corpus before a substring search reads any of it.
//!
//! Consecutive ids form blocks of about [`BLOCK_BYTES`] of text. Each block sets one of [`ROWS`] bits
//! for every run of one to four bytes in it, so a block that lacks one of a needle's bits cannot
//! hold the needle. The bits of 64 blocks share a word, and one AND tests them all.

use std::ops::Range;

/// With these two, prose sets about a third of a block's bits, for half a byte per byte of text.
const BLOCK_BYTES: usize = 2048;
const ROWS: usize = 8192;
const BLOCKS_IN_GROUP: usize = u64::BITS as usize;
/// Single bytes get a row each, so that a search for one character is exact.
const BYTE_ROWS: u64 = 256;

#[derive(Default)]
pub struct GramFilter {
    groups: Vec<Group>,
    /// Text in the last block so far.
    open_bytes: usize,
    highest_id: u32,
}

struct Group {
    /// The first id of each block. A block ends where the next begins.
    starts: Vec<u32>,
    rows: Box<[u64; ROWS]>,
}

/// Calls `visit` for each byte with the rows of the runs that end there, longest first.
fn each_gram(text: &[u8], mut visit: impl FnMut([usize; 4])) {
    let row = |gram: u32| {
        let hash = u64::from(gram).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        (BYTE_ROWS + ((hash * (ROWS as u64 - BYTE_ROWS)) >> 32)) as usize % ROWS
    };
    let mut window = 0;
    for &byte in text {
        window = window << 8 | u32::from(byte);
        visit([row(window), row(window & 0xFF_FFFF), row(window & 0xFFFF), byte.into()]);
    }
}

/// The rows that a block must have to hold the needle, the most telling first.
pub fn rows_of(needle: &[u8]) -> Vec<u16> {
    /// Further rows would rule out next to nothing more.
    const MOST: usize = 32;

    let mut grams = Vec::new();
    each_gram(needle, |rows| grams.push(rows));
    let mut rows = Vec::new();
    for (column, length) in [4, 3, 2, 1].into_iter().enumerate() {
        for row in grams.iter().skip(length - 1).map(|gram| gram[column] as u16) {
            if rows.len() < MOST && !rows.contains(&row) {
                rows.push(row);
            }
        }
    }
    rows
}

impl GramFilter {
    /// Adds text under an id. Bits are never cleared: stale ones only cost a needless look.
    pub fn add(&mut self, id: u32, text: &[u8]) {
        if self.groups.is_empty() || (id > self.highest_id && self.open_bytes >= BLOCK_BYTES) {
            self.open_block(id);
        }
        if id > self.highest_id {
            self.highest_id = id;
            self.open_bytes += text.len();
        }
        let group = self.group_of(id);
        let Group { starts, rows } = &mut self.groups[group];
        starts[0] = starts[0].min(id);
        let bit = 1 << (starts.partition_point(|start| *start <= id) - 1);
        each_gram(text, |grams| grams.into_iter().for_each(|row| rows[row] |= bit));
    }

    fn open_block(&mut self, start: u32) {
        self.open_bytes = 0;
        match self.groups.last_mut().filter(|group| group.starts.len() < BLOCKS_IN_GROUP) {
            Some(group) => group.starts.push(start),
            None => self.groups.push(Group { starts: vec![start], rows: Box::new([0; ROWS]) }),
        }
    }

    fn group_of(&self, id: u32) -> usize {
        self.groups.partition_point(|group| group.starts[0] <= id).saturating_sub(1)
    }

    /// Frees the groups that hold only lower ids.
    pub fn forget_before(&mut self, id: u32) {
        self.groups.drain(..self.group_of(id));
    }

    /// The parts of `ids` that may hold the needle, in order from either end.
    pub fn candidates(
        &self,
        rows: &[u16],
        ids: Range<u32>,
    ) -> impl DoubleEndedIterator<Item = Range<u32>> {
        let groups = self.group_of(ids.start)..self.groups.len().min(self.group_of(ids.end) + 1);
        let blocks = groups.flat_map(move |index| {
            let Group { starts, rows: bits } = &self.groups[index];
            let end = self.groups.get(index + 1).map_or(u32::MAX, |next| next.starts[0]);
            // Loads within a chunk do not wait for one another, so their cache misses overlap.
            let passing = rows.chunks(6).try_fold(
                u64::MAX >> (BLOCKS_IN_GROUP - starts.len()),
                |mask, rows| {
                    Some(rows.iter().fold(mask, |mask, row| mask & bits[usize::from(*row)]))
                        .filter(|mask| *mask != 0)
                },
            );
            Bits(passing.unwrap_or(0))
                .map(move |block| starts[block]..starts.get(block + 1).copied().unwrap_or(end))
        });
        blocks
            .map(move |block| block.start.max(ids.start)..block.end.min(ids.end))
            .filter(|block| !block.is_empty())
    }
}

/// The positions of a word's set bits.
struct Bits(u64);

impl Iterator for Bits {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let lowest = (self.0 != 0).then(|| self.0.trailing_zeros())?;
        self.0 ^= 1 << lowest;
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
