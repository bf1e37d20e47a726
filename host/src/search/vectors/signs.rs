//! One bit for each dimension of each vector: whether it is above the mean of all vectors. Two
//! vectors that differ in few bits have a small angle between them.

use rten_simd::{Isa, SimdOp};

use super::Vector;

/// This many slots' bits are interleaved, so that they are compared side by side.
const LANES: usize = 16;

/// The same 32 dimensions of [`LANES`] slots.
type Row = [u32; LANES];

pub struct Signs {
    /// Without it most bits would be the same in all vectors, as a board's posts have much in common.
    mean: Vec<i8>,
    rows: Vec<Row>,
    slot_count: u32,
}

impl Signs {
    pub fn around(mean: Vec<i8>, slot_count: u32) -> Self {
        let rows = (slot_count as usize).div_ceil(LANES) * mean.len().div_ceil(32);
        Self { mean, rows: vec![Row::default(); rows], slot_count }
    }

    pub fn set(&mut self, slot: u32, vector: &Vector) {
        let words = self.words_of(vector);
        let (first_row, lane) = (slot as usize / LANES * words.len(), slot as usize % LANES);
        self.rows.resize(self.rows.len().max(first_row + words.len()), Row::default());
        self.slot_count = self.slot_count.max(slot + 1);
        for (row, word) in self.rows[first_row..].iter_mut().zip(words) {
            row[lane] = word;
        }
    }

    /// The `count` allowed slots whose bits differ least from the query's, in no order.
    pub fn nearest(
        &self,
        query: &Vector,
        count: usize,
        is_allowed: impl Fn(u32) -> bool,
    ) -> Vec<u32> {
        let is_allowed = |slot| slot < self.slot_count && is_allowed(slot);
        Scan { rows: &self.rows, query: &self.words_of(query), count, is_allowed }.dispatch()
    }

    fn words_of(&self, vector: &Vector) -> Vec<u32> {
        let mut values = vector.values();
        let word = |means: &[i8]| {
            let pairs = means.iter().zip(&mut values);
            pairs.fold(0, |word, (mean, value)| word << 1 | u32::from(value > *mean))
        };
        self.mean.chunks(32).map(word).collect()
    }
}

/// Dispatching compiles the plain loops once for each instruction set, and picks at run time.
struct Scan<'a, F> {
    rows: &'a [Row],
    query: &'a [u32],
    count: usize,
    is_allowed: F,
}

impl<F: Fn(u32) -> bool> SimdOp for Scan<'_, F> {
    type Output = Vec<u32>;

    #[inline(always)]
    fn eval<I: Isa>(self, _: I) -> Vec<u32> {
        let mut kept: Vec<(u32, u32)> = Vec::with_capacity(2 * self.count + LANES);
        let mut cutoff = u32::MAX;
        for (block, rows) in self.rows.chunks_exact(self.query.len()).enumerate() {
            let mut distances = Row::default();
            for (row, query) in rows.iter().zip(self.query) {
                for (distance, word) in distances.iter_mut().zip(row) {
                    *distance += (word ^ query).count_ones();
                }
            }
            if distances.into_iter().fold(u32::MAX, u32::min) >= cutoff {
                continue;
            }
            let slots = distances.into_iter().zip((block * LANES) as u32..);
            kept.extend(
                slots.filter(|&(distance, slot)| distance < cutoff && (self.is_allowed)(slot)),
            );
            if kept.len() >= 2 * self.count {
                cutoff = keep_nearest(&mut kept, self.count);
            }
        }
        keep_nearest(&mut kept, self.count);
        kept.into_iter().map(|(_, slot)| slot).collect()
    }
}

/// Returns the distance that another slot must be under to be kept.
fn keep_nearest(kept: &mut Vec<(u32, u32)>, count: usize) -> u32 {
    if kept.len() <= count {
        return u32::MAX;
    }
    let (_, &mut (cutoff, _), _) = kept.select_nth_unstable(count);
    kept.truncate(count);
    cutoff
}
