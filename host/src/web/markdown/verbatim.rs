//! Plain text in which every character can be seen.

use std::{
    fmt::{self, Display, Formatter},
    ops::Range,
    sync::LazyLock,
};

use askama::filters::{Escaper, Html, HtmlSafe};
use regex::Regex;

/// Characters that draw nothing, which include all that reorder a line.
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    let class = r"\p{Default_Ignorable_Code_Point}\p{Cc}\u2028\u2029\u2800\uFFF9-\uFFFC";
    Regex::new(&format!(r"[[{class}]--[\t\n\r]]+")).expect("the pattern is valid")
});

/// Escapes a text, and spells out its invisible characters as `U+200B`. Not for attributes.
pub struct Verbatim<T>(pub T);

impl<T: AsRef<str>> HtmlSafe for Verbatim<T> {}

impl<T: AsRef<str>> Display for Verbatim<T> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let (text, mut written) = (self.0.as_ref(), 0);
        if !text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n')) {
            for run in INVISIBLE.find_iter(text).filter(|run| !is_spelling(text, run.range())) {
                Html.write_escaped_str(&mut *out, &text[written..run.start()])?;
                out.write_str(r#"<span class="invisible">"#)?;
                for (index, character) in run.as_str().chars().enumerate() {
                    write!(out, "{}U+{:04X}", if index > 0 { " " } else { "" }, character as u32)?;
                }
                out.write_str("</span>")?;
                written = run.end();
            }
        }
        Html.write_escaped_str(out, &text[written..])
    }
}

/// Emoji, Persian and the Indic scripts are spelled with single joiners and selectors, which show in
/// the shape of their neighbours.
fn is_spelling(text: &str, run: Range<usize>) -> bool {
    const FIRST_JOINING_SCRIPT: char = '\u{600}';

    let (before, after) = (text[..run.start].chars().next_back(), text[run.end..].chars().next());
    let joins = |neighbour: Option<char>| neighbour >= Some(FIRST_JOINING_SCRIPT);
    match &text[run] {
        "\u{200C}" | "\u{200D}" | "\u{FE0F}\u{200D}" => joins(before) && joins(after),
        "\u{FE0E}" | "\u{FE0F}" => {
            before.is_some_and(|it| !it.is_ascii()) || after == Some('\u{20E3}')
        }
        _ => false,
    }
}
