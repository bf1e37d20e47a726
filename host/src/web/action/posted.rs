//! Receiving a form: that it comes from one of this board's pages, and what to show if it is refused.

use std::sync::atomic::{AtomicBool, Ordering};

use askama::Template;
use poem::{
    Request, Response,
    http::{Method, StatusCode, header},
};
use sha2::{Digest, Sha256};

use super::Call;
use crate::{
    board::{FormSigner, RequestContext},
    http::request::{authority, declared_length, read_body},
    model::{Code, Error, Result, text, to_json},
    web::{
        Site,
        frame::{Frame, Screen},
        parts::Prose,
        session::SignedIn,
    },
};

/// A browser sends up to twelve bytes for a character. Operations have smaller limits of their own.
const MAX_BYTES: usize = 256 << 10;
const MAX_FIELDS: usize = 200;

const CALL: &str = "_call";
const TOKEN: &str = "_form";

/// A form's fields, in order.
#[derive(Default)]
pub struct Posted(pub(super) Vec<(String, String)>);

impl Posted {
    pub fn is_form(request: &Request) -> bool {
        let media_type = request.content_type().and_then(|value| value.split(';').next());
        request.method() == Method::POST
            && media_type.is_some_and(|it| {
                it.trim().eq_ignore_ascii_case("application/x-www-form-urlencoded")
            })
    }

    pub async fn read(
        site: &Site,
        request: &mut Request,
        context: &RequestContext,
    ) -> Result<Self> {
        if !is_same_origin(site, request) {
            let message = "This form was sent from another site, so nothing was done.";
            return Err(Code::Forbidden.because(message));
        }
        let length = declared_length(request).unwrap_or(u64::MAX).min(MAX_BYTES as u64);
        let _reservation = site.form_memory.reserve(length, context).await?;
        let body = request.take_body();
        let body = read_body(&site.board, request, body, MAX_BYTES).await?;
        if percent_encoding::percent_decode(&body).decode_utf8().is_err() {
            return Err(Error::invalid("The form must be sent as UTF-8."));
        }
        // Browsers send each line break as CRLF, whatever was typed.
        let fields = form_urlencoded::parse(&body).take(MAX_FIELDS + 1);
        let fields = fields.map(|(name, value)| (name.into(), value.replace("\r\n", "\n")));
        let posted = Self(fields.collect());
        if posted.0.len() > MAX_FIELDS {
            return Err(Error::invalid(format!("A form may have at most {MAX_FIELDS} fields.")));
        }
        Ok(posted)
    }

    /// Empty when the field is absent.
    pub fn get(&self, name: &str) -> &str {
        self.0.iter().find(|(field, _)| field == name).map_or("", |(_, value)| value)
    }

    fn typed(&self) -> impl Iterator<Item = &(String, String)> {
        self.0.iter().filter(|(name, _)| ![CALL, TOKEN].contains(&name.as_str()))
    }

    /// Checks that a page offered this form to this session.
    pub fn verify(&self, signed_in: Option<&SignedIn>) -> Result<Submission> {
        let signed_out =
            || Code::Unauthorized.because("You are not signed in, so nothing was done.");
        let signer = &signed_in.ok_or_else(signed_out)?.signer;
        let call = self.get(TOKEN).split_once('.').and_then(|(nonce, signature)| {
            let is_signed = signer.has_signed(&signed_text(nonce, self.get(CALL)), signature);
            is_signed.then(|| serde_json::from_str::<Call>(self.get(CALL)).ok())?
        });
        let Call { operation, fixed, keep_blank, refuse_blank, then, .. } =
            call.ok_or_else(|| {
                Code::Forbidden
                    .because("This form is not from your present session, so nothing was done.")
            })?;
        let mut emptied = self.typed().filter(|(_, value)| value.trim().is_empty());
        if let Some((name, _)) = emptied.find(|(name, _)| refuse_blank.contains(name)) {
            return Err(Error::invalid(format!("{name}: can be changed here, but not emptied")));
        }
        let is_free = |name: &String| !fixed.iter().any(|(fixed, _)| fixed == name);
        let typed = self.typed().filter(|(name, value)| is_free(name) && !value.trim().is_empty());
        let mut fields: Vec<_> = typed.chain(&fixed).cloned().collect();
        for name in keep_blank {
            if !fields.iter().any(|(sent, _)| *sent == name) {
                fields.push((name, String::new()));
            }
        }
        let fingerprint = hex::encode(Sha256::digest(to_json(&self.0)));
        Ok(Submission { operation, fields: Self(fields), fingerprint, then })
    }
}

/// `SameSite` is not enough, because it counts every port of a host as one site. A request with
/// neither header is from no browser, and so carries nobody's cookie but its sender's.
fn is_same_origin(site: &Site, request: &Request) -> bool {
    if let Some(fetch_site) = request.headers().get("sec-fetch-site") {
        return fetch_site == "same-origin" || fetch_site == "none";
    }
    let Some(origin) = request.headers().get(header::ORIGIN) else { return true };
    let public = site.board.settings().server.public_url.as_ref();
    let host = origin.to_str().ok().and_then(|origin| Some(origin.split_once("://")?.1));
    public.is_some_and(|url| *origin == url.origin)
        || host.zip(authority(request)).is_some_and(|(host, asked)| asked == *host)
}

/// A nonce, and the signature of it and the call. The nonce tells a second click from a second form.
pub(super) fn token(signer: &FormSigner, call: &str) -> String {
    let nonce = format!("{:016x}", rand::random::<u64>());
    format!("{nonce}.{}", signer.sign(&signed_text(&nonce, call)))
}

fn signed_text(nonce: &str, call: &str) -> String {
    format!("{nonce}.{call}")
}

/// A form that a page offered, as it was filled in.
pub struct Submission {
    pub operation: String,
    /// The fixed ones, and those typed that are not blank.
    pub fields: Posted,
    /// The same for each click on one copy of a form, until what is typed in it changes.
    pub fingerprint: String,
    pub(super) then: Option<String>,
}

pub fn redirect(status: StatusCode, address: &str) -> Response {
    Response::builder().status(status).header(header::LOCATION, address).finish()
}

/// Why a form was refused, and what was typed in it.
pub struct Refusal {
    pub(super) error: Error,
    pub(super) typed: Posted,
    is_shown: AtomicBool,
}

#[derive(Template)]
#[template(path = "web/forms/refused.html")]
struct RefusedPage<'a> {
    frame: Frame,
    error: &'a Error,
    typed: Vec<&'a (String, String)>,
    target: &'a str,
}

impl Refusal {
    pub fn new(error: Error, Posted(fields): Posted) -> Self {
        let fields = fields.into_iter().map(|(name, value)| (name, text::redact_keys(value)));
        Self { error, typed: Posted(fields.collect()), is_shown: AtomicBool::new(false) }
    }

    /// Whether the form with this call is the one to show the refusal. Only one does.
    pub(super) fn claim(&self, call: &str) -> bool {
        self.typed.get(CALL) == call && !self.is_shown.swap(true, Ordering::Relaxed)
    }

    /// The page, if one of its forms showed the refusal. The page may have changed or closed since
    /// the form was filled in, and then a page of its own keeps the text.
    pub fn on(&self, page: Screen, frame: impl FnOnce() -> Frame, target: &str) -> Screen {
        let Self { error, typed, is_shown } = self;
        let typed = typed.typed().filter(|(_, value)| !value.trim().is_empty()).collect();
        let page = match is_shown.load(Ordering::Relaxed) {
            true => page,
            false => Screen::of(&RefusedPage { frame: frame(), error, typed, target }),
        };
        page.refusing(error.clone())
    }
}
