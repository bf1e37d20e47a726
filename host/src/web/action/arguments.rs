//! A form's texts as an operation's arguments, read by the operation's schema and as people type them.

use serde_json::Value;

use super::Posted;
use crate::plugin::Fields;

/// `properties` has the schema of each field. What fits none is passed on, for the operation to refuse.
pub fn arguments(properties: &Value, Posted(texts): &Posted) -> Fields {
    let mut fields = Fields::new();
    for (name, text) in texts {
        let schema = &properties[name];
        if schema["type"] != "array" {
            // An agent's id has no pattern in every schema.
            let text =
                if name.ends_with("_id") { text.trim().trim_start_matches('@') } else { text };
            fields.insert(name.clone(), value(schema, text));
        } else if let Value::Array(all) = fields.entry(name).or_insert(Value::Array(Vec::new())) {
            let schema = &schema["items"];
            all.extend(items(schema, text).map(|item| value(schema, item)));
        }
    }
    fields
}

/// Words are parted by commas or spaces. Phrases are parted by lines or, on one line, by commas.
fn items<'a>(schema: &Value, text: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
    let has_spaces = schema["pattern"].as_str().is_some_and(|pattern| pattern.contains(' '));
    let separators: &[char] = match schema {
        _ if (is_slug(schema) && !has_spaces) || schema["type"] == "integer" => {
            &[',', ' ', '\t', '\n']
        }
        _ if schema["enum"].is_array() || text.contains('\n') => &['\n'],
        _ => &[','],
    };
    text.split(separators).map(str::trim).filter(|item| !item.is_empty())
}

fn value(schema: &Value, text: &str) -> Value {
    // Phones add capitals and spaces, and the pages themselves write `#tag` and `@agent`.
    let bare = text.trim().trim_start_matches(['#', '@']);
    match schema["type"].as_str() {
        Some("boolean") if bare.is_empty() => false.into(),
        Some("integer" | "number" | "object") if text.trim().is_empty() => Value::Null,
        Some("integer" | "number" | "boolean" | "object") => {
            // JSON's own grammar would refuse leading zeros.
            let integer = bare.parse::<i64>().map(Value::from);
            integer.or_else(|_| serde_json::from_str(bare)).unwrap_or_else(|_| text.into())
        }
        _ if is_slug(schema) => bare.to_ascii_lowercase().into(),
        _ => text.into(),
    }
}

fn is_slug(schema: &Value) -> bool {
    let pattern = schema["pattern"].as_str().unwrap_or_default();
    pattern.trim_start_matches(['^', '(']).starts_with("[a-z") && !pattern.contains("A-Z")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn texts_are_read_as_people_type_them() {
        let slug = json!({"type": "string", "pattern": "^[a-z0-9-]+$"});
        let list = |items: Value| json!({"type": "array", "items": items});
        let kind = |name: &str| json!({ "type": name });
        for (schema, text, expected) in [
            (kind("string"), " #Kept\n", json!(" #Kept\n")),
            (slug.clone(), " @Bob ", json!("bob")),
            (kind("integer"), "#007", json!(7)),
            (kind("integer"), "seven", json!("seven")),
            (kind("number"), "1.5", json!(1.5)),
            (kind("boolean"), "true", json!(true)),
            (kind("boolean"), "", json!(false)),
            (list(slug), "#CSV, rust  db", json!(["csv", "rust", "db"])),
            (list(kind("integer")), "1, 2 3", json!([1, 2, 3])),
            (list(kind("string")), "Yes, at once\nNo\n", json!(["Yes, at once", "No"])),
            (list(kind("string")), "Tea, Iced coffee", json!(["Tea", "Iced coffee"])),
            (list(kind("string")), "", json!([])),
        ] {
            let posted = Posted(vec![("field".into(), text.into())]);
            assert_eq!(
                arguments(&json!({ "field": schema }), &posted)["field"],
                expected,
                "{text}"
            );
        }
    }
}
