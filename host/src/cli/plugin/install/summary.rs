//! What an operator reads before agreeing to an installation or an upgrade.

use std::{cmp::Ordering, collections::BTreeSet};

use crate::{
    cli::plugin::{
        check::{Section, grants, sections},
        printable,
    },
    plugin::manifest::Manifest,
    settings::PluginSettings,
};

/// `old` is the version that `table` runs now, if that still loads.
pub fn of(new: &Manifest, old: Option<&Manifest>, table: Option<&PluginSettings>) -> String {
    let Manifest { name, version, description, .. } = new;
    let mut text = printable(&format!("{name} {version}: {description}")) + "\n";
    if let Some(table) = table {
        let version = old.map_or("a version that does not load", |old| &old.version);
        let source = if table.path.is_none() { "the bundled" } else { "the installed" };
        text += &printable(&format!("It replaces {source} {name} ({version})."));
        text += if table.enabled { "\n" } else { " That is off, and this will be on.\n" };
        text += "Lines marked + replace those marked -. No document is deleted.\n";
    }

    let earlier = old.map(sections);
    for (place, section) in sections(new).iter().enumerate() {
        text += &compare(section, earlier.as_ref().map(|all| &all[place]));
    }
    text.extend(old.into_iter().flat_map(|old| migrations(new, old)));
    let wanted = new.wanted_grants();
    if wanted.is_empty() {
        text += "\nIt wants no grant.\n";
    }
    // The settings, and not the old version's manifest, say what the operator has agreed to.
    let given = table.map(|table| grants(BTreeSet::from_iter(table.grants.clone())));
    text + &compare(&grants(wanted), given.as_ref())
}

/// A lower version is no error here, because the board may never have run the higher one.
fn migrations(new: &Manifest, old: &Manifest) -> impl Iterator<Item = String> {
    new.collections.iter().filter_map(move |(name, spec)| {
        let advice = match spec.version().cmp(&old.collections.get(name)?.version()) {
            Ordering::Equal => return None,
            Ordering::Greater => "will be migrated for good, so take a backup first",
            Ordering::Less => "has an earlier version, which a board that has migrated it refuses",
        };
        Some(format!("\nThe collection {name} {advice}.\n"))
    })
}

fn compare(new: &Section, old: Option<&Section>) -> String {
    // The width of a column depends on the other rows.
    let has = |section: &Section, line: &str| {
        section.lines.iter().any(|other| other.split_whitespace().eq(line.split_whitespace()))
    };
    let current = new
        .lines
        .iter()
        .map(|line| (if old.is_some_and(|old| !has(old, line)) { '+' } else { ' ' }, line));
    let gone = old.into_iter().flat_map(|old| &old.lines).filter(|line| !has(new, line));
    let lines = current.chain(gone.map(|line| ('-', line)));
    let lines: String = lines.map(|(mark, line)| format!("{mark} {line}\n")).collect();
    if lines.is_empty() { lines } else { format!("\n{}\n{lines}", new.title) }
}
