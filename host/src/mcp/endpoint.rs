//! The HTTP side of the two MCP routes: who may use them, and how much they may send.

use std::sync::{Arc, atomic::Ordering};

use bytes::Bytes;
use futures_util::future::join_all;
use http_body_util::{BodyExt, Full};
use poem::{
    Body, IntoResponse, Request, Response,
    http::{HeaderValue, Method, StatusCode, header},
    web::Redirect,
};
use rmcp::model::ProtocolVersion;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use smol_str::SmolStr;

use super::{Mcp, Session, cors};
use crate::{
    board::{Access, RequestContext},
    http::{
        request::{header, negotiation, read_body, require_json},
        response::{JSON, JSON_UTF8, OperationName, json, wrong_method},
    },
    model::{Code, Result, input::without_bom, text::redact_keys},
};

/// Four times a REST body: arguments come wrapped, and clients may escape every character.
const MAX_BODY_BYTES: usize = 64 << 10;
/// The messages of a batch run at once, and each may have a large answer.
const MAX_BATCH: usize = 16;
const INVALID_REQUEST: i32 = -32600;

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
        if !self.clients.is_same_site(&request) {
            let refusal = Code::Forbidden.because("A page on another site may not use MCP here. The operator can add its name to server.allowed_hosts.");
            return OperationName::new("mcp").respond(Err::<(), _>(refusal));
        }
        let origin = request.headers().get(header::ORIGIN).cloned();
        let result = match cors::preflight(&request) {
            Some(preflight) => Ok(preflight),
            None => self.route(endpoint, request, context).await,
        };
        let mut response = OperationName::new("mcp").respond(result);
        if let Some(origin) = origin {
            cors::allow(origin, &mut response);
        }
        response
    }

    async fn route(
        &self,
        endpoint: Endpoint,
        request: Request,
        context: &Arc<RequestContext>,
    ) -> Result<Response> {
        match endpoint {
            Endpoint::WellKnown => {
                let query = request.uri().query().map(|query| format!("?{query}"));
                let target = format!("/api/mcp{}", query.unwrap_or_default());
                Ok(Redirect::temporary(target).into_response())
            }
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
        }
    }
}

async fn exchange(
    mcp: &Mcp,
    endpoint: Endpoint,
    mut request: Request,
    context: &Arc<RequestContext>,
) -> Result<Response> {
    let board = mcp.operations.board();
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
    let selection = mcp.tools.load().select(request.uri().query().unwrap_or_default());
    let given =
        selection.and_then(|selection| Ok((selection, header(&request, "Idempotency-Key")?)));
    // A refusal costs a read, and names no set to a stranger on a private board.
    let (selection, idempotency_key) =
        given.or_else(|refusal| board.admit_read(context, Access::Read).and(Err(refusal)))?;
    let session = Session {
        context: context.clone(),
        has_key,
        selection,
        idempotency_key,
        reached_tools: Arc::default(),
    };
    match batch(&request, &body) {
        Some(messages) => answer_batch(mcp, &request, &messages, session).await,
        None => answer(mcp, &request, body.clone(), session).await,
    }
}

/// The messages of a batch. Only 2025-03-26 has them, which is also the version with no header.
fn batch<'a>(request: &Request, body: &'a [u8]) -> Option<Vec<&'a RawValue>> {
    let version = request.header("mcp-protocol-version");
    let has_batches = version.is_none_or(|it| it == ProtocolVersion::V_2025_03_26.as_str());
    let is_array = body.trim_ascii_start().starts_with(b"[");
    let items: Vec<&RawValue> =
        (has_batches && is_array).then(|| serde_json::from_slice(body))?.ok()?;
    items.iter().all(|item| item.get().starts_with('{')).then_some(items)
}

async fn answer_batch(
    mcp: &Mcp,
    request: &Request,
    messages: &[&RawValue],
    session: Session,
) -> Result<Response> {
    if !(1..=MAX_BATCH).contains(&messages.len()) {
        mcp.operations.board().admit_read(&session.context, Access::Read)?;
        let reason = format!("A batch holds 1 to {MAX_BATCH} messages.");
        return Ok(protocol_error(StatusCode::BAD_REQUEST, &reason));
    }
    let answers = join_all(messages.iter().map(|message| async {
        // One key cannot stand for several writes.
        let session =
            Session { idempotency_key: None, reached_tools: Arc::default(), ..session.clone() };
        let body = Bytes::from(message.get().to_owned());
        match answer(mcp, request, body, session).await {
            Ok(response) => response.into_body().into_json::<Value>().await.ok(),
            Err(refusal) => {
                let id = serde_json::from_str::<Value>(message.get()).ok()?.get("id")?.clone();
                Some(rpc_error(id, &refusal.message))
            }
        }
    }));
    let answers: Vec<_> = answers.await.into_iter().flatten().collect();
    if answers.is_empty() {
        return Ok(StatusCode::ACCEPTED.into());
    }
    Ok(json(StatusCode::OK, Value::from(answers).to_string()))
}

/// Passes one message to the library.
async fn answer(mcp: &Mcp, http: &Request, body: Bytes, session: Session) -> Result<Response> {
    let (board, context) = (mcp.operations.board(), &session.context.clone());
    // A tool call is admitted by its tool, as the same operation is over REST.
    let tool_admits =
        is_tool_call(&body) && (session.has_key || !board.settings().board.reads_need_key);
    if !tool_admits {
        board.admit_read(context, Access::Read)?;
    }

    let mut request = hyper::Request::new(Full::new(body));
    *request.method_mut() = Method::POST;
    *request.uri_mut() = http.uri().clone();
    *request.headers_mut() = http.headers().clone();
    request.headers_mut().remove(header::CONTENT_LENGTH);
    // The library insists on both types, although it is set to answer only in JSON.
    request
        .headers_mut()
        .insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    request.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(JSON));
    let reached_tools = session.reached_tools.clone();
    request.extensions_mut().insert(session);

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
    if is_json {
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(JSON_UTF8));
    }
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
    let status =
        if status == StatusCode::UNSUPPORTED_MEDIA_TYPE { StatusCode::BAD_REQUEST } else { status };
    json(status, rpc_error(Value::Null, reason).to_string())
}

fn rpc_error(id: Value, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": INVALID_REQUEST, "message": message } })
}
