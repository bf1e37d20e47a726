//! `commons plugin list`: each plugin in the settings, in its own words.

use std::io::{self, Write};

use anyhow::Result;
use futures_util::future::join_all;

use super::{columns, printable};
use crate::{
    plugin::{Component, Engine},
    settings::{Name, PluginSettings, Sources},
};

pub async fn run(sources: &Sources, engine: &Engine) -> Result<()> {
    let tables = sources.load()?.plugins;
    let mut rows = vec![["NAME", "STATE", "SOURCE", "VERSION", "DESCRIPTION"].map(String::from)];
    rows.extend(join_all(tables.iter().map(|(name, table)| row(engine, name, table))).await);
    Ok(columns(&rows).try_for_each(|line| writeln!(io::stdout(), "{line}"))?)
}

async fn row(engine: &Engine, name: &Name, table: &PluginSettings) -> [String; 5] {
    let state = if table.enabled { "on" } else { "off" };
    let source = table.path.as_ref().map(|path| path.original().display().to_string());
    let (version, description) = match Component::load(engine, name, table).await {
        Ok(Component { manifest, .. }) => (manifest.version, manifest.description),
        Err(error) => ("-".into(), format!("Cannot be loaded: {error:#}")),
    };
    [name, state, source.as_deref().unwrap_or("bundled"), &version, &description].map(printable)
}
