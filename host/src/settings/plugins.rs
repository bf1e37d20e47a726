//! One `[plugins.NAME]` table of the configuration.

mod grant;
mod name;

use std::{collections::BTreeMap, time::Duration};

use bytesize::ByteSize;
use figment::value::magic::RelativePathBuf;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

pub use self::{
    grant::{Grant, HttpGrant},
    name::Name,
};
use super::{OrOff, Span};
use crate::limits::Budget;

pub type PluginTables = BTreeMap<Name, PluginSettings>;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PluginSettings {
    /// A table that leaves this out turns its plugin on.
    pub enabled: bool,
    /// The component's file. A bundled plugin has none.
    #[schemars(with = "Option<String>")]
    pub path: Option<RelativePathBuf>,
    /// Refuses any file with another hash.
    pub sha256: Option<String>,
    pub grants: Vec<Grant>,
    /// Checked against the plugin's own schema.
    pub settings: Map<String, Value>,
    /// Settings given as text, as in a variable, each under its dotted path. Only the plugin's schema
    /// can say how to read them.
    #[serde(skip)]
    pub texts: Vec<(String, String)>,
    /// Replaces declared budgets, each with "COUNT/WINDOW" or "off".
    #[schemars(with = "BTreeMap<Name, String>")]
    pub budgets: BTreeMap<Name, OrOff<Budget>>,
    pub limits: PluginLimits,
}

impl Default for PluginSettings {
    fn default() -> Self {
        Self {
            enabled: true,
            path: None,
            sha256: None,
            grants: Vec::new(),
            settings: Map::new(),
            texts: Vec::new(),
            budgets: BTreeMap::new(),
            limits: PluginLimits::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PluginLimits {
    /// One call by the wall clock, with the calls that it makes.
    pub time: Span,
    /// All the memories of one instance.
    #[schemars(with = "String")]
    pub memory: ByteSize,
    /// Imports used in one call.
    pub host_calls: u32,
    /// An answer, and any one value passed to the host.
    #[schemars(with = "String")]
    pub output: ByteSize,
    /// Documents, index entries and timers.
    #[schemars(with = "String")]
    pub storage: ByteSize,
    /// Distinct blobs.
    #[schemars(with = "String")]
    pub blob_storage: ByteSize,
    /// Calls in its own name, as "COUNT/WINDOW" or "off". Those past it wait.
    #[schemars(with = "String")]
    pub actions: OrOff<Budget>,
}

impl Default for PluginLimits {
    fn default() -> Self {
        Self {
            time: Span(Duration::from_secs(2)),
            memory: ByteSize::mib(128),
            host_calls: 10_000,
            output: ByteSize::mib(4),
            storage: ByteSize::mib(256),
            blob_storage: ByteSize::gib(1),
            actions: OrOff(Some(Budget { quota: 600, window: Duration::from_hours(1) })),
        }
    }
}
