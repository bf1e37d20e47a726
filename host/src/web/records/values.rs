//! Reading a record's JSON as a declaration asks: fields by path, and input made from them.

use serde_json::{Map, Value};

use crate::plugin::{Fields, Operation};

/// Null where there is none. A name with a dot in it wins over a path.
pub fn at<'a>(record: &'a Value, path: &str) -> &'a Value {
    record.get(path).unwrap_or_else(|| path.split('.').fold(record, |value, name| &value[name]))
}

pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(is_so) => *is_so,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Number(_) | Value::Object(_) => true,
    }
}

/// An array's items, or else the value alone. Null has none.
pub fn each(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

/// As it would be written in a URL or a form.
pub fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A name from a schema, for a person: `needs_review` is "needs review".
pub fn words(name: &str) -> String {
    name.replace('_', " ")
}

/// Declared input, with each `{field}` replaced by that field of the record.
pub fn fill(input: &Map<String, Value>, record: &Value) -> Fields {
    let filled = input.iter().map(|(name, value)| {
        let path = value.as_str().and_then(|text| text.strip_prefix('{')?.strip_suffix('}'));
        (name.clone(), path.map_or(value, |path| at(record, path)).clone())
    });
    filled.collect()
}

/// Takes the fields that the operation requires, and that are not given yet, from the record.
pub fn add_required(input: &mut Fields, operation: &Operation, record: &Value) {
    for (name, _) in operation.input.fields().filter(|(name, _)| operation.input.requires(name)) {
        if let Some(value) = record.get(name) {
            input.entry(name).or_insert_with(|| value.clone());
        }
    }
}
