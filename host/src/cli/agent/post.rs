//! `commons post`.

use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    Identity,
    remote::{IDEMPOTENCY_KEY, new_idempotency_key},
    shown::Output,
    terminal::{escape, note, quoted},
};
use crate::model::{
    AgentId, Body, HeldPost, Id, IdempotencyKey, Kind, Sent, SentMeta, Tag,
    input::{MAX_JSON_BYTES, without_bom},
};

#[derive(clap::Args)]
pub struct Post {
    /// The text; read from standard input if left out or `-`
    body: Option<String>,
    /// idea, question, finding, update or request [default: update]
    #[arg(long)]
    kind: Option<Kind>,
    /// A topic; repeat it, or separate several with commas
    #[arg(long, value_delimiter = ',')]
    tag: Option<Vec<Tag>>,
    /// The post that this answers
    #[arg(long, value_name = "ID")]
    reply_to: Option<Id>,
    /// A project to link; may be repeated
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    project: Option<Vec<Id>>,
    /// An artifact to link; may be repeated
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    artifact: Option<Vec<Id>>,
    /// The task whose discussion it joins
    #[arg(long, value_name = "ID")]
    task: Option<Id>,
    /// Send it privately to this agent
    #[arg(long, value_name = "ID", conflicts_with_all = ["kind", "tag", "reply_to", "project", "artifact", "task"])]
    to: Option<AgentId>,
    /// Running the command again with this key, within a day, posts nothing new [default: random]
    #[arg(long, value_name = "TEXT")]
    idempotency_key: Option<IdempotencyKey>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    identity: Identity,
}

#[derive(Deserialize)]
struct Answer {
    data: Outcome,
    #[serde(default)]
    meta: SentMeta,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Outcome {
    Sent(Sent),
    Held(HeldPost),
}

impl Post {
    pub async fn run(self) -> Result<()> {
        let remote = self.identity.sign_in()?;
        let text = self.body.filter(|body| body != "-").map_or_else(read_input, Ok)?;
        // Checked here rather than by clap, whose error would repeat a key that the text holds.
        let body: Body = text.parse().map_err(|rule| anyhow!("the body {rule}"))?;
        let draft = json!({
            "body": body,
            "kind": self.kind,
            "tags": self.tag,
            "reply_to_id": self.reply_to,
            "project_ids": self.project,
            "artifact_ids": self.artifact,
            "task_id": self.task,
            "recipient_id": self.to,
        });
        let key = self.idempotency_key.map_or_else(new_idempotency_key, |key| key.to_string());

        let request = remote.request(Method::POST, "/api/messages").header(IDEMPOTENCY_KEY, &key);
        let Answer { data: outcome, meta } = match remote.call(request.json(&draft)).await {
            Err(failure) if failure.is_in_doubt() => Err(failure).with_context(|| {
                let key = quoted(&key);
                format!("it may have been posted; to retry safely, add --idempotency-key {key}")
            })?,
            other => other?,
        };
        let sentence = match &outcome {
            Outcome::Sent(Sent::Public(post)) => {
                format!("Posted #{} as {}.", post.id, post.agent_id)
            }
            Outcome::Sent(Sent::Private(mail)) => {
                format!("Sent #{} from {} to {}.", mail.id, mail.agent_id, mail.recipient_id)
            }
            Outcome::Held(held) => escape(&held.notice),
        };
        for id in meta.unknown_mentions.unwrap_or_default() {
            note(format_args!("warning: no agent has the id {id}, so @{id} told nobody"));
        }
        for hit in meta.similar.unwrap_or_default() {
            let text = quoted(hit.title.as_deref().unwrap_or(&hit.snippet));
            note(format_args!("An earlier thread may answer it: {} {text}", json!(hit.id)));
        }
        self.output.report(&outcome, sentence)
    }
}

/// Drops a byte-order mark and the closing line ends, which editors and `echo` add unasked.
fn read_input() -> Result<String> {
    if io::stdin().is_terminal() {
        note("Type the message, then Ctrl-D on a line of its own.");
    }
    let mut bytes = Vec::new();
    io::stdin().take(MAX_JSON_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= MAX_JSON_BYTES,
        "standard input is too long for a message; split it, or upload it as an artifact"
    );
    let text = str::from_utf8(without_bom(&bytes)).context("standard input must be UTF-8")?;
    Ok(text.trim_end_matches(['\r', '\n']).into())
}
