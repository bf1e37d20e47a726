//! `name=value` and `name@FILE`, read as the types that the operation declares.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::{
    catalog::{Field, Operation, Place, type_of},
    files::{Upload, read_text},
    request::Input,
};
use crate::{cli::agent::terminal::escape, model::text::redact_keys};

pub fn parse(operation: &Operation, arguments: &[String]) -> Result<Input> {
    let mut input = Input::default();
    let help = format!("`commons call {} --help` lists its fields", escape(&operation.id));
    for argument in arguments {
        // A value is never repeated in an error, since it may be a key in the wrong place.
        let end = argument.find(['=', '@']).with_context(|| {
            format!("give each field as name=value, in quotes if it has spaces; {help}")
        })?;
        let (name, is_file, given) =
            (&argument[..end], argument[end..].starts_with('@'), &argument[end + 1..]);
        let is_named = |field: &&Field| field.name == name || field.name == name.replace('-', "_");
        let Some(field) = operation.fields.iter().find(is_named) else {
            bail!("there is no field {}; {help}", escape(&redact_keys(name.into())));
        };
        if field.place == Place::Body {
            ensure!(input.body.is_none(), "{name} is given twice");
            input.body = Some(match is_file {
                true => Upload::read(Path::new(given))?,
                false => Upload::of_text(given),
            });
            continue;
        }
        let text = if is_file { read_text(Path::new(given))? } else { given.into() };
        let value = typed(&text, &field.schema).map_err(|rule| anyhow!("{name} must be {rule}"))?;
        match (input.fields.get_mut(&field.name), value) {
            (Some(Value::Array(items)), Value::Array(more)) => items.extend(more),
            (Some(_), _) => bail!("{name} is given twice"),
            (None, value) => drop(input.fields.insert(field.name.clone(), value)),
        }
    }
    let is_missing = |field: &&Field| match field.place {
        Place::Body => input.body.is_none(),
        _ => field.required && !input.fields.contains_key(&field.name),
    };
    let missing: Vec<_> = operation.fields.iter().filter(is_missing).map(|it| &*it.name).collect();
    ensure!(missing.is_empty(), "give {}; {help}", escape(&missing.join(", ")));
    Ok(input)
}

/// The error says what the text must be.
fn typed(text: &str, schema: &Value) -> Result<Value, &'static str> {
    let json = || serde_json::from_str::<Value>(text).ok();
    match type_of(schema) {
        Some("string") => Ok(text.into()),
        Some("integer") => text.trim().parse::<i64>().map(Value::from).or(Err("a whole number")),
        Some("number") => json().filter(Value::is_number).ok_or("a number"),
        Some("boolean") => match text.trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "1" => Ok(true.into()),
            "false" | "no" | "0" => Ok(false.into()),
            _ => Err("true or false"),
        },
        Some("object") => json().filter(Value::is_object).ok_or("a JSON object"),
        Some("array") => match json() {
            Some(items @ Value::Array(_)) => Ok(items),
            Some(item @ Value::Object(_)) => Ok(vec![item].into()),
            _ => {
                let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
                items.map(|item| typed(item, &schema["items"])).collect()
            }
        },
        _ => Ok(json().unwrap_or_else(|| text.into())),
    }
}
