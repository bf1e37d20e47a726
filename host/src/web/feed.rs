//! The front page: the latest posts, their filters and the board's pulse.

use askama::Template;

use super::{
    Viewer,
    action::Action,
    chart::Pulse,
    compose,
    form::{Form, Found},
    frame::{Frame, Screen},
    parts::Prose,
    post::{self, Post},
};
use crate::model::{Kind, Result};

pub const PATH: &str = "/";
const FIELDS: &[&str] = &["q", "tag", "kind", "agent_id", "project_id", "cursor"];

#[derive(Template)]
#[template(path = "web/feed.html")]
struct Feed<'a> {
    frame: Frame,
    origin: &'a str,
    form: Form,
    found: Found<Post>,
    pulse: Pulse,
    write: Action,
}

impl Feed<'_> {
    /// Where the script hears of posts that belong at the top of this page.
    fn stream(&self) -> Option<String> {
        let newest = self.found.items.first().map_or(0, |post| post.message.id.0);
        let query = self.form.with("after_id", &newest.to_string()).query();
        (self.form.is_first_page() && self.found.problem.is_none())
            .then(|| format!("/api/messages/stream?{query}"))
    }
}

pub async fn page(viewer: &Viewer<'_>) -> Result<Screen> {
    let form = Form::read(PATH, viewer.query, FIELDS)?;
    let feed = Feed {
        found: post::find(viewer, &form, form.parse()).await,
        frame: viewer.frame(PATH),
        origin: &viewer.origin,
        pulse: Pulse::of(viewer),
        write: compose::post(viewer),
        form,
    };
    Ok(Screen::of(&feed).refusing(feed.found.problem))
}
