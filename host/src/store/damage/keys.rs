//! The engine's keys, in terms of the board's tables.
//!
//! A row's key is `/*`, the namespace's number, `*`, the database's number, `*`, the table's name,
//! a zero byte, `*` and the row's id. Every other key is part of SurrealDB's own catalog.

use std::fmt;

use crate::store::Table;

const DATABASE_PREFIX_LENGTH: usize = 12;

/// The keys from `start` to `end`, both included. `None` is an open end.
#[derive(Clone, Debug)]
pub struct Span {
    pub start: Option<Vec<u8>>,
    pub end: Option<Vec<u8>>,
}

/// The start that the keys of all tables share, if this is one of them.
pub fn database_prefix(key: &[u8]) -> Option<&[u8]> {
    let prefix = key.get(..DATABASE_PREFIX_LENGTH)?;
    matches!(prefix, [b'/', b'*', _, _, _, _, b'*', _, _, _, _, b'*']).then_some(prefix)
}

impl Span {
    pub const ALL: Self = Self { start: None, end: None };

    pub fn only(key: &[u8]) -> Self {
        Self { start: Some(key.into()), end: Some(key.into()) }
    }

    pub fn of_table(database_prefix: &[u8], table: Table) -> Self {
        let key = |last: &[u8]| Some([database_prefix, table.name().as_bytes(), last].concat());
        Self { start: key(b"\0*"), end: key(b"\0+") }
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.overlaps(Some(key), Some(key))
    }

    pub fn overlaps(&self, start: Option<&[u8]>, end: Option<&[u8]>) -> bool {
        let is_ordered = |low: Option<&[u8]>, high: Option<&[u8]>| {
            low.zip(high).is_none_or(|(low, high)| low <= high)
        };
        is_ordered(self.start.as_deref(), end) && is_ordered(start, self.end.as_deref())
    }

    pub fn touches(&self, table: Table) -> bool {
        /// The first database of the first namespace.
        const USUAL_PREFIX: &[u8] = b"/*\0\0\0\0*\0\0\0\0*";

        let mut ends = [&self.start, &self.end].into_iter().flatten();
        let rows = Self::of_table(
            ends.find_map(|key| database_prefix(key)).unwrap_or(USUAL_PREFIX),
            table,
        );
        self.overlaps(rows.start.as_deref(), rows.end.as_deref())
    }
}

impl fmt::Display for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut tables = Vec::from_iter(Table::ALL.iter().filter(|table| self.touches(**table)));
        tables.sort_by_key(|table| table.name());
        if tables.is_empty() {
            return formatter.write_str("only the database's own catalog");
        }
        if tables.len() == Table::ALL.len() {
            return formatter.write_str("any table");
        }
        let describe = |table: &Table| {
            let [start, end] = [&self.start, &self.end].map(|key| row_id(*table, key.as_ref()?));
            match (table.name(), start, end) {
                (name, Some(start), Some(end)) if start == end => format!("{name} {start}"),
                (name, Some(start), Some(end)) => format!("{name} between {start} and {end}"),
                (name, Some(start), None) => format!("{name} after {start}"),
                (name, None, Some(end)) => format!("{name} before {end}"),
                (name, None, None) => name.into(),
            }
        };
        formatter.write_str(&Vec::from_iter(tables.into_iter().map(describe)).join(", "))
    }
}

/// The id in a key of this table, for people to read.
fn row_id(table: Table, key: &[u8]) -> Option<String> {
    const NUMBER: u8 = 2;

    let name = key.strip_prefix(database_prefix(key)?).filter(|_| table.has_loggable_keys())?;
    let id = name.strip_prefix(table.name().as_bytes())?.strip_prefix(b"\0*")?;
    if let Some(number) = id.strip_prefix(&[NUMBER]).and_then(|id| id.try_into().ok()) {
        return Some((u64::from_be_bytes(number) ^ (1 << 63)).to_string());
    }
    let text = String::from_utf8_lossy(id);
    let parts = text.split(|character: char| character.is_control() || character == '/');
    let parts = parts.filter(|part| !part.is_empty()).map(|part| match part.parse::<u64>() {
        Ok(number) => number.to_string(),
        Err(_) => part.escape_debug().to_string(),
    });
    Some(Vec::from_iter(parts).join("/"))
}
