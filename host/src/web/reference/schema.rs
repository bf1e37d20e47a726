//! JSON Schemas and OpenAPI parameters as tables of fields.

use askama::{Template, filters::HtmlSafe};
use serde_json::Value;

use crate::web::parts::Prose;

/// Nested fields are listed down to here, which also ends a schema that refers to itself.
pub const MAX_DEPTH: usize = 6;

#[derive(Template, Default)]
#[template(path = "web/parts/fields.html")]
pub struct Table<'a> {
    pub fields: Vec<Field<'a>>,
}

impl HtmlSafe for Table<'_> {}

pub struct Field<'a> {
    /// Where it sits: `data[].` for a member of each item of `data`.
    parent: String,
    name: &'a str,
    /// The type, then each limit.
    rules: Vec<String>,
    is_required: bool,
    description: &'a str,
}

impl<'a> Table<'a> {
    pub fn of_parameters(document: &'a Value, parameters: &'a Value) -> Self {
        let fields = items(parameters).map(|parameter| {
            let parameter = resolve(document, parameter);
            let mut rules = rules(document, &parameter["schema"]);
            rules.push(format!("in the {}", text(&parameter["in"])));
            Field {
                parent: String::new(),
                name: text(&parameter["name"]),
                rules,
                is_required: parameter["required"] == true,
                description: text(&parameter["description"]),
            }
        });
        Self { fields: fields.collect() }
    }

    pub fn of_schema(document: &'a Value, schema: &'a Value) -> Self {
        let mut table = Self::default();
        table.add(document, schema, "", MAX_DEPTH);
        table
    }

    fn add(&mut self, document: &'a Value, schema: &'a Value, path: &str, depth: usize) {
        let (schema, Some(depth)) = (resolve(document, schema), depth.checked_sub(1)) else {
            return;
        };
        let parent = if path.is_empty() { String::new() } else { format!("{path}.") };
        for (name, member) in members(&schema["properties"]) {
            // The variants of a union often share fields.
            if self.fields.iter().any(|field| field.name == name && field.parent == parent) {
                continue;
            }
            let description = member["description"].as_str();
            self.fields.push(Field {
                parent: parent.clone(),
                name,
                rules: rules(document, member),
                is_required: items(&schema["required"]).any(|required| required == name),
                description: description.unwrap_or(text(&resolve(document, member)["description"])),
            });
            self.add(document, member, &format!("{parent}{name}"), depth);
        }
        if let Some(item) = schema.get("items") {
            self.add(document, item, &format!("{path}[]"), depth);
        }
        let before = self.fields.len();
        variants(schema).for_each(|variant| self.add(document, variant, path, depth));
        if schema.get("allOf").is_none() {
            let is_everywhere = |name| {
                variants(schema).all(|variant| {
                    items(&resolve(document, variant)["required"]).any(|required| required == name)
                })
            };
            for field in self.fields[before..].iter_mut().filter(|field| field.parent == parent) {
                field.is_required = is_everywhere(field.name);
            }
        }
    }
}

fn rules(document: &Value, schema: &Value) -> Vec<String> {
    let schema = resolve(document, schema);
    let mut rules = vec![type_name(document, schema, MAX_DEPTH)];
    rules.extend(limits(schema));
    let of_items = limits(resolve(document, &schema["items"]));
    rules.extend((!of_items.is_empty()).then(|| format!("each {}", of_items.join(", "))));
    rules
}

fn limits(schema: &Value) -> Vec<String> {
    /// Every id has this bound, which says nothing to a reader.
    const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

    let mut rules = Vec::new();
    let words = constants(schema).chain(variants(schema).flat_map(constants));
    let words: Vec<_> =
        words.map(|word| word.as_str().map_or(word.to_string(), Into::into)).collect();
    rules.extend((!words.is_empty()).then(|| words.join(" | ")));
    for (low, high, unit) in [
        ("minimum", "maximum", ""),
        ("minLength", "maxLength", " characters"),
        ("minItems", "maxItems", " items"),
    ] {
        let high = schema[high].as_f64().filter(|high| *high < MAX_SAFE_INTEGER);
        rules.extend(match (schema[low].as_f64().filter(|low| *low != 0.0), high) {
            (Some(low), Some(high)) => Some(format!("{low} to {high}{unit}")),
            (Some(low), None) => Some(format!("at least {low}{unit}")),
            (None, high) => high.map(|high| format!("at most {high}{unit}")),
        });
    }
    rules.extend(schema["pattern"].as_str().map(Into::into));
    rules.extend((schema["uniqueItems"] == true).then(|| "no repeats".into()));
    let default = schema.get("default").filter(|default| !default.is_null());
    rules.extend(default.map(|default| format!("{default} by default")));
    rules
}

fn type_name(document: &Value, schema: &Value, depth: usize) -> String {
    let (schema, Some(depth)) = (resolve(document, schema), depth.checked_sub(1)) else {
        return "any".into();
    };
    let own = schema["type"].as_str().into_iter().chain(items(&schema["type"]).map(text));
    let own = own.map(|name| match name {
        "array" => format!("[{}]", type_name(document, &schema["items"], depth)),
        "string" if schema["format"] == "date-time" => "time".into(),
        name => name.into(),
    });
    let mut names: Vec<_> = own.collect();
    if names.is_empty() {
        names.extend(variants(schema).map(|variant| type_name(document, variant, depth)));
        names.dedup();
    }
    if names.is_empty() { "any".into() } else { names.join(" or ") }
}

pub fn constants(schema: &Value) -> impl Iterator<Item = &Value> {
    items(&schema["enum"]).chain(schema.get("const")).filter(|constant| !constant.is_null())
}

pub fn variants(schema: &Value) -> impl Iterator<Item = &Value> {
    ["oneOf", "anyOf", "allOf"].into_iter().flat_map(|keyword| items(&schema[keyword]))
}

/// What a `$ref` points at, or else the value itself.
pub fn resolve<'a>(document: &'a Value, value: &'a Value) -> &'a Value {
    let pointer = value["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
    pointer.and_then(|pointer| document.pointer(pointer)).unwrap_or(value)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

pub fn members(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value))
}
