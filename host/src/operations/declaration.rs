//! The builder that declares an operation, and the [`Operation`] that it makes.
//!
//! A handler is an async function of a [`Context`], a permit and an [`Input`]. Its types give the
//! operation's schemas, and the builder wraps it once for each transport.

use std::marker::PhantomData;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use poem::{IntoResponse, http::Method};
use poem_openapi::{
    ApiResponse,
    registry::{MetaResponses, Registry},
};

use super::{
    Context, RestRequest, Tool, ToolSpec,
    input::{Arguments, Fields, Input, InputSchema, Json},
    output::JsonOutput,
    resources::Group,
};
use crate::{
    board::{Access, FromPermit, Permit},
    http::{ResponseFuture, response::OperationName},
    model::{Code, Error, Result},
};

type RestHandler = dyn Fn(Context, Permit, RestRequest) -> ResponseFuture<'static> + Send + Sync;

/// Takes one JSON object of arguments, and returns the answer's JSON.
pub type JsonHandler =
    dyn Fn(Context, Permit, Fields) -> BoxFuture<'static, Result<Bytes>> + Send + Sync;

pub struct Operation {
    pub spec: Spec,
    pub rest_handler: Box<RestHandler>,
    pub tools: Vec<Tool>,
    /// Set if a plugin may `call` the operation.
    pub(super) plugin_handler: Option<Box<JsonHandler>>,
    pub(super) describe_input: fn(&mut InputSchema, &mut Registry),
    pub(super) describe_output: fn(&mut Registry) -> MetaResponses,
}

/// What a declaration says about an operation, apart from its handler.
pub struct Spec {
    pub id: &'static str,
    pub method: Method,
    /// A template, such as `/api/messages/{id}`.
    pub path: &'static str,
    pub access: Access,
    pub(super) group: Group,
    pub(super) summary: &'static str,
    pub(super) description: Option<String>,
    pub(super) errors: &'static [Code],
    pub(super) is_replayable: bool,
    usage_hint: Option<&'static str>,
}

/// The operations declared so far.
pub(super) struct Table {
    pub operations: Vec<Operation>,
    /// Where the documentation lists the operations that are declared next.
    pub group: Group,
}

impl Table {
    pub fn declare(
        &mut self,
        id: &'static str,
        method: Method,
        path: &'static str,
        access: Access,
    ) -> Builder<'_> {
        let spec = Spec {
            id,
            method,
            path,
            access,
            group: self.group,
            summary: "",
            description: None,
            errors: &[],
            is_replayable: access.is_write(),
            usage_hint: None,
        };
        Builder { table: self, spec }
    }
}

#[must_use = "an operation is added when it is given its handler"]
pub(super) struct Builder<'a> {
    table: &'a mut Table,
    spec: Spec,
}

impl<'a> Builder<'a> {
    /// One sentence, for the OpenAPI document and the catalog.
    pub fn summary(mut self, summary: &'static str) -> Self {
        self.spec.summary = summary;
        self
    }

    /// More for the OpenAPI document, in Markdown. The indentation of its lines is removed.
    pub fn description(mut self, text: &str) -> Self {
        let lines: Vec<_> = text.lines().map(str::trim_start).collect();
        self.spec.description = Some(lines.join("\n"));
        self
    }

    /// The errors beyond those that follow from the access and the input.
    pub fn errors(mut self, errors: &'static [Code]) -> Self {
        self.spec.errors = errors;
        self
    }

    /// For a write whose answer is never stored, so that `Idempotency-Key` has no effect on it.
    pub fn never_replayed(mut self) -> Self {
        self.spec.is_replayable = false;
        self
    }

    /// A route that explains the operation, which the errors for a malformed request then name.
    pub fn usage_hint(mut self, route: &'static str) -> Self {
        self.spec.usage_hint = Some(route);
        self
    }

    /// Adds the operation to the table, with its REST route.
    pub fn handler<H, P, I, F, O>(self, handler: H) -> Declared<'a, H, P, I>
    where
        H: Fn(Context, P, I) -> F + Copy + Send + Sync + 'static,
        P: FromPermit,
        I: Input,
        F: Future<Output = Result<O>> + Send + 'static,
        O: ApiResponse + IntoResponse,
    {
        let Self { table, spec } = self;
        let Spec { id, access, usage_hint, .. } = spec;
        assert!(P::is_granted_by(access), "{id}: {access} access does not give that permit");

        let rest_handler = move |cx: Context, permit, mut request: RestRequest| {
            Box::pin(async move {
                let result = async {
                    if !I::TAKES_QUERY {
                        request.refuse_query()?;
                    }
                    let input = I::from_request(&mut request, cx.board()).await?;
                    handler(cx, P::from_permit(permit)?, input).await
                };
                let result = result.await.map_err(|error| add_usage_hint(error, usage_hint));
                OperationName::new(id).respond(result)
            }) as ResponseFuture
        };
        let operation = table.operations.push_mut(Operation {
            spec,
            rest_handler: Box::new(rest_handler),
            tools: Vec::new(),
            plugin_handler: None,
            describe_input: I::describe,
            describe_output: |registry| {
                O::register(registry);
                O::meta()
            },
        });
        Declared { operation, handler, signature: PhantomData }
    }
}

/// An operation that is in the table, and can be offered over further transports.
pub(super) struct Declared<'a, H, P, I> {
    operation: &'a mut Operation,
    handler: H,
    signature: PhantomData<fn(P, I)>,
}

impl<H, P, I, F, O> Declared<'_, H, P, I>
where
    H: Fn(Context, P, I) -> F + Copy + Send + Sync + 'static,
    P: FromPermit,
    I: Input,
    F: Future<Output = Result<O>> + Send + 'static,
    O: JsonOutput,
{
    /// Offers it as an MCP tool, whose arguments are the fields of the handler's input.
    pub fn tool(self, spec: ToolSpec) -> Self
    where
        I: Arguments,
    {
        let handler = self.json_handler(|input: I| input);
        self.operation.tools.push(Tool::new(spec, I::schema(), handler));
        self
    }

    /// Offers it as an MCP tool with arguments of its own, which `convert` makes the input from.
    pub fn tool_with<A: 'static>(self, spec: ToolSpec, convert: fn(A) -> I) -> Self
    where
        Json<A>: Arguments,
    {
        let handler = self.json_handler(move |Json(arguments)| convert(arguments));
        self.operation.tools.push(Tool::new(spec, Json::<A>::schema(), handler));
        self
    }

    /// Lets a plugin `call` it by its id, if the operator has granted that.
    pub fn callable_by_plugins(self) -> Self
    where
        I: Arguments,
    {
        let Spec { id, access, .. } = self.operation.spec;
        // A plugin's reads are not admitted again, so they must need no more than anyone has.
        assert!(access == Access::Read || access.is_write(), "{id}: plugins lack {access} access");
        self.operation.plugin_handler = Some(self.json_handler(|input: I| input));
        self
    }

    fn json_handler<A: Arguments>(
        &self,
        convert: impl Fn(A) -> I + Copy + Send + Sync + 'static,
    ) -> Box<JsonHandler> {
        let handler = self.handler;
        Box::new(move |cx, permit, fields| {
            Box::pin(async move {
                let input = convert(A::from_fields(fields)?);
                Ok(handler(cx, P::from_permit(permit)?, input).await?.into_json())
            })
        })
    }
}

fn add_usage_hint(mut error: Error, route: Option<&str>) -> Error {
    if let Some(route) = route
        && matches!(error.status, 400 | 415)
        && !error.message.contains(route)
    {
        error.message = format!("{} ({route} has the steps and an example.)", error.message);
    }
    error
}
