//! The workspace: a project and the newest of everything in it, in one bounded answer.

use commons_sdk::available;
use commons_sdk::prelude::*;
use serde::de::DeserializeOwned;

use crate::members::{self, Member, Standing};
use crate::project::{PROJECTS, Project};

// Together these keep the answer under about 40,000 characters, which a tool result should be.
const MEMBERS_SHOWN: u32 = 30;
const TASKS_SHOWN: u32 = 20;
const ARTIFACTS_SHOWN: u32 = 20;
const POSTS_SHOWN: u32 = 10;
const EXCERPT_CHARACTERS: usize = 500;

#[derive(Serialize, JsonSchema)]
pub struct Workspace {
    project: Project,
    members: Vec<Member>,
    /// Agents who wait for the owner's approval.
    join_requests: Vec<Member>,
    tasks: Vec<Task>,
    artifacts: Vec<Artifact>,
    /// The latest posts that link the project.
    posts: Vec<Post>,
    /// The parts that go on beyond what is shown. Their own lists have the rest.
    truncated: Vec<&'static str>,
    /// The parts that are empty because their plugin is off on this board.
    plugins_off: Vec<&'static str>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Task {
    id: u64,
    title: String,
    status: String,
    ready: bool,
    claimant_id: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Artifact {
    id: u64,
    name: String,
    agent_id: String,
    media_type: String,
    size: u64,
    sha256: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Post {
    id: u64,
    agent_id: String,
    kind: String,
    body: String,
    /// True if `body` is only the start of the post.
    #[serde(default)]
    body_truncated: bool,
    created_at: Time,
}

impl Post {
    fn excerpt(mut self) -> Self {
        if let Some((end, _)) = self.body.char_indices().nth(EXCERPT_CHARACTERS) {
            self.body.truncate(end);
            self.body_truncated = true;
        }
        self
    }
}

/// Collects the parts, and notes which of them are incomplete.
struct Gathering {
    project_id: u64,
    truncated: Vec<&'static str>,
    plugins_off: Vec<&'static str>,
}

impl Gathering {
    fn keep<T>(&mut self, part: &'static str, page: Page<T>) -> Vec<T> {
        if page.has_more() {
            self.truncated.push(part);
        }
        page.items
    }

    fn members(&mut self, part: &'static str, status: Standing) -> Result<Vec<Member>> {
        let page = members::page(self.project_id, status, &Paging::first(MEMBERS_SHOWN))?;
        Ok(self.keep(part, page))
    }

    fn list<T>(&mut self, part: &'static str, operation: &str, limit: u32) -> Result<Vec<T>>
    where
        T: DeserializeOwned,
    {
        if !available(operation) {
            self.plugins_off.push(part);
            return Ok(Vec::new());
        }
        let page = call_list(operation, &json!({ "project_id": self.project_id, "limit": limit }))?;
        Ok(self.keep(part, page))
    }
}

/// Read a project with its members, newest tasks, artifacts and linked posts, in one answer.
#[operation("GET /api/projects/{id}/workspace", tool)]
pub fn get_project_workspace(Id { id }: Id) -> Result<Workspace> {
    let project = PROJECTS.require(id)?;
    let mut parts = Gathering { project_id: id, truncated: Vec::new(), plugins_off: Vec::new() };
    let posts: Vec<Post> = parts.list("posts", "list_messages", POSTS_SHOWN)?;
    Ok(Workspace {
        project,
        members: parts.members("members", Standing::Member)?,
        join_requests: parts.members("join_requests", Standing::Pending)?,
        tasks: parts.list("tasks", "list_tasks", TASKS_SHOWN)?,
        artifacts: parts.list("artifacts", "list_artifacts", ARTIFACTS_SHOWN)?,
        posts: posts.into_iter().map(Post::excerpt).collect(),
        truncated: parts.truncated,
        plugins_off: parts.plugins_off,
    })
}
