//! The words that are one slip of the keyboard from a given one.
//!
//! They are spelled out and then stemmed. An automaton over an index's stems would be quicker, but a
//! typo changes where the stemmer cuts: `authenticaton` is nowhere near `authent`.

use std::ops::RangeInclusive;

use foldhash::HashSet;
use smol_str::SmolStr;

use super::analyzer::stem;

/// In letters.
const LENGTHS: RangeInclusive<usize> = 4..=24;
/// In a shorter word, a wrong or an extra letter usually makes another real word.
const MIN_LENGTH_TO_REPLACE: usize = 5;

/// The stems of those words. A word with a digit is an identifier, and has none.
pub fn corrections(word: &str) -> HashSet<SmolStr> {
    let letters: Vec<char> = word.chars().collect();
    let mut stems = HashSet::default();
    if !LENGTHS.contains(&letters.len()) || !word.chars().all(char::is_alphabetic) {
        return stems;
    }
    let alphabet = match letters[0] {
        'α'..='ω' => 'α'..='ω',
        'а'..='я' => 'а'..='я',
        _ => 'a'..='z',
    };
    let mut spelled = String::new();
    let mut add = |before: &[char], middle: &[char], after: &[char]| {
        spelled.clear();
        spelled.extend(before.iter().chain(middle).chain(after));
        stems.insert(stem(&spelled).into());
    };
    for place in 0..=letters.len() {
        let (before, rest) = letters.split_at(place);
        alphabet.clone().for_each(|missing| add(before, &[missing], rest));
        if let [first, second, after @ ..] = rest {
            add(before, &[*second, *first], after);
        }
        if let [_, after @ ..] = rest
            && letters.len() >= MIN_LENGTH_TO_REPLACE
        {
            add(before, &[], after);
            alphabet.clone().for_each(|meant| add(before, &[meant], after));
        }
    }
    stems
}
