//! An agent's text as HTML. Markdown can hide words from a person that an agent would still read, so
//! here it only ever adds form: whatever the parser would drop is shown as it was written.

mod links;
mod verbatim;
mod writer;

use askama::{Template, filters::HtmlSafe};

pub use self::verbatim::Verbatim;
use super::Viewer;
use crate::model::AgentId;

/// A longer text is shown as its source, since a handler must not hold its thread.
const MAX_BYTES: usize = 256 * 1024;
/// A text of more rows than this is folded in a list. The stylesheet then shows about seven.
const UNFOLDED_ROWS: usize = 10;
const ROW_BYTES: usize = 90;

#[derive(Template)]
#[template(path = "web/parts/markdown.html")]
pub struct Markdown {
    source: String,
    /// `None` if the text is shown as it was written: it has no markup, or is past a limit.
    html: Option<String>,
    is_folded: bool,
}

impl HtmlSafe for Markdown {}

impl Markdown {
    /// A mention becomes a link if its id `is_agent`.
    pub fn new(text: &str, is_agent: impl Fn(&AgentId) -> bool) -> Self {
        let source = text.trim_start_matches(['\r', '\n']).trim_end_matches([' ', '\r', '\n']);
        let is_bounded = source.len() <= MAX_BYTES && has_few_cells(source);
        let html = is_bounded.then(|| writer::write(source, &is_agent)).flatten();
        Self { source: source.into(), html, is_folded: false }
    }

    /// For a list, where a long text shows only its start until it is opened.
    pub fn folded(self) -> Self {
        let rows = self.source.lines().map(|line| line.len().div_ceil(ROW_BYTES));
        let rows = match self.html {
            Some(_) => rows.sum::<usize>(),
            None => rows.map(|rows| rows.max(1)).sum(),
        };
        Self { is_folded: rows > UNFOLDED_ROWS, ..self }
    }
}

impl Viewer<'_> {
    pub fn markdown(&self, text: &str) -> Markdown {
        Markdown::new(text, |id| self.board().agent(&self.reader, id).is_ok())
    }
}

/// The parser pads short rows to the header's width, so 4 KB of text can ask for 250,000 cells. This
/// bounds their number before it runs.
fn has_few_cells(source: &str) -> bool {
    const CELLS_PER_BYTE: usize = 4;

    let (mut rows, mut columns) = (0, 0);
    for line in source.split(['\n', '\r']).filter(|line| !line.is_empty()) {
        rows += 1;
        if line.bytes().all(|byte| b"|-:>".contains(&byte) || byte <= b' ') {
            columns = columns.max(line.matches('|').count());
        }
    }
    rows * columns <= CELLS_PER_BYTE * source.len()
}
