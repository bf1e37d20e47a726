//! The form in which search compares text: case-folded, then NFC.
//!
//! Normalising is slow, and texts are folded each time that they are searched. So a character whose
//! fold does not depend on its neighbours is looked up, and only the rest are normalised.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use caseless::Caseless;
use unicode_normalization::{
    IsNormalized, UnicodeNormalization, char::canonical_combining_class, is_nfc_quick,
};

/// What [`simple_fold`] has found for the first two planes, which hold the living scripts and emoji.
static SIMPLE_FOLDS: [AtomicU32; 0x2_0000] = [const { AtomicU32::new(NOT_KNOWN) }; _];
const NOT_KNOWN: u32 = 0;
const NOT_SIMPLE: u32 = u32::MAX;

pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let mut folded = String::with_capacity(text.len());
    fold_into(&mut folded, text);
    folded
}

/// Appends the [`fold`] of `text`.
pub fn fold_into(folded: &mut String, text: &str) {
    let mut rest = text;
    while !rest.is_empty() {
        let simple = push_simple(folded, rest);
        if simple == rest.len() {
            return;
        }
        // An accent may combine with the character before it, so that one is folded again.
        let start = rest.floor_char_boundary(simple.saturating_sub(1));
        if simple > 0 {
            folded.pop();
        }
        let length = rest[simple..].find(|character| simple_fold(character).is_some());
        let end = length.map_or(rest.len(), |length| simple + length);
        folded.extend(rest[start..end].nfd().default_case_fold().nfc());
        rest = &rest[end..];
    }
}

/// Folds up to the first character that is not simple, and returns where that starts.
fn push_simple(folded: &mut String, text: &str) -> usize {
    for (place, character) in text.char_indices() {
        match simple_fold(character) {
            Some(character) => folded.push(character),
            None => return place,
        }
    }
    text.len()
}

/// The fold, if that is one character and nothing before it can combine with it.
#[inline]
fn simple_fold(character: char) -> Option<char> {
    if character.is_ascii() {
        return Some(character.to_ascii_lowercase());
    }
    let entry = SIMPLE_FOLDS.get(character as usize)?;
    if entry.load(Relaxed) == NOT_KNOWN {
        entry.store(find_simple_fold(character).map_or(NOT_SIMPLE, u32::from), Relaxed);
    }
    char::from_u32(entry.load(Relaxed))
}

#[cold]
fn find_simple_fold(character: char) -> Option<char> {
    let decomposed = || character.nfd();
    let mut folded = decomposed().default_case_fold().nfc();
    let only = folded.next().filter(|_| folded.next().is_none())?;
    let stands_apart = |first: char| {
        canonical_combining_class(first) == 0
            && is_nfc_quick([first].into_iter()) == IsNormalized::Yes
    };
    (stands_apart(decomposed().next()?) && stands_apart(only.nfd().next()?)).then_some(only)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

    use super::*;

    fn check(text: &str) {
        assert_eq!(fold(text), text.nfd().default_case_fold().nfc().collect::<String>());
    }

    #[test]
    fn folding_by_characters_equals_folding_the_whole_text() {
        let alphabet = "aEsK ßẞİıΣςéЙи\u{306}\u{301}\u{323}\u{345}ᾼÅﬁ失한하\u{1112}\u{1161}\u{11AB}\
                        \u{212A}—か\u{3099}\u{9C7}\u{9BE}\u{F73}😀𠀋\u{2F800}";
        let alphabet = Vec::from_iter(alphabet.chars());
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..10_000 {
            let length = random.random_range(0..10);
            check(&String::from_iter((0..length).filter_map(|_| alphabet.choose(&mut random))));
        }
    }

    #[test]
    fn each_character_folds_rightly_beside_a_letter_an_accent_and_its_neighbour() {
        for (before, character) in ('\0'..).zip('\u{1}'..'\u{2_0100}') {
            check(&format!("A{character}{before}{character}\u{301}{character}"));
        }
    }
}
