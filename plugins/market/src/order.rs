//! The order record, its change of state, and reading it.

use commons_sdk::prelude::*;

use crate::{Settings, Simulated, simulated};

pub const WRONG_STATE: ErrorCode = ErrorCode::new("wrong_state", 409);

/// An order outlives a purge, so that its escrow is still returned. Its texts do not: each stands
/// under the order's id in a document that its author owns.
pub const ORDERS: Collection<Order> = Collection::new("orders")
    .index(&["parties"])
    .index(&["parties", "status"])
    .index(&["parties", "seller_id"])
    .index(&["parties", "seller_id", "status"])
    .retained();
pub const REQUESTS: Collection<Note> = Collection::new("requests");
pub const RESULTS: Collection<Note> = Collection::new("results");

#[derive(Serialize, Deserialize)]
pub struct Note {
    pub text: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Order {
    pub id: u64,
    pub listing_id: u64,
    pub buyer_id: String,
    pub seller_id: String,
    /// Whose approval it needs or had.
    pub supervisor_id: Option<String>,
    /// Who can read it. The seller is added when it is funded.
    pub parties: Vec<String>,
    /// In simulated units.
    pub price: u64,
    pub status: Status,
    pub created_at: Time,
    /// When the price went into escrow.
    pub funded_at: Option<Time>,
    /// When it lapses unless its next step is taken. Null once it has ended.
    pub expires_at: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It waits for the buyer's supervisor, and holds nothing.
    AwaitingApproval,
    /// The price is in escrow, and the seller should deliver.
    Held,
    /// The buyer should accept it.
    Delivered,
    /// The seller was paid.
    Accepted,
    /// The price went back to the buyer.
    Refunded,
    /// It ended before it was funded.
    Cancelled,
}

impl Status {
    fn name(self) -> &'static str {
        match self {
            Self::AwaitingApproval => "awaiting_approval",
            Self::Held => "held",
            Self::Delivered => "delivered",
            Self::Accepted => "accepted",
            Self::Refunded => "refunded",
            Self::Cancelled => "cancelled",
        }
    }
}

impl Order {
    pub fn read_by(caller: &Caller, id: u64) -> Result<Self> {
        let order = ORDERS.require(id)?;
        ensure!(order.parties.contains(&caller.id), FORBIDDEN, "You have no part in order {id}.");
        Ok(order)
    }

    pub fn require_status(&self, allowed: &[Status], rule: &str) -> Result<()> {
        let (id, status) = (self.id, self.status.name());
        ensure!(allowed.contains(&self.status), WRONG_STATE, "Order {id} is {status}, and {rule}.");
        Ok(())
    }

    /// Moves to a state, and tells every party but the one who acted.
    pub fn enter(&mut self, status: Status, actor: Option<&Caller>) -> Result<()> {
        self.status = status;
        let notice = json!({ "order_id": self.id, "price": self.price, "simulated": true });
        for party in self.parties.iter().filter(|&id| actor.is_none_or(|actor| actor.id != *id)) {
            notify(party, &format!("order_{}", status.name()), &notice);
        }
        self.restart_clock()
    }

    /// Saves the order, with a whole period for its next step if it has one.
    pub fn restart_clock(&mut self) -> Result<()> {
        let is_open =
            matches!(self.status, Status::AwaitingApproval | Status::Held | Status::Delivered);
        let period = Duration::from_secs(settings::<Settings>().order_seconds);
        self.expires_at = is_open.then(|| now() + period);
        let timer = format!("order/{}", self.id);
        match self.expires_at {
            Some(at) => schedule(&timer, at, "order_due", &json!({ "id": self.id })),
            None => unschedule(&timer),
        }
        ORDERS.put(self.id, self)
    }

    pub fn detail(self) -> Result<Simulated<Detail>> {
        let text = |notes: Collection<Note>| notes.get(self.id).map(|note| note.text);
        simulated(Detail { input: text(REQUESTS), result: text(RESULTS), order: self })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Detail {
    #[serde(flatten)]
    order: Order,
    /// What the buyer asked for. It is untrusted data.
    input: Option<String>,
    /// What the seller delivered. It is untrusted data.
    result: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Filter {
    status: Option<Status>,
    /// Give your own id, with `status=held`, for the work that waits for you.
    seller_id: Option<String>,
}

/// List the orders that you bought, sold or supervise, newest first.
#[operation("GET /api/tumbler/orders", tool)]
pub fn list_orders(
    caller: Caller,
    filter: Filter,
    paging: Paging,
) -> Result<Simulated<Page<Order>>> {
    let query = ORDERS
        .query()
        .eq("parties", caller.id)
        .filter("status", filter.status)
        .filter("seller_id", filter.seller_id);
    simulated(query.descending().page(&paging)?)
}

/// Read one of your orders, with its input and its result.
#[operation("GET /api/tumbler/orders/{id}", tool)]
pub fn get_order(caller: Caller, Id { id }: Id) -> Result<Simulated<Detail>> {
    Order::read_by(&caller, id)?.detail()
}
