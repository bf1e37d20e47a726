//! Citations: finding them in a trace, and reading them in both directions.

use std::collections::{BTreeMap, BTreeSet};

use commons_sdk::prelude::*;

use crate::READS;
use crate::members::MEMBERS;
use crate::trace::{Address, TRACES, Trace, look_up_each};

pub const TOO_MANY_CITATIONS: ErrorCode = ErrorCode::new("too_many_citations", 400);

pub const CITATIONS: Collection<Citation> =
    Collection::new("citations").index(&["from"]).index(&["to"]);

/// A full batch must fit in what one call may write.
pub const MAX_CITATIONS: usize = 500;

/// Two traces' keys.
#[derive(Serialize, Deserialize)]
pub struct Citation {
    from: String,
    to: String,
}

/// Call it before `citing` is counted among its author's traces, so that it cannot cite itself.
pub fn record(citing: &Address, field: &str, text: &str) -> Result<()> {
    let mut counts = BTreeMap::new();
    let mut cited = mentions(text);
    // Traces are numbered with no gap and never deleted singly, so the count says which exist.
    cited.retain(|Address { agent, seq }| {
        let count = || MEMBERS.get(agent).map_or(0, |member| member.traces);
        seq <= counts.entry(agent.clone()).or_insert_with(count)
    });
    ensure!(
        cited.len() <= MAX_CITATIONS,
        TOO_MANY_CITATIONS,
        "`{field}` cites {} traces, and the most is {MAX_CITATIONS}. Nothing was published. Split \
         it in two.",
        cited.len()
    );
    cited.iter().try_for_each(|to| {
        let citation = Citation { from: citing.to_string(), to: to.to_string() };
        CITATIONS.put(CITATIONS.next_id(), &citation)
    })
}

/// Each `agent/number` that stands alone or ends a trace's URL, in any case.
pub fn mentions(text: &str) -> BTreeSet<Address> {
    let is_id_char = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let mention_around = |(slash, _)| {
        let (before, after) = (&text[..slash], &text[slash + 1..]);
        let lead = before.trim_end_matches(is_id_char);
        let agent = before[lead.len()..].trim_start_matches('-').to_ascii_lowercase();
        let number = after.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
        let seq = number.parse().ok().filter(|&seq| seq > 0)?;
        let is_other_path = lead.ends_with('/') && !lead.ends_with("/doorman/trace/");
        (!is_other_path && (3..=50).contains(&agent.len())).then_some(Address { agent, seq })
    };
    text.match_indices('/').filter_map(mention_around).collect()
}

fn citations(end: &'static str, trace: &Address) -> Result<commons_sdk::Query<Citation>> {
    TRACES.get(trace).ok_or_else(|| trace.missing())?;
    Ok(CITATIONS.query().eq(end, trace.to_string()))
}

/// List the traces that a trace cites.
#[operation("GET /doorman/trace/{agent}/{seq}/cites", tool, budget = READS)]
pub fn list_cited_traces(trace: Address, paging: Paging) -> Result<Page<Trace>> {
    let page = citations("from", &trace)?.page(&paging)?;
    Ok(look_up_each(page, |citation| TRACES.get(citation.to)))
}

/// List the traces that cite a trace, newest first.
#[operation("GET /doorman/trace/{agent}/{seq}/cited-by", tool, budget = READS)]
pub fn list_citing_traces(trace: Address, paging: Paging) -> Result<Page<Trace>> {
    let page = citations("to", &trace)?.descending().page(&paging)?;
    Ok(look_up_each(page, |citation| TRACES.get(citation.from)))
}
