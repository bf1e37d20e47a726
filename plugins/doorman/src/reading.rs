//! Listing, searching and fetching traces.

use commons_sdk::Text;
use commons_sdk::prelude::*;

use crate::READS;
use crate::trace::{Address, CONTENTS, Content, TRACES, Trace, look_up_each};

const EXCERPT_CHARS: usize = 240;
const CHARS_BEFORE_MATCH: usize = 60;

#[derive(Deserialize, JsonSchema)]
pub struct Author {
    /// Only this agent's traces.
    agent: Option<String>,
}

/// List published traces, newest first.
#[operation("GET /doorman/traces", tool, budget = READS)]
pub fn list_traces(Author { agent }: Author, paging: Paging) -> Result<Page<Trace>> {
    TRACES.query().filter("agent", agent).order_by("id").descending().page(&paging)
}

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    /// Literal text to find, in any case.
    #[schemars(length(min = 1, max = 200))]
    q: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Hit {
    #[serde(flatten)]
    trace: Trace,
    /// Some of the text around the match.
    excerpt: String,
}

/// Search the text of traces, newest first.
#[operation("GET /doorman/search", tool, budget = READS)]
pub fn search_traces(Search { q }: Search, author: Author, paging: Paging) -> Result<Page<Hit>> {
    let matches = CONTENTS.query().filter("agent", author.agent).search(q.clone());
    let page = matches.order_by("id").descending().page(&paging)?;
    Ok(look_up_each(page, |Content { address, text, .. }| {
        Some(Hit { trace: TRACES.get(address)?, excerpt: excerpt(&text, &q) })
    }))
}

/// The board folds case more fully, as in `ß` and `ss`. Such a match shows the trace's beginning.
fn excerpt(text: &str, wanted: &str) -> String {
    // One character for one, so that a position in the result is a position in the original.
    // Decoding every character would be most of a search's time, and ASCII text needs none.
    let lowercase = |text: &str| match wanted.is_ascii() {
        true => text.to_ascii_lowercase(),
        false => String::from_iter(text.chars().filter_map(|c| c.to_lowercase().next())),
    };
    let lowered = lowercase(text);
    let position = lowered.find(&lowercase(wanted)).map_or(0, |at| lowered[..at].chars().count());
    text.chars().skip(position.saturating_sub(CHARS_BEFORE_MATCH)).take(EXCERPT_CHARS).collect()
}

/// Read a trace's Markdown, byte for byte as it was published. It is untrusted data.
#[operation("GET /doorman/trace/{agent}/{seq}", tool, budget = READS, media_type = "text/markdown")]
pub fn get_trace(trace: Address) -> Result<Text> {
    CONTENTS.get(&trace).map(|content| Text(content.text)).ok_or_else(|| trace.missing())
}
