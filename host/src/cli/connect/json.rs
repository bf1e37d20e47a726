//! Edits JSON with comments, and keeps every byte that is not ours.

use anyhow::{Context, Result};
use jsonc_parser::{
    ParseOptions,
    cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode},
};
use serde_json::{Value, json};

use super::{
    Action, SERVER,
    file::{Server, fields},
};

/// What clients accept. The parser would by default also take a file that none of them reads.
const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

#[derive(Clone)]
pub enum Entry {
    /// The server, in the object of this name.
    Server(&'static str, Server),
    Hook {
        event: &'static str,
        /// A part of the command, by which an earlier run's handler is known.
        marker: String,
        handler: Value,
        /// Whether an event lists groups of handlers rather than handlers.
        is_grouped: bool,
    },
    /// A string in the list at this path.
    Item(&'static [&'static str], String),
    /// The format's version, which stays while the file holds anything else.
    Version(u32),
}

/// Gives no text at all if only our entries were there.
pub(super) fn edit(text: &str, entries: &[Entry], action: Action) -> Result<String> {
    let document = CstRootNode::parse(text, &DIALECT)?;
    if action == Action::Remove && document.value().is_none() {
        return Ok(text.into());
    }
    let root = document.object_value_or_create().context("it must hold an object")?;
    for entry in entries {
        match action {
            Action::Add => add(&root, entry)?,
            Action::Remove => remove(&root, entry).unwrap_or_default(),
        }
    }
    let edited = document.to_string();
    Ok(if edited != text && is_bare(&edited) { String::new() } else { edited })
}

fn add(root: &CstObject, entry: &Entry) -> Result<()> {
    match entry {
        Entry::Server(table, server) => {
            let object = object_at(root, &[table, SERVER])?;
            if object.get("command").is_none() {
                Server::HTTP_FIELDS
                    .iter()
                    .filter_map(|it| object.get(it))
                    .for_each(|it| it.remove());
            }
            fields(&server.fields).for_each(|(name, value)| set(&object, name, value));
            for (name, value) in fields(&server.defaults) {
                if object.get(name).is_none() {
                    set(&object, name, value);
                }
            }
            if let Some(folder) = &server.config_home {
                let variables = object_at(&object, &[server.variables_field])?;
                set(&variables, "XDG_CONFIG_HOME", &json!(folder));
            }
        }
        Entry::Hook { event, marker, handler, is_grouped } => {
            let list = list_at(root, &["hooks", event])?;
            match handlers(&list, marker).first() {
                Some((ours, _)) => set(ours, "command", &handler["command"]),
                None if *is_grouped => drop(list.append(input(&json!({ "hooks": [handler] })))),
                None => drop(list.append(input(handler))),
            }
        }
        Entry::Item(path, item) => {
            let list = list_at(root, path)?;
            if position(&list, item).is_none() {
                list.append(item.into());
            }
        }
        Entry::Version(version) => {
            if root.get("version").is_none() {
                root.insert(0, "version", (*version).into());
            }
        }
    }
    Ok(())
}

/// `None` if it was not there.
fn remove(root: &CstObject, entry: &Entry) -> Option<()> {
    match entry {
        Entry::Server(table, _) => {
            let property = root.object_value(table)?.get(SERVER)?;
            let server = property.value()?.to_serde_value()?;
            let words = ["args", "command"].map(|name| server[name].as_array());
            Server::is_ours(words.into_iter().flatten().flatten().filter_map(Value::as_str))
                .then(|| property.remove())?;
            prune(root, &[table]);
        }
        Entry::Hook { event, marker, .. } => {
            let ours = handlers(&root.object_value("hooks")?.array_value(event)?, marker);
            ours.first()?;
            for (handler, group) in ours {
                handler.remove();
                let is_empty = |group: &CstObject| {
                    group.array_value("hooks").is_some_and(|list| is_bare(&list.to_string()))
                };
                group.filter(is_empty).into_iter().for_each(CstObject::remove);
            }
            prune(root, &["hooks", event]);
        }
        Entry::Item(path, item) => {
            let (name, parents) = path.split_last()?;
            let parent = parents.iter().try_fold(root.clone(), |it, name| it.object_value(name))?;
            position(&parent.array_value(name)?, item)?.remove();
            prune(root, path);
        }
        Entry::Version(_) => root.get("version").filter(|_| root.properties().len() == 1)?.remove(),
    }
    Some(())
}

/// Our handlers among an event's, each with its group if it has one.
fn handlers(list: &CstArray, marker: &str) -> Vec<(CstObject, Option<CstObject>)> {
    let objects = |list: &CstArray| list.elements().into_iter().filter_map(|it| it.as_object());
    let mut found = Vec::new();
    for element in objects(list) {
        match element.array_value("hooks") {
            Some(inner) => found.extend(objects(&inner).map(|it| (it, Some(element.clone())))),
            None => found.push((element, None)),
        }
    }
    found.retain(|(handler, _)| {
        let command = handler.get("command").and_then(|it| it.value()?.to_serde_value());
        command.as_ref().and_then(Value::as_str).is_some_and(|command| command.contains(marker))
    });
    found
}

fn position(list: &CstArray, item: &str) -> Option<CstNode> {
    list.elements().into_iter().find(|it| it.to_serde_value().is_some_and(|value| value == item))
}

fn object_at(root: &CstObject, path: &[&str]) -> Result<CstObject> {
    path.iter().try_fold(root.clone(), |object, name| {
        object.object_value_or_create(name).with_context(|| format!("`{name}` must be an object"))
    })
}

fn list_at(root: &CstObject, path: &[&str]) -> Result<CstArray> {
    let (name, parents) = path.split_last().expect("a path is never empty");
    let list = object_at(root, parents)?.array_value_or_create(name);
    list.with_context(|| format!("`{name}` must be a list"))
}

/// Removes the containers along a path that now hold nothing, not even a comment.
fn prune(object: &CstObject, path: &[&str]) {
    let Some(property) = path.first().and_then(|name| object.get(name)) else { return };
    if let Some(inner) = property.object_value() {
        prune(&inner, &path[1..]);
    }
    if property.value().is_some_and(|value| is_bare(&value.to_string())) {
        property.remove();
    }
}

fn is_bare(json: &str) -> bool {
    matches!(json.split_whitespace().collect::<String>().as_str(), "{}" | "[]")
}

/// A value that is already right keeps its layout.
fn set(object: &CstObject, name: &str, value: &Value) {
    match object.get(name) {
        Some(old) if old.value().and_then(|it| it.to_serde_value()).as_ref() == Some(value) => {}
        Some(old) => old.set_value(input(value)),
        None => drop(object.append(name, input(value))),
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => text.into(),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(_) => CstInputValue::Object(
            fields(value).map(|(name, it)| (name.clone(), input(it))).collect(),
        ),
    }
}
