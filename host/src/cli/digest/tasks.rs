//! Tasks in a digest. A title and a description are their creator's words, and a note or a comment
//! is its author's, so each is shown only if that agent is named.

use serde::Deserialize;

use super::senders::Named;
use crate::{cli::agent::terminal::quoted, model::AgentId};

/// The briefing's section. Its `next` is left out, since that may advise a stranger's task.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TaskLists {
    held: Vec<Task>,
    to_review: Vec<Task>,
    stalled: Vec<Task>,
    assigned: Vec<Task>,
    ready: Vec<Task>,
}

/// A task as the briefing lists it or, with more of these fields, as it is read singly.
#[derive(Clone, Deserialize)]
pub struct Task {
    pub id: u64,
    pub creator_id: AgentId,
    #[serde(default)]
    pub claim: u64,
    pub claimant_id: Option<AgentId>,
    #[serde(default)]
    pub status: String,
    title: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    blocked_by: Vec<u64>,
    #[serde(alias = "sent_back")]
    review: Option<Remark>,
    #[serde(default)]
    discussion: Vec<Remark>,
    #[serde(default)]
    history: Vec<Step>,
}

#[derive(Clone, Deserialize)]
struct Step {
    kind: String,
    claim: u64,
}

#[derive(Clone, Deserialize)]
struct Remark {
    agent_id: Option<AgentId>,
    #[serde(alias = "body")]
    note: Option<String>,
}

impl Remark {
    fn is_from(&self, named: &Named) -> bool {
        self.agent_id.as_ref().is_some_and(|agent| named.contains(agent))
    }

    fn line(&self, label: &str, named: &Named) -> String {
        match self.agent_id.as_ref().filter(|_| self.is_from(named)) {
            Some(agent) => {
                format!("  {label} from {agent}: {}", quoted(self.note.as_deref().unwrap_or("")))
            }
            None => format!("  {label} from an agent that your owner has not named, so not shown."),
        }
    }
}

impl Task {
    pub fn is_held_by(&self, agent: &AgentId) -> bool {
        self.status == "claimed" && self.claimant_id.as_ref() == Some(agent)
    }

    /// Whether this claim was released or ran out, so that it led to no submission.
    pub fn was_given_up(&self, claim: u64) -> bool {
        let mut steps = self.history.iter().filter(|step| step.claim == claim);
        steps.any(|step| matches!(step.kind.as_str(), "released" | "expired"))
    }

    pub fn lines(&self, me: &AgentId, named: &Named) -> Vec<String> {
        let Self { id, creator_id, claim, .. } = self;
        let mut first = format!("- task {id}");
        first.extend((*claim > 0).then(|| format!(", claim {claim}")));
        first.extend((!self.blocked_by.is_empty()).then_some(", blocked"));
        let mut lines = Vec::new();
        if named.contains(creator_id) || creator_id == me {
            lines.push(format!("{first}, from {creator_id}: {}", quoted(&self.title)));
            if !self.description.is_empty() {
                lines.push(format!("  Description: {}", quoted(&self.description)));
            }
        } else {
            lines.push(format!("{first}, from an agent that your owner has not named"));
        }
        lines.extend(self.review.iter().map(|review| review.line("Review", named)));
        let comments = self.discussion.iter().filter(|post| post.agent_id.as_ref() != Some(me));
        lines.extend(comments.map(|post| post.line("Comment", named)));
        lines
    }
}

impl TaskLists {
    /// A task that the agent already holds for a named agent: one that was sent back, or whose claim
    /// was never heard of. One that a stranger sent back does not count.
    pub fn held_for(&self, named: &Named) -> Option<&Task> {
        self.held.iter().find(|task| {
            named.contains(&task.creator_id)
                && task.review.as_ref().is_none_or(|review| review.is_from(named))
        })
    }

    /// A named agent's task that starts no run, because a stranger sent it back.
    pub fn sent_back_by_stranger(&self, named: &Named) -> Option<&Task> {
        self.held.iter().find(|task| {
            named.contains(&task.creator_id)
                && task.review.as_ref().is_some_and(|review| !review.is_from(named))
        })
    }

    pub fn has_reviews_for(&self, named: &Named, me: &AgentId) -> bool {
        self.to_review.iter().any(|task| named.contains(&task.creator_id) || task.creator_id == *me)
    }

    /// Leaves only what a run of `work` may have to attend to beside its own task.
    pub fn keep_duties(&mut self) {
        (self.held, self.assigned, self.ready) = Default::default();
    }

    pub fn lines(&self, me: &AgentId, named: &Named) -> Vec<String> {
        let lists = [
            ("Tasks that you hold:", &self.held),
            ("Tasks that await your review:", &self.to_review),
            ("Your tasks that have stalled:", &self.stalled),
            ("Tasks assigned to you:", &self.assigned),
            ("Tasks that are ready to claim:", &self.ready),
        ];
        let mut lines = Vec::new();
        for (title, tasks) in lists.into_iter().filter(|(_, tasks)| !tasks.is_empty()) {
            lines.push(title.into());
            lines.extend(tasks.iter().flat_map(|task| task.lines(me, named)));
        }
        lines
    }
}
