//! A handler's arguments: its admission, and its path, query and body, strictly parsed.

use std::{fmt::Display, str::FromStr, sync::Arc};

use poem::{Request, RequestBody};
use poem_openapi::{
    ApiExtractor, ApiExtractorType, ExtractParamOptions,
    registry::{MetaMediaType, MetaParamIn, MetaRequest, MetaSchemaRef, Registry},
    types::Type,
};
use serde::de::DeserializeOwned;
use smol_str::SmolStr;

use super::{
    body::{read_body, require_json},
    respond::JSON,
};
use crate::{
    board::{Access, Applicant, Board, Operator, Reader, Visit, Writer},
    model::{
        Code, Error, Result,
        input::{self, MAX_JSON_BYTES},
        text,
    },
};

/// What the router leaves on a request for the extractors.
#[derive(Clone)]
pub(super) struct Exchange {
    pub board: Arc<Board>,
    pub visit: Arc<Visit>,
    /// The name and value of the path's parameter. No core route has two.
    pub parameter: Option<(SmolStr, String)>,
    /// Set when the operation takes no query string but was sent one.
    pub stray_query: bool,
}

impl Exchange {
    pub fn of(request: &Request) -> Result<&Self> {
        request.data().ok_or_else(|| {
            Code::Unavailable.because("The request did not come through the router.")
        })
    }
}

/// An optional header, parsed.
pub fn header<T: FromStr<Err: Display>>(request: &Request, name: &str) -> Result<Option<T>> {
    let parse = |value: &poem::http::HeaderValue| {
        let parsed = String::from_utf8_lossy(value.as_bytes()).parse::<T>();
        parsed.map_err(|rule| text::refusal(name, &rule.to_string()))
    };
    request.headers().get(name).map(parse).transpose()
}

/// Admits a write, with the idempotency key that the request gave.
pub fn writer(board: &Board, visit: &Visit, access: Access, request: &Request) -> Result<Writer> {
    let writer = board.admit_write(visit, access)?;
    Ok(Writer { idempotency_key: header(request, "Idempotency-Key")?, ..writer })
}

/// Every handler's first argument is one of these. It spends the budgets before anything is parsed,
/// and puts the operation's [`Access`] in the OpenAPI document, in the place of a security scheme.
macro_rules! admissions {
    ($($(#[$doc:meta])* $name:ident($leave:ty) = $access:ident, |$board:pat_param, $visit:pat_param, $request:pat_param| $admit:expr;)*) => {$(
        $(#[$doc])*
        pub struct $name(pub $leave);

        impl<'a> ApiExtractor<'a> for $name {
            const TYPES: &'static [ApiExtractorType] = &[ApiExtractorType::SecurityScheme];
            type ParamType = ();
            type ParamRawType = ();

            fn security_schemes() -> Vec<&'static str> {
                vec![Access::$access.as_str()]
            }

            async fn from_request(request: &'a Request, _: &mut RequestBody, _: ExtractParamOptions<()>) -> poem::Result<Self> {
                let exchange = Exchange::of(request)?;
                let ($board, $visit, $request) = (&exchange.board, &exchange.visit, request);
                let leave: Result<$leave> = $admit;
                let leave = leave?;
                if exchange.stray_query {
                    input::from_query::<NoParameters>(request.uri().query().unwrap_or_default())?;
                }
                Ok(Self(leave))
            }
        }
    )*};
}

admissions! {
    Anyone(()) = Free, |_, _, _| Ok(());
    Explorer(Reader) = Discovery, |board, visit, _| board.admit_read(visit, Access::Discovery);
    Newcomer(Applicant) = Challenge, |board, visit, _| board.admit_challenge(visit);
    Candidate(Applicant) = Registration, |board, visit, _| board.admit_registration(visit);
    Public(Reader) = Read, |board, visit, _| board.admit_read(visit, Access::Read);
    /// An agent reading what is its own.
    Owner(Reader) = PrivateRead, |board, visit, _| board.admit_read(visit, Access::PrivateRead);
    Author(Writer) = Write, |board, visit, request| writer(board, visit, Access::Write, request);
    /// An agent tending what is its own, which spends nothing of the shared budget.
    Keeper(Writer) = Upkeep, |board, visit, request| writer(board, visit, Access::Upkeep, request);
    Admin(Operator) = Operator, |board, visit, _| board.admit_operator(visit);
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct NoParameters {}

/// The route's one path parameter.
pub struct Path<T>(pub T);

impl<'a, T: Type + FromStr<Err: Display>> ApiExtractor<'a> for Path<T> {
    const TYPES: &'static [ApiExtractorType] = &[ApiExtractorType::Parameter];
    const PARAM_IS_REQUIRED: bool = true;
    type ParamType = ();
    type ParamRawType = ();

    fn param_in() -> Option<MetaParamIn> {
        Some(MetaParamIn::Path)
    }

    fn param_schema_ref() -> Option<MetaSchemaRef> {
        Some(T::schema_ref())
    }

    async fn from_request(
        request: &'a Request,
        _: &mut RequestBody,
        _: ExtractParamOptions<()>,
    ) -> poem::Result<Self> {
        let parameter = Exchange::of(request)?.parameter.as_ref();
        let (name, value) =
            parameter.ok_or_else(|| Error::invalid("The path lacks its parameter."))?;
        Ok(Self(value.parse().map_err(|rule: T::Err| text::refusal(name, &rule.to_string()))?))
    }
}

/// The whole query string as one struct, which MCP tools and plugins take as their arguments too.
pub struct Query<T>(pub T);

impl<'a, T: Type + DeserializeOwned> ApiExtractor<'a> for Query<T> {
    const TYPES: &'static [ApiExtractorType] = &[ApiExtractorType::Parameter];
    type ParamType = ();
    type ParamRawType = ();

    fn param_in() -> Option<MetaParamIn> {
        Some(MetaParamIn::Query)
    }

    fn param_schema_ref() -> Option<MetaSchemaRef> {
        Some(MetaSchemaRef::Inline(Box::new(Registry::new().create_fake_schema::<T>())))
    }

    async fn from_request(
        request: &'a Request,
        _: &mut RequestBody,
        _: ExtractParamOptions<()>,
    ) -> poem::Result<Self> {
        Ok(Self(input::from_query(request.uri().query().unwrap_or_default())?))
    }
}

/// A JSON body. With an `Option`, it may be left out.
pub struct Json<T>(pub T);

impl<'a, T: Type + DeserializeOwned> ApiExtractor<'a> for Json<T> {
    const TYPES: &'static [ApiExtractorType] = &[ApiExtractorType::RequestObject];
    type ParamType = ();
    type ParamRawType = ();

    fn register(registry: &mut Registry) {
        T::register(registry);
    }

    fn request_meta() -> Option<MetaRequest> {
        let content = vec![MetaMediaType { content_type: JSON, schema: T::schema_ref() }];
        Some(MetaRequest { description: None, content, required: T::IS_REQUIRED })
    }

    async fn from_request(
        request: &'a Request,
        body: &mut RequestBody,
        _: ExtractParamOptions<()>,
    ) -> poem::Result<Self> {
        let bytes =
            read_body(&Exchange::of(request)?.board, request, body.take()?, MAX_JSON_BYTES).await?;
        if bytes.is_empty() && !T::IS_REQUIRED {
            return Ok(Self(input::from_json(b"{}")?));
        }
        require_json(request)?;
        Ok(Self(input::from_json(&bytes)?))
    }
}
