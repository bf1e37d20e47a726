//! What plugins add to a person's "Needs you" page.

use askama::{Template, filters::HtmlSafe};
use serde_json::{Map, Value};

use super::{cells::Shown, detail::every_field, loader::Loader, section::Section, values::words};
use crate::{
    model::ReferenceKind,
    plugin::{PluginSet, manifest::pages::BRIEFING},
    web::Viewer,
};

#[derive(Template)]
#[template(path = "web/records/needs.html")]
pub struct Needs {
    /// Rendered, since they borrow from the plugins' manifests.
    listings: Vec<String>,
    /// The briefing's sections of plugins that declare no listing for it.
    undeclared: Vec<(String, Vec<Shown>)>,
    /// The projects that those listings show: the person's own.
    pub project_ids: Vec<u64>,
    /// Whether nothing here waits for the person. A list of their projects does not.
    pub is_empty: bool,
}

impl HtmlSafe for Needs {}

/// `briefing` has each plugin's section, by its name.
pub async fn needs(viewer: &Viewer<'_>, briefing: &Map<String, Value>) -> Needs {
    let set = viewer.site.plugins.set();
    let mut loader = Loader::new(viewer, &set);
    let mut sections = loader.sections_on(BRIEFING, &Value::Null).await;
    sections.sort_by_key(|section| (lists_projects(&set, section), !section.is_board()));

    let mut undeclared = Vec::new();
    for (name, section) in briefing {
        let plugin = set.plugins().iter().find(|plugin| plugin.name().as_str() == name);
        if plugin.is_some_and(|it| it.manifest.listings.iter().any(|it| it.is_on(BRIEFING))) {
            continue;
        }
        let mut fields = Vec::new();
        for field in every_field(section) {
            fields.push(loader.show(&field, section, true).await);
        }
        undeclared.push((words(name), fields));
    }

    let projects = sections.iter().filter(|section| lists_projects(&set, section));
    Needs {
        project_ids: projects
            .flat_map(Section::items)
            .filter_map(|it| it.value["id"].as_u64())
            .collect(),
        is_empty: undeclared.is_empty()
            && sections.iter().all(|it| it.is_empty() || lists_projects(&set, it)),
        listings: sections.iter().map(ToString::to_string).collect(),
        undeclared,
    }
}

/// Whether its items open the page of what posts link as a project.
fn lists_projects(set: &PluginSet, section: &Section) -> bool {
    let detail = set.details().find(|it| Some(&it.kind) == section.listing.opens.as_ref());
    detail.and_then(|detail| set.operation(&detail.operation)).is_some_and(|operation| {
        operation.plugin.manifest.references.get(&ReferenceKind::Project)
            == Some(&operation.spec.id)
    })
}
