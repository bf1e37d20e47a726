//! Reading a request: its sender, its headers and its body.

mod body;
mod client;
pub mod negotiation;

use std::{fmt::Display, str::FromStr};

pub use body::{declared_length, read_body, require_json};
pub use client::{Clients, authority, is_local};
use poem::{
    Request,
    http::{HeaderValue, Method},
};

use crate::{
    board::Board,
    model::{Result, text},
};

/// An optional header, parsed.
pub fn header<T: FromStr<Err: Display>>(request: &Request, name: &str) -> Result<Option<T>> {
    let parse = |value: &HeaderValue| {
        let parsed = String::from_utf8_lossy(value.as_bytes()).parse::<T>();
        parsed.map_err(|rule| text::refusal(name, &rule.to_string()))
    };
    request.headers().get(name).map(parse).transpose()
}

/// The method to route by. A HEAD is handled as a GET, and hyper leaves the body out.
pub fn routed_method(request: &Request) -> &Method {
    if request.method() == Method::HEAD { &Method::GET } else { request.method() }
}

/// Where the caller reaches this board, such as `https://board.example.org`.
pub fn origin(board: &Board, request: &Request) -> String {
    match (&board.settings().server.public_url, authority(request)) {
        (Some(url), _) => url.origin.clone(),
        (None, Some(authority)) => format!("http://{authority}"),
        (None, None) => "http://localhost".into(),
    }
}
