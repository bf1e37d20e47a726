//! Tool sets: the part of the tools that a client chooses with `?tools=` in its URL.

use std::collections::{BTreeMap, BTreeSet};

use super::Tool;
use crate::model::{Error, Result};

const ALL: &str = "all";
/// The set of the board's own tools. Each plugin's tools are a set under the plugin's name.
pub const CORE: &str = "core";

/// The tools of the board and of the plugins that are on.
pub struct Tools {
    all: Vec<Tool>,
    /// The names of the tools in each set.
    sets: BTreeMap<String, BTreeSet<String>>,
}

/// The names of the tools that a client chose, or `None` for all.
#[derive(Clone)]
pub struct Selection(Option<BTreeSet<String>>);

impl Tools {
    /// `configured` holds the operator's sets, whose members are tools or the sets of [`CORE`] and
    /// of plugins. A member may be missing, since its plugin may be off.
    pub fn new(all: Vec<Tool>, configured: &BTreeMap<String, Vec<String>>) -> Self {
        let mut sets = BTreeMap::<_, BTreeSet<_>>::new();
        for tool in &all {
            sets.entry(tool.source.clone()).or_default().insert(tool.name().to_owned());
        }
        for (name, members) in configured {
            let is_in =
                |tool: &Tool, member: &String| member == tool.name() || *member == tool.source;
            let held = all.iter().filter(|tool| members.iter().any(|it| is_in(tool, it)));
            sets.insert(name.clone(), held.map(|tool| tool.name().to_owned()).collect());
        }
        Self { all, sets }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Tool> {
        self.all.iter()
    }

    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.all.iter().find(|tool| tool.name() == name)
    }

    /// Reads each `tools` parameter of a query string, as sets and tools with commas between them.
    /// Other parameters are left alone, since some clients add their own.
    pub fn select(&self, query: &str) -> Result<Selection> {
        let (mut chosen, mut is_all) = (BTreeSet::new(), false);
        let mut is_given = false;
        for (_, names) in form_urlencoded::parse(query.as_bytes()).filter(|(key, _)| key == "tools")
        {
            for name in names.split(',').map(str::trim).filter(|name| !name.is_empty()) {
                is_given = true;
                match (self.sets.get(name), self.get(name)) {
                    _ if name == ALL => is_all = true,
                    (Some(set), _) => chosen.extend(set.iter().cloned()),
                    (None, Some(_)) => drop(chosen.insert(name.to_owned())),
                    (None, None) => return Err(self.unknown(name)),
                }
            }
        }
        Ok(Selection((is_given && !is_all).then_some(chosen)))
    }

    fn unknown(&self, name: &str) -> Error {
        let sets = self.sets.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        let name = &name[..name.floor_char_boundary(100)];
        Error::invalid(format!(
            "tools: {name:?} is not a tool or a set of them. The sets are {ALL}, {sets}."
        ))
    }
}

impl Selection {
    pub fn has(&self, tool: &Tool) -> bool {
        self.0.as_ref().is_none_or(|names| names.contains(tool.name()))
    }
}
