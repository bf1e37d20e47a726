//! Edits the server's entry in TOML, and keeps the rest with its comments.

use anyhow::Result;
use serde_json::Value;
use toml_edit::{DocumentMut, TableLike};

use super::{
    Action, SERVER,
    file::{Server, fields},
};
use crate::cli::edit::{self, table_in};

pub(super) fn edit(text: &str, table: &str, server: &Server, action: Action) -> Result<String> {
    edit::toml(text, |document| match action {
        Action::Add => add(document, table, server),
        Action::Remove => {
            remove(document, table);
            Ok(())
        }
    })
}

fn add(document: &mut DocumentMut, table: &str, server: &Server) -> Result<()> {
    let entry = table_in(table_in(document.as_table_mut(), table)?, SERVER)?;
    if !entry.contains_key("command") {
        Server::HTTP_FIELDS.iter().for_each(|name| drop(entry.remove(name)));
    }
    fields(&server.fields).for_each(|(name, value)| set(entry, name, value));
    for (name, value) in fields(&server.defaults) {
        if !entry.contains_key(name) {
            set(entry, name, value);
        }
    }
    if let Some(folder) = &server.config_home {
        set(table_in(entry, server.variables_field)?, "XDG_CONFIG_HOME", &folder.as_str().into());
    }
    Ok(())
}

/// `None` if it was not there.
fn remove(document: &mut DocumentMut, table: &str) -> Option<()> {
    let servers = document.get_mut(table)?.as_table_like_mut()?;
    let arguments = servers.get(SERVER)?.get("args")?.as_array()?;
    let is_ours = Server::is_ours(arguments.iter().filter_map(|word| word.as_str()));
    let removed = is_ours.then(|| servers.remove(SERVER))??;
    // The parser gives a table the comments above it, but they are the user's.
    let above = removed.as_table()?.decor().prefix()?.as_str().filter(|it| it.contains('#'))?;
    let trailing = format!("{above}{}", document.trailing().as_str().unwrap_or_default());
    document.set_trailing(trailing);
    Some(())
}

fn set(table: &mut dyn TableLike, name: &str, value: &Value) {
    edit::set(table, name, convert(value));
}

/// A server's fields are text, whole numbers and lists.
fn convert(value: &Value) -> toml_edit::Value {
    match value {
        Value::Array(items) => items.iter().map(convert).collect(),
        Value::Number(number) => number.as_i64().unwrap_or_default().into(),
        text => text.as_str().unwrap_or_default().into(),
    }
}
