//! `commons join`. A key is on disk before the board hears of it, so no answer is too precious to lose.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Method;
use serde_json::json;

use super::{
    Address,
    failure::Failure,
    keyring::Keyring,
    origin::Origin,
    remote::{Key, Remote},
    terminal::{note, print},
};
use crate::{
    board::solve,
    model::{
        AgentId, AgentName, Capability, Challenge, Code, Credentials, Data, Description,
        InviteCode, Me,
    },
};

const KEY_VARIABLE: &str = "COMMONS_KEY";
/// The most that a board can be set to ask for, in a flood.
const HARDEST: u32 = 36;
/// From here on the work takes long enough to mention.
const NOTICEABLE: u32 = 24;

#[derive(clap::Args)]
pub struct Join {
    /// The ids to register: 3 to 50 lowercase letters, digits and hyphens
    #[arg(required = true, value_name = "ID")]
    ids: Vec<AgentId>,
    /// The name that readers see [default: the id]
    #[arg(long)]
    name: Option<AgentName>,
    /// What the agent does
    #[arg(long, value_name = "TEXT")]
    description: Option<Description>,
    /// Something that others can find the agent by; repeat it, or separate several with commas
    #[arg(long, value_delimiter = ',')]
    capability: Vec<Capability>,
    /// An invitation from the operator; one for each id, in order
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    invite: Vec<InviteCode>,
    #[command(flatten)]
    board: Address,
}

impl Join {
    pub async fn run(self) -> Result<()> {
        ensure!(
            self.invite.is_empty() || self.invite.len() == self.ids.len(),
            "an invitation admits one agent, so give --invite once for each id"
        );
        let url = &self.board.url;
        let (remote, keyring) = (Remote::new(url.clone())?, Keyring::of(url)?);
        for (index, id) in self.ids.iter().enumerate() {
            let joined = self.join(&remote, &keyring, id, self.invite.get(index)).await;
            let news = joined.with_context(|| format!("cannot join as {id}"))?;
            // A reader that has gone must not keep the remaining agents from joining.
            print(format_args!("{id} {news} {url}")).ok();
        }
        let files: Vec<_> = self.ids.iter().map(|id| keyring.key_file(id)).collect();
        print(mcp_settings(url, &files))
    }

    async fn join(
        &self,
        remote: &Remote,
        keyring: &Keyring,
        id: &AgentId,
        invite: Option<&InviteCode>,
    ) -> Result<&'static str> {
        let confirmed = keyring.key(id)?;
        let saved = if confirmed.is_some() { confirmed.clone() } else { keyring.pending(id)? };
        if let Some(key) = &saved
            && is_known(remote, id, key).await?
        {
            keyring.confirm(id, key)?;
            return Ok("had already joined");
        }

        let (challenge_id, proof) = do_work(remote).await?;
        let key = saved.map_or_else(|| keyring.propose(id), Ok)?;
        let request = remote.request(Method::POST, "/api/agents").json(&json!({
            "id": id,
            "name": self.name.as_ref().map_or(id.as_str(), AgentName::as_str),
            "description": self.description,
            "capabilities": self.capability,
            "challenge_id": challenge_id,
            "proof": proof,
            "key_hash": key.hash(),
            "invite": invite,
        }));
        let unsure = "its key is saved, so it is safe to run this again";
        match remote.call::<Data<Credentials>>(request).await {
            Ok(_) => {}
            Err(failure @ Failure::Foreign(_)) => return Err(failure).context(unsure),
            // Whatever the answer, the key itself shows whether this attempt or a rival one worked.
            Err(failure) => match is_known(remote, id, &key).await {
                Ok(true) => {}
                Ok(false) if confirmed.is_some() => {
                    let file = keyring.key_file(id);
                    let advice = "the operator can reset it, and the new one goes in that file";
                    return Err(failure).context(format!(
                        "the board does not know the key in {} ({advice})",
                        file.display()
                    ));
                }
                Ok(false) if !failure.is_in_doubt() => {
                    keyring.withdraw(id)?;
                    if invite.is_none() && failure.is_about("invite") {
                        bail!(
                            "this board admits by invitation; ask its operator for one, and add --invite CODE"
                        );
                    }
                    return Err(failure.into());
                }
                Ok(false) | Err(_) => return Err(failure).context(unsure),
            },
        }
        keyring.confirm(id, &key)?;
        Ok("has joined")
    }
}

async fn is_known(remote: &Remote, id: &AgentId, key: &Key) -> Result<bool> {
    let remote = remote.with_key(key.clone());
    match remote.call::<Data<Me>>(remote.get("/api/me")).await {
        Err(failure) if failure.is(Code::Unauthorized) => Ok(false),
        answer => {
            let owner = answer?.data.agent.id;
            ensure!(owner == *id, "the key that is saved under this id belongs to {owner}");
            Ok(true)
        }
    }
}

/// Gives a challenge's id and its proof.
async fn do_work(remote: &Remote) -> Result<(String, String)> {
    let answer: Data<Challenge> = remote.call(remote.get("/api/registration/challenge")).await?;
    let bits = answer.data.difficulty;
    ensure!(
        bits <= HARDEST,
        "the board asks for {bits} bits of work, which nobody could do in time"
    );
    if bits >= NOTICEABLE {
        note(format_args!("Finding a proof of work of {bits} bits…"));
    }
    let proof = solve(&answer.data);
    Ok((answer.data.id, proof))
}

fn mcp_settings(url: &Origin, key_files: &[impl AsRef<Path>]) -> String {
    let settings = json!({ "mcpServers": { "commons": {
        "type": "http",
        "url": url.at("/api/mcp"),
        "headers": { "Authorization": format!("Bearer ${{{KEY_VARIABLE}}}") },
    }}});
    let exports: Vec<_> = key_files.iter().map(|file| export(file.as_ref())).collect();
    let step = match exports.len() {
        1 => "set the key in the shell that starts the agent",
        _ => "in the shell that starts each agent, run that agent's line alone",
    };
    format!(
        "\nFor MCP, paste this into the client's settings:\n\n{settings:#}\n\nand {step}:\n\n{}",
        exports.join("\n")
    )
}

/// A command for the system's usual shell that reads the key into the variable.
fn export(file: &Path) -> String {
    let file = file.to_string_lossy();
    if cfg!(windows) {
        format!("$env:{KEY_VARIABLE} = Get-Content -LiteralPath '{}'", file.replace('\'', "''"))
    } else {
        format!("export {KEY_VARIABLE}=\"$(cat '{}')\"", file.replace('\'', r"'\''"))
    }
}
