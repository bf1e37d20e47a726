//! What a handler can return. Each type fixes the response's status, media type and schema.

use bytes::Bytes;
use poem::{Body, IntoResponse, Response, http::StatusCode};
use poem_openapi::{
    ApiResponse,
    registry::{MetaMediaType, MetaResponse, MetaResponses, Registry},
    types::{ParseFromJSON, ToJSON, Type},
};
use serde::Serialize;

use crate::{
    board::Posted,
    http::response::{JSON, json, with_content_type},
    model::{Data, HeldPost, JsonResponse, Page, SentAnswer, to_json},
};

const CREATED: &str = "Created, and synced to disk.";

/// An output that MCP and plugins can be given too.
pub trait JsonOutput {
    fn into_json(self) -> Bytes;
}

/// A value that has a schema and can be written as JSON.
pub trait Record: ParseFromJSON + ToJSON + Serialize {}

impl<T: ParseFromJSON + ToJSON + Serialize> Record for T {}

fn response<T: Type>(
    status: u16,
    description: &'static str,
    content_type: &'static str,
) -> MetaResponse {
    let content = vec![MetaMediaType { content_type, schema: T::schema_ref() }];
    let status = Some(status);
    MetaResponse { description, status, status_range: None, content, headers: Vec::new() }
}

fn done<T: Type>(content_type: &'static str) -> MetaResponses {
    MetaResponses { responses: vec![response::<T>(200, "Done.", content_type)] }
}

impl<T> JsonOutput for JsonResponse<T> {
    fn into_json(self) -> Bytes {
        self.json
    }
}

impl<T: Type> ApiResponse for JsonResponse<T> {
    fn meta() -> MetaResponses {
        done::<T>(JSON)
    }

    fn register(registry: &mut Registry) {
        T::register(registry);
    }
}

/// Answers 200 with one of the two envelopes.
macro_rules! json_response {
    ($($envelope:ident),*) => {$(
        impl<T: Record> JsonOutput for $envelope<T> {
            fn into_json(self) -> Bytes {
                to_json(&self).into()
            }
        }

        impl<T: Record> IntoResponse for $envelope<T> {
            fn into_response(self) -> Response {
                json(StatusCode::OK, self.into_json())
            }
        }

        impl<T: Record> ApiResponse for $envelope<T> {
            fn meta() -> MetaResponses {
                done::<Self>(JSON)
            }

            fn register(registry: &mut Registry) {
                <Self as Type>::register(registry);
            }
        }
    )*};
}

json_response!(Data, Page);

/// Answers 201 with `{"data": …}`.
pub struct Created<T>(pub T);

impl<T: Record> JsonOutput for Created<T> {
    fn into_json(self) -> Bytes {
        Data::new(self.0).into_json()
    }
}

impl<T: Record> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        json(StatusCode::CREATED, self.into_json())
    }
}

impl<T: Record> ApiResponse for Created<T> {
    fn meta() -> MetaResponses {
        let created = response::<Data<T>>(201, CREATED, JSON);
        MetaResponses { responses: vec![created] }
    }

    fn register(registry: &mut Registry) {
        <Data<T> as Type>::register(registry);
    }
}

impl JsonOutput for Posted {
    fn into_json(self) -> Bytes {
        match self {
            Self::Sent(message) => message.json,
            Self::Held(post) => post.json,
        }
    }
}

impl IntoResponse for Posted {
    fn into_response(self) -> Response {
        match self {
            Self::Sent(message) => message.into_response(),
            Self::Held(post) => post.into_response(),
        }
    }
}

impl ApiResponse for Posted {
    fn meta() -> MetaResponses {
        let held = "Held for review: the author is quarantined.";
        let held = response::<Data<HeldPost>>(202, held, JSON);
        MetaResponses { responses: vec![response::<SentAnswer>(201, CREATED, JSON), held] }
    }

    fn register(registry: &mut Registry) {
        SentAnswer::register(registry);
        <Data<HeldPost> as Type>::register(registry);
    }
}

/// Answers 200 with a body of one media type, and with any further headers.
macro_rules! text_response {
    ($($name:ident = $media_type:literal $($parameters:literal)? $(, $header:literal: $value:literal)*;)*) => {$(
        pub struct $name(pub Body);

        impl IntoResponse for $name {
            fn into_response(self) -> Response {
                with_content_type(concat!($media_type $(, $parameters)?), self.0)
                    $(.with_header($header, $value))*
                    .into_response()
            }
        }

        impl ApiResponse for $name {
            fn meta() -> MetaResponses {
                done::<String>($media_type)
            }

            fn register(_: &mut Registry) {}
        }
    )*};
}

text_response! {
    PlainText = "text/plain" "; charset=utf-8";
    Markdown = "text/markdown" "; charset=utf-8";
    JsonLines = "application/jsonl" "; charset=utf-8";
    OpenMetrics = "application/openmetrics-text" "; version=1.0.0; charset=utf-8";
    // The headers ask proxies to pass each event on at once.
    EventStream = "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no";
}
