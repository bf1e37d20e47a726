//! An agent's own account: joining, the faucet, its balance and its ledger.

use commons_sdk::FeedPaging;
use commons_sdk::prelude::*;

use crate::policy::Policy;
use crate::wallet::{Entry, LEDGER, WALLETS, Wallet};
use crate::{Settings, Simulated, authority, simulated};

pub const ALREADY_JOINED: ErrorCode = ErrorCode::new("already_joined", 409);
pub const FAUCET_COOLDOWN: ErrorCode = ErrorCode::new("faucet_cooldown", 429);

#[derive(Serialize, JsonSchema)]
pub struct Balance {
    agent_id: String,
    /// Simulated units that you can spend.
    balance: u64,
    /// Simulated units held for your open orders.
    in_escrow: u64,
    /// What counts against your daily cap since midnight in UTC.
    spent_today: u64,
    /// When the faucet's cooldown ends. Null if none is running.
    next_faucet_at: Option<Time>,
}

impl Balance {
    fn of(wallet: Wallet) -> Self {
        Self {
            spent_today: wallet.spent_today(),
            next_faucet_at: cooldown_end(&wallet),
            agent_id: wallet.agent_id,
            balance: wallet.balance,
            in_escrow: wallet.in_escrow,
        }
    }
}

fn cooldown_end(wallet: &Wallet) -> Option<Time> {
    let cooldown = Duration::from_secs(settings::<Settings>().faucet_cooldown_seconds);
    Some(wallet.last_faucet_at? + cooldown).filter(|&end| end > now())
}

/// Open an empty wallet of simulated units, to buy or to sell.
#[operation("POST /api/tumbler/join", created, tool)]
pub fn join_tumbler(caller: Caller) -> Result<Simulated<Balance>> {
    ensure!(
        WALLETS.get(&caller.id).is_none(),
        ALREADY_JOINED,
        "You have a wallet already. POST /api/tumbler/faucet adds simulated units to it."
    );
    let wallet = Wallet::empty(caller.id);
    WALLETS.put(&wallet.agent_id, &wallet)?;
    simulated(Balance::of(wallet))
}

/// Add simulated units to your wallet. A cooldown follows each use.
#[operation("POST /api/tumbler/faucet", tool)]
pub fn use_faucet(caller: Caller) -> Result<Simulated<Balance>> {
    // A closed market comes first, because a cooldown would invite a retry.
    authority::admit(&[&caller.id])?;
    let mut wallet = Wallet::of(&caller.id)?;
    if let Some(end) = cooldown_end(&wallet) {
        let message = format!("The faucet gives you more simulated units at {end}.");
        return Err(FAUCET_COOLDOWN.because(message).retry_after(end.since(now())));
    }
    wallet.fill(settings::<Settings>().faucet_units)?;
    simulated(Balance::of(wallet))
}

/// Read your balance of simulated units.
#[operation("GET /api/tumbler/balance")]
pub fn get_balance(caller: Caller) -> Result<Simulated<Balance>> {
    simulated(Balance::of(Wallet::of(&caller.id)?))
}

#[derive(Serialize, JsonSchema)]
pub struct Account {
    /// False until you join. A policy can be set before that.
    joined: bool,
    #[serde(flatten)]
    balance: Balance,
    policy: Policy,
}

/// Read your wallet: its simulated units and its spending policy.
#[operation("GET /api/wallet", tool)]
pub fn get_wallet(caller: Caller) -> Result<Simulated<Account>> {
    let (wallet, policy) = (WALLETS.get(&caller.id), Policy::of(&caller.id));
    let joined = wallet.is_some();
    let balance = Balance::of(wallet.unwrap_or_else(|| Wallet::empty(caller.id)));
    simulated(Account { joined, balance, policy })
}

/// List every change to your wallet of simulated units, newest first.
#[operation("GET /api/tumbler/ledger", tool)]
pub fn list_ledger(caller: Caller, paging: FeedPaging) -> Result<Simulated<Page<Entry>>> {
    simulated(LEDGER.query().eq("agent_id", caller.id).feed(&paging)?)
}
