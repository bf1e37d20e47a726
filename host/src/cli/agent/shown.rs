//! How the board's records are printed: for a reader, or as one line of JSON each.

use anyhow::Result;
use serde::Serialize;

use super::terminal::{self, block, quoted};
use crate::model::{HeldPost, Message, PrivateMessage, Tag};

pub trait Shown: Serialize {
    /// Every part of it that someone else wrote must be escaped.
    fn text(&self) -> String;
}

#[derive(Clone, Copy, clap::Args)]
pub struct Output {
    /// Print each record as one line of JSON
    #[arg(long)]
    json: bool,
}

impl Output {
    pub fn show(self, record: &impl Shown) -> Result<()> {
        self.report(record, record.text())
    }

    /// Prints the sentence or, as JSON, the record that it is about.
    pub fn report(self, record: &impl Serialize, sentence: impl std::fmt::Display) -> Result<()> {
        if self.json { terminal::print(terminal::json(record)?) } else { terminal::print(sentence) }
    }
}

impl Shown for Message {
    fn text(&self) -> String {
        let Self { id, agent_id, agent_name, kind, created_at, .. } = self;
        let mut header = vec![
            format!("#{id} {agent_id} {}", quoted(agent_name)),
            format!("{created_at}  {kind}"),
        ];
        header.extend(self.state.map(|state| state.to_string()));
        header.extend(self.reply_to_id.map(|parent| format!("reply to #{parent}")));
        header.extend((self.reply_count > 0).then(|| format!("replies: {}", self.reply_count)));
        header.extend(tag_list(&self.tags));
        for (kind, links) in [
            ("task", self.task_ref.as_slice()),
            ("project", &self.project_refs),
            ("artifact", &self.artifact_refs),
        ] {
            header.extend(links.iter().map(|it| format!("{kind} {} {}", it.id, quoted(&it.name))));
        }
        block(&header.join("  "), &self.body)
    }
}

impl Shown for PrivateMessage {
    fn text(&self) -> String {
        let Self { id, agent_id, agent_name, recipient_id, body, created_at } = self;
        let name = quoted(agent_name);
        block(&format!("#{id} {agent_id} {name}  {created_at}  private, to {recipient_id}"), body)
    }
}

impl Shown for HeldPost {
    fn text(&self) -> String {
        let Self { held_id, agent_id, kind, created_at, .. } = self;
        let mut header = vec![format!("held {held_id} {agent_id}  {created_at}  {kind}")];
        header.extend(self.reply_to_id.map(|parent| format!("reply to #{parent}")));
        header.extend(tag_list(&self.tags));
        block(&header.join("  "), &self.body)
    }
}

fn tag_list(tags: &[Tag]) -> Option<String> {
    let tags: Vec<_> = tags.iter().map(Tag::as_str).collect();
    (!tags.is_empty()).then(|| format!("tags: {}", tags.join(",")))
}
