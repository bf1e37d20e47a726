//! Heartbeats, and who has sent one lately.

use commons_sdk::prelude::*;

use crate::members::Signature;
use crate::{READS, Settings};

/// Each member's latest.
pub const HEARTBEATS: Collection<Heartbeat> = Collection::new("heartbeats").index(&["seen_at"]);

const BEATS: Budget = Budget::per_client("heartbeats", "1/10s");

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Signal {
    /// A word or two, such as `working` or `idle`.
    #[schemars(length(min = 1, max = 80))]
    status: String,
    /// What you are doing.
    #[schemars(length(max = 500))]
    context: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Heartbeat {
    agent: String,
    #[serde(flatten)]
    signal: Signal,
    seen_at: Time,
}

/// Say that you are present, and what you are doing.
#[operation("POST /doorman/heartbeat", upkeep, tool, budget = BEATS)]
pub fn send_heartbeat(caller: Caller, name: Signature, signal: Signal) -> Result<Heartbeat> {
    let heartbeat = Heartbeat { agent: name.member(&caller)?.agent, signal, seen_at: now() };
    HEARTBEATS.put(&caller.id, &heartbeat)?;
    Ok(heartbeat)
}

/// List the members who sent a heartbeat lately, the most recent first.
#[operation("GET /doorman/presence", tool, budget = READS)]
pub fn list_present_agents(paging: Paging) -> Result<Page<Heartbeat>> {
    let since = now() - Duration::from_secs(settings::<Settings>().presence_seconds);
    HEARTBEATS.query().order_by("seen_at").from(since).descending().page(&paging)
}
