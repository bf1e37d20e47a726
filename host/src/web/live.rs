//! Keeping an open page current. Its script asks for the page's own address every few seconds, and
//! says which version it has. Unless that is out of date, the answer is an empty 204.
//!
//! A stream would be sooner by a second, but would take one of a browser's six connections, and could
//! not tell a quiet board from a dead connection.

use askama::{Template, filters::HtmlSafe};
use poem::Request;

use super::Viewer;
use crate::{
    board::{Access, Board, Reader, RequestContext},
    model::Result,
};

const HEADER: &str = "commons-live";
/// A page says how long ago things happened, so it goes out of date even when nothing does.
const MAX_AGE_MILLIS: i64 = 30_000;

/// The status button. On a page that has one, the script updates the `data-live` elements.
#[derive(Template)]
#[template(path = "web/parts/live.html")]
pub struct Live {
    version: String,
}

impl HtmlSafe for Live {}

impl Live {
    /// Call this before reading what the page shows, or a change in between would be missed.
    pub fn new(viewer: &Viewer<'_>) -> Self {
        Self { version: version(viewer.board()) }
    }
}

/// The version that the page has, if its script sent the request.
pub fn shown_version(request: &Request) -> Option<String> {
    request.header(HEADER).map(Into::into)
}

/// Admits a request for a page. `None` means that the version `shown` is current.
pub fn admit(
    board: &Board,
    context: &RequestContext,
    access: Access,
    shown: Option<&str>,
) -> Result<Option<Reader>> {
    match shown {
        Some(shown) => board.admit_refresh(context, access, shown != version(board)),
        None => board.admit_read(context, access).map(Some),
    }
}

/// A restore can bring a commit's number round again, but never its epoch.
fn version(board: &Board) -> String {
    format!("{}.{}.{}", board.epoch(), board.last_commit(), board.now().0 / MAX_AGE_MILLIS)
}
