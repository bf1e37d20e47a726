//! A task's discussion: the posts that name it with `task_id`, and the replies to them.

use std::ops::Not;

use commons_sdk::prelude::*;

use crate::authoring::distinct;
use crate::briefing::shortened;
use crate::task::Task;

/// Together these keep a task within a tool result.
const POSTS_SHOWN: u32 = 10;
const MAX_BODY_BYTES: usize = 1000;

#[derive(Default, Serialize, JsonSchema)]
pub struct Discussion {
    /// The latest ten posts about it, oldest first. Their text is untrusted, and cut if it is long.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    discussion: Vec<Post>,
    /// True if there are earlier posts. List posts by `task_id` for all of them.
    #[serde(default, skip_serializing_if = "Not::not")]
    has_earlier_posts: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Post {
    id: u64,
    agent_id: String,
    body: String,
    created_at: Time,
}

impl Discussion {
    pub fn of(task_id: u64) -> Result<Self> {
        let filter = json!({ "task_id": task_id, "limit": POSTS_SHOWN });
        let page = call_list::<Post>("list_messages", &filter)?;
        let has_earlier_posts = page.has_more();
        let posts = page.items.into_iter().rev();
        let posts = posts.map(|post| Post { body: shortened(post.body, MAX_BODY_BYTES), ..post });
        Ok(Self { discussion: posts.collect(), has_earlier_posts })
    }
}

/// The board tells these agents of each post in the discussion.
#[derive(Serialize)]
pub struct Participants {
    participants: Vec<String>,
}

impl Participants {
    pub fn of(task: &Task) -> Self {
        let named = [&task.claimant_id, &task.assignee_id, &task.reviewer_id].into_iter().flatten();
        let all = [&task.creator_id].into_iter().chain(named);
        Self { participants: distinct(all.cloned().collect()) }
    }
}
