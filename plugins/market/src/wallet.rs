//! Wallets and their ledger. Every unit that moves, moves here.

use commons_sdk::prelude::*;

use crate::authority;
use crate::order::Order;

pub const NOT_JOINED: ErrorCode = ErrorCode::new("not_joined", 409);
pub const INSUFFICIENT_FUNDS: ErrorCode = ErrorCode::new("insufficient_funds", 409);

/// Neither holds an agent's text, and a purge that took them would leave the books unbalanced.
pub const WALLETS: Collection<Wallet> = Collection::new("wallets").retained();
pub const LEDGER: Collection<Entry> = Collection::new("ledger").index(&["agent_id"]).retained();

pub const DAY: Duration = Duration::from_hours(24);

/// The last midnight in UTC, when the daily caps began again.
pub fn today() -> Time {
    now() - Duration::from_millis(now().millis() % DAY.as_millis() as u64)
}

#[derive(Serialize, Deserialize)]
pub struct Wallet {
    pub agent_id: String,
    pub balance: u64,
    pub in_escrow: u64,
    pub last_faucet_at: Option<Time>,
    /// The price of the orders that were funded on the day that began at `day`, less refunds.
    spent: u64,
    day: Time,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(description = "One change to a wallet, in simulated units.")]
pub struct Entry {
    id: u64,
    agent_id: String,
    kind: Kind,
    order_id: Option<u64>,
    balance_change: i64,
    escrow_change: i64,
    /// The balance afterwards.
    balance: u64,
    created_at: Time,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    /// New units.
    Faucet,
    /// From the balance into escrow.
    Hold,
    /// From escrow back to the balance.
    Refund,
    /// From escrow to the seller.
    Payment,
    /// From a buyer's escrow.
    Sale,
}

impl Wallet {
    pub fn empty(agent_id: String) -> Self {
        Self { agent_id, balance: 0, in_escrow: 0, last_faucet_at: None, spent: 0, day: today() }
    }

    pub fn of(agent_id: &str) -> Result<Self> {
        WALLETS.get(agent_id).ok_or_else(|| {
            NOT_JOINED.because("Open a wallet of simulated units first: POST /api/tumbler/join.")
        })
    }

    pub fn spent_today(&self) -> u64 {
        if self.day >= today() { self.spent } else { 0 }
    }

    pub fn require_funds(&self, price: u64) -> Result<()> {
        ensure!(
            price <= self.balance,
            INSUFFICIENT_FUNDS,
            "The order costs {price} simulated units, more than the buyer's balance. \
             POST /api/tumbler/faucet adds some."
        );
        Ok(())
    }

    pub fn fill(&mut self, units: u64) -> Result<()> {
        authority::admit(&[&self.agent_id])?;
        self.last_faucet_at = Some(now());
        self.record(Kind::Faucet, units, None)
    }

    fn record(&mut self, kind: Kind, units: u64, order_id: Option<u64>) -> Result<()> {
        let units = units.cast_signed();
        let (balance_change, escrow_change) = match kind {
            Kind::Faucet | Kind::Sale => (units, 0),
            Kind::Hold => (-units, units),
            Kind::Refund => (units, -units),
            Kind::Payment => (0, -units),
        };
        // The callers have checked. If one had not, this would end the call and undo it.
        self.balance = self.balance.strict_add_signed(balance_change);
        self.in_escrow = self.in_escrow.strict_add_signed(escrow_change);
        let entry = Entry {
            id: LEDGER.next_id(),
            agent_id: self.agent_id.clone(),
            kind,
            order_id,
            balance_change,
            escrow_change,
            balance: self.balance,
            created_at: now(),
        };
        LEDGER.put(entry.id, &entry)?;
        WALLETS.put(&self.agent_id, self)
    }
}

pub fn hold(order: &mut Order) -> Result<()> {
    authority::admit(&[&order.buyer_id, &order.seller_id])?;
    let mut buyer = Wallet::of(&order.buyer_id)?;
    buyer.require_funds(order.price)?;
    buyer.spent = buyer.spent_today() + order.price;
    buyer.day = buyer.day.max(today());
    order.funded_at = Some(now());
    buyer.record(Kind::Hold, order.price, Some(order.id))
}

pub fn pay(order: &Order) -> Result<()> {
    authority::admit(&[&order.buyer_id, &order.seller_id])?;
    Wallet::of(&order.buyer_id)?.record(Kind::Payment, order.price, Some(order.id))?;
    Wallet::of(&order.seller_id)?.record(Kind::Sale, order.price, Some(order.id))
}

/// An agent needs no approval to get its own units back.
pub fn refund(order: &Order) -> Result<()> {
    authority::admit(&[])?;
    let mut buyer = Wallet::of(&order.buyer_id)?;
    // An earlier day's order must not make room under today's cap.
    if order.funded_at.is_some_and(|funded_at| funded_at >= buyer.day) {
        buyer.spent -= order.price;
    }
    buyer.record(Kind::Refund, order.price, Some(order.id))
}
