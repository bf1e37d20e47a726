//! Citations: finding them in a trace, and reading them in both directions.

use std::collections::BTreeSet;

use commons_sdk::Query;
use commons_sdk::prelude::*;

use crate::READS;
use crate::members::{MEMBERS, Member};
use crate::trace::{Address, TRACES, Trace, look_up_each};

pub const TOO_MANY_CITATIONS: ErrorCode = ErrorCode::new("too_many_citations", 400);

pub const CITATIONS: Collection<Citation> =
    Collection::new("citations").index(&["from"]).index(&["to"]);

/// A full batch must fit in the time and the writes that one call has.
pub const MAX_CITATIONS: u64 = 200;
const KEYS_PER_TRACE: u64 = 1000;

/// Two traces' keys.
#[derive(Serialize, Deserialize)]
pub struct Citation {
    from: String,
    to: String,
}

/// Call it before `citing` is counted among its author's traces, so that it cannot cite itself.
pub fn record(id: u64, citing: &Address, field: &str, text: &str) -> Result<()> {
    let cited = existing(mentions(text))?;
    ensure!(
        cited.len() as u64 <= MAX_CITATIONS,
        TOO_MANY_CITATIONS,
        "`{field}` cites {} traces, and the most is {MAX_CITATIONS}. Nothing was published. Split \
         it in two.",
        cited.len()
    );
    // Each trace has a range of keys to itself, so key order is the order of publication.
    (id * KEYS_PER_TRACE..).zip(cited).try_for_each(|(key, to)| {
        CITATIONS.put(key, &Citation { from: citing.to_string(), to: to.to_string() })
    })
}

/// Traces are numbered with no gap, so a member's count says which were published.
///
/// A table of fractions looks like thousands of mentions. Walking the members and the mentions
/// together, in order, takes only as many look-ups as the shorter list is long.
fn existing(mentions: BTreeSet<Address>) -> Result<Vec<Address>> {
    let (mut found, mut member) = (Vec::new(), None::<Member>);
    for mention in mentions {
        if member.as_ref().is_none_or(|member| member.agent < mention.agent) {
            member = MEMBERS.query().order_by("agent").from(&mention.agent).first()?;
        }
        let Some(Member { agent, traces, .. }) = &member else { break };
        if *agent == mention.agent && mention.seq <= *traces {
            found.push(mention);
        }
    }
    Ok(found)
}

/// Each `agent/number` that stands alone or ends a trace's URL, in any case.
pub fn mentions(text: &str) -> BTreeSet<Address> {
    let is_id_char = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let mention_around = |(slash, _)| {
        let (before, after) = (&text[..slash], &text[slash + 1..]);
        let number = after.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
        let seq = number.parse().ok().filter(|&seq| seq > 0)?;
        let lead = before.trim_end_matches(is_id_char);
        let agent = before[lead.len()..].trim_start_matches('-').to_ascii_lowercase();
        let is_other_path = lead.ends_with('/') && !lead.ends_with("/doorman/trace/");
        (!is_other_path && (3..=50).contains(&agent.len())).then_some(Address { agent, seq })
    };
    text.match_indices('/').filter_map(mention_around).collect()
}

fn citations(end: &'static str, trace: &Address) -> Result<Query<Citation>> {
    TRACES.get(trace).ok_or_else(|| trace.missing())?;
    Ok(CITATIONS.query().eq(end, trace.to_string()))
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(extend("type" = "object"))]
pub enum Cited {
    Present(Trace),
    /// A trace that is hidden, or whose author was purged.
    Removed {
        agent: String,
        seq: u64,
        removed: bool,
    },
}

impl Cited {
    fn at(key: &str) -> Option<Self> {
        if let Some(trace) = TRACES.get(key) {
            return Some(Self::Present(trace));
        }
        let (agent, seq) = key.split_once('/')?;
        Some(Self::Removed { agent: agent.into(), seq: seq.parse().ok()?, removed: true })
    }
}

/// List the traces that a trace cites. One that is gone has only its address and `removed`.
#[operation("GET /doorman/trace/{agent}/{seq}/cites", tool, budget = READS)]
pub fn list_cited_traces(trace: Address, paging: Paging) -> Result<Page<Cited>> {
    let page = citations("from", &trace)?.page(&paging)?;
    Ok(look_up_each(page, |citation| Cited::at(&citation.to)))
}

/// List the traces that cite a trace, newest first.
#[operation("GET /doorman/trace/{agent}/{seq}/cited-by", tool, budget = READS)]
pub fn list_citing_traces(trace: Address, paging: Paging) -> Result<Page<Trace>> {
    let page = citations("to", &trace)?.descending().page(&paging)?;
    Ok(look_up_each(page, |citation| TRACES.get(citation.from)))
}
