//! The ways to walk a collection for a query: the stretch of each index that holds every match.

use std::{ops::Range, sync::Arc};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::Value;

use super::{
    Collection, Document, Query, StorageError,
    indexes::{Index, index_of},
    order,
};

/// A field's number and the encoded value that it must have.
pub type Condition = (u8, Vec<u8>);

#[derive(Clone)]
pub struct Plan<'a> {
    pub conditions: Arc<[Condition]>,
    index: &'a Index,
    fields: &'a [u8],
    /// The index's first fields, which conditions fix, and their values.
    fixed: &'a [u8],
    prefix: Vec<u8>,
    /// What follows the prefix in the entries to walk, and those entries' places in the index.
    bounds: Range<Vec<u8>>,
    ranks: Range<usize>,
    is_descending: bool,
}

impl Collection {
    /// One for each index that gives the query's order.
    pub(super) fn plans(
        &self,
        query: &Query,
    ) -> Result<impl Iterator<Item = Plan<'_>>, StorageError> {
        let number = |field: &str| {
            self.layout
                .number(field)
                .ok_or_else(|| StorageError::misuse(format!("no index has the field {field:?}")))
        };
        let conditions = (query.equal.iter().flatten())
            .map(|(field, value)| Ok((number(field)?, encode(value)?)))
            .collect::<Result<Arc<[Condition]>, _>>()?;
        let order_by = query.order_by.as_deref().map(number).transpose()?;
        let bound = |bound: &Option<Value>| match bound {
            None => Ok(Vec::new()),
            Some(Value::String(key)) if order_by.is_none() => Ok(order::key(key)),
            Some(value) => encode(value),
        };
        let bounds = bound(&query.from)?..order::end_of(&bound(&query.to)?);
        let is_descending = query.descending.unwrap_or(false);

        let indexes = self.layout.declared_indexes().zip((0..).map(Some));
        Ok(indexes.chain([(&[][..], None)]).filter_map(move |(fields, number)| {
            let fixed = fields.strip_suffix(order_by.as_slice())?;
            let mut prefix = Vec::new();
            for field in fixed {
                prefix.extend(&conditions.iter().find(|(number, _)| number == field)?.1);
            }
            let index = number.map_or(&self.by_key, |number| self.indexes.get(number));
            let (conditions, bounds, ranks) = (conditions.clone(), bounds.clone(), 0..0);
            let plan =
                Plan { conditions, index, fields, fixed, prefix, bounds, ranks, is_descending };
            Some(plan.ranked())
        }))
    }
}

impl<'a> Plan<'a> {
    fn ranked(self) -> Self {
        let rank = |bound: &[u8]| self.index.rank(&[&self.prefix, bound].concat());
        Self { ranks: rank(&self.bounds.start)..rank(&self.bounds.end), ..self }
    }

    /// What is left of it after the query's cursor.
    pub fn resumed(mut self, query: &Query) -> Result<Self, StorageError> {
        let Some(cursor) = &query.cursor else { return Ok(self) };
        let last = URL_SAFE_NO_PAD.decode(cursor).ok().filter(|place| order::is_encoded(place));
        let last = last.ok_or(StorageError::Cursor)?;
        if self.is_descending {
            self.bounds.end = self.bounds.end.min(last);
        } else {
            self.bounds.start = self.bounds.start.max(order::end_of(&last));
        }
        Ok(self.ranked())
    }

    /// Without the prefix, a cursor stays valid when the next page picks another index.
    pub fn cursor_after(&self, entry: &[u8]) -> String {
        URL_SAFE_NO_PAD.encode(&entry[self.prefix.len()..])
    }

    pub fn len(&self) -> usize {
        self.ranks.len()
    }

    /// The conditions that the index does not settle.
    pub fn unchecked(&self) -> impl Iterator<Item = &Condition> {
        self.conditions.iter().filter(|(field, _)| !self.fixed.contains(field))
    }

    pub fn walk(&self) -> impl Iterator<Item = (&'a [u8], &'a Arc<Document>)> + use<'a> {
        self.index.walk(self.ranks.clone(), self.is_descending)
    }

    /// What its index would be if the collection held only these.
    pub fn index_of(&self, documents: impl Iterator<Item = Arc<Document>>) -> Index {
        index_of(self.fields, documents)
    }

    /// The same walk, through the result of [`Self::index_of`].
    pub fn over(&self, index: &'a Index) -> Self {
        Self { index, ..self.clone() }.ranked()
    }
}

fn encode(value: &Value) -> Result<Vec<u8>, StorageError> {
    if value.is_array() || value.is_object() {
        return Err(StorageError::misuse(
            "a query compares only strings, numbers, booleans and null",
        ));
    }
    let mut bytes = Vec::new();
    order::push_value(&mut bytes, value);
    Ok(bytes)
}
