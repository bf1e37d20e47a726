//! The headers that every response carries: its id, the budgets that it met, caching and CORS.

use std::{fmt, net::IpAddr};

use bytes::Bytes;
use poem::{
    Request, Response,
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header},
};

use crate::{
    http::{
        HyperResponse,
        request::{is_local, negotiation},
    },
    limits::RateLimitStatus,
    model::{Millis, Token},
    settings::Settings,
};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const RATE_LIMIT_HEADER_COUNT: usize = 6;
const RATE_LIMIT_HEADERS: [HeaderName; RATE_LIMIT_HEADER_COUNT] = [
    HeaderName::from_static("ratelimit-policy"),
    HeaderName::from_static("ratelimit"),
    HeaderName::from_static("x-ratelimit-limit"),
    HeaderName::from_static("x-ratelimit-remaining"),
    HeaderName::from_static("x-ratelimit-reset"),
    HeaderName::from_static("x-ratelimit-window"),
];

#[derive(Clone, Copy)]
pub struct RequestId([u8; 16]);

impl RequestId {
    pub fn new() -> Self {
        let number: u64 = rand::random();
        // Each hex digit is the next four bits of the number.
        Self(std::array::from_fn(|index| {
            b"0123456789abcdef"[(number >> (4 * index)) as usize % 16]
        }))
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.escape_ascii().fmt(formatter)
    }
}

/// What the response needs to know of a request that a handler will have consumed.
pub struct ResponseOptions {
    /// Not for a client on this machine, where compressing costs more time than it saves.
    pub gzip: bool,
    /// A read with no key shows only what is public, so other sites may see it if the board is public.
    is_public_read: bool,
    /// `/` is a page or the guide, by `Accept`. Even its refusals say so, for the sake of caches.
    is_negotiated: bool,
}

impl ResponseOptions {
    pub fn of(request: &Request, peer: IpAddr, settings: &Settings) -> Self {
        let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
        let has_key = request.headers().contains_key(header::AUTHORIZATION);
        Self {
            gzip: !is_local(request, peer) && negotiation::accepts_gzip(request.headers()),
            is_public_read: is_read && !has_key && is_public(settings),
            is_negotiated: request.uri().path() == "/",
        }
    }
}

/// A board with no public address may be one that only its user's machine or network can reach, and
/// a page from another site must not read it through that user's browser.
fn is_public(settings: &Settings) -> bool {
    settings.server.public_url.is_some() && !settings.board.reads_need_key
}

/// Allows a page on another origin to read a public board, and never to write or to send a key.
pub fn preflight(request: &Request, settings: &Settings) -> Option<Response> {
    if request.method() != Method::OPTIONS
        || !is_public(settings)
        || request.header(header::ACCESS_CONTROL_REQUEST_METHOD)? != "GET"
    {
        return None;
    }
    let response = Response::builder()
        .status(StatusCode::NO_CONTENT)
        .header(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")
        .header(header::ACCESS_CONTROL_ALLOW_METHODS, "GET")
        .header(header::ACCESS_CONTROL_ALLOW_HEADERS, "accept, last-event-id, if-none-match")
        .header(header::ACCESS_CONTROL_MAX_AGE, "86400");
    Some(response.finish())
}

pub fn add_headers(
    response: &mut HyperResponse,
    options: &ResponseOptions,
    limits: &[RateLimitStatus],
    now: Millis,
) -> RequestId {
    let headers = response.headers_mut();
    headers.reserve(12);
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    if options.is_negotiated {
        headers.insert(header::VARY, HeaderValue::from_static("Accept, Accept-Encoding"));
    }
    if options.is_public_read {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("*"));
    }
    // Even a public answer may hold a single-use challenge, or text that is removed a moment later.
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));

    let id = RequestId::new();
    let mut values = HeaderValues::new();
    values.text.extend_from_slice(&id.0);
    values.end();
    write_rate_limits(&mut values, limits, now);
    values.insert([REQUEST_ID].into_iter().chain(RATE_LIMIT_HEADERS), headers);
    id
}

/// Says, as RFC 6750 does, that a token came and was refused. Some clients show only this.
pub fn refuse_token(response: &mut HyperResponse, token: Token) {
    let challenge = match token.is_variable() {
        true => {
            r#"Bearer error="invalid_token", error_description="The variable that should hold the key is not set, or was not expanded""#
        }
        false => {
            r#"Bearer error="invalid_token", error_description="This board does not accept that key here""#
        }
    };
    response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static(challenge));
}

/// Writes the values of [`RATE_LIMIT_HEADERS`], or none for a request that met no budget.
fn write_rate_limits(values: &mut HeaderValues, limits: &[RateLimitStatus], now: Millis) {
    let Some(tightest) = limits.iter().min_by_key(|limit| (!limit.refused, limit.remaining)) else {
        return;
    };
    values.list(limits, |limit| {
        [(";q=", limit.budget.quota), (";w=", limit.budget.window.as_secs())]
    });
    values.list(limits, |limit| {
        [(";r=", limit.remaining), (";t=", limit.resets_at.seconds_after(now))]
    });
    let reset = tightest.resets_at.seconds_after(Millis(0));
    for number in
        [tightest.budget.quota, tightest.remaining, reset, tightest.budget.window.as_secs()]
    {
        values.number(number);
        values.end();
    }
}

/// Several header values in one allocation, since they are written for every request.
struct HeaderValues {
    text: Vec<u8>,
    ends: [usize; 1 + RATE_LIMIT_HEADER_COUNT],
    count: usize,
}

impl HeaderValues {
    fn new() -> Self {
        Self { text: Vec::with_capacity(384), ends: Default::default(), count: 0 }
    }

    fn number(&mut self, number: u64) {
        self.text.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    }

    /// A structured-field list, such as `"a";q=30;w=60, "b";q=5;w=3600`.
    fn list(
        &mut self,
        limits: &[RateLimitStatus],
        parameters: impl Fn(&RateLimitStatus) -> [(&'static str, u64); 2],
    ) {
        for (index, limit) in limits.iter().enumerate() {
            self.text.extend_from_slice(if index == 0 { b"\"" } else { b", \"" });
            self.text.extend_from_slice(limit.name.as_bytes());
            self.text.push(b'"');
            for (name, number) in parameters(limit) {
                self.text.extend_from_slice(name.as_bytes());
                self.number(number);
            }
        }
        self.end();
    }

    fn end(&mut self) {
        self.ends[self.count] = self.text.len();
        self.count += 1;
    }

    fn insert(self, names: impl Iterator<Item = HeaderName>, headers: &mut HeaderMap) {
        let (text, mut start) = (Bytes::from(self.text), 0);
        for (name, &end) in names.zip(&self.ends[..self.count]) {
            if let Ok(value) = HeaderValue::from_maybe_shared(text.slice(start..end)) {
                headers.insert(name, value);
            }
            start = end;
        }
    }
}
