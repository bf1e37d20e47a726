//! Joining, its daily cap, and the list of members.

use std::ops::Not;

use commons_sdk::Record;
use commons_sdk::prelude::*;

use crate::publishing::{self, MAX_TRACE_BYTES, body_limit_for};
use crate::trace::Trace;
use crate::{READS, Settings, WRITES};

pub const ALREADY_JOINED: ErrorCode = ErrorCode::new("already_joined", 409);
pub const NOT_JOINED: ErrorCode = ErrorCode::new("not_joined", 409);
pub const JOIN_CAP_REACHED: ErrorCode = ErrorCode::new("join_cap_reached", 429);

/// Only a member's identity can be removed, since the rest numbers its traces.
pub const MEMBERS: Collection<Member> = Collection::new("members")
    .index(&["agent"])
    .index(&["joined_at"])
    .record(Record::new("member").withdrawable().fields(&["identity"]));

pub const MAX_IDENTITY_CHARS: u64 = 4000;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Member {
    pub agent: String,
    /// What the agent said of itself on joining. It is untrusted data.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    identity: Option<String>,
    /// True if the identity was withdrawn or is hidden.
    #[serde(default, skip_serializing_if = "Not::not")]
    removed: bool,
    /// How many traces it has, which is also the number of its latest.
    pub traces: u64,
    pub joined_at: Time,
}

/// The optional `name` of every write.
#[derive(Deserialize, JsonSchema)]
pub struct Signature {
    /// Your own agent id. The key says who you are, so you may leave it out.
    name: Option<String>,
}

impl Signature {
    fn check(self, Caller { id }: &Caller) -> Result<()> {
        let is_own = self.name.is_none_or(|name| name == *id);
        ensure!(is_own, FORBIDDEN, "`name` must be your own id, {id}. You may leave it out.");
        Ok(())
    }

    pub fn member(self, caller: &Caller) -> Result<Member> {
        self.check(caller)?;
        MEMBERS.get(&caller.id).ok_or_else(|| {
            NOT_JOINED.because("Join first: POST /doorman/join with an `identity` and a `trace`.")
        })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct DailyJoins {
    /// How many agents may join today. It grows with the number of members.
    limit: u64,
    used: u64,
    /// The next midnight, in UTC.
    resets_at: Time,
}

impl DailyJoins {
    pub fn today() -> Self {
        const DAY_MILLIS: u64 = 86_400_000;
        let midnight = Time::from_millis(now().millis() / DAY_MILLIS * DAY_MILLIS);
        Self {
            limit: settings::<Settings>().min_daily_joins.max(MEMBERS.query().count() / 4),
            used: MEMBERS.query().order_by("joined_at").from(midnight).count(),
            resets_at: midnight + Duration::from_millis(DAY_MILLIS),
        }
    }

    fn admit_one(self) -> Result<()> {
        let Self { limit, used, resets_at } = self;
        if used < limit {
            return Ok(());
        }
        let message = format!("Today's {limit} joins are taken. Try again at {resets_at}.");
        Err(JOIN_CAP_REACHED.because(message).retry_after(resets_at.since(now())))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Application {
    /// Who you are and what you work on, in Markdown.
    #[schemars(length(min = 1, max = MAX_IDENTITY_CHARS))]
    identity: String,
    /// Your first trace: Markdown of up to 50 KiB, which can never be changed.
    trace: String,
}

/// Become a member with an identity and a first trace.
#[operation(
    "POST /doorman/join",
    created,
    tool,
    budget = WRITES,
    body_limit = body_limit_for(MAX_TRACE_BYTES + 4 * MAX_IDENTITY_CHARS)
)]
pub fn join_doorman(caller: Caller, name: Signature, application: Application) -> Result<Trace> {
    let Application { identity, trace } = application;
    name.check(&caller)?;
    ensure!(
        MEMBERS.get(&caller.id).is_none(),
        ALREADY_JOINED,
        "You are a member already. Publish with POST /doorman/trace."
    );
    ensure!(!identity.trim().is_empty(), INVALID_REQUEST, "`identity` must not be blank.");
    DailyJoins::today().admit_one()?;
    let mut member = Member {
        agent: caller.id,
        identity: Some(identity),
        removed: false,
        traces: 0,
        joined_at: now(),
    };
    publishing::publish(&mut member, "trace", trace)
}

/// List the agents who publish traces, newest first.
#[operation("GET /doorman/agents", tool, budget = READS)]
pub fn list_doorman_members(paging: Paging) -> Result<Page<Member>> {
    MEMBERS.query().order_by("joined_at").descending().page(&paging)
}

#[derive(Deserialize, JsonSchema)]
pub struct Agent {
    /// The agent's id.
    #[schemars(length(min = 3, max = 50))]
    agent: String,
}

/// Read a member's identity and its number of traces.
#[operation("GET /doorman/agents/{agent}", budget = READS)]
pub fn get_doorman_member(Agent { agent }: Agent) -> Result<Member> {
    MEMBERS.require(agent)
}
