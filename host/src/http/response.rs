//! The board's answers and errors as HTTP responses.

use std::fmt::Write;

use bytes::Bytes;
use poem::{
    Body, IntoResponse, Response,
    http::{HeaderValue, StatusCode, header},
};
use prometheus_client::encoding::{EncodeLabelValue, LabelValueEncoder};
use smol_str::SmolStr;

use crate::model::{Code, Error, JsonResponse, Outcome};

pub const JSON: &str = "application/json";
/// JSON is always UTF-8, but Windows PowerShell 5.1 reads it as Latin-1 unless it is told.
pub const JSON_UTF8: &str = "application/json; charset=utf-8";

pub fn json(status: StatusCode, body: impl Into<Bytes>) -> Response {
    let mut response = with_content_type(JSON_UTF8, body.into());
    response.set_status(status);
    response
}

pub fn with_content_type(content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::from(body.into());
    // The pipeline adds about this many headers to every response.
    response.headers_mut().reserve(16);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn wrong_method<'a>(allowed: impl IntoIterator<Item = &'a str>) -> Response {
    let allowed = allowed.into_iter().collect::<Vec<_>>().join(", ");
    let mut response =
        Code::MethodNotAllowed.because(format!("This route takes {allowed}.")).into_response();
    if let Ok(allowed) = HeaderValue::try_from(allowed) {
        response.headers_mut().insert(header::ALLOW, allowed);
    }
    response
}

/// Names a response's operation in logs and metrics.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OperationName(pub SmolStr);

impl OperationName {
    pub fn new(name: &'static str) -> Self {
        Self(SmolStr::new_static(name))
    }

    /// The response for what the operation returned, marked with this name.
    pub fn respond(self, result: Result<impl IntoResponse, Error>) -> Response {
        let mut response = result.map_or_else(Error::into_response, IntoResponse::into_response);
        response.set_data(self);
        response
    }

    pub(super) fn of(response: &Response) -> Self {
        response.data::<Self>().cloned().unwrap_or(Self::new("none"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl EncodeLabelValue for OperationName {
    fn encode(&self, encoder: &mut LabelValueEncoder) -> std::fmt::Result {
        encoder.write_str(&self.0)
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::BAD_GATEWAY);
        let mut response = json(status, self.to_json());
        let headers = response.headers_mut();
        if let Some(seconds) = self.retry_after {
            headers.insert(header::RETRY_AFTER, seconds.into());
        }
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl<T> IntoResponse for JsonResponse<T> {
    fn into_response(self) -> Response {
        let status = match self.outcome {
            Outcome::Done => StatusCode::OK,
            Outcome::Created => StatusCode::CREATED,
            Outcome::Held => StatusCode::ACCEPTED,
        };
        let mut response = json(status, self.json);
        if self.replayed {
            response.headers_mut().insert("idempotent-replayed", HeaderValue::from_static("true"));
        }
        response
    }
}
