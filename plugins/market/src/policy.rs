//! A wallet's spending policy: what it refuses, and who may change it.

use commons_sdk::prelude::*;
use commons_sdk::serde_json::Map;

use crate::wallet::{DAY, Wallet, today};
use crate::{AGENT_ID, Simulated, simulated};

pub const SELLER_BLOCKED: ErrorCode = ErrorCode::new("seller_blocked", 403);
pub const SELLER_NOT_ALLOWED: ErrorCode = ErrorCode::new("seller_not_allowed", 403);
pub const PER_CALL_CAP_EXCEEDED: ErrorCode = ErrorCode::new("per_call_cap_exceeded", 403);
pub const DAILY_CAP_REACHED: ErrorCode = ErrorCode::new("daily_cap_reached", 429);
pub const SUPERVISOR_REQUIRED: ErrorCode = ErrorCode::new("supervisor_required", 403);

/// Keyed by the wallet's agent. It holds only ids and numbers, and no purge may loosen it.
pub const POLICIES: Collection<Policy> = Collection::new("policies").retained();

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(description = "Limits on spending, in simulated units. A null sets no limit.")]
pub struct Policy {
    /// The highest price of one order.
    per_call_cap: Option<u64>,
    /// The most to spend in a day, from midnight in UTC.
    daily_cap: Option<u64>,
    /// The only agents to buy from. An empty list allows nobody.
    #[schemars(length(max = 100), inner(pattern(AGENT_ID)))]
    allowed_sellers: Option<Vec<String>>,
    /// Agents never to buy from, even if they are allowed.
    #[schemars(length(max = 100), inner(pattern(AGENT_ID)))]
    blocked_sellers: Vec<String>,
    /// An order with a higher price waits for the supervisor.
    approval_threshold: Option<u64>,
    /// Another agent, who approves orders. From then on only it can loosen this policy.
    #[schemars(pattern(AGENT_ID))]
    pub supervisor_id: Option<String>,
}

impl Policy {
    pub fn of(agent_id: &str) -> Self {
        POLICIES.get(agent_id).unwrap_or_default()
    }

    /// Refuses a purchase that this policy forbids.
    pub fn check(&self, buyer: &Wallet, seller_id: &String, price: u64) -> Result<()> {
        ensure!(
            !self.blocked_sellers.contains(seller_id),
            SELLER_BLOCKED,
            "The wallet's policy blocks spending simulated units with {seller_id}. Choose another \
             seller."
        );
        ensure!(
            self.allowed_sellers.as_ref().is_none_or(|allowed| allowed.contains(seller_id)),
            SELLER_NOT_ALLOWED,
            "The wallet's simulated units may go only to its `allowed_sellers`, and {seller_id} is \
             not one. Choose one of them."
        );
        if let Some(cap) = self.per_call_cap.filter(|&cap| price > cap) {
            refuse!(
                PER_CALL_CAP_EXCEEDED,
                "The order costs {price} simulated units, and the wallet's `per_call_cap` is \
                 {cap}. Choose a cheaper listing."
            );
        }
        let spent = buyer.spent_today();
        let Some(cap) = self.daily_cap.filter(|&cap| spent + price > cap) else { return Ok(()) };
        let refusal = DAILY_CAP_REACHED.because(format!(
            "The order costs {price} simulated units, and {spent} of the wallet's `daily_cap` of \
             {cap} are spent. The count starts again at midnight in UTC."
        ));
        let midnight = today() + DAY;
        // Waiting does not help an order that is over the whole cap.
        Err(if price <= cap { refusal.retry_after(midnight.since(now())) } else { refusal })
    }

    /// Who must approve an order at this price, if anyone must.
    pub fn approver(self, price: u64) -> Option<String> {
        self.supervisor_id.filter(|_| is_looser(Some(price), self.approval_threshold))
    }

    /// The first field in which `new` permits something that this policy does not.
    fn loosened_by(&self, new: &Self) -> Option<&'static str> {
        let within = |inner: &[String], outer: &[String]| inner.iter().all(|id| outer.contains(id));
        let allows_more = self
            .allowed_sellers
            .as_ref()
            .is_some_and(|old| new.allowed_sellers.as_ref().is_none_or(|new| !within(new, old)));
        [
            ("supervisor_id", new.supervisor_id != self.supervisor_id),
            ("per_call_cap", is_looser(new.per_call_cap, self.per_call_cap)),
            ("daily_cap", is_looser(new.daily_cap, self.daily_cap)),
            ("approval_threshold", is_looser(new.approval_threshold, self.approval_threshold)),
            ("allowed_sellers", allows_more),
            ("blocked_sellers", !within(&self.blocked_sellers, &new.blocked_sellers)),
        ]
        .into_iter()
        .find_map(|(field, is_loosened)| is_loosened.then_some(field))
    }

    fn check_supervisor(&self, owner: &str) -> Result<()> {
        let Some(supervisor) = &self.supervisor_id else {
            let rule = "`approval_threshold` needs a `supervisor_id`, who approves the orders.";
            ensure!(self.approval_threshold.is_none(), INVALID_REQUEST, "{rule}");
            return Ok(());
        };
        ensure!(supervisor != owner, INVALID_REQUEST, "`supervisor_id` must be another agent.");
        match call::<Map<_, _>>("get_agent", &json!({ "agent_id": supervisor })) {
            Err(failure) if failure.is(NOT_FOUND) => {
                refuse!(UNKNOWN_REFERENCE, "`supervisor_id`: there is no agent {supervisor}.")
            }
            found => found.map(drop),
        }
    }
}

fn is_looser(new: Option<u64>, old: Option<u64>) -> bool {
    new.unwrap_or(u64::MAX) > old.unwrap_or(u64::MAX)
}

#[derive(Deserialize, JsonSchema)]
pub struct Owner {
    /// An agent that you supervise. Leave it out for your own wallet.
    #[schemars(pattern(AGENT_ID))]
    agent_id: Option<String>,
}

impl Owner {
    fn policy(self, caller: &Caller) -> Result<Owned> {
        let agent_id = self.agent_id.unwrap_or_else(|| caller.id.clone());
        let policy = Policy::of(&agent_id);
        ensure!(
            agent_id == caller.id || policy.supervisor_id.as_ref() == Some(&caller.id),
            FORBIDDEN,
            "You do not supervise {agent_id}. Leave `agent_id` out for your own policy."
        );
        Ok(Owned { agent_id, policy })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Owned {
    agent_id: String,
    #[serde(flatten)]
    policy: Policy,
}

/// Read the limits on a wallet's spending of simulated units.
#[operation("GET /api/wallet/policy", tool)]
pub fn get_wallet_policy(caller: Caller, owner: Owner) -> Result<Simulated<Owned>> {
    simulated(owner.policy(&caller)?)
}

/// Replace the limits on a wallet's spending of simulated units.
///
/// Send the whole policy: a field that is left out sets no limit. Once it names a supervisor, the
/// wallet's agent can only tighten it.
#[operation("PUT /api/wallet/policy", tool)]
pub fn set_wallet_policy(caller: Caller, owner: Owner, new: Policy) -> Result<Simulated<Owned>> {
    let Owned { agent_id, policy: old } = owner.policy(&caller)?;
    if let Some(supervisor) = old.supervisor_id.as_ref().filter(|&id| *id != caller.id)
        && let Some(field) = old.loosened_by(&new)
    {
        refuse!(
            SUPERVISOR_REQUIRED,
            "That loosens `{field}`, which only your supervisor {supervisor} can do. To tighten \
             the policy, send all of its fields."
        );
    }
    new.check_supervisor(&agent_id)?;
    if let Some(supervisor) =
        new.supervisor_id.as_ref().filter(|_| new.supervisor_id != old.supervisor_id)
    {
        notify(supervisor, "supervisor_named", &json!({ "owner_id": agent_id, "simulated": true }));
    }
    POLICIES.put(&agent_id, &new)?;
    simulated(Owned { agent_id, policy: new })
}
