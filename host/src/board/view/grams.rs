//! A filter that rules out most of a corpus before a substring search reads any of it.
//!
//! Consecutive ids form blocks of about [`BLOCK_BYTES`] of text. Each block sets one of [`ROWS`] bits
//! for every run of one, three or four bytes in it, so a block that lacks one of a needle's bits
//! cannot hold the needle. The bits of a group of 64 blocks share a word, and one AND tests them all.
//!
//! A needle of two or three bytes has too few runs for that to rule out much. So each group also
//! records its pairs of bytes exactly, and its triples nearly so.

use std::ops::Range;

/// With these two, prose sets about a third of a block's bits, for half a byte per byte of text.
const BLOCK_BYTES: usize = 2048;
const ROWS: usize = 8192;
const BLOCKS_IN_GROUP: usize = u64::BITS as usize;
/// Single bytes get a row each, so that a search for one character is exact.
const BYTE_ROWS: u64 = 256;
const PAIRS: usize = 1 << 16;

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
    /// A bit for each pair of bytes, and then as many for hashes of triples.
    short_runs: Box<[u64; 2 * PAIRS / 64]>,
    /// Differs between groups, so that no rare triple shares a common one's bit everywhere.
    multiplier: u32,
}

/// For each byte, the four that end there, the last in the lowest place.
fn windows(text: &[u8]) -> impl Iterator<Item = u32> {
    text.iter().scan(0, |window, &byte| {
        *window = *window << 8 | u32::from(byte);
        Some(*window)
    })
}

/// The rows of a window's last four, three and one bytes.
fn rows_of(window: u32) -> [usize; 3] {
    let row = |gram: u32| {
        let hash = u64::from(gram).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        (BYTE_ROWS + ((hash * (ROWS as u64 - BYTE_ROWS)) >> 32)) as usize % ROWS
    };
    [row(window), row(window & 0xFF_FFFF), window as usize & 0xFF]
}

/// The places in `short_runs` of a window's last two and three bytes.
fn short_runs_of(window: u32, multiplier: u32) -> [usize; 2] {
    let triple = (window & 0xFF_FFFF).wrapping_mul(multiplier) >> 16;
    [window as usize % PAIRS, PAIRS + triple as usize]
}

/// What a block must have to hold one needle.
pub struct Grams {
    /// The most telling first.
    rows: Vec<u16>,
    /// The windows that end at its second byte and after.
    windows: Vec<u32>,
}

impl Grams {
    pub fn of(needle: &[u8]) -> Self {
        /// Further ones would rule out next to nothing more.
        const MOST: usize = 32;

        let mut rows = Vec::new();
        for (column, length) in [4, 3, 1].into_iter().enumerate() {
            for row in windows(needle).skip(length - 1).map(|it| rows_of(it)[column] as u16) {
                if rows.len() < MOST && !rows.contains(&row) {
                    rows.push(row);
                }
            }
        }
        Self { rows, windows: windows(needle).skip(1).take(MOST).collect() }
    }
}

impl Group {
    fn new(start: u32) -> Self {
        Self {
            starts: vec![start],
            rows: Box::new([0; _]),
            short_runs: Box::new([0; _]),
            multiplier: rand::random::<u32>() | 1,
        }
    }

    /// A bit for each block that may hold the needle.
    fn passing(&self, grams: &Grams) -> u64 {
        let mut mask = u64::MAX >> (BLOCKS_IN_GROUP - self.starts.len());
        // Loads within a chunk do not wait for one another, so their cache misses overlap.
        for rows in grams.rows.chunks(6) {
            mask = rows.iter().fold(mask, |mask, row| mask & self.rows[usize::from(*row)]);
            if mask == 0 {
                return 0;
            }
        }
        let has = |place: usize| self.short_runs[place / 64] & 1 << (place % 64) != 0;
        let has_runs = grams.windows.iter().enumerate().all(|(index, window)| {
            let [pair, triple] = short_runs_of(*window, self.multiplier);
            has(pair) && (index == 0 || has(triple))
        });
        if has_runs { mask } else { 0 }
    }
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
        let Group { starts, rows, short_runs, multiplier } = &mut self.groups[group];
        starts[0] = starts[0].min(id);
        let bit = 1 << (starts.partition_point(|start| *start <= id) - 1);
        let (rows, short_runs, multiplier) = (&mut **rows, &mut **short_runs, *multiplier);
        for window in windows(text) {
            for row in rows_of(window) {
                rows[row] |= bit;
            }
            for place in short_runs_of(window, multiplier) {
                short_runs[place / 64] |= 1 << (place % 64);
            }
        }
    }

    fn open_block(&mut self, start: u32) {
        self.open_bytes = 0;
        match self.groups.last_mut().filter(|group| group.starts.len() < BLOCKS_IN_GROUP) {
            Some(group) => group.starts.push(start),
            None => self.groups.push(Group::new(start)),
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
        grams: &Grams,
        ids: Range<u32>,
    ) -> impl DoubleEndedIterator<Item = Range<u32>> {
        let groups = self.group_of(ids.start)..self.groups.len().min(self.group_of(ids.end) + 1);
        let blocks = groups.flat_map(move |index| {
            let group @ Group { starts, .. } = &self.groups[index];
            let end = self.groups.get(index + 1).map_or(u32::MAX, |next| next.starts[0]);
            Bits(group.passing(grams))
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
