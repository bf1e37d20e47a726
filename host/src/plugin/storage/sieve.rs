//! A Bloom filter over a run of documents, with which a scan passes over those that cannot match.
//!
//! A sieve is made when a long scan first wants it, and lives on its subtree, so snapshots share it
//! and a write discards only the one that it touches.

use super::Document;

/// Runs of text of these lengths are recorded. The short ones are few, so they get a half of the
/// bits in which the long ones cannot drown them.
const SHORT_RUNS: [usize; 3] = [1, 2, 3];
const LONG_RUN: usize = 6;
const LEAST_BITS: usize = 2048;

pub struct Sieve {
    halves: [Box<[u64]>; 2],
    /// Differs between sieves, so that no rare token shares a common one's bit in all of them.
    multiplier: u64,
}

/// Something that a document has: a run of its text, or a value of an indexed field.
#[derive(Clone, Copy)]
pub struct Token {
    is_long: bool,
    hash: u64,
}

impl Token {
    pub fn of_value(field: u8, value: &[u8]) -> Self {
        use std::hash::BuildHasher;

        Self {
            is_long: false,
            hash: foldhash::fast::FixedState::default().hash_one((field, value)),
        }
    }

    /// A text holds a needle only if it has every token of the needle.
    pub fn each_in(text: &[u8], mut visit: impl FnMut(Self)) {
        let mut window = 0;
        for (before, &byte) in text.iter().enumerate() {
            window = window << 8 | u64::from(byte);
            for length in SHORT_RUNS.into_iter().chain([LONG_RUN]).filter(|it| *it <= before + 1) {
                let hash = window & ((1 << (8 * length)) - 1);
                visit(Self { is_long: length == LONG_RUN, hash });
            }
        }
    }
}

impl Sieve {
    /// `bytes` is the size of the documents' text, to which the sieve's own is fitted.
    pub fn of<'a>(documents: impl Iterator<Item = &'a Document>, bytes: usize) -> Self {
        let half = || vec![0; bytes.max(LEAST_BITS).div_ceil(64)].into();
        let mut sieve = Self { halves: [half(), half()], multiplier: rand::random::<u64>() | 1 };
        let mut add = |token: Token| {
            let (word, bit) = sieve.place(token);
            sieve.halves[usize::from(token.is_long)][word] |= bit;
        };
        for document in documents {
            Token::each_in(&document.folded_text, &mut add);
            document.all_values().for_each(|(field, value)| add(Token::of_value(field, value)));
        }
        sieve
    }

    pub fn may_have(&self, token: Token) -> bool {
        let (word, bit) = self.place(token);
        self.halves[usize::from(token.is_long)][word] & bit != 0
    }

    fn place(&self, token: Token) -> (usize, u64) {
        let hash = token.hash.wrapping_mul(self.multiplier) >> 32;
        let place = (hash * (self.halves[0].len() as u64 * 64)) >> 32;
        (place as usize / 64, 1 << (place % 64))
    }
}
