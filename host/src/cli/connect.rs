//! `commons connect`: one client's MCP settings and hooks, for the current folder.

mod check;
mod client;
mod file;
mod json;
mod toml;

use std::env;

use anyhow::{Context, Result};
use clap::ValueEnum;

pub use self::client::Client;
use self::{client::Launch, file::Change};
use super::{
    agent::{
        Address, join,
        terminal::{note, print},
    },
    digest::senders::Senders,
};
use crate::model::{AgentId, InviteCode};

/// The server's name in every client's settings.
const SERVER: &str = "commons";

#[derive(clap::Args)]
pub struct Connect {
    /// The coding agent to set up
    #[arg(ignore_case = true)]
    client: Client,
    /// The agent that this client will be. It joins the board if it has not yet
    #[arg(long = "as", value_name = "ID", required_unless_present = "remove")]
    agent: Option<AgentId>,
    #[command(flatten)]
    from: Senders,
    /// An invitation from the operator, if joining needs one
    #[arg(long, value_name = "CODE")]
    invite: Option<InviteCode>,
    /// Print the settings, and change nothing
    #[arg(long)]
    print: bool,
    /// Take the settings out again. The agent and its key stay
    #[arg(long, conflicts_with = "print")]
    remove: bool,
    #[command(flatten)]
    board: Address,
}

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Add,
    Remove,
}

impl Connect {
    pub async fn run(self) -> Result<()> {
        let Some(agent) = self.agent.as_ref().filter(|_| !self.remove) else {
            return self.disconnect();
        };
        let launch = self.launch(agent)?;
        if self.print {
            return self
                .client
                .files(&launch)
                .iter()
                .try_for_each(|file| print(format_args!("# {}\n{}", file.path, file.alone()?)));
        }

        // A file that cannot be edited stops everything before an agent is registered.
        self.changes(&launch, Action::Add)?;
        let url = &self.board.url;
        let news = join::join_one(url, agent, self.invite.as_ref()).await?;
        print(format_args!("{agent} {news} {url}"))?;
        for id in self.from.check(&self.board.sign_in(agent)?).await? {
            note(format_args!(
                "warning: {id} has not joined, and whoever takes that id will be listened to; \
                 run `commons join {id}`"
            ));
        }
        for change in self.changes(&launch, Action::Add)? {
            print(change.apply()?)?;
        }
        let checked = check::count_tools(&launch).await;
        let tools =
            checked.context("the settings are written, but the connection does not work")?;
        print(format_args!("The connection works: {agent} has {tools} tools."))?;
        print(format_args!(
            "The settings start {}. If that file moves, or is in a cache that gets cleaned, run \
             this again with an installed `commons`.",
            launch.program
        ))?;
        print(self.advice())
    }

    fn disconnect(&self) -> Result<()> {
        let changes = self.changes(&Launch::default(), Action::Remove)?;
        let report: Result<Vec<_>> = changes.into_iter().map(Change::apply).collect();
        print(report?.join("\n"))
    }

    fn changes(&self, launch: &Launch, action: Action) -> Result<Vec<Change>> {
        self.client.files(launch).iter().map(|file| file.change(action)).collect()
    }

    /// The commands name everything outright, since a client started from a desktop has neither
    /// this shell's `PATH` nor its variables, and Codex passes few on to a server.
    fn launch(&self, agent: &AgentId) -> Result<Launch> {
        let program = env::current_exe().context("cannot find this program's own path")?;
        Ok(Launch {
            program: program.to_str().context("this program's path must be UTF-8")?.into(),
            identity: ["--as", agent.as_str(), "--url", &self.board.url.to_string()]
                .map(String::from)
                .into(),
            senders: self.from.list.iter().map(ToString::to_string).collect(),
            config_home: env::var("XDG_CONFIG_HOME").ok().filter(|it| cfg!(unix) && !it.is_empty()),
        })
    }

    fn advice(&self) -> String {
        let senders = Vec::from_iter(self.from.list.iter().map(ToString::to_string)).join(", ");
        let hooks = match senders.as_str() {
            "" => {
                "Its hooks will show only counts and ids, until you name agents with --from.".into()
            }
            _ => format!(
                "Its hooks will show text from {senders}, and only counts and ids for others."
            ),
        };
        format!("{hooks}\n\nStill to do: {}", self.client.approvals())
    }
}

/// The word for a client or an event on the command line.
fn word(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}
