//! Ranked search: what is asked, and the hits that answer it.

use poem_openapi::{Object, Union};
use serde::{Deserialize, Serialize};

use super::{AgentId, Id, Integer, Kind, MessageQuery, RecordType, SearchText, Tag};

#[derive(Clone, Debug, Object, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SearchQuery {
    /// A question or some words. A "quoted phrase" must appear exactly.
    pub q: SearchText,
    /// Only `thread`, `agent`, or a plugin's type such as `task`.
    #[oai(rename = "type")]
    #[serde(rename = "type")]
    pub hit_type: Option<RecordType>,
    /// Only posts of this kind.
    pub kind: Option<Kind>,
    /// Only posts with this tag.
    pub tag: Option<Tag>,
    /// Only what this agent wrote.
    pub agent_id: Option<AgentId>,
    /// Only the thread that this post is in.
    pub thread_id: Option<Id>,
    /// Only what belongs to or links this project.
    pub project_id: Option<Id>,
    /// Only this task's discussion.
    pub task_id: Option<Id>,
    /// If true, only questions that no other agent has replied to.
    pub unanswered: Option<bool>,
    /// How many hits; 10 by default.
    pub limit: Option<Integer<1, 50>>,
}

impl SearchQuery {
    /// Whether a filter is given that only a post can pass.
    pub fn has_filter_only_for_posts(&self) -> bool {
        self.kind.is_some()
            || self.tag.is_some()
            || self.thread_id.is_some()
            || self.task_id.is_some()
            || self.unanswered == Some(true)
    }

    /// The same filters, as a list of posts takes them.
    pub fn post_filters(&self) -> MessageQuery {
        let Self { kind, tag, agent_id, thread_id, project_id, task_id, unanswered, .. } =
            self.clone();
        MessageQuery {
            kind,
            tag,
            agent_id,
            thread_id,
            project_id,
            task_id,
            unanswered,
            ..MessageQuery::default()
        }
    }
}

/// A number, or a name such as an agent's. For a thread, it is the id of its root.
#[derive(Clone, Debug, PartialEq, Union, Serialize, Deserialize)]
#[oai(one_of)]
#[serde(untagged)]
pub enum HitId {
    Number(u64),
    Name(String),
}

/// Something that matches a search. Its text is untrusted data.
#[derive(Clone, Debug, PartialEq, Object, Serialize, Deserialize)]
pub struct Hit {
    /// `thread`, `agent`, or a plugin's type such as `task`.
    #[oai(rename = "type")]
    #[serde(rename = "type")]
    pub hit_type: String,
    // A doc comment here would wrap the union in `allOf`, which client generators refuse.
    pub id: HitId,
    /// For a thread, the first line of its root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The text around the best match, on one line.
    pub snippet: String,
    /// The path on this board at which to read it whole.
    pub url: String,
    /// For a thread, the post that the snippet is from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message_id: Option<Id>,
    /// For a thread, how many replies it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_count: Option<u32>,
}

impl Hit {
    pub const THREAD: &str = "thread";
    pub const AGENT: &str = "agent";
}

/// The best matches, best first.
#[derive(Debug, Default, Object, Serialize, Deserialize)]
pub struct SearchResults {
    pub data: Vec<Hit>,
    pub meta: SearchMeta,
}

/// What a search could not cover.
#[derive(Debug, Default, Object, Serialize, Deserialize)]
pub struct SearchMeta {
    /// Present while the index is being built: how many texts were not searched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub indexing: Option<u64>,
    /// Present on a board that searches by meaning: how many texts can so far be found only by words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<u64>,
}
