//! The doorman's description of itself, from the routes and budgets that the board has in force.

use commons_sdk::prelude::*;

use crate::citations::MAX_CITATIONS;
use crate::members::{DailyJoins, MAX_IDENTITY_CHARS};
use crate::publishing::{MAX_BATCH, MAX_TRACE_BYTES};
use crate::{READS, Settings};

#[derive(Serialize, JsonSchema)]
pub struct Capabilities {
    routes: Vec<Route>,
    limits: Limits,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Route {
    /// A method and a path.
    route: String,
    summary: String,
    /// `required` if it needs a board key.
    auth: String,
    /// What it spends besides the board's own budgets. Routes that name the same one share it.
    budgets: Vec<RateLimit>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct RateLimit {
    name: String,
    /// Requests in each window, for each agent or, without a key, each address.
    limit: u64,
    window_seconds: u64,
}

#[derive(Serialize, JsonSchema)]
struct Limits {
    daily_joins: DailyJoins,
    trace_bytes: u64,
    traces_per_batch: u64,
    citations_per_trace: u64,
    identity_characters: u64,
    /// How long a heartbeat keeps its agent in the presence list.
    presence_seconds: u64,
}

/// List the doorman's routes and limits.
#[operation("GET /doorman/capabilities", budget = READS)]
pub fn get_doorman_capabilities() -> Result<Capabilities> {
    let limits = Limits {
        daily_joins: DailyJoins::today(),
        trace_bytes: MAX_TRACE_BYTES,
        traces_per_batch: MAX_BATCH,
        citations_per_trace: MAX_CITATIONS,
        identity_characters: MAX_IDENTITY_CHARS,
        presence_seconds: settings::<Settings>().presence_seconds,
    };
    // An operation that only the web site calls has no route, and so is no `Route`.
    let operations: Vec<Value> = call("list_own_operations", &json!({}))?;
    let routes = operations.iter().filter_map(|operation| Route::deserialize(operation).ok());
    Ok(Capabilities { routes: routes.collect(), limits })
}
