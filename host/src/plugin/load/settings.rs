//! A plugin's settings in effect: its table's, and those given as text, read as its schema says.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value, json};

use crate::plugin::{PluginSettings, operation::schema::Schema};

/// The subschemas that may apply to one value, with the branches of their unions.
pub(super) struct Subschemas<'a>(Vec<&'a Value>);

impl<'a> Subschemas<'a> {
    pub fn of(schema: &'a Value) -> Self {
        Self::with_branches(vec![schema])
    }

    fn with_branches(mut pending: Vec<&'a Value>) -> Self {
        let mut all = Vec::new();
        while let Some(schema) = pending.pop() {
            let unions = ["allOf", "anyOf", "oneOf"].map(|union| schema[union].as_array());
            pending.extend(unions.into_iter().flatten().flatten());
            pending.extend(["then", "else"].into_iter().filter_map(|branch| schema.get(branch)));
            all.push(schema);
        }
        Self(all)
    }

    /// Those of a field, or of the item at a place.
    pub fn below(&self, step: &str) -> Self {
        let mut found = Vec::new();
        for &schema in &self.0 {
            match schema["properties"].get(step) {
                Some(field) => found.push(field),
                None => {
                    let patterns = schema["patternProperties"].as_object();
                    found.extend(patterns.into_iter().flat_map(Map::values));
                    found.extend(schema.get("additionalProperties"));
                }
            }
            if let Ok(place) = step.parse::<usize>() {
                found.extend(schema["prefixItems"].get(place).or(schema.get("items")));
            }
        }
        Self::with_branches(found)
    }

    pub fn keyword(&self, name: &str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter_map(move |&schema| schema.get(name))
    }

    fn allows(&self, name: &str) -> bool {
        let has = |types: &Vec<Value>| types.iter().any(|it| it == name);
        self.keyword("type").any(|types| types == name || types.as_array().is_some_and(has))
    }

    fn read(&self, text: &str) -> Value {
        let json = serde_json::from_str::<Value>(text).ok();
        if !self.allows("string") {
            // The syntax of every other variable, in which a list's strings need no quotes.
            return json.or_else(|| serde_json::to_value(loosely(text)).ok()).unwrap_or_default();
        }
        let is_allowed = |json: &Value| match json {
            Value::String(_) => true,
            Value::Number(_) => self.allows("integer") || self.allows("number"),
            Value::Bool(_) => self.allows("boolean"),
            Value::Array(_) => self.allows("array"),
            Value::Object(_) => self.allows("object"),
            Value::Null => false,
        };
        json.filter(is_allowed).unwrap_or_else(|| text.into())
    }
}

fn loosely(text: &str) -> figment::value::Value {
    let Ok(value) = text.parse();
    value
}

/// The table's settings with its texts applied. They are not checked yet.
pub fn in_effect(schema: &Value, table: &PluginSettings) -> Result<Value> {
    let mut settings = Value::from(table.settings.clone());
    for (path, text) in &table.texts {
        let (mut schemas, mut value) = (Subschemas::of(schema), &mut settings);
        for step in path.split('.') {
            if value.is_null() && schemas.allows("array") {
                *value = json!([]);
            }
            value = member(value, step).with_context(|| format!("cannot set `{path}`"))?;
            schemas = schemas.below(step);
        }
        *value = schemas.read(text);
    }
    Ok(settings)
}

/// Adds it as null if it is missing.
fn member<'a>(value: &'a mut Value, step: &str) -> Result<&'a mut Value> {
    match value {
        Value::Array(items) => {
            let next = items.len();
            let place = step.parse().ok().filter(|place: &usize| *place <= next);
            let place = place.with_context(|| format!("`{step}` must be from 0 to {next}"))?;
            items.resize(next.max(place + 1), Value::Null);
            Ok(&mut items[place])
        }
        Value::Object(_) | Value::Null => Ok(&mut value[step]),
        _ => bail!("what is above `{step}` is neither a table nor a list"),
    }
}

pub(super) fn check(schema: &Value, settings: &Value) -> Result<()> {
    let known: Vec<_> = schema["properties"].as_object().into_iter().flat_map(Map::keys).collect();
    for name in settings.as_object().into_iter().flat_map(Map::keys) {
        ensure!(known.contains(&name), "it has no setting `{name}`; its settings are {known:?}");
    }
    Schema::compile(schema)
        .map_err(|rule| anyhow!("its manifest is not valid: the settings schema: {rule}"))?
        .check(settings, "the table")
        .map_err(|rule| anyhow!("correct its `settings`: {rule}"))
}
