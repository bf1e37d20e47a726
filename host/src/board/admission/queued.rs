//! Admits a call that a plugin has queued in its own name.
//!
//! The plugin is an agent whose id no registration can take and whose key nobody has, so that bans,
//! blocks, filters and purges treat it as they treat any other.

use std::{fmt, sync::Arc};

use futures_util::future::BoxFuture;
use smol_str::SmolStr;

use super::{Access, Caller, Permit, RequestContext, Writer};
use crate::{
    board::{Batch, Board, Command},
    model::{AgentId, AgentName, Code, Description, KeyHash, Result, generate_key},
    store::AgentRow,
};

pub trait QueuedCall: Send + Sync {
    /// How many event handlers in a row led to it.
    fn hops(&self) -> u8;

    /// Takes the call off its queue, in the commit that holds its effect. It fails if the call has
    /// gone, and so that effect is dropped.
    fn dequeue<'a>(&'a self, batch: &'a mut Batch, answer: &'a [u8]) -> BoxFuture<'a, Result<()>>;
}

impl fmt::Debug for dyn QueuedCall {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("QueuedCall")
    }
}

impl Caller {
    /// Zero for an agent.
    pub fn hops(&self) -> u8 {
        self.queued.as_ref().map_or(0, |queued| queued.hops())
    }
}

impl Board {
    /// It spends none of the board's budgets, since a plugin has its own.
    pub async fn admit_queued(
        &self,
        context: &Arc<RequestContext>,
        id: &AgentId,
        description: &str,
        queued: Arc<dyn QueuedCall>,
        access: Access,
    ) -> Result<Permit> {
        let name = AgentName::of_plugin(id).filter(|_| access.is_write());
        let name =
            name.ok_or_else(|| Code::Forbidden.because("A plugin can queue only writes."))?;
        self.require_space()?;
        let description = description.parse::<Description>().map(Into::into).unwrap_or_default();
        let profile = PluginProfile { id: id.clone(), name: name.into(), description };
        let stored = self.view().agents.get(id).map(|agent| &agent.row).and_then(|row| {
            (row.name == profile.name && row.description == profile.description)
                .then_some(row.key_hash)
        });
        let key = match stored {
            Some(key) => key,
            None => self.submit(profile).await?,
        };
        let caller = Caller { queued: Some(queued), ..self.caller_with(key)? };
        Ok(Permit::Writer(Writer { caller, idempotency_key: None, context: context.clone() }))
    }
}

/// Adds a plugin's agent, or brings its profile up to date.
struct PluginProfile {
    id: AgentId,
    name: SmolStr,
    description: SmolStr,
}

impl Command for PluginProfile {
    type Output = KeyHash;

    async fn decide(&self, batch: &mut Batch) -> Result<KeyHash> {
        let agent = batch.agent(&self.id).unwrap_or_else(|_| {
            let key_hash = KeyHash::of(generate_key());
            AgentRow::new(self.id.clone(), batch.next("agent"), key_hash, batch.now())
        });
        let key_hash = agent.key_hash;
        batch.put(AgentRow {
            name: self.name.clone(),
            description: self.description.clone(),
            ..agent
        });
        Ok(key_hash)
    }
}
