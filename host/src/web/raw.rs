//! A plugin's read as the API answers it, at an address among the pages. The API ignores a session's
//! cookie, so on a private board a link to its own route would be refused.

use percent_encoding::percent_decode_str;
use poem::{
    IntoResponse, Request, Response,
    http::{HeaderValue, header},
};

use super::{frame::Screen, no_page, session::Visitor};
use crate::{
    http::download::{self, File, SANDBOX},
    model::{Code, Result, input},
    plugin::{
        Download, Fields, Operation,
        manifest::{Auth, Effect, Method, ResponseBody},
    },
};

/// A plugin's route is appended to this.
pub const PREFIX: &str = "/web/raw";

/// The plugin's route that a path stands for.
pub fn route(path: &str) -> Option<&str> {
    path.strip_prefix(PREFIX).filter(|route| route.starts_with('/'))
}

pub async fn answer(visitor: &Visitor<'_>, route: &str, request: &Request) -> Response {
    let mut response = match read(visitor, route, request).await {
        Ok(response) => response,
        Err(error) if error.is(Code::Unauthorized) => {
            return visitor.ask_to_sign_in(error).into_response();
        }
        Err(error) => return Screen::error(visitor.frame(), error).into_response(),
    };
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(SANDBOX));
    // A page on another port of this host could embed a private image, and would send the cookie.
    headers.insert("cross-origin-resource-policy", HeaderValue::from_static("same-origin"));
    response
}

async fn read(visitor: &Visitor<'_>, route: &str, request: &Request) -> Result<Response> {
    let Visitor { site, context, origin, .. } = visitor;
    let set = site.plugins.set();
    let found = set.route(route).ok_or_else(no_page)?;
    let operation = found.value.iter().find(|it| only_reads(it)).ok_or_else(no_page)?;
    let caller = site.board.admit(context, operation.access())?.into_caller();
    let admitted = site.plugins.admit(operation, context, caller)?.through(origin);
    let mut fields = Fields::new();
    for (name, text) in found.params.iter() {
        let text = percent_decode_str(text).decode_utf8_lossy();
        operation.input.add_text(&mut fields, name, &text)?;
    }
    let answer = admitted.call(&operation.input.check(fields)?, None).await?;

    match operation.spec.response {
        ResponseBody::Blob => {
            let Download { sha256, media_type, filename } = input::from_json(&answer.json)?;
            let (size, bytes) = (operation.plugin.blob_size(&sha256), site.plugins.blob(&sha256));
            let file = File { sha256: &sha256, size, media_type, filename };
            download::send(file, bytes, &site.response_memory, request, context).await
        }
        // The type that the plugin declares may be one that a browser renders.
        ResponseBody::Text => {
            Ok(answer.into_response().set_content_type("text/plain; charset=utf-8"))
        }
        ResponseBody::Data | ResponseBody::List | ResponseBody::Json => Ok(answer.into_response()),
    }
}

/// A link from another site arrives with the cookie, so nothing here may act. And a proxy guards the
/// operator's routes by their path, which this address would get around.
fn only_reads(operation: &Operation) -> bool {
    operation.method() == Some(&Method::GET)
        && operation.spec.effect == Effect::Read
        && operation.spec.auth() != Auth::Operator
}
