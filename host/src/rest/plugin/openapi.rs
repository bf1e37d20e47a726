//! Adds the plugins' operations to the OpenAPI 3.1 document.

use serde_json::{Map, Value, json};

use crate::{
    http::download::ANY_BYTES,
    http::response::JSON,
    operations::Document,
    plugin::{
        Operation, PluginSet,
        manifest::{Effect, OperationSpec, RequestBody, ResponseBody, Route},
    },
    settings::OrOff,
};

pub fn describe_plugins(document: &mut Document, plugins: &PluginSet) {
    for operation in plugins.operations() {
        if let Some(route) = &operation.spec.route {
            let entry = describe(operation, route);
            document.add(&route.path, route.method.as_str(), operation.access(), entry);
        }
    }
    for plugin in plugins.plugins() {
        document.add_plugin(plugin.manifest.name.as_str(), &plugin.manifest.description);
    }
}

fn describe(operation: &Operation, route: &Route) -> Value {
    let Operation { spec, input, .. } = operation;
    let has_json_body = route.has_body() && spec.request == RequestBody::Fields;
    let (mut parameters, mut properties) = (Vec::new(), Map::new());
    for (name, schema) in input.fields() {
        let place =
            if route.parameters().any(|parameter| parameter == name) { "path" } else { "query" };
        if place == "query" && has_json_body {
            let mut schema = schema.clone();
            if !input.requires(name) {
                allow_null(&mut schema);
            }
            properties.insert(name.into(), schema);
        } else {
            parameters.push(parameter(name, place, input.requires(name), schema.clone()));
        }
    }
    // OpenAPI describes these two by media types, and not as parameters.
    for name in
        spec.headers.iter().filter(|name| !matches!(name.as_str(), "content-type" | "accept"))
    {
        parameters.push(parameter(name, "header", false, json!({"type": "string"})));
    }
    if spec.effect == Effect::Forward {
        parameters.push(json!({"$ref": "#/components/parameters/IdempotencyKey"}));
    }
    let budgets = operation
        .meters
        .iter()
        .map(|meter| json!({"name": meter.name(), "limit": OrOff(meter.budget()).to_string()}));

    let mut entry = json!({
        "tags": [operation.plugin.name()],
        "operationId": spec.id,
        "summary": spec.summary,
        "parameters": parameters,
        "responses": responses(spec),
        "x-access": operation.access().as_str(),
        "x-side-effects": spec.effect != Effect::Read,
        "x-budgets": budgets.collect::<Value>(),
        "x-errors": errors(operation),
    });
    if let Some(description) = &spec.description {
        entry["description"] = json!(description);
    }
    let body = |required: bool, media_type: &str, schema: Value| json!({"required": required, "content": {media_type: {"schema": schema}}});
    match spec.request {
        RequestBody::Fields if properties.is_empty() => {}
        RequestBody::Fields => {
            let required: Vec<_> = properties.keys().filter(|name| input.requires(name)).collect();
            let schema = json!({
                "type": "object", "properties": properties, "required": required, "additionalProperties": false,
            });
            entry["requestBody"] = body(!required.is_empty(), JSON, schema);
        }
        RequestBody::Text => entry["requestBody"] = body(true, JSON, json!({})),
        RequestBody::Blob => entry["requestBody"] = body(true, ANY_BYTES, binary()),
    }
    entry
}

fn parameter(name: &str, place: &str, required: bool, mut schema: Value) -> Value {
    let description = schema.as_object_mut().and_then(|schema| schema.shift_remove("description"));
    let mut parameter = json!({"name": name, "in": place, "required": required, "schema": schema});
    if let Some(description) = description {
        parameter["description"] = description;
    }
    parameter
}

/// Null for an optional field of a body means absent.
fn allow_null(schema: &mut Value) {
    if let Some(name @ Value::String(_)) = schema.get_mut("type") {
        *name = json!([name, "null"]);
    }
    if let Some(Value::Array(constants)) = schema.get_mut("enum") {
        constants.push(Value::Null);
    }
}

fn binary() -> Value {
    json!({"type": "string", "format": "binary"})
}

/// Beyond those that follow from the operation's access.
fn errors(operation: &Operation) -> Value {
    let mut errors = json!({"not_found": 404, "feature_off": 409, "plugin_failed": 502});
    if operation.spec.effect.writes_documents() {
        errors["storage_full"] = json!(429);
    }
    for (code, status) in &operation.plugin.manifest.errors {
        errors[code.as_str()] = json!(status);
    }
    errors
}

fn responses(spec: &OperationSpec) -> Value {
    let mut output = spec.output.clone().unwrap_or_else(|| json!({}));
    if let Some(members) = output.as_object_mut() {
        // Client generators name a class after a title, and refuse two classes with one name.
        members.retain(|key, _| !matches!(key.as_str(), "$schema" | "title"));
    }
    let (media_type, schema) = match spec.response {
        ResponseBody::Data => (
            JSON,
            json!({
                "type": "object", "required": ["data"], "properties": {"data": output, "meta": {"type": "object"}},
            }),
        ),
        ResponseBody::List => (
            JSON,
            json!({
                "type": "object", "required": ["data", "meta"],
                "properties": {
                    "data": {"type": "array", "items": output},
                    "meta": {"$ref": "#/components/schemas/PageMeta"},
                },
            }),
        ),
        ResponseBody::Json => (JSON, output),
        ResponseBody::Text => (spec.media_type(), json!({"type": "string"})),
        ResponseBody::Blob => (ANY_BYTES, binary()),
    };
    let mut responses = json!({
        spec.status.to_string(): {"description": "Done.", "content": {media_type: {"schema": schema}}},
    });
    if spec.response == ResponseBody::Blob {
        // Client generators know only the first type, and the answer can have any.
        responses[spec.status.to_string()]["content"]["*/*"] = json!({"schema": binary()});
        responses["304"] = json!({"description": "The bytes match `If-None-Match`."});
    }

    responses
}
