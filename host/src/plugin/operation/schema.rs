//! A declared JSON Schema, compiled, with messages that never repeat the value that broke it.

use std::slice;

use jsonschema::{PatternOptions, Validator, error::ValidationErrorKind};
use serde_json::Value;

use crate::model::scalar::exact_integer;

pub struct Schema(Validator);

impl Schema {
    pub fn compile(schema: &Value) -> Result<Self, String> {
        if has_reference(schema) {
            return Err("it uses $ref; write each subschema in place".into());
        }
        // Callers choose the text that patterns run on, so matching must take linear time.
        let options =
            jsonschema::draft202012::options().with_pattern_options(PatternOptions::regex());
        options.build(schema).map(Self).map_err(|error| format!("it is not a JSON Schema: {error}"))
    }

    /// The error names the field, or else calls the value `whole`.
    pub fn check(&self, value: &Value, whole: &str) -> Result<(), String> {
        if self.0.is_valid(value) {
            return Ok(());
        }
        self.0.validate(value).map_err(|error| {
            let field = error.instance_path().as_str().trim_start_matches('/').replace('/', ".");
            let name = if field.is_empty() { whole } else { &field };
            match error.kind() {
                // The library's message lists only the first two of more than three.
                ValidationErrorKind::Enum { options } => format!("{name} is not one of {options}"),
                _ => error.masked_with(name).to_string(),
            }
        })
    }

    /// The value that breaks the schema, and then each that contains it.
    pub fn around_fault<'a>(&self, value: &'a Value) -> Vec<&'a Value> {
        let Err(error) = self.0.validate(value) else { return Vec::new() };
        let pointer = error.instance_path().as_str();
        let above = pointer.rmatch_indices('/').map(|(end, _)| &pointer[..end]);
        [pointer].into_iter().chain(above).filter_map(|pointer| value.pointer(pointer)).collect()
    }
}

fn has_reference(schema: &Value) -> bool {
    match schema {
        Value::Object(members) => members.iter().any(|(key, member)| {
            (matches!(key.as_str(), "$ref" | "$dynamicRef") && member.is_string())
                || has_reference(member)
        }),
        Value::Array(items) => items.iter().any(has_reference),
        _ => false,
    }
}

/// Rewrites a field's schema as one plain type where it only adds null to one, or lists constants.
/// Generators write optional fields and enums as unions, which several MCP clients reject.
pub fn simplify(schema: &mut Value) {
    let Some(members) = schema.as_object_mut() else { return };
    for union in ["anyOf", "oneOf"] {
        let Some(Value::Array(options)) = members.get_mut(union) else { continue };
        options.retain(|option| option["type"] != "null");
        options.iter_mut().for_each(simplify);
        let constants: Option<Vec<_>> = options.iter().map(constants).collect();
        let merged = match (options.as_slice(), constants) {
            ([Value::Object(only)], _) => only.clone(),
            (_, Some(constants)) => {
                [("enum".into(), constants.concat().into())].into_iter().collect()
            }
            _ => continue,
        };
        members.shift_remove(union);
        for (key, value) in merged {
            members.entry(key).or_insert(value);
        }
    }
    if let Some(Value::Array(constants)) = members.get_mut("enum") {
        constants.retain(|constant| !constant.is_null());
        if constants.iter().all(Value::is_string) {
            members.insert("type".into(), "string".into());
        }
    }
    if let Some(Value::Array(types)) = members.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = types.as_slice() {
            members["type"] = only.clone();
        }
    }
    if members.get("default").is_some_and(Value::is_null) {
        members.shift_remove("default");
    }
    members.get_mut("items").map(simplify);
}

fn constants(option: &Value) -> Option<Vec<Value>> {
    option["enum"].as_array().cloned().or_else(|| Some(vec![option.get("const")?.clone()]))
}

/// Every string of an `enum` or a `const`, at any depth.
pub fn named_strings(schema: &Value) -> Vec<String> {
    let own = constants(schema).into_iter().flatten();
    let own = own.filter_map(|constant| constant.as_str().map(String::from));
    let members = schema.as_object().into_iter().flat_map(|members| members.values());
    own.chain(members.chain(schema.as_array().into_iter().flatten()).flat_map(named_strings))
        .collect()
}

/// Whether the field is a string, a number, a boolean or an array of one of those.
pub fn is_flat(schema: &Value) -> bool {
    let item = if schema["type"] == "array" { &schema["items"] } else { schema };
    matches!(item["type"].as_str(), Some("string" | "integer" | "number" | "boolean"))
}

/// Reads text from a URL as the field's type. What does not parse is left for the check to refuse.
pub fn from_text(schema: &Value, text: &str) -> Value {
    let parsed = match schema["type"].as_str() {
        // JSON's own grammar would refuse leading zeros.
        Some("integer" | "number") => text
            .parse::<i64>()
            .map(Value::from)
            .ok()
            .or_else(|| text.parse().ok().map(Value::Number)),
        Some("boolean") => text.parse().ok().map(Value::Bool),
        _ => None,
    };
    parsed.unwrap_or_else(|| text.into())
}

/// Rewrites `5.0` as `5` wherever the schema takes an integer. The check accepts both, but a Rust
/// plugin could not parse the first, and a Python one could make the key "5.0" of it.
pub fn normalize_integers(schema: &Value, value: &mut Value) {
    if !schema.is_object() || !(value.is_f64() || value.is_array() || value.is_object()) {
        return;
    }
    for options in ["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array()) {
        options.iter().for_each(|option| normalize_integers(option, value));
    }
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                normalize_integers(
                    schema["prefixItems"].get(index).unwrap_or(&schema["items"]),
                    item,
                );
            }
        }
        Value::Object(members) => {
            for (name, member) in members {
                let declared = schema["properties"].get(name);
                normalize_integers(declared.unwrap_or(&schema["additionalProperties"]), member);
            }
        }
        _ => {
            let types =
                schema["type"].as_array().map_or(slice::from_ref(&schema["type"]), Vec::as_slice);
            if types.iter().any(|name| name == "integer")
                && let Some(integer) = value.as_f64().and_then(exact_integer)
            {
                *value = integer.into();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn generated_unions_become_plain_types() {
        let verdict =
            json!({"oneOf": [{"const": "accept", "description": "Yes."}, {"enum": ["reject"]}]});
        for (mut generated, plain) in [
            (json!({"type": ["integer", "null"], "default": null}), json!({"type": "integer"})),
            (
                json!({"description": "Why.", "anyOf": [verdict, {"type": "null"}]}),
                json!({"description": "Why.", "enum": ["accept", "reject"], "type": "string"}),
            ),
            (
                json!({"type": "array", "items": {"enum": ["a", null]}}),
                json!({"type": "array", "items": {"enum": ["a"], "type": "string"}}),
            ),
        ] {
            simplify(&mut generated);
            assert_eq!(generated, plain);
        }
    }
}
