//! A document's top-level fields, each left as JSON until it is asked for.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

/// Reading a few fields this way takes a fraction of the time that a whole [`Value`] does.
#[derive(Default)]
pub struct Fields<'a>(Vec<(Text<'a>, &'a RawValue)>);

/// A string that is copied only if it has an escape.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Fields<'a> {
    /// No fields, unless the text is a JSON object.
    pub fn of(json: &'a str) -> Self {
        serde_json::from_str(json).unwrap_or_default()
    }

    /// `None` unless the text is an object that can be read whole as a [`Value`] too.
    pub(super) fn checked(json: &'a str) -> Option<Self> {
        let fields: Self = serde_json::from_str(json).ok()?;
        // Skipping a value does not notice half a surrogate pair, a number beyond a float's range,
        // or too much nesting. Short values without an escape or an exponent have none of them.
        let is_plain = |raw: &str| match raw.starts_with('"') {
            true => !raw.contains("\\u"),
            false => {
                raw.len() < 100
                    && (raw.len() < 5 || raw == "false" || !raw.contains(['e', 'E', '\\']))
            }
        };
        let is_sound = fields.0.iter().all(|(_, raw)| is_plain(raw.get()))
            || serde_json::from_str::<Value>(json).is_ok();
        is_sound.then_some(fields)
    }

    /// Of fields with the same name, the last counts.
    pub fn raw(&self, name: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(known, _)| known.0 == name).map(|(_, raw)| raw.get())
    }

    /// Null if there is no such field.
    pub fn value(&self, name: &str) -> Value {
        self.raw(name).and_then(|raw| serde_json::from_str(raw).ok()).unwrap_or_default()
    }
}

/// The text of a JSON string.
pub(super) fn unquoted(literal: &str) -> Cow<'_, str> {
    serde_json::from_str(literal).map(|Text(text)| text).unwrap_or_default()
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::with_capacity(32)))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_the_objects_that_a_whole_parse_takes_and_reads_them_alike() {
        let nested = |depth| format!(r#"{{"a":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
        let texts = [
            r#" { "a" : [1, true] , "b":"x\ny" } "#,
            r#"{"a":1,"a":"\u00e9\ud83d\ude00"}"#,
            r#"{"\u0061":false}"#,
            r#"{"a":"\ud800"}"#,
            r#"{"a":["\ud800"]}"#,
            r#"{"a":1e999}"#,
            r#"{"a":1e99}"#,
            r#"{"a":1}x"#,
            "[]",
            "",
            &format!(r#"{{"a":1{}}}"#, "0".repeat(400)),
            &nested(126),
            &nested(127),
        ];
        for text in texts {
            let whole = serde_json::from_str(text).ok().filter(Value::is_object);
            let read = Fields::checked(text).map(|fields| fields.value("a"));
            assert_eq!(read, whole.map(|whole| whole["a"].clone()), "{text}");
        }
    }
}
