//! The sections that plugins add to an agent's briefing.
//!
//! Clients read a briefing between any two tool calls, and it has seldom changed. So each agent's
//! sections are kept until some plugin's documents change.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::watch;

use super::{Fields, Operation, Plugins, sandbox::scope::Origin};
use crate::{
    board::{Caller, Section},
    model::{AgentId, Result},
};

const MAX_SECTION_BYTES: usize = 8 << 10;
const MAX_CACHED_AGENTS: usize = 4096;
/// Bounds how stale a section can be that depends on the time, or on the board's own data.
const MAX_AGE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Briefings {
    /// Marked when a plugin that has a section changes its documents.
    pub changed: watch::Sender<()>,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    /// The change to plugins' documents that every entry was made after.
    last_change: u64,
    by_agent: HashMap<AgentId, (Instant, Vec<Section>)>,
}

impl Cache {
    fn get(&self, agent: &AgentId, last_change: u64) -> Option<Vec<Section>> {
        let (made_at, sections) = self.by_agent.get(agent)?;
        (self.last_change == last_change && made_at.elapsed() < MAX_AGE).then(|| sections.clone())
    }

    fn put(&mut self, agent: &AgentId, last_change: u64, sections: &[Section]) {
        if self.last_change < last_change || self.by_agent.len() >= MAX_CACHED_AGENTS {
            self.last_change = self.last_change.max(last_change);
            self.by_agent.clear();
        }
        if self.last_change == last_change {
            self.by_agent.insert(agent.clone(), (Instant::now(), sections.into()));
        }
    }
}

impl Plugins {
    /// A section that fails is left out, so that one plugin cannot take an agent's briefing away.
    pub(super) async fn gather_sections(self: &Arc<Self>, caller: &Caller) -> Vec<Section> {
        let set = self.set();
        let declared = || {
            set.plugins
                .iter()
                .filter_map(|plugin| set.operation(plugin.manifest.briefing.as_ref()?))
        };
        for operation in declared() {
            // A timer that is due may be about to change the section.
            operation.plugin.await_events(&self.board, self.board.now()).await.ok();
        }
        let last_change = self.waiters.last_change();
        if let Some(sections) = self.briefings.cache.lock().get(&caller.id, last_change) {
            return sections;
        }

        let (mut sections, mut is_whole) = (Vec::new(), true);
        for operation in declared() {
            let plugin = operation.plugin.state.name.clone();
            match self.section(operation, caller).await {
                Ok(json) => sections.extend(json.map(|json| Section { plugin, json })),
                Err(error) => {
                    tracing::warn!(%plugin, %error, "its section is left out of a briefing");
                    is_whole = false;
                }
            }
        }
        if is_whole {
            self.briefings.cache.lock().put(&caller.id, last_change, &sections);
        }
        sections
    }

    async fn section(
        self: &Arc<Self>,
        operation: &Arc<Operation>,
        caller: &Caller,
    ) -> Result<Option<Bytes>> {
        #[derive(Deserialize)]
        struct Envelope<'a> {
            #[serde(borrow)]
            data: Option<&'a RawValue>,
        }

        let origin = Origin { caller: Some(caller.clone()), ..Origin::host(self) };
        let answer = operation.run(origin, &operation.input.check(Fields::new())?).await?.json;
        let data = serde_json::from_slice(&answer).ok().and_then(|Envelope { data }| data);
        match data.map(RawValue::get) {
            None | Some("{}") => Ok(None),
            Some(json) if json.starts_with('{') && json.len() <= MAX_SECTION_BYTES => {
                Ok(Some(answer.slice_ref(json.as_bytes())))
            }
            Some(_) => Err(operation.plugin.failed(&format!(
                "its section of the briefing must be an object of at most {MAX_SECTION_BYTES} bytes"
            ))),
        }
    }

    /// Tells the briefings that wait, if this plugin has a section in them.
    pub(super) fn note_change_to(&self, name: &str) {
        let set = self.set.load();
        let mut with_section = set.plugins.iter().filter(|it| it.manifest.briefing.is_some());
        if with_section.any(|plugin| plugin.state.name == name) {
            self.briefings.changed.send_replace(());
        }
    }
}
