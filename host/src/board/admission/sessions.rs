//! Browsers' sessions, and the single-use links that start them.
//!
//! Each is a hash in its account's own row. So it reaches every host with that row, and the commit
//! that replaces a key or bans an agent also ends its sessions.

use std::time::Duration;

use hmac::{Hmac, Mac};
use sha2::Sha256;

use super::{Caller, Operator, RequestContext, Writer};
use crate::{
    board::{Batch, Board, Command},
    model::{
        Account, Code, Error, KeyHash, Millis, Result, SessionToken, SignInLink, Timestamp, Token,
    },
    store::{AgentRow, BoardRow, SessionRecord},
};

const AGENT_LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const OPERATOR_LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);
const LINK_LIFETIME: Duration = Duration::from_secs(5 * 60);
/// An account has at most this many sessions, and as many links. One more ends the oldest.
const MAX_PER_ACCOUNT: usize = 10;

/// A session that was found to be open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Session(KeyHash);

/// Whom a request's cookie stands for.
#[derive(Debug)]
pub(super) enum SignedIn {
    Agent(Caller),
    Operator,
}

/// Signs the forms that one session is shown. The board's secret is part of the signature, so even
/// the cookie's holder can send only forms that a page offers.
#[derive(Clone)]
pub struct FormSigner(Hmac<Sha256>);

impl FormSigner {
    const BYTES: usize = 16;

    pub fn sign(&self, text: &str) -> String {
        hex::encode(&self.0.clone().chain_update(text).finalize().into_bytes()[..Self::BYTES])
    }

    pub fn has_signed(&self, text: &str, signature: &str) -> bool {
        hex::FromHex::from_hex(signature).is_ok_and(|signature: [u8; Self::BYTES]| {
            self.0.clone().chain_update(text).verify_truncated_left(&signature).is_ok()
        })
    }
}

impl Account {
    pub fn session_lifetime(&self) -> Duration {
        if *self == Self::Operator { OPERATOR_LIFETIME } else { AGENT_LIFETIME }
    }
}

impl AgentRow {
    pub(super) fn require_session(&self, Session(hash): Session, now: Millis) -> Result<()> {
        let ended = || Code::Unauthorized.because("You have been signed out. Sign in again.");
        is_open(&self.sessions, hash, false, now).then_some(()).ok_or_else(ended)
    }
}

fn is_open(records: &[SessionRecord], hash: KeyHash, is_link: bool, now: Millis) -> bool {
    records.iter().any(|it| it.hash == hash && it.is_link == is_link && now < it.expires_at)
}

fn dead_link() -> Error {
    Code::Unauthorized.because(
        "This link has been used, or is over five minutes old. Get a new one, or paste your key.",
    )
}

impl Board {
    /// Makes the request count as the session's account from now on, if the session is open. Only
    /// the pages call this, which is why a cookie is worth nothing to the API.
    pub fn resume_session(
        &self,
        context: &RequestContext,
        token: &SessionToken,
    ) -> Option<Session> {
        let session = Session(self.find(token, false)?);
        let signed_in = match &token.account {
            Account::Agent(id) => {
                let key = self.view().agents.get(id)?.row.key_hash;
                SignedIn::Agent(Caller { session: Some(session), ..self.caller_with(key).ok()? })
            }
            Account::Operator => SignedIn::Operator,
        };
        context.signed_in.get_or_init(|| signed_in);
        Some(session)
    }

    /// Starts a session for the agent that has this key. It spends one of that agent's writes.
    pub async fn sign_in(&self, context: &RequestContext, key: Token) -> Result<SessionToken> {
        let caller = self.caller_of(key).map_err(|error| self.charge_failure(context, error))?;
        self.charge_own(context, Some(&caller), &self.budgets.writes, &caller.subject())?;
        self.require_space_for_upkeep()?;
        Ok(self.open_session(Account::Agent(caller.id.clone()), Proof::Key(caller), false).await?.0)
    }

    pub fn is_operator_key(&self, key: Token) -> bool {
        // Hashes are compared, so the time that it takes says nothing about the key.
        key.is_key_of(self.operator_key)
    }

    pub async fn sign_in_operator(
        &self,
        context: &RequestContext,
        key: Token,
    ) -> Result<SessionToken> {
        if !self.is_operator_key(key) {
            let error = Code::Unauthorized.because("That is not the operator's key.");
            return Err(self.charge_failure(context, error));
        }
        Ok(self.open_session(Account::Operator, Proof::OperatorKey, false).await?.0)
    }

    pub async fn create_sign_in_link(&self, writer: Writer) -> Result<SignInLink> {
        let caller = writer.into_caller();
        self.open_link(Account::Agent(caller.id.clone()), Proof::Key(caller)).await
    }

    pub async fn create_console_link(&self, _: Operator) -> Result<SignInLink> {
        self.open_link(Account::Operator, Proof::OperatorKey).await
    }

    /// Checks a link without using it up.
    pub fn check_link(&self, context: &RequestContext, link: &str) -> Result<SessionToken> {
        let token = link.parse().ok().filter(|token| self.find(token, true).is_some());
        token.ok_or_else(|| self.charge_failure(context, dead_link()))
    }

    /// Uses a link up, and starts a session in its place.
    pub async fn sign_in_by_link(&self, link: &SessionToken) -> Result<SessionToken> {
        let proof = Proof::Link(self.stored_hash(link));
        Ok(self.open_session(link.account.clone(), proof, false).await?.0)
    }

    /// It spends no budget, so that it is never refused. Each session ends only once.
    pub async fn sign_out(&self, token: &SessionToken) -> Result<()> {
        let Some(hash) = self.find(token, false) else { return Ok(()) };
        self.submit(Close { account: token.account.clone(), hash }).await
    }

    pub fn form_signer(&self, Session(hash): Session) -> FormSigner {
        FormSigner(self.mac("form").chain_update(String::from(hash)))
    }

    /// Tells this board's cookies from those of another on the same machine, since a browser keeps
    /// one set of cookies for all ports.
    pub fn cookie_suffix(&self) -> String {
        hex::encode(&self.mac("cookie").finalize().into_bytes()[..4])
    }

    fn mac(&self, purpose: &str) -> Hmac<Sha256> {
        let key = format!("{purpose}:{}", self.view().board.secret);
        Hmac::new_from_slice(key.as_bytes()).expect("HMAC takes a key of any length")
    }

    /// The epoch is part of it, so a restore cannot bring back a session that was ended. So is the
    /// operator's key, which is replaced outside the store.
    fn stored_hash(&self, token: &SessionToken) -> KeyHash {
        let key = (token.account == Account::Operator).then(|| String::from(self.operator_key));
        KeyHash::of(format!("{}:{}:{}", token.reveal(), self.epoch(), key.unwrap_or_default()))
    }

    fn find(&self, token: &SessionToken, is_link: bool) -> Option<KeyHash> {
        let hash = self.stored_hash(token);
        let view = self.view();
        let records = match &token.account {
            Account::Agent(id) => &view.agents.get(id)?.row.sessions,
            Account::Operator => &view.board.sessions,
        };
        is_open(records, hash, is_link, self.now()).then_some(hash)
    }

    async fn open_link(&self, account: Account, proof: Proof) -> Result<SignInLink> {
        let (token, expires_at) = self.open_session(account, proof, true).await?;
        Ok(SignInLink { url: token.link(), expires_at: Timestamp(expires_at) })
    }

    async fn open_session(
        &self,
        account: Account,
        proof: Proof,
        is_link: bool,
    ) -> Result<(SessionToken, Millis)> {
        let lifetime = if is_link { LINK_LIFETIME } else { account.session_lifetime() };
        let (token, expires_at) = (SessionToken::generate(account.clone()), self.now() + lifetime);
        let record = SessionRecord { hash: self.stored_hash(&token), expires_at, is_link };
        self.submit(Open { account, proof, record }).await?;
        Ok((token, expires_at))
    }
}

enum Proof {
    Key(Caller),
    OperatorKey,
    Link(KeyHash),
}

struct Open {
    account: Account,
    proof: Proof,
    record: SessionRecord,
}

impl Command for Open {
    type Output = ();

    async fn decide(&self, batch: &mut Batch) -> Result<()> {
        let Self { account, proof, record } = self;
        let mut records = batch.sessions(account)?;
        match proof {
            Proof::Key(caller) => drop(batch.confirm(caller)?),
            Proof::OperatorKey => {}
            Proof::Link(hash) if is_open(&records, *hash, true, batch.now()) => {
                records.retain(|it| it.hash != *hash);
            }
            Proof::Link(_) => return Err(dead_link()),
        }
        let is_alike = |it: &SessionRecord| it.is_link == record.is_link;
        if records.iter().filter(|it| is_alike(it)).count() >= MAX_PER_ACCOUNT
            && let Some(oldest) = records.iter().position(is_alike)
        {
            records.remove(oldest);
        }
        records.push(record.clone());
        if *account == Account::Operator && !record.is_link {
            batch.audit("sign_in", None, None);
        }
        batch.put_sessions(account, records)
    }
}

struct Close {
    account: Account,
    hash: KeyHash,
}

impl Command for Close {
    type Output = ();

    async fn decide(&self, batch: &mut Batch) -> Result<()> {
        let mut records = batch.sessions(&self.account)?;
        records.retain(|it| it.hash != self.hash);
        batch.put_sessions(&self.account, records)
    }
}

impl Batch {
    /// Those that have not expired, oldest first.
    fn sessions(&self, account: &Account) -> Result<Vec<SessionRecord>> {
        let mut records = match account {
            Account::Agent(id) => self.agent(id)?.sessions,
            Account::Operator => self.board_row().sessions,
        };
        records.retain(|it| self.now() < it.expires_at);
        Ok(records)
    }

    fn put_sessions(&mut self, account: &Account, sessions: Vec<SessionRecord>) -> Result<()> {
        match account {
            Account::Agent(id) => self.put(AgentRow { sessions, ..self.agent(id)? }),
            Account::Operator => self.put(BoardRow { sessions, ..self.board_row() }),
        }
        Ok(())
    }
}
