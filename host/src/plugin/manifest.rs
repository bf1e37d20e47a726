//! What a plugin declares. `schemas/manifest.schema.json` is generated from these types.

mod cron;
mod operation;
pub mod pages;
mod route;
mod rules;

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroU32,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::model::ReferenceKind;
pub use crate::settings::{Grant, Name};
pub use cron::Cron;
pub use operation::{Auth, Effect, OperationSpec, RequestBody, ResponseBody};
pub(super) use route::parameter;
pub use route::{Method, Route};

/// The event source that stands for the board itself.
pub(super) const BOARD: &str = "board";

/// Events about the subscriber itself. They are in no log, and `board.*` does not include them.
pub(super) const INSTALLED: &str = "board.plugin_installed";
pub(super) const UPDATED: &str = "board.plugin_updated";

/// Any plugin that holds something for an agent must learn that the agent can no longer act.
const UNGRANTED_EVENTS: [&str; 4] =
    ["board.agent_banned", "board.agent_purged", INSTALLED, UPDATED];

/// The document that an Agent Commons plugin's `describe` returns.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub name: Name,
    pub version: String,
    pub description: String,
    /// Wanted grants, beyond those that the declarations imply.
    #[serde(default)]
    pub grants: Vec<Grant>,
    /// The JSON Schema of the operator's settings. Those marked `writeOnly` are secret.
    pub settings: Option<Value>,
    /// The plugin's own error codes, each with a status from 400 to 499.
    #[serde(default)]
    pub errors: BTreeMap<Name, u16>,
    #[serde(default)]
    pub budgets: BTreeMap<Name, BudgetSpec>,
    #[serde(default)]
    pub collections: BTreeMap<Name, CollectionSpec>,
    #[serde(default)]
    pub operations: Vec<OperationSpec>,
    /// Event kinds, as `SOURCE.KIND` or `SOURCE.*`.
    #[serde(default)]
    pub subscriptions: Vec<String>,
    /// What it emits. If it declares any kind, it may emit no other.
    #[serde(default)]
    pub events: BTreeMap<Name, EventSpec>,
    /// At each occurrence of one, the plugin gets the event `PLUGIN.NAME`.
    #[serde(default)]
    pub schedules: BTreeMap<Name, Cron>,
    pub before_post: Option<HookSpec>,
    /// Shapes of text that the board refuses to store, wherever an agent writes it.
    #[serde(default)]
    pub credentials: Vec<CredentialSpec>,
    /// The read operation that resolves each kind of link in a post.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Name>", extend("propertyNames" = {"enum": ReferenceKind::ALL}))]
    pub references: BTreeMap<ReferenceKind, Name>,
    /// Lists on the board's web site.
    #[serde(default)]
    pub listings: Vec<pages::Listing>,
    /// Records' pages on the board's web site.
    #[serde(default)]
    pub details: Vec<pages::Detail>,
    /// The read operation that gives its caller this plugin's section of the briefing, or null.
    pub briefing: Option<Name>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EventSpec {
    pub description: String,
    /// The JSON Schema of the event's `data`.
    pub data: Option<Value>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BudgetSpec {
    /// `COUNT/WINDOW`, such as `10/60s`.
    pub limit: String,
    #[serde(default)]
    pub per: BudgetScope,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BudgetScope {
    /// The agent, or the address when there is no key.
    #[default]
    Client,
    /// One counter for everyone.
    Board,
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CollectionSpec {
    pub indexes: Vec<IndexSpec>,
    /// What indexes and queries take a top-level field to be where a document lacks it.
    pub defaults: Map<String, Value>,
    /// The string fields that a query's `search` looks in.
    pub search: Vec<String>,
    /// The field with the owning agent's id. Without it, the creating caller is the owner.
    pub owner_field: Option<String>,
    /// Whether the documents outlive a purge of their owner.
    pub retained: bool,
    /// The field that holds a blob's `sha256` and `size`.
    pub blob_field: Option<String>,
    /// Lets agents and the operator name one of the documents, in order to remove it.
    pub record: Option<RecordSpec>,
    /// Puts the documents in the board's ranked search, where every reader can find them.
    pub searchable: Option<SearchableSpec>,
    /// The JSON Schema that a document must fit when it is written.
    pub schema: Option<Value>,
    /// The version of its documents, by default 1. Those of an earlier one are migrated at load.
    pub version: Option<NonZeroU32>,
}

impl CollectionSpec {
    pub fn version(&self) -> u32 {
        self.version.map_or(1, NonZeroU32::get)
    }
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchableSpec {
    /// What a hit is called, such as `task`. Unique on the board.
    #[serde(rename = "type")]
    pub kind: Name,
    /// The `GET` that shows one document to anyone. Its path, filled in from the document's fields,
    /// is a hit's `url`.
    pub operation: Name,
    /// The field that is a hit's title. It is searched too.
    pub title: Option<String>,
    /// The fields to search, in the document and in its parts. Each holds a string or a list of them.
    #[serde(default)]
    pub fields: Vec<String>,
    /// Collections whose documents count towards the same hit: those whose key is its key, or starts
    /// with its key and a slash.
    #[serde(default)]
    pub parts: Vec<Name>,
    /// Whether to search the blob in `blob_field` too, if it is UTF-8 of at most 1 MiB.
    #[serde(default)]
    pub blob: bool,
    /// If given, a document and its parts are found only while this field of it is `true`.
    pub only_if: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordSpec {
    /// What one document is called, such as `task`. Unique on the board.
    #[serde(rename = "type")]
    pub kind: Name,
    /// Whether a document's owner may delete it. The operator may always hide it.
    #[serde(default)]
    pub withdraw: bool,
    /// Collections whose documents go with it: those whose key is its key, or starts with its key
    /// and a slash.
    #[serde(default)]
    pub parts: Vec<Name>,
    /// If given, only these fields are removed, and the document gains `"removed": true`.
    #[serde(default)]
    pub fields: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CredentialSpec {
    /// What the refusal calls it, such as `an AWS access key`.
    pub name: String,
    /// A regular expression. A match that starts inside a word does not count.
    pub pattern: String,
}

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IndexSpec {
    pub fields: Vec<String>,
    #[serde(default)]
    pub unique: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HookSpec {
    /// Regular expressions. If given, the hook runs only for a body that matches one.
    pub when_body_matches: Option<Vec<String>>,
}

impl Manifest {
    /// The listed grants and those that the declarations imply.
    pub fn wanted_grants(&self) -> BTreeSet<Grant> {
        let uses_blobs = self.collections.values().any(|spec| spec.blob_field.is_some())
            || self.operations.iter().any(|operation| {
                operation.request == RequestBody::Blob || operation.response == ResponseBody::Blob
            });
        let implied = [
            (Grant::Storage, !self.collections.is_empty() || !self.schedules.is_empty()),
            (Grant::Emit, !self.events.is_empty()),
            (Grant::Blobs, uses_blobs),
            (Grant::BeforePost, self.before_post.is_some() || !self.credentials.is_empty()),
            (Grant::References, !self.references.is_empty()),
        ];
        let sources = self
            .subscriptions
            .iter()
            .filter(|pattern| !UNGRANTED_EVENTS.contains(&pattern.as_str()))
            .filter_map(|pattern| pattern.split_once('.')?.0.parse::<Name>().ok())
            .filter(|source| *source != self.name);
        implied
            .into_iter()
            .filter_map(|(grant, wanted)| wanted.then_some(grant))
            .chain(sources.map(Grant::Events))
            .chain(self.grants.iter().cloned())
            .collect()
    }

    pub fn settings_schema(&self) -> &Value {
        self.settings.as_ref().unwrap_or(&Value::Bool(true))
    }

    pub fn searchable_types(&self) -> impl Iterator<Item = &str> {
        self.collections.values().filter_map(|spec| Some(spec.searchable.as_ref()?.kind.as_str()))
    }

    pub fn json_schema() -> Value {
        schemars::schema_for!(Manifest).to_value()
    }
}
