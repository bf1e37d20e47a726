//! Reading rows by key and by range.

use anyhow::Result;
use surrealdb::{
    engine::any::Any,
    method::Query,
    types::{SurrealValue, Value},
};

use super::{Key, KeyRange, Record, Row, RowKey, Store, Table, table::decode};

pub(super) const ASCENDING: &str = "SELECT * FROM $range LIMIT $limit";
const DESCENDING: &str = "SELECT * FROM $range ORDER BY id DESC LIMIT $limit";

impl Store {
    pub async fn get<R: Record>(&self, key: impl Into<Key>) -> Result<Option<R>> {
        self.select(R::at(key).into_value()).await?.pop().map(decode).transpose()
    }

    /// The rows that exist, in the order of their keys.
    pub async fn get_all<R: Record>(&self, keys: impl IntoIterator<Item = Key>) -> Result<Vec<R>> {
        let ids = keys.into_iter().map(|key| R::at(key).into_value()).collect();
        self.select(Value::Array(ids)).await?.into_iter().map(decode).collect()
    }

    pub async fn get_row(&self, key: RowKey) -> Result<Option<Row>> {
        let table = key.0;
        self.select(key.into_value()).await?.pop().map(|value| table.decode(value)).transpose()
    }

    pub async fn first<R: Record>(&self, range: KeyRange, limit: usize) -> Result<Vec<R>> {
        let values = select_range(self.database.query(ASCENDING), R::TABLE, range, limit).await?;
        values.into_iter().map(decode).collect()
    }

    /// The rows at the end of the range, last first.
    pub async fn last<R: Record>(&self, range: KeyRange, limit: usize) -> Result<Vec<R>> {
        let values = select_range(self.database.query(DESCENDING), R::TABLE, range, limit).await?;
        values.into_iter().map(decode).collect()
    }

    /// Walks a range in key order, a bounded page at a time. Pages are not one snapshot.
    pub fn pages<R: Record>(&self, range: KeyRange) -> Pages<R> {
        Pages { store: self.clone(), rest: Some(range), record: std::marker::PhantomData }
    }

    async fn select(&self, ids: Value) -> Result<Vec<Value>> {
        Ok(self.database.query("SELECT * FROM $ids").bind(("ids", ids)).await?.take(0)?)
    }
}

pub(super) async fn select_range(
    query: Query<'_, Any>,
    table: Table,
    range: KeyRange,
    limit: usize,
) -> Result<Vec<Value>> {
    let query = query.bind(("range", range.into_value(table))).bind(("limit", limit.into_value()));
    Ok(query.await?.take(0)?)
}

impl Table {
    /// How many rows to read at once: enough to be quick, few enough that the largest fit in memory.
    pub(super) fn page_size(self) -> usize {
        match self {
            Self::Blob => 1,
            Self::Document | Self::Receipt | Self::Commit => 250,
            _ => 4000,
        }
    }
}

pub struct Pages<R> {
    store: Store,
    rest: Option<KeyRange>,
    record: std::marker::PhantomData<fn() -> R>,
}

impl<R: Record> Pages<R> {
    pub async fn next(&mut self) -> Result<Option<Vec<R>>> {
        let Some(range) = self.rest.take() else { return Ok(None) };
        let size = R::TABLE.page_size();
        let rows: Vec<R> = self.store.first(range.clone(), size).await?;
        self.rest = rows.get(size - 1).map(|last| range.after(last.key()));
        Ok(Some(rows))
    }
}
