//! The first reading of every row, which learns what a consistent backup must hold.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use foldhash::{HashMap, HashSet};
use smol_str::SmolStr;

use super::{Damage, Files, Progress, files::Found, keys::Span};
use crate::{
    model::AgentId,
    settings::StorageSettings,
    store::{BoardRow, CommitRow, FORMAT, Head, Key, LastCommit, Row, RowKey, Table},
};

/// The host's records among each plugin's documents: its last ids, and its place in the log.
pub const IDS: &str = "$ids";
const CURSOR: &str = "$cursor";

#[derive(Default)]
pub struct Scan {
    pub damage: Vec<Damage>,
    pub board: Option<BoardRow>,
    /// Raised to the highest commit and ids that anything mentions.
    pub head: Head,
    /// The first commit of the unbroken run that ends at the head.
    pub log_start: Option<u64>,
    pub blobs: HashSet<SmolStr>,
    /// Every agent that a row or the log mentions.
    pub agents: BTreeSet<AgentId>,
    /// The highest numeric key of each plugin's collections.
    pub document_ids: BTreeMap<(SmolStr, SmolStr), u64>,
    /// Each readable commit's number, and the sequence number at which its writes begin.
    log: Vec<(u64, u64)>,
    /// The sequence number from which the log names every change.
    logged_since: Option<u64>,
    /// For damaged stores only: the sequence number of the last commit that changed each row.
    last_changed: HashMap<RowKey, u64>,
    has_head: bool,
}

/// Whether a readable version of a row is the one that the board last wrote.
#[derive(PartialEq)]
pub enum Version {
    Latest,
    Outdated,
    Uncertain,
}

impl Scan {
    pub fn of(files: &Files, settings: &StorageSettings, progress: Progress) -> Result<Self> {
        let (mut scan, mut done) = (Self { damage: files.damage.clone(), ..Self::default() }, 0);
        for &table in Table::ALL {
            let (size, is_damaged) = (files.size(), !files.damage.is_empty());
            let advance = |bytes| {
                done += bytes;
                progress("reading", done, size);
            };
            let damage = files.read_table(table, advance, |row| scan.add(row, is_damaged))?;
            scan.damage.extend(damage);
        }
        let acknowledged = scan.last_acknowledged(settings);
        scan.check_log(files, acknowledged);
        Ok(scan)
    }

    /// The last commit that the board is known to have made in its present epoch.
    fn last_acknowledged(&mut self, settings: &StorageSettings) -> u64 {
        let last = LastCommit::read(settings).unwrap_or_else(|_| {
            let problem = "it is unreadable, so commits may be lost unnoticed; the next start \
                           writes it anew";
            self.damage.push(Damage::new(&settings.last_commit_file(), problem));
            None
        });
        let epoch = self.board.as_ref().map(|board| &board.epoch);
        last.filter(|last| epoch.is_none_or(|epoch| *epoch == last.epoch)).map_or(0, |it| it.number)
    }

    /// A commit writes its entry in the log before its other rows, as a restore does. So an entry
    /// that names a row and is newer than it stands for a later change.
    pub fn version(&self, found: &Found) -> Version {
        let losses = self.damage.iter().filter_map(|damage| damage.loss.as_ref());
        let losses = losses.filter(|loss| loss.may_supersede(&found.key, found.sequence));
        let Some(earliest) = losses.map(|loss| *loss.sequences.start()).min() else {
            return Version::Latest;
        };
        if self.last_changed.get(&found.row.key()).is_some_and(|last| *last > found.sequence) {
            Version::Outdated
        } else if self.logged_since.is_some_and(|since| since <= earliest.max(found.sequence)) {
            Version::Latest
        } else {
            Version::Uncertain
        }
    }

    fn add(&mut self, Found { row, sequence, .. }: Found, is_damaged: bool) -> Result<()> {
        self.add_key(&row.key());
        match row {
            Row::Board(board) => {
                let format = board.format;
                ensure!(
                    format <= FORMAT,
                    "it has format {format}, and this version of commons reads up to {FORMAT}; \
                     upgrade commons"
                );
                self.board = Some(board);
            }
            Row::Head(head) => (self.head, self.has_head) = (head, true),
            Row::Commit(CommitRow { number, touched, .. }) => {
                self.log.push((number, sequence));
                let touched = is_damaged.then(|| serde_json::from_str::<Vec<RowKey>>(&touched));
                for key in touched.transpose()?.unwrap_or_default() {
                    self.add_key(&key);
                    self.last_changed.insert(key, sequence);
                }
            }
            Row::Agent(agent) => self.raise("agent", agent.number),
            Row::Post(post) => {
                self.raise(Head::NOTIFICATIONS, post.notification_id.unwrap_or(0));
                self.agents.insert(post.agent_id);
            }
            Row::Held(held) => drop(self.agents.insert(held.post.agent_id)),
            Row::Mail(mail) => self.agents.extend([mail.agent_id, mail.recipient_id]),
            Row::Notification(row) => drop(self.agents.insert(row.recipient_id)),
            Row::Blob(blob) => drop(self.blobs.insert(blob.sha256)),
            Row::Document(document) if document.collection == CURSOR => {
                let cursor = serde_json::from_str::<serde_json::Value>(&document.json);
                let commit = cursor.ok().and_then(|cursor| cursor["commit"].as_u64());
                self.head.number = self.head.number.max(commit.unwrap_or(0));
            }
            // A plugin may name an owner who never joined, so only damage makes a missing one odd.
            Row::Document(document) if is_damaged => self.agents.extend(document.owner),
            _ => {}
        }
        Ok(())
    }

    /// Notes the id in a key, so that it is not issued again.
    fn add_key(&mut self, RowKey(table, key): &RowKey) {
        let parts = if let Key::Path(parts) = key { parts } else { std::slice::from_ref(key) };
        match (table, parts) {
            (Table::Post | Table::Mail | Table::Sent, [.., Key::Number(id)]) => {
                self.raise(Head::MESSAGES, *id);
            }
            (Table::Notification | Table::Held | Table::Audit, [.., Key::Number(id)]) => {
                self.raise(table.name(), *id);
            }
            (Table::Agent, [Key::Text(id)]) => self.agents.extend(id.parse::<AgentId>()),
            (Table::Document, [Key::Text(plugin), Key::Text(collection), Key::Text(key)]) => {
                if let Ok(id) = key.parse::<u32>()
                    && !collection.starts_with('$')
                {
                    let last = self.document_ids.entry((plugin.clone(), collection.clone()));
                    let last = last.or_default();
                    *last = u64::from(id).max(*last);
                }
            }
            _ => {}
        }
    }

    fn raise(&mut self, counter: &str, id: u64) {
        if self.head.counter(counter) < id {
            self.head.counters.insert(counter.into(), id);
        }
    }

    /// Commits are numbered without gaps and pruned from the oldest, so a gap is a loss even where
    /// every file passes its checksums.
    fn check_log(&mut self, files: &Files, acknowledged: u64) {
        let is_lost =
            |table| self.damage.iter().flat_map(|it| &it.loss).any(|it| it.keys.touches(table));
        let (may_lack_commits, may_lack_head) = (is_lost(Table::Commit), is_lost(Table::Head));
        let mut lose = |problem: String, before_sequence: u64| {
            let damage = Damage::new(&files.database, problem);
            self.damage.push(damage.losing(Span::ALL, 0..=before_sequence));
        };
        let mut start = self.log.first().copied();
        for [(earlier, _), (later, sequence)] in self.log.array_windows() {
            if earlier + 1 < *later {
                start = Some((*later, *sequence));
                if !may_lack_commits {
                    let commits = format!("commits {} to {}", earlier + 1, later - 1);
                    lose(format!("{commits} are lost, as when a .wal file is cut"), *sequence);
                }
            }
        }
        let last_logged = self.log.last().map(|(number, _)| *number);
        let last = self.head.number.max(last_logged.unwrap_or(0));
        if last < acknowledged {
            let commits = format!("the acknowledged commits {} to {acknowledged}", last + 1);
            lose(format!("{commits} are lost, as when a .wal file is cut or deleted"), u64::MAX);
        }
        if (self.board.is_none() || !self.has_head) && !may_lack_head {
            let problem = "the board's own record is missing, as after an unfinished restore";
            self.damage.push(Damage::new(&files.database, problem));
        }
        self.head.number = last.max(acknowledged);
        let start = start.filter(|_| last_logged == Some(self.head.number));
        self.log_start = start.map(|(number, _)| number);
        let since = start.map(|(number, sequence)| if number == 1 { 0 } else { sequence });
        self.logged_since = since.filter(|_| !may_lack_commits);
    }
}
