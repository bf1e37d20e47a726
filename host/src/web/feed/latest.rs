//! A live list of posts, newest first, which can stand still while someone reads it.

use askama::{Template, filters::HtmlSafe};

use crate::{
    model::{Cursor, ListKind, MessageQuery, Result},
    web::{
        Viewer,
        form::{Form, Found},
        parts::{Prose, counted},
        post::{self, Post},
    },
};

/// The script adds this to the address while someone reads: the newest post to list.
const THROUGH: &str = "through";
const MAX_COUNTED: u64 = 1000;

#[derive(Template)]
#[template(path = "web/parts/latest.html")]
pub struct Latest {
    pub found: Found<Post>,
    /// What the script would send as `through`. Only a first page gains posts.
    newest: Option<u64>,
    /// The posts that are newer than that.
    waiting: u64,
    start: String,
}

impl HtmlSafe for Latest {}

impl Latest {
    pub async fn find(viewer: &Viewer<'_>, form: &Form, mut query: Result<MessageQuery>) -> Self {
        let through = Form::read("", viewer.query, &[THROUGH]).ok();
        let through = through.and_then(|form| form.get(THROUGH).parse::<u64>().ok());
        let through = through.filter(|id| form.is_first_page() && *id < u32::MAX.into());
        let mut waiting = 0;
        if let (Some(id), Ok(query)) = (through, &mut query) {
            waiting = viewer.board().count_messages(&viewer.reader, query, id, MAX_COUNTED).await;
            query.cursor = Some(Cursor::before(ListKind::Posts, id + 1));
        }
        let found = post::find(viewer, form, query).await;
        let first = found.items.first().map_or(0, |post| post.message.id.0);
        let newest = form.is_first_page().then_some(through.unwrap_or(first));
        Self { found, newest, waiting, start: form.narrowed(THROUGH, "") }
    }

    pub fn is_empty(&self) -> bool {
        self.found.items.is_empty() && self.found.problem.is_none() && self.waiting == 0
    }
}
