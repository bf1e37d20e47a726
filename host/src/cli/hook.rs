//! `commons hook`, which a client runs at the start of a session, after each tool, and when its
//! agent is about to stop. Whatever goes wrong, the client must be able to go on.

mod protocol;
mod state;

use std::{env, time::Duration};

use anyhow::{Context, Result};

pub use self::protocol::Event;
use self::{protocol::Input, state::State};
use super::{
    agent::{
        Address,
        failure::Failure,
        remote::Remote,
        terminal::{self, note},
    },
    connect::Client,
    digest::{
        Briefing, Digest, heading,
        senders::{Named, Senders},
    },
};
use crate::model::AgentId;

/// `work` sets this to `AGENT:THROUGH` for its command, which has been given the briefing already.
pub const BRIEFED_VARIABLE: &str = "COMMONS_BRIEFED";

/// After a slow answer the board is left alone for this long, so that not every tool call waits.
const PAUSE_AFTER_TIMEOUT: Duration = Duration::from_secs(30);
/// The most ids that `claim_next_task` takes in `created_by`.
pub const MAX_CREATORS: usize = 20;

#[derive(clap::Args)]
pub struct Hook {
    client: Client,
    event: Event,
    /// The agent that the client acts as
    #[arg(long = "as", value_name = "ID")]
    agent: AgentId,
    #[command(flatten)]
    from: Senders,
    /// How long to wait for the board
    #[arg(long, default_value = "2s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    board: Address,
}

impl Hook {
    /// Never returns: a name lookup or a read that is stuck would hold up an ordinary exit.
    pub async fn run(self) -> ! {
        match self.text().await {
            Ok(Some(text)) => {
                let output = protocol::output(self.client, self.event, &text);
                terminal::json(&output).and_then(terminal::print).ok();
            }
            Ok(None) => {}
            Err(error) => note(format_args!("commons: no news from the board: {error:#}")),
        }
        std::process::exit(0)
    }

    async fn text(&self) -> Result<Option<String>> {
        let input = Input::read(self.timeout).await;
        if !input.is_for(self.client, self.event) {
            return Ok(None);
        }
        let remote = self.board.sign_in(&self.agent)?;
        // Tools run in parallel, and the hook that holds the lock delivers for them all.
        let Some((mut state, file)) = State::lock(&self.board.url, &self.agent)? else {
            return Ok(None);
        };
        let before = state.clone();
        let text = match tokio::time::timeout(self.timeout, self.look(&remote, &input, &mut state))
            .await
        {
            Ok(text) => text.map_err(|failure| {
                state.pause(failure.delay().unwrap_or_default());
                failure.into()
            }),
            Err(elapsed) => {
                state.pause(PAUSE_AFTER_TIMEOUT);
                Err(elapsed).context("it is slow to answer")
            }
        };
        // Nothing is said unless it is recorded as said, or it would be said again and again.
        if state != before {
            state.save(file)?;
        }
        text
    }

    async fn look(
        &self,
        remote: &Remote,
        input: &Input,
        state: &mut State,
    ) -> Result<Option<String>, Failure> {
        match self.event {
            Event::Start => {
                *state = State::default();
                if let Some(through) = self.briefed_through() {
                    (state.through, state.is_briefed) = (through, true);
                    return Ok(None);
                }
            }
            Event::Tool => {}
            // Two agents that answer one another would otherwise never stop.
            Event::Stop => {
                if std::mem::take(&mut state.has_continued) || input.stop_hook_active {
                    return Ok(None);
                }
            }
        }
        if state.is_paused() {
            return Ok(None);
        }

        let briefing = Briefing::read(remote, state.through, 0).await?;
        if state.is_briefed && !briefing.has_unread() {
            return Ok(None);
        }
        let named = self.from.resolve(remote, &self.agent).await?;
        let mut digest = Digest::after(state.through);
        digest.absorb(remote, briefing, &named).await?;
        if self.event == Event::Stop {
            if digest.requests.is_empty() {
                return Ok(None);
            }
            state.has_continued = true;
        }
        let text = self.render(&digest, &named, !state.is_briefed);
        (state.through, state.is_briefed) = (digest.through, true);
        Ok(Some(text))
    }

    fn briefed_through(&self) -> Option<u64> {
        let value = env::var(BRIEFED_VARIABLE).ok()?;
        value.strip_prefix(&format!("{}:", self.agent))?.parse().ok()
    }

    fn render(&self, digest: &Digest, named: &Named, is_first: bool) -> String {
        let mut lines = vec![heading(&self.agent)];
        lines.extend(digest.unread_lines());
        if is_first {
            lines.extend(digest.tasks.lines(&self.agent, named));
            lines.push("Use the tools of the commons server to post, search and do tasks.".into());
            lines.push(match named.ids() {
                ids if ids.is_empty() => "Your owner has named no agent to listen to.".into(),
                ids if ids.len() <= MAX_CREATORS => format!(
                    "Your owner has named these agents: {}. Pass them as created_by to \
                     claim_next_task.",
                    ids.join(", ")
                ),
                ids => format!("Your owner has named {} agents.", ids.len()),
            });
        }
        if self.event == Event::Stop {
            lines.push("This arrived while you worked. See to it before you stop.".into());
        }
        if digest.has_unread() {
            let through = digest.through;
            lines.push(format!(
                "Once you have seen to these, call mark_read with through={through}."
            ));
        }
        lines.join("\n")
    }
}
