//! Writing one commit in one synced transaction.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use smol_str::SmolStr;
use surrealdb::{
    IndexedResults,
    types::{Object, QueryError, ToSql, Value},
};

use super::{CommitRow, Head, KeyRange, Record, Row, RowKey, Store, Table};
use crate::model::{AgentId, Millis};

/// Something that happened. It holds ids, never users' text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// `board.…`, or a plugin's name and a dot before its own kind.
    pub kind: SmolStr,
    /// Who acted, or whom the operator acted on.
    pub agent_id: Option<AgentId>,
    pub data: Box<RawValue>,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub key: RowKey,
    /// `None` deletes.
    pub row: Option<Row>,
}

#[derive(Debug)]
pub struct Commit {
    /// The head after this commit.
    pub head: Head,
    pub nonce: u32,
    pub at: Millis,
    /// At most one for each key.
    pub changes: Vec<Change>,
    pub events: Vec<Event>,
}

#[derive(Debug, thiserror::Error)]
pub enum CommitError {
    /// Another commit took this number. Nothing was written.
    #[error("the head has moved")]
    Moved,
    /// The commit may or may not exist, and may yet appear after a crash.
    #[error(transparent)]
    Unknown(surrealdb::Error),
}

impl Store {
    /// Each statement is sent alone, in a shape whose compilation SurrealDB caches. As one
    /// `BEGIN … COMMIT` query they would be compiled for every commit, at more than they cost to run.
    pub async fn commit(&self, commit: &Commit) -> Result<(), CommitError> {
        let session = self.idle_session.lock().take().unwrap_or_else(|| (*self.database).clone());
        // On an early return, dropping the transaction rolls it back.
        let transaction = session.begin().await?;

        let mut advanced = transaction
            .query("UPDATE $id CONTENT $head WHERE number = $previous RETURN VALUE number")
            .bind(("id", commit.head.row_key().into_value()))
            .bind(("head", Row::from(commit.head.clone()).into_fields()))
            .bind(("previous", commit.head.number - 1))
            .await?;
        advanced.take::<Option<u64>>(0)?.ok_or(CommitError::Moved)?;

        let log = Row::from(commit.log_row());
        let mut tables = BTreeMap::<Table, TableChanges>::new();
        let changes = commit.changes.iter().map(|change| (change.key.clone(), change.row.clone()));
        for (key, row) in changes.chain([(log.key(), Some(log))]) {
            tables.entry(key.0).or_default().add(key, row);
        }
        for TableChanges { deleted, written, rows } in tables.into_values() {
            if !deleted.is_empty() {
                transaction
                    .query("DELETE $ids RETURN NONE")
                    .bind(("ids", deleted))
                    .await?
                    .check()?;
            }
            if !written.is_empty() {
                let upsert =
                    transaction.query("UPSERT $ids CONTENT $rows[<string> id] RETURN NONE");
                upsert.bind(("ids", written)).bind(("rows", rows)).await?.check()?;
            }
        }

        let session = transaction.commit().await?;
        *self.idle_session.lock() = Some(session);
        Ok(())
    }

    /// Deletes the log's entries in the range. Nothing in the view depends on them.
    pub async fn prune_log(&self, range: KeyRange) -> anyhow::Result<()> {
        let query = self.database.query("DELETE $range RETURN NONE");
        query.bind(("range", range.into_value(CommitRow::TABLE))).await?.check()?;
        Ok(())
    }

    pub(super) async fn insert(&self, table: Table, rows: Vec<Row>) -> anyhow::Result<()> {
        let rows = Value::Array(rows.into_iter().map(Row::into_value).collect());
        let query = format!("INSERT INTO {} $rows RETURN NONE", table.name());
        self.database.query(query).bind(("rows", rows)).await?.check()?;
        Ok(())
    }
}

#[derive(Default)]
struct TableChanges {
    deleted: Vec<Value>,
    written: Vec<Value>,
    /// By the text of each id.
    rows: Object,
}

impl TableChanges {
    fn add(&mut self, key: RowKey, row: Option<Row>) {
        let id = key.into_value();
        let Some(row) = row else { return self.deleted.push(id) };
        self.rows.insert(id.to_sql(), row.into_fields());
        self.written.push(id);
    }
}

impl From<surrealdb::Error> for CommitError {
    fn from(error: surrealdb::Error) -> Self {
        match error.query_details() {
            Some(QueryError::TransactionConflict) => Self::Moved,
            _ => Self::Unknown(error),
        }
    }
}

impl Commit {
    fn log_row(&self) -> CommitRow {
        let touched: Vec<&RowKey> = self.changes.iter().map(|change| &change.key).collect();
        CommitRow {
            number: self.head.number,
            nonce: self.nonce,
            at: self.at,
            touched: serde_json::to_string(&touched).expect("keys serialize"),
            events: serde_json::to_string(&self.events).expect("events serialize"),
        }
    }
}

/// When a transaction fails, its other statements all report that they were not executed.
pub(super) fn first_cause(mut results: IndexedResults) -> Option<surrealdb::Error> {
    let is_bystander = |error: &surrealdb::Error| {
        matches!(error.query_details(), Some(QueryError::NotExecuted | QueryError::Cancelled))
    };
    let errors = results.take_errors().into_iter();
    errors.min_by_key(|(index, error)| (is_bystander(error), *index)).map(|(_, error)| error)
}

#[cfg(test)]
mod tests {
    use figment::{Figment, providers::Serialized};
    use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

    use super::*;
    use crate::{
        settings::Sources,
        store::{BlobRow, TicketRow},
    };

    fn commit(number: u64, rows: impl IntoIterator<Item = Row>) -> Commit {
        let changes = rows.into_iter().map(|row| Change { key: row.key(), row: Some(row) });
        let head = Head { number, ..Head::default() };
        Commit { head, nonce: 0, at: Millis(0), changes: changes.collect(), events: Vec::new() }
    }

    async fn open(folder: &tempfile::TempDir) -> Store {
        let settings: Figment = Sources::default().merge().unwrap();
        let settings = settings.merge(Serialized::default("storage.dir", folder.path()));
        Store::open(&settings.extract_inner("storage").unwrap()).await.unwrap()
    }

    /// The client and the engine must spell every id alike, or its row would not be found.
    #[tokio::test]
    async fn rows_are_stored_under_keys_of_any_characters() {
        let folder = tempfile::tempdir().unwrap();
        let store = open(&folder).await;
        let alphabet: Vec<char> =
            (' '..='~').chain("0123e_'\"`\\⟨⟩é\u{301}失😀\u{2028}\u{A0}".chars()).collect();
        let mut random = StdRng::seed_from_u64(2);
        let mut keys =
            std::collections::BTreeSet::from(["NONE", "123", "1e5", "0a"].map(String::from));
        while keys.len() < 600 {
            let length = random.random_range(1..6);
            keys.insert((0..length).filter_map(|_| alphabet.choose(&mut random)).collect());
        }
        let rows = keys.iter().flat_map(|key| {
            let ticket =
                TicketRow { purpose: "test".into(), value: key.clone(), expires_at: Millis(0) };
            [ticket.into(), BlobRow { sha256: key.into(), bytes: key.clone().into() }.into()]
        });

        store.commit(&commit(1, rows)).await.unwrap();

        let tickets = store.get_all::<TicketRow>(keys.iter().map(|key| ["test", key].into())).await;
        assert!(tickets.unwrap().iter().map(|ticket| &ticket.value).eq(&keys));
        let blobs = store.get_all::<BlobRow>(keys.iter().map(|key| key.as_str().into())).await;
        assert!(blobs.unwrap().iter().map(|blob| &blob.bytes).eq(&keys));
    }

    #[tokio::test]
    async fn a_commit_that_does_not_follow_the_head_writes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let store = open(&folder).await;
        let blob = |name: &str| [BlobRow { sha256: name.into(), bytes: "x".into() }.into()];
        store.commit(&commit(1, blob("first"))).await.unwrap();

        for number in [1, 3] {
            let outcome = store.commit(&commit(number, blob("late"))).await;
            assert!(matches!(outcome, Err(CommitError::Moved)));
        }

        assert!(store.get::<BlobRow>("late").await.unwrap().is_none());
        store.commit(&commit(2, blob("next"))).await.unwrap();
    }
}
