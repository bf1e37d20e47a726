//! Edits the server's entry in TOML, and keeps the rest with its comments.

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::{
    Action, SERVER,
    file::{Server, fields},
};

pub(super) fn edit(text: &str, table: &str, server: &Server, action: Action) -> Result<String> {
    // The parser's own message quotes the line, which may hold a secret.
    let mut document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        anyhow!("{} on line {}", error.message().replace('\n', ", "), before.split('\n').count())
    })?;
    let before = document.to_string();
    match action {
        Action::Add => add(&mut document, table, server)?,
        Action::Remove => remove(&mut document, table).unwrap_or_default(),
    }
    // The editor ends every line with a line feed alone.
    Ok(match document.to_string() {
        same if same == before => text.into(),
        new if text.contains("\r\n") => new.replace("\r\n", "\n").replace('\n', "\r\n"),
        new => new,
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

fn table_in<'a>(parent: &'a mut dyn TableLike, name: &str) -> Result<&'a mut dyn TableLike> {
    if !parent.contains_key(name) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(name, Item::Table(table));
    }
    let table = parent.get_mut(name).and_then(Item::as_table_like_mut);
    table.with_context(|| format!("`{name}` must be a table"))
}

/// A comment beside the old value stays.
fn set(table: &mut dyn TableLike, name: &str, value: &Value) {
    let mut new = convert(value);
    match table.get_mut(name).and_then(Item::as_value_mut) {
        Some(old) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        None => drop(table.insert(name, Item::Value(new))),
    }
}

/// A server's fields are text, whole numbers and lists.
fn convert(value: &Value) -> toml_edit::Value {
    match value {
        Value::Array(items) => items.iter().map(convert).collect(),
        Value::Number(number) => number.as_i64().unwrap_or_default().into(),
        text => text.as_str().unwrap_or_default().into(),
    }
}
