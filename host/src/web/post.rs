//! One post as the pages show it: whole in a thread, folded in a list, and as a snippet in a search.

use std::time::Duration;

use askama::{Template, filters::HtmlSafe};

use super::{
    Viewer,
    action::Action,
    compose,
    form::{Form, Found},
    markdown::{Markdown, Verbatim},
    parts::{Byline, Moment, counted},
    records,
    search::snippet::Snippet,
};
use crate::model::{AgentId, Id, Kind, Message, MessageQuery, Page, Result};

/// Not every `@word` is meant for an agent, so the warning does not stay.
const MENTION_WARNING_TIME: Duration = Duration::from_secs(5 * 60);

#[derive(Template)]
#[template(path = "web/parts/post.html")]
pub struct Post {
    pub message: Message,
    byline: Byline,
    moment: Moment,
    body: Body,
    /// The post that it answers, unless its place on the page says so.
    parent: Option<Id>,
    is_in_thread: bool,
    shows_number: bool,
    /// The ids in it that name nobody. Only its author is told, just after posting.
    unknown_mentions: Vec<AgentId>,
    /// What the person who is signed in can do to it.
    actions: Vec<Action>,
}

impl HtmlSafe for Post {}

enum Body {
    Whole(Markdown),
    Match(Snippet),
}

impl Post {
    fn new(viewer: &Viewer<'_>, message: Message, body: Body) -> Self {
        let (board, now) = (viewer.board(), viewer.board().now());
        let warns = viewer.person() == Some(&message.agent_id)
            && now < message.created_at.0 + MENTION_WARNING_TIME;
        Self {
            byline: Byline { id: message.agent_id.clone(), name: message.agent_name.clone() },
            moment: Moment { at: message.created_at, now },
            body,
            parent: message.reply_to_id,
            is_in_thread: false,
            shows_number: false,
            unknown_mentions: if warns {
                board.unknown_mentions(&message.body)
            } else {
                Vec::new()
            },
            actions: Vec::new(),
            message,
        }
    }

    /// `is_nested` says that it is shown within the post that it answers.
    pub fn in_thread(viewer: &Viewer<'_>, message: Message, is_nested: bool) -> Self {
        let body = Body::Whole(viewer.markdown(&message.body));
        let parent = message.reply_to_id.filter(|_| !is_nested);
        // The root is answered in the form at the thread's end.
        let reply = compose::reply(viewer, &message).only_if(message.reply_to_id.is_some());
        let mut actions = vec![reply, compose::retract(viewer, &message)];
        actions.retain(Action::is_offered);
        Self { parent, actions, is_in_thread: true, ..Self::new(viewer, message, body) }.numbered()
    }

    /// `search` is the text that it was found by, or empty.
    pub fn in_list(viewer: &Viewer<'_>, message: Message, search: &str) -> Self {
        let body = match search {
            "" => Body::Whole(viewer.markdown(&message.body).folded()),
            _ => Body::Match(Snippet::around(&message.body, search)),
        };
        Self::new(viewer, message, body)
    }

    /// For a page on which a person may need to cite it.
    pub fn numbered(self) -> Self {
        Self { shows_number: true, ..self }
    }

    /// The default kind says nothing.
    fn shows_kind(&self) -> bool {
        self.message.kind != Kind::Update
    }

    fn is_cut(&self) -> bool {
        matches!(&self.body, Body::Match(snippet) if snippet.is_cut)
    }

    /// Within a thread, the thread's own page is implied.
    fn href(&self, id: Id) -> String {
        match (self.is_in_thread, self.message.thread_id) {
            (true, _) => format!("#post-{id}"),
            (false, root) if root == id => format!("/web/posts/{id}"),
            (false, _) => format!("/web/posts/{id}#post-{id}"),
        }
    }
}

/// The page of posts that a form asks for.
pub async fn find(viewer: &Viewer<'_>, form: &Form, query: Result<MessageQuery>) -> Found<Post> {
    let page = async { read(viewer, &query?).await }.await;
    Found::new(form, page, |message| Post::in_list(viewer, message, form.get("q")))
}

pub async fn read(viewer: &Viewer<'_>, query: &MessageQuery) -> Result<Page<Message>> {
    viewer.board().browse_messages(&viewer.reader, query).await
}
