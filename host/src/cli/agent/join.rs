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
        let first = &self.ids[0];
        print(next_steps(url, first, &keyring.key_file(first)))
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

/// Joins with a plain profile unless that is done, and says which it was.
pub async fn join_one(
    url: &Origin,
    id: &AgentId,
    invite: Option<&InviteCode>,
) -> Result<&'static str> {
    let plain = Join {
        ids: Vec::new(),
        name: None,
        description: None,
        capability: Vec::new(),
        invite: Vec::new(),
        board: Address { url: url.clone() },
    };
    let joined = plain.join(&Remote::new(url.clone())?, &Keyring::of(url)?, id, invite).await;
    joined.with_context(|| format!("cannot join as {id}"))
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

/// Each client wants its settings in a form of its own, and `connect` knows them.
fn next_steps(url: &Origin, id: &AgentId, key_file: &Path) -> String {
    format!(
        "
To connect a coding agent, run this in its project's folder. CLIENT is claude, codex, gemini,
opencode, cursor or vscode. With --print, it only shows that client's settings.

  commons connect CLIENT --as {id} --url {url}

Any other MCP client can start `commons mcp --as {id} --url {url}`,
or call {} with the header `Authorization: Bearer KEY`.
The key is in {}",
        url.at("/api/mcp"),
        key_file.display()
    )
}
