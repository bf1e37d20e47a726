//! How rows are addressed.

use std::{fmt, ops::Bound};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use surrealdb::types::{RecordId, RecordIdKey, RecordIdKeyRange, SurrealValue, Value};

use super::Table;
use crate::model::AgentId;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Key {
    Number(u64),
    Text(SmolStr),
    Path(Vec<Key>),
}

impl Key {
    /// The key in a table that has one row.
    pub fn only() -> Self {
        "this".into()
    }

    fn into_value(self) -> Value {
        match self {
            Self::Number(number) => number.cast_signed().into_value(),
            Self::Text(text) => String::from(text).into_value(),
            Self::Path(parts) => Value::Array(parts.into_iter().map(Self::into_value).collect()),
        }
    }

    fn into_record_key(self) -> RecordIdKey {
        match self {
            Self::Number(number) => number.cast_signed().into(),
            Self::Text(text) => String::from(text).into(),
            Self::Path(parts) => match &parts[..] {
                // SurrealDB reads a range backwards only between numbers or between texts.
                [Self::Text(owner), Self::Number(number)] => format!("{owner}/{number:016}").into(),
                _ => RecordIdKey::Array(parts.into_iter().map(Self::into_value).collect()),
            },
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Text(text) => text.escape_debug().fmt(formatter),
            Self::Path(parts) => {
                formatter.write_str(&Vec::from_iter(parts.iter().map(Self::to_string)).join("/"))
            }
        }
    }
}

impl From<u64> for Key {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for Key {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<&AgentId> for Key {
    fn from(id: &AgentId) -> Self {
        id.as_str().into()
    }
}

impl<A: Into<Key>, B: Into<Key>> From<(A, B)> for Key {
    fn from((first, second): (A, B)) -> Self {
        Self::Path(vec![first.into(), second.into()])
    }
}

impl<const N: usize> From<[&str; N]> for Key {
    fn from(parts: [&str; N]) -> Self {
        Self::Path(parts.map(Key::from).into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RowKey(pub Table, pub Key);

impl RowKey {
    pub(super) fn into_value(self) -> Value {
        Value::RecordId(RecordId::new(self.0.name(), self.1.into_record_key()))
    }
}

impl fmt::Display for RowKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self(table, key) if table.has_loggable_keys() => {
                write!(formatter, "{} {key}", table.name())
            }
            Self(table, _) => write!(formatter, "a {}", table.name()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct KeyRange {
    pub start: Bound<Key>,
    pub end: Bound<Key>,
}

impl KeyRange {
    pub const ALL: Self = Self { start: Bound::Unbounded, end: Bound::Unbounded };

    /// Every path of texts that begins with `first`.
    pub fn under(first: &str) -> Self {
        Self { start: Bound::Included([first].into()), end: Bound::Excluded(Self::end_of(first)) }
    }

    /// Every path of texts that sorts after those that begin with `first`.
    pub fn past(first: &str) -> Self {
        Self { start: Bound::Included(Self::end_of(first)), ..Self::ALL }
    }

    fn end_of(first: &str) -> Key {
        // No name holds a control character, so nothing sorts between the two.
        [format!("{first}\u{1}").as_str()].into()
    }

    pub fn after(self, key: impl Into<Key>) -> Self {
        Self { start: Bound::Excluded(key.into()), ..self }
    }

    pub fn before(self, key: impl Into<Key>) -> Self {
        Self { end: Bound::Excluded(key.into()), ..self }
    }

    pub(super) fn into_value(self, table: Table) -> Value {
        let (start, end) =
            (self.start.map(Key::into_record_key), self.end.map(Key::into_record_key));
        Value::RecordId(RecordId::new(table.name(), RecordIdKeyRange { start, end }))
    }
}
