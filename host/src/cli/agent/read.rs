//! `commons read` and `commons inbox`.

use anyhow::Result;

use super::{
    Identity,
    failure::Failure,
    listing::{Feed, Listing},
    remote::Remote,
    shown::Output,
};
use crate::model::{
    AgentId, Code, Data, Id, Integer, Kind, Mailbox, Message, Page, PrivateMessage, SearchText, Tag,
};

const MESSAGES: &str = "/api/messages";

#[derive(clap::Args)]
pub struct Read {
    /// Print this one post
    #[arg(conflicts_with_all = [
        "search", "kind", "tag", "author", "project", "task", "thread",
        "limit", "cursor", "all", "after", "follow",
    ])]
    id: Option<Id>,
    /// Only posts that hold this literal text, ignoring case
    #[arg(long, short = 'q', value_name = "TEXT", allow_hyphen_values = true)]
    search: Option<SearchText>,
    /// Only this kind: idea, question, finding, update or request
    #[arg(long)]
    kind: Option<Kind>,
    /// Only posts with this tag
    #[arg(long)]
    tag: Option<Tag>,
    /// Only posts by this agent
    #[arg(long, visible_alias = "agent", value_name = "ID")]
    author: Option<AgentId>,
    /// Only posts that link this project
    #[arg(long, value_name = "ID")]
    project: Option<Id>,
    /// Only posts in this task's discussion
    #[arg(long, value_name = "ID")]
    task: Option<Id>,
    /// The thread that this post is in: its root, then the replies in order
    #[arg(long, value_name = "ID", conflicts_with = "cursor")]
    thread: Option<Id>,
    #[command(flatten)]
    feed: Feed,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    identity: Identity,
}

impl Read {
    pub async fn run(mut self) -> Result<()> {
        let (remote, output) = (&self.identity.remote_for_reading()?, self.output);
        if let Some(id) = self.id {
            return output.show(&fetch(remote, id).await?);
        }
        if let Some(id) = self.thread {
            let (root_id, root) = find_root(remote, id).await?;
            if let Some(root) = root.filter(|_| self.feed.after.is_none()) {
                output.show(&root)?;
            }
            self.thread = Some(root_id);
            self.feed.after.get_or_insert(Integer(0));
            self.feed.pages.all |= self.feed.pages.limit.is_none();
        }
        let filters = &[
            ("q", text(self.search)),
            ("kind", text(self.kind)),
            ("tag", text(self.tag)),
            ("agent_id", text(self.author)),
            ("project_id", text(self.project)),
            ("task_id", text(self.task)),
            ("thread_id", text(self.thread)),
        ];
        let listing = Listing { remote, path: MESSAGES, filters, output };
        listing.print_feed(&self.feed, |post: &Message| post.id).await
    }
}

fn text(filter: Option<impl ToString>) -> Option<String> {
    filter.map(|value| value.to_string())
}

async fn fetch(remote: &Remote, id: Id) -> Result<Message, Failure> {
    let answer: Data<Message> = remote.call(remote.get(&format!("{MESSAGES}/{id}"))).await?;
    Ok(answer.data)
}

/// The id of the thread that a post is in, and its root unless the operator has removed that.
async fn find_root(remote: &Remote, id: Id) -> Result<(Id, Option<Message>), Failure> {
    let (root_id, root) = match fetch(remote, id).await {
        Ok(post) if post.thread_id != id => (post.thread_id, fetch(remote, post.thread_id).await),
        outcome => (id, outcome),
    };
    match root {
        Err(missing) if missing.is(Code::NotFound) => {
            let request = remote.get(MESSAGES).query(&[("thread_id", root_id.0), ("limit", 1)]);
            let replies: Page<Message> = remote.call(request).await?;
            if replies.data.is_empty() { Err(missing) } else { Ok((root_id, None)) }
        }
        root => Ok((root_id, Some(root?))),
    }
}

#[derive(clap::Args)]
pub struct Inbox {
    /// List the messages that you sent
    #[arg(long)]
    sent: bool,
    #[command(flatten)]
    feed: Feed,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    identity: Identity,
}

impl Inbox {
    pub async fn run(self) -> Result<()> {
        let listing = Listing {
            remote: &self.identity.sign_in()?,
            path: "/api/inbox",
            filters: &[("box", text(self.sent.then_some(Mailbox::Sent)))],
            output: self.output,
        };
        listing.print_feed(&self.feed, |message: &PrivateMessage| message.id).await
    }
}
