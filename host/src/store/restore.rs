//! Loading a backup into a store that has no data.

mod ids;
mod later;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use smol_str::SmolStr;
use surrealdb::types::Value;
use tokio::sync::mpsc;

use self::later::LaterState;
use super::{
    AgentRow, AuditRow, BoardRow, Contents, Head, KeyRange, LastCommit, NotificationRow,
    NotifiedRow, Record, Row, Store, Table, backup::Reader, check_backup, damage::Names,
};
use crate::{
    model::{Clock, Timestamp},
    settings::StorageSettings,
};

/// Bytes in one transaction, well inside the smallest sensible write buffer.
const BATCH_WEIGHT: usize = 512 << 10;

#[derive(Clone, Copy, Default)]
pub struct RestoreOptions {
    /// Moves a database that is in the way aside, within the data folder.
    pub replace: bool,
    /// Leaves out blobs that do not match their SHA-256, and the documents that hold them.
    pub skip_damaged: bool,
}

pub struct Restored {
    pub contents: Contents,
    /// What went back in time, a paragraph each. The audit log has them too.
    pub notes: Vec<String>,
}

/// Restores with the default options.
pub async fn restore(
    settings: &StorageSettings,
    file: &Path,
    progress: impl FnMut(&'static str, u64),
) -> Result<Restored> {
    RestoreOptions::default().restore(settings, file, progress).await
}

impl RestoreOptions {
    /// `progress` hears how far each of the two passes, "checking" and "loading", is through the
    /// file's bytes.
    pub async fn restore(
        self,
        settings: &StorageSettings,
        file: &Path,
        mut progress: impl FnMut(&'static str, u64),
    ) -> Result<Restored> {
        let refused = || format!("cannot restore {}", file.display());
        let contents = check_backup(file, &mut progress).with_context(refused)?;
        let mut notes = self.make_way(settings, &contents).with_context(refused)?;
        let store = Store::connect(settings).await?;
        let outcome = async {
            let own_rows = own_rows(settings, file, &contents, &mut notes)?;
            store.begin_restore(&settings.place()).await?;
            let damaged_blobs = contents.damaged_blobs.clone();
            store.load(Reader::open(file)?, damaged_blobs, progress).await?;
            store.finish_restore(own_rows).await
        };
        let outcome = outcome.await;
        store.close().await?;
        outcome.with_context(refused).map(|()| Restored { contents, notes })
    }

    /// Does what the options ask for, and returns notes on it.
    fn make_way(self, settings: &StorageSettings, backup: &Contents) -> Result<Vec<String>> {
        let mut blobs = Names::default();
        backup.damaged_blobs.iter().for_each(|sha256| blobs.add(sha256));
        let blobs = blobs.under("These stored files do not match their SHA-256");
        if let Some(blobs) = blobs.as_ref().filter(|_| !self.skip_damaged) {
            bail!("it is damaged. {blobs} To restore all the rest, add --skip-damaged");
        }
        let mut notes =
            Vec::from_iter(blobs.map(|blobs| {
                format!("{blobs} They and the documents that held them are left out.")
            }));
        if self.replace {
            ensure!(
                settings.url.is_none(),
                "--replace cannot move a server's database; set storage.database to a new name"
            );
            let aside = later::move_aside(&settings.dir(), Clock::default().now())?;
            notes
                .extend(aside.map(|aside| format!("The old database is now {}.", aside.display())));
        }
        Ok(notes)
    }
}

/// The rows that a restore writes itself. It adds what the operator must know to `notes`.
fn own_rows(
    settings: &StorageSettings,
    file: &Path,
    backup: &Contents,
    notes: &mut Vec<String>,
) -> Result<(BoardRow, Head, AuditRow)> {
    let (now, commit) = (Clock::default().now(), backup.head.number);
    let later = LaterState::find(&settings.dir(), backup);
    let (board, mut head) = ids::skip_ids(backup, later.as_ref().map(|later| &later.head), now);

    let time = backup.last_change.map(|time| format!(", of {}", Timestamp(time)));
    notes.push(format!("The board is back at commit {commit}{}.", time.unwrap_or_default()));
    let last = LastCommit::read(settings).ok().flatten();
    if let Some(last) = last.filter(|it| it.epoch == backup.board.epoch && it.number > commit) {
        notes.push(format!("It had reached commit {}, at {}.", last.number, Timestamp(last.at)));
    }
    notes.push(
        "Whatever happened after the backup is undone. Replaced keys work again and newer ones do \
         not, bans are lifted, and purged, hidden, retracted or withdrawn text is back. Repeat each such \
         action with `commons admin`, using `reset-key` for keys and `hide` for retractions."
            .into(),
    );
    let [messages, notifications] = [Head::MESSAGES, Head::NOTIFICATIONS]
        .map(|name| format!("{} to {}", backup.head.counter(name), head.counter(name) + 1));
    notes.push(format!(
        "So that no reader's checkpoint passes over anything new, message ids skip from \
         {messages} and notification ids from {notifications}. Plugins will issue their later ids, \
         such as those of tasks and artifacts, again."
    ));
    notes
        .extend(backup.salvage_note.iter().map(|note| format!("This backup was salvaged. {note}")));
    if let Some(later) = later {
        notes.extend(later.differences(file, backup)?);
    }

    let (number, reason) = (head.advance("audit"), Some(notes.join(" ")));
    let entry =
        AuditRow { number, action: "restore".into(), target: None, reason, created_at: now };
    Ok((board, head, entry))
}

impl Store {
    /// The marker is in the database, so that every host of a server sees it.
    pub(super) async fn is_restoring(&self) -> Result<bool> {
        Ok(self.query("RETURN $restoring", []).await?.take::<Option<bool>>(0)?.is_some())
    }

    async fn begin_restore(&self, place: &str) -> Result<()> {
        if !self.is_restoring().await? {
            self.migrate().await?;
            // All data comes from an agent or the operator. Merely starting writes a little too.
            let is_empty = self.first::<AgentRow>(KeyRange::ALL, 1).await?.is_empty()
                && self.first::<AuditRow>(KeyRange::ALL, 1).await?.is_empty();
            ensure!(
                is_empty,
                "{place} already holds a board; restore into an empty one, or add --replace to \
                 move this one aside"
            );
            self.query("DEFINE PARAM $restoring VALUE true", []).await?;
        }
        for name in Table::ALL.iter().map(|table| table.name()) {
            let clear = format!("REMOVE TABLE IF EXISTS {name}; DEFINE TABLE {name} SCHEMALESS");
            self.query(&clear, []).await?;
        }
        Ok(())
    }

    /// A thread parses the next batch while the store takes the last.
    async fn load(
        &self,
        reader: Reader,
        damaged_blobs: Vec<SmolStr>,
        mut progress: impl FnMut(&'static str, u64),
    ) -> Result<()> {
        let (batches, mut parsed) = mpsc::channel(1);
        let parser = tokio::task::spawn_blocking(move || parse(reader, &damaged_blobs, &batches));
        while let Some(Batch { table, rows, position }) = parsed.recv().await {
            let insert = format!("INSERT INTO {} $rows RETURN NONE", table.name());
            self.query(&insert, [("rows", rows)]).await?;
            progress("loading", position);
        }
        parser.await?
    }

    /// The head goes in last. Without it, a host that was left running cannot commit.
    async fn finish_restore(&self, (board, head, entry): (BoardRow, Head, AuditRow)) -> Result<()> {
        let finish =
            "BEGIN; INSERT INTO board $board RETURN NONE; INSERT INTO audit $entry RETURN NONE;
                      INSERT INTO head $head RETURN NONE; REMOVE PARAM $restoring; COMMIT";
        let rows = [("board", Row::from(board)), ("entry", entry.into()), ("head", head.into())];
        self.query(finish, rows.map(|(name, row)| (name, row.into_value()))).await?;
        Ok(())
    }
}

struct Batch {
    table: Table,
    rows: Value,
    /// How far through the file's bytes it ends.
    position: u64,
}

fn parse(
    mut reader: Reader,
    damaged_blobs: &[SmolStr],
    batches: &mpsc::Sender<Batch>,
) -> Result<()> {
    let send_one = |table, rows, position| {
        let sent = batches.blocking_send(Batch { table, rows: values(rows), position });
        sent.ok().context("the store took no more rows")
    };
    let send = |table, rows: Vec<Row>, position| {
        let notified = NotifiedRow::of(rows.iter().filter_map(NotificationRow::in_row));
        if !notified.is_empty() {
            send_one(Table::Notified, notified.into_iter().map(Row::from).collect(), position)?;
        }
        send_one(table, rows, position)
    };
    let (mut table, mut batch, mut weight) = (Table::Commit, Vec::new(), 0);
    while let Some(row) = reader.next()? {
        let blob = match &row {
            Row::Board(_) | Row::Head(_) => continue,
            Row::Document(document) => document.blob.as_ref(),
            Row::Holder(holder) => Some(&holder.sha256),
            _ => None,
        };
        if blob.is_some_and(|blob| damaged_blobs.contains(blob)) {
            continue;
        }
        if row.key().0 != table || weight > BATCH_WEIGHT {
            send(table, std::mem::take(&mut batch), reader.position())?;
            (table, weight) = (row.key().0, 0);
        }
        weight += row.weight();
        batch.push(row);
    }
    send(table, batch, reader.position())
}

fn values(rows: Vec<Row>) -> Value {
    Value::Array(rows.into_iter().map(Row::into_value).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::testing;

    /// A restore that is killed while it clears the tables leaves some of them missing.
    #[tokio::test]
    async fn an_unfinished_restore_is_refused_and_can_be_run_again() {
        let folder = tempfile::tempdir().unwrap();
        let (settings, file) = (testing::settings(&folder), folder.path().join("backup"));
        let store = Store::open(&settings).await.unwrap();
        let (sender, mut chunks) = mpsc::channel(64);
        store.export(&sender).await.unwrap();
        let chunks = std::iter::from_fn(|| chunks.try_recv().ok()?.ok());
        std::fs::write(&file, chunks.collect::<Vec<_>>().concat()).unwrap();
        store.begin_restore("").await.unwrap();
        store.query("REMOVE TABLE board", []).await.unwrap();
        store.close().await.unwrap();

        let refusal = format!("{:#}", Store::open(&settings).await.err().unwrap());
        assert!(refusal.contains("did not finish; run `commons restore` again"), "{refusal}");

        restore(&settings, &file, |_, _| {}).await.unwrap();
        Store::open(&settings).await.unwrap().close().await.unwrap();
    }
}
