//! The list of tables, which ties each row type to its name and key.

mod compression;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use surrealdb::types::{SerdeWrapper, SurrealValue, ToSql, Value};

use super::{Key, RowKey, rows::*};

/// A type whose values are the rows of one table.
pub trait Record: Into<Row> + Clone + DeserializeOwned + Send + 'static {
    const TABLE: Table;

    fn key(&self) -> Key;

    fn in_row(row: &Row) -> Option<&Self>;

    fn at(key: impl Into<Key>) -> RowKey {
        RowKey(Self::TABLE, key.into())
    }

    fn row_key(&self) -> RowKey {
        Self::at(self.key())
    }
}

macro_rules! tables {
    ($($variant:ident($type:ty) = $name:literal, |$row:pat_param| $key:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Table { $(#[serde(rename = $name)] $variant,)* }

        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum Row { $(#[serde(rename = $name)] $variant($type),)* }

        impl Table {
            pub const ALL: &[Table] = &[$(Table::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub(super) fn decode(self, value: Value) -> Result<Row> {
                match self { $(Self::$variant => decode(value).map(Row::$variant),)* }
            }
        }

        impl Row {
            pub fn key(&self) -> RowKey {
                match self { $(Self::$variant(row) => row.row_key(),)* }
            }

            pub(super) fn into_fields(self) -> Value {
                if let Some(compressed) = compression::compress(&self) {
                    return compressed;
                }
                match self { $(Self::$variant(row) => SerdeWrapper(row).into_value(),)* }
            }
        }

        $(impl From<$type> for Row {
            fn from(row: $type) -> Self {
                Self::$variant(row)
            }
        }

        impl Record for $type {
            const TABLE: Table = Table::$variant;

            fn key(&self) -> Key {
                let $row = self;
                $key.into()
            }

            fn in_row(row: &Row) -> Option<&Self> {
                if let Row::$variant(row) = row { Some(row) } else { None }
            }
        })*
    };
}

tables! {
    Board(BoardRow) = "board", |_| Key::only();
    Head(Head) = "head", |_| Key::only();
    Commit(CommitRow) = "commits", |row| row.number;
    Agent(AgentRow) = "agent", |row| &row.agent_id;
    Post(PostRow) = "post", |row| row.number;
    Link(LinkRow) = "link", |row| (row.kind.as_str(), row.number);
    Mail(MailRow) = "mail", |row| (&row.recipient_id, row.number);
    Sent(SentRow) = "sent", |row| (&row.agent_id, row.number);
    Notification(NotificationRow) = "notification", |row| (&row.recipient_id, row.number);
    Notified(NotifiedRow) = "notified", |row| row.path();
    Held(HeldRow) = "held", |row| row.post.number;
    Audit(AuditRow) = "audit", |row| row.number;
    Ticket(TicketRow) = "ticket", |row| [row.purpose.as_str(), &row.value];
    Budget(BudgetRow) = "budget", |row| [row.budget.as_str(), &row.subject];
    Receipt(ReceiptRow) = "receipt", |row| [row.agent_id.as_str(), &row.key];
    ReceiptGroup(ReceiptGroupRow) = "receipt_group", |row| row.number;
    Document(DocumentRow) = "document", |row| [row.plugin.as_str(), &row.collection, &row.key];
    Blob(BlobRow) = "blob", |row| row.sha256.as_str();
    Holder(HolderRow) = "holder", |row| [row.sha256.as_str(), &row.plugin, &row.collection, &row.key];
}

impl Table {
    /// The tables that a backup or a copy of the store holds. The other is made again from them.
    pub fn copied() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|table| *table != Self::Notified)
    }

    /// A ticket's key may be an invitation, and a receipt's is its agent's own text.
    pub(super) fn has_loggable_keys(self) -> bool {
        !matches!(self, Self::Ticket | Self::Receipt)
    }

    /// The key of one of this table's rows. A blob is not hashed to learn it.
    pub(super) fn key_of(self, row: &Value) -> Result<Key> {
        match (self, row.get("sha256")) {
            (Self::Blob, Value::String(sha256)) => Ok(sha256.as_str().into()),
            _ => Ok(self.decode(row.clone())?.key().1),
        }
    }

    /// The table that a row was read from.
    pub(super) fn of(row: &Value) -> Result<Self> {
        let Value::RecordId(id) = row.get("id") else { bail!("a row has no id") };
        let table = Self::ALL.iter().find(|table| table.name() == id.table.as_str());
        table.copied().with_context(|| format!("the row {id:?} is of an unknown table"))
    }
}

impl Row {
    pub(super) fn into_value(self) -> Value {
        let id = self.key().into_value();
        let mut value = self.into_fields();
        if let Value::Object(fields) = &mut value {
            fields.insert("id", id);
        }
        value
    }

    /// Roughly the bytes that the row adds to a transaction.
    pub fn weight(&self) -> usize {
        const OVERHEAD: usize = 200;

        OVERHEAD
            + match self {
                Self::Post(row) => row.body.len(),
                Self::Mail(row) => row.body.len(),
                Self::Commit(row) => row.touched.len() + row.events.len(),
                Self::ReceiptGroup(row) => row.receipts.iter().map(|it| it.answer.len()).sum(),
                Self::Document(row) => row.json.len(),
                Self::Blob(row) => row.bytes.len(),
                _ => 0,
            }
    }
}

pub(super) fn decode<R: Record>(mut value: Value) -> Result<R> {
    if matches!(R::TABLE, Table::ReceiptGroup | Table::Commit)
        && let Some(row) = compression::decompress(&value)
    {
        return row.with_context(|| format!("a row of {} is unreadable", R::TABLE.name()));
    }
    // Taken in place, since removing it would rebalance every row's map.
    let id = match &mut value {
        Value::Object(fields) => fields.get_mut("id").map(std::mem::take),
        _ => None,
    };
    R::deserialize(value).with_context(|| match id.filter(|_| R::TABLE.has_loggable_keys()) {
        Some(id) => format!("the row {} is unreadable", id.to_sql()),
        None => format!("a row of {} is unreadable", R::TABLE.name()),
    })
}
