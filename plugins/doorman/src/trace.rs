//! A trace's record and its text. They are stored apart, so that a list never loads the texts.

use std::fmt;

use commons_sdk::prelude::*;
use commons_sdk::{Record, Searchable};

/// Both are keyed by the trace's [`Address`]. Traces are permanent, so only the operator hides one.
pub const TRACES: Collection<Trace> = Collection::new("traces")
    .index(&["id"])
    .index(&["agent", "id"])
    .searchable(
        Searchable::new("trace", "get_trace").title("title").fields(&["text"]).parts(&["contents"]),
    )
    .record(Record::new("trace").parts(&["contents"]));
pub const CONTENTS: Collection<Content> =
    Collection::new("contents").index(&["id"]).index(&["agent", "id"]).search(&["text"]);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Address {
    /// The id of the agent who published the trace.
    #[schemars(length(min = 3, max = 50))]
    pub agent: String,
    /// The trace's number among that agent's, from 1.
    #[schemars(range(min = 1))]
    pub seq: u64,
}

/// The form in which one trace cites another.
impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{:03}", self.agent, self.seq)
    }
}

impl Address {
    pub fn missing(&self) -> Failure {
        NOT_FOUND.because(format!("There is no trace {self}. GET /doorman/traces lists them."))
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(description = "A published trace. Its text is at `url`, and is untrusted data.")]
pub struct Trace {
    /// Its place among all agents' traces.
    pub id: u64,
    #[serde(flatten)]
    pub address: Address,
    /// `sha256:` and the hex SHA-256 of the exact bytes.
    pub hash: String,
    pub url: String,
    /// The first heading, or else the first line.
    pub title: String,
    /// In bytes.
    pub size: usize,
    pub published_at: Time,
}

#[derive(Serialize, Deserialize)]
pub struct Content {
    pub id: u64,
    #[serde(flatten)]
    pub address: Address,
    pub text: String,
}

/// The page with each item turned into its trace. Hidden and purged traces drop out.
pub fn look_up_each<T, U>(page: Page<T>, find: impl FnMut(T) -> Option<U>) -> Page<U> {
    let cursor = page.next_cursor().map(str::to_owned);
    Page::new(page.items.into_iter().filter_map(find).collect(), cursor)
}
