//! Reading rows by key and by range.

use anyhow::{Context, Result};
use foldhash::HashMap;
use surrealdb::types::{SurrealValue, Value};

use super::{
    Change, Head, Key, KeyRange, Record, RowKey, Store, Table, damage::undecodable, table::decode,
};

impl Store {
    pub async fn get<R: Record>(&self, key: impl Into<Key>) -> Result<Option<R>> {
        Ok(decode_all(self.select(R::at(key).into_value()).await?).await?.pop())
    }

    pub async fn head(&self) -> Result<Head> {
        self.get(Key::only()).await?.context("the store has no head record")
    }

    /// The rows that exist, in the order of their keys.
    pub async fn get_all<R: Record>(&self, keys: impl IntoIterator<Item = Key>) -> Result<Vec<R>> {
        let ids = keys.into_iter().map(|key| R::at(key).into_value()).collect();
        decode_all(self.select(Value::Array(ids)).await?).await
    }

    /// What now stands under each key, in any tables.
    pub async fn current(&self, keys: &[RowKey]) -> Result<Vec<Change>> {
        let mut changes = Vec::with_capacity(keys.len());
        for keys in keys.chunks(Table::Document.page_size()) {
            let ids = keys.iter().cloned().map(RowKey::into_value).collect();
            let mut found = HashMap::default();
            for value in self.select(Value::Array(ids)).await? {
                let row = Table::of(&value)?.decode(value)?;
                found.insert(row.key(), row);
            }
            changes
                .extend(keys.iter().map(|key| Change { row: found.remove(key), key: key.clone() }));
        }
        Ok(changes)
    }

    pub async fn first<R: Record>(&self, range: KeyRange, limit: usize) -> Result<Vec<R>> {
        decode_all(self.range(R::TABLE, range, limit).await?).await
    }

    /// The last rows between two keys, last first. Ordering a range of ids would read all of it.
    pub async fn last<R: Record>(&self, after: Key, before: Key, limit: usize) -> Result<Vec<R>> {
        let select = format!(
            "SELECT * FROM {} WHERE id > $after AND id < $before ORDER BY id DESC LIMIT $limit",
            R::TABLE.name()
        );
        let (after, before) = (R::at(after).into_value(), R::at(before).into_value());
        let variables = [("after", after), ("before", before), ("limit", limit.into_value())];
        decode_all(self.query(&select, variables).await?.take(0)?).await
    }

    /// Walks a range in key order, a bounded page at a time. Only a snapshot's pages agree.
    pub fn pages<R: Record>(&self, range: KeyRange) -> Pages<R> {
        Pages { store: self.clone(), rest: Some(range), record: std::marker::PhantomData }
    }

    async fn select(&self, ids: Value) -> Result<Vec<Value>> {
        Ok(self.query("SELECT * FROM $ids", [("ids", ids)]).await?.take(0)?)
    }

    pub(super) async fn range(
        &self,
        table: Table,
        range: KeyRange,
        limit: usize,
    ) -> Result<Vec<Value>> {
        let variables = [("range", range.into_value(table)), ("limit", limit.into_value())];
        Ok(self.query("SELECT * FROM $range LIMIT $limit", variables).await?.take(0)?)
    }
}

/// A blob is hashed as it is decoded, which is too slow for a thread that serves requests.
async fn decode_all<R: Record>(rows: Vec<Value>) -> Result<Vec<R>> {
    let decode_rows = || rows.into_iter().map(decode).collect::<Result<Vec<R>>>();
    let rows = match R::TABLE {
        Table::Blob => tokio::task::spawn_blocking(decode_rows).await?,
        _ => decode_rows(),
    };
    rows.map_err(undecodable)
}

impl Table {
    /// How many rows to read at once: enough to be quick, few enough that the largest fit in memory.
    pub fn page_size(self) -> usize {
        match self {
            Self::Blob => 1,
            Self::ReceiptGroup => 100,
            Self::Document | Self::Notified | Self::Receipt | Self::Commit => 250,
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
