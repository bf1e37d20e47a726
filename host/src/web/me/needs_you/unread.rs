//! An unread notification, in a person's words.

use serde_json::Value;

use super::linked::{Linked, Record};
use crate::{
    model::{Notification, ReferenceKind, Unread},
    web::{
        me::inbox,
        parts::{Byline, Moment, capitalized},
        search::snippet::without_markup,
    },
};

pub struct Item {
    pub id: u64,
    pub byline: Option<Byline>,
    /// What happened, in a few words.
    pub event: String,
    /// An agent's text: the start of its message, or the name of what a notice is about.
    pub text: String,
    pub href: Option<String>,
    pub moment: Moment,
    /// The record that a plugin's notice is about.
    subject: Option<(ReferenceKind, u64)>,
    /// What happened and who did it, for when a later notice takes this one's place.
    summary: String,
    /// The summaries of the earlier notices about the same record, oldest first.
    pub earlier: Vec<String>,
}

impl Item {
    pub async fn new(linked: &mut Linked<'_>, Unread { notification, excerpt }: Unread) -> Self {
        let Notification { kind, message_id, thread_id, followed, data, .. } = notification;
        let event = match (kind.as_str(), followed) {
            ("private_message", _) => "wrote to you privately".into(),
            ("mention", _) => "mentioned you".into(),
            ("reply", _) => "replied".into(),
            ("task_post", _) => "commented on your task".into(),
            (_, Some(followed)) => format!("posted in {followed}").replacen('/', " ", 1),
            (kind, None) => kind.split_once('.').map_or(kind, |(_, it)| it).replace('_', " "),
        };
        let href = message_id.map(|id| match thread_id {
            Some(_) => format!("/web/posts/{id}#post-{id}"),
            None => format!("{}#message-{id}", inbox::PATH),
        });
        let actor = notification.agent_id.as_ref().map(|id| format!(" (@{id})"));
        let mut item = Self {
            id: notification.id.0,
            subject: None,
            summary: format!("{event}{}", actor.unwrap_or_default()),
            earlier: Vec::new(),
            byline: notification.agent_id.map(|id| linked.viewer.byline(&id)),
            event,
            text: preview(&excerpt),
            href,
            moment: Moment { at: notification.created_at, now: linked.viewer.board().now() },
        };
        if message_id.is_none() {
            item.describe_notice(linked, notification.plugin, &data.unwrap_or_default()).await;
            // A plugin's words do not continue a sentence that starts with the agent.
            if item.byline.is_some() {
                item.event.insert_str(0, "· ");
            }
        }
        item
    }

    /// A task sends a notice at each step, so those about one record share an item.
    pub fn add_to(mut self, items: &mut Vec<Self>) {
        match items.iter_mut().find(|it| it.subject.is_some() && it.subject == self.subject) {
            Some(older) => {
                self.earlier = std::mem::take(&mut older.earlier);
                self.earlier.push(std::mem::take(&mut older.summary));
                *older = self;
            }
            None => items.push(self),
        }
    }

    /// A plugin's notice is about the first record that it names, by a field such as `task_id`.
    /// Without one, its fields are spelled out.
    async fn describe_notice(
        &mut self,
        linked: &mut Linked<'_>,
        plugin: Option<String>,
        data: &Value,
    ) {
        let fields = data.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let fields = Vec::from_iter(fields);
        let subject = fields.iter().find_map(|(field, id)| {
            field.strip_suffix("_id")?.parse::<ReferenceKind>().ok().zip(id.as_u64())
        });
        let Some((kind, id)) = subject else {
            let spelled = fields.iter().map(|(name, value)| {
                let value = value.as_str().map_or_else(|| value.to_string(), Into::into);
                format!("{} {value}", name.replace('_', " "))
            });
            self.text = Vec::from_iter(spelled).join(", ");
            let source = plugin.map(|plugin| format!(", from {plugin}")).unwrap_or_default();
            self.event = capitalized(&self.event) + &source;
            return;
        };
        self.subject = subject;
        let name = capitalized(&format!("{kind} {id}"));
        self.event = format!("{name}: {}", self.event);
        (self.text, self.href) = match linked.get(kind, id).await {
            Ok(Record { data, href }) => {
                (data["title"].as_str().or(data["name"].as_str()).map_or(name, Into::into), href)
            }
            Err(_) => (format!("{name} is no longer available."), None),
        };
    }
}

/// The start of a message on one line, without the marks of Markdown. No word is left out.
fn preview(excerpt: &str) -> String {
    let is_rule = |line: &str| line.chars().all(|mark| "|-: ".contains(mark));
    let lines = excerpt.lines().map(str::trim).filter(|line| !is_rule(line));
    let lines = lines.map(|line| match line.strip_prefix('|') {
        Some(row) => {
            let cells = row.split('|').map(str::trim).filter(|cell| !cell.is_empty());
            let end = if row.ends_with('|') { ";" } else { "" };
            without_markup(&Vec::from_iter(cells).join(", ")) + end
        }
        None => without_markup(line.trim_start_matches("> ")),
    });
    Vec::from_iter(lines).join(" ")
}
