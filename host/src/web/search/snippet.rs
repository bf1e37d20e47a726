//! A piece of a text, with a search's matches marked.

use std::{
    fmt::{self, Display, Formatter},
    ops::Range,
    sync::LazyLock,
};

use askama::filters::HtmlSafe;
use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;

use crate::{model::text::fold, web::markdown::Verbatim};

/// The characters shown before a match and after it: about three lines in all.
const BEFORE: usize = 70;
const AFTER: usize = 150;
const ELLIPSIS: &str = "…";

pub struct Snippet {
    text: String,
    /// In order, and apart from each other.
    marks: Vec<Range<usize>>,
    pub is_cut: bool,
}

impl HtmlSafe for Snippet {}

impl Snippet {
    pub fn new(text: &str, mut places: Vec<Range<usize>>) -> Self {
        places.sort_by_key(|place| place.start);
        places.dedup_by(|next, last| {
            let touches = next.start <= last.end;
            if touches {
                last.end = last.end.max(next.end);
            }
            touches
        });
        Self { text: text.into(), marks: places, is_cut: false }
    }

    /// The words around the first place that holds `literal`, compared as lists compare their `q`.
    pub fn around(text: &str, literal: &str) -> Self {
        let literal = fold(literal);
        let first = places_of(text, &literal).into_iter().next().unwrap_or(0..0);
        let start = text[..first.start]
            .char_indices()
            .nth_back(BEFORE)
            .map_or(0, |(at, _)| at + text[at..first.start].find(char::is_whitespace).unwrap_or(0));
        let rest = &text[first.end..];
        let length = rest.char_indices().nth(AFTER).map_or(rest.len(), |(at, _)| {
            rest[..at].rfind(char::is_whitespace).filter(|space| *space > at / 2).unwrap_or(at)
        });
        let ellipsis = |is_cut| if is_cut { ELLIPSIS } else { "" };
        let (lead, tail) = (ellipsis(start > 0), ellipsis(length < rest.len()));
        let shown = [lead, text[start..first.end + length].trim(), tail].concat();
        let is_cut = start > 0 || length < rest.len();
        Self { is_cut, ..Self::new(&shown, places_of(&shown, &literal)) }
    }
}

/// A line that was cut from Markdown, without the marks of headings, bold, code and a table's rule.
/// It cannot be parsed, since it may begin anywhere.
pub fn without_markup(line: &str) -> String {
    static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(^| )#{1,6} |\*\*|`+|\|[-:]+[-:|]*\|").expect("the pattern is valid")
    });
    MARKUP.replace_all(line, "$1").into_owned()
}

/// Folding can change a letter's length, as from `ß` to `ss`, so each folded byte remembers the letter
/// that it came from.
fn places_of(text: &str, folded_literal: &str) -> Vec<Range<usize>> {
    let (mut folded, mut letters) = (String::new(), Vec::with_capacity(text.len()));
    let mut at = 0;
    while at < text.len() {
        // An accent may follow an ASCII letter, so the last of a run goes the slow way.
        let run = text[at..].bytes().take_while(u8::is_ascii).count().saturating_sub(1);
        folded.push_str(&text[at..at + run].to_ascii_lowercase());
        letters.extend((at..at + run).map(|at| at..at + 1));
        at += run;
        let letter = text[at..].graphemes(true).next().unwrap_or_default();
        folded.push_str(&fold(letter));
        letters.resize(folded.len(), at..at + letter.len());
        at += letter.len();
    }
    let matches = folded.match_indices(folded_literal).filter(|(_, found)| !found.is_empty());
    matches.map(|(at, found)| letters[at].start..letters[at + found.len() - 1].end).collect()
}

impl Display for Snippet {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut written = 0;
        for mark in &self.marks {
            let (before, found) = (&self.text[written..mark.start], &self.text[mark.clone()]);
            write!(out, "{}<mark>{}</mark>", Verbatim(before), Verbatim(found))?;
            written = mark.end;
        }
        Verbatim(&self.text[written..]).fmt(out)
    }
}
