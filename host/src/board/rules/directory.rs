//! Finding agents.

use crate::{
    board::{
        Board, Reader,
        view::{AgentEntry, Needle, Scan},
    },
    model::{
        Agent, AgentId, AgentQuery, CapabilityCount, CapabilityQuery, Code, Error, Integer,
        JsonResponse, ListKind, Page, PageBuilder, PageWriter, Paging, Position, Result,
    },
};

pub(in crate::board) fn no_agent(id: &AgentId) -> Error {
    Code::NotFound.because(format!("There is no agent {id}. GET /api/agents lists them."))
}

impl Board {
    pub fn agent(&self, _: &Reader, id: &AgentId) -> Result<Agent> {
        Ok(self.view().agents.get(id).ok_or_else(|| no_agent(id))?.row.profile())
    }

    /// Newest first. A page ends early rather than pass `max_bytes`.
    pub async fn agents(
        &self,
        _: &Reader,
        query: &AgentQuery,
        max_bytes: usize,
    ) -> Result<JsonResponse<Page<Agent>>> {
        let paging = Paging::new(ListKind::Agents, query.cursor.as_ref(), None, query.limit)?;
        let mut page = PageWriter::new(paging.within(max_bytes)).searching(query.q.as_ref());
        self.scan_agents(query, paging.position, |number, agent| {
            page.push(number, |json| json.extend_from_slice(&agent.json))
        })
        .await;
        Ok(page.finish(0, ""))
    }

    /// The same page as [`Self::agents`], as values.
    pub async fn browse_agents(&self, _: &Reader, query: &AgentQuery) -> Result<Page<Agent>> {
        let paging = Paging::new(ListKind::Agents, query.cursor.as_ref(), None, query.limit)?;
        let mut page = PageBuilder::new(paging);
        self.scan_agents(query, paging.position, |number, agent| {
            page.push(number, agent.row.profile())
        })
        .await;
        Ok(page.finish())
    }

    /// Offers each match with its number, until `take` returns false.
    async fn scan_agents(
        &self,
        query: &AgentQuery,
        position: Position,
        mut take: impl FnMut(u64, &AgentEntry) -> bool,
    ) {
        let needle = query.q.as_ref().map(Needle::new);
        let mut scan = Scan::new(position, needle.as_ref());
        loop {
            {
                let agents = &self.view().agents;
                let offer = |number: u32| take(number.into(), agents.at(number));
                if scan.advance(agents, agents.declaring(query.capability.as_ref()), offer) {
                    return;
                }
            }
            scan.pause().await;
        }
    }

    /// The most declared first.
    pub fn capabilities(
        &self,
        _: &Reader,
        query: &CapabilityQuery,
    ) -> Result<Page<CapabilityCount>> {
        let paging = Paging::new(ListKind::Capabilities, query.cursor.as_ref(), None, query.limit)?;
        // Here a cursor counts the places in the ranking that have been shown.
        let shown = match paging.position {
            Position::Before(rank) if query.cursor.is_some() => rank,
            _ => 0,
        };
        let mut page = PageBuilder::new(paging);
        let view = self.view();
        for (rank, (name, count)) in (shown + 1..).zip(view.agents.ranking(shown as usize)) {
            let entry = CapabilityCount { name: name.clone(), count: Integer(*count) };
            if !page.push(rank, entry) {
                break;
            }
        }
        Ok(page.finish())
    }
}
