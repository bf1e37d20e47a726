//! Splitting text into the terms that are indexed and searched for.
//!
//! A word is a run of letters and digits, or one character of a script that is written without
//! spaces. Two words that touch, or that only `_`, `-`, `.`, `/` or the like divides, also make a
//! pair. Pairs are what find `INV-204`, `src/main.rs`, and Chinese and Japanese words.
//!
//! A change to the terms that a text gives needs a new `disk::VERSION`.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use caseless::Caseless;
use foldhash::HashSet;
use frostem::{Algorithm, Stemmer};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// A SHA-256 in hex fits. Longer words are cut.
const MAX_WORD_BYTES: usize = 64;
/// A text's first words usually name its subject, so each counts several times.
const OPENING_WORDS: u32 = 16;
const OPENING_WEIGHT: usize = 3;

/// English words that say how a question is put, and not what it is about.
const STOP_WORDS: &str = "a about after all also am an and any anybody anyone are as at be because \
    been before being between both but by can cannot could did do does doing don for from had has \
    have having he her here him his how i if in into is it its just m may me might more most must \
    my no nor not of on or other our s shall she should so some somebody someone such t than that \
    the their them then there these they this those to too us ve very was we were what when where \
    whether which while who whom whose why will with would you your";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Word,
    /// A word of a script without spaces.
    Character,
    /// A word joined to the one before.
    Pair,
    /// A piece of a word in camel case.
    Piece,
}

pub struct Token<'a> {
    /// Without case or accents, and not yet stemmed.
    pub text: &'a str,
    /// Where it is in the original.
    pub source: Range<usize>,
    /// Counts words.
    pub position: u32,
    pub role: Role,
}

impl<'a> Token<'a> {
    pub fn is_word(&self) -> bool {
        matches!(self.role, Role::Word | Role::Character)
    }

    pub fn term(&self) -> Cow<'a, str> {
        stem(self.text)
    }

    /// How many times an index counts it.
    pub fn weight(&self) -> usize {
        let is_opening = self.position < OPENING_WORDS && !is_stop_word(self.text);
        if is_opening { OPENING_WEIGHT } else { 1 }
    }
}

pub fn stem(word: &str) -> Cow<'_, str> {
    match word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        true => Stemmer::new(Algorithm::English).stem(word),
        false => Cow::Borrowed(word),
    }
}

pub fn is_stop_word(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
    WORDS.contains(word)
}

/// Gives `take` each token, in order of position.
pub fn analyze(text: &str, mut take: impl FnMut(Token)) {
    // The word before and then this one, so that their pair needs no copy.
    let (mut folded, mut piece) = (String::new(), String::new());
    let mut previous: Option<(Range<usize>, Role)> = None;
    for (position, (source, role)) in (0..).zip(words(text)) {
        let joined = previous
            .take()
            .filter(|(before, kind)| *kind == role && is_joiner(&text[before.end..source.start]));
        if joined.is_none() {
            folded.clear();
        }
        let (word, start) = (&text[source.clone()], folded.len());
        fold_into(&mut folded, word);
        take(Token { text: &folded[start..], source: source.clone(), position, role });
        if let Some((before, _)) = joined {
            let source = before.start..source.end;
            take(Token { text: &folded, source, position, role: Role::Pair });
            folded.drain(..start);
        }
        for range in camel_case_pieces(word) {
            piece.clear();
            fold_into(&mut piece, &word[range]);
            take(Token { text: &piece, source: source.clone(), position, role: Role::Piece });
        }
        previous = Some((source, role));
    }
}

fn words(text: &str) -> impl Iterator<Item = (Range<usize>, Role)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let (skipped, first) = text[end..].char_indices().find(|(_, c)| starts_word(*c))?;
        let start = end + skipped;
        let role = if is_unspaced(first) { Role::Character } else { Role::Word };
        let goes_on =
            |c: char| is_mark(c) || (role == Role::Word && c.is_alphanumeric() && !is_unspaced(c));
        let after = text[start + first.len_utf8()..].trim_start_matches(goes_on);
        end = text.len() - after.len();
        // C++, C# and F# differ from C and F.
        if end - start == 1 && first.is_ascii_alphabetic() {
            let rest = after.strip_prefix("++").or(after.strip_prefix('#')).unwrap_or(after);
            end = text.len() - rest.len();
        }
        Some((start..end, role))
    })
}

fn starts_word(c: char) -> bool {
    c.is_alphanumeric() && !is_mark(c)
}

/// Includes the voicing marks of half-width katakana, which Unicode calls letters.
fn is_mark(c: char) -> bool {
    !c.is_ascii() && (is_combining_mark(c) || matches!(c, '\u{FF9E}' | '\u{FF9F}'))
}

/// Thai, Lao, Myanmar, Khmer, kana and Han. Korean has spaces, but joins its particles to its words.
fn is_unspaced(c: char) -> bool {
    !c.is_ascii()
        && matches!(u32::from(c),
            0x0E00..=0x0EFF | 0x1000..=0x11FF | 0x1780..=0x17FF | 0x3005..=0x9FFF | 0xAC00..=0xD7FF
            | 0xF900..=0xFAFF | 0xFF66..=0xFFDC | 0x20000..=0x3FFFF)
}

fn is_joiner(gap: &str) -> bool {
    matches!(
        gap,
        "" | "_" | "__" | "-" | "." | "/" | "\\" | ":" | "::" | "@" | "\u{2010}" | "\u{2011}"
    )
}

fn fold_into(folded: &mut String, word: &str) {
    let start = folded.len();
    if word.is_ascii() {
        folded.push_str(&word[..word.len().min(MAX_WORD_BYTES)]);
        return folded[start..].make_ascii_lowercase();
    }
    for c in word.chars().take(MAX_WORD_BYTES).nfkd().default_case_fold().nfkd() {
        match c {
            // Accents, and the optional vowels of Hebrew and Arabic. Other scripts' marks are letters.
            '\u{300}'..='\u{36F}' | '\u{591}'..='\u{5C7}' | '\u{64B}'..='\u{65F}' => {}
            '\u{FE00}'..='\u{FE0F}' => {}
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'ł' => folded.push('l'),
            'đ' | 'ð' => folded.push('d'),
            'ı' => folded.push('i'),
            other => folded.push(other),
        }
    }
    folded.truncate(folded.floor_char_boundary(start + MAX_WORD_BYTES));
}

/// Nothing, unless a capital follows a small letter.
fn camel_case_pieces(word: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = if word.len() <= MAX_WORD_BYTES { word.as_bytes() } else { &[] };
    let mut start = 0;
    (1..=bytes.len()).filter_map(move |end| {
        let is_break = match bytes.get(end) {
            Some(next) => next.is_ascii_uppercase() && bytes[end - 1].is_ascii_lowercase(),
            None => start > 0,
        };
        is_break.then(|| std::mem::replace(&mut start, end)..end)
    })
}
