//! Finding and counting documents. The board picks the index.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::Not;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::codes::INVALID_REQUEST;
use crate::collection::read_document;
use crate::paging::Meta;
use crate::{FeedPaging, Page, Paging, Result, ensure, from_json, host, to_json};

/// The largest page that the board gives.
const MAX_LIMIT: u32 = 1000;

/// Keys with their documents' JSON, and the cursor that continues the query.
pub(crate) struct Found {
    pub documents: Vec<(String, String)>,
    pub cursor: Option<String>,
}

/// A query on one [`Collection`](crate::Collection).
#[must_use = "a query does nothing until `page`, `feed`, `take`, `first` or `count` runs it"]
pub struct Query<T> {
    collection: &'static str,
    terms: Terms,
    document: PhantomData<fn() -> T>,
}

#[derive(Default, Serialize)]
struct Terms {
    #[serde(rename = "where")]
    equal: BTreeMap<&'static str, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    search: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    order_by: Option<&'static str>,
    #[serde(skip_serializing_if = "Not::not")]
    descending: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    limit: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
}

impl<T: DeserializeOwned> Query<T> {
    pub(crate) fn new(collection: &'static str) -> Self {
        Self { collection, terms: Terms::default(), document: PhantomData }
    }

    /// Keeps documents whose indexed field equals the value, or is an array that holds it.
    pub fn eq(mut self, field: &'static str, value: impl Serialize) -> Self {
        self.terms.equal.insert(field, json!(value));
        self
    }

    /// [`eq`](Self::eq) for a filter that the caller may leave out.
    pub fn filter(self, field: &'static str, value: Option<impl Serialize>) -> Self {
        match value {
            Some(value) => self.eq(field, value),
            None => self,
        }
    }

    /// Keeps documents with this text in a `search` field, ignoring case. `None` keeps all.
    pub fn search(mut self, text: impl Into<Option<String>>) -> Self {
        self.terms.search = text.into();
        self
    }

    /// Orders by a field rather than by key. An index must end in it, after the `eq` fields.
    pub fn order_by(mut self, field: &'static str) -> Self {
        self.terms.order_by = Some(field);
        self
    }

    /// Reverses the order. With ids as keys, that is newest first.
    pub fn descending(mut self) -> Self {
        self.terms.descending = true;
        self
    }

    /// The lowest value of the `order_by` field, or else the lowest key.
    pub fn from(mut self, lowest: impl Serialize) -> Self {
        self.terms.from = Some(json!(lowest));
        self
    }

    /// The highest value of the `order_by` field, or else the highest key.
    pub fn to(mut self, highest: impl Serialize) -> Self {
        self.terms.to = Some(json!(highest));
        self
    }

    /// How many documents match. It needs an index of exactly the query's fields.
    pub fn count(self) -> u64 {
        host::count(self.collection, &to_json(&self.terms))
    }

    /// The page that the caller asked for.
    pub fn page(mut self, paging: &Paging) -> Result<Page<T>> {
        let Found { documents, cursor } = self.find(paging.limit, paging.cursor.clone())?;
        Ok(Page::new(self.read(&documents), cursor))
    }

    /// Pages like the board's messages: newest first, or oldest first after a checkpoint.
    /// The keys must come from [`next_id`](crate::Collection::next_id).
    pub fn feed(self, FeedPaging { paging, after_id }: &FeedPaging) -> Result<Page<T>> {
        let Some(after_id) = *after_id else { return self.descending().page(paging) };
        ensure!(
            paging.cursor.is_none(),
            INVALID_REQUEST,
            "Send `after_id` to read forward or `cursor` to read back, not both."
        );
        let mut query = self.from(after_id.saturating_add(1));
        let Found { documents, cursor } = query.fill(paging.limit)?;
        let meta = Meta::Checkpoint {
            has_more: cursor.is_some(),
            next_after_id: documents
                .last()
                .map_or(after_id, |(key, _)| from_json(key, "a feed key")),
            checkpoint_ahead: after_id > host::last_id(query.collection),
        };
        Ok(Page { items: query.read(&documents), meta })
    }

    /// The first `limit` matches, or all of them if there are fewer.
    pub fn take(mut self, limit: u32) -> Result<Vec<T>> {
        let found = self.fill(limit)?;
        Ok(self.read(&found.documents))
    }

    /// The first match.
    pub fn first(self) -> Result<Option<T>> {
        Ok(self.take(1)?.pop())
    }

    /// The board may end a page early, so this asks until it has `limit` documents or no more
    /// exist.
    fn fill(&mut self, limit: u32) -> Result<Found> {
        let mut found = Found { documents: Vec::new(), cursor: None };
        let mut missing = limit;
        while missing > 0 {
            let page = self.find(missing.min(MAX_LIMIT), found.cursor)?;
            missing = if page.cursor.is_some() { missing - page.documents.len() as u32 } else { 0 };
            found.documents.extend(page.documents);
            found.cursor = page.cursor;
        }
        Ok(found)
    }

    fn find(&mut self, limit: u32, cursor: Option<String>) -> Result<Found> {
        (self.terms.limit, self.terms.cursor) = (Some(limit), cursor);
        host::find(self.collection, &to_json(&self.terms))
    }

    fn read(&self, documents: &[(String, String)]) -> Vec<T> {
        documents.iter().map(|(key, json)| read_document(self.collection, key, json)).collect()
    }
}
