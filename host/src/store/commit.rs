//! Writing one commit in one synced transaction.

pub(super) mod faults;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use smol_str::SmolStr;
use surrealdb::types::{Object, SurrealValue, ToSql, Value};

use super::{
    CommitRow, Head, KeyRange, Record, Row, RowKey, Store, Table, Unwritable,
    embedded::padding::{WRITE_PADDING, needs_padding},
    is_conflict, named,
};
use crate::model::{AgentId, Millis};

const ADVANCE: &str = "UPDATE $id CONTENT $head WHERE number = $previous RETURN VALUE number";
const DELETE: &str = "DELETE $deleted RETURN NONE";
const UPSERT: &str = "UPSERT $written CONTENT $rows[<string> id] RETURN NONE";

/// Something that happened. It holds ids, never users' text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// `board.…`, or a plugin's name and a dot before its own kind.
    pub kind: SmolStr,
    /// Who acted, or whom the operator acted on.
    pub agent_id: Option<AgentId>,
    pub data: Box<RawValue>,
    /// How many event handlers in a row led to it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub hops: u8,
}

pub fn is_zero(hops: &u8) -> bool {
    *hops == 0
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
    /// The commit was not sent.
    #[error(transparent)]
    Unsent(Unwritable),
    /// The commit may or may not exist, and may yet appear after a crash.
    #[error(transparent)]
    Unknown(surrealdb::Error),
}

impl Store {
    pub async fn commit(&self, commit: &Commit) -> Result<(), CommitError> {
        self.require_writable().map_err(CommitError::Unsent)?;
        let write = async {
            match self.is_shared {
                true => self.commit_in_one_query(commit).await,
                false => self.commit_by_statement(commit).await,
            }
        };
        let outcome = self.faults.apply(write).await;
        self.health.note_write(&outcome);
        // A sync of a deleted file succeeds.
        if self.disk().is_some_and(|disk| !disk.is_in_place()) {
            let gone = surrealdb::Error::internal(Unwritable::FolderGone.to_string());
            return Err(CommitError::Unknown(gone));
        }
        outcome
    }

    /// A server is a round trip away, and the longer a transaction takes, the more races it loses.
    async fn commit_in_one_query(&self, commit: &Commit) -> Result<(), CommitError> {
        let query =
            format!("BEGIN; IF !({ADVANCE}) {{ THROW 'moved' }}; {DELETE}; {UPSERT}; COMMIT");
        let mut changes = Changes::default();
        commit.rows().for_each(|(key, row)| changes.add(key, row));
        let [id, head, previous] = commit.advance();
        let Changes { deleted, written, rows } = changes;
        let (deleted, written) = (deleted.into_value(), written.into_value());
        let variables = [
            id,
            head,
            previous,
            ("deleted", deleted),
            ("written", written),
            ("rows", rows.into_value()),
        ];
        self.query(&query, variables).await?;
        Ok(())
    }

    /// Each statement is sent alone, in a shape whose compilation SurrealDB caches. As one query
    /// they are compiled for every commit, at more than they cost to run in this process.
    async fn commit_by_statement(&self, commit: &Commit) -> Result<(), CommitError> {
        let connection = self.client.current();
        let mut session = connection.commit_session.lock().await;
        // On an early return, dropping the transaction rolls it back.
        let transaction = session.take().unwrap_or_else(|| connection.session()).begin().await?;
        let mut advanced = transaction.query(ADVANCE).bind(named(commit.advance())).await?;
        advanced.take::<Option<u64>>(0)?.ok_or(CommitError::Moved)?;

        let mut tables = BTreeMap::<Table, Changes>::new();
        commit.rows().for_each(|(key, row)| tables.entry(key.0).or_default().add(key, row));
        for Changes { deleted, written, rows } in tables.into_values() {
            if !deleted.is_empty() {
                transaction.query(DELETE).bind(("deleted", deleted)).await?.check()?;
            }
            if !written.is_empty() {
                let upsert = transaction.query(UPSERT);
                upsert.bind(("written", written)).bind(("rows", rows)).await?.check()?;
            }
        }
        if commit.changes.iter().filter_map(|change| change.row.as_ref()).any(needs_padding) {
            transaction.query(WRITE_PADDING).await?.check()?;
        }
        *session = Some(transaction.commit().await?);
        Ok(())
    }

    /// Deletes the log's entries in the range. Nothing in the view depends on them.
    pub async fn prune_log(&self, range: KeyRange) -> anyhow::Result<()> {
        match self.query(DELETE, [("deleted", range.into_value(CommitRow::TABLE))]).await {
            // A conflict means that another host is deleting the same entries.
            Err(error) if !is_conflict(&error) => Err(error.into()),
            _ => Ok(()),
        }
    }
}

#[derive(Default)]
struct Changes {
    deleted: Vec<Value>,
    written: Vec<Value>,
    /// By the text of each id.
    rows: Object,
}

impl Changes {
    fn add(&mut self, key: RowKey, row: Option<Row>) {
        let id = key.into_value();
        let Some(row) = row else { return self.deleted.push(id) };
        self.rows.insert(id.to_sql(), row.into_fields());
        self.written.push(id);
    }
}

impl From<surrealdb::Error> for CommitError {
    fn from(error: surrealdb::Error) -> Self {
        if is_conflict(&error) || error.is_thrown() { Self::Moved } else { Self::Unknown(error) }
    }
}

impl Commit {
    /// The variables of [`ADVANCE`].
    fn advance(&self) -> [(&'static str, Value); 3] {
        [
            ("id", self.head.row_key().into_value()),
            ("head", Row::from(self.head.clone()).into_fields()),
            ("previous", (self.head.number - 1).into_value()),
        ]
    }

    /// The changes, and the commit's own entry in the log.
    fn rows(&self) -> impl Iterator<Item = (RowKey, Option<Row>)> {
        let log = Row::from(self.log_row());
        let changes = self.changes.iter().map(|change| (change.key.clone(), change.row.clone()));
        changes.chain([(log.key(), Some(log))])
    }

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

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

    use super::*;
    use crate::store::{BlobRow, TicketRow, testing};

    fn commit(number: u64, rows: impl IntoIterator<Item = Row>) -> Commit {
        let changes = rows.into_iter().map(|row| Change { key: row.key(), row: Some(row) });
        let head = Head { number, ..Head::default() };
        Commit { head, nonce: 0, at: Millis(0), changes: changes.collect(), events: Vec::new() }
    }

    /// Runs the check on a new store for each of the two ways to commit.
    async fn both_ways(check: impl AsyncFn(Store)) {
        for way in [Store::clone, Store::share] {
            let folder = tempfile::tempdir().unwrap();
            check(way(&Store::open(&testing::settings(&folder)).await.unwrap())).await;
        }
    }

    /// The client and the engine must spell every id alike, or its row would not be found.
    #[tokio::test]
    async fn rows_are_stored_under_keys_of_any_characters() {
        both_ways(async |store| {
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

            let tickets =
                store.get_all::<TicketRow>(keys.iter().map(|key| ["test", key].into())).await;
            assert!(tickets.unwrap().iter().map(|ticket| &ticket.value).eq(&keys));
            // Left undecoded, since these keys are no hashes.
            let blobs = store.range(Table::Blob, KeyRange::ALL, 1000).await.unwrap();
            let found = blobs.iter().map(|blob| Table::Blob.key_of(blob).unwrap());
            assert!(found.eq(keys.iter().map(|key| key.as_str().into())));
        })
        .await;
    }

    #[tokio::test]
    async fn a_commit_that_does_not_follow_the_head_writes_nothing() {
        both_ways(async |store| {
            let blob = |name: &str| [BlobRow { sha256: name.into(), bytes: "x".into() }.into()];
            store.commit(&commit(1, blob("first"))).await.unwrap();

            for number in [1, 3] {
                let outcome = store.commit(&commit(number, blob("late"))).await;
                assert!(matches!(outcome, Err(CommitError::Moved)));
            }

            assert!(store.get::<BlobRow>("late").await.unwrap().is_none());
            store.commit(&commit(2, blob("next"))).await.unwrap();
        })
        .await;
    }
}
