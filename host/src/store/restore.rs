//! Loading a backup into a store that has no data.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use surrealdb::types::Value;
use tokio::sync::mpsc;

use super::{
    AgentRow, AuditRow, BoardRow, Contents, KeyRange, Row, Store, Table, backup::Reader,
    check_backup,
};
use crate::settings::StorageSettings;

/// Bytes in one transaction, well inside the smallest sensible write buffer.
const BATCH_WEIGHT: usize = 512 << 10;

/// `progress` hears how far each of the two passes, "checking" and "loading", is through the
/// file's bytes.
pub async fn restore(
    settings: &StorageSettings,
    file: &Path,
    mut progress: impl FnMut(&'static str, u64),
) -> Result<Contents> {
    let refused = || format!("cannot restore {}", file.display());
    let contents = check_backup(file, &mut progress).with_context(refused)?;
    let reader = Reader::open(file).with_context(refused)?;
    let store = Store::connect(settings).await?;
    let outcome = async {
        store.begin_restore(&settings.place()).await?;
        store.load(reader, progress).await
    };
    let outcome = outcome.await;
    store.close().await?;
    outcome.with_context(refused).map(|()| contents)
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
            ensure!(is_empty, "{place} already holds a board; restore into an empty one");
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
        mut progress: impl FnMut(&'static str, u64),
    ) -> Result<()> {
        let (batches, mut parsed) = mpsc::channel(1);
        let parser = tokio::task::spawn_blocking(move || parse(reader, &batches));
        while let Some(Batch { table, rows, position }) = parsed.recv().await {
            let insert = format!("INSERT INTO {} $rows RETURN NONE", table.name());
            self.query(&insert, [("rows", rows)]).await?;
            progress("loading", position);
        }
        let head = parser.await??;
        let finish = "BEGIN; INSERT INTO head $rows RETURN NONE; REMOVE PARAM $restoring; COMMIT";
        self.query(finish, [("rows", head)]).await?;
        Ok(())
    }
}

struct Batch {
    table: Table,
    rows: Value,
    /// How far through the file's bytes it ends.
    position: u64,
}

/// Returns the head, which goes in last. Without it, a host that was left running cannot commit.
fn parse(mut reader: Reader, batches: &mpsc::Sender<Batch>) -> Result<Value> {
    let send = |table, rows, position| {
        let sent = batches.blocking_send(Batch { table, rows: values(rows), position });
        sent.ok().context("the store took no more rows")
    };
    let (mut table, mut batch, mut weight) = (Table::Board, Vec::new(), 0);
    let mut head = Vec::new();
    while let Some(mut row) = reader.next()? {
        match &mut row {
            Row::Board(board) => board.epoch = BoardRow::new_epoch(),
            Row::Head(_) => {
                head.push(row);
                continue;
            }
            _ => {}
        }
        if row.key().0 != table || weight > BATCH_WEIGHT {
            send(table, std::mem::take(&mut batch), reader.position())?;
            (table, weight) = (row.key().0, 0);
        }
        weight += row.weight();
        batch.push(row);
    }
    send(table, batch, reader.position())?;
    Ok(values(head))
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
