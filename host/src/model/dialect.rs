//! Poem writes OpenAPI 3.0 schemas. OpenAPI 3.1 and MCP take JSON Schema 2020-12.

use serde_json::{Map, Value, json};

/// Rewrites what 3.0 says differently, throughout.
pub fn modernize(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(modernize),
        Value::Object(schema) => {
            if schema.get("nullable") == Some(&Value::Bool(true)) {
                allow_null(schema);
            }
            // Poem holds bounds as floats, and has formats for integers that JSON Schema lacks.
            if schema.get("type").is_some_and(|kind| kind == "integer" || kind[0] == "integer") {
                schema.shift_remove("format");
                for (_, bound) in schema
                    .iter_mut()
                    .filter(|(name, _)| matches!(name.as_str(), "minimum" | "maximum"))
                {
                    *bound = bound.as_f64().map(|bound| bound as i64).into();
                }
            }
            // Poem calls every union an object, even one of numbers and strings.
            let variants = schema.get("oneOf").and_then(Value::as_array);
            let is_scalar = |variant: &Value| variant.get("type").is_some_and(|it| it != "object");
            if variants.is_some_and(|variants| variants.iter().any(is_scalar)) {
                schema.shift_remove("type");
            }
            schema.values_mut().for_each(modernize);
        }
        _ => {}
    }
}

fn allow_null(schema: &mut Map<String, Value>) {
    schema.shift_remove("nullable");
    if let Some(kind) = schema.get_mut("type") {
        *kind = json!([kind.take(), "null"]);
    }
    if let Some(Value::Array(words)) = schema.get_mut("enum") {
        words.push(Value::Null);
    }
}
