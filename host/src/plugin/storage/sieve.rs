//! Bloom filters over runs of documents, with which a scan passes over those that cannot match.
//!
//! A sieve is made after a long scan has missed it, and lives on its subtree. So snapshots share it,
//! and a write discards only the one that it touches.

use std::{hash::BuildHasher, sync::Arc};

use super::{Document, tree::Node};

/// The lengths of the runs of text that are recorded, each with its part of the sieve. Short runs
/// are few, and the long ones would drown them.
const RUNS: [(usize, usize); 5] = [(1, 0), (2, 0), (3, 0), (4, 1), (6, 2)];
const PARTS: usize = 3;
const LEAST_BITS: usize = 2048;

type Subtree = Arc<Node<Arc<Document>>>;

pub struct Sieve {
    /// Each has a bit for every byte of text.
    parts: [Box<[u64]>; PARTS],
    /// Differs between sieves, so that no rare token shares a common one's bit in all of them.
    multiplier: u64,
}

/// Something that a document has: a run of its text, or a value of an indexed field.
#[derive(Clone, Copy)]
struct Token {
    part: usize,
    hash: u64,
}

fn each_token<'a>(
    text: &[u8],
    values: impl Iterator<Item = (u8, &'a [u8])>,
    mut visit: impl FnMut(Token),
) {
    for value in values {
        let hash = foldhash::fast::FixedState::default().hash_one(value);
        (0..PARTS).for_each(|part| visit(Token { part, hash }));
    }
    let mut window = 0;
    for (before, &byte) in text.iter().enumerate() {
        window = window << 8 | u64::from(byte);
        for (length, part) in RUNS.into_iter().filter(|(length, _)| *length <= before + 1) {
            visit(Token { part, hash: window & ((1 << (8 * length)) - 1) });
        }
    }
}

impl Sieve {
    fn of(subtree: &Subtree) -> Self {
        let bytes: usize = subtree.values().map(|document| document.folded_text.len()).sum();
        let part = |_| vec![0; bytes.max(LEAST_BITS).div_ceil(64)].into();
        let mut sieve =
            Self { parts: std::array::from_fn(part), multiplier: rand::random::<u64>() | 1 };
        for document in subtree.values() {
            each_token(&document.folded_text, document.all_values(), |token| {
                let (word, bit) = sieve.place(token);
                sieve.parts[token.part][word] |= bit;
            });
        }
        sieve
    }

    fn may_have(&self, token: Token) -> bool {
        let (word, bit) = self.place(token);
        self.parts[token.part][word] & bit != 0
    }

    fn place(&self, token: Token) -> (usize, u64) {
        let hash = token.hash.wrapping_mul(self.multiplier) >> 32;
        let place = (hash * (self.parts[token.part].len() as u64 * 64)) >> 32;
        (place as usize / 64, 1 << (place % 64))
    }
}

/// One scan's use of sieves.
pub struct Sifter {
    /// What every match has.
    tokens: Vec<Token>,
    asked: usize,
    missed: Vec<Subtree>,
}

impl Sifter {
    pub fn new<'a>(needle: &[u8], values: impl Iterator<Item = (u8, &'a [u8])>) -> Self {
        /// Further ones would rule out next to nothing more.
        const NEEDLE_BYTES: usize = 32;

        let mut tokens = Vec::new();
        each_token(&needle[..needle.len().min(NEEDLE_BYTES)], values, |token| tokens.push(token));
        // The longest runs are the most telling.
        tokens.sort_unstable_by_key(|token| std::cmp::Reverse(token.part));
        Self { tokens, asked: 0, missed: Vec::new() }
    }

    pub(super) fn may_match(&mut self, subtree: &Subtree) -> bool {
        /// A page that fills within so many subtrees has no use for their sieves.
        const READ_OUTRIGHT: usize = 2;

        self.asked += 1;
        let Some(sieve) = subtree.sieve.get() else {
            if self.asked > READ_OUTRIGHT && !self.tokens.is_empty() {
                self.missed.push(subtree.clone());
            }
            return true;
        };
        self.tokens.iter().all(|token| sieve.may_have(*token))
    }

    pub fn has_missed(&self) -> bool {
        !self.missed.is_empty()
    }

    /// Takes some thirty times as long as the scan did, so no caller should wait for it.
    pub fn make_missed(self) {
        for subtree in &self.missed {
            subtree.sieve.get_or_init(|| Box::new(Sieve::of(subtree)));
        }
    }
}
