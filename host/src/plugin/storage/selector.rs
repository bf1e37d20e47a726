//! Says which changes to a collection could give a read another result.

use std::sync::Arc;

use super::{Collection, Document, Query, order};

/// A way to pick out changes. With the values to look for, it stands for one read.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Selector {
    /// By the document's key.
    Key,
    /// By these indexed fields, as the change leaves them.
    After(Vec<u8>),
    /// By these indexed fields, as the change found them.
    Before(Vec<u8>),
}

pub struct DocumentChange<'a> {
    pub key: &'a str,
    pub before: Option<&'a Arc<Document>>,
    pub after: Option<&'a Arc<Document>>,
}

impl Selector {
    /// What the change has to be compared by. An array field gives several.
    pub fn values(&self, change: &DocumentChange) -> Vec<Vec<u8>> {
        let (document, fields) = match self {
            Self::Key => return vec![change.key.into()],
            Self::After(fields) => (change.after, fields),
            Self::Before(fields) => (change.before, fields),
        };
        document.map(|document| document.entries(fields)).unwrap_or_default()
    }
}

impl Collection {
    /// The fields of the query's `where`, and their values joined as an index joins them. Its bounds
    /// and its search are left out, so this picks all its matches and perhaps more.
    pub fn conditions(&self, query: &Query) -> (Vec<u8>, Vec<u8>) {
        let (mut fields, mut values) = (Vec::new(), Vec::new());
        for (name, value) in query.equal.iter().flatten() {
            if let Some(number) = self.layout.number(name) {
                fields.push(number);
                order::push_value(&mut values, value);
            }
        }
        (fields, values)
    }
}
