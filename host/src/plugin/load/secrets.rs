//! The settings that a plugin's schema marks `writeOnly`, and keeping them out of what is shown.

use std::{cmp::Reverse, sync::Arc};

use serde_json::Value;

use super::settings::Subschemas;

/// Masking every appearance of anything shorter would garble a log, and give the secret away.
const MIN_LENGTH: usize = 4;

/// The texts to mask, longest first, so that one which contains another goes whole.
#[derive(Clone, Default)]
pub struct Secrets(Arc<[String]>);

impl Secrets {
    pub const MASK: &str = "********";

    pub(super) fn new(schema: &Value, mut settings: Value) -> Self {
        let mut texts = Vec::new();
        visit_secrets(&Subschemas::of(schema), &mut settings, false, &mut |secret| {
            // A plugin that prints its settings prints them as JSON.
            let json = secret.to_string();
            texts.push(json.trim_matches('"').to_owned());
            texts.extend(secret.as_str().map(String::from));
        });
        texts.retain(|text| text.len() >= MIN_LENGTH);
        texts.sort_by_key(|text| Reverse(text.len()));
        texts.dedup();
        Self(texts.into())
    }

    /// Masks the secret values among settings of this schema, and says whether there were any.
    pub fn mask_settings(schema: &Value, settings: &mut Value) -> bool {
        let mut has_any = false;
        visit_secrets(&Subschemas::of(schema), settings, false, &mut |secret| {
            (*secret, has_any) = (Self::MASK.into(), true);
        });
        has_any
    }

    pub fn contains(&self, text: &str) -> bool {
        self.0.iter().any(|secret| secret == text)
    }

    pub fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.into(), |text: String, secret| text.replace(secret, Self::MASK))
    }

    /// Masks only within strings, so that JSON stays JSON. Anything else is taken as text.
    pub(in crate::plugin) fn mask_answer(&self, answer: Vec<u8>) -> Vec<u8> {
        let text = String::from_utf8_lossy(&answer);
        if !self.0.iter().any(|secret| text.contains(secret)) {
            return answer;
        }
        match serde_json::from_str(&text) {
            Ok(json @ (Value::Object(_) | Value::Array(_))) => self.mask_json(json).to_string(),
            _ => self.mask(&text),
        }
        .into_bytes()
    }

    fn mask_json(&self, json: Value) -> Value {
        match json {
            Value::String(text) => self.mask(&text).into(),
            Value::Number(number) if self.contains(&number.to_string()) => Self::MASK.into(),
            Value::Array(items) => items.into_iter().map(|item| self.mask_json(item)).collect(),
            Value::Object(fields) => fields
                .into_iter()
                .map(|(name, it)| (self.mask(&name), self.mask_json(it)))
                .collect(),
            other => other,
        }
    }
}

/// Visits each string and number that is at or below a subschema marked as secret.
fn visit_secrets(
    schemas: &Subschemas,
    value: &mut Value,
    is_inside: bool,
    visit: &mut impl FnMut(&mut Value),
) {
    let is_secret = is_inside || schemas.keyword("writeOnly").any(|marked| marked == true);
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                visit_secrets(&schemas.below(name), field, is_secret, visit);
            }
        }
        Value::Array(items) => {
            for (place, item) in items.iter_mut().enumerate() {
                visit_secrets(&schemas.below(&place.to_string()), item, is_secret, visit);
            }
        }
        Value::String(_) | Value::Number(_) if is_secret => visit(value),
        _ => {}
    }
}
