//! Turning ranked keys into hits, from the texts as they are now.

use super::corpus::Corpus;
use crate::{
    board::Board,
    model::{Hit, HitId, Integer, MessageState},
    search::{
        Candidate, Plan,
        snippet::{Matches, title},
    },
};

impl Board {
    /// Leaves out a text that has gone since it was ranked, or whose matches are not `is_enough`.
    pub(super) fn hits(
        &self,
        corpus: &Corpus,
        candidates: &[Candidate],
        plan: &Plan,
        is_enough: impl Fn(&Matches) -> bool,
    ) -> impl Iterator<Item = Hit> {
        candidates.iter().filter_map(move |candidate| {
            let (mut hit, text) = self.describe(corpus, candidate)?;
            let matches = Matches::find(&text, plan);
            hit.snippet = is_enough(&matches).then(|| matches.snippet())?;
            Some(hit)
        })
    }

    /// The hit without its snippet, and the text to cut that from.
    fn describe(&self, corpus: &Corpus, candidate: &Candidate) -> Option<(Hit, String)> {
        let Candidate { key, group, .. } = *candidate;
        if let Some(id) = key.post() {
            return self.describe_thread(group.0, id.into());
        }
        if let Some(record) = corpus.record(key) {
            let content = record.source.read();
            let (text, name) = (self.whole_text(&content)?, content.title.as_deref());
            return Some((hit(&record.record_type, content.id, name, content.url), text));
        }
        let view = self.view();
        let agent = view.agents.with_search_key(corpus.agent(key)?, key)?;
        let id = &agent.row.agent_id;
        let (name, url) = (Some(agent.row.name.as_str()), format!("/api/agents/{id}"));
        Some((hit(Hit::AGENT, HitId::Name(id.to_string()), name, url), agent.search_text()))
    }

    fn describe_thread(&self, root: u64, id: u64) -> Option<(Hit, String)> {
        let (text, opening) = (self.visible_body(id)?, self.visible_body(root));
        let view = self.view();
        // Replies outlive a root that is hidden or purged.
        let has_root = view.posts.get(root).is_some_and(|root| root.state != MessageState::Hidden);
        let reply_count = Some(view.posts.thread_size(root) as u32);
        drop(view);
        let url = format!("/api/threads/{}", if has_root { root } else { id });
        let hit = hit(Hit::THREAD, HitId::Number(root), opening.as_deref(), url);
        Some((Hit { message_id: Some(Integer(id)), reply_count, ..hit }, text))
    }
}

fn hit(hit_type: &str, id: HitId, name: Option<&str>, url: String) -> Hit {
    let (hit_type, title, snippet) = (hit_type.into(), name.and_then(title), String::new());
    Hit { hit_type, id, title, snippet, url, message_id: None, reply_count: None }
}
