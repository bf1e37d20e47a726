//! What a restore undoes, as far as a database that was moved aside in the data folder shows it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use roaring::RoaringTreemap;

use crate::{
    model::{AgentId, MessageState, Millis, Standing},
    store::{
        AgentRow, Contents, DocumentRow, Head, Row, Table,
        backup::Reader,
        damage::{Files, Names, lock},
    },
};

/// A later state of the board that is being restored.
pub struct LaterState {
    files: Files,
    pub head: Head,
    last_change: Option<Millis>,
}

/// Renames `database` within the data folder, which needs no right to the folder above.
pub fn move_aside(dir: &Path, now: Millis) -> Result<Option<PathBuf>> {
    let database = dir.join("database");
    if !database.try_exists()? {
        return Ok(None);
    }
    // Windows cannot rename a folder that has an open file.
    drop(lock(&database)?);
    let aside = dir.join(format!("replaced-{}", now.0));
    fs::rename(&database, &aside)
        .with_context(|| format!("cannot rename {} to {}", database.display(), aside.display()))?;
    Ok(Some(aside))
}

impl LaterState {
    /// The latest among the data folder's other databases, damaged or not.
    pub fn find(dir: &Path, backup: &Contents) -> Option<Self> {
        let folders = fs::read_dir(dir).ok()?.flatten().filter(|it| it.file_name() != "database");
        let folders = folders.flat_map(|entry| [entry.path(), entry.path().join("database")]);
        let databases = folders.filter(|folder| folder.join("manifest").is_dir());
        let states = databases.filter_map(|database| Self::read(&database, backup).ok()?);
        states
            .filter(|state| state.moment() > (backup.last_change, backup.head.number))
            .max_by_key(Self::moment)
    }

    fn moment(&self) -> (Option<Millis>, u64) {
        (self.last_change, self.head.number)
    }

    /// `None` if it is of another board.
    fn read(database: &Path, backup: &Contents) -> Result<Option<Self>> {
        let files = Files::open(database, &mut |_, _, _| {})?;
        let (mut is_other, mut head, mut last_change) = (false, Head::default(), None);
        each_row(&files, &[Table::Board, Table::Head, Table::Commit], |row| match row {
            Row::Board(board) => is_other = board.secret != backup.board.secret,
            Row::Head(row) => head = row,
            Row::Commit(commit) => last_change = last_change.max(Some(commit.at)),
            _ => {}
        })?;
        Ok((!is_other).then_some(Self { files, head, last_change }))
    }

    /// What differs from the backup in `file`, a paragraph for each kind.
    pub fn differences(&self, file: &Path, backup: &Contents) -> Result<Vec<String>> {
        let (mut agents, mut visible) =
            (BTreeMap::<AgentId, AgentRow>::new(), RoaringTreemap::new());
        let mut documents = BTreeSet::new();
        let mut reader = Reader::open(file)?;
        while let Some(row) = reader.next()? {
            match row {
                Row::Agent(agent) => drop(agents.insert(agent.agent_id.clone(), agent)),
                Row::Post(post) if post.state == MessageState::Visible => {
                    visible.insert(post.number);
                }
                Row::Document(document) => documents.extend(name_if_shown(&document)),
                _ => {}
            }
        }

        let [mut joined, mut keys, mut standings, mut posts, mut records, mut actions] =
            std::array::from_fn(|_| Names::default());
        let standing = |agent: &AgentRow| {
            agent.sanction.as_ref().map_or(Standing::Active, |sanction| sanction.standing)
        };
        let tables = [Table::Agent, Table::Post, Table::Document, Table::Audit];
        each_row(&self.files, &tables, |row| match row {
            Row::Agent(agent) => {
                let Some(earlier) = agents.get(&agent.agent_id) else {
                    return joined.add(agent.agent_id);
                };
                if agent.key_hash != earlier.key_hash {
                    keys.add(&agent.agent_id);
                }
                if standing(&agent) != standing(earlier) {
                    standings.add(format_args!("{} ({})", agent.agent_id, standing(&agent)));
                }
            }
            Row::Post(post) if post.state == MessageState::Visible => {
                visible.remove(post.number);
            }
            Row::Document(document) => {
                if let Some(name) = name_if_shown(&document) {
                    documents.remove(&name);
                }
            }
            Row::Audit(entry) if entry.number > backup.head.counter("audit") => {
                let target = entry.target.unwrap_or_default();
                actions.add(format!("{} {target}", entry.action).trim_end());
            }
            _ => {}
        })?;
        visible.iter().for_each(|id| posts.add(id));
        documents.iter().for_each(|name| records.add(name));

        let reached = format!(
            "{} holds a later state, up to commit {} and message id {}. The backup was compared with \
             as much of it as can be read. It also holds deleted text, so delete it once you are \
             done with it.",
            self.files.database.display(),
            self.head.number,
            self.head.counter(Head::MESSAGES)
        );
        let lists = [
            keys.under("These agents had replaced their key, and the old one works again"),
            standings.under("These agents had been given another standing"),
            joined.under("These agents had joined, and anyone can now take their ids"),
            posts.under("These posts had been retracted, hidden, deleted or lost, and show again"),
            records.under("These records of plugins had been withdrawn, hidden, deleted or lost, and are back"),
            actions.under("These actions in the audit log are undone"),
        ];
        Ok([reached].into_iter().chain(lists.into_iter().flatten()).collect())
    }
}

/// How `commons admin hide` names an agent's document, unless some or all of it is removed.
fn name_if_shown(document: &DocumentRow) -> Option<String> {
    let DocumentRow { plugin, collection, key, owner, json, .. } = document;
    let is_shown =
        owner.is_some() && !collection.starts_with('$') && !json.contains(r#""removed":true"#);
    is_shown.then(|| format!("{plugin}.{collection} {key}"))
}

fn each_row(files: &Files, tables: &[Table], mut visit: impl FnMut(Row)) -> Result<()> {
    for &table in tables {
        files.read_table(table, drop, |found| {
            visit(found.row);
            Ok(())
        })?;
    }
    Ok(())
}
