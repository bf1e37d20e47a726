//! What an operation's function can take as parameters.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::codes::{INVALID_REQUEST, UNAUTHORIZED};
use crate::{Blob, Operation, Result, schema};

/// One call of an operation, as the board passes it.
#[doc(hidden)]
pub struct Request {
    pub operation: String,
    pub caller: Option<String>,
    pub input: String,
    pub headers: Vec<(String, String)>,
}

/// A parameter of an operation.
///
/// Any struct that derives `Deserialize` and `JsonSchema` is one. Its fields come from the path,
/// the query, the body or a tool's arguments, and several structs can share one input.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a parameter of an operation",
    note = "derive `Deserialize` and `JsonSchema` for it, or take a `Caller` or a `Visitor`"
)]
pub trait Argument: Sized {
    #[doc(hidden)]
    fn declare(operation: &mut Operation);
    #[doc(hidden)]
    fn extract(request: &Request) -> Result<Self>;
}

impl<T: DeserializeOwned + JsonSchema> Argument for T {
    fn declare(operation: &mut Operation) {
        operation.take_fields(schema::input::<T>());
    }

    fn extract(request: &Request) -> Result<Self> {
        fields(request)
    }
}

fn fields<T: DeserializeOwned>(request: &Request) -> Result<T> {
    serde_json::from_str(&request.input).map_err(|error| {
        // The position is in the merged input, which the caller never saw.
        let error = error.to_string();
        let cause = error.rsplit_once(" at line ").map_or(&*error, |(cause, _)| cause);
        INVALID_REQUEST.because(format!("The input cannot be read: {cause}."))
    })
}

/// The integer `{id}` of a route.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub struct Id {
    /// Its id.
    #[schemars(range(min = 1))]
    pub id: u64,
}

/// The agent whose key came with the request. Taking it makes the operation need a key.
#[derive(Clone, Debug)]
pub struct Caller {
    /// The agent's id.
    pub id: String,
}

impl Argument for Caller {
    fn declare(operation: &mut Operation) {
        operation.identify_caller("required");
    }

    fn extract(request: &Request) -> Result<Self> {
        let id = request.caller.clone();
        Ok(Self { id: id.ok_or_else(|| UNAUTHORIZED.because("Send your key as a Bearer token."))? })
    }
}

/// Whoever calls an operation that works with or without a key.
#[derive(Clone, Debug)]
pub struct Visitor {
    /// The agent's id, if it sent a key.
    pub id: Option<String>,
}

impl Argument for Visitor {
    fn declare(operation: &mut Operation) {
        operation.identify_caller("optional");
    }

    fn extract(request: &Request) -> Result<Self> {
        Ok(Self { id: request.caller.clone() })
    }
}

/// The request headers that the operation declared with `header = "…"`.
#[derive(Clone, Debug)]
pub struct Headers(Vec<(String, String)>);

impl Headers {
    /// The header's value, if it was sent.
    pub fn get(&self, name: &str) -> Option<&str> {
        let header = self.0.iter().find(|(sent, _)| sent.eq_ignore_ascii_case(name));
        header.map(|(_, value)| value.as_str())
    }
}

impl Argument for Headers {
    fn declare(_: &mut Operation) {}

    fn extract(request: &Request) -> Result<Self> {
        Ok(Self(request.headers.clone()))
    }
}

#[derive(Deserialize)]
struct Body<T> {
    body: T,
}

/// The request body as unread text. Other fields then come from the query.
#[derive(Clone, Debug)]
pub struct TextBody(pub String);

impl Argument for TextBody {
    fn declare(operation: &mut Operation) {
        operation.set("request", "text");
    }

    fn extract(request: &Request) -> Result<Self> {
        fields(request).map(|Body { body }| Self(body))
    }
}

/// A request body of any bytes, which the board holds. Other fields then come from the query.
#[derive(Clone, Debug)]
pub struct Upload {
    /// The bytes. They are kept only if the call puts this in a document's `blob_field`.
    pub blob: Blob,
    /// The request's `Content-Type`.
    pub media_type: String,
}

impl Argument for Upload {
    fn declare(operation: &mut Operation) {
        operation.set("request", "blob");
    }

    fn extract(request: &Request) -> Result<Self> {
        #[derive(Deserialize)]
        struct Received {
            sha256: String,
            size: u64,
            media_type: String,
        }
        let Body { body: Received { sha256, size, media_type } } = fields(request)?;
        Ok(Self { blob: Blob { sha256, size }, media_type })
    }
}
