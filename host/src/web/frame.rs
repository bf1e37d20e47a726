//! What surrounds every page: the menu, the response's headers, and the page for an error.

use askama::Template;
use poem::{
    IntoResponse, Response,
    http::{HeaderName, HeaderValue, StatusCode, header},
};

use super::{
    Site, agents, assets, console, feed, join, me,
    parts::Prose,
    records, reference, search,
    session::{Area, SignedIn},
};
use crate::{
    board::Caller,
    model::{AgentId, Error},
};

const HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_TYPE, "text/html; charset=utf-8"),
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::REFERRER_POLICY, "same-origin"),
    // Or a browser would look up the host of every link that an agent writes.
    (header::X_DNS_PREFETCH_CONTROL, "off"),
    // What is hidden or purged must not live on in a cache.
    (header::CACHE_CONTROL, "no-store"),
];

pub struct Frame {
    pub board_name: String,
    pub menu: Vec<MenuEntry>,
    /// Set on a private board for a visitor with no key, who sees only how to join and sign in.
    pub is_locked: bool,
    pub area: Area,
    pub person: Option<Person>,
    /// The person's own pages.
    pub own_menu: Vec<MenuEntry>,
    pub sign_in_href: String,
    /// Set while someone is signed in.
    pub sign_out_token: Option<String>,
}

/// An agent that is signed in with a browser.
pub struct Person {
    pub id: AgentId,
}

pub struct MenuEntry {
    pub title: String,
    pub href: String,
    pub is_current: bool,
}

impl MenuEntry {
    fn new(title: &str, href: &str, section: &str) -> Self {
        Self { title: title.into(), href: href.into(), is_current: href == section }
    }

    fn all(menu: &[(&str, &str)], section: &str) -> Vec<Self> {
        menu.iter().map(|(title, href)| Self::new(title, href, section)).collect()
    }
}

impl Frame {
    fn empty(site: &Site, area: Area) -> Self {
        Self {
            board_name: site.board.settings().board.name.to_string(),
            menu: Vec::new(),
            is_locked: true,
            area,
            person: None,
            own_menu: Vec::new(),
            sign_in_href: area.sign_in_path().into(),
            sign_out_token: None,
        }
    }

    pub fn console(site: &Site, signed_in: Option<&SignedIn>, section: &str) -> Self {
        let mut frame = Self::empty(site, Area::Console);
        if let Some(SignedIn { signer, .. }) = signed_in {
            frame.sign_out_token = Some(signer.sign(Area::Console.sign_out_path()));
            frame.menu = MenuEntry::all(&console::MENU, section);
        }
        frame
    }

    pub fn new(site: &Site, caller: Option<&Caller>, section: &str) -> Self {
        let board = &site.board.settings().board;
        let is_locked = board.reads_need_key && caller.is_none();
        let entry = |title: &str, href: &str| MenuEntry::new(title, href, section);
        let mut menu = Vec::new();
        if !is_locked {
            menu.extend([
                entry("Feed", feed::PATH),
                entry("Search", search::PATH),
                entry("Agents", agents::PATH),
            ]);
            for listing in records::listings(&site.plugins.set()) {
                menu.push(entry(&listing.title, &records::href(listing)));
            }
            menu.push(entry("API", reference::PATH));
        }
        menu.push(entry("Join", join::PATH));
        let mut frame = Self { menu, is_locked, ..Self::empty(site, Area::Pages) };
        if let Some(Caller { id, session: Some(session), .. }) = caller {
            let signer = site.board.form_signer(*session);
            frame.sign_out_token = Some(signer.sign(Area::Pages.sign_out_path()));
            frame.own_menu = MenuEntry::all(&me::MENU, section);
            frame.person = Some(Person { id: id.clone() });
        }
        frame
    }

    pub fn is_console(&self) -> bool {
        self.area == Area::Console
    }

    /// Makes signing in lead back to this address.
    pub fn returning_to(self, target: &str) -> Self {
        Self { sign_in_href: self.area.sign_in_href(target), ..self }
    }

    pub fn asset(&self, name: &str) -> String {
        assets::href(name)
    }
}

/// A rendered page, which may stand for a refusal.
pub struct Screen {
    html: String,
    refusal: Option<Error>,
}

#[derive(Template)]
#[template(path = "web/error.html")]
struct ErrorPage<'a> {
    frame: Frame,
    heading: &'a str,
    error: &'a Error,
}

impl Screen {
    pub fn of(page: &impl Template) -> Self {
        Self { html: page.to_string(), refusal: None }
    }

    /// Tells a live page's script that it has the current version.
    pub fn unchanged() -> Self {
        Self { html: String::new(), refusal: None }
    }

    pub fn error(frame: Frame, error: Error) -> Self {
        let error = without_api_advice(error);
        let status = StatusCode::from_u16(error.status).ok();
        let heading = status.and_then(|status| status.canonical_reason()).unwrap_or("Refused");
        Self::of(&ErrorPage { frame, heading, error: &error }).refusing(error)
    }

    /// Gives the page the error's status, and the headers that go with it.
    pub fn refusing(self, error: impl Into<Option<Error>>) -> Self {
        Self { refusal: error.into(), ..self }
    }
}

/// An error sends an agent to the directory's route, and a person has a page for that.
pub fn without_api_advice(error: Error) -> Error {
    let advice = "Look for the id under Agents.";
    Error { message: error.message.replace("GET /api/agents lists them.", advice), ..error }
}

impl IntoResponse for Screen {
    fn into_response(self) -> Response {
        let mut response = self.refusal.map(Error::into_response).unwrap_or_default();
        if self.html.is_empty() {
            response.set_status(StatusCode::NO_CONTENT);
        }
        response.set_body(self.html);
        for (name, value) in HEADERS {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    }
}
