//! `commons plugin check`: a component's declarations as comments, above the table that installs it.

use std::{
    fs,
    io::{self, Write},
    net::Ipv4Addr,
};

use anyhow::Result;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::{
    columns, printable,
    trial::{PluginFile, TrialBoard},
};
use crate::{
    plugin::{
        Engine, Secrets,
        manifest::{Auth, BudgetScope, CollectionSpec, Manifest, OperationSpec},
    },
    settings::{Grant, PluginSettings},
};

pub async fn run(plugin_file: &PluginFile, engine: Engine) -> Result<()> {
    let (manifest, table) = plugin_file.inspect(&engine).await?;
    // A route that the core serves, for one, shows only on a board.
    let alone = [(manifest.name.clone(), table.clone())].into();
    let trial = TrialBoard::start((Ipv4Addr::LOCALHOST, 0).into(), alone, engine).await?;
    for unmet in trial.server.board().event_kinds().iter().filter(|kind| !kind.can_come) {
        // Other plugins are not on here, so nothing can be said of their events.
        if ["board", manifest.name.as_str()].contains(&unmet.source()) {
            eprintln!("{}", printable(&unmet.warning()));
        }
    }
    trial.stop().await?;

    let installation = installation(plugin_file, &manifest, &table)?;
    Ok(write!(io::stdout(), "{}\n{installation}", declarations(&manifest))?)
}

fn declarations(manifest: &Manifest) -> String {
    let Manifest { name, version, description, .. } = manifest;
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
    let grants =
        manifest.wanted_grants().into_iter().map(|grant| [grant.to_string(), meaning(&grant)]);
    let events =
        manifest.events.iter().map(|(kind, spec)| [kind.to_string(), spec.description.clone()]);
    let schedules =
        manifest.schedules.iter().map(|(name, cron)| [name.to_string(), cron.as_str().into()]);
    [
        format!("# {}\n", printable(&format!("{name} {version}: {description}"))),
        section("Operations", manifest.operations.iter().map(operation)),
        section("Collections", collections),
        section("Subscriptions", manifest.subscriptions.iter().map(|kind| [kind.clone()])),
        section("Events", events),
        section("Schedules, in UTC", schedules),
        section("Errors", errors),
        section("Budgets", budgets),
        section("Grants that it wants", grants),
    ]
    .concat()
}

fn section<const N: usize>(title: &str, rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.map(|row| row.map(|cell| printable(&cell))).collect();
    let lines: String = columns(&rows).map(|line| format!("#   {line}\n")).collect();
    if lines.is_empty() { lines } else { format!("#\n# {title}\n{lines}") }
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

fn installation(
    plugin_file: &PluginFile,
    manifest: &Manifest,
    table: &PluginSettings,
) -> Result<String> {
    let name = &manifest.name;
    let mut text = format!(
        "[plugins.{name}]\nenabled = true\npath = {}  # relative to the settings file\n\
         sha256 = \"{}\"\ngrants = {}\n",
        toml::Value::try_from(&plugin_file.file)?,
        hex::encode(Sha256::digest(fs::read(&plugin_file.file)?)),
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
