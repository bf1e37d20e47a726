//! `commons config`: whether the board would start, and with which settings.

use std::path::Path;

use anyhow::Result;
use figment::Figment;
use toml::{Table, Value};
use url::Url;

use crate::{
    cli::agent::terminal::{escape, note, print},
    model::{Clock, text::redact_keys},
    plugin::{Component, Engine, Secrets},
    server::Server,
    settings::{Name, PluginSettings, Settings, Sources},
    store::Store,
};

const MASK: &str = Secrets::MASK;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check the settings and load their plugins, without touching the board's data
    Check(Sources),
    /// Print the settings in effect as TOML, with secrets masked
    Show(Sources),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Check(sources) => check(&sources).await,
            Self::Show(sources) => print(show(&sources).await?.to_string().trim_end()),
        }
    }
}

/// Starts a board with these settings on an empty folder and a spare port, so that whatever would
/// stop `serve` stops this too, even while the real board runs.
async fn check(sources: &Sources) -> Result<()> {
    let Settings { storage, search, plugins, .. } = sources.load()?;
    if storage.url.is_some() {
        Store::check(&storage).await?;
    }
    let scratch = tempfile::tempdir()?;
    let mut trial = sources
        .merge()?
        .merge(("storage.dir", scratch.path()))
        .merge(("server.listen", "127.0.0.1:0"));
    // A model that the real board has downloaded need not be downloaded again.
    let named = search.model().filter(|model| !model.folder.is_dir());
    let saved = named.map(|model| storage.models_dir().join(model.written));
    if let Some(saved) = saved.filter(|saved| saved.is_dir()) {
        trial = trial.merge(("search.model", std::path::absolute(saved)?));
    }
    let mut trial: Settings = trial.extract()?;
    trial.storage.url = None;
    // A plugin that ran here could send real requests, as when it hears of its first load.
    trial.plugins.clear();
    // No cache: run as root, this would leave files there that the board cannot use.
    let engine = Engine::new(None)?;
    let server = Server::start(trial, Clock::default(), engine).await?;
    let unmet = server.check(&plugins).await;
    server.stop().await?;
    unmet?.iter().for_each(|unmet| note(escape(&unmet.warning())));

    let enabled = plugins.iter().filter(|(_, plugin)| plugin.enabled);
    let names = enabled.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    let names = if names.is_empty() { "none" } else { &names };
    print(format_args!("The settings are good. Plugins that load: {names}."))
}

async fn show(sources: &Sources) -> Result<Table> {
    let settings = sources.load()?;
    let mut table: Table = with_whole_paths(sources.merge()?, &settings)?.extract()?;
    // The board's other settings hold no secret, whatever their names.
    let password = table.get_mut("storage").and_then(|storage| storage.get_mut("password"));
    if let Some(password) = password {
        mask(password, true);
    }
    let (defaults, cache) = (Sources::default_plugins()?, settings.storage.compiled_dir());
    let engine = Engine::new(is_own_folder(&cache).then_some(&cache))?;
    for (name, plugin) in &settings.plugins {
        // Compiling a plugin takes time, and the defaults hold no secret.
        let is_default = defaults.get(name).is_some_and(|it| it.settings == plugin.settings);
        if plugin.texts.is_empty() && (is_default || plugin.settings.is_empty()) {
            continue;
        }
        let shown = plugin_settings(&engine, name, plugin).await?;
        let path = ["plugins", name.as_str()];
        let own = path.into_iter().try_fold(&mut table, |table, key| {
            table.entry(key).or_insert(Table::new().into()).as_table_mut()
        });
        own.map(|own| own.insert("settings".into(), shown));
    }
    Ok(table)
}

async fn plugin_settings(engine: &Engine, name: &Name, plugin: &PluginSettings) -> Result<Value> {
    let (settings, is_secret) = match Component::masked_settings(engine, name, plugin).await {
        Ok(settings) => (settings, false),
        Err(error) => {
            note(escape(&format!(
                "Every setting of the plugin {name} is masked, since it cannot say which are \
                 secret: {error:#}"
            )));
            let mut settings = plugin.settings.clone();
            settings.extend(plugin.texts.iter().map(|(path, _)| (path.clone(), MASK.into())));
            (settings.into(), true)
        }
    };
    let mut settings = Value::try_from(settings)?;
    mask(&mut settings, is_secret);
    Ok(settings)
}

/// Run as another user, this would leave files in the board's cache that the board cannot use.
#[cfg(unix)]
fn is_own_folder(folder: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;

    folder.metadata().is_ok_and(|folder| folder.uid() == rustix::process::geteuid().as_raw())
}

#[cfg(windows)]
fn is_own_folder(folder: &Path) -> bool {
    folder.is_dir()
}

/// A path is relative to the file that set it, which the merged settings no longer show.
fn with_whole_paths(mut merged: Figment, settings: &Settings) -> Result<Figment> {
    let components = settings.plugins.iter().filter_map(|(name, plugin)| {
        Some((format!("plugins.{name}.path"), plugin.path.as_ref()?.relative()))
    });
    let model = settings.search.model().filter(|model| model.folder.is_dir());
    let components = components.chain(model.map(|model| ("search.model".into(), model.folder)));
    let storage = &settings.storage;
    let own = [("dir", storage.dir()), ("compiled_dir", storage.compiled_dir())].into_iter();
    let own = own.chain(storage.ca_file().map(|file| ("ca_file", file)));
    for (key, path) in components.chain(own.map(|(key, path)| (format!("storage.{key}"), path))) {
        merged = merged.merge((key, std::path::absolute(path)?));
    }
    Ok(merged)
}

fn mask(value: &mut Value, is_secret: bool) {
    match value {
        Value::Table(fields) => {
            fields.iter_mut().for_each(|(name, it)| mask(it, is_secret || suggests_secret(name)));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, is_secret)),
        Value::Boolean(_) => {}
        _ if is_secret => *value = MASK.into(),
        Value::String(text) if Url::parse(text).is_ok_and(|url| url.authority().contains('@')) => {
            *value = MASK.into();
        }
        Value::String(text) => *text = redact_keys(std::mem::take(text)),
        _ => {}
    }
}

/// For plugins that declare no secrets. It errs towards masking: the output is pasted into bug reports.
fn suggests_secret(name: &str) -> bool {
    const PARTS: &[&str] = &[
        "authorization",
        "bearer",
        "cookie",
        "credential",
        "key",
        "pass",
        "private",
        "pwd",
        "salt",
        "secret",
        "token",
        "webhook",
    ];
    /// Too short to look for inside other words, such as `author`.
    const WORDS: &[&str] = &["auth", "dsn", "oauth", "pin"];

    let name = name.to_ascii_lowercase();
    PARTS.iter().any(|part| name.contains(part))
        || name.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| WORDS.contains(&word))
}
