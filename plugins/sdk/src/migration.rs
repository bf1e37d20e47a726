//! Bringing stored documents up to a collection's present version.

use serde::Deserialize;
use serde_json::Value;

use crate::{Response, Result, from_json, to_json};

/// Turns a stored document of one version into the next. See
/// [`Collection::migrations`](crate::Collection::migrations).
pub type Migration = fn(Value) -> Result<Value>;

/// The operation by which the board asks for a batch.
pub(crate) const OPERATION: &str = "$migrate";

#[derive(Deserialize)]
struct Batch {
    collection: String,
    from: usize,
    documents: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    value: Value,
}

/// `collections` has each collection's name and its migrations.
pub(crate) fn run(collections: &[(&str, &[Migration])], input: &str) -> Result<Response> {
    let Batch { collection, from, documents } = from_json(input, OPERATION);
    let Some((_, all)) = collections.iter().find(|(name, _)| *name == collection) else {
        panic!("list {collection} under `collections` in `plugin!`");
    };
    let migrate = |entry: Entry| all[from - 1..].iter().try_fold(entry.value, |it, step| step(it));
    let values: Vec<_> = documents.into_iter().map(migrate).collect::<Result<_>>()?;
    Ok(Response { body: to_json(&values), meta: None })
}
