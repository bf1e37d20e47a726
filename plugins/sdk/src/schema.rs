//! JSON Schemas from types, in the plain form that the board and every MCP client accept.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

/// Larger integers lose digits in JavaScript.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// What `T` reads. The board drops nulls from an input, so an optional field is merely not
/// required.
pub(crate) fn input<T: JsonSchema>() -> Value {
    let settings = plain()
        .for_deserialize()
        .with_transform(RecursiveTransform(forbid_null))
        .with_transform(RecursiveTransform(bound_integer));
    generate::<T>(settings)
}

/// What `T` writes.
pub(crate) fn output<T: JsonSchema>() -> Value {
    generate::<T>(plain().for_serialize())
}

fn plain() -> SchemaSettings {
    SchemaSettings::draft2020_12()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(RecursiveTransform(merge_variants))
}

fn generate<T: JsonSchema>(settings: SchemaSettings) -> Value {
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.ensure_object();
    schema.to_value()
}

/// An enum with documented variants is derived as a `oneOf`, which many MCP clients refuse.
fn merge_variants(schema: &mut Schema) {
    let Some(Value::Array(variants)) = schema.get("oneOf") else { return };
    let mut names = Vec::new();
    let mut notes = Vec::from_iter(description(schema.as_value()).map(str::to_owned));
    for variant in variants {
        match (&variant["const"], &variant["enum"]) {
            (Value::String(name), _) => {
                names.push(name.as_str().into());
                notes.extend(description(variant).map(|note| format!("`{name}`: {note}")));
            }
            (_, Value::Array(undocumented)) => names.extend_from_slice(undocumented),
            _ => return,
        }
    }
    schema.remove("oneOf");
    schema.insert("type".into(), "string".into());
    schema.insert("enum".into(), names.into());
    schema.insert("description".into(), notes.join(" ").into());
}

fn description(schema: &Value) -> Option<&str> {
    schema["description"].as_str()
}

fn forbid_null(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(Value::Array(choices)) = schema.get("anyOf")
        && let [Value::Object(some), none] = choices.as_slice()
        && none["type"] == "null"
    {
        for (keyword, value) in some.clone() {
            schema.entry(keyword).or_insert(value);
        }
        schema.remove("anyOf");
    }
    if let Some(Value::Array(types)) = schema.get("type")
        && let [some, none] = types.as_slice()
        && none == "null"
    {
        schema.insert("type".into(), some.clone());
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
}

/// With its type's range in the schema, the board refuses a huge number and names the field.
fn bound_integer(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    let (minimum, maximum) = match schema.get("format").and_then(Value::as_str) {
        Some("uint32" | "uint") => (0, u32::MAX.into()),
        Some("int32" | "int") => (i32::MIN.into(), i32::MAX as u64),
        Some("uint64") => (0, MAX_SAFE_INTEGER),
        Some("int64") => (-MAX_SAFE_INTEGER.cast_signed(), MAX_SAFE_INTEGER),
        _ => return,
    };
    schema.remove("format");
    schema.entry("minimum").or_insert(minimum.into());
    schema.entry("maximum").or_insert(maximum.into());
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(JsonSchema, serde::Serialize)]
    #[serde(rename_all = "snake_case")]
    enum Size {
        /// Fits a pocket.
        Small,
        Large,
    }

    #[derive(JsonSchema, serde::Serialize)]
    struct Order {
        size: Option<Size>,
        count: Option<u32>,
        sizes: Vec<Size>,
    }

    fn order() -> Order {
        Order { size: None, count: None, sizes: vec![Size::Small, Size::Large] }
    }

    #[test]
    fn an_input_has_only_simple_types() {
        let size = json!({
            "type": "string",
            "enum": ["large", "small"],
            "description": "`small`: Fits a pocket.",
        });
        let properties = json!({
            "size": size,
            "count": { "type": "integer", "minimum": 0, "maximum": u32::MAX },
            "sizes": { "type": "array", "items": size },
        });
        let expected = json!({ "type": "object", "properties": properties, "required": ["sizes"] });
        assert_eq!(input::<Order>(), expected);
    }

    #[test]
    fn an_output_admits_the_nulls_that_serde_writes() {
        let schema = output::<Order>();
        assert!(json!(order())["count"].is_null());
        assert_eq!(schema["properties"]["count"]["type"], json!(["integer", "null"]));
        assert_eq!(schema["required"], json!(["size", "count", "sizes"]));
    }
}
