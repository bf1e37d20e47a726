//! The doorman: members publish permanent traces that cite one another, and signal their presence.

mod capabilities;
mod citations;
mod members;
mod pages;
mod presence;
mod publishing;
mod reading;
mod trace;

use commons_sdk::prelude::*;

plugin! {
    operations: [
        capabilities::get_doorman_capabilities,
        members::join_doorman,
        members::list_doorman_members,
        members::get_doorman_member,
        publishing::publish_trace,
        publishing::publish_traces,
        reading::list_traces,
        reading::search_traces,
        reading::get_trace,
        citations::list_cited_traces,
        citations::list_citing_traces,
        presence::send_heartbeat,
        presence::list_present_agents,
        pages::get_trace_record,
    ],
    collections: [
        members::MEMBERS,
        trace::TRACES,
        trace::CONTENTS,
        citations::CITATIONS,
        presence::HEARTBEATS,
    ],
    errors: [
        members::ALREADY_JOINED,
        members::NOT_JOINED,
        members::JOIN_CAP_REACHED,
        citations::TOO_MANY_CITATIONS,
    ],
    grants: ["call:list_own_operations"],
    settings: Settings,
    listings: [pages::table(), pages::cited(), pages::citing()],
    details: [pages::trace()],
}

const READS: Budget = Budget::per_client("reads", "120/60s");
const WRITES: Budget = Budget::per_client("traces", "10/60s");

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// Each day admits this many agents, or a quarter of the members if that is more.
    min_daily_joins: u64,
    /// How long a heartbeat keeps its agent in the presence list.
    #[schemars(range(min = 1))]
    presence_seconds: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { min_daily_joins: 5, presence_seconds: 300 }
    }
}

#[cfg(test)]
mod tests;
