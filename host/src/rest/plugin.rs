//! The routes that plugins declare: a request becomes one input object, and the answer a response.

mod headers;
pub(super) mod openapi;

use std::sync::Arc;

use bytes::Bytes;
use percent_encoding::percent_decode_str;
use poem::{IntoResponse, Request, Response};

use super::{Rest, oauth};
use crate::{
    board::RequestContext,
    http::{
        download::{self, File},
        request::{declared_length, header, origin, read_body, require_json, routed_method},
        response::{OperationName, wrong_method},
    },
    model::{Code, Error, Result, input},
    plugin::{
        Download, Fields, Input, Operation,
        manifest::{Auth, Effect, RequestBody, ResponseBody, Route},
    },
};

/// Answers every request that the core has no route for.
pub async fn handle(
    rest: &Rest,
    mut request: Request,
    context: &Arc<RequestContext>,
) -> Result<Response> {
    let (set, uri) = (rest.plugins.set(), request.uri().clone());
    let Some(found) = set.route(uri.path()) else {
        return oauth::refusal(uri.path()).ok_or_else(|| {
            Code::NotFound.because("There is no such route. GET /api/catalog lists them all.")
        });
    };
    let method = routed_method(&request);
    let Some(operation) = found.value.iter().find(|operation| operation.method() == Some(method))
    else {
        return Ok(wrong_method(
            found.value.iter().filter_map(|operation| Some(operation.method()?.as_str())),
        ));
    };
    let outcome = call(rest, operation, &found.params, &mut request, context).await;
    Ok(OperationName(operation.spec.id.as_str().into()).respond(outcome))
}

async fn call(
    rest: &Rest,
    operation: &Arc<Operation>,
    path: &matchit::Params<'_, '_>,
    request: &mut Request,
    context: &Arc<RequestContext>,
) -> Result<Response> {
    let (board, spec) = (rest.operations.board(), &operation.spec);
    let caller = board.admit(context, operation.access())?.into_caller();
    let admitted = rest.plugins.admit(operation, context, caller)?.through(&origin(board, request));
    let idempotency_key = match spec.effect {
        Effect::Read => None,
        _ if spec.auth() == Auth::Operator => None,
        _ => header(request, "Idempotency-Key")?,
    };
    let limit =
        if spec.route.as_ref().is_some_and(Route::has_body) { spec.body_limit as u64 } else { 0 };
    let _reservation = rest
        .request_memory
        .reserve(declared_length(request).unwrap_or(limit).min(limit), context)
        .await?;
    let input = read_input(rest, operation, path, request).await?;
    let answer = admitted.call(&input, idempotency_key).await?;

    if spec.response == ResponseBody::Blob {
        let Download { sha256, media_type, filename } = input::from_json(&answer.json)?;
        let (size, bytes) = (operation.plugin.blob_size(&sha256), rest.plugins.blob(&sha256));
        let file = File { sha256: &sha256, size, media_type, filename };
        return download::send(file, bytes, &rest.response_memory, request, context).await;
    }
    let mut response = answer.into_response();
    if spec.response == ResponseBody::Text {
        response = response.set_content_type(format!("{}; charset=utf-8", spec.media_type()));
    }
    Ok(response)
}

async fn read_input(
    rest: &Rest,
    operation: &Operation,
    path: &matchit::Params<'_, '_>,
    request: &mut Request,
) -> Result<Input> {
    let Operation { spec, input: shape, .. } = operation;
    let mut body = Bytes::new();
    let takes_body = spec.route.as_ref().is_some_and(|route| route.has_body());
    if takes_body {
        let stream = request.take_body();
        body = read_body(rest.operations.board(), request, stream, spec.body_limit).await?;
    }
    let takes_json = takes_body && spec.request == RequestBody::Fields;
    let mut fields = Fields::new();
    if takes_json && !body.is_empty() {
        require_json(request)?;
        fields = input::from_json(&body)?;
    }

    let query = request.uri().query().filter(|query| !query.is_empty());
    for (name, text) in
        query.map(input::from_query::<Vec<(String, String)>>).transpose()?.unwrap_or_default()
    {
        if takes_json {
            return Err(Error::invalid(format!(
                "{name}: this route takes its fields in the JSON body, not in the query"
            )));
        }
        shape.add_text(&mut fields, &name, &text)?;
    }
    for (name, text) in path.iter() {
        if fields.contains_key(name) {
            return Err(Error::invalid(format!(
                "{name}: is given by the path; leave it out elsewhere"
            )));
        }
        let text = percent_decode_str(text).decode_utf8_lossy();
        // A proxy resolves `..` before it applies its rule for `/api/admin`, and the router does not.
        if spec.auth() == Auth::Operator && text.split(['/', '\\']).any(|segment| segment == "..") {
            return Err(Error::invalid(format!("{name}: must not have `..` as a segment")));
        }
        shape.add_text(&mut fields, name, &text)?;
    }

    let mut input = shape.check(fields).map_err(|mut error| {
        if takes_body && !takes_json && error.is(Code::InvalidRequest) {
            error.message.push_str(
                " (this route takes its fields in the query string, and its content as the body)",
            );
        }
        error
    })?;
    for name in &spec.headers {
        if let Some(value) = headers::passed_on(request, name)? {
            input.add_header(name, &value)?;
        }
    }
    match spec.request {
        RequestBody::Fields => {}
        RequestBody::Text => input.set_text(&body)?,
        RequestBody::Blob => {
            input.set_upload(body, &headers::media_type(request)?).await?;
        }
    }
    Ok(input)
}
