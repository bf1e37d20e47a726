//! The operator's console. It has a path, a cookie and a menu of its own.

mod actions;
mod agents;
mod audit;
mod moderation;
mod overview;

use std::sync::Arc;

use poem::{IntoResponse, Response, http::StatusCode};

pub use self::actions::Recent;
use super::{
    Viewer,
    action::{Action, Forms, Posted, Refusal, redirect},
    frame::{Frame, Screen, without_api_advice},
    no_page,
    session::Visitor,
};
use crate::{
    board::{Access, FromPermit, Operator},
    model::{CONSOLE_PATH, Code, Invitation, Result},
};

const HELD: &str = "/api/admin/console/held";
const POSTS: &str = "/api/admin/console/posts";
const AGENTS: &str = "/api/admin/console/agents";
const AUDIT: &str = "/api/admin/console/audit";

pub const MENU: [(&str, &str); 5] = [
    ("Overview", CONSOLE_PATH),
    ("Held posts", HELD),
    ("Posts and records", POSTS),
    ("Agents", AGENTS),
    ("Audit log", AUDIT),
];

/// Only exact paths are served. A proxy resolves `..` and escapes before it applies its rules, and
/// then passes the path on as it came, so `/api/admin/console/../../..` would get past a denial.
pub fn serves(path: &str) -> bool {
    let area = super::session::Area::Console;
    path.starts_with(CONSOLE_PATH)
        && (MENU.iter().any(|(_, page)| *page == path)
            || [area.sign_in_path(), area.sign_out_path()].contains(&path))
}

pub async fn answer(visitor: &Visitor<'_>, posted: Option<Posted>) -> Response {
    let Some(posted) = posted else { return render(visitor, None, None).await.into_response() };
    let performed = async { actions::perform(visitor, posted.verify(visitor.signed_in())?).await };
    let refusal = match performed.await {
        // A code is a secret, so it is shown at once and is put in no address.
        Ok(Some(invitation)) => {
            return render(visitor, None, Some(invitation)).await.into_response();
        }
        Ok(None) => return redirect(StatusCode::SEE_OTHER, &format!("{}#done", visitor.target())),
        Err(error) => Arc::new(Refusal::new(without_api_advice(error), posted)),
    };
    let page = render(visitor, Some(refusal.clone()), None).await;
    refusal.on(page, || visitor.frame(), visitor.target()).into_response()
}

async fn render(
    visitor: &Visitor<'_>,
    refusal: Option<Arc<Refusal>>,
    invitation: Option<Arc<Invitation>>,
) -> Screen {
    let reader = match admit(visitor) {
        Ok(operator) => operator.into_reader(),
        Err(error) if error.is(Code::Unauthorized) => return visitor.ask_to_sign_in(error),
        Err(error) => return Screen::error(visitor.frame(), error),
    };
    let forms = Forms::new(visitor.signed_in(), visitor.target(), refusal);
    let console = Console { visitor, viewer: Viewer::new(visitor, reader, forms) };
    let page = match visitor.path() {
        CONSOLE_PATH => overview::page(&console, invitation).await,
        HELD => moderation::held(&console).await,
        POSTS => moderation::posts(&console).await,
        AGENTS => agents::page(&console),
        AUDIT => audit::page(&console).await,
        _ => Err(no_page()),
    };
    page.unwrap_or_else(|error| Screen::error(visitor.frame(), error))
}

fn admit(visitor: &Visitor) -> Result<Operator> {
    Operator::from_permit(visitor.site.board.admit(visitor.context, Access::Operator)?)
}

/// One admitted request for a page of the console.
struct Console<'a> {
    visitor: &'a Visitor<'a>,
    viewer: Viewer<'a>,
}

impl Console<'_> {
    fn operator(&self) -> Result<Operator> {
        admit(self.visitor)
    }

    fn frame(&self) -> Frame {
        self.visitor.frame()
    }

    /// `operation` is one of those that [`actions`] performs.
    fn action(&self, operation: &str, label: &str) -> Action {
        self.viewer.action(operation, label)
    }
}
