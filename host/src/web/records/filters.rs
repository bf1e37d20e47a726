//! The controls above a listing, made from its operation's input schema.

use askama::{Template, filters::HtmlSafe};
use serde_json::Value;

use super::{
    cells::Shown,
    href,
    loader::Loader,
    values::{each, text_of, words},
};
use crate::{
    plugin::{
        Fields, Operation,
        manifest::pages::{Field, Listing},
    },
    web::form::Form,
};

/// Every list that has this field gets a control for it.
const SEARCH: &str = "q";

#[derive(Template)]
#[template(path = "web/records/filters.html")]
pub struct Filters {
    action: String,
    controls: Vec<Control>,
    applied: Vec<Applied>,
}

impl HtmlSafe for Filters {}

struct Control {
    name: String,
    title: String,
    value: String,
    /// Values and their titles. Without any, it is typed.
    choices: Vec<(String, String)>,
}

/// A filter that came with the address, and has no control.
struct Applied {
    name: String,
    value: String,
    shown: Shown,
    /// The page without it, unless the list requires it.
    without: Option<String>,
}

impl Filters {
    pub async fn of(
        loader: &mut Loader<'_>,
        listing: &Listing,
        operation: &Operation,
        form: &Form,
        input: &Fields,
    ) -> Self {
        let schemas = &operation.input.schema["properties"];
        let search = Field { title: "Search".into(), field: SEARCH.into(), ..Field::default() };
        let lacks_search = listing.filters.iter().all(|filter| filter.field != SEARCH);
        let search = (lacks_search && schemas.get(SEARCH).is_some()).then_some(&search);
        let controls = Vec::from_iter(search.into_iter().chain(&listing.filters).map(|filter| {
            let Field { title, field: name, .. } = filter.clone();
            let (value, choices) = (form.get(&name).into(), choices(filter, &schemas[&name]));
            Control { name, title, value, choices }
        }));

        let (mut applied, record) = (Vec::new(), Value::Object(input.clone()));
        for (name, value) in Vec::from_iter(form.fields()) {
            if name == "cursor" || controls.iter().any(|control| control.name == name) {
                continue;
            }
            let column = listing.columns.iter().find(|column| column.field == name);
            let mut shown = match column.filter(|column| column.link.is_some()) {
                Some(column) => loader.show(column, &record, true).await,
                None => {
                    let field = Field { field: name.into(), ..Field::default() };
                    loader.show(&field, &record, true).await
                }
            };
            shown.title = words(name.trim_end_matches("_id"));
            let without = (!operation.input.requires(name)).then(|| form.narrowed(name, ""));
            applied.push(Applied { name: name.into(), value: value.into(), shown, without });
        }
        Self { action: href(listing), controls, applied }
    }
}

/// A field's labels, or else the few values that its schema allows.
pub fn choices(field: &Field, schema: &Value) -> Vec<(String, String)> {
    if !field.labels.is_empty() {
        return field.labels.iter().map(|it| (text_of(&it.value), it.title.clone())).collect();
    }
    if schema["type"] == "boolean" {
        return vec![("true".into(), "yes".into()), ("false".into(), "no".into())];
    }
    each(&schema["enum"]).iter().map(|value| (text_of(value), words(&text_of(value)))).collect()
}
