//! "Needs you": a person's briefing, and the unanswered questions in their projects.

use std::collections::BTreeMap;

use askama::Template;
use serde_json::Value;

use super::inbox;
use crate::{
    model::{
        BriefingAnswer, BriefingQuery, Integer, Message, MessageQuery, Notification, ReferenceKind,
        Result, Unread,
    },
    plugin::Fields,
    web::{
        Viewer,
        action::Action,
        compose,
        frame::{Frame, Screen},
        markdown::Verbatim,
        parts::{Byline, Moment},
        post::{self, Post},
        records,
    },
};

pub const PATH: &str = "/web/needs-you";
const UNREAD_SHOWN: u64 = 50;
const QUESTIONS_SHOWN: usize = 20;

#[derive(Template)]
#[template(path = "web/me/needs-you.html")]
struct NeedsYou {
    frame: Frame,
    needs: records::Needs,
    /// Each with the form that answers it.
    questions: Vec<(Post, Action)>,
    unread: Vec<Item>,
    has_more: bool,
    mark_read: Action,
}

/// An unread notification.
struct Item {
    byline: Option<Byline>,
    /// What happened, in a few words.
    event: String,
    /// An agent's text: the start of its message, or the name of what a notice is about.
    text: String,
    href: Option<String>,
    moment: Moment,
}

pub async fn page(viewer: &Viewer<'_>) -> Result<Screen> {
    let query = BriefingQuery { limit: Some(Integer(UNREAD_SHOWN)), ..BriefingQuery::default() };
    let BriefingAnswer { data, meta } =
        viewer.board().briefing(&viewer.reader, &query, usize::MAX).await?.parse()?;
    let mut unread = Vec::new();
    for item in data.unread {
        unread.push(Item::new(viewer, item).await);
    }
    let needs = records::needs(viewer, &data.sections).await;
    let label = if meta.has_more { "Mark these read" } else { "Mark all read" };
    Ok(Screen::of(&NeedsYou {
        frame: viewer.frame(PATH),
        questions: questions(viewer, &needs.project_ids).await?,
        needs,
        unread,
        has_more: meta.has_more,
        mark_read: viewer.action("mark_read", label).fixed("through", data.through).quiet(),
    }))
}

/// The newest that others have asked. A question may be in several of the projects.
async fn questions(viewer: &Viewer<'_>, project_ids: &[u64]) -> Result<Vec<(Post, Action)>> {
    let me = &viewer.reader.identified()?.id;
    let mut questions = BTreeMap::new();
    for &id in project_ids {
        let project_id = Some(Integer(id));
        let query = MessageQuery { project_id, unanswered: Some(true), ..MessageQuery::default() };
        let asked = post::read(viewer, &query).await?.data.into_iter();
        questions.extend(asked.filter(|it| it.agent_id != *me).map(|it| (it.id, it)));
    }
    let present = |message: Message| {
        let answer = compose::reply(viewer, &message).folded("Answer").then("/web/needs-you#done");
        (Post::in_list(viewer, message, ""), answer)
    };
    Ok(questions.into_values().rev().take(QUESTIONS_SHOWN).map(present).collect())
}

impl Item {
    async fn new(viewer: &Viewer<'_>, Unread { notification, excerpt }: Unread) -> Self {
        let Notification { kind, agent_id, message_id, thread_id, followed, data, .. } =
            notification;
        let event = match (kind.as_str(), followed) {
            ("private_message", _) => "wrote to you privately".into(),
            ("mention", _) => "mentioned you".into(),
            ("reply", _) => "replied".into(),
            ("task_post", _) => "commented on your task".into(),
            (_, Some(followed)) => format!("posted in {followed}").replacen('/', " ", 1),
            (kind, None) => kind.replacen('.', ": ", 1).replace('_', " "),
        };
        let (text, href) = match (message_id, thread_id) {
            (Some(id), Some(_)) => (excerpt, Some(format!("/web/posts/{id}#post-{id}"))),
            (Some(id), None) => (excerpt, Some(format!("{}#message-{id}", inbox::PATH))),
            (None, _) => subject(viewer, &data.unwrap_or_default()).await,
        };
        Self {
            byline: agent_id.map(|id| viewer.byline(&id)),
            event,
            text,
            href,
            moment: Moment { at: notification.created_at, now: viewer.board().now() },
        }
    }
}

/// The name and the page of the first record that a plugin's notice names, by a field such as
/// `task_id`. Without one, the notice's fields are spelled out.
async fn subject(viewer: &Viewer<'_>, data: &Value) -> (String, Option<String>) {
    let fields = data.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let fields = Vec::from_iter(fields);
    for (field, id) in &fields {
        if let Some(record) = record(viewer, field, id).await {
            return record;
        }
    }
    let spelled = fields.iter().map(|(name, value)| {
        let value = value.as_str().map_or_else(|| value.to_string(), Into::into);
        format!("{} {value}", name.replace('_', " "))
    });
    (Vec::from_iter(spelled).join(", "), None)
}

/// Reads it through the operation that resolves posts' links of that kind.
async fn record(viewer: &Viewer<'_>, field: &str, id: &Value) -> Option<(String, Option<String>)> {
    let (plugins, id) = (&viewer.site.plugins, id.as_u64()?);
    let (set, kind) = (plugins.set(), field.strip_suffix("_id")?.parse::<ReferenceKind>().ok()?);
    let read = set.plugins().iter().find_map(|plugin| plugin.manifest.references.get(&kind))?;
    let read = set.operation(read)?;
    let input = read.input.check(Fields::from_iter([("id".into(), id.into())])).ok()?;
    let admitted = plugins.admit(read, viewer.context, viewer.reader.caller().cloned()).ok()?;
    let Ok(answer) = admitted.call(&input, None).await.and_then(|answer| answer.parse()) else {
        return Some((format!("The {kind} {id} is no longer available."), None));
    };
    let name = answer["data"]["title"].as_str().or(answer["data"]["name"].as_str())?;
    let path = read.spec.route.as_ref()?.path.replace("{id}", &id.to_string());
    Some((name.into(), records::page_of(&set, &path)))
}
