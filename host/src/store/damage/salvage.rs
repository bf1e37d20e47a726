//! Making a consistent board out of the rows that can be read.

use std::{collections::BTreeSet, io::Write};

use anyhow::Result;
use smol_str::{SmolStr, ToSmolStr};

use super::{
    Files, Progress, Report,
    files::Found,
    scan::{IDS, Scan, Version},
};
use crate::{
    model::{AgentId, Clock, KeyHash, Millis, generate_key},
    settings::StorageSettings,
    store::{
        AgentRow, AuditRow, BoardRow, DocumentRow, FORMAT, HolderRow, Record, Row, SentRow, Table,
        backup::Writer,
    },
};

/// Reads the whole of a stopped board's store, and changes nothing.
pub fn verify(settings: &StorageSettings, progress: Progress) -> Result<Report> {
    rebuild(settings, None, progress)
}

/// Writes what can be read of a stopped board's store as a backup, and changes nothing.
pub fn salvage(
    settings: &StorageSettings,
    output: impl Write,
    progress: Progress,
) -> Result<Report> {
    let mut writer = Writer::new(output)?;
    let report = rebuild(settings, Some(&mut |row| writer.write(row)), progress)?;
    writer.finish()?.flush()?;
    Ok(report)
}

type Output<'a> = Option<&'a mut dyn FnMut(&Row) -> Result<()>>;

fn rebuild(settings: &StorageSettings, output: Output, progress: Progress) -> Result<Report> {
    let files = Files::open(&std::path::absolute(settings.database_dir())?, progress)?;
    let scan = Scan::of(&files, settings, progress)?;
    let report = Report { damage: scan.damage.clone(), ..Report::default() };
    let mut board = Rebuilt {
        missing_agents: scan.agents.clone(),
        scan,
        report,
        output,
        now: Clock::default().now(),
        sent: Vec::new(),
        holders: Vec::new(),
        held_blobs: BTreeSet::new(),
        uncertain: 0,
    };
    let (size, mut done) = (files.size(), 0);
    for &table in Table::ALL {
        if !board.is_derived(table) {
            let advance = |bytes| {
                done += bytes;
                progress("relating", done, size);
            };
            files.read_table(table, advance, |found| board.add(found))?;
        }
        board.finish_table(table)?;
    }
    board.finish()
}

struct Rebuilt<'a> {
    scan: Scan,
    report: Report,
    output: Output<'a>,
    now: Millis,
    missing_agents: BTreeSet<AgentId>,
    sent: Vec<SentRow>,
    holders: Vec<HolderRow>,
    held_blobs: BTreeSet<SmolStr>,
    /// The rows of the current table that may be outdated.
    uncertain: u64,
}

impl Rebuilt<'_> {
    /// Whether the table's stored rows are not needed again.
    fn is_derived(&self, table: Table) -> bool {
        matches!(table, Table::Board | Table::Head | Table::Sent | Table::Notified | Table::Holder)
            || (table == Table::Blob && self.output.is_none())
    }

    fn is_damaged(&self) -> bool {
        !self.scan.damage.is_empty()
    }

    fn write(&mut self, row: impl Into<Row>) -> Result<()> {
        self.report.rows += 1;
        self.output.as_mut().map_or(Ok(()), |output| output(&row.into()))
    }

    fn add(&mut self, found: Found) -> Result<()> {
        let (version, mut row) = (self.scan.version(&found), found.row);
        match &mut row {
            // Those who follow the log would not notice a gap in the middle of it.
            Row::Commit(commit) if self.scan.log_start.is_none_or(|it| commit.number < it) => {
                return Ok(());
            }
            // A blob that nothing holds could never be deleted, and may have been purged already.
            Row::Blob(blob) if !self.held_blobs.contains(&blob.sha256) => return Ok(()),
            Row::Commit(_) | Row::Blob(_) => {}
            Row::Document(counter) if counter.collection == IDS => {
                let name = (counter.plugin.clone(), counter.key.clone());
                let used = self.scan.document_ids.remove(&name).filter(|_| self.is_damaged());
                if let Some(used) = used.filter(|used| counter.json.parse().ok() < Some(*used)) {
                    counter.json = used.to_string().into();
                }
            }
            _ if version == Version::Outdated => {
                self.report.outdated.add(row.key());
                return Ok(());
            }
            Row::Document(document)
                if document.blob.as_ref().is_some_and(|it| !self.scan.blobs.contains(it)) =>
            {
                self.report.without_blob.add(document.row_key());
                return Ok(());
            }
            _ => self.uncertain += u64::from(version == Version::Uncertain),
        }
        match &row {
            Row::Agent(agent) => drop(self.missing_agents.remove(&agent.agent_id)),
            Row::Mail(mail) => self.sent.push(SentRow {
                number: mail.number,
                agent_id: mail.agent_id.clone(),
                recipient_id: mail.recipient_id.clone(),
            }),
            Row::Document(document) => {
                self.holders.extend(HolderRow::of(document));
                self.held_blobs.extend(document.blob.clone());
            }
            _ => {}
        }
        self.write(row)
    }

    /// Writes the rows that are made rather than read.
    fn finish_table(&mut self, table: Table) -> Result<()> {
        if let count @ 1.. = std::mem::take(&mut self.uncertain) {
            self.report.uncertain.add(format_args!("{} {count}", table.name()));
        }
        match table {
            Table::Board => {
                let board = self.scan.board.take().unwrap_or_else(BoardRow::generate);
                self.write(BoardRow { format: FORMAT, ..board })
            }
            Table::Agent => {
                let missing = std::mem::take(&mut self.missing_agents);
                missing.into_iter().try_for_each(|agent_id| self.write_locked_agent(agent_id))
            }
            Table::Sent => {
                std::mem::take(&mut self.sent).into_iter().try_for_each(|it| self.write(it))
            }
            Table::Document if self.is_damaged() => {
                let counters = std::mem::take(&mut self.scan.document_ids);
                counters.into_iter().try_for_each(|((plugin, collection), last)| {
                    self.write_id_counter(&plugin, &collection, last)
                })
            }
            Table::Blob if self.output.is_none() => {
                self.report.rows += self.held_blobs.len() as u64;
                Ok(())
            }
            Table::Holder => {
                std::mem::take(&mut self.holders).into_iter().try_for_each(|it| self.write(it))
            }
            _ => Ok(()),
        }
    }

    /// Its posts need an author, and its id must stay taken so that nobody can pose as it.
    fn write_locked_agent(&mut self, agent_id: AgentId) -> Result<()> {
        self.report.locked_agents.add(&agent_id);
        let number = self.scan.head.advance("agent");
        self.write(AgentRow {
            name: agent_id.to_smolstr(),
            agent_id,
            number,
            description: SmolStr::default(),
            capabilities: Vec::new(),
            created_at: self.now,
            key_hash: KeyHash::of(generate_key()),
            notification_checkpoint: 0,
            blocked: Vec::new(),
            sanction: None,
            last_active_at: None,
            follows: Vec::new(),
            left_threads: Vec::new(),
            sessions: Vec::new(),
        })
    }

    /// Without its counter, a plugin would issue the ids of its documents again and overwrite them.
    fn write_id_counter(&mut self, plugin: &str, collection: &str, last: u64) -> Result<()> {
        let json = last.to_string();
        let fields = serde_json::json!({ "plugin": plugin, "collection": IDS, "key": collection, "json": json });
        self.write(serde_json::from_value::<DocumentRow>(fields)?)
    }

    /// The audit entry and the head come last, since they depend on all the rest.
    fn finish(mut self) -> Result<Report> {
        if self.output.is_some() && !self.report.is_sound() {
            let (number, reason) = (self.scan.head.advance("audit"), Some(self.report.summary()));
            let action = AuditRow::SALVAGE.into();
            self.write(AuditRow { number, action, target: None, reason, created_at: self.now })?;
        }
        self.write(self.scan.head.clone())?;
        Ok(self.report)
    }
}
