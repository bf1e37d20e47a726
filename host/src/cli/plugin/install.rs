//! `commons plugin install`: shows what a component wants, asks, and adds it to the settings.
//!
//! The component is copied under a name that holds its hash. So a later build cannot change what
//! the board runs, and an upgrade takes effect in the one step that replaces the settings file.

mod summary;

use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use toml_edit::{DocumentMut, Value};

use super::trial::{GivenSettings, TrialBoard, inspect};
use crate::{
    cli::{
        agent::terminal::{print, write},
        edit,
    },
    plugin::{Component, Engine},
    settings::{PluginSettings, Sources},
};

/// Beside the settings file.
const FOLDER: &str = "plugins";

#[derive(Args)]
pub struct Options {
    /// The built .wasm component
    file: PathBuf,
    #[command(flatten)]
    given: GivenSettings,
    /// The settings file to edit [default: ./commons.toml, which is made if it is missing]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Give the grants without asking
    #[arg(short, long)]
    yes: bool,
}

pub async fn run(options: &Options, engine: Engine) -> Result<()> {
    let config = options.config.as_deref().unwrap_or(Path::new("commons.toml"));
    let old_text = read(config)?;
    let mut tables = Sources { config: options.config.clone(), preset: None }.load()?.plugins;

    let (component, table) = inspect(&engine, &options.file, &options.given, &tables).await?;
    let (manifest, name) = (&component.manifest, &component.manifest.name);
    let old_table = tables.insert(name.clone(), table.clone());
    TrialBoard::check(name, &tables, engine.clone()).await?;
    let old_manifest = match &old_table {
        Some(old) => Component::load(&engine, name, old).await.ok().map(|old| old.manifest),
        None => None,
    };

    let sha256 = table.sha256.as_deref().context("the component was not pinned")?;
    let copy = format!("{FOLDER}/{name}-{sha256:.12}.wasm");
    let text = old_text.as_deref().unwrap_or_default();
    let new_text = edit::toml(text, |document| {
        let settings = options.given.values(&component)?;
        add(document, name, &copy, &table, settings)
    })
    .with_context(|| format!("cannot edit {}, so nothing was changed", config.display()))?;
    let folder = config.parent().unwrap_or(Path::new(""));
    let is_copied = fs::read(folder.join(&copy)).is_ok_and(|bytes| hash(&bytes) == sha256);
    if new_text == text && is_copied {
        return print(format_args!("This build of {name} is already installed."));
    }

    write(summary::of(manifest, old_manifest.as_ref(), old_table.as_ref()).as_bytes())?;
    if !options.yes {
        confirm(&format!("\nGive {name} these grants, and edit {}?", config.display()))?;
    }

    let bytes = fs::read(&options.file)?;
    for (is_same, file) in
        [(hash(&bytes) == sha256, &*options.file), (read(config)? == old_text, config)]
    {
        ensure!(is_same, "{} has just been changed; run this again", file.display());
    }
    if !is_copied {
        let copy = folder.join(&copy);
        create(&copy, &bytes).with_context(|| format!("cannot write {}", copy.display()))?;
    }
    match old_text {
        Some(_) => edit::replace(config, &new_text),
        None => create(config, new_text.as_bytes()),
    }
    .with_context(|| format!("cannot write {}", config.display()))?;

    print(format_args!("\nInstalled {name} as {}.", folder.join(&copy).display()))?;
    if let Some(earlier) = old_table.and_then(|table| table.path) {
        print(format_args!("To go back, install {}.", earlier.relative().display()))?;
    }
    for (setting, _) in options.given.values(&component)? {
        if component.is_secret(&setting) {
            let variable = format!("COMMONS_PLUGINS__{name}__SETTINGS__{setting}").to_uppercase();
            let file = config.display();
            print(format_args!(
                "{setting} is a secret, and is now in {file}. Let only the board's user read that file, or move it to {variable}."
            ))?;
        }
    }
    print(
        "Start the board, or send SIGHUP to one that is running and check `commons admin failures`.",
    )
}

/// `None` stands for no file.
fn read(config: &Path) -> Result<Option<String>> {
    match fs::read_to_string(config) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => text.map(Some).with_context(|| format!("cannot read {}", config.display())),
    }
}

fn hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The table's limits, budgets and other settings stay.
fn add(
    document: &mut DocumentMut,
    name: &str,
    path: &str,
    wanted: &PluginSettings,
    settings: Vec<(String, toml::Value)>,
) -> Result<()> {
    // The parser takes the comments after the last key for the file's end, but they belong to the
    // table above them. Under a new table, one that is uncommented would change its meaning.
    let trailing = document.trailing().as_str().unwrap_or_default().to_owned();
    let is_new = document.get("plugins").is_none_or(|plugins| plugins.get(name).is_none());
    let table = edit::table_in(edit::table_in(document.as_table_mut(), "plugins")?, name)?;
    edit::set(table, "enabled", true.into());
    edit::set(table, "path", path.into());
    edit::set(table, "sha256", wanted.sha256.as_deref().unwrap_or_default().into());

    // A list that already has these grants keeps its layout and its comments.
    let grants: Vec<_> = wanted.grants.iter().map(ToString::to_string).collect();
    let listed = table.get("grants").and_then(|grants| grants.as_array());
    let is_listed =
        |grant: &String| listed.into_iter().flatten().any(|listed| listed.as_str() == Some(grant));
    if listed.is_none_or(|listed| listed.len() != grants.len()) || !grants.iter().all(is_listed) {
        edit::set(table, "grants", Value::from_iter(grants));
    }
    for (setting, value) in settings {
        edit::set(edit::table_in(table, "settings")?, &setting, value.to_string().parse()?);
    }

    let is_last = |it: &DocumentMut| {
        let text = it.to_string();
        let header = text.lines().rfind(|line| line.starts_with('[')).unwrap_or_default();
        header
            .strip_prefix(&format!("[plugins.{name}"))
            .is_some_and(|it| it.starts_with([']', '.']))
    };
    if is_new
        && !trailing.trim().is_empty()
        && is_last(document)
        && let Some(table) = document["plugins"][name].as_table_mut()
    {
        table.decor_mut().set_prefix(format!("{}\n\n", trailing.trim_end()));
        document.set_trailing("");
    }
    Ok(())
}

fn confirm(question: &str) -> Result<()> {
    write(format!("{question} [y/N] ").as_bytes())?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ if answer.is_empty() => {
            bail!("nobody answered, so nothing was changed; a script adds --yes")
        }
        _ => bail!("nothing was changed"),
    }
}

/// The file appears whole or not at all, and the board's user can read it.
fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let mut file: NamedTempFile =
        tempfile::Builder::new().make_in(folder, |temporary| fs::File::create_new(temporary))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}
