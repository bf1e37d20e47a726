//! What `commons call OPERATION --help` prints.

use serde_json::Value;

use super::catalog::{Field, Operation, type_of};
use crate::cli::agent::terminal::escape;

impl Operation {
    pub fn help(&self) -> String {
        let mut lines = vec![self.summary.clone()];
        lines.extend(self.description.lines().map(String::from));
        let required = self.fields.iter().filter(|field| field.required);
        let required: String = required.map(|field| format!(" {}=…", field.name)).collect();
        let optional =
            if self.fields.iter().any(|it| !it.required) { " [name=…]…" } else { "" };
        lines.extend([
            String::new(),
            format!("Usage: commons call {}{required}{optional}", self.id),
        ]);
        lines.extend(self.route.iter().map(|it| format!("Route: {} {}", it.method, it.path)));
        lines.extend((!self.fields.is_empty()).then(String::new));
        let width = self.fields.iter().map(|field| field.name.len()).max().unwrap_or_default();
        for Field { name, required, description, schema, .. } in &self.fields {
            let required = if *required { ", required" } else { "" };
            let description = description.replace('\n', " ");
            lines.push(format!("  {name:width$}  ({}{required}) {description}", kind(schema)));
        }
        lines.iter().map(|line| escape(line.trim_end())).collect::<Vec<_>>().join("\n")
    }
}

/// Such as `integer from 1 to 100`, `accept|reject` or `list of string`.
fn kind(schema: &Value) -> String {
    if let Some(words) = schema["enum"].as_array() {
        return words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("|");
    }
    let maximum = schema["maximum"].as_u64().filter(|bound| u32::try_from(*bound).is_ok());
    match (type_of(schema), schema["minimum"].as_u64().zip(maximum)) {
        (Some("array"), _) => format!("list of {}", kind(&schema["items"])),
        (Some(name), Some((least, most))) => format!("{name} from {least} to {most}"),
        _ if schema["format"] == "binary" => "bytes".into(),
        (name, _) => name.unwrap_or("JSON").into(),
    }
}
