//! Lists in the board's envelope: the fields that ask for a page, and the page.

use std::ops::Not;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Answer, Operation, Response, Result, to_json};

/// The `limit` and `cursor` fields of a list. Pass it to [`Query::page`](crate::Query::page).
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Paging {
    /// The most items to return.
    #[schemars(range(min = 1, max = 100))]
    pub limit: u32,
    /// The `meta.next_cursor` of the page before.
    pub cursor: Option<String>,
}

impl Paging {
    /// Asks for the first `limit` items.
    pub fn first(limit: u32) -> Self {
        Self { limit, cursor: None }
    }
}

impl Default for Paging {
    fn default() -> Self {
        Self::first(30)
    }
}

/// [`Paging`] with a checkpoint. Pass it to [`Query::feed`](crate::Query::feed).
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct FeedPaging {
    #[serde(flatten)]
    pub(crate) paging: Paging,
    /// Read forward from this id, oldest first: 0, and then each `meta.next_after_id`.
    pub(crate) after_id: Option<u64>,
}

/// One page of a list, sent as `{"data": […], "meta": {"has_more", …}}`.
#[derive(Clone, Debug)]
pub struct Page<T> {
    /// What is on this page.
    pub items: Vec<T>,
    pub(crate) meta: Meta,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Meta {
    Checkpoint {
        has_more: bool,
        next_after_id: u64,
        #[serde(default, skip_serializing_if = "Not::not")]
        checkpoint_ahead: bool,
    },
    Cursor {
        has_more: bool,
        next_cursor: Option<String>,
    },
}

impl<T> Page<T> {
    /// A page that `next_cursor` continues, or the last one.
    pub fn new(items: Vec<T>, next_cursor: Option<String>) -> Self {
        Self { items, meta: Meta::Cursor { has_more: next_cursor.is_some(), next_cursor } }
    }

    /// Whether another page follows.
    pub fn has_more(&self) -> bool {
        let (Meta::Checkpoint { has_more, .. } | Meta::Cursor { has_more, .. }) = self.meta;
        has_more
    }

    /// The cursor of the next page, if this list pages by cursor and has one.
    pub fn next_cursor(&self) -> Option<&str> {
        match &self.meta {
            Meta::Cursor { next_cursor, .. } => next_cursor.as_deref(),
            Meta::Checkpoint { .. } => None,
        }
    }

    /// The same page with each item converted.
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), meta: self.meta }
    }
}

impl<T: Serialize + JsonSchema> Answer for Page<T> {
    fn declare(operation: &mut Operation) {
        T::declare(operation.set("response", "list"));
    }

    fn respond(self) -> Result<Response> {
        Ok(Response { body: to_json(&self.items), meta: Some(to_json(&self.meta)) })
    }
}
