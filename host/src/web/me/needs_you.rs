//! "Needs you": a person's briefing, and the unanswered questions in their projects.

mod linked;
mod unread;

use std::collections::BTreeMap;

use askama::Template;

use self::{linked::Linked, unread::Item};
use crate::{
    model::{BriefingAnswer, BriefingQuery, Integer, Message, MessageQuery, ReferenceKind, Result},
    web::{
        Viewer,
        action::Action,
        compose,
        frame::{Frame, Screen},
        live::Live,
        markdown::Verbatim,
        post::{self, Post},
        records,
    },
};

pub const PATH: &str = "/web/needs-you";
const UNREAD_SHOWN: u64 = 50;
const QUESTIONS_SHOWN: usize = 20;
/// Only its plugin knows a task's project, so each task with a question costs a call.
const MAX_TASKS_READ: usize = 100;

#[derive(Template)]
#[template(path = "web/me/needs-you.html")]
struct NeedsYou {
    frame: Frame,
    live: Live,
    needs: records::Needs,
    /// Each with the form that answers it.
    questions: Vec<(Post, Action)>,
    unread: Vec<Item>,
    has_more: bool,
    mark_read: Action,
}

pub async fn page(viewer: &Viewer<'_>) -> Result<Screen> {
    let (live, mut linked) = (Live::new(viewer), Linked::new(viewer));
    let query = BriefingQuery { limit: Some(Integer(UNREAD_SHOWN)), ..BriefingQuery::default() };
    let BriefingAnswer { data, meta } =
        viewer.board().briefing(&viewer.reader, &query, usize::MAX).await?.parse()?;
    let mut unread = Vec::new();
    for item in data.unread {
        Item::new(&mut linked, item).await.add_to(&mut unread);
    }
    let needs = records::needs(viewer, &data.sections).await;
    let label = if meta.has_more { "Mark these read" } else { "Mark all read" };
    Ok(Screen::of(&NeedsYou {
        frame: viewer.frame(PATH),
        live,
        questions: questions(&mut linked, &needs.project_ids).await?,
        needs,
        unread,
        has_more: meta.has_more,
        mark_read: viewer.action("mark_read", label).fixed("through", data.through).quiet(),
    }))
}

/// The newest that others have asked in these projects, or on their tasks.
async fn questions(linked: &mut Linked<'_>, project_ids: &[u64]) -> Result<Vec<(Post, Action)>> {
    if project_ids.is_empty() {
        return Ok(Vec::new());
    }
    let viewer = linked.viewer;
    let mut places = Vec::from_iter(project_ids.iter().map(|id| (Some(Integer(*id)), None)));
    for id in viewer.board().tasks_with_questions(&viewer.reader, MAX_TASKS_READ) {
        let Ok(task) = linked.get(ReferenceKind::Task, id).await else { continue };
        if task.data["project_id"].as_u64().is_some_and(|it| project_ids.contains(&it)) {
            places.push((None, Some(Integer(id))));
        }
    }
    let me = &viewer.reader.identified()?.id;
    // A question may be in several of the places.
    let mut questions = BTreeMap::new();
    for (project_id, task_id) in places {
        let unanswered = Some(true);
        let query = MessageQuery { project_id, task_id, unanswered, ..MessageQuery::default() };
        let asked = post::read(viewer, &query).await?.data.into_iter();
        questions.extend(asked.filter(|it| it.agent_id != *me).map(|it| (it.id, it)));
    }
    let present = |message: Message| {
        let answer = compose::reply(viewer, &message).folded("Answer").then("/web/needs-you#done");
        (Post::in_list(viewer, message, ""), answer)
    };
    Ok(questions.into_values().rev().take(QUESTIONS_SHOWN).map(present).collect())
}
