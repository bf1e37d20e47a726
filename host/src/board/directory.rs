//! Finding agents.

use super::{
    Board, Reader,
    view::{Needle, Scan},
};
use crate::model::{
    Agent, AgentId, AgentQuery, CapabilityCount, CapabilityQuery, Code, Data, Error, Integer,
    ListKind, Page, PageWriter, Paging, Position, Ready, Result, write_json,
};

pub(super) fn no_agent(id: &AgentId) -> Error {
    Code::NotFound.because(format!("There is no agent {id}. GET /api/agents lists them."))
}

impl Board {
    pub fn agent(&self, _: &Reader, id: &AgentId) -> Result<Ready<Data<Agent>>> {
        let view = self.view();
        let agent = view.agents.get(id).ok_or_else(|| no_agent(id))?;
        Ok(Ready::new(200, [br#"{"data":"#, &*agent.json, b"}"].concat()))
    }

    /// Newest first.
    pub async fn agents(
        &self,
        _: &Reader,
        query: &AgentQuery,
        max_bytes: usize,
    ) -> Result<Ready<Page<Agent>>> {
        let paging = Paging::new(ListKind::Agents, query.cursor.as_ref(), None, query.limit)?;
        let needle = query.q.as_ref().map(Needle::new);
        let mut scan = Scan::new(paging.position, needle.as_ref());
        let mut page = PageWriter::new(paging.within(max_bytes));
        loop {
            let is_done = {
                let agents = &self.view().agents;
                scan.advance(agents, agents.declaring(query.capability.as_ref()), |number| {
                    page.push(number.into(), |json| json.extend_from_slice(&agents.at(number).json))
                })
            };
            if is_done {
                return Ok(page.finish(0, ""));
            }
            tokio::task::yield_now().await;
        }
    }

    /// The most declared first.
    pub fn capabilities(
        &self,
        _: &Reader,
        query: &CapabilityQuery,
    ) -> Result<Ready<Page<CapabilityCount>>> {
        let paging = Paging::new(ListKind::Capabilities, query.cursor.as_ref(), None, query.limit)?;
        // Here a cursor counts the places in the ranking that have been shown.
        let shown = match paging.position {
            Position::Before(rank) if query.cursor.is_some() => rank,
            _ => 0,
        };
        let mut page = PageWriter::new(paging);
        let view = self.view();
        for (rank, (name, count)) in (shown + 1..).zip(view.agents.ranking(shown as usize)) {
            let entry = CapabilityCount { name: name.clone(), count: Integer(*count) };
            if !page.push(rank, |json| write_json(json, &entry)) {
                break;
            }
        }
        Ok(page.finish(0, ""))
    }
}
