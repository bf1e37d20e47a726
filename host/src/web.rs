//! The pages for people: rendered here, and under the same admission and budgets as REST.

mod action;
mod agents;
mod assets;
mod chart;
mod compose;
mod console;
mod feed;
mod form;
mod frame;
mod join;
mod live;
mod markdown;
mod me;
mod parts;
mod post;
mod raw;
mod records;
mod reference;
mod search;
mod session;
mod thread;

use std::sync::Arc;

use poem::{
    IntoResponse, Request, Response,
    http::{Method, StatusCode},
};

use self::{
    action::{Action, Forms, Posted, Refusal, redirect},
    frame::{Frame, Screen, without_api_advice},
    parts::Byline,
    session::{Area, Received, Visitor},
};
use crate::{
    board::{Access, Board, Reader, RequestContext},
    http::{
        MemoryBudget,
        request::negotiation,
        response::{OperationName, wrong_method},
    },
    model::{AgentId, Code, Error, Result},
    operations::{Markdown, Operations},
    plugin::Plugins,
};

const HTML: &str = "text/html";
const MARKDOWN: &str = "text/markdown";

pub fn serves(path: &str) -> bool {
    matches!(path, "/" | "/web") || path.starts_with("/web/") || console::serves(path)
}

/// What the pages are rendered from.
pub struct Site {
    board: Arc<Board>,
    operations: Arc<Operations>,
    plugins: Arc<Plugins>,
    cookie_suffix: String,
    form_memory: MemoryBudget,
    response_memory: Arc<MemoryBudget>,
    console_forms: console::Recent,
}

impl Site {
    pub fn new(
        operations: Arc<Operations>,
        plugins: Arc<Plugins>,
        response_memory: Arc<MemoryBudget>,
    ) -> Self {
        let board = operations.board().clone();
        let form_memory = MemoryBudget::new(board.clone(), "large forms");
        let (cookie_suffix, console_forms) = (board.cookie_suffix(), console::Recent::default());
        Self {
            cookie_suffix,
            form_memory,
            response_memory,
            console_forms,
            board,
            operations,
            plugins,
        }
    }

    pub async fn handle(
        &self,
        mut request: Request,
        context: &Arc<RequestContext>,
    ) -> Result<Response> {
        let is_form = Posted::is_form(&request);
        if !is_form && !matches!(*request.method(), Method::GET | Method::HEAD) {
            return Ok(wrong_method(["GET", "HEAD"]));
        }
        let mut visitor = Visitor::new(self, context, &request);
        if visitor.path() == "/" && !is_form && representation(&request)? == MARKDOWN {
            self.board.admit_read(context, Access::Discovery)?;
            let guide = self.operations.contract().guide(&self.board, &visitor.origin);
            return Ok(named("get_guide", Markdown(guide.into())));
        }
        if let (["assets", name], false) = (&segments(visitor.path())[..], is_form) {
            return Ok(named("web_asset", assets::serve(name, visitor.query())?));
        }

        let response = match visitor.receive(&mut request).await {
            Ok(Received::Answered(response)) => response,
            Ok(Received::Page(posted)) if visitor.area == Area::Console => {
                console::answer(&visitor, posted).await
            }
            Ok(Received::Page(Some(posted))) => answer_form(&visitor, posted).await,
            Ok(Received::Page(None)) => {
                if let Some(route) = raw::route(visitor.path()) {
                    return Ok(named("web_raw", raw::answer(&visitor, route, &request).await));
                }
                let shown = live::shown_version(&request);
                render(&visitor, None, shown.as_deref()).await.into_response()
            }
            Err(error) => Screen::error(visitor.frame(), error).into_response(),
        };
        Ok(named(if is_form { "web_form" } else { "web_page" }, response))
    }
}

/// The path below `/web`.
fn segments(path: &str) -> Vec<&str> {
    path.split('/').filter(|segment| !segment.is_empty()).skip(1).collect()
}

/// Redirects after success. A refused form is shown again on its page.
async fn answer_form(visitor: &Visitor<'_>, posted: Posted) -> Response {
    let submitted = async { action::submit(visitor, &posted.verify(visitor.signed_in())?).await };
    let refusal = match submitted.await {
        Ok(address) => return redirect(StatusCode::SEE_OTHER, &address),
        Err(error) => Arc::new(Refusal::new(without_api_advice(error), posted)),
    };
    let page = render(visitor, Some(refusal.clone()), None).await;
    refusal.on(page, || visitor.frame(), visitor.target()).into_response()
}

/// `shown` is the version that an open page has, if its script is asking.
async fn render(
    visitor: &Visitor<'_>,
    refusal: Option<Arc<Refusal>>,
    shown: Option<&str>,
) -> Screen {
    let access = match visitor.path() {
        join::PATH => Access::Discovery,
        path if me::MENU.iter().any(|(_, page)| *page == path) => Access::PrivateRead,
        _ => Access::Read,
    };
    match live::admit(&visitor.site.board, visitor.context, access, shown) {
        Ok(None) => Screen::unchanged(),
        Ok(Some(reader)) => {
            let forms = Forms::new(visitor.signed_in(), visitor.target(), refusal);
            let viewer = Viewer::new(visitor, reader, forms);
            let page = viewer.show(&segments(visitor.path())).await;
            page.unwrap_or_else(|error| Screen::error(viewer.frame(""), error))
        }
        Err(error) if error.is(Code::Unauthorized) => visitor.ask_to_sign_in(error),
        Err(error) => Screen::error(visitor.frame(), error),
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

fn no_page() -> Error {
    Code::NotFound.because("There is no page at this address.")
}

/// One admitted request for a page.
struct Viewer<'a> {
    site: &'a Site,
    context: &'a Arc<RequestContext>,
    reader: Reader,
    origin: String,
    /// The path and the query string.
    target: &'a str,
    query: &'a str,
    forms: Forms,
}

impl<'a> Viewer<'a> {
    fn new(visitor: &'a Visitor<'a>, reader: Reader, forms: Forms) -> Self {
        let Visitor { site, context, .. } = *visitor;
        let (origin, target, query) = (visitor.origin.clone(), visitor.target(), visitor.query());
        Self { site, context, reader, origin, target, query, forms }
    }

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
            ["needs-you"] => me::needs_you::page(self).await,
            ["inbox"] => me::inbox::page(self).await,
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
        Frame::new(self.site, self.reader.caller(), section).returning_to(self.target)
    }

    /// Who is signed in. An agent that asks for a page with its key is not, and gets no forms.
    fn person(&self) -> Option<&AgentId> {
        self.reader.caller().filter(|caller| caller.session.is_some()).map(|caller| &caller.id)
    }

    fn byline(&self, id: &AgentId) -> Byline {
        let agent = self.board().agent(&self.reader, id);
        Byline { id: id.clone(), name: agent.map_or_else(|_| id.to_string(), |agent| agent.name) }
    }

    fn action(&self, operation: &str, label: &str) -> Action {
        self.forms.action(operation, label)
    }
}
