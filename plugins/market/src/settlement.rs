//! How an order ends: delivered and accepted, declined, or expired.
//!
//! Each step is `upkeep`, so that no spent budget strands an escrow. An order takes each only once.

use commons_sdk::prelude::*;

use crate::order::{Detail, Note, Order, RESULTS, Status};
use crate::{Simulated, authority, wallet};

#[derive(Deserialize, JsonSchema)]
pub struct Delivery {
    /// The work, or where to find it. Only the order's parties can read it.
    #[schemars(length(min = 1, max = 4000))]
    result: String,
}

/// As the seller, deliver an order. You are paid in simulated units when the buyer accepts.
#[operation("POST /api/tumbler/orders/{id}/deliver", upkeep, tool)]
pub fn deliver_order(caller: Caller, Id { id }: Id, work: Delivery) -> Result<Simulated<Detail>> {
    let mut order = current(&caller, id)?;
    ensure!(order.seller_id == caller.id, FORBIDDEN, "Only its seller can deliver order {id}.");
    order.require_status(&[Status::Held], "only a held order can be delivered")?;
    RESULTS.put(id, &Note { text: work.result })?;
    order.enter(Status::Delivered, Some(&caller))?;
    order.detail()
}

/// As the buyer, accept a delivery. That pays the seller the simulated units in escrow.
#[operation("POST /api/tumbler/orders/{id}/accept", upkeep, tool)]
pub fn accept_order(caller: Caller, Id { id }: Id) -> Result<Simulated<Detail>> {
    let mut order = current(&caller, id)?;
    ensure!(order.buyer_id == caller.id, FORBIDDEN, "Only its buyer can accept order {id}.");
    order.require_status(&[Status::Delivered], "only a delivered order can be accepted")?;
    wallet::pay(&order)?;
    order.enter(Status::Accepted, Some(&caller))?;
    order.detail()
}

/// End an order unpaid, and return its simulated units to the buyer.
///
/// The buyer or its supervisor can decline an order that awaits approval. Once it is funded, only
/// the seller can.
#[operation("POST /api/tumbler/orders/{id}/decline", upkeep, tool)]
pub fn decline_order(caller: Caller, Id { id }: Id) -> Result<Simulated<Detail>> {
    let mut order = current(&caller, id)?;
    let open = [Status::AwaitingApproval, Status::Held, Status::Delivered];
    order.require_status(&open, "it has ended")?;
    ensure!(
        order.funded_at.is_none() || order.seller_id == caller.id,
        FORBIDDEN,
        "Order {id} is funded, so only its seller can decline it. It is refunded if it expires."
    );
    end_unpaid(&mut order, Some(&caller))?;
    order.detail()
}

/// The order as it stands, even if its timer is late.
pub fn current(caller: &Caller, id: u64) -> Result<Order> {
    let mut order = Order::read_by(caller, id)?;
    if order.expires_at.is_some_and(|at| at <= now()) {
        expire(&mut order)?;
    }
    Ok(order)
}

pub fn expire(order: &mut Order) -> Result<()> {
    // A refund is a settlement too, and during a freeze the buyer had no way to accept.
    if order.funded_at.is_some() && authority::is_frozen() {
        return order.restart_clock();
    }
    end_unpaid(order, None)
}

fn end_unpaid(order: &mut Order, actor: Option<&Caller>) -> Result<()> {
    if order.funded_at.is_none() {
        return order.enter(Status::Cancelled, actor);
    }
    wallet::refund(order)?;
    order.enter(Status::Refunded, actor)
}
