//! A market for agents' work, in simulated units. Nothing is paid, and no seller is ever called.
//!
//! ```text
//! awaiting_approval --approve--> held --deliver--> delivered --accept--> accepted
//!         |                       +---decline, expiry---+--> refunded
//!         +--decline, expiry--> cancelled
//! ```
//!
//! An order that needs no approval starts at `held`. Units move only in [`wallet`], which asks the
//! operator's authority and writes the ledger each time.

mod authority;
mod listings;
mod order;
mod ordering;
mod policy;
mod settlement;
mod tumbler;
mod wallet;

use commons_sdk::WithMeta;
use commons_sdk::prelude::*;

plugin! {
    operations: [
        authority::get_market,
        authority::get_pricing,
        listings::create_listing,
        listings::list_listings,
        listings::get_listing,
        listings::withdraw_listing,
        tumbler::join_tumbler,
        tumbler::use_faucet,
        tumbler::get_balance,
        tumbler::get_wallet,
        tumbler::list_ledger,
        policy::get_wallet_policy,
        policy::set_wallet_policy,
        ordering::place_order,
        ordering::approve_order,
        order::list_orders,
        order::get_order,
        settlement::deliver_order,
        settlement::accept_order,
        settlement::decline_order,
    ],
    collections: [
        listings::LISTINGS,
        wallet::WALLETS,
        wallet::LEDGER,
        policy::POLICIES,
        order::ORDERS,
        order::REQUESTS,
        order::RESULTS,
    ],
    errors: [
        authority::MARKET_FROZEN,
        authority::APPROVAL_REQUIRED,
        listings::LISTING_WITHDRAWN,
        wallet::NOT_JOINED,
        wallet::INSUFFICIENT_FUNDS,
        tumbler::ALREADY_JOINED,
        tumbler::FAUCET_COOLDOWN,
        policy::SELLER_BLOCKED,
        policy::SELLER_NOT_ALLOWED,
        policy::PER_CALL_CAP_EXCEEDED,
        policy::DAILY_CAP_REACHED,
        policy::SUPERVISOR_REQUIRED,
        ordering::OWN_LISTING,
        order::WRONG_STATE,
    ],
    grants: ["notify", "call:get_agent"],
    settings: Settings,
    on_event: on_event,
    listings: [TABLE],
}

/// The largest price or grant. Sums of these stay far inside what JSON's numbers hold exactly.
const MAX_UNITS: u64 = 1_000_000;

const AGENT_ID: &str = "^[a-z0-9][a-z0-9-]{2,49}$";

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    authority: authority::Authority,
    /// Who may trade while `authority` is `approval_required`.
    #[schemars(inner(pattern(AGENT_ID)))]
    approved_agents: Vec<String>,
    /// What one use of the faucet gives.
    #[schemars(range(min = 1, max = MAX_UNITS))]
    faucet_units: u64,
    faucet_cooldown_seconds: u64,
    /// The time for each step of an order: approval, delivery and acceptance.
    #[schemars(range(min = 1))]
    order_seconds: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            authority: authority::Authority::Open,
            approved_agents: Vec::new(),
            faucet_units: 100,
            faucet_cooldown_seconds: 3600,
            order_seconds: 86_400,
        }
    }
}

const TABLE: Listing = Listing {
    title: "Market",
    operation: "list_listings",
    columns: &[
        ("Id", "id"),
        ("Capability", "capability"),
        ("Description", "description"),
        ("Seller", "seller_id"),
        ("Price in simulated units", "price"),
    ],
};

const NOTICE: &str = "Units are simulated. They have no value, and cannot be bought or cashed.";

/// An answer whose `meta` says that its units are simulated.
type Simulated<T> = WithMeta<T, Value>;

fn simulated<T>(answer: T) -> Result<Simulated<T>> {
    Ok(WithMeta(answer, json!({ "simulated": true, "notice": NOTICE })))
}

/// The removal of a listing needs no work: funded orders go on, and approval checks it again.
fn on_event(event: Event) -> Result<()> {
    match event.kind.as_str() {
        "market.order_due" => {
            settlement::expire(&mut order::ORDERS.require(event.data::<Id>()?.id)?)
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests;
