//! Where settings come from, and in which order.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use figment::{
    Figment, Metadata, Profile, Provider, Source,
    providers::{Env, Format, Toml},
    value::{Dict, Map},
};

use super::{PluginTables, Settings};

const DEFAULTS: &str = include_str!("../../../commons.toml");
const USUAL_FILE: &str = "commons.toml";
/// A variable is otherwise read as TOML, which would turn the password `007` into the number 7.
const ALWAYS_TEXT: [&str; 4] =
    ["storage.username", "storage.password", "storage.namespace", "storage.database"];

const TEAM: &str = r#"
registration.difficulty = 0

[limits]
challenges_per_ip = "10000/1h"
registrations_per_ip = "10000/1h"
writes_per_agent = "6000/1m"
shared_writes = "off"
agent_share = "off"
address_share = "off"
reserved_share = "off"
reads_per_client = "600000/1m"
waiters_per_client = 1000
"#;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Preset {
    /// Your own agents on one machine or network: no proof of work, and wide budgets.
    Team,
}

/// The defaults, then the file, then the preset, then `COMMONS_SECTION__KEY` variables.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Sources {
    /// The settings file [default: ./commons.toml, if it exists]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Ready-made settings, applied over the file
    #[arg(long)]
    pub preset: Option<Preset>,
}

impl Sources {
    pub fn load(&self) -> Result<Settings> {
        let mut settings: Settings = self.merge()?.extract().map_err(explain)?;
        settings.storage.check()?;
        let mut given: Vec<_> =
            variables().iter().map(|(key, text)| (key.to_string(), text)).collect();
        // A table comes before its fields, and a list's items come in order.
        given.sort_by_cached_key(|(key, _)| {
            key.split('.').map(|step| (step.len(), step.to_owned())).collect::<Vec<_>>()
        });
        for (key, text) in given {
            if let Some((plugin, path)) = plugin_setting(&key) {
                let name = plugin.parse().map_err(|rule| anyhow!("bad setting `{key}`: {rule}"))?;
                settings.plugins.entry(name).or_default().texts.push((path.into(), text));
            }
        }
        Ok(settings)
    }

    /// The bundled plugins' tables, with no file or variable applied.
    pub fn default_plugins() -> Result<PluginTables> {
        Ok(Figment::from(Toml::string(DEFAULTS)).extract_inner("plugins")?)
    }

    /// Names the file that is in use now, so that a later load fails if it has gone, rather than
    /// falling back to the defaults.
    pub fn pinned(&self) -> Self {
        let usual = Some(PathBuf::from(USUAL_FILE)).filter(|file| file.exists());
        Self { config: self.config.clone().or(usual), preset: self.preset }
    }

    /// Every layer in one, unchecked, but for the variables that hold a plugin's own settings.
    pub fn merge(&self) -> Result<Figment> {
        let mut figment = Figment::from(Embedded { name: "the defaults", toml: DEFAULTS });
        if let Some(file) = self.pinned().config {
            ensure!(file.is_file(), "there is no settings file at {}", file.display());
            figment = figment.merge(Toml::file_exact(std::path::absolute(file)?));
        }
        if let Some(Preset::Team) = self.preset {
            figment = figment.merge(Embedded { name: "the team preset", toml: TEAM });
        }
        let variables =
            variables().filter(|key| plugin_setting(&key.as_str().to_ascii_lowercase()).is_none());
        figment = figment.merge(variables.clone());
        let texts = variables.iter().filter(|(key, _)| ALWAYS_TEXT.contains(&key.as_str()));
        Ok(texts.fold(figment, |figment, (key, text)| figment.merge((key.as_str(), text))))
    }
}

fn variables() -> Env {
    // Variables without `__`, such as COMMONS_AGENT, belong to the client.
    Env::prefixed("COMMONS_").filter(|name| name.as_str().contains("__")).split("__")
}

/// The plugin and the path, in a key such as `plugins.polls.settings.max_options`.
fn plugin_setting(key: &str) -> Option<(&str, &str)> {
    let (plugin, rest) = key.strip_prefix("plugins.")?.split_once('.')?;
    Some((plugin, rest.strip_prefix("settings.")?))
}

fn explain(error: figment::Error) -> anyhow::Error {
    let origin = match error.metadata.as_ref() {
        Some(Metadata { source: Some(Source::File(file)), .. }) => file.display().to_string(),
        Some(Metadata { name, .. }) if name.contains("environment") => {
            format!("the variable COMMONS_{}", error.path.join("__").to_uppercase())
        }
        Some(Metadata { name, .. }) => name.to_string(),
        None => "the settings".into(),
    };
    match error.path.join(".").as_str() {
        "" => {
            // A syntax error quotes the line that it is on, as `7 | …`, and that may hold a secret.
            let is_quote = |line: &str| {
                line.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ').starts_with('|')
            };
            let cause = error.kind.to_string();
            let cause: Vec<_> = cause.lines().filter(|line| !is_quote(line)).collect();
            anyhow!("cannot read {origin}: {}", cause.join("\n"))
        }
        key => anyhow!("bad setting `{key}` in {origin}: {}", error.kind),
    }
}

struct Embedded {
    name: &'static str,
    toml: &'static str,
}

impl Provider for Embedded {
    fn metadata(&self) -> Metadata {
        Metadata::named(self.name)
    }

    fn data(&self) -> figment::Result<Map<Profile, Dict>> {
        Toml::string(self.toml).data()
    }
}
