//! Everything that describes the running board, derived from one OpenAPI document so that no part
//! can drift from another.

use bytes::Bytes;
use serde_json::{Value, json};

use super::{catalog, openapi};
use crate::{model::to_json, settings::Settings};

pub struct Contract {
    pub document: Value,
    pub openapi: Bytes,
    pub catalog: Bytes,
    pub plugins: Vec<PluginSummary>,
}

pub struct PluginSummary {
    pub name: String,
    pub description: String,
    /// Such as `GET /api/polls`.
    pub routes: Vec<String>,
}

impl Contract {
    /// In `document`, a tag with `x-plugin` stands for a plugin, and its operations carry that tag.
    pub fn new(mut document: Value, settings: &Settings) -> Self {
        openapi::complete(&mut document, settings);
        let entries: Vec<_> = openapi::operations_mut(&mut document)
            .map(|(path, method, operation)| catalog::entry(path, method, operation, settings))
            .collect();
        let tags =
            document["tags"].as_array().into_iter().flatten().filter(|tag| tag["x-plugin"] == true);
        let plugins = tags.map(|tag| {
            let own = entries.iter().filter(|entry| tag["name"] == entry.group);
            PluginSummary {
                name: tag["name"].as_str().unwrap_or_default().into(),
                description: tag["description"].as_str().unwrap_or_default().into(),
                routes: own.map(|entry| format!("{} {}", entry.method, entry.path)).collect(),
            }
        });
        Self {
            plugins: plugins.collect(),
            catalog: to_json(
                &json!({ "data": entries, "meta": { "has_more": false, "next_cursor": null } }),
            )
            .into(),
            openapi: to_json(&document).into(),
            document,
        }
    }
}
