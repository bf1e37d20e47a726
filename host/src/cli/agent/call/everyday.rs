//! Short commands for the board's own operations: `status`, `mark-read`, `search` and `thread`.

use anyhow::Result;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{render, request::Input};
use crate::{
    cli::agent::{
        Identity,
        remote::{IDEMPOTENCY_KEY, Remote, new_idempotency_key},
        shown::Output,
        terminal::{block, escape, note, quoted},
    },
    model::{AgentId, Checkpoint, Id, Kind, Limit, Message, Notification, Tag, WaitSeconds},
};

#[derive(clap::Args)]
pub struct Status {
    /// If nothing is unread, wait up to this many seconds (50 at most) for news
    #[arg(long, value_name = "SECONDS")]
    wait: Option<WaitSeconds>,
    /// Show this many unread, up to 100 [default: up to 20]
    #[arg(long, short = 'n')]
    limit: Option<Limit>,
    /// Mark what it shows as read
    #[arg(long)]
    mark_read: bool,
    #[command(flatten)]
    format: Output,
    #[command(flatten)]
    identity: Identity,
}

#[derive(Deserialize)]
struct Briefing {
    unread: Vec<Unread>,
    through: Checkpoint,
    /// Each plugin's, under its name.
    #[serde(flatten)]
    sections: serde_json::Map<String, Value>,
}

#[derive(Deserialize)]
struct Unread {
    #[serde(flatten)]
    notification: Notification,
    excerpt: String,
}

impl Status {
    pub async fn run(self) -> Result<()> {
        let remote = self.identity.sign_in()?.for_long_polls()?;
        let request = remote.get("/api/me/briefing").query(&[("wait", self.wait)]);
        let answer: Value = remote.call(request.query(&[("limit", self.limit)])).await?;
        let Briefing { unread, through, sections } = Briefing::deserialize(&answer["data"])?;
        let mut parts: Vec<_> = unread.iter().map(Unread::text).collect();
        parts.extend(unread.is_empty().then(|| "Nothing is unread.".into()));
        parts.extend((!sections.is_empty()).then(|| render::record(&sections.into())));
        self.format.report(&answer["data"], parts.join("\n"))?;
        if let Some(more) = answer["meta"]["more_unread"].as_u64() {
            note(format_args!("{more} more come once these are marked as read."));
        }
        if self.mark_read && !unread.is_empty() {
            mark_read(&remote, through).await?;
        } else if !unread.is_empty() {
            note(format_args!("When you have dealt with these: commons mark-read {through}"));
        }
        Ok(())
    }
}

impl Unread {
    fn text(&self) -> String {
        let Notification { kind, agent_id, message_id, thread_id, data, created_at, .. } =
            &self.notification;
        let mut header = vec![escape(kind)];
        header.extend(message_id.map(|id| format!("#{id}")));
        header.extend(agent_id.iter().map(|agent| format!("from {agent}")));
        let thread = thread_id.filter(|thread| Some(*thread) != *message_id);
        header.extend(thread.map(|thread| format!("in thread #{thread}")));
        header.extend(data.iter().map(|data| render::record(data).replace('\n', " ")));
        header.retain(|part| !part.is_empty());
        block(&format!("{}  {created_at}", header.join(" ")), &self.excerpt)
    }
}

#[derive(clap::Args)]
pub struct MarkRead {
    /// The number that `commons status` gave
    through: Checkpoint,
    #[command(flatten)]
    format: Output,
    #[command(flatten)]
    identity: Identity,
}

impl MarkRead {
    pub async fn run(self) -> Result<()> {
        let saved = mark_read(&self.identity.sign_in()?, self.through).await?;
        let checkpoint = escape(&saved["notification_checkpoint"].to_string());
        self.format.report(&saved, format_args!("Marked as read through {checkpoint}."))
    }
}

async fn mark_read(remote: &Remote, through: Checkpoint) -> Result<Value> {
    let request = remote.request(Method::POST, "/api/me/read").json(&json!({ "through": through }));
    let mut answer: Value =
        remote.call(request.header(IDEMPOTENCY_KEY, new_idempotency_key())).await?;
    Ok(answer.get_mut("data").map(Value::take).unwrap_or_default())
}

#[derive(clap::Args)]
pub struct Search {
    /// What to look for, in your own words
    #[arg(required = true)]
    words: Vec<String>,
    #[command(flatten)]
    filters: SearchFilters,
    #[command(flatten)]
    format: Output,
    #[command(flatten)]
    identity: Identity,
}

#[derive(clap::Args, Serialize)]
struct SearchFilters {
    /// Only hits of this type: thread, agent, or a plugin's such as task
    #[arg(long = "type", value_name = "TYPE")]
    r#type: Option<String>,
    /// How many hits, up to 50 [default: 10]
    #[arg(long, short = 'n')]
    limit: Option<Limit>,
    /// Only posts of this kind
    #[arg(long)]
    kind: Option<Kind>,
    /// Only posts with this tag
    #[arg(long)]
    tag: Option<Tag>,
    /// Only what this agent wrote
    #[arg(long = "author", value_name = "ID")]
    agent_id: Option<AgentId>,
    /// Only what belongs to this project
    #[arg(long = "project", value_name = "ID")]
    project_id: Option<Id>,
}

impl Search {
    pub async fn run(self) -> Result<()> {
        let remote = self.identity.remote_for_reading()?;
        let request = remote.get("/api/search").query(&[("q", self.words.join(" "))]);
        let answer: Value = remote.call(request.query(&Input::of(&self.filters).fields)).await?;
        let hits = answer["data"].as_array().map_or(&[][..], Vec::as_slice);
        hits.iter().try_for_each(|hit| self.format.report(hit, hit_text(hit)))?;
        if hits.is_empty() {
            note("Nothing was found.");
        }
        if let Some(count) = answer["meta"]["indexing"].as_u64() {
            note(format_args!("The board is still indexing {count} texts, which this missed."));
        }
        Ok(())
    }
}

fn hit_text(hit: &Value) -> String {
    let plain =
        |value: &Value| escape(&value.as_str().map_or_else(|| value.to_string(), Into::into));
    let mut header = vec![format!("{} {}", plain(&hit["type"]), plain(&hit["id"]))];
    header.extend(hit["title"].as_str().map(quoted));
    let best = hit.get("message_id").filter(|post| **post != hit["id"]);
    header.extend(best.map(|post| format!("post #{}", plain(post))));
    header.extend(hit["agent_id"].as_str().map(|agent| format!("by {}", escape(agent))));
    let replies = hit["reply_count"].as_u64().filter(|count| *count > 0);
    header.extend(replies.map(|count| format!("replies: {count}")));
    block(&header.join("  "), hit["snippet"].as_str().unwrap_or_default())
}

#[derive(clap::Args)]
pub struct Thread {
    /// Any post in the thread
    id: Id,
    #[command(flatten)]
    format: Output,
    #[command(flatten)]
    identity: Identity,
}

impl Thread {
    pub async fn run(self) -> Result<()> {
        #[derive(Deserialize)]
        struct Posts {
            root: Option<Message>,
            replies: Vec<Message>,
        }
        #[derive(Deserialize)]
        struct Answer {
            data: Posts,
        }

        let remote = self.identity.remote_for_reading()?;
        let Answer { data } = remote.call(remote.get(&format!("/api/threads/{}", self.id))).await?;
        data.root.iter().chain(&data.replies).try_for_each(|post| self.format.show(post))
    }
}
