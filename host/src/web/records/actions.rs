//! A plugin's declared actions as forms, with controls from their operations' schemas.

use serde_json::Value;

use super::{
    PREFIX,
    filters::choices,
    href,
    loader::Loader,
    values::{add_required, at, each, fill, is_set, text_of, words},
};
use crate::{
    plugin::{
        Operation,
        manifest::pages::{self, Kind, Listing, Tone, WITHDRAW},
    },
    web::action::{Action, Field},
};

/// The forms that apply to a record. They start with its values, so that they can edit it.
pub fn for_record(loader: &Loader, declared: &[pages::Action], record: &Value) -> Vec<Action> {
    declared.iter().filter_map(|action| form(loader, action, record, record)).collect()
}

/// A listing's own forms, which add to it. `record` is that of the page that it is on.
pub fn for_listing(loader: &Loader, listing: &Listing, record: &Value) -> Vec<Action> {
    // In the menu there is no record to stay with, so they lead to what they made.
    let detail = loader.set.details().find(|it| Some(&it.kind) == listing.opens.as_ref());
    let opens = detail.filter(|_| listing.on.is_none());
    let route = opens.and_then(|it| loader.set.operation(&it.operation)?.spec.route.as_ref());
    let lead = |action: &pages::Action| {
        let form = form(loader, action, record, &Value::Null)?;
        let output = loader.set.operation(&action.operation).and_then(|it| it.spec.output.as_ref());
        let is_given =
            |name: &str| output.is_some_and(|output| output["properties"].get(name).is_some());
        Some(match route.filter(|route| route.parameters().all(is_given)) {
            Some(route) => form.then(&format!("{PREFIX}{}", route.path)),
            None => form,
        })
    };
    listing.actions.iter().filter_map(lead).collect()
}

fn form(
    loader: &Loader,
    declared: &pages::Action,
    record: &Value,
    initial: &Value,
) -> Option<Action> {
    let pages::Action { title, operation: id, when, fields, tone, .. } = declared;
    loader.viewer.person()?;
    if when.as_ref().is_some_and(|when| !is_set(at(record, when))) {
        return None;
    }
    let (mut form, mut input) =
        (loader.viewer.action(id, title).about(title), fill(&declared.input, record));
    if id.as_str() == WITHDRAW {
        form = form.then(&after_withdrawal(loader, &input["type"]));
    } else {
        let operation = loader.set.operation(id)?;
        add_required(&mut input, operation, record);
        for field in fields {
            input.shift_remove(&field.field);
            form = form.field(control(operation, field, &initial[&field.field]));
        }
    }
    for (name, value) in &input {
        for value in each(value) {
            form = form.fixed(name, text_of(value));
        }
    }
    if !fields.is_empty() || *tone == Some(Tone::Bad) {
        form = form.folded(&format!("{title}…"));
    }
    Some(match tone {
        Some(Tone::Good) => form,
        Some(Tone::Bad) => form.dangerous(),
        _ => form.quiet(),
    })
}

/// The record's own page is gone by then, so this leads to the listing that it was in.
fn after_withdrawal(loader: &Loader, kind: &Value) -> String {
    let opens = |listing: &&Listing| listing.opens.as_deref() == kind.as_str();
    super::listings(loader.set).find(opens).map_or_else(|| "/web".into(), href)
}

fn control(operation: &Operation, field: &pages::Field, initial: &Value) -> Field {
    let (name, title) = (&field.field, &field.title);
    let schema = &operation.input.schema["properties"][name];
    let mut control = match field.kind {
        _ if !field.labels.is_empty() => Field::select(name, title, choices(field, schema)),
        Some(Kind::Markdown | Kind::Code) => Field::text(name, title),
        Some(Kind::Text) => Field::line(name, title),
        _ => Field::from_schema(name, schema).label(title),
    };
    control = control.hint(&hint(field, schema));
    if operation.input.requires(name) {
        control = control.required();
    }
    let value = if initial.is_null() { &schema["default"] } else { initial };
    if is_set(value) || value.is_boolean() {
        control = control.value(Vec::from_iter(each(value).iter().map(text_of)).join(", "));
        // Emptying what was filled in must take effect, or else be refused.
        let needs_content =
            ["minLength", "minItems", "enum"].iter().any(|rule| schema.get(rule).is_some());
        if matches!(schema["type"].as_str(), Some("string" | "array")) && !needs_content {
            control = control.keep_blank();
        } else if !initial.is_null() && !initial.is_boolean() {
            control = control.refuse_blank();
        }
    }
    control
}

fn hint(field: &pages::Field, schema: &Value) -> String {
    // A description of choices speaks of their values, which the labels replace.
    if !field.labels.is_empty() {
        return String::new();
    }
    let description = schema["description"].as_str();
    let description = description.filter(|text| text.trim_end_matches('.') != field.title);
    let format = match (field.link.as_deref().map(words), schema["type"] == "array") {
        (Some(kind), true) => Some(format!("Give each {kind}'s id, with commas between.")),
        (Some(kind), false) => Some(format!("Give the {kind}'s id.")),
        (None, true) => Some("Put commas between several.".into()),
        (None, false) => None,
    };
    Vec::from_iter(description.into_iter().chain(format.as_deref())).join(" ")
}
