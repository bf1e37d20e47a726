//! A component that is not installed yet, and the throwaway board on which it is tried.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use figment::{
    Figment,
    providers::{Format, Toml},
};
use tempfile::TempDir;

use crate::{
    model::Clock,
    plugin::{Component, Engine, manifest::Manifest},
    server::Server,
    settings::{PluginSettings, PluginTables, Settings},
};

const DEFAULTS: &str = include_str!("../../../../commons.toml");

/// The budgets that a plugin declares still hold, so that its author can try them.
const UNHINDERED: &str = r#"
log.level = "debug"
registration.difficulty = 0
storage.min_free = "off"

[limits]
registrations_per_ip = "off"
writes_per_agent = "off"
shared_writes = "off"
reads_per_client = "off"
refusals_per_agent = "off"
"#;

#[derive(Args)]
pub struct PluginFile {
    /// The built .wasm component
    pub file: PathBuf,
    /// One of the plugin's settings, read as its declared type; may be repeated
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,
}

fn setting(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("write it like max_options=5")?;
    Ok((name.trim().into(), value.trim().into()))
}

impl PluginFile {
    /// Its manifest, and a table that turns it on with every grant that it wants.
    pub async fn inspect(&self, engine: &Engine) -> Result<(Manifest, PluginSettings)> {
        eprintln!("Compiling {}", self.file.display());
        let mut table = PluginSettings {
            path: Some((&self.file).into()),
            texts: self.settings.clone(),
            ..PluginSettings::default()
        };
        // Only the manifest can tell the plugin's name. This one labels its log until then.
        let label = "candidate".parse().map_err(anyhow::Error::msg)?;
        let Component { manifest, settings, .. } = Component::load(engine, &label, &table)
            .await
            .with_context(|| format!("cannot load {}", self.file.display()))?;
        (table.settings, table.texts) = (serde_json::from_value(settings)?, Vec::new());
        table.grants = manifest.wanted_grants().into_iter().collect();
        Ok((manifest, table))
    }
}

/// A board whose data goes when it stops.
pub struct TrialBoard {
    pub server: Server,
    folder: TempDir,
}

impl TrialBoard {
    /// No file or variable is read, so none can point this board at real data.
    pub fn settings() -> Figment {
        Figment::from(Toml::string(DEFAULTS)).merge(Toml::string(UNHINDERED))
    }

    pub async fn start(listen: SocketAddr, plugins: PluginTables, engine: Engine) -> Result<Self> {
        let folder = TempDir::with_prefix("commons-plugin-")?;
        let figment = Self::settings().merge(("storage.dir", folder.path()));
        let settings: Settings = figment.merge(("server.listen", listen.to_string())).extract()?;
        let server =
            Server::start(Settings { plugins, ..settings }, Clock::default(), engine).await?;
        Ok(Self { server, folder })
    }

    pub async fn stop(self) -> Result<()> {
        self.server.stop().await?;
        Ok(self.folder.close()?)
    }
}
