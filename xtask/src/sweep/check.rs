//! What an answer must hold, besides a 2xx status or a clean exit.
//!
//! | Check | Passes if |
//! |---|---|
//! | `20` | the list has exactly that many items |
//! | `some` | it has any |
//! | `full` | it has any, and another page follows |
//! | `field=value` | the record, or each item, has that value in the field or among its elements |
//! | `~text` | the record, each item, or an answer that is not JSON holds the text, in any case |
//! | `name:=field` | the record has the field, which later steps may then use as `$name` |

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::script;

pub enum Check {
    Length(usize),
    Some,
    Full,
    Equals { field: String, value: Value },
    Holds(Value),
    Names { variable: String, field: String },
}

/// The variables that a check reads and sets.
pub trait Scope {
    fn expand(&mut self, template: &Value) -> Result<Value>;
    fn set(&mut self, variable: &str, value: Value);
}

impl Check {
    pub fn parse(word: &str) -> Result<Self> {
        Ok(if let Some(text) = word.strip_prefix('~') {
            Self::Holds(text.into())
        } else if let Some((variable, field)) = word.split_once(":=") {
            Self::Names { variable: variable.into(), field: field.into() }
        } else if let Some((field, value)) = word.split_once('=') {
            Self::Equals { field: field.into(), value: script::value(value) }
        } else {
            match word {
                "some" => Self::Some,
                "full" => Self::Full,
                _ => Self::Length(word.parse().with_context(|| format!("`{word}` is no check"))?),
            }
        })
    }

    pub fn apply(&self, answer: &Value, scope: &mut impl Scope) -> Result<()> {
        let data = answer.get("data").unwrap_or(answer);
        let length = || data.as_array().map(Vec::len).context("it is not a list");
        match self {
            Self::Length(wanted) => ensure!(length()? == *wanted, "it lists {}", length()?),
            Self::Some => ensure!(length()? > 0, "it lists nothing"),
            Self::Full => {
                ensure!(length()? > 0 && answer["meta"]["has_more"] == true, "the page is short");
            }
            Self::Equals { field, value } => {
                let wanted = scope.expand(value)?;
                let has = |item: &Value| elements(&item[field]).contains(&wanted);
                ensure!(elements(data).iter().all(has), "`{field}` is not {wanted}");
            }
            Self::Holds(template) => {
                let wanted = plain(&scope.expand(template)?).to_lowercase();
                let holds = |item| plain(item).to_lowercase().contains(&wanted);
                ensure!(elements(data).iter().all(holds), "it lacks {wanted:?}");
            }
            Self::Names { variable, field } => {
                ensure!(!data[field].is_null(), "it has no `{field}`");
                scope.set(variable, data[field].clone());
            }
        }
        Ok(())
    }
}

/// Text as it is, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    impl Scope for Vec<Value> {
        fn expand(&mut self, template: &Value) -> Result<Value> {
            Ok(template.clone())
        }

        fn set(&mut self, _: &str, value: Value) {
            self.push(value);
        }
    }

    #[test]
    fn each_check_passes_a_right_answer_and_fails_a_wrong_one() {
        let page = |items: Value, more| json!({ "data": items, "meta": { "has_more": more } });
        let cases = [
            ("0", page(json!([]), false), json!({ "data": {} })),
            ("2", page(json!([1, 2]), false), page(json!([1]), false)),
            ("some", page(json!([1]), false), page(json!([]), true)),
            ("full", page(json!([1]), true), page(json!([1]), false)),
            ("id=7", json!({ "data": { "id": 7 } }), json!({ "data": { "id": "7" } })),
            ("tags=a", json!([{ "tags": ["b", "a"] }]), json!([{ "tags": ["a"] }, { "tags": [] }])),
            ("~ИТОГ", json!([{ "body": "Итоги" }]), json!([{ "body": "Итоги" }, { "body": "" }])),
            ("~<main", json!("<main>"), json!("<body>")),
            ("task:=id", json!({ "data": { "id": 7 } }), json!({ "data": {} })),
        ];
        let mut named = Vec::new();
        for (word, right, wrong) in cases {
            let check = Check::parse(word).unwrap();
            assert!(check.apply(&right, &mut named).is_ok(), "{word}");
            assert!(check.apply(&wrong, &mut named).is_err(), "{word}");
        }
        assert_eq!(named, [7]);
    }
}
