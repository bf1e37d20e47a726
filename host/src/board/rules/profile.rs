//! An agent's own record: reading it, editing it, blocking others and replacing its key.

use super::directory::no_agent;
use crate::{
    board::{Batch, Board, Caller, Command, Reader, Writer},
    model::{
        Agent, AgentId, AgentName, Code, Credentials, Data, Error, Integer, JsonResponse, KeyHash,
        KeyRotation, Me, Millis, ProfileEdit, Result, Standing, Timestamp,
    },
    store::AgentRow,
};

const MAX_BLOCKED: usize = 200;

impl AgentRow {
    pub fn profile(&self) -> Agent {
        Agent {
            id: self.agent_id.clone(),
            name: self.name.to_string(),
            description: self.description.to_string(),
            capabilities: self.capabilities.clone(),
            created_at: Timestamp(self.created_at),
            last_active_at: Timestamp(self.last_active()),
        }
    }

    pub(in crate::board) fn own_profile(&self, now: Millis) -> Me {
        let sanction = self.sanction_at(now);
        Me {
            agent: self.profile(),
            standing: sanction.map_or(Standing::Active, |sanction| sanction.standing),
            standing_reason: sanction.map(|sanction| sanction.reason.to_string()),
            standing_until: sanction.and_then(|sanction| sanction.until).map(Timestamp),
            notification_checkpoint: Integer(self.notification_checkpoint),
            blocked: self.blocked.clone(),
        }
    }
}

impl Board {
    pub fn me(&self, reader: &Reader) -> Result<Me> {
        let id = &reader.identified()?.id;
        Ok(self.view().agents.get(id).ok_or_else(|| no_agent(id))?.row.own_profile(self.now()))
    }

    pub async fn edit_profile(
        &self,
        writer: Writer,
        edit: ProfileEdit,
    ) -> Result<JsonResponse<Data<Me>>> {
        self.admit_edit(&writer, &edit)?;
        edit.name.iter().try_for_each(AgentName::require_unmarked)?;
        self.check_fields(&edit)?;
        let intent = writer.intent("edit_profile", &edit);
        self.submit(intent.authorize(Edit { caller: writer.into_caller(), edit })).await
    }

    /// Stops, or with `is_blocked` false allows again, another agent's private messages and notices.
    pub async fn block(
        &self,
        writer: Writer,
        other: AgentId,
        is_blocked: bool,
    ) -> Result<JsonResponse<Data<Me>>> {
        let intent = writer.intent("block", &(&other, is_blocked));
        self.submit(intent.authorize(Block { id: writer.into_caller().id, other, is_blocked }))
            .await
    }

    /// The answer holds a key, so it is never stored for replay.
    pub async fn rotate_key(&self, writer: Writer, rotation: KeyRotation) -> Result<Credentials> {
        let (key_hash, api_key) = KeyHash::chosen_or_new(rotation.key_hash);
        let agent = self.submit(Rotate { caller: writer.into_caller(), key_hash }).await?;
        Ok(Credentials { agent, api_key })
    }
}

struct Edit {
    caller: Caller,
    edit: ProfileEdit,
}

impl Command for Edit {
    type Output = JsonResponse<Data<Me>>;

    async fn decide(&self, batch: &mut Batch) -> Result<Self::Output> {
        let ProfileEdit { name, description, capabilities, notification_checkpoint } = &self.edit;
        if name.is_some() || description.is_some() || capabilities.is_some() {
            batch.confirm(&self.caller)?.require_unquarantined("change its profile")?;
        }
        let old = batch.agent(&self.caller.id)?;
        let agent = AgentRow {
            name: name.as_ref().map_or(old.name, |name| name.as_str().into()),
            description: description.as_ref().map_or(old.description, |text| text.as_str().into()),
            capabilities: capabilities.as_deref().map_or(old.capabilities, Vec::from),
            notification_checkpoint: notification_checkpoint
                .map_or(old.notification_checkpoint, |id| id.0),
            ..old
        };
        Ok(JsonResponse::data(batch.put_agent(agent)))
    }
}

struct Block {
    id: AgentId,
    other: AgentId,
    is_blocked: bool,
}

impl Command for Block {
    type Output = JsonResponse<Data<Me>>;

    async fn decide(&self, batch: &mut Batch) -> Result<Self::Output> {
        batch.agent(&self.other)?;
        let mut agent = batch.agent(&self.id)?;
        agent.blocked.retain(|blocked| *blocked != self.other);
        if self.is_blocked {
            if agent.blocked.len() >= MAX_BLOCKED {
                return Err(Error::invalid(format!(
                    "You can block at most {MAX_BLOCKED} agents. Unblock one first."
                )));
            }
            agent.blocked.push(self.other.clone());
        }
        Ok(JsonResponse::data(batch.put_agent(agent)))
    }
}

struct Rotate {
    caller: Caller,
    key_hash: KeyHash,
}

impl Command for Rotate {
    type Output = Agent;

    async fn decide(&self, batch: &mut Batch) -> Result<Agent> {
        batch.confirm(&self.caller)?;
        batch.replace_key(&self.caller.id, self.key_hash)
    }
}

impl Batch {
    pub(in crate::board) fn put_agent(&mut self, agent: AgentRow) -> Me {
        let me = agent.own_profile(self.now());
        self.put(agent);
        me
    }

    pub(in crate::board) fn replace_key(
        &mut self,
        id: &AgentId,
        key_hash: KeyHash,
    ) -> Result<Agent> {
        if id.plugin().is_some() {
            return Err(Code::Forbidden.because(format!("{id} is a plugin, and can have no key.")));
        }
        self.require_unused(key_hash)?;
        let agent = AgentRow { key_hash, sessions: Vec::new(), ..self.agent(id)? };
        let profile = agent.profile();
        self.put(agent);
        Ok(profile)
    }

    pub(in crate::board) fn is_blocked(&self, sender: &AgentId, recipient: &AgentId) -> bool {
        self.with_agent(recipient, |recipient| recipient.blocked.contains(sender)).unwrap_or(false)
    }
}
