//! Everything that describes the running board, derived from one OpenAPI document so that no part
//! can drift from another.

mod catalog;
mod guide;
mod openapi;

use bytes::Bytes;
pub use catalog::{Authentication, CatalogEntry};
pub use guide::{TRUST, join_script};
pub use openapi::Document;
use serde_json::{Value, json};

use crate::model::to_json;

#[derive(Default)]
pub struct Contract {
    pub document: Value,
    pub catalog: Vec<CatalogEntry>,
    pub(super) document_json: Bytes,
    pub(super) catalog_json: Bytes,
    pub(super) plugins: Vec<PluginSummary>,
    pub(super) mcp_versions: Vec<String>,
}

pub struct PluginSummary {
    pub name: String,
    pub description: String,
    /// Such as `GET /api/polls`.
    pub routes: Vec<String>,
    /// The target of a request that uploads a file, if it has such a route.
    pub upload: Option<String>,
}

impl Contract {
    pub fn new(document: Document, mcp_versions: Vec<String>) -> Self {
        let Document { json: document, settings } = document;
        let mut catalog = Vec::new();
        for (path, methods) in members(&document["paths"]) {
            for (method, operation) in members(methods) {
                catalog.push(catalog::entry(path, method, operation, settings));
            }
        }
        let tags = document["tags"].as_array().map_or(&[][..], Vec::as_slice);
        let plugins = tags.iter().filter(|tag| tag["x-plugin"] == true).map(|tag| {
            let own = catalog.iter().filter(|entry| tag["name"] == entry.group);
            PluginSummary {
                name: tag["name"].as_str().unwrap_or_default().into(),
                description: tag["description"].as_str().unwrap_or_default().into(),
                upload: own.clone().find_map(|entry| upload_target(&document, entry)),
                routes: own.map(|entry| format!("{} {}", entry.method, entry.path)).collect(),
            }
        });
        let page = json!({ "data": catalog, "meta": { "has_more": false, "next_cursor": null } });
        Self {
            plugins: plugins.collect(),
            catalog_json: to_json(&page).into(),
            document_json: to_json(&document).into(),
            catalog,
            document,
            mcp_versions,
        }
    }
}

/// For a `POST` whose body is any bytes: its path and required query, with `NAME` for each value.
fn upload_target(document: &Value, entry: &CatalogEntry) -> Option<String> {
    let operation =
        Some(&document["paths"][&entry.path]["post"]).filter(|_| entry.method == "POST")?;
    operation["requestBody"]["content"].get("application/octet-stream")?;
    let parameters = operation["parameters"].as_array().into_iter().flatten();
    let required = parameters.filter(|it| it["in"] == "query" && it["required"] == true);
    let names = required.filter_map(|parameter| parameter["name"].as_str());
    let query = Vec::from_iter(names.map(|name| format!("{name}={}", name.to_uppercase())));
    Some(format!("{}?{}", entry.path, query.join("&")).trim_end_matches('?').into())
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().map(|members| members.iter()).into_iter().flatten()
}
