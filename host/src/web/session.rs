//! Signing in and out, on the pages and in the console.

mod cookie;

use std::sync::Arc;

use askama::Template;
use poem::{
    IntoResponse, Request, Response,
    http::{StatusCode, Uri},
};

pub use self::cookie::{Area, SignedIn};
use super::{
    Site,
    action::{Posted, redirect},
    console, feed,
    form::Form,
    frame::{Frame, Screen},
    me::needs_you,
    parts::Prose,
    serves,
};
use crate::{
    board::RequestContext,
    http::request::origin,
    model::{Account, CONSOLE_PATH, Code, Error, Result, SessionToken, Token},
};

const SIGN_IN: &str = "/web/sign-in";
const SIGN_OUT: &str = "/web/sign-out";
const CONSOLE_SIGN_IN: &str = "/api/admin/console/sign-in";
const CONSOLE_SIGN_OUT: &str = "/api/admin/console/sign-out";

#[derive(Template)]
#[template(path = "web/forms/sign-in.html")]
struct SignInPage<'a> {
    frame: Frame,
    area: Area,
    origin: &'a str,
    /// The page to go on to.
    next: &'a str,
    /// A link that is good, and waits for a click.
    link: Option<&'a SessionToken>,
    problem: Option<&'a Error>,
}

impl SignInPage<'_> {
    fn agent(&self) -> Option<&str> {
        match &self.link?.account {
            Account::Agent(id) => Some(id.as_str()),
            Account::Operator => None,
        }
    }
}

impl Area {
    pub fn sign_in_path(self) -> &'static str {
        if self == Self::Console { CONSOLE_SIGN_IN } else { SIGN_IN }
    }

    pub fn sign_out_path(self) -> &'static str {
        if self == Self::Console { CONSOLE_SIGN_OUT } else { SIGN_OUT }
    }

    pub fn home(self) -> &'static str {
        if self == Self::Console { CONSOLE_PATH } else { feed::PATH }
    }

    /// `next` if it is one of this area's own pages, so that signing in cannot lead to another site.
    fn destination(self, next: &str) -> &str {
        let path = next.split('?').next().unwrap_or_default();
        let is_ours = match self {
            Self::Pages => serves(path) && !console::serves(path),
            Self::Console => console::serves(path),
        };
        let is_page = ![self.sign_in_path(), self.sign_out_path()].contains(&path);
        let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic());
        if is_ours && is_page && is_plain { next } else { self.home() }
    }

    /// The sign-in page, set to return to `next`.
    pub fn sign_in_href(self, next: &str) -> String {
        let next = Some(self.destination(next)).filter(|next| *next != self.home());
        let query = next.map(|next| form_urlencoded::byte_serialize(next.as_bytes()));
        let query = query.map(|next| format!("?next={}", String::from_iter(next)));
        format!("{}{}", self.sign_in_path(), query.unwrap_or_default())
    }
}

/// One request from a browser, and who sent it.
pub struct Visitor<'a> {
    pub site: &'a Site,
    pub context: &'a Arc<RequestContext>,
    pub area: Area,
    pub origin: String,
    uri: Uri,
    signed_in: Option<SignedIn>,
}

pub enum Received {
    /// It was about signing in or out.
    Answered(Response),
    /// It is for a page, with the form that was posted there, if any.
    Page(Option<Posted>),
}

impl<'a> Visitor<'a> {
    pub fn new(site: &'a Site, context: &'a Arc<RequestContext>, request: &Request) -> Self {
        let uri = request.uri().clone();
        let area = if console::serves(uri.path()) { Area::Console } else { Area::Pages };
        Self { site, context, area, origin: origin(&site.board, request), uri, signed_in: None }
    }

    pub fn path(&self) -> &str {
        self.uri.path()
    }

    pub fn query(&self) -> &str {
        self.uri.query().unwrap_or_default()
    }

    /// The path and the query string.
    pub fn target(&self) -> &str {
        self.uri.path_and_query().map_or("/", |target| target.as_str())
    }

    pub fn signed_in(&self) -> Option<&SignedIn> {
        self.signed_in.as_ref()
    }

    /// Resumes the cookie's session, and reads the form.
    pub async fn receive(&mut self, request: &mut Request) -> Result<Received> {
        self.signed_in = self.area.resume(self.site, request, self.context).await?;
        let is_sign_in = self.path() == self.area.sign_in_path();
        if !Posted::is_form(request) {
            let page = is_sign_in.then(|| self.show()).transpose()?;
            return Ok(
                page.map_or(Received::Page(None), |it| Received::Answered(it.into_response()))
            );
        }
        let posted = Posted::read(self.site, request, self.context).await?;
        Ok(if is_sign_in {
            Received::Answered(self.sign_in(request, &posted).await)
        } else if self.path() == self.area.sign_out_path() {
            Received::Answered(self.sign_out(request, &posted).await?)
        } else {
            Received::Page(Some(posted))
        })
    }

    /// The sign-in page, in place of one that the visitor may not see.
    pub fn ask_to_sign_in(&self, error: Error) -> Screen {
        self.page(self.target(), None, None).refusing(error)
    }

    /// A link is only shown here, and is used by the form. So a preview of it uses nothing up.
    fn show(&self) -> Result<Screen> {
        let query = Form::read(self.area.sign_in_path(), self.query(), &["link", "next"])?;
        let link = Some(query.get("link")).filter(|link| !link.is_empty());
        let next = match (query.get("next"), link, self.area) {
            ("", Some(_), Area::Pages) => needs_you::PATH,
            (next, ..) => next,
        };
        Ok(match link.map(|link| self.check_link(link)).transpose() {
            Ok(link) => self.page(next, link.as_ref(), None),
            Err(error) => self.page(next, None, Some(&error)).refusing(error),
        })
    }

    async fn sign_in(&self, request: &Request, posted: &Posted) -> Response {
        let (board, next) = (&self.site.board, posted.get("next"));
        let key = Token::new(pasted_key(posted.get("key")).as_bytes());
        let started = match (posted.get("link"), self.area) {
            // The browser sends the form again to the console, so that a proxy which denies the
            // console also denies starting a session for it.
            ("", Area::Pages) if board.is_operator_key(key) => {
                return redirect(StatusCode::TEMPORARY_REDIRECT, CONSOLE_SIGN_IN);
            }
            ("", Area::Pages) => board.sign_in(self.context, key).await.map_err(for_a_person),
            ("", Area::Console) => board.sign_in_operator(self.context, key).await,
            (link, _) => match self.check_link(link) {
                Ok(link) => board.sign_in_by_link(&link).await,
                // The second click of a double click.
                Err(_) if self.is_signed_in_by(link) => return self.go_on(next),
                Err(error) => Err(error),
            },
        };
        match started {
            Ok(token) => {
                // The new cookie replaces the old, whose session nobody could then end.
                if let Some(earlier) = self.signed_in() {
                    board.sign_out(&earlier.token).await.ok();
                }
                let mut response = self.go_on(next);
                self.area.set_cookie(self.site, request, Some(&token), &mut response);
                response
            }
            Err(error) => self.page(next, None, Some(&error)).refusing(error).into_response(),
        }
    }

    async fn sign_out(&self, request: &Request, posted: &Posted) -> Result<Response> {
        if let Some(SignedIn { token, signer }) = self.signed_in() {
            if !signer.has_signed(self.area.sign_out_path(), posted.get("_form")) {
                let message =
                    "This page is from an earlier session. Reload it, and sign out again.";
                return Err(Code::Forbidden.because(message));
            }
            self.site.board.sign_out(token).await?;
        }
        let mut response = redirect(StatusCode::SEE_OTHER, self.area.sign_in_path());
        self.area.set_cookie(self.site, request, None, &mut response);
        Ok(response)
    }

    fn check_link(&self, link: &str) -> Result<SessionToken> {
        let link = self.site.board.check_link(self.context, link)?;
        if Area::of(&link.account) != self.area {
            return Err(Error::invalid("This link has been changed. Open it as it was given."));
        }
        Ok(link)
    }

    fn is_signed_in_by(&self, link: &str) -> bool {
        let link = link.parse::<SessionToken>().ok();
        link.zip(self.signed_in()).is_some_and(|(link, now)| link.account == now.token.account)
    }

    fn go_on(&self, next: &str) -> Response {
        redirect(StatusCode::SEE_OTHER, self.area.destination(next))
    }

    fn page(&self, next: &str, link: Option<&SessionToken>, problem: Option<&Error>) -> Screen {
        let (area, origin) = (self.area, &self.origin);
        let (frame, next) = (self.frame(), area.destination(next));
        Screen::of(&SignInPage { frame, area, origin, next, link, problem })
    }

    pub fn frame(&self) -> Frame {
        let Self { site, context, area, .. } = *self;
        let frame = match area {
            Area::Console => Frame::console(site, self.signed_in(), self.path()),
            Area::Pages => {
                let caller = self.signed_in().and_then(|_| site.board.identify(context).ok()?);
                Frame::new(site, caller.as_ref(), "")
            }
        };
        frame.returning_to(self.target())
    }
}

/// People copy a key with what surrounds it in a file, a header or a command.
fn pasted_key(text: &str) -> &str {
    let text = text.trim_matches(|c: char| c.is_whitespace() || "\"'\u{FEFF}".contains(c));
    text.strip_prefix("Bearer ").unwrap_or(text)
}

/// The API's advice is about headers, which a person never sets.
fn for_a_person(error: Error) -> Error {
    let message = "This board does not know that key. A key starts with `ac_`, and stops working \
                   when it is replaced.";
    if error.is(Code::Unauthorized) { Code::Unauthorized.because(message) } else { error }
}
