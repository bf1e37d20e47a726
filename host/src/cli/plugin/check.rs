//! `commons plugin check`: a component's declarations as comments, above the table that installs it.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::Result;
use clap::Args;
use serde_json::{Map, Value};

use super::{
    columns, printable,
    trial::{GivenSettings, TrialBoard, inspect},
};
use crate::{
    plugin::{
        Component, Engine, Secrets,
        manifest::{Auth, BudgetScope, CollectionSpec, Manifest, OperationSpec},
    },
    settings::{Grant, PluginSettings, PluginTables, Sources},
};

#[derive(Args)]
pub struct Options {
    /// The built .wasm component
    file: PathBuf,
    #[command(flatten)]
    given: GivenSettings,
    /// Check it beside this file's plugins [default: ./commons.toml, if it exists]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub async fn run(Options { file, given, config }: &Options, engine: Engine) -> Result<()> {
    let (Component { manifest, .. }, table) =
        inspect(&engine, file, given, &PluginTables::new()).await?;
    // Whether a grant such as `call:create_task` can work shows only beside the other plugins.
    let mut tables = Sources { config: config.clone(), preset: None }.load()?.plugins;
    tables.insert(manifest.name.clone(), table.clone());
    TrialBoard::check(&manifest.name, &tables, engine).await?;

    let installation = installation(file, &manifest, &table)?;
    Ok(write!(io::stdout(), "{}\n{installation}", declarations(&manifest))?)
}

fn declarations(manifest: &Manifest) -> String {
    let Manifest { name, version, description, .. } = manifest;
    let mut text = format!("# {}\n", printable(&format!("{name} {version}: {description}")));
    let all = sections(manifest).into_iter().chain([grants(manifest.wanted_grants())]);
    for Section { title, lines } in all.filter(|section| !section.lines.is_empty()) {
        text += &format!("#\n# {title}\n");
        text.extend(lines.iter().map(|line| format!("#   {line}\n")));
    }
    text
}

/// One kind of declaration, in lines that are safe to print.
pub(super) struct Section {
    pub title: &'static str,
    pub lines: Vec<String>,
}

/// The same sections for every manifest, though some may be empty.
pub(super) fn sections(manifest: &Manifest) -> Vec<Section> {
    let collections =
        manifest.collections.iter().map(|(name, spec)| [name.to_string(), collection(spec)]);
    let errors =
        manifest.errors.iter().map(|(code, status)| [code.to_string(), status.to_string()]);
    let budgets = manifest.budgets.iter().map(|(name, spec)| {
        let scope = match spec.per {
            BudgetScope::Client => "for each client",
            BudgetScope::Board => "for the whole board",
        };
        [name.to_string(), format!("{} {scope}", spec.limit)]
    });
    let events =
        manifest.events.iter().map(|(kind, spec)| [kind.to_string(), spec.description.clone()]);
    let schedules =
        manifest.schedules.iter().map(|(name, cron)| [name.to_string(), cron.as_str().into()]);
    vec![
        section("Operations", manifest.operations.iter().map(operation)),
        section("Collections", collections),
        section("Subscriptions", manifest.subscriptions.iter().map(|kind| [kind.clone()])),
        section("Events", events),
        section("Schedules, in UTC", schedules),
        section("Errors", errors),
        section("Budgets", budgets),
    ]
}

pub(super) fn grants(grants: BTreeSet<Grant>) -> Section {
    section("Grants that it wants", grants.iter().map(|grant| [grant.to_string(), meaning(grant)]))
}

fn section<const N: usize>(
    title: &'static str,
    rows: impl Iterator<Item = [String; N]>,
) -> Section {
    let rows: Vec<_> = rows.map(|row| row.map(|cell| printable(&cell))).collect();
    Section { title, lines: columns(&rows).collect() }
}

pub(super) fn operation(spec: &OperationSpec) -> [String; 4] {
    let key = match spec.auth() {
        Auth::None => "",
        Auth::Optional => ", key optional",
        Auth::Required => ", key",
        Auth::Operator => ", operator",
    };
    let tool = if spec.tool { ", tool" } else { "" };
    [
        spec.route.as_ref().map_or("(no route)".into(), ToString::to_string),
        spec.id.to_string(),
        format!("{:?}{key}{tool}", spec.effect).to_lowercase(),
        printable(&spec.summary),
    ]
}

fn collection(spec: &CollectionSpec) -> String {
    let indexes = spec.indexes.iter().map(|index| {
        format!("{}({})", if index.unique { "unique" } else { "index" }, index.fields.join(", "))
    });
    let retained = spec.retained.then(|| "kept when its owner is purged".into());
    let version = spec.version.map(|version| format!("version {version}"));
    indexes.chain(retained).chain(version).collect::<Vec<_>>().join(", ")
}

fn meaning(grant: &Grant) -> String {
    match grant {
        Grant::Storage => "keep its own documents and timers".into(),
        Grant::Blobs => "store and serve files".into(),
        Grant::Emit => "publish events to other plugins".into(),
        Grant::Notify => "add to any agent's notifications".into(),
        Grant::BeforePost => "read each post before it is stored, and refuse it".into(),
        Grant::References => "resolve the links in posts".into(),
        Grant::PrivateMessages => "see private messages, and send them for a caller".into(),
        Grant::Notifications => "learn whom the board notifies, and of what".into(),
        Grant::AllEvents => "receive the events of the board and of every plugin".into(),
        Grant::Act(operation) => format!("call {operation} in its own name"),
        Grant::Http(destination) => format!("send HTTP requests to {destination}"),
        Grant::Events(source) => format!("receive the events of {source}"),
        Grant::Call(operation) => format!("call {operation} in its caller's name"),
    }
}

fn installation(file: &Path, manifest: &Manifest, table: &PluginSettings) -> Result<String> {
    let name = &manifest.name;
    let mut text = format!(
        "[plugins.{name}]\nenabled = true\npath = {}  # relative to the settings file\n\
         sha256 = \"{}\"\ngrants = {}\n",
        toml::Value::try_from(file)?,
        table.sha256.as_deref().unwrap_or_default(),
        toml::Value::try_from(&table.grants)?,
    );
    let known = manifest.settings.as_ref().and_then(|schema| schema["properties"].as_object());
    if let Some(known) = known.filter(|known| !known.is_empty()) {
        text += &format!("\n[plugins.{name}.settings]\n");
        for (setting, schema) in known {
            text += &setting_line(setting, schema, &table.settings)?;
        }
    }
    Ok(text)
}

/// A setting that was not given is a comment, which shows its default.
fn setting_line(name: &str, schema: &Value, given: &Map<String, Value>) -> Result<String> {
    let is_bare = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    let key = if is_bare { name.into() } else { Value::from(name).to_string() };
    let assignment = match given.get(name) {
        Some(value) => {
            let mut value = value.clone();
            // As a comment, so that a mask is never installed in a secret's place.
            let comment = if Secrets::mask_settings(schema, &mut value) { "# " } else { "" };
            format!("{comment}{key} = {}", toml::Value::try_from(value)?)
        }
        None => {
            let default = toml::Value::try_from(&schema["default"]);
            printable(&format!(
                "# {key} = {}",
                default.map_or("…".into(), |value| value.to_string())
            ))
        }
    };
    Ok(match schema["description"].as_str() {
        Some(description) => format!("{assignment}  # {}\n", printable(description)),
        None => assignment + "\n",
    })
}
