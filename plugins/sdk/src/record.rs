//! Documents that can be removed one at a time, and the events that say so.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Event, Result};

type Names = &'static [&'static str];

/// Lets the operator hide and unhide each document of a [`Collection`](crate::Collection), by this
/// type and the document's key. The board serves the routes.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    record_type: &'static str,
    withdraw: bool,
    parts: Names,
    fields: Names,
}

impl Record {
    /// Name the type in the singular, as in `poll`.
    pub const fn new(record_type: &'static str) -> Self {
        Self { record_type, withdraw: false, parts: &[], fields: &[] }
    }

    /// Also lets a document's owner withdraw it, which cannot be undone.
    pub const fn withdrawable(self) -> Self {
        Self { withdraw: true, ..self }
    }

    /// Collections whose documents go with it, if their key is its key or starts with its key and a
    /// slash.
    pub const fn parts(self, collections: Names) -> Self {
        Self { parts: collections, ..self }
    }

    /// Removes only these top-level fields. The document stays, with `"removed": true` while they
    /// are gone, so its type must read without them and keep `removed` when it is written again.
    pub const fn fields(self, fields: Names) -> Self {
        Self { fields, ..self }
    }

    pub(crate) fn declaration(&self) -> Value {
        let Self { record_type, withdraw, parts, fields } = self;
        json!({ "type": record_type, "withdraw": withdraw, "parts": parts, "fields": fields })
    }
}

/// What happens to a [`Record`]. The plugin that declares it cannot refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordChange {
    /// Its owner withdraws it. Its own plugin can read it while handling the event, even if it
    /// was hidden.
    Withdrawn,
    /// The operator hides it. Its own plugin can still read it while handling the event.
    Hidden,
    /// The operator has brought it back.
    Unhidden,
}

/// An event about a [`Record`]. Its own plugin gets these with no subscription.
#[derive(Clone, Debug)]
pub struct RecordEvent {
    /// What happens.
    pub change: RecordChange,
    /// The type that its collection declares.
    pub record_type: String,
    /// The document's key.
    pub id: String,
}

impl Event {
    /// The record that is withdrawn, hidden or unhidden, if this event is about one.
    pub fn record(&self) -> Result<Option<RecordEvent>> {
        #[derive(Deserialize)]
        struct Data {
            r#type: String,
            id: String,
        }
        let change = match self.kind.split_once('.') {
            Some((_, "record_withdrawn")) => RecordChange::Withdrawn,
            Some((_, "record_hidden")) => RecordChange::Hidden,
            Some((_, "record_unhidden")) => RecordChange::Unhidden,
            _ => return Ok(None),
        };
        let Data { r#type: record_type, id } = self.data()?;
        Ok(Some(RecordEvent { change, record_type, id }))
    }
}
