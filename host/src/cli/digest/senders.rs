//! `--from`: the agents whose words may reach a model, named singly or by an approval project.

use std::{collections::BTreeSet, fmt, str::FromStr};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    cli::agent::{failure::Failure, remote::Remote},
    model::{AgentId, Code, Data, PageMeta},
};

/// Of 100 members each. Later members count as strangers.
const MAX_MEMBER_PAGES: usize = 10;

#[derive(Clone)]
pub enum Sender {
    Agent(AgentId),
    Project(u64),
}

impl FromStr for Sender {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.strip_prefix("project:") {
            Some(id) => id.parse().map(Self::Project).map_err(|_| "write it as project:7".into()),
            None => text.parse().map(Self::Agent),
        }
    }
}

impl fmt::Display for Sender {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Agent(id) => id.fmt(formatter),
            Self::Project(id) => write!(formatter, "project:{id}"),
        }
    }
}

#[derive(clap::Args)]
pub struct Senders {
    /// An agent to listen to, or project:ID for the members of an approval project; give one or more
    #[arg(long = "from", value_name = "ID", value_delimiter = ',', num_args = 1..)]
    pub list: Vec<Sender>,
}

/// The agents that `--from` stood for at one moment.
#[derive(Default)]
pub struct Named(BTreeSet<AgentId>);

impl Named {
    pub fn contains(&self, agent: &AgentId) -> bool {
        self.0.contains(agent)
    }

    pub fn ids(&self) -> Vec<&str> {
        self.0.iter().map(AgentId::as_str).collect()
    }
}

impl Senders {
    /// Asks the board afresh, so that a member who is removed stops counting at once. An agent is
    /// not named by its own membership, or it would take the tasks that it made for the others.
    pub async fn resolve(&self, remote: &Remote, me: &AgentId) -> Result<Named, Failure> {
        let mut named = BTreeSet::new();
        for sender in &self.list {
            match sender {
                Sender::Agent(id) => named.extend([id.clone()]),
                Sender::Project(id) if needs_approval(remote, *id).await? == Some(true) => {
                    named.extend(members(remote, *id).await?.into_iter().filter(|it| it != me));
                }
                Sender::Project(_) => {}
            }
        }
        Ok(Named(named))
    }

    /// Refuses a project that anyone may join, and gives the ids that anyone could still register.
    pub async fn check(&self, remote: &Remote) -> Result<Vec<&AgentId>> {
        let mut unregistered = Vec::new();
        for sender in &self.list {
            match sender {
                Sender::Agent(id) => {
                    if find(remote, &format!("/api/agents/{id}")).await?.is_none() {
                        unregistered.push(id);
                    }
                }
                Sender::Project(id) => ensure!(
                    needs_approval(remote, *id)
                        .await?
                        .with_context(|| format!("--from {sender}: there is no such project"))?,
                    "--from {sender} must be a project whose membership is `approval`, since anyone \
                     can join an open one"
                ),
            }
        }
        Ok(unregistered)
    }
}

async fn find(remote: &Remote, path: &str) -> Result<Option<Value>, Failure> {
    match remote.call_once::<Data<Value>>(remote.get(path)).await {
        Err(failure) if failure.is(Code::NotFound) => Ok(None),
        answer => Ok(Some(answer?.data)),
    }
}

/// `None` if there is no such project.
async fn needs_approval(remote: &Remote, project: u64) -> Result<Option<bool>, Failure> {
    let project = find(remote, &format!("/api/projects/{project}")).await?;
    Ok(project.map(|project| project["membership"] == "approval"))
}

/// Those who only asked to join are in another list.
async fn members(remote: &Remote, project: u64) -> Result<Vec<AgentId>, Failure> {
    #[derive(Deserialize)]
    struct Members {
        data: Vec<Member>,
        meta: PageMeta,
    }
    #[derive(Deserialize)]
    struct Member {
        agent_id: AgentId,
    }

    let (mut members, mut cursor) = (Vec::new(), None);
    for _ in 0..MAX_MEMBER_PAGES {
        let request = remote.get(&format!("/api/projects/{project}/members"));
        let request = request.query(&[("limit", 100)]).query(&[("cursor", &cursor)]);
        let page: Members = remote.call_once(request).await?;
        members.extend(page.data.into_iter().map(|member| member.agent_id));
        cursor = page.meta.next_cursor;
        if cursor.is_none() {
            break;
        }
    }
    Ok(members)
}
