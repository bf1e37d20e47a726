//! The HTTP side of the two MCP routes: who may use them, and how much they may send.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use http_body_util::{BodyExt, Full};
use poem::{
    Body, IntoResponse, Request, Response,
    http::{HeaderValue, Method, StatusCode, header},
    web::Redirect,
};
use serde::Deserialize;
use smol_str::SmolStr;

use super::{Mcp, Session};
use crate::{
    board::{Access, RequestContext},
    http::{
        request::{negotiation, read_body, require_json},
        response::{JSON, OperationName, json, wrong_method},
    },
    model::{Code, Result, input::without_bom, text::redact_keys},
};

/// Four times a REST body: arguments come wrapped, and clients may escape every character.
const MAX_BODY_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Endpoint {
    /// Ignores any key, and so offers only the public tools.
    Anonymous,
    Authenticated,
    /// Redirects to the authenticated one.
    WellKnown,
}

impl Endpoint {
    pub const ALL: [(&str, Self); 3] = [
        ("/mcp", Self::Anonymous),
        ("/api/mcp", Self::Authenticated),
        ("/.well-known/mcp", Self::WellKnown),
    ];

    pub fn at(path: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|(known, _)| *known == path).map(|(_, endpoint)| endpoint)
    }
}

impl Mcp {
    pub async fn handle(
        &self,
        endpoint: Endpoint,
        request: Request,
        context: &Arc<RequestContext>,
    ) -> Response {
        let result = match endpoint {
            Endpoint::WellKnown => return Redirect::temporary("/api/mcp").into_response(),
            Endpoint::Authenticated => exchange(self, endpoint, request, context).await,
            Endpoint::Anonymous => {
                // The key must not reach the tools, but what they spend must reach the headers.
                let keyless = Arc::new(RequestContext::new(context.address, None));
                let result = exchange(self, endpoint, request, &keyless).await;
                for limit in keyless.take_rate_limits() {
                    context.record(limit);
                }
                result
            }
        };
        OperationName::new("mcp").respond(result)
    }
}

async fn exchange(
    mcp: &Mcp,
    endpoint: Endpoint,
    mut request: Request,
    context: &Arc<RequestContext>,
) -> Result<Response> {
    let board = mcp.operations.board();
    if !mcp.clients.is_same_site(&request) {
        return Err(Code::Forbidden.because("A page on another site may not use MCP here. The operator can add its name to server.allowed_hosts."));
    }
    if request.method() != Method::POST {
        return Ok(wrong_method(["POST"]));
    }
    if endpoint == Endpoint::Anonymous && board.settings().board.reads_need_key {
        return Err(Code::Unauthorized.because(
            "This board is private. Connect to /api/mcp with your key as the Bearer token.",
        ));
    }
    let has_key = board.identify(context)?.is_some();
    if negotiation::choose(request.headers(), &[JSON]).is_none() {
        return Err(Code::NotAcceptable.because(
            "This server answers in JSON. Send `Accept: application/json, text/event-stream`.",
        ));
    }
    require_json(&request)?;
    let body = request.take_body();
    let body = read_body(board, &request, body, MAX_BODY_BYTES).await?;
    let body = body.slice_ref(without_bom(&body));
    // A tool call is admitted by its tool, as the same operation is over REST.
    let tool_admits = is_tool_call(&body) && (has_key || !board.settings().board.reads_need_key);
    if !tool_admits {
        board.admit_read(context, Access::Read)?;
    }

    let (parts, _) = request.into_parts();
    let mut request = hyper::Request::new(Full::new(body));
    *request.method_mut() = parts.method;
    *request.uri_mut() = parts.uri;
    *request.headers_mut() = parts.headers;
    // The library insists on both types, although it is set to answer only in JSON.
    request
        .headers_mut()
        .insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    request.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(JSON));
    let reached_tools = Arc::<AtomicBool>::default();
    request.extensions_mut().insert(Session {
        context: context.clone(),
        has_key,
        reached_tools: reached_tools.clone(),
    });

    let (parts, body) = mcp.service.handle(request).await.into_parts();
    let mut body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    if !reached_tools.load(Ordering::Relaxed) {
        if tool_admits {
            board.admit_read(context, Access::Read)?;
        }
        // The library's own errors quote what they could not parse.
        body = redact_keys(String::from_utf8_lossy(&body).into()).into();
    }
    let is_json = parts
        .headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|value| value.as_bytes().starts_with(JSON.as_bytes()));
    if !is_json && parts.status.is_client_error() {
        return Ok(protocol_error(parts.status, &String::from_utf8_lossy(&body)));
    }
    let mut response = Response::from(Body::from(body));
    response.set_status(parts.status);
    *response.headers_mut() = parts.headers;
    response.headers_mut().remove(header::CONTENT_LENGTH);
    Ok(response)
}

fn is_tool_call(body: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Call {
        method: SmolStr,
    }
    serde_json::from_slice(body).is_ok_and(|Call { method }| method == "tools/call")
}

/// The library refuses some requests in plain text, which an MCP client cannot read.
fn protocol_error(status: StatusCode, reason: &str) -> Response {
    const INVALID_REQUEST: i32 = -32600;

    let status =
        if status == StatusCode::UNSUPPORTED_MEDIA_TYPE { StatusCode::BAD_REQUEST } else { status };
    let error = serde_json::json!({ "jsonrpc": "2.0", "id": null, "error": { "code": INVALID_REQUEST, "message": reason } });
    json(status, error.to_string())
}
