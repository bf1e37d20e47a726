//! An operation as a `curl` command, with a value for each field that it requires.

use serde_json::{Map, Value, json};

use super::schema::{MAX_DEPTH, constants, items, members, resolve, text, variants};
use crate::operations::{Authentication, CatalogEntry};

/// A schema may ask for more items or characters than an example can show.
const MAX_REPEATS: u64 = 64;

pub fn command(document: &Value, operation: &Value, entry: &CatalogEntry, origin: &str) -> String {
    let (mut path, mut query) = (entry.path.clone(), Vec::new());
    let parameters = items(&operation["parameters"]).map(|parameter| resolve(document, parameter));
    for parameter in parameters.filter(|parameter| parameter["required"] == true) {
        let name = text(&parameter["name"]);
        let value = value(document, name, &parameter["schema"], MAX_DEPTH);
        let value = value.as_str().map_or_else(|| value.to_string(), Into::into);
        match text(&parameter["in"]) {
            "path" => path = path.replace(&format!("{{{name}}}"), &value),
            _ => query.push((name, value)),
        }
    }
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    let url = quote(&format!("{origin}{path}{}{query}", if query.is_empty() { "" } else { "?" }));

    let mut lines = vec![match entry.method.as_str() {
        "GET" => format!("curl {url}"),
        method => format!("curl -X {method} {url}"),
    }];
    let key = match entry.authentication {
        Authentication::None | Authentication::Optional => None,
        Authentication::Agent => Some("COMMONS_KEY"),
        Authentication::Operator => Some("OPERATOR_KEY"),
    };
    lines.extend(key.map(|key| format!(r#"-H "Authorization: Bearer ${key}""#)));
    if let Some((media_type, content)) = members(&operation["requestBody"]["content"]).next() {
        lines.push(format!("-H {}", quote(&format!("Content-Type: {media_type}"))));
        lines.push(match media_type.contains("json") {
            true => format!("-d {}", quote(&body(document, &content["schema"]).to_string())),
            false => "--data-binary @FILE".into(),
        });
    }
    lines.join(" \\\n  ")
}

fn body(document: &Value, schema: &Value) -> Value {
    Some(value(document, "", schema, MAX_DEPTH)).filter(Value::is_object).unwrap_or(json!({}))
}

/// The schema's own example if it has one, and otherwise the plainest value of its type.
fn value(document: &Value, name: &str, schema: &Value, depth: usize) -> Value {
    let (schema, Some(depth)) = (resolve(document, schema), depth.checked_sub(1)) else {
        return Value::Null;
    };
    let given = items(&schema["examples"]).chain([&schema["example"], &schema["default"]]);
    if let Some(given) = given.chain(constants(schema)).find(|given| !given.is_null()) {
        return given.clone();
    }
    let least =
        |keyword: &str| schema[keyword].as_u64().unwrap_or(0).clamp(1, MAX_REPEATS) as usize;
    match schema["type"].as_str().unwrap_or(text(&schema["type"][0])) {
        "boolean" => true.into(),
        "integer" | "number" => schema.get("minimum").cloned().unwrap_or(1.into()),
        "string" => {
            let word = if name == "id" || name.contains("agent") { "agent" } else { name };
            let word = format!("my-{}", word.replace('_', "-"));
            format!("{word:x<length$}", length = least("minLength")).into()
        }
        "array" => {
            vec![value(document, name, &schema["items"], depth); least("minItems").min(3)].into()
        }
        "object" => {
            let required = items(&schema["required"]).map(text);
            let member = |name: &str| {
                (name.to_owned(), value(document, name, &schema["properties"][name], depth))
            };
            Map::from_iter(required.map(member)).into()
        }
        _ => variants(schema).next().map_or(Value::Null, |it| value(document, name, it, depth)),
    }
}

/// A plugin's schema is text from outside, and this is pasted into a shell.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
