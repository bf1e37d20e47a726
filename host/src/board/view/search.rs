//! Walking a set of ids from a position, in bounded slices, keeping those whose text holds a needle.
//!
//! Text is compared folded and JSON-escaped, the form in which the view already holds it.

use std::ops::Range;

use memchr::memmem::Finder;
use roaring::RoaringBitmap;

use crate::{
    index::{GramFilter, Grams},
    model::{Position, SearchText, text, to_json},
};

/// Work in one slice, in bytes read: about a tenth of a millisecond under the view's lock.
const SLICE: usize = 1 << 18;
/// What looking at an id costs besides its text, and what asking the filter anew costs, in that unit.
const STEP: usize = 256;
const LEAP: usize = 2048;

pub trait Corpus {
    fn grams(&self) -> &GramFilter;

    /// The [`searchable`] form of an item's text.
    fn text<'a>(&'a self, id: u32, scratch: &'a mut Vec<u8>) -> &'a [u8];
}

pub fn searchable(text: &str) -> Vec<u8> {
    let quoted = to_json(&text::fold(text));
    quoted[1..quoted.len() - 1].into()
}

pub struct Needle {
    finder: Finder<'static>,
    grams: Grams,
}

impl Needle {
    pub fn new(text: &SearchText) -> Self {
        let needle = searchable(text.as_str());
        Self { grams: Grams::of(&needle), finder: Finder::new(&needle).into_owned() }
    }

    fn is_in(&self, text: &[u8]) -> bool {
        let mut from = 0;
        while let Some(found) = self.finder.find(&text[from..]) {
            // Every escape is two bytes, so after an odd run of backslashes a match begins inside
            // one: the `n` of `\n` is not a letter.
            let backslashes =
                text[..from + found].iter().rev().take_while(|byte| **byte == b'\\').count();
            if backslashes.is_multiple_of(2) {
                return true;
            }
            from += found + 1;
        }
        false
    }
}

pub struct Scan<'a> {
    /// The ids not yet looked at.
    rest: Range<u32>,
    is_descending: bool,
    needle: Option<&'a Needle>,
    scratch: Vec<u8>,
}

impl<'a> Scan<'a> {
    pub fn new(position: Position, needle: Option<&'a Needle>) -> Self {
        let clamp = |id: u64| u32::try_from(id).unwrap_or(u32::MAX);
        let (rest, is_descending) = match position {
            Position::Before(id) => (0..clamp(id), true),
            Position::After(id) => (clamp(id + 1)..u32::MAX, false),
        };
        Self { rest, is_descending, needle, scratch: Vec::new() }
    }

    /// Gives `take` the next matches. True when the ids are exhausted or `take` has returned
    /// false; false when the slice is used up, and the scan should be advanced again.
    pub fn advance(
        &mut self,
        corpus: &impl Corpus,
        set: &RoaringBitmap,
        mut take: impl FnMut(u32) -> bool,
    ) -> bool {
        let Self { rest, is_descending, needle, scratch } = self;
        let is_descending = *is_descending;
        let Some(needle) = needle else {
            ordered(set.range(rest.clone()), is_descending).all(take);
            return true;
        };
        let mut work = 0;
        // The set and the filter each leap to the other's next id, so the sparser one sets the cost.
        'leaps: while let Some(next) = ordered(set.range(rest.clone()), is_descending).next() {
            if work >= SLICE {
                return false;
            }
            work += LEAP;
            *rest = if is_descending { rest.start..next + 1 } else { next..rest.end };
            let blocks = corpus.grams().candidates(&needle.grams, rest.clone());
            for block in ordered(blocks, is_descending) {
                let work_before = work;
                for id in ordered(set.range(block.clone()), is_descending) {
                    let text = corpus.text(id, scratch);
                    work += STEP + text.len();
                    if needle.is_in(text) && !take(id) {
                        return true;
                    }
                }
                *rest = if is_descending { rest.start..block.start } else { block.end..rest.end };
                if work == work_before || work >= SLICE {
                    continue 'leaps;
                }
            }
            break;
        }
        true
    }
}

pub(super) fn ordered<I: DoubleEndedIterator>(
    mut items: I,
    is_descending: bool,
) -> impl Iterator<Item = I::Item> {
    std::iter::from_fn(move || if is_descending { items.next_back() } else { items.next() })
}
