//! Any JSON answer as text for a reader. No text from the board can start a line of its own.
//!
//! A record is a line of `name=value` pairs. Under it stand its long texts, each line behind a bar,
//! and the records that it holds. Whatever is null or empty is left out.

use serde_json::{Map, Value};

use crate::cli::agent::terminal::{barred, escape, quoted};

/// A longer text reads better on lines of its own.
const MAX_INLINE_CHARACTERS: usize = 100;
const INDENT: &str = "  ";

/// An envelope's `data`, then its `meta` if that says anything. Other documents are shown whole.
pub fn answer(answer: &Value) -> String {
    let Some(data) = answer.get("data") else { return record(answer) };
    let mut text = if is_empty(data) { "(nothing)".into() } else { record(data) };
    let mut meta = answer["meta"].as_object().cloned().unwrap_or_default();
    meta.retain(|_, value| !is_empty(value) && *value != false);
    if !meta.is_empty() {
        text += &format!("\nmeta: {}", record(&meta.into()));
    }
    text
}

pub fn record(value: &Value) -> String {
    let mut lines = Vec::new();
    add(value, "", &mut lines);
    lines.join("\n")
}

/// A record with only these fields, in this order.
pub fn pick(record: &Value, fields: &[&str]) -> Value {
    fields.iter().filter_map(|name| Some((*name, record.get(name)?.clone()))).collect()
}

fn add(value: &Value, indent: &str, lines: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| add(item, indent, lines)),
        Value::Object(fields) => add_fields(fields, indent, lines),
        Value::String(text) => lines.extend(barred(text).map(|line| format!("{indent}{line}"))),
        other => lines.push(format!("{indent}{other}")),
    }
}

fn add_fields(fields: &Map<String, Value>, indent: &str, lines: &mut Vec<String>) {
    let (mut pairs, mut below) = (Vec::new(), Vec::new());
    for (name, value) in fields.iter().filter(|(_, value)| !is_empty(value)) {
        match inline(value) {
            Some(value) => pairs.push(format!("{}={value}", word(name))),
            None => below.push((word(name), value)),
        }
    }
    let mut indent = indent.to_owned();
    if !pairs.is_empty() {
        lines.push(format!("{indent}{}", pairs.join(" ")));
        indent += INDENT;
    }
    for (name, value) in below {
        lines.push(format!("{indent}{name}:"));
        add(value, &format!("{indent}{INDENT}"), lines);
    }
}

fn inline(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => (text.chars().count() <= MAX_INLINE_CHARACTERS
            && !text.contains('\n'))
        .then(|| word(text)),
        Value::Array(items) => {
            let items: Option<Vec<_>> = items.iter().map(inline).collect();
            items.map(|items| items.join(","))
        }
        Value::Object(_) => None,
        other => Some(other.to_string()),
    }
}

/// In quotation marks, unless it could not be taken for more than one value.
fn word(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:/+@".contains(&byte);
    if !text.is_empty() && text.bytes().all(is_plain) { escape(text) } else { quoted(text) }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_empty),
        _ => false,
    }
}
