//! Changing a file that belongs to the user, and keeping the rest of it as it was saved.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use anyhow::{Context, Result, anyhow};
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

pub const BOM: &str = "\u{FEFF}";

/// The text after `change`, with its comments, its byte order mark and its kind of line ending.
pub fn toml(text: &str, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<String> {
    let (mark, body) = text.strip_prefix(BOM).map_or(("", text), |rest| (BOM, rest));
    // The parser's own message quotes the line, which may hold a secret.
    let mut document: DocumentMut = body.parse().map_err(|error: toml_edit::TomlError| {
        let before = error.span().and_then(|span| body.get(..span.start)).unwrap_or_default();
        anyhow!("{} on line {}", error.message().replace('\n', ", "), before.split('\n').count())
    })?;
    let before = document.to_string();
    change(&mut document)?;
    // The editor ends every line with a line feed alone.
    Ok(match document.to_string() {
        same if same == before => text.into(),
        new if text.contains("\r\n") => {
            format!("{mark}{}", new.replace("\r\n", "\n").replace('\n', "\r\n"))
        }
        new => format!("{mark}{new}"),
    })
}

/// The table of this name, which is added if it is missing.
pub fn table_in<'a>(parent: &'a mut dyn TableLike, name: &str) -> Result<&'a mut dyn TableLike> {
    if !parent.contains_key(name) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(name, Item::Table(table));
    }
    let table = parent.get_mut(name).and_then(Item::as_table_like_mut);
    table.with_context(|| format!("`{name}` must be a table"))
}

/// A comment beside the old value stays.
pub fn set(table: &mut dyn TableLike, name: &str, mut new: Value) {
    match table.get_mut(name).and_then(Item::as_value_mut) {
        Some(old) => {
            *new.decor_mut() = old.decor().clone();
            *old = new;
        }
        None => drop(table.insert(name, Item::Value(new))),
    }
}

/// In one step, so that a full disk cannot cut the user's settings short. Links, the mode and the
/// owner stay.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = fs::canonicalize(path)?;
    let old = fs::metadata(&path)?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};

        // Under sudo, the file would otherwise become root's. Anyone else may be refused.
        fchown(file.as_file(), Some(old.uid()), Some(old.gid())).ok();
    }
    file.as_file().set_permissions(old.permissions())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}
