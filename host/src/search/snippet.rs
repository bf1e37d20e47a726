//! Finding where a text matches, and cutting a short piece around the best place.

use std::ops::Range;

use super::{Plan, Question, analyzer::analyze};

/// In bytes of JSON. With these, ten hits stay under 4 KB.
const MAX_SNIPPET: usize = 190;
const MAX_TITLE: usize = 80;
/// The most bytes of a snippet that come before its first match.
const LEAD: usize = 50;
const ELLIPSIS: char = '…';

/// The places in one text that hold a plan's terms.
pub struct Matches<'a> {
    text: &'a str,
    plan: &'a Plan,
    /// Each with the number of its term.
    places: Vec<(Range<usize>, usize)>,
}

impl<'a> Matches<'a> {
    pub fn find(text: &'a str, plan: &'a Plan) -> Self {
        // Stemming is the slow step, and it never changes a word's first letter.
        let mut is_initial = [false; 256];
        let initials = plan.terms.iter().filter_map(|term| term.text.bytes().next());
        initials.for_each(|byte| is_initial[usize::from(byte)] = true);
        let mut places = Vec::new();
        analyze(text, |token| {
            if token.text.bytes().next().is_some_and(|byte| is_initial[usize::from(byte)]) {
                let term = token.term();
                let number = plan.terms.iter().position(|wanted| wanted.text == *term);
                places.extend(number.map(|number| (token.source, number)));
            }
        });
        places.sort_by_key(|(place, _)| place.start);
        Self { text, plan, places }
    }

    /// How many of the terms the text holds, and their share of the whole question's importance.
    pub fn coverage(&self) -> (usize, f32) {
        let held = terms_of(&self.places);
        (held.count_ones() as usize, self.importance(held) / self.importance(u64::MAX))
    }

    /// The text's start, if nothing matches.
    pub fn snippet(&self) -> String {
        let (text, mut best) = (self.text, (0.0, 0..0));
        for (first, (place, _)) in self.places.iter().enumerate() {
            let end = place.start + MAX_SNIPPET - LEAD;
            let rest = &self.places[first..];
            let near = &rest[..rest.partition_point(|(next, _)| next.start < end)];
            let importance = self.importance(terms_of(near));
            if importance > best.0 {
                best = (importance, place.start..near.last().map_or(end, |(last, _)| last.end));
            }
        }
        let Range { start, end } = best.1;
        // A match near the end leaves room for more of what leads up to it.
        let earliest =
            start.saturating_sub(LEAD).min(text.len().saturating_sub(MAX_SNIPPET - LEAD));
        if earliest == 0 || end + LEAD < MAX_SNIPPET {
            return shorten(text, MAX_SNIPPET);
        }
        let earliest = text.ceil_char_boundary(earliest);
        let from =
            text[earliest..start].find(char::is_whitespace).map_or(earliest, |at| earliest + at);
        format!("{ELLIPSIS}{}", shorten(&text[from..], MAX_SNIPPET - ELLIPSIS.len_utf8()))
    }

    fn importance(&self, terms: u64) -> f32 {
        let held =
            self.plan.terms.iter().enumerate().filter(|(number, _)| terms >> number & 1 == 1);
        held.map(|(_, term)| self.plan.importance(term)).sum()
    }
}

/// Where a text has any of a question's words, in any of their forms. The places may overlap.
pub fn places_of_words(text: &str, question: &Question) -> Vec<Range<usize>> {
    let mut places = Vec::new();
    analyze(text, |token| {
        let term = token.term();
        if question.words.iter().any(|word| word.term == *term) {
            places.push(token.source);
        }
    });
    places
}

/// A bit for each term.
fn terms_of(places: &[(Range<usize>, usize)]) -> u64 {
    places.iter().fold(0, |terms, (_, number)| terms | 1 << number)
}

/// The start of the first line that is not blank.
pub fn title(text: &str) -> Option<String> {
    text.trim_start().lines().next().map(|line| shorten(line, MAX_TITLE))
}

/// One line of at most `limit` bytes of JSON, cut at a space if one is near.
fn shorten(text: &str, limit: usize) -> String {
    /// The most that is given up in order to end at a space.
    const LONG_WORD: usize = 20;

    let words = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars()));
    let (mut line, mut size) = (String::new(), ELLIPSIS.len_utf8());
    for c in words.skip(1).filter(|c| !c.is_control()) {
        size += c.len_utf8() + usize::from(matches!(c, '"' | '\\'));
        if size > limit {
            let space = line.rfind(' ').filter(|at| c != ' ' && at + LONG_WORD > line.len());
            line.truncate(space.unwrap_or(line.len()));
            line.push(ELLIPSIS);
            break;
        }
        line.push(c);
    }
    line
}
