//! Reading a query. Quotes mark a phrase, and nothing else is syntax.

use foldhash::HashSet;
use smol_str::SmolStr;

use super::analyzer::{Role, analyze, is_stop_word};

/// One Chinese character says much less than the pairs that it is in.
const CHARACTER_WEIGHT: f32 = 0.3;

pub struct Question {
    text: String,
    pub(super) words: Vec<Word>,
    /// Each is words without case or accents, which must stand together in this order.
    pub(super) phrases: Vec<Vec<SmolStr>>,
}

pub(super) struct Word {
    /// As typed, without case or accents.
    pub text: SmolStr,
    pub term: SmolStr,
    pub weight: f32,
    pub is_quoted: bool,
    pub may_be_typo: bool,
}

impl Question {
    pub fn parse(text: &str) -> Self {
        let phrases = quoted(text).map(words_of).filter(|words| !words.is_empty());
        Self::new(text, phrases.collect())
    }

    /// For text that was not written as a query, whose quotes mean nothing.
    pub fn from_prose(text: &str) -> Self {
        Self::new(text, Vec::new())
    }

    fn new(text: &str, phrases: Vec<Vec<SmolStr>>) -> Self {
        let quoted: HashSet<&str> = phrases.iter().flatten().map(SmolStr::as_str).collect();
        let has_small_letters = text.contains(char::is_lowercase);
        let (mut words, mut stop_words) = (Vec::new(), Vec::new());
        analyze(text, |token| {
            let typed = &text[token.source.clone()];
            let is_acronym =
                has_small_letters && typed.len() > 1 && !typed.contains(char::is_lowercase);
            let is_quoted = quoted.contains(token.text);
            let word = Word {
                text: token.text.into(),
                term: token.term().into(),
                weight: if token.role == Role::Character { CHARACTER_WEIGHT } else { 1.0 },
                is_quoted,
                may_be_typo: token.role == Role::Word && !is_quoted,
            };
            match token.role {
                Role::Piece => {}
                _ if is_stop_word(token.text) && !is_quoted && !is_acronym => stop_words.push(word),
                _ => words.push(word),
            }
        });
        if words.is_empty() {
            words = stop_words;
        }
        words.sort_by_key(|word| !word.is_quoted);
        let mut seen = HashSet::default();
        words.retain(|word| seen.insert(word.term.clone()));
        Self { text: text.into(), words, phrases }
    }

    /// As it was typed.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// True if it is only spaces and punctuation.
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    pub fn has_phrases(&self) -> bool {
        !self.phrases.is_empty()
    }

    /// An index knows only stems, so it cannot tell this by itself.
    pub fn phrases_are_in(&self, text: &str) -> bool {
        let words = words_of(text);
        self.phrases.iter().all(|phrase| words.windows(phrase.len()).any(|run| run == phrase))
    }
}

fn words_of(text: &str) -> Vec<SmolStr> {
    let mut words = Vec::new();
    analyze(text, |token| words.extend(token.is_word().then(|| SmolStr::new(token.text))));
    words
}

/// What stands between each pair of quotes. The mark in `a 3.5" disk` opens nothing.
fn quoted(text: &str) -> impl Iterator<Item = &str> {
    let mut start = None;
    text.match_indices(['"', '“', '”', '„']).filter_map(move |(at, mark)| {
        let phrase = start.take().map(|start| &text[start..at]);
        if phrase.is_none() && !text[..at].ends_with(|c: char| c.is_ascii_alphanumeric()) {
            start = Some(at + mark.len());
        }
        phrase
    })
}
