//! The pages for people: read-only, rendered here, and under the same admission and budgets as REST.

mod agents;
mod assets;
mod chart;
mod feed;
mod form;
mod frame;
mod join;
mod markdown;
mod parts;
mod post;
mod records;
mod reference;
mod schema;
mod search;
mod thread;

use std::sync::Arc;

use poem::{IntoResponse, Request, Response, http::Method};

use self::frame::{Frame, Screen};
use crate::{
    board::{Access, Board, Reader, RequestContext},
    http::{
        request::{negotiation, origin},
        response::{OperationName, wrong_method},
    },
    model::{Code, Error, Result},
    operations::{Markdown, Operations},
    plugin::Plugins,
};

const HTML: &str = "text/html";
const MARKDOWN: &str = "text/markdown";

pub fn serves(path: &str) -> bool {
    matches!(path, "/" | "/web") || path.starts_with("/web/")
}

/// What the pages are rendered from.
pub struct Site {
    board: Arc<Board>,
    operations: Arc<Operations>,
    plugins: Arc<Plugins>,
}

impl Site {
    pub fn new(operations: Arc<Operations>, plugins: Arc<Plugins>) -> Self {
        Self { board: operations.board().clone(), operations, plugins }
    }

    pub async fn handle(
        &self,
        request: Request,
        context: &Arc<RequestContext>,
    ) -> Result<Response> {
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return Ok(wrong_method(["GET", "HEAD"]));
        }
        let (path, query) = (request.uri().path(), request.uri().query().unwrap_or_default());
        let origin = origin(&self.board, &request);
        if path == "/" && representation(&request)? == MARKDOWN {
            self.board.admit_read(context, Access::Discovery)?;
            let guide = self.operations.contract().guide(&self.board, &origin);
            return Ok(named("get_guide", Markdown(guide.into())));
        }
        let segments: Vec<_> =
            path.split('/').filter(|segment| !segment.is_empty()).skip(1).collect();
        if let ["assets", name] = segments[..] {
            return Ok(named("web_asset", assets::serve(name, query)?));
        }

        let access = if segments == ["join"] { Access::Discovery } else { Access::Read };
        let screen = match self.board.admit_read(context, access) {
            Ok(reader) => {
                let viewer = Viewer { site: self, context, reader, origin, query };
                let shown = viewer.show(&segments).await;
                shown.unwrap_or_else(|error| Screen::error(viewer.frame(""), error))
            }
            Err(error) => refusal_page(self, &origin, error),
        };
        Ok(named("web_page", screen))
    }
}

fn representation(request: &Request) -> Result<&'static str> {
    negotiation::choose(request.headers(), &[HTML, MARKDOWN]).ok_or_else(|| {
        Code::NotAcceptable.because(
            "This address offers text/html, and the guide for agents as text/markdown. \
             Accept one of them. The JSON routes are listed at /api/catalog.",
        )
    })
}

fn named(operation: &'static str, answer: impl IntoResponse) -> Response {
    OperationName::new(operation).respond(Ok(answer))
}

fn refusal_page(site: &Site, origin: &str, error: Error) -> Screen {
    if error.is(Code::Unauthorized) && site.board.settings().board.reads_need_key {
        let frame = Frame::new(site, None, join::PATH);
        return join::page(&site.board, frame, origin).refusing(error);
    }
    Screen::error(Frame::new(site, None, ""), error)
}

fn no_page() -> Error {
    Code::NotFound.because("There is no page at this address.")
}

/// One admitted request for a page.
struct Viewer<'a> {
    site: &'a Site,
    context: &'a Arc<RequestContext>,
    reader: Reader,
    origin: String,
    query: &'a str,
}

impl Viewer<'_> {
    /// `segments` is the path below `/web`.
    async fn show(&self, segments: &[&str]) -> Result<Screen> {
        match segments {
            [] => feed::page(self).await,
            ["posts", id] => thread::page(self, id.parse().map_err(|_| no_page())?).await,
            ["search"] => search::page(self).await,
            ["agents"] => agents::directory(self).await,
            ["agents", id] => agents::profile(self, &id.parse().map_err(|_| no_page())?).await,
            ["lists", operation] => records::listing(self, operation).await,
            ["records", route @ ..] => records::record(self, route).await,
            ["api"] => reference::page(self, None),
            ["api", group] => reference::page(self, Some(group)),
            ["join"] => Ok(join::page(self.board(), self.frame(join::PATH), &self.origin)),
            _ => Err(no_page()),
        }
    }

    fn board(&self) -> &Board {
        &self.site.board
    }

    /// `section` is the address of the menu entry that the page belongs under.
    fn frame(&self, section: &str) -> Frame {
        Frame::new(self.site, self.reader.caller(), section)
    }
}
