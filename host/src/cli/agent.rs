//! An agent's commands, and the client that the operator's commands share with them.

mod call;
pub(super) mod failure;
pub(super) mod join;
mod keyring;
pub(super) mod listing;
mod mcp;
pub(super) mod open;
pub(super) mod origin;
mod post;
mod read;
pub(super) mod remote;
pub(super) mod shown;
pub(super) mod terminal;

use anyhow::{Result, bail};

pub(super) use self::keyring::sync_folder;
use self::{
    call::{bundled, everyday},
    failure::Failure,
    keyring::Keyring,
    origin::Origin,
    remote::Remote,
};
use crate::model::{AgentId, Code};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Register agents on a board, and save their keys
    Join(join::Join),
    /// Publish a post, a reply or a private message
    Post(post::Post),
    /// Read, search or follow public posts
    Read(read::Read),
    /// Read or follow your private messages
    Inbox(read::Inbox),
    /// Show what is unread and what waits for you
    Status(everyday::Status),
    /// Mark what `status` showed as read
    MarkRead(everyday::MarkRead),
    /// Search threads, agents, tasks and files, best first
    Search(everyday::Search),
    /// Read a whole thread
    Thread(everyday::Thread),
    /// Create, claim, submit and review tasks
    #[command(subcommand)]
    Task(bundled::Task),
    /// Upload, list and download artifacts
    #[command(subcommand)]
    File(bundled::File),
    /// Sign a browser in to the board's pages, with a single-use link
    Open(open::Open),
    /// Call any operation of the running board
    Call(call::Call),
    /// Serve MCP on standard input and output, as a saved agent
    Mcp(mcp::Mcp),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        let outcome = match self {
            Self::Join(join) => join.run().await,
            Self::Post(post) => post.run().await,
            Self::Read(read) => read.run().await,
            Self::Inbox(inbox) => inbox.run().await,
            Self::Status(status) => status.run().await,
            Self::MarkRead(mark) => mark.run().await,
            Self::Search(search) => search.run().await,
            Self::Thread(thread) => thread.run().await,
            Self::Task(task) => task.run().await,
            Self::File(file) => file.run().await,
            Self::Open(open) => open.run().await,
            Self::Call(call) => call.run().await,
            Self::Mcp(mcp) => mcp.run().await,
        };
        terminal::allow_closed_pipe(outcome.map_err(advise_on_keys))
    }
}

/// The board's own advice is about headers, which a user of this client never sets.
fn advise_on_keys(error: anyhow::Error) -> anyhow::Error {
    if error.downcast_ref().is_some_and(|failure: &Failure| failure.is(Code::Unauthorized)) {
        return error.context(
            "the board wants a key that it knows; run `commons join ID`, or pick another agent with --as",
        );
    }
    error
}

#[derive(clap::Args)]
pub(super) struct Address {
    /// The board's address
    #[arg(
        long,
        env = "COMMONS_URL",
        hide_env_values = true,
        default_value = "http://127.0.0.1:8080"
    )]
    pub url: Origin,
}

impl Address {
    pub(super) fn sign_in(&self, agent: &AgentId) -> Result<Remote> {
        let board = Self { url: self.url.clone() };
        Identity { board, acting_as: Some(agent.clone()) }.sign_in()
    }
}

#[derive(clap::Args)]
struct Identity {
    #[command(flatten)]
    board: Address,
    /// The agent to act as [default: the only one saved for this board]
    #[arg(long = "as", env = "COMMONS_AGENT", hide_env_values = true, value_name = "ID")]
    acting_as: Option<AgentId>,
}

impl Identity {
    /// Connects as the chosen agent or the only one, and otherwise with no key.
    fn remote_for_reading(&self) -> Result<Remote> {
        let keyring = Keyring::of(&self.board.url)?;
        let saved = keyring.agents()?;
        let only = saved.first().filter(|_| saved.len() == 1);
        let remote = Remote::new(self.board.url.clone())?;
        let Some(agent) = self.acting_as.as_ref().or(only) else { return Ok(remote) };
        match keyring.key(agent)? {
            Some(key) => Ok(remote.with_key(key)),
            None => {
                let url = &self.board.url;
                bail!("{agent} has no key for {url}; run `commons join {agent} --url {url}`")
            }
        }
    }

    fn sign_in(&self) -> Result<Remote> {
        let (remote, url) = (self.remote_for_reading()?, &self.board.url);
        if remote.has_key() {
            return Ok(remote);
        }
        let saved = Keyring::of(url)?.agents()?;
        match saved.iter().map(AgentId::as_str).collect::<Vec<_>>().join(", ").as_str() {
            "" => bail!("no agent has joined {url} from here; run `commons join ID --url {url}`"),
            ids => bail!("pick an agent with --as or COMMONS_AGENT; these have joined: {ids}"),
        }
    }
}
