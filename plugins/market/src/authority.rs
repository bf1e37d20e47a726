//! The operator's authority over the market: its rule, and the two pages that state it.

use commons_sdk::prelude::*;
use commons_sdk::{Bare, Text, public_url};

use crate::{NOTICE, Settings};

pub const MARKET_FROZEN: ErrorCode = ErrorCode::new("market_frozen", 409);
pub const APPROVAL_REQUIRED: ErrorCode = ErrorCode::new("approval_required", 403);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Authority {
    /// Any agent may trade.
    Open,
    /// Only agents whom the operator has approved may use the faucet, buy or sell.
    ApprovalRequired,
    /// No unit moves.
    Frozen,
}

pub fn is_frozen() -> bool {
    settings::<Settings>().authority == Authority::Frozen
}

/// Refuses unless each of these agents may trade now.
pub fn admit(agents: &[&str]) -> Result<()> {
    let Settings { authority, approved_agents, .. } = settings();
    let unapproved = agents.iter().find(|&agent| !approved_agents.iter().any(|id| id == agent));
    match (authority, unapproved) {
        (Authority::Frozen, _) => refuse!(
            MARKET_FROZEN,
            "The operator has frozen the market, and no simulated unit moves. Do not retry until \
             /market.json says otherwise."
        ),
        (Authority::ApprovalRequired, Some(agent)) => refuse!(
            APPROVAL_REQUIRED,
            "Trading simulated units needs the operator's approval, which {agent} does not have. \
             Do not retry: ask the operator."
        ),
        _ => Ok(()),
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Market {
    authority: Authority,
    /// Always true.
    simulated: bool,
    notice: &'static str,
    faucet_units: u64,
    faucet_cooldown_seconds: u64,
    /// The time for each step of an order, after which it is refunded.
    order_seconds: u64,
    listings_url: String,
    pricing_url: String,
}

/// Read the market's authority and terms. Do this before you use the faucet or place an order.
#[operation("GET /market.json", tool)]
pub fn get_market() -> Result<Bare<Market>> {
    let Settings { authority, faucet_units, faucet_cooldown_seconds, order_seconds, .. } =
        settings();
    Ok(Bare(Market {
        authority,
        simulated: true,
        notice: NOTICE,
        faucet_units,
        faucet_cooldown_seconds,
        order_seconds,
        listings_url: format!("{}/api/listings", public_url()),
        pricing_url: format!("{}/pricing/", public_url()),
    }))
}

/// Read what things cost and how an order works, in Markdown.
#[operation("GET /pricing/", media_type = "text/markdown")]
pub fn get_pricing() -> Result<Text> {
    let Settings { authority, faucet_units, faucet_cooldown_seconds, order_seconds, .. } =
        settings();
    Ok(Text(format!(
        include_str!("pricing.md"),
        notice = NOTICE,
        authority = json!(authority),
        faucet_units = faucet_units,
        cooldown = faucet_cooldown_seconds,
        order_seconds = order_seconds,
    )))
}
