//! Walking a set of ids from a position, in bounded slices, keeping those whose text holds a needle.
//!
//! Text is compared folded and JSON-escaped, the form in which the view already holds it.

use std::{
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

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
/// A search that gave up its thread after every slice would wait hundreds of times behind quick
/// requests. So the long searches share this many slices for each turn of theirs, and none takes
/// more than half.
const SHARED_SLICES: usize = 16;

static LONG_SCANS: AtomicUsize = AtomicUsize::new(0);

pub trait Corpus {
    fn grams(&self) -> &GramFilter;

    /// The [`searchable`] form of an item's text. `for_ascii` allows any text that holds the same ASCII
    /// needles.
    fn text<'a>(&'a self, id: u32, for_ascii: bool, scratch: &'a mut Vec<u8>) -> &'a [u8];
}

pub fn searchable(text: &str) -> Vec<u8> {
    let quoted = to_json(&text::fold(text));
    quoted[1..quoted.len() - 1].into()
}

/// The [`searchable`] form of a text that is JSON-escaped already.
pub fn fold_escaped(escaped: &[u8]) -> Vec<u8> {
    if escaped.is_ascii() {
        return escaped.to_ascii_lowercase();
    }
    let mut rest = str::from_utf8(escaped).unwrap_or_default();
    let mut folded = String::with_capacity(rest.len());
    // An accent after `\n` must not combine with that letter.
    while let Some(escape) = rest.find('\\') {
        text::fold_into(&mut folded, &rest[..escape]);
        folded.push_str(&rest[escape..escape + 2]);
        rest = &rest[escape + 2..];
    }
    text::fold_into(&mut folded, rest);
    folded.into()
}

/// What folding does to a text besides lowering its ASCII letters, which is many times quicker.
#[derive(Clone, Copy)]
pub enum Folding {
    Nothing,
    /// It changes only other characters, as in Greek.
    KeepsAscii,
    /// It makes or takes ASCII letters, as from `ß`, or from `e` before an accent.
    ChangesAscii,
}

impl Folding {
    pub fn of(text: &[u8], folded: &[u8]) -> Self {
        fn ascii_runs(text: &[u8]) -> impl Iterator<Item = &[u8]> {
            text.split(|byte| !byte.is_ascii()).filter(|run| !run.is_empty())
        }

        if text.is_ascii() || text.eq_ignore_ascii_case(folded) {
            Self::Nothing
        } else if ascii_runs(&text.to_ascii_lowercase()).eq(ascii_runs(folded)) {
            Self::KeepsAscii
        } else {
            Self::ChangesAscii
        }
    }

    pub fn is_needed(self, for_ascii: bool) -> bool {
        match self {
            Self::Nothing => false,
            Self::KeepsAscii => !for_ascii,
            Self::ChangesAscii => true,
        }
    }
}

pub struct Needle {
    finder: Finder<'static>,
    grams: Grams,
    is_ascii: bool,
}

impl Needle {
    pub fn new(text: &SearchText) -> Self {
        let needle = searchable(text.as_str());
        let finder = Finder::new(&needle).into_owned();
        Self { grams: Grams::of(&needle), finder, is_ascii: needle.is_ascii() }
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
    /// Set once a slice has not been enough.
    long: Option<LongScan>,
}

/// Counts in [`LONG_SCANS`] while it lives.
struct LongScan {
    slices_this_turn: usize,
}

impl LongScan {
    fn new() -> Self {
        LONG_SCANS.fetch_add(1, Relaxed);
        Self { slices_this_turn: 0 }
    }
}

impl Drop for LongScan {
    fn drop(&mut self) {
        LONG_SCANS.fetch_sub(1, Relaxed);
    }
}

impl<'a> Scan<'a> {
    pub fn new(position: Position, needle: Option<&'a Needle>) -> Self {
        let clamp = |id: u64| u32::try_from(id).unwrap_or(u32::MAX);
        let (rest, is_descending) = match position {
            Position::Before(id) => (0..clamp(id), true),
            Position::After(id) => (clamp(id + 1)..u32::MAX, false),
        };
        Self { rest, is_descending, needle, scratch: Vec::new(), long: None }
    }

    /// Comes between slices, with the view's lock free. It lets other requests run if their turn is due.
    pub async fn pause(&mut self) {
        let long = self.long.get_or_insert_with(LongScan::new);
        long.slices_this_turn += 1;
        if long.slices_this_turn >= SHARED_SLICES / LONG_SCANS.load(Relaxed).max(2) {
            long.slices_this_turn = 0;
            tokio::task::yield_now().await;
        }
    }

    /// Gives `take` the next matches. True when the ids are exhausted or `take` has returned
    /// false; false when the slice is used up, and the scan should be advanced again.
    pub fn advance(
        &mut self,
        corpus: &impl Corpus,
        set: &RoaringBitmap,
        mut take: impl FnMut(u32) -> bool,
    ) -> bool {
        let Self { rest, is_descending, needle, scratch, .. } = self;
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
                    let text = corpus.text(id, needle.is_ascii, scratch);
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
