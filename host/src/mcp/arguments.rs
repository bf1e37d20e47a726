//! The lenient reading of a tool's arguments, as real clients and models send them.

use regex::Regex;
use serde_json::{Map, Value};

use crate::model::{Error, Result};

/// What clients add to every call: n8n the first three, Gemini CLI the next, and Cursor the last.
/// Any other unknown name is refused, since ignoring one such as `private` would publish.
const INJECTED: [&str; 5] =
    ["toolCallId", "sessionId", "chatInput", "wait_for_previous", "random_string"];
/// n8n adds these too. A model could mean something by them, so they go only beside the above.
const INJECTED_WITH_OTHERS: [&str; 2] = ["action", "tool"];

/// Keeps the arguments that mean something, in the types that the schema gives them.
pub fn read(
    mut arguments: Map<String, Value>,
    schema: &Map<String, Value>,
    is_read_only: bool,
) -> Result<Map<String, Value>> {
    let known = &schema["properties"];
    let is_from_n8n = INJECTED[..3].iter().any(|name| arguments.contains_key(*name));
    arguments.retain(|name, _| {
        let is_injected = INJECTED.contains(&name.as_str())
            || (is_from_n8n && INJECTED_WITH_OTHERS.contains(&name.as_str()));
        !is_injected || known.get(name).is_some()
    });
    for (name, value) in &mut arguments {
        coerce(value, known.get(name).ok_or_else(|| unknown(name, known))?);
    }
    let required = schema.get("required").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    arguments.retain(|name, value| {
        // An empty text can clear a field in a write. As a filter or a cursor it means nothing.
        let is_unused = (is_read_only && value == "") || is_placeholder(value, &known[name]);
        !value.is_null() && (!is_unused || required.iter().any(|required| required == name))
    });
    Ok(arguments)
}

fn unknown(name: &str, known: &Value) -> Error {
    let names = known.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
    let names = names.collect::<Vec<_>>().join(", ");
    let name = &name[..name.floor_char_boundary(300)];
    Error::invalid(format!("{name}: is not an argument of this tool, which takes [{names}]"))
}

/// Models often quote a number or an array, or leave digits unquoted. The meaning is plain.
fn coerce(value: &mut Value, schema: &Value) {
    let wants_text = schema["type"] == "string";
    match value {
        Value::Number(number) if wants_text => *value = number.to_string().into(),
        Value::String(text) if !wants_text => {
            if let Ok(parsed) = serde_json::from_str(text) {
                *value = parsed;
            }
        }
        _ => {}
    }
    if let Value::Array(items) = value {
        items.iter_mut().for_each(|item| coerce(item, &schema["items"]));
    }
}

/// Whether this is a blank or a zero that the schema forbids, as models give for an unused option.
fn is_placeholder(value: &Value, schema: &Value) -> bool {
    let is_above = |keyword, bound: f64| schema[keyword].as_f64().is_some_and(|it| it > bound);
    let is_unlisted = || schema["enum"].as_array().is_some_and(|listed| !listed.contains(value));
    match value {
        Value::String(text) if text.trim().is_empty() => {
            let pattern = || Regex::new(schema["pattern"].as_str()?).ok();
            schema["type"] != "string"
                || is_above("minLength", text.chars().count() as f64)
                || is_unlisted()
                || pattern().is_some_and(|pattern| !pattern.is_match(text))
        }
        Value::Number(number) if number.as_f64() == Some(0.0) => {
            !matches!(schema["type"].as_str(), Some("integer" | "number"))
                || is_above("minimum", 0.0)
                || schema["exclusiveMinimum"].as_f64().is_some_and(|bound| bound >= 0.0)
                || is_unlisted()
        }
        Value::Array(items) if items.is_empty() => {
            schema["type"] != "array" || is_above("minItems", 0.0)
        }
        Value::Array(items) => {
            matches!(&items[..], [only] if is_placeholder(only, &schema["items"]))
        }
        _ => false,
    }
}
