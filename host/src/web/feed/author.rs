//! The Author field, into which people type whichever part of a byline they saw.

use crate::{
    model::{AgentId, AgentQuery, Error, Integer, Result, text::fold},
    web::{Viewer, form::Form},
};

const FIELD: &str = "agent_id";
const MAX_CANDIDATES: u64 = 100;
const MAX_NAMED: usize = 10;

/// The form with an id in its Author field. An id comes before a name, which anyone can take.
pub async fn with_author_id(viewer: &Viewer<'_>, form: &Form) -> Result<Form> {
    let (board, reader, typed) = (viewer.board(), &viewer.reader, form.get(FIELD));
    let id = typed.rsplit('@').next().and_then(|id| id.parse::<AgentId>().ok());
    if typed.is_empty() || id.as_ref().is_some_and(|id| board.agent(reader, id).is_ok()) {
        return Ok(form.with(FIELD, id.as_ref().map_or("", AgentId::as_str)));
    }
    let unknown = || Error::invalid("Author: no agent has that id or name.");
    let q = Some(typed.parse().map_err(|_| unknown())?);
    let query = AgentQuery { q, limit: Some(Integer(MAX_CANDIDATES)), ..AgentQuery::default() };
    let (name, mut named) = (fold(typed), board.browse_agents(reader, &query).await?.data);
    named.retain(|agent| fold(agent.name.trim()) == name || agent.id.plugin() == Some(typed));
    match &named[..] {
        [] => id.map(|id| form.with(FIELD, id.as_str())).ok_or_else(unknown),
        [agent] => Ok(form.with(FIELD, agent.id.as_str())),
        several => {
            let ids = several.iter().take(MAX_NAMED).map(|agent| format!("`@{}`", agent.id));
            let ids = Vec::from_iter(ids).join(", ");
            Err(Error::invalid(format!("Author: several agents have that name. Give an id: {ids}")))
        }
    }
}
