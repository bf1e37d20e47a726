//! A handler's input: where each part is in a REST request, its schema, and its strict parsing.

use percent_encoding::percent_decode_str;
use poem::Request;
use poem_openapi::{
    registry::{MetaMediaType, MetaRequest, MetaSchemaRef, Registry},
    types::Type,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::{
    board::Board,
    http::{
        request::{origin, read_body, require_json},
        response::JSON,
    },
    model::{
        Result,
        input::{self, MAX_JSON_BYTES},
        modernize,
    },
};

/// The members of a JSON object.
pub type Fields = Map<String, Value>;

/// A request, with the parameters that the router found in its path.
pub struct RestRequest {
    pub request: Request,
    pub path: PathParameters,
}

impl RestRequest {
    fn query(&self) -> &str {
        self.request.uri().query().unwrap_or_default()
    }

    /// For an operation that takes no query string.
    pub(super) fn refuse_query(&self) -> Result<()> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct NoParameters {}

        match self.query() {
            "" => Ok(()),
            query => input::from_query(query).map(|NoParameters {}| ()),
        }
    }
}

/// A path's parameters, encoded as a query string so that one parser reads both.
pub struct PathParameters(String);

impl PathParameters {
    /// Takes each name with its segment of the path, which is still percent-encoded.
    pub fn new<'a>(parameters: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let mut query = form_urlencoded::Serializer::new(String::new());
        for (name, segment) in parameters {
            query.append_pair(name, &percent_decode_str(segment).decode_utf8_lossy());
        }
        Self(query.finish())
    }
}

/// What the OpenAPI document says of an input.
#[derive(Default)]
pub struct InputSchema {
    pub path: Vec<(&'static str, MetaSchemaRef)>,
    pub query: Vec<(&'static str, MetaSchemaRef)>,
    pub required_in_query: Vec<&'static str>,
    pub body: Option<MetaRequest>,
}

/// What a handler takes from a REST request: [`Path`], [`Query`], [`Json`], a pair of them, or `()`.
pub trait Input: Sized + Send + 'static {
    const TAKES_QUERY: bool = false;

    fn describe(_: &mut InputSchema, _: &mut Registry) {}

    fn from_request(
        request: &mut RestRequest,
        board: &Board,
    ) -> impl Future<Output = Result<Self>> + Send;
}

/// An input that can also come as one flat JSON object, as it does from MCP and from plugins.
pub trait Arguments: Input {
    /// The JSON Schema of that object.
    fn schema() -> Fields;

    fn from_fields(fields: Fields) -> Result<Self>;
}

/// A struct with a field for each parameter of the route's path.
pub struct Path<T>(pub T);

/// A struct with a field for each parameter of the query string.
pub struct Query<T>(pub T);

/// A JSON body. With an `Option`, it may be left out.
pub struct Json<T>(pub T);

/// Where the caller reaches this board, such as `https://board.example.org`.
pub struct Origin(pub String);

impl Input for () {
    async fn from_request(_: &mut RestRequest, _: &Board) -> Result<Self> {
        Ok(())
    }
}

impl<T: Type + DeserializeOwned + 'static> Input for Path<T> {
    fn describe(schema: &mut InputSchema, _: &mut Registry) {
        schema.path = Registry::new().create_fake_schema::<T>().properties;
    }

    async fn from_request(request: &mut RestRequest, _: &Board) -> Result<Self> {
        input::from_query(&request.path.0).map(Self)
    }
}

impl<T: Type + DeserializeOwned + 'static> Input for Query<T> {
    const TAKES_QUERY: bool = true;

    fn describe(schema: &mut InputSchema, _: &mut Registry) {
        let fields = Registry::new().create_fake_schema::<T>();
        (schema.query, schema.required_in_query) = (fields.properties, fields.required);
    }

    async fn from_request(request: &mut RestRequest, _: &Board) -> Result<Self> {
        input::from_query(request.query()).map(Self)
    }
}

impl<T: Type + DeserializeOwned + 'static> Input for Json<T> {
    fn describe(schema: &mut InputSchema, registry: &mut Registry) {
        T::register(registry);
        let content = vec![MetaMediaType { content_type: JSON, schema: T::schema_ref() }];
        schema.body = Some(MetaRequest { description: None, content, required: T::IS_REQUIRED });
    }

    async fn from_request(request: &mut RestRequest, board: &Board) -> Result<Self> {
        let request = &mut request.request;
        let body = request.take_body();
        let bytes = read_body(board, request, body, MAX_JSON_BYTES).await?;
        if bytes.is_empty() && !T::IS_REQUIRED {
            return input::from_json(b"{}").map(Self);
        }
        require_json(request)?;
        input::from_json(&bytes).map(Self)
    }
}

impl Input for Origin {
    async fn from_request(request: &mut RestRequest, board: &Board) -> Result<Self> {
        Ok(Self(origin(board, &request.request)))
    }
}

impl<A: Input, B: Input> Input for (A, B) {
    const TAKES_QUERY: bool = A::TAKES_QUERY || B::TAKES_QUERY;

    fn describe(schema: &mut InputSchema, registry: &mut Registry) {
        A::describe(schema, registry);
        B::describe(schema, registry);
    }

    async fn from_request(request: &mut RestRequest, board: &Board) -> Result<Self> {
        Ok((A::from_request(request, board).await?, B::from_request(request, board).await?))
    }
}

impl Arguments for () {
    fn schema() -> Fields {
        Fields::new()
    }

    fn from_fields(_: Fields) -> Result<Self> {
        Ok(())
    }
}

impl<T: Type + DeserializeOwned + 'static> Arguments for Path<T> {
    fn schema() -> Fields {
        json_schema::<T>()
    }

    fn from_fields(fields: Fields) -> Result<Self> {
        input::from_value(fields).map(Self)
    }
}

impl<T: Type + DeserializeOwned + 'static> Arguments for Query<T> {
    fn schema() -> Fields {
        json_schema::<T>()
    }

    fn from_fields(fields: Fields) -> Result<Self> {
        input::from_value(fields).map(Self)
    }
}

impl<T: Type + DeserializeOwned + 'static> Arguments for Json<T> {
    fn schema() -> Fields {
        json_schema::<T>()
    }

    fn from_fields(fields: Fields) -> Result<Self> {
        input::from_value(fields).map(Self)
    }
}

fn json_schema<T: Type>() -> Fields {
    let mut schema = json!(Registry::new().create_fake_schema::<T>());
    modernize(&mut schema);
    schema.as_object().cloned().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Id;

    #[test]
    fn several_path_parameters_are_decoded_once_and_stay_apart() {
        #[derive(Deserialize)]
        struct Parameters {
            name: String,
            id: Id,
        }

        let path = PathParameters::new([("name", "a+b&id=1%2F%2541"), ("id", "7")].into_iter());
        let Parameters { name, id } = input::from_query(&path.0).unwrap();

        assert_eq!((name.as_str(), id.0), ("a+b&id=1/%41", 7));
    }
}
