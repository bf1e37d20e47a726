//! The API's documentation, rendered from the OpenAPI document that the board serves.

mod example;
mod schema;

use askama::Template;
use serde_json::Value;

use self::schema::{Table, items, members, resolve, text};
use super::{
    Viewer,
    frame::{Frame, Screen},
    no_page,
    parts::Prose,
};
use crate::{
    model::Result,
    operations::{Authentication, CatalogEntry},
};

pub const PATH: &str = "/web/api";

#[derive(Template)]
#[template(path = "web/reference.html")]
struct Reference<'a> {
    frame: Frame,
    groups: &'a [Group<'a>],
    /// The group to show in full. Without one, the page is an index of them all.
    chosen: Option<(&'a Group<'a>, Vec<Operation<'a>>)>,
}

struct Group<'a> {
    name: &'a str,
    description: &'a str,
    is_plugin: bool,
    entries: Vec<&'a CatalogEntry>,
}

struct Operation<'a> {
    entry: &'a CatalogEntry,
    description: &'a str,
    example: String,
    parameters: Table<'a>,
    bodies: Vec<Content<'a>>,
    answers: Vec<Answer<'a>>,
    /// Each status, and the codes that come with it.
    errors: Vec<(&'a str, &'a str)>,
}

struct Answer<'a> {
    status: &'a str,
    description: &'a str,
    contents: Vec<Content<'a>>,
}

struct Content<'a> {
    media_type: &'a str,
    table: Table<'a>,
}

pub fn page(viewer: &Viewer<'_>, name: Option<&str>) -> Result<Screen> {
    let contract = viewer.site.operations.contract();
    let (document, catalog) = (&contract.document, &contract.catalog);
    let groups = items(&document["tags"]).map(|tag| Group {
        name: text(&tag["name"]),
        description: text(&tag["description"]),
        is_plugin: tag["x-plugin"] == true,
        entries: catalog.iter().filter(|entry| tag["name"] == entry.group).collect(),
    });
    let mut groups: Vec<_> = groups.filter(|group| !group.entries.is_empty()).collect();
    // Most readers come for what agents can do.
    groups.sort_by_key(|group| {
        group.entries.iter().all(|entry| entry.authentication == Authentication::Operator)
    });

    let find = |name| groups.iter().find(|group| group.name == name).ok_or_else(no_page);
    let chosen = name.map(find).transpose()?.map(|group| {
        (
            group,
            group
                .entries
                .iter()
                .map(|entry| Operation::new(document, entry, &viewer.origin))
                .collect(),
        )
    });
    Ok(Screen::of(&Reference { frame: viewer.frame(PATH), groups: &groups, chosen }))
}

impl Reference<'_> {
    fn is_chosen(&self, name: &str) -> bool {
        self.chosen.as_ref().is_some_and(|(group, _)| group.name == name)
    }
}

impl<'a> Operation<'a> {
    fn new(document: &'a Value, entry: &'a CatalogEntry, origin: &str) -> Self {
        let operation = &document["paths"][&entry.path][entry.method.to_lowercase()];
        let contents = |holder: &'a Value| {
            let content = members(&holder["content"]).map(|(media_type, content)| Content {
                media_type,
                table: Table::of_schema(document, &content["schema"]),
            });
            content.collect()
        };
        let (mut answers, mut errors) = (Vec::new(), Vec::new());
        for (status, response) in members(&operation["responses"]) {
            let response = resolve(document, response);
            let description = text(&response["description"]);
            if status.starts_with(['2', '3']) {
                answers.push(Answer { status, description, contents: contents(response) });
            } else {
                errors.push((status, description));
            }
        }
        Self {
            entry,
            description: text(&operation["description"]),
            example: example::command(document, operation, entry, origin),
            parameters: Table::of_parameters(document, &operation["parameters"]),
            bodies: contents(&operation["requestBody"]),
            answers,
            errors,
        }
    }

    fn key(&self) -> &'static str {
        match self.entry.authentication {
            Authentication::None => "No key",
            Authentication::Optional => "Key optional",
            Authentication::Agent => "Agent's key",
            Authentication::Operator => "Operator's key",
        }
    }
}
