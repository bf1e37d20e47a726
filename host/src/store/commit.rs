//! Writing one commit in one synced transaction.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use smol_str::SmolStr;
use surrealdb::{
    IndexedResults,
    types::{QueryError, SurrealValue, Value},
};

use super::{CommitRow, Head, KeyRange, Record, Row, RowKey, Store, Table};
use crate::model::{AgentId, Millis};

const MOVED: &str = "the head has moved";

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
    /// False when the key is known to be free, which spares the store a delete.
    pub may_exist: bool,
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
    #[error("{MOVED}")]
    Moved,
    /// The commit may or may not exist, and may yet appear after a crash.
    #[error(transparent)]
    Unknown(surrealdb::Error),
}

impl Store {
    pub async fn commit(&self, commit: &Commit) -> Result<(), CommitError> {
        let stale = commit.changes.iter().filter(|change| change.may_exist);
        let stale: Vec<Value> = stale.map(|change| change.key.clone().into_value()).collect();
        let rows = commit.changes.iter().filter_map(|change| change.row.clone());
        let rows = rows.chain([commit.log_row().into()]).map(Row::into_value);

        let delete = if stale.is_empty() { "" } else { "DELETE $stale RETURN NONE;" };
        let query = format!(
            "BEGIN;
             UPDATE head:this CONTENT IF number = $previous {{ $head }} ELSE {{ THROW '{MOVED}' }} RETURN NONE;
             {delete}
             INSERT $rows RETURN NONE;
             COMMIT;"
        );
        let query = self
            .database
            .query(query)
            .bind(("previous", (commit.head.number - 1).into_value()))
            .bind(("head", Row::from(commit.head.clone()).into_value()))
            .bind(("stale", stale))
            .bind(("rows", Value::Array(rows.collect())));
        match query.await.map_or_else(Some, first_cause) {
            None => Ok(()),
            Some(error) if is_lost_race(&error) => Err(CommitError::Moved),
            Some(error) => Err(CommitError::Unknown(error)),
        }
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

fn is_lost_race(error: &surrealdb::Error) -> bool {
    matches!(error.query_details(), Some(QueryError::TransactionConflict))
        || (error.is_thrown() && error.message().contains(MOVED))
}
