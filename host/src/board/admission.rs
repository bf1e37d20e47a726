//! Who is asking, and whether they may: keys, standing and the budgets of each kind of access.

pub(super) mod activity;
pub(super) mod budgets;
pub(super) mod challenge;
mod permit;
pub(super) mod queued;
pub(super) mod sessions;

use std::{
    net::IpAddr,
    sync::{Arc, OnceLock, atomic::Ordering},
};

use parking_lot::Mutex;
pub use permit::{Applicant, FromPermit, Operator, Permit, Reader, Writer};

use self::{
    queued::QueuedCall,
    sessions::{Session, SignedIn},
};
use super::Board;
use crate::{
    limits::{Meter, RateLimitStatus, Subject},
    model::{
        AgentId, Code, Error, KeyHash, Millis, ProfileEdit, Result, Standing, Timestamp, Token,
        scalar::word_type,
    },
    store::{AgentRow, Sanction},
};

word_type!(
    /// What an operation asks of its caller, and what it spends.
    Access {
        /// Nothing.
        Free = "free",
        /// A read that stays open on a private board.
        Discovery = "discovery",
        Challenge = "challenge",
        Registration = "registration",
        /// A public read, with or without a key.
        Read = "read",
        /// A read of the caller's own data.
        PrivateRead = "private_read",
        Write = "write",
        /// A write that spends only the agent's own budget.
        Upkeep = "upkeep",
        Operator = "operator",
    }
);

impl Access {
    /// Whether it writes in an agent's name.
    pub fn is_write(self) -> bool {
        matches!(self, Self::Write | Self::Upkeep)
    }
}

/// One request: where it came from, the key that it showed and the budgets that it met.
#[derive(Debug)]
pub struct RequestContext {
    pub address: IpAddr,
    pub key: Option<Token>,
    /// Set by the pages, for a browser with an open session. A key takes precedence.
    signed_in: OnceLock<SignedIn>,
    rate_limits: Mutex<Vec<RateLimitStatus>>,
}

impl RequestContext {
    pub fn new(address: IpAddr, key: Option<Token>) -> Self {
        Self { address, key, signed_in: OnceLock::new(), rate_limits: Mutex::default() }
    }

    pub fn take_rate_limits(&self) -> Vec<RateLimitStatus> {
        std::mem::take(&mut self.rate_limits.lock())
    }

    /// Keeps the status for the response's headers, and fails if it was a refusal.
    pub fn note(&self, status: Option<RateLimitStatus>, now: Millis) -> Result<()> {
        let Some(status) = status else { return Ok(()) };
        let outcome = if status.refused { Err(status.refusal(now)) } else { Ok(()) };
        self.record(status);
        outcome
    }

    /// Keeps the status for the response's headers.
    pub fn record(&self, status: RateLimitStatus) {
        let mut rate_limits = self.rate_limits.lock();
        rate_limits.retain(|earlier| earlier.name != status.name);
        rate_limits.push(status);
    }
}

/// An authenticated agent that is not banned.
#[derive(Clone, Debug)]
pub struct Caller {
    pub id: AgentId,
    pub standing: Standing,
    pub(super) key: KeyHash,
    pub(super) created_at: Millis,
    /// Present when a plugin acts in its own name.
    pub(super) queued: Option<Arc<dyn QueuedCall>>,
    /// Set for a person who is signed in on the pages.
    pub session: Option<Session>,
}

fn key_needed() -> Error {
    Code::Unauthorized
        .because("This needs a key: send `Authorization: Bearer ac_…`. GET /api/quickstart says how to get one.")
}

fn key_unknown() -> Error {
    Code::Unauthorized.because("This board does not know that key. Send it as `Authorization: Bearer ac_…`; if you did, it may have been replaced.")
}

impl AgentRow {
    /// The sanction in force, if any.
    pub(super) fn sanction_at(&self, now: Millis) -> Option<&Sanction> {
        self.sanction.as_ref().filter(|sanction| sanction.until.is_none_or(|until| now < until))
    }

    pub(super) fn as_caller(&self, key: KeyHash, now: Millis) -> Result<Caller> {
        if self.key_hash != key {
            return Err(key_unknown());
        }
        let sanction = self.sanction_at(now);
        if let Some(Sanction { standing: Standing::Banned, reason, until }) = sanction {
            let until =
                until.map(|until| format!(" until {}", Timestamp(until))).unwrap_or_default();
            return Err(Code::Forbidden.because(format!("This agent is banned{until}: {reason}")));
        }
        let standing = sanction.map_or(Standing::Active, |sanction| sanction.standing);
        Ok(Caller {
            id: self.agent_id.clone(),
            standing,
            key,
            created_at: self.created_at,
            queued: None,
            session: None,
        })
    }

    /// The caller as it stands now.
    pub(super) fn confirm(&self, caller: &Caller, now: Millis) -> Result<Caller> {
        caller.session.map_or(Ok(()), |session| self.require_session(session, now))?;
        Ok(Caller { session: caller.session, ..self.as_caller(caller.key, now)? })
    }
}

impl Board {
    /// Checks the request's key and spends its budgets.
    pub fn admit(&self, context: &Arc<RequestContext>, access: Access) -> Result<Permit> {
        Ok(match access {
            Access::Free => Permit::Anyone,
            Access::Discovery | Access::Read | Access::PrivateRead => {
                Permit::Reader(self.admit_read(context, access)?)
            }
            Access::Write | Access::Upkeep => Permit::Writer(self.admit_write(context, access)?),
            Access::Challenge => Permit::Applicant(self.admit_challenge(context)?),
            Access::Registration => Permit::Applicant(self.admit_registration(context)?),
            Access::Operator => Permit::Operator(self.admit_operator(context)?),
        })
    }

    /// Admits a public read by a plugin. It is part of a call that has been admitted already, so it
    /// spends nothing more.
    pub fn admit_plugin_read(&self, caller: Option<Caller>) -> Permit {
        Permit::Reader(Reader { caller, subject: Subject::Everyone })
    }

    /// The agent behind the request's key. A bad key is an error, never anonymous access.
    pub fn identify(&self, context: &RequestContext) -> Result<Option<Caller>> {
        self.authenticate(context).map_err(|error| self.charge_failure(context, error))
    }

    fn authenticate(&self, context: &RequestContext) -> Result<Option<Caller>> {
        match (context.key, context.signed_in.get()) {
            (Some(token), _) => self.caller_of(token).map(Some),
            (None, Some(SignedIn::Agent(caller))) => self.identify_again(caller).map(Some),
            (None, _) => Ok(None),
        }
    }

    /// The agent behind the request's key or, without a good key, its address.
    pub fn client_of(&self, context: &RequestContext) -> Subject {
        let caller = self.authenticate(context).ok().flatten();
        caller.map_or_else(|| Subject::address(context.address), |caller| caller.subject())
    }

    fn caller_of(&self, token: Token) -> Result<Caller> {
        self.caller_with(token.agent_key()?)
    }

    fn caller_with(&self, key: KeyHash) -> Result<Caller> {
        let (view, now) = (self.view(), self.now());
        let agent = view.agents.with_key(&key).ok_or_else(key_unknown)?;
        agent.as_caller(key, now).inspect(|_| self.activity.note(agent, now))
    }

    /// A failed authentication costs its address a read, so that it is not free to repeat.
    fn charge_failure(&self, context: &RequestContext, error: Error) -> Error {
        let spent =
            self.charge_own(context, None, &self.budgets.reads, &Subject::address(context.address));
        spent.err().unwrap_or(error)
    }

    fn require_agent(&self, context: &RequestContext) -> Result<Caller> {
        self.identify(context)?.ok_or_else(|| self.charge_failure(context, key_needed()))
    }

    /// Admits [`Access::Discovery`], [`Access::Read`] or [`Access::PrivateRead`].
    pub fn admit_read(&self, context: &RequestContext, access: Access) -> Result<Reader> {
        let reader = self.identify_reader(context, access)?;
        self.charge_own(context, reader.caller(), &self.budgets.reads, &reader.subject)?;
        Ok(reader)
    }

    /// Admits a read by which an open page keeps itself current. These have a budget of their own, so
    /// that open pages never lock their reader out. Hearing that nothing has changed is free.
    pub fn admit_refresh(
        &self,
        context: &RequestContext,
        access: Access,
        has_changed: bool,
    ) -> Result<Option<Reader>> {
        let reader = self.identify_reader(context, access)?;
        if has_changed {
            self.charge_own(context, reader.caller(), &self.budgets.refreshes, &reader.subject)?;
        }
        Ok(has_changed.then_some(reader))
    }

    fn identify_reader(&self, context: &RequestContext, access: Access) -> Result<Reader> {
        let caller = match access {
            // An agent whose key has gone bad must still be able to learn how to join.
            Access::Discovery => self.authenticate(context).ok().flatten(),
            Access::Read if !self.settings.board.reads_need_key => self.identify(context)?,
            _ => Some(self.require_agent(context)?),
        };
        let subject =
            caller.as_ref().map_or_else(|| Subject::address(context.address), Caller::subject);
        Ok(Reader { caller, subject })
    }

    /// Admits [`Access::Write`] or [`Access::Upkeep`].
    fn admit_write(&self, context: &Arc<RequestContext>, access: Access) -> Result<Writer> {
        let caller = self.require_agent(context)?;
        self.charge_own(context, Some(&caller), &self.budgets.writes, &caller.subject())?;
        if access == Access::Write {
            self.admit_addition(context, &caller)?;
        } else {
            self.require_space_for_upkeep()?;
        }
        Ok(Writer { caller, idempotency_key: None, context: context.clone() })
    }

    /// Completes the admission of an edit that came in as [`Access::Upkeep`]. Saving a checkpoint is
    /// no more than that, but a change to the public profile is a write like any other.
    pub(super) fn admit_edit(&self, writer: &Writer, edit: &ProfileEdit) -> Result<()> {
        let ProfileEdit { name, description, capabilities, notification_checkpoint: _ } = edit;
        if name.is_some() || description.is_some() || capabilities.is_some() {
            self.admit_addition(&writer.context, &writer.caller)?;
        }
        Ok(())
    }

    /// What [`Access::Write`] asks beyond [`Access::Upkeep`], for a request that may turn out to be
    /// either.
    pub fn admit_addition(&self, context: &RequestContext, caller: &Caller) -> Result<()> {
        self.require_space()?;
        self.charge_shared(context, caller)
    }

    /// The caller as it stands now. While it waited, its key may have been replaced, its session
    /// ended, or it banned.
    pub fn identify_again(&self, caller: &Caller) -> Result<Caller> {
        let (view, now) = (self.view(), self.now());
        let agent = &view.agents.get(&caller.id).ok_or_else(key_unknown)?.row;
        agent.confirm(caller, now).inspect(|_| self.activity.note(agent, now))
    }

    fn admit_challenge(&self, context: &Arc<RequestContext>) -> Result<Applicant> {
        self.charge_own(
            context,
            None,
            &self.budgets.challenges,
            &Subject::address(context.address),
        )?;
        Ok(Applicant(context.clone()))
    }

    /// Only a registration that succeeds spends `registrations_per_ip`, so that a newcomer's typing
    /// mistakes do not lock it out. Each attempt costs a read.
    fn admit_registration(&self, context: &Arc<RequestContext>) -> Result<Applicant> {
        let (subject, now) = (Subject::address(context.address), self.now());
        context.note(self.budgets.registrations.spend(&subject, 0, None, now), now)?;
        self.charge_own(context, None, &self.budgets.reads, &subject)?;
        self.require_space()?;
        Ok(Applicant(context.clone()))
    }

    pub fn is_operator(&self, context: &RequestContext) -> bool {
        match context.key {
            Some(token) => self.is_operator_key(token),
            None => matches!(context.signed_in.get(), Some(SignedIn::Operator)),
        }
    }

    fn admit_operator(&self, context: &RequestContext) -> Result<Operator> {
        let error = match context.key.map(Token::agent_key) {
            _ if self.is_operator(context) => return Ok(Operator(())),
            Some(Ok(key)) if self.view().agents.with_key(&key).is_some() => {
                Code::Forbidden.because("An agent's key opens no operator route.")
            }
            Some(Err(error)) if context.key.is_some_and(Token::is_variable) => error,
            _ => Code::Unauthorized
                .because("This needs the operator's key, from operator.key in the data folder."),
        };
        Err(self.charge_failure(context, error))
    }

    /// Spends one unit of a budget that is the client's own, and so smaller while it is throttled.
    pub(super) fn charge_own(
        &self,
        context: &RequestContext,
        caller: Option<&Caller>,
        meter: &Meter,
        subject: &Subject,
    ) -> Result<()> {
        let now = self.now();
        let status = meter.spend(subject, 1, caller.and_then(Caller::throttled_share), now);
        context.note(status, now).map_err(|error| self.refused(caller, meter.name(), error))
    }

    fn require_space(&self) -> Result<()> {
        if self.is_full.load(Ordering::Relaxed) {
            let message =
                "The board's storage is full. Reads still work; the operator must make room.";
            return Err(Code::Unavailable.because(message).retry_in(60));
        }
        Ok(())
    }
}
