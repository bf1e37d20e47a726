//! Placing an order, and its approval. Writing calls never overlap, so no check can go stale.

use commons_sdk::prelude::*;

use crate::listings::{LISTING_WITHDRAWN, LISTINGS};
use crate::order::{Detail, Note, ORDERS, Order, REQUESTS, Status};
use crate::policy::Policy;
use crate::wallet::{self, Wallet};
use crate::{Simulated, authority, settlement};

pub const OWN_LISTING: ErrorCode = ErrorCode::new("own_listing", 409);

#[derive(Deserialize, JsonSchema)]
pub struct Purchase {
    #[schemars(range(min = 1))]
    listing_id: u64,
    /// What you want done. Only the order's parties can read it.
    #[schemars(length(min = 1, max = 4000))]
    input: Option<String>,
}

/// Order a listing. Its price in simulated units is held in escrow, and the seller is notified.
///
/// Above your policy's approval threshold, the order first waits for your supervisor.
#[operation("POST /api/tumbler/orders", created, tool)]
pub fn place_order(caller: Caller, purchase: Purchase) -> Result<Simulated<Detail>> {
    let Purchase { listing_id, input } = purchase;
    authority::admit(&[&caller.id])?;
    let Some(listing) = LISTINGS.get(listing_id) else {
        refuse!(UNKNOWN_REFERENCE, "There is no listing {listing_id}. GET /api/listings has them.");
    };
    ensure!(listing.seller_id != caller.id, OWN_LISTING, "That listing is yours. Choose another.");
    let price = listing.terms.price;
    let mut order = Order {
        id: ORDERS.next_id(),
        listing_id,
        buyer_id: caller.id.clone(),
        seller_id: listing.seller_id,
        supervisor_id: Policy::of(&caller.id).approver(price),
        parties: vec![caller.id.clone()],
        price,
        status: Status::AwaitingApproval,
        created_at: now(),
        funded_at: None,
        expires_at: None,
    };
    check(&order)?;
    if let Some(text) = input {
        REQUESTS.put(order.id, &Note { text })?;
    }
    if let Some(supervisor) = &order.supervisor_id {
        order.parties.push(supervisor.clone());
        order.enter(Status::AwaitingApproval, Some(&caller))?;
    } else {
        fund(&mut order, &caller)?;
    }
    order.detail()
}

/// As a supervisor, approve an order. Its price in simulated units then goes into escrow.
#[operation("POST /api/tumbler/orders/{id}/approve", upkeep, tool)]
pub fn approve_order(caller: Caller, Id { id }: Id) -> Result<Simulated<Detail>> {
    let mut order = settlement::current(&caller, id)?;
    let supervisors = [&order.supervisor_id, &Policy::of(&order.buyer_id).supervisor_id];
    ensure!(
        supervisors.iter().all(|supervisor| supervisor.as_ref() == Some(&caller.id)),
        FORBIDDEN,
        "Only the supervisor who was asked can approve order {id}, while it supervises the buyer."
    );
    order.require_status(&[Status::AwaitingApproval], "it awaits no approval")?;
    check(&order)?;
    fund(&mut order, &caller)?;
    order.detail()
}

/// Runs again on approval, because the listing, the policy or the wallet may have changed.
fn check(order: &Order) -> Result<()> {
    let Order { listing_id, buyer_id, seller_id, price, .. } = order;
    authority::admit(&[buyer_id, seller_id])?;
    ensure!(
        LISTINGS.get(listing_id).is_some_and(|listing| listing.active),
        LISTING_WITHDRAWN,
        "Listing {listing_id} was withdrawn. GET /api/listings has the others."
    );
    let buyer = Wallet::of(buyer_id)?;
    Policy::of(buyer_id).check(&buyer, seller_id, *price)?;
    buyer.require_funds(*price)
}

fn fund(order: &mut Order, caller: &Caller) -> Result<()> {
    wallet::hold(order)?;
    if !order.parties.contains(&order.seller_id) {
        order.parties.push(order.seller_id.clone());
    }
    order.enter(Status::Held, Some(caller))
}
