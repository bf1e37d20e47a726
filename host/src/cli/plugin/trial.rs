//! A component that is not installed yet, and the throwaway board on which it is tried.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::Path,
};

use anyhow::{Context, Result};
use clap::Args;
use figment::{
    Figment,
    providers::{Format, Toml},
};
use tempfile::TempDir;

use crate::{
    model::Clock,
    plugin::{Component, Engine},
    server::Server,
    settings::{Name, PluginSettings, PluginTables, Settings},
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
pub struct GivenSettings {
    /// One of the plugin's settings, read as its declared type; may be repeated
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,
}

fn setting(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("write it like max_options=5")?;
    Ok((name.trim().into(), value.trim().into()))
}

impl GivenSettings {
    /// What a settings file must hold for the plugin to get these.
    pub fn values(&self, component: &Component) -> Result<Vec<(String, toml::Value)>> {
        let convert = |(name, _): &(String, String)| {
            // The rest of that setting may have come from a variable, and must stay out of the file.
            let value = component.settings.get(name).with_context(|| {
                format!("--set {name} names a part of a setting; give all of it, as JSON")
            })?;
            Ok((name.clone(), toml::Value::try_from(value)?))
        };
        self.settings.iter().map(convert).collect()
    }
}

/// Loads a file, and makes the table that runs exactly those bytes with every grant that they want.
/// The rest of the table is the configured one of that name, with the given settings over it.
pub async fn inspect(
    engine: &Engine,
    file: &Path,
    given: &GivenSettings,
    configured: &PluginTables,
) -> Result<(Component, PluginSettings)> {
    eprintln!("Compiling {}", file.display());
    let load_as = async |name: &Name, sha256: &str| {
        let mut table = PluginSettings {
            enabled: true,
            path: Some(file.into()),
            sha256: Some(sha256.into()),
            ..configured.get(name).cloned().unwrap_or_default()
        };
        table.texts.extend(given.settings.iter().cloned());
        let component = Component::load(engine, name, &table).await?;
        table.settings = serde_json::from_value(component.settings.clone())?;
        table.texts.clear();
        table.grants = component.manifest.wanted_grants().into_iter().collect();
        anyhow::Ok((component, table))
    };
    let load = async {
        let (name, sha256) = Component::identify(engine, file).await?;
        let (component, table) = load_as(&name, &sha256).await?;
        match &component.manifest.name {
            same if *same == name => Ok((component, table)),
            // Like all of a manifest, the name may depend on the settings.
            other => load_as(other, &sha256).await,
        }
    };
    load.await.with_context(|| format!("cannot load {}", file.display()))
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

    /// It has no plugin until it is given some, and its operator may advance its clock.
    pub async fn start(listen: SocketAddr, engine: Engine) -> Result<Self> {
        let folder = TempDir::with_prefix("commons-plugin-")?;
        let figment = Self::settings().merge(("storage.dir", folder.path()));
        let settings: Settings = figment.merge(("server.listen", listen.to_string())).extract()?;
        let settings = Settings { plugins: PluginTables::new(), ..settings };
        Ok(Self { server: Server::start(settings, Clock::adjustable(), engine).await?, folder })
    }

    /// Fails unless these plugins load together, and warns of the named one's subscriptions that
    /// cannot be met. None of them is started, since nobody has agreed to its grants yet.
    pub async fn check(name: &Name, plugins: &PluginTables, engine: Engine) -> Result<()> {
        // A route that the core serves, for one, shows only on a board.
        let trial = Self::start((Ipv4Addr::LOCALHOST, 0).into(), engine).await?;
        let unmet = trial.server.check(plugins).await;
        for unmet in trial.stop().await.and(unmet)? {
            // A plugin that the operator has turned off is no surprise.
            let is_off = plugins.get(unmet.source()).is_some_and(|table| !table.enabled);
            if !is_off && unmet.subscribers.iter().any(|subscriber| subscriber == name.as_str()) {
                eprintln!("{}", super::printable(&unmet.warning()));
            }
        }
        Ok(())
    }

    pub async fn stop(self) -> Result<()> {
        self.server.stop().await?;
        Ok(self.folder.close()?)
    }
}
