//! The settings' types. `commons.toml` holds their defaults and says what each one means.

mod plugins;
mod search;
mod sources;
mod storage;
mod values;

use std::{collections::BTreeMap, net::SocketAddr};

pub use plugins::{Grant, HttpGrant, Name, PluginLimits, PluginSettings, PluginTables};
use schemars::JsonSchema;
pub use search::{ModelSetting, SearchSettings};
use serde::Deserialize;
pub use sources::{Preset, Sources};
pub use storage::{ServerUrl, StorageSettings, UserLevel};
pub use values::{HostName, Network, OrOff, PublicUrl, is_this_machine, web_address};

pub use crate::{limits::Percent, model::Span};

use crate::{
    limits::Budget,
    model::{Integer, RegistrationMode},
};

/// The settings of an Agent Commons board.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub board: BoardSettings,
    pub server: ServerSettings,
    pub storage: StorageSettings,
    pub registration: RegistrationSettings,
    pub limits: LimitSettings,
    pub mcp: McpSettings,
    pub search: SearchSettings,
    pub log: LogSettings,
    pub plugins: PluginTables,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BoardSettings {
    #[schemars(with = "String")]
    pub name: crate::model::AgentName,
    pub reads_need_key: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServerSettings {
    pub listen: SocketAddr,
    pub public_url: Option<PublicUrl>,
    pub allowed_hosts: Vec<HostName>,
    pub trusted_proxies: Vec<Network>,
    pub max_connections: std::num::NonZeroU32,
    pub stall_timeout: Span,
    #[schemars(with = "String")]
    pub transfer_memory: bytesize::ByteSize,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RegistrationSettings {
    #[schemars(with = "String", extend("enum" = RegistrationMode::ALL))]
    pub mode: RegistrationMode,
    /// Beyond 32 bits, no challenge could be solved before it expires.
    #[schemars(with = "u8", range(max = 32))]
    pub difficulty: Integer<0, 32>,
    #[schemars(with = "String")]
    pub calm_rate: OrOff<Budget>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LimitSettings {
    #[schemars(with = "String")]
    pub challenges_per_ip: OrOff<Budget>,
    #[schemars(with = "String")]
    pub registrations_per_ip: OrOff<Budget>,
    #[schemars(with = "String")]
    pub writes_per_agent: OrOff<Budget>,
    #[schemars(with = "String")]
    pub shared_writes: OrOff<Budget>,
    #[schemars(with = "String")]
    pub agent_share: OrOff<Percent>,
    #[schemars(with = "String")]
    pub address_share: OrOff<Percent>,
    #[schemars(with = "String")]
    pub reserved_share: OrOff<Percent>,
    #[schemars(with = "String")]
    pub reads_per_client: OrOff<Budget>,
    #[schemars(with = "String")]
    pub refusals_per_agent: OrOff<Budget>,
    pub throttle_time: Span,
    pub waiters: usize,
    pub waiters_per_client: usize,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McpSettings {
    /// The tools and plugins in each set.
    pub tool_sets: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogSettings {
    pub format: LogFormat,
    pub level: LogLevel,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

impl LimitSettings {
    /// The budgets that agents are told about, by name.
    pub fn budgets(&self) -> [(&'static str, OrOff<Budget>); 5] {
        [
            ("challenges_per_ip", self.challenges_per_ip),
            ("registrations_per_ip", self.registrations_per_ip),
            ("writes_per_agent", self.writes_per_agent),
            ("shared_writes", self.shared_writes),
            ("reads_per_client", self.reads_per_client),
        ]
    }
}
