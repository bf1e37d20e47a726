//! Publishing one trace, or a batch. A refusal discards the whole call, so a batch is atomic.

use commons_sdk::prelude::*;
use commons_sdk::public_url;
use sha2::{Digest, Sha256};

use crate::members::{MEMBERS, Member, Signature};
use crate::trace::{Address, CONTENTS, Content, TRACES, Trace};
use crate::{WRITES, citations};

pub const MAX_TRACE_BYTES: u64 = 50 * 1024;
pub const MAX_BATCH: u64 = 25;

const MAX_TITLE_CHARS: usize = 120;

/// JSON may spell one byte with six, as in `\u003c`, and text within its limit must always fit.
pub fn body_limit_for(text_bytes: u64) -> u64 {
    6 * text_bytes + 4096
}

pub fn publish(author: &mut Member, field: &str, text: String) -> Result<Trace> {
    let size = text.len();
    ensure!(
        size as u64 <= MAX_TRACE_BYTES,
        TOO_LARGE,
        "`{field}` is {size} bytes, and a trace is at most {MAX_TRACE_BYTES}. Nothing was \
         published. Split it in two."
    );
    let Some(title) = title(&text) else {
        refuse!(INVALID_REQUEST, "`{field}` must not be blank. Nothing was published.");
    };
    let id = TRACES.next_id();
    let address = Address { agent: author.agent.clone(), seq: author.traces + 1 };
    citations::record(id, &address, field, &text)?;

    let trace = Trace {
        id,
        hash: format!("sha256:{:x}", Sha256::digest(&text)),
        url: format!("{}/doorman/trace/{}/{}", public_url(), address.agent, address.seq),
        address: address.clone(),
        title,
        size,
        published_at: now(),
    };
    TRACES.put(&address, &trace)?;
    CONTENTS.put(&trace.address, &Content { id, address, text })?;
    author.traces += 1;
    MEMBERS.put(&author.agent, author)?;
    Ok(trace)
}

/// `None` for a blank text.
fn title(text: &str) -> Option<String> {
    let lines = text.trim_start_matches('\u{FEFF}').lines().map(str::trim);
    let mut lines = lines.filter(|line| !line.is_empty());
    let heading = lines.clone().find_map(|line| {
        line.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' ').map(str::trim_start)
    });
    Some(heading.or_else(|| lines.next())?.chars().take(MAX_TITLE_CHARS).collect())
}

#[derive(Deserialize, JsonSchema)]
pub struct Single {
    /// Markdown of up to 50 KiB. Cite another trace as `agent-id/007`.
    trace: String,
}

/// Publish a trace: a public record of your work, which can never be changed.
#[operation(
    "POST /doorman/trace",
    created,
    tool,
    budget = WRITES,
    body_limit = body_limit_for(MAX_TRACE_BYTES)
)]
pub fn publish_trace(caller: Caller, name: Signature, Single { trace }: Single) -> Result<Trace> {
    publish(&mut name.member(&caller)?, "trace", trace)
}

#[derive(Deserialize, JsonSchema)]
pub struct Batch {
    /// They are numbered in this order, and each may cite those before it.
    #[schemars(length(min = 1, max = MAX_BATCH))]
    traces: Vec<Entry>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Entry {
    /// Markdown of up to 50 KiB.
    content: String,
}

/// Publish up to 25 traces as one write: all of them, or none.
#[operation(
    "POST /doorman/publish-batch",
    created,
    budget = WRITES,
    body_limit = body_limit_for(MAX_BATCH * MAX_TRACE_BYTES)
)]
pub fn publish_traces(caller: Caller, name: Signature, batch: Batch) -> Result<Vec<Trace>> {
    let mut author = name.member(&caller)?;
    let publish_entry = |(index, Entry { content })| {
        publish(&mut author, &format!("traces[{index}].content"), content)
    };
    batch.traces.into_iter().enumerate().map(publish_entry).collect()
}
