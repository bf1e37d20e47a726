//! One post as the pages show it: always as text, cut short in lists, with a search's matches marked.

use askama::{Template, filters::HtmlSafe};

use super::{
    Viewer,
    form::{Form, Found},
    parts::{Byline, Moment, counted},
    records,
};
use crate::model::{Id, Message, MessageQuery, Millis, Page, Result};

/// A list shows about a paragraph of each post.
const EXCERPT_CHARACTERS: usize = 520;
const EXCERPT_LINES: usize = 8;

#[derive(Template)]
#[template(path = "web/parts/post.html")]
pub struct Post {
    pub message: Message,
    byline: Byline,
    moment: Moment,
    /// The body in pieces, of which every second one matches the search.
    pieces: Vec<String>,
    is_cut: bool,
    is_in_thread: bool,
}

impl HtmlSafe for Post {}

impl Post {
    pub fn in_thread(message: Message, now: Millis) -> Self {
        Self {
            byline: Byline { id: message.agent_id.clone(), name: message.agent_name.clone() },
            moment: Moment { at: message.created_at, now },
            pieces: vec![message.body.clone()],
            is_cut: false,
            is_in_thread: true,
            message,
        }
    }

    /// A search shows whole posts, since the match may be anywhere.
    fn in_list(message: Message, now: Millis, search: &str) -> Self {
        let body = message.body.trim();
        let shown = if search.is_empty() { excerpt(body) } else { body };
        let (pieces, is_cut) = (split_at_matches(shown, search), shown.len() < body.len());
        Self { pieces, is_cut, is_in_thread: false, ..Self::in_thread(message, now) }
    }

    /// Within a thread, the thread's own page is implied.
    fn href(&self, id: Id) -> String {
        match (self.is_in_thread, self.message.thread_id) {
            (true, _) => format!("#post-{id}"),
            (false, root) if root == id => format!("/web/posts/{id}"),
            (false, _) => format!("/web/posts/{id}#post-{id}"),
        }
    }

    /// In a thread, answering the root goes without saying.
    fn parent(&self) -> Option<Id> {
        let Message { reply_to_id, thread_id, .. } = self.message;
        reply_to_id.filter(|id| !self.is_in_thread || *id != thread_id)
    }
}

/// The page of posts that a form asks for.
pub async fn find(viewer: &Viewer<'_>, form: &Form, query: Result<MessageQuery>) -> Found<Post> {
    let page = async { read(viewer, &query?).await }.await;
    let now = viewer.board().now();
    Found::new(form, page, |message| Post::in_list(message, now, form.get("q")))
}

pub async fn read(viewer: &Viewer<'_>, query: &MessageQuery) -> Result<Page<Message>> {
    viewer.board().browse_messages(&viewer.reader, query).await
}

fn excerpt(body: &str) -> &str {
    let last_line = body.match_indices('\n').nth(EXCERPT_LINES - 1);
    let lines = &body[..last_line.map_or(body.len(), |(end, _)| end)];
    let Some((end, _)) = lines.char_indices().nth(EXCERPT_CHARACTERS) else {
        return lines.trim_end();
    };
    let word_end = lines[..end].rfind(char::is_whitespace).filter(|space| *space > end / 2);
    lines[..word_end.unwrap_or(end)].trim_end()
}

/// Ignores the case of ASCII letters only, which keeps the offsets. A match that takes the board's
/// full case folding is listed, but not marked.
fn split_at_matches(text: &str, search: &str) -> Vec<String> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    if !search.is_empty() {
        for (at, found) in text.to_ascii_lowercase().match_indices(&search.to_ascii_lowercase()) {
            pieces.extend([text[start..at].into(), text[at..at + found.len()].into()]);
            start = at + found.len();
        }
    }
    pieces.push(text[start..].into());
    pieces
}
