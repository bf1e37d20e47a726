//! What an operation's function can return.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::{Operation, Result, from_json, schema, to_json};

/// A successful answer, as the board takes it.
#[doc(hidden)]
pub struct Response {
    pub body: String,
    pub meta: Option<String>,
}

impl Response {
    fn of(body: String) -> Result<Self> {
        Ok(Self { body, meta: None })
    }
}

/// The answer of an operation.
///
/// Any type that derives `Serialize` and `JsonSchema` is one, and is sent as `{"data": …}`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the answer of an operation",
    note = "return `Result<T>`, and derive `Serialize` and `JsonSchema` for `T`"
)]
pub trait Answer {
    #[doc(hidden)]
    fn declare(operation: &mut Operation);
    #[doc(hidden)]
    fn respond(self) -> Result<Response>;
}

impl<T: Serialize + JsonSchema> Answer for T {
    fn declare(operation: &mut Operation) {
        operation.set("output", schema::output::<T>());
    }

    fn respond(self) -> Result<Response> {
        Response::of(to_json(&self))
    }
}

/// Lets the attribute name the answer's type without parsing the function's return type.
#[doc(hidden)]
pub trait Outcome {
    type Answer: Answer;
}

impl<A: Answer> Outcome for Result<A> {
    type Answer = A;
}

/// An answer with more fields in its `meta`. The second part must serialize as an object.
pub struct WithMeta<A, M>(pub A, pub M);

impl<A: Answer, M: Serialize> Answer for WithMeta<A, M> {
    fn declare(operation: &mut Operation) {
        A::declare(operation);
    }

    fn respond(self) -> Result<Response> {
        let Response { body, meta } = self.0.respond()?;
        let parts = meta.into_iter().chain([to_json(&self.1)]);
        let meta: Map<_, _> =
            parts.flat_map(|part| from_json::<Map<String, Value>>(&part, "meta")).collect();
        Ok(Response { body, meta: Some(to_json(&meta)) })
    }
}

/// A JSON document with a format of its own, sent without the envelope.
pub struct Bare<T>(pub T);

impl<T: Serialize + JsonSchema> Answer for Bare<T> {
    fn declare(operation: &mut Operation) {
        T::declare(operation.set("response", "json"));
    }

    fn respond(self) -> Result<Response> {
        self.0.respond()
    }
}

/// Text that is sent byte for byte, as the operation's `media_type`.
pub struct Text(pub String);

impl Answer for Text {
    fn declare(operation: &mut Operation) {
        operation.set("response", "text");
    }

    fn respond(self) -> Result<Response> {
        Response::of(self.0)
    }
}

/// A blob that one of the plugin's documents holds, sent as a file with an `ETag`.
pub struct Download {
    /// Which blob.
    pub sha256: String,
    /// Its `Content-Type`.
    pub media_type: String,
    /// The name to save it under.
    pub filename: String,
}

impl Answer for Download {
    fn declare(operation: &mut Operation) {
        operation.set("response", "blob");
    }

    fn respond(self) -> Result<Response> {
        let Self { sha256, media_type, filename } = self;
        json!({ "sha256": sha256, "media_type": media_type, "filename": filename }).respond()
    }
}
