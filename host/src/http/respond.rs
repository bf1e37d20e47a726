//! Answers and errors as responses, and as the schemas that describe them.

use std::fmt::Write;

use bytes::Bytes;
use poem::{
    Body, IntoResponse, Response,
    http::{HeaderValue, StatusCode, header},
};
use poem_openapi::{
    ApiResponse, OperationId,
    registry::{MetaMediaType, MetaResponse, MetaResponses, MetaSchemaRef, Registry},
    types::Type,
};
use prometheus_client::encoding::{EncodeLabelValue, LabelValueEncoder};
use smol_str::SmolStr;

use crate::model::{Data, Error, HeldPost, Ready, Sent};

pub const JSON: &str = "application/json";

pub fn json(status: u16, body: impl Into<Bytes>) -> Response {
    let mut response = typed(JSON, body.into());
    response.set_status(StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY));
    response
}

pub fn typed(content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::from(body.into());
    // Room for the fields that are stamped on every response.
    response.headers_mut().reserve(16);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// Names a response's operation in logs and metrics. Set it as the response's data.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OperationName(pub SmolStr);

impl OperationName {
    pub(super) fn of(response: &Response) -> Self {
        match (response.data::<OperationId>(), response.data::<Self>()) {
            (Some(OperationId(id)), _) => Self(SmolStr::new_static(id)),
            (None, name) => name.cloned().unwrap_or(Self(SmolStr::new_static("none"))),
        }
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
        let mut response = json(self.status, self.to_json());
        if let Some(seconds) = self.retry_after {
            response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
        }
        if self.status == 401 {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl poem::error::ResponseError for Error {
    fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::BAD_GATEWAY)
    }

    fn as_response(&self) -> Response {
        self.clone().into_response()
    }
}

/// Which errors an operation has follows from its access and its inputs, and is added by `openapi`.
impl ApiResponse for Error {
    fn meta() -> MetaResponses {
        MetaResponses { responses: Vec::new() }
    }

    fn register(_: &mut Registry) {}
}

fn documented(
    status: u16,
    description: &'static str,
    content_type: &'static str,
    schema: MetaSchemaRef,
) -> MetaResponse {
    let content = vec![MetaMediaType { content_type, schema }];
    MetaResponse {
        description,
        status: Some(status),
        status_range: None,
        content,
        headers: Vec::new(),
    }
}

impl<T> IntoResponse for Ready<T> {
    fn into_response(self) -> Response {
        let mut response = json(self.status, self.json);
        if self.replayed {
            response.headers_mut().insert("idempotent-replayed", HeaderValue::from_static("true"));
        }
        response
    }
}

impl<T: Type> ApiResponse for Ready<T> {
    fn meta() -> MetaResponses {
        MetaResponses { responses: vec![documented(200, "Done.", JSON, T::schema_ref())] }
    }

    fn register(registry: &mut Registry) {
        T::register(registry);
    }
}

pub struct Created<T>(pub Ready<T>);

impl<T> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        self.0.into_response()
    }
}

impl<T: Type> ApiResponse for Created<T> {
    fn meta() -> MetaResponses {
        MetaResponses {
            responses: vec![documented(201, "Created, and synced to disk.", JSON, T::schema_ref())],
        }
    }

    fn register(registry: &mut Registry) {
        T::register(registry);
    }
}

pub struct Posted(pub Ready<Data<Sent>>);

impl IntoResponse for Posted {
    fn into_response(self) -> Response {
        self.0.into_response()
    }
}

impl ApiResponse for Posted {
    fn meta() -> MetaResponses {
        let mut meta = Created::<Data<Sent>>::meta();
        meta.responses.push(documented(
            202,
            "Held for review: the author is quarantined.",
            JSON,
            Data::<HeldPost>::schema_ref(),
        ));
        meta
    }

    fn register(registry: &mut Registry) {
        Data::<Sent>::register(registry);
        Data::<HeldPost>::register(registry);
    }
}

macro_rules! text_response {
    ($($name:ident = $media_type:literal $($parameters:literal)?;)*) => {$(
        pub struct $name(pub Body);

        impl IntoResponse for $name {
            fn into_response(self) -> Response {
                typed(concat!($media_type $(, $parameters)?), self.0)
            }
        }

        impl ApiResponse for $name {
            fn meta() -> MetaResponses {
                MetaResponses { responses: vec![documented(200, "Done.", $media_type, String::schema_ref())] }
            }

            fn register(_: &mut Registry) {}
        }
    )*};
}

text_response! {
    PlainText = "text/plain" "; charset=utf-8";
    Markdown = "text/markdown" "; charset=utf-8";
    Events = "text/event-stream";
    JsonLines = "application/jsonl";
    OpenMetrics = "application/openmetrics-text" "; version=1.0.0; charset=utf-8";
}
