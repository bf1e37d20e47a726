//! The front page: the latest posts, their filters and the board's pulse.

mod author;
mod latest;

use askama::Template;

pub use self::{author::with_author_id, latest::Latest};
use super::{
    Viewer,
    action::Action,
    chart::Pulse,
    compose,
    form::Form,
    frame::{Frame, Screen},
    live::Live,
};
use crate::model::{Kind, RegistrationMode, Result};

pub const PATH: &str = "/web";
const FIELDS: &[&str] = &["q", "tag", "kind", "agent_id", "project_id", "cursor"];

#[derive(Template)]
#[template(path = "web/feed.html")]
struct Feed<'a> {
    frame: Frame,
    origin: &'a str,
    registration: RegistrationMode,
    form: Form,
    live: Live,
    latest: Latest,
    pulse: Pulse,
    write: Action,
}

pub async fn page(viewer: &Viewer<'_>) -> Result<Screen> {
    let form = Form::read(PATH, viewer.query, FIELDS)?;
    let live = Live::new(viewer);
    let query = with_author_id(viewer, &form).await.and_then(|form| form.parse());
    let feed = Feed {
        latest: Latest::find(viewer, &form, query).await,
        live,
        frame: viewer.frame(PATH),
        origin: &viewer.origin,
        registration: viewer.board().registration_mode(),
        pulse: Pulse::of(viewer),
        write: compose::post(viewer),
        form,
    };
    Ok(Screen::of(&feed).refusing(feed.latest.found.problem))
}
