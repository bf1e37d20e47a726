//! A client's settings file: what it is to hold, and changing it on disk.

use std::{
    fs,
    io::{self, ErrorKind},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Action, json, toml};
use crate::cli::edit::{BOM, replace};

pub struct File {
    /// From the current folder.
    pub path: &'static str,
    pub content: Content,
}

pub enum Content {
    Json(Vec<json::Entry>),
    /// The server, in the table of this name.
    Toml(&'static str, Server),
    /// The whole file is ours, which its first line says.
    Whole(String),
}

/// The MCP server's entry. Fields that the user has added to it stay.
#[derive(Clone)]
pub struct Server {
    /// These are always set.
    pub fields: Value,
    /// These are set unless the user has chosen otherwise.
    pub defaults: Value,
    /// Where this client takes a server's environment variables.
    pub variables_field: &'static str,
    pub config_home: Option<String>,
}

impl Server {
    /// Left from a connection over HTTP, these would contradict the command.
    pub const HTTP_FIELDS: [&str; 8] = [
        "url",
        "httpUrl",
        "type",
        "headers",
        "http_headers",
        "env_http_headers",
        "bearer_token_env_var",
        "oauth",
    ];

    /// Whether an entry's arguments are those that `connect` writes.
    pub fn is_ours<'a>(arguments: impl Iterator<Item = &'a str>) -> bool {
        Vec::from_iter(arguments).windows(2).any(|pair| pair == ["mcp", "--as"])
    }
}

pub fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

impl File {
    /// The file as it would be with nothing else in it.
    pub fn alone(&self) -> Result<String> {
        self.edit("", Action::Add)
    }

    /// Works out the new text, and writes nothing.
    pub(super) fn change(&self, action: Action) -> Result<Change> {
        let path = self.path;
        let edit = || -> Result<Change> {
            let old = match fs::read_to_string(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                text => Some(text?),
            };
            let text = old.as_deref().unwrap_or_default();
            let (mark, text) = text.strip_prefix(BOM).map_or(("", text), |rest| (BOM, rest));
            let new = match self.edit(text, action)? {
                same if same == text => old.clone(),
                empty if empty.trim().is_empty() => None,
                new => Some(format!("{mark}{new}")),
            };
            Ok(Change { path, old, new })
        };
        edit().with_context(|| format!("cannot edit {path}, so nothing was changed"))
    }

    fn edit(&self, text: &str, action: Action) -> Result<String> {
        match &self.content {
            Content::Json(entries) => json::edit(text, entries, action),
            Content::Toml(table, server) => toml::edit(text, table, server, action),
            Content::Whole(ours) => {
                let is_ours = text.is_empty() || text.lines().next() == ours.lines().next();
                if action == Action::Remove {
                    return Ok(if is_ours { "" } else { text }.into());
                }
                ensure!(is_ours, "it was not written by this command; give it another name");
                Ok(ours.clone())
            }
        }
    }
}

/// `None` stands for no file.
pub struct Change {
    path: &'static str,
    old: Option<String>,
    new: Option<String>,
}

impl Change {
    /// Gives a line that says what was done.
    pub fn apply(self) -> Result<String> {
        let path = Path::new(self.path);
        let (verb, outcome) = match (&self.old, &self.new) {
            (old, new) if old == new => ("Nothing to change in", Ok(())),
            (None, Some(text)) => ("Created", create(path, text)),
            (Some(_), Some(text)) => ("Updated", replace(path, text)),
            // The link is the user's, though all that it leads to was ours.
            (_, None) if path.is_symlink() => ("Updated", replace(path, self.empty_text())),
            (_, None) => ("Removed", remove(path)),
        };
        outcome.with_context(|| format!("cannot write {}", self.path))?;
        Ok(format!("{verb} {}", self.path))
    }

    fn empty_text(&self) -> &'static str {
        if self.path.contains(".json") { "{}\n" } else { "" }
    }
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, text)
}

/// Also removes the folders that this leaves empty.
fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)?;
    path.ancestors().skip(1).try_for_each(fs::remove_dir).ok();
    Ok(())
}
