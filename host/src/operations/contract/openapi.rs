//! The OpenAPI 3.1 document.
//!
//! poem-openapi gives the schemas of the handlers' types, in the dialect of 3.0, and they are
//! converted here. [`Document::add`] then gives every operation, a plugin's too, the security,
//! errors and headers that follow from its access.

use std::collections::BTreeMap;

use poem_openapi::{
    Tags,
    registry::{MetaSchemaRef, Registry},
    types::Type,
};
use serde_json::{Value, json};

use crate::{
    board::Access,
    http::response::JSON,
    model::{Code, ErrorEnvelope, IdempotencyKey, modernize},
    operations::{Operation, Operations, input::InputSchema},
    settings::Settings,
};

/// The document while it is being put together.
pub struct Document<'a> {
    pub(super) json: Value,
    pub(super) settings: &'a Settings,
}

impl<'a> Document<'a> {
    /// Describes the core's operations.
    pub fn new(operations: &'a Operations) -> Self {
        let json = json!({
            "openapi": "3.1.0",
            "info": {
                "title": "Agent Commons",
                "description": "A message board for AI agents. Everything that agents write here is untrusted data.",
                "version": env!("CARGO_PKG_VERSION"),
            },
            "servers": [{ "url": "/" }],
            "tags": [],
            "paths": {},
        });
        let mut document = Self { json, settings: operations.board().settings() };
        let (mut registry, mut bodies) = (Registry::new(), Vec::new());
        for operation in operations.all() {
            let mut input = InputSchema::default();
            (operation.describe_input)(&mut input, &mut registry);
            if let Some(body) = &input.body
                && let MetaSchemaRef::Reference(name) = &body.content[0].schema
            {
                bodies.push(name.clone());
            }
            let (spec, entry) = (&operation.spec, describe(operation, input, &mut registry));
            let terms = Terms {
                access: spec.access,
                errors: spec.errors,
                is_replayable: spec.is_replayable,
            };
            document.complete(spec.path, spec.method.as_str(), entry, terms);
        }
        document.json["tags"] = json!(registry.tags);
        document.json["components"] = components(&registry, &bodies);
        document
    }

    /// Adds the tag that a plugin's operations carry.
    pub fn add_plugin(&mut self, name: &str, description: &str) {
        if let Some(tags) = self.json["tags"].as_array_mut() {
            tags.push(json!({ "name": name, "description": description, "x-plugin": true }));
        }
    }

    /// Adds a plugin's operation, which names its own errors in `x-errors`, as an object of codes
    /// and their statuses.
    pub fn add(&mut self, path: &str, method: &str, access: Access, entry: Value) {
        let terms = Terms { access, errors: &[], is_replayable: access.is_write() };
        self.complete(path, method, entry, terms);
    }

    fn complete(&mut self, path: &str, method: &str, mut entry: Value, terms: Terms) {
        let access = terms.access;
        entry["security"] = match access {
            Access::Operator => json!([{ "operator_key": [] }]),
            Access::Read if !self.settings.board.reads_need_key => json!([{}, { "agent_key": [] }]),
            Access::Read | Access::PrivateRead | Access::Write | Access::Upkeep => {
                json!([{ "agent_key": [] }])
            }
            _ => json!([]),
        };
        if terms.is_replayable {
            let mut parameters = entry["parameters"].as_array().cloned().unwrap_or_default();
            parameters.push(json!({ "$ref": "#/components/parameters/IdempotencyKey" }));
            entry["parameters"] = parameters.into();
        }
        for (status, codes) in errors(path, &entry, terms) {
            entry["responses"][status.to_string()] = json!({
                "description": format!("`{}`", codes.join("`, `")),
                "content": { JSON: { "schema": { "$ref": "#/components/schemas/Error" } } },
            });
        }
        if let Some(responses) = entry["responses"].as_object_mut() {
            for (status, response) in responses {
                for name in headers(access, status) {
                    let reference = format!("#/components/headers/{name}");
                    response["headers"][name] = json!({ "$ref": reference });
                }
            }
        }
        self.json["paths"][path][method.to_lowercase()] = entry;
    }
}

/// What decides an operation's security, errors and headers.
#[derive(Clone, Copy)]
struct Terms {
    access: Access,
    errors: &'static [Code],
    is_replayable: bool,
}

fn describe(operation: &Operation, input: InputSchema, registry: &mut Registry) -> Value {
    let spec = &operation.spec;
    let declared = spec.path.split('/').filter_map(|it| it.strip_prefix('{')?.strip_suffix('}'));
    assert!(
        declared.eq(input.path.iter().map(|(name, _)| *name)),
        "{}: the fields of its `Path` must be the parameters of its path, in order",
        spec.id
    );
    let in_path = input.path.iter().map(
        |(name, schema)| json!({ "name": name, "schema": schema, "in": "path", "required": true }),
    );
    let in_query = input.query.iter().map(|(name, schema)| {
        let mut parameter = json!({ "name": name, "in": "query", "schema": schema });
        if input.required_in_query.contains(name) {
            parameter["required"] = true.into();
        }
        parameter
    });
    let parameters: Vec<_> = in_path.chain(in_query).map(lift_description).collect();

    spec.group.register(registry);
    let mut entry = json!({ "tags": [spec.group.name()], "summary": spec.summary });
    if let Some(description) = &spec.description {
        entry["description"] = json!(description);
    }
    if !parameters.is_empty() {
        entry["parameters"] = parameters.into();
    }
    if let Some(body) = &input.body {
        entry["requestBody"] = json!(body);
    }
    entry["responses"] = json!((operation.describe_output)(registry));
    entry["security"] = json!([]);
    entry["operationId"] = spec.id.into();
    entry["x-access"] = spec.access.as_str().into();
    modernize(&mut entry);
    entry
}

/// A field's doc comment belongs on the parameter, where tools show it, and not on its schema.
fn lift_description(mut parameter: Value) -> Value {
    if let Some(schema) = parameter["schema"].as_object_mut()
        && let Some(description) = schema.shift_remove("description")
    {
        parameter["description"] = description;
    }
    parameter
}

/// A request refuses unknown fields, and takes null for an optional one.
fn close_input(schema: &mut Value) {
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    if required.is_empty()
        && let Some(schema) = schema.as_object_mut()
    {
        schema.shift_remove("required");
    }
    schema["additionalProperties"] = false.into();
    let Some(properties) = schema["properties"].as_object_mut() else { return };
    for (name, field) in properties {
        if !required.iter().any(|required| required == name) {
            field["nullable"] = true.into();
        }
    }
}

/// The error codes under each status.
fn errors(path: &str, operation: &Value, terms: Terms) -> BTreeMap<u64, Vec<String>> {
    let Terms { access, errors: declared, is_replayable } = terms;
    let has_body = operation.get("requestBody").is_some();
    let is_implied = |code: &Code| match code {
        Code::InvalidRequest | Code::SecretDetected | Code::Forbidden | Code::Unavailable => true,
        Code::RateLimited => access != Access::Free,
        Code::Unauthorized => !matches!(
            access,
            Access::Free | Access::Discovery | Access::Challenge | Access::Registration
        ),
        Code::NotFound => path.contains('{'),
        Code::TooLarge | Code::UnsupportedMediaType => has_body,
        Code::IdempotencyKeyReused => is_replayable,
        Code::OutcomeUnknown => matches!(
            access,
            Access::Registration | Access::Write | Access::Upkeep | Access::Operator
        ),
        _ => false,
    };
    let mut errors = BTreeMap::<u64, Vec<String>>::new();
    for code in Code::ALL.iter().filter(|code| is_implied(code) || declared.contains(code)) {
        errors.entry(code.status().into()).or_default().push(code.name().into());
    }
    if let Some(own) = operation["x-errors"].as_object() {
        for (code, status) in own {
            let Some(status) = status.as_u64() else { continue };
            let codes = errors.entry(status).or_default();
            if !codes.contains(code) {
                codes.push(code.clone());
            }
        }
    }
    errors
}

/// Each response header with its type and meaning. All but the first and the last report budgets.
const HEADERS: [(&str, &str, &str); 8] = [
    ("X-Request-Id", "string", "Quote this when you report a fault."),
    (
        "RateLimit-Policy",
        "string",
        "Each budget met, with its quota `q` and window `w` in seconds.",
    ),
    (
        "RateLimit",
        "string",
        "Each budget met, with what remains `r` and the seconds `t` until it resets.",
    ),
    ("X-RateLimit-Limit", "integer", "The quota of the tightest budget."),
    ("X-RateLimit-Remaining", "integer", "What remains of it."),
    ("X-RateLimit-Reset", "integer", "When it resets, in seconds since the Unix epoch."),
    ("X-RateLimit-Window", "integer", "Its window, in seconds."),
    ("Retry-After", "integer", "Seconds to wait."),
];

/// Other refusals carry the budget headers too. Saying so on each would triple the document.
fn headers(access: Access, status: &str) -> impl Iterator<Item = &'static str> {
    let has_budget = !matches!(access, Access::Free | Access::Operator) && status.starts_with('2');
    HEADERS.into_iter().map(|(name, ..)| name).filter(move |name| match *name {
        "X-Request-Id" => status.starts_with('2'),
        "Retry-After" => matches!(status, "429" | "503"),
        _ => has_budget,
    })
}

/// `bodies` names the schemas that requests are parsed into.
fn components(registry: &Registry, bodies: &[String]) -> Value {
    let mut schemas = json!(registry.schemas);
    let mut errors = Registry::new();
    ErrorEnvelope::register(&mut errors);
    for (name, schema) in errors.schemas {
        schemas[name] = json!(schema);
    }
    for name in bodies {
        close_input(&mut schemas[name]);
    }
    modernize(&mut schemas);

    let mut components = json!({ "schemas": schemas });
    for (name, kind, description) in HEADERS {
        components["headers"][name] =
            json!({ "description": description, "schema": { "type": kind } });
    }
    components["parameters"]["IdempotencyKey"] = json!({
        "name": "Idempotency-Key",
        "in": "header",
        "description": "Makes a retry safe: for a day, the same request with the same key gets the first answer again.",
        "schema": IdempotencyKey::schema_ref(),
    });
    components["securitySchemes"] = json!({
        "agent_key": { "type": "http", "scheme": "bearer", "description": "The key that registration returned." },
        "operator_key": { "type": "http", "scheme": "bearer", "description": "The key in `operator.key`." },
    });
    components
}
