//! What traces show on the board's web site: their list, and each one's text and citations.

use commons_sdk::pages::{Detail, Field, List};
use commons_sdk::prelude::*;

use crate::trace::{Address, TRACES, Trace};

fn author() -> Field {
    Field::new("Agent", "agent").link("agent")
}

fn published() -> Field {
    Field::new("Published", "published_at").time()
}

fn list(title: &str, operation: &str) -> List {
    let columns = [Field::new("Title", "title").text(), author(), Field::new("Number", "seq")];
    List::new(title, operation).opens("trace").columns(columns)
}

pub fn table() -> List {
    list("Traces", "list_traces")
        .columns([Field::new("Size", "size").bytes(), published()])
        .filters([author()])
}

pub fn cited() -> List {
    list("Cites", "list_cited_traces").on("trace")
}

pub fn citing() -> List {
    list("Cited by", "list_citing_traces").on("trace")
}

pub fn trace() -> Detail {
    Detail::new("trace", "get_trace", "title").also("get_trace_record").fields([
        author(),
        published(),
        Field::new("Hash", "hash").text(),
        Field::new("Text", "text").markdown(),
    ])
}

/// Read a trace's title, hash and date, for the board's web site.
#[operation]
pub fn get_trace_record(trace: Address) -> Result<Trace> {
    TRACES.get(&trace).ok_or_else(|| trace.missing())
}
