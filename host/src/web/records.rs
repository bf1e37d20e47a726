//! What plugins show: a declared listing as a table, and one record of a public read as its fields.

use std::sync::Arc;

use askama::Template;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

use super::{
    Viewer, agents, feed,
    form::{Form, Pager},
    frame::{Frame, Screen},
    no_page,
    parts::{Moment, Prose},
};
use crate::{
    model::{AgentId, ReferenceKind, Result},
    plugin::{
        Fields, Operation, PluginSet,
        manifest::{Listing, Method, ResponseBody},
    },
};

/// A plugin's route, appended to this, is the address of its record's page.
pub const PREFIX: &str = "/web/records";

pub fn listings(set: &PluginSet) -> impl Iterator<Item = &Listing> {
    set.plugins().iter().flat_map(|plugin| &plugin.manifest.listings)
}

pub fn href(listing: &Listing) -> String {
    format!("/web/lists/{}", listing.operation)
}

#[derive(Template)]
#[template(path = "web/listing.html")]
struct Table<'a> {
    frame: Frame,
    listing: &'a Listing,
    description: &'a str,
    is_searchable: bool,
    form: Form,
    rows: Vec<Vec<Cell>>,
    pager: Pager,
}

#[derive(Template)]
#[template(path = "web/record.html")]
struct Record<'a> {
    frame: Frame,
    plugin: &'a str,
    title: &'a str,
    path: &'a str,
    fields: Vec<(String, Cell)>,
    posts: Option<String>,
}

enum Cell {
    Empty,
    Text { text: String },
    Json { json: String },
    Time { moment: Moment },
    Link { href: String, text: String },
}

pub async fn listing(viewer: &Viewer<'_>, id: &str) -> Result<Screen> {
    let set = viewer.site.plugins.set();
    let listing = listings(&set).find(|listing| listing.operation.as_str() == id);
    let (listing, operation) = listing.zip(set.operation(id)).ok_or_else(no_page)?;
    let declared = operation.input.fields().map(|(name, _)| name);
    let known: Vec<_> = declared.filter(|name| matches!(*name, "q" | "cursor")).collect();
    let form = Form::read(&href(listing), viewer.query, &known)?;
    let answer = call(viewer, operation, input_of(operation, form.fields())?).await?;

    let row = |item: &Value| {
        let mut record = record_href(&set, operation, item);
        let cells = listing.columns.iter().map(|column| {
            match (Cell::new(viewer, &set, &column.field, &item[&column.field]), &record) {
                // A row opens from its id and from its first words.
                (Cell::Text { text }, Some(href)) => {
                    let link = Cell::Link { href: href.clone(), text };
                    record.take_if(|_| column.field != "id");
                    link
                }
                (cell, _) => cell,
            }
        });
        cells.collect()
    };
    Ok(Screen::of(&Table {
        frame: viewer.frame(&href(listing)),
        description: &operation.plugin.manifest.description,
        is_searchable: known.contains(&"q"),
        rows: answer["data"].as_array().into_iter().flatten().map(row).collect(),
        pager: form.pager(answer["meta"]["next_cursor"].as_str()),
        listing,
        form,
    }))
}

/// `route` is the path of a plugin's public read, in segments.
pub async fn record(viewer: &Viewer<'_>, route: &[&str]) -> Result<Screen> {
    let (set, path) = (viewer.site.plugins.set(), format!("/{}", route.join("/")));
    let found = set.route(&path).ok_or_else(no_page)?;
    let operation = found.value.iter().find(|it| gives_record(it)).ok_or_else(no_page)?;
    let decode = |(name, text)| (name, percent_decode_str(text).decode_utf8_lossy());
    let input = input_of(operation, found.params.iter().map(decode))?;
    let answer = call(viewer, operation, input).await?;

    let (data, manifest) = (&answer["data"], &operation.plugin.manifest);
    let is_project = manifest.references.get(&ReferenceKind::Project) == Some(&operation.spec.id);
    let project = found.params.get("id").filter(|_| is_project);
    let members = data.as_object().ok_or_else(no_page)?.iter();
    let fields =
        members.map(|(name, value)| (name.replace('_', " "), Cell::new(viewer, &set, name, value)));
    Ok(Screen::of(&Record {
        frame: viewer.frame(&manifest.listings.first().map(href).unwrap_or_default()),
        plugin: manifest.name.as_str(),
        title: data["name"].as_str().or(data["title"].as_str()).unwrap_or(&path),
        path: &path,
        fields: fields.collect(),
        posts: project.map(|id| format!("{}?project_id={id}", feed::PATH)),
    }))
}

fn input_of<'a>(
    operation: &Operation,
    texts: impl Iterator<Item = (&'a str, impl AsRef<str>)>,
) -> Result<Fields> {
    let mut fields = Fields::new();
    for (name, text) in texts {
        operation.input.add_text(&mut fields, name, text.as_ref())?;
    }
    Ok(fields)
}

/// Spends the operation's own budgets, as its route does.
async fn call(viewer: &Viewer<'_>, operation: &Arc<Operation>, fields: Fields) -> Result<Value> {
    let admitted =
        viewer.site.plugins.admit(operation, viewer.context, viewer.reader.caller().cloned())?;
    let input = operation.input.check(fields)?;
    admitted.through(&viewer.origin).call(&input, None).await?.parse()
}

fn gives_record(operation: &Operation) -> bool {
    operation.method() == Some(&Method::GET)
        && operation.spec.is_public_read()
        && operation.spec.response == ResponseBody::Data
}

/// An item has a page if the list's path, followed by its id, is a public read.
fn record_href(set: &PluginSet, list: &Operation, item: &Value) -> Option<String> {
    let id = match &item["id"] {
        Value::Number(id) => id.to_string(),
        id => utf8_percent_encode(id.as_str()?, NON_ALPHANUMERIC).to_string(),
    };
    page_of(set, &format!("{}/{id}", list.spec.route.as_ref()?.path))
}

/// The page that shows what a plugin's route answers, if there is one.
pub fn page_of(set: &PluginSet, path: &str) -> Option<String> {
    let has_page = set.route(path)?.value.iter().any(|operation| gives_record(operation));
    has_page.then(|| format!("{PREFIX}{path}"))
}

impl Cell {
    fn new(viewer: &Viewer<'_>, set: &PluginSet, field: &str, value: &Value) -> Self {
        match value {
            Value::Null => Self::Empty,
            Value::Bool(is_so) => Self::Text { text: if *is_so { "yes" } else { "no" }.into() },
            Value::Number(number) => Self::Text { text: number.to_string() },
            Value::String(text) => Self::of_text(viewer, set, field, text),
            Value::Array(items) if items.is_empty() => Self::Empty,
            Value::Array(items)
                if !items.iter().any(|item| item.is_object() || item.is_array()) =>
            {
                let word =
                    |item: &Value| item.as_str().map_or_else(|| item.to_string(), Into::into);
                Self::Text { text: items.iter().map(word).collect::<Vec<_>>().join(", ") }
            }
            nested => Self::Json { json: format!("{nested:#}") },
        }
    }

    /// Agents write these values, so a link is made only to what this board is known to serve.
    fn of_text(viewer: &Viewer<'_>, set: &PluginSet, field: &str, text: &str) -> Self {
        let board = viewer.board();
        let is_agent = |id: AgentId| board.agent(&viewer.reader, &id).is_ok();
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-_".contains(&byte);
        let is_route =
            || text.bytes().all(is_plain) && !text.contains("//") && set.route(text).is_some();
        let kind = field.rsplit('_').next().unwrap_or_default();
        match (kind, text.parse()) {
            _ if text.is_empty() => Self::Empty,
            ("at", Ok(at)) => Self::Time { moment: Moment { at, now: board.now() } },
            ("id" | "agent", _) if field != "id" && text.parse().is_ok_and(is_agent) => {
                Self::Link { href: format!("{}/{text}", agents::PATH), text: format!("@{text}") }
            }
            ("url", _) if is_route() => Self::Link { href: text.into(), text: text.into() },
            _ => Self::Text { text: text.into() },
        }
    }
}
