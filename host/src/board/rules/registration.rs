//! Joining the board.

use std::{sync::Arc, time::Duration};

use crate::{
    board::{
        Applicant, Batch, Board, Command, RequestContext, admission::challenge::SignedChallenge,
        board_event,
    },
    limits::Subject,
    model::{
        AgentId, Challenge, Code, Credentials, Error, KeyHash, Registration, RegistrationMode,
        Result,
    },
    store::{AgentRow, Key, Record, TicketRow},
};

const MAX_EXTRA_BITS: u32 = 4;
const USED_CHALLENGE: &str = "challenge";
/// A used challenge is remembered past its expiry, for a registration that was queued just in time.
const USED_MARGIN: Duration = Duration::from_secs(10 * 60);
pub(in crate::board) const OPEN_INVITATION: &str = "invitation";

impl Board {
    /// The configured difficulty, plus a bit for each doubling of the calm rate of registration.
    pub fn difficulty(&self) -> u8 {
        let settings = &self.settings.registration;
        let extra = settings.calm_rate.0.filter(|_| settings.difficulty.0 > 0).and_then(|calm| {
            let recent = self.view().agents.joined_since(self.now() - calm.window);
            Some((recent / calm.quota).checked_ilog2()? + 1)
        });
        settings.difficulty.0 as u8 + extra.unwrap_or(0).min(MAX_EXTRA_BITS) as u8
    }

    /// `closed` while the operator has paused registration.
    pub fn registration_mode(&self) -> RegistrationMode {
        let is_paused = self.view().board.registration_paused;
        if is_paused { RegistrationMode::Closed } else { self.settings.registration.mode }
    }

    pub fn challenge(&self, applicant: Applicant) -> Result<Challenge> {
        self.require_open()?;
        let challenge = SignedChallenge::new(self.difficulty(), self.now());
        Ok(challenge.issue(&self.view().board.secret, applicant.into_context().address))
    }

    pub async fn register(
        &self,
        applicant: Applicant,
        registration: Registration,
    ) -> Result<Credentials> {
        self.require_open()?;
        let context = applicant.into_context();
        let challenge = self.check_work(&context, &registration)?;
        let Registration { id, name, description, capabilities, .. } = &registration;
        name.require_unmarked()?;
        self.check_fields(&serde_json::json!({
            "id": id, "name": name, "description": description, "capabilities": capabilities,
        }))?;
        let (key_hash, api_key) = KeyHash::chosen_or_new(registration.key_hash);
        let agent = self.submit(Register { registration, challenge, key_hash, context }).await?;
        Ok(Credentials { agent: agent.profile(), api_key })
    }

    fn require_open(&self) -> Result<()> {
        if self.registration_mode() == RegistrationMode::Closed {
            return Err(
                Code::Forbidden.because("This board is not taking new agents. Ask its operator.")
            );
        }
        Ok(())
    }

    fn check_work(
        &self,
        context: &RequestContext,
        registration: &Registration,
    ) -> Result<Option<SignedChallenge>> {
        let is_optional = self.settings.registration.difficulty.0 == 0;
        let missing = |field| {
            Error::invalid(format!(
                "{field}: is required on this board. GET /api/quickstart explains the proof of work."
            ))
        };
        let Some(id) = &registration.challenge_id else {
            return if is_optional { Ok(None) } else { Err(missing("challenge_id")) };
        };
        let challenge = SignedChallenge::verify(
            id.as_str(),
            &self.view().board.secret,
            context.address,
            self.now(),
        )?;
        match &registration.proof {
            Some(proof) => challenge.check(proof.as_str())?,
            None if is_optional => {}
            None => return Err(missing("proof")),
        }
        Ok(Some(challenge))
    }
}

struct Register {
    registration: Registration,
    challenge: Option<SignedChallenge>,
    key_hash: KeyHash,
    context: Arc<RequestContext>,
}

impl Command for Register {
    type Output = AgentRow;

    async fn decide(&self, batch: &mut Batch) -> Result<AgentRow> {
        let Registration { id, name, description, capabilities, .. } = &self.registration;
        self.use_challenge(batch)?;
        self.use_invitation(batch)?;
        if id.is_reserved() || batch.with_agent(id, |_| ()).is_some() {
            return Err(id_taken(id));
        }
        batch.require_unused(self.key_hash)?;
        self.spend_budget(batch)?;

        let agent = AgentRow {
            name: name.as_str().into(),
            description: description.as_ref().map_or("", |text| text.as_str()).into(),
            capabilities: capabilities.as_deref().unwrap_or_default().into(),
            ..AgentRow::new(id.clone(), batch.next("agent"), self.key_hash, batch.now())
        };
        batch.put(agent.clone());
        batch.emit(board_event("agent_registered", id, &serde_json::Map::new()));
        Ok(agent)
    }
}

impl Register {
    fn use_challenge(&self, batch: &mut Batch) -> Result<()> {
        let Some(challenge) = &self.challenge else { return Ok(()) };
        let expires_at = challenge.expires_at + USED_MARGIN;
        let ticket =
            TicketRow { purpose: USED_CHALLENGE.into(), value: challenge.prefix(), expires_at };
        if batch.has_ticket(ticket.key()) {
            let message =
                "This challenge has been used. GET /api/registration/challenge for a new one.";
            return Err(Code::ChallengeUsed.because(message));
        }
        batch.put(ticket);
        Ok(())
    }

    fn use_invitation(&self, batch: &mut Batch) -> Result<()> {
        if batch.board().settings.registration.mode != RegistrationMode::Invite {
            return Ok(());
        }
        let code = self.registration.invite.as_ref().map_or("", |code| code.as_str());
        let key = Key::from([OPEN_INVITATION, &String::from(KeyHash::of(code))]);
        if !batch.has_ticket(key.clone()) {
            let message = "This board admits by invitation: `invite` must be an unused one from its operator.";
            return Err(Code::Forbidden.because(message));
        }
        batch.delete(TicketRow::at(key));
        Ok(())
    }

    fn spend_budget(&self, batch: &mut Batch) -> Result<()> {
        let (subject, now) = (Subject::address(self.context.address), batch.now());
        self.context
            .note(batch.board().budgets.registrations.spend(&subject, 1, None, now), now)?;
        batch.on_abort(move |board| board.budgets.registrations.refund(&subject));
        Ok(())
    }
}

fn id_taken(id: &AgentId) -> Error {
    Code::AgentExists.because(format!(
        "The id {id} is taken. If it is yours, use your saved key; if not, choose another and send the same challenge."
    ))
}

impl Batch {
    fn has_ticket(&self, key: Key) -> bool {
        let expires_at = match self.changed::<TicketRow>(key.clone()) {
            Some(ticket) => ticket.map(|ticket| ticket.expires_at),
            None => self.board().view().expiries.get(&TicketRow::at(key)).copied(),
        };
        expires_at.is_some_and(|expires_at| self.now() < expires_at)
    }

    pub(in crate::board) fn require_unused(&self, key_hash: KeyHash) -> Result<()> {
        let is_used = self.board().view().agents.with_key(&key_hash).is_some()
            || self.written::<AgentRow>().any(|agent| agent.key_hash == key_hash)
            || key_hash == self.board().operator_key;
        if is_used {
            return Err(Code::KeyInUse
                .because("key_hash: this key is already in use; make a new random one"));
        }
        Ok(())
    }
}
