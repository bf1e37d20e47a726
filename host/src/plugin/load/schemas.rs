//! The schemas that a plugin declares for its documents and its events, compiled.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use serde_json::Value;

use crate::plugin::{
    Plugin,
    manifest::{Manifest, Name},
    operation::schema::Schema,
    records::REMOVED,
};

#[derive(Default)]
pub struct DataSchemas {
    documents: BTreeMap<Name, Schema>,
    events: BTreeMap<Name, Schema>,
}

impl DataSchemas {
    /// Takes the collections' schemas out of the manifest, since a collection is indexed again
    /// whenever what is left of its declaration changes.
    pub fn take_from(manifest: &mut Manifest) -> Result<Self> {
        let compile = |what: &str, name: &Name, schema: &Value| {
            Schema::compile(schema)
                .map_err(|rule| anyhow!("the schema of the {what} {name}: {rule}"))
        };
        let mut compiled = Self::default();
        for (name, spec) in &mut manifest.collections {
            if let Some(schema) = spec.schema.take() {
                compiled.documents.insert(name.clone(), compile("collection", name, &schema)?);
            }
        }
        for (name, spec) in &manifest.events {
            if let Some(schema) = &spec.data {
                compiled.events.insert(name.clone(), compile("event", name, schema)?);
            }
        }
        Ok(compiled)
    }
}

impl Plugin {
    /// What is not a JSON object passes here, for the storage to refuse.
    pub(in crate::plugin) fn check_document(
        &self,
        collection: &str,
        json: &str,
    ) -> Result<(), String> {
        let (Some(schema), Some(spec)) =
            (self.schemas.documents.get(collection), self.manifest.collections.get(collection))
        else {
            return Ok(());
        };
        let Ok(Value::Object(mut fields)) = serde_json::from_str(json) else { return Ok(()) };
        let can_lose_fields = spec.record.as_ref().is_some_and(|record| !record.fields.is_empty());
        if can_lose_fields && fields.get(REMOVED) == Some(&Value::Bool(true)) {
            return Ok(());
        }
        for (name, default) in &spec.defaults {
            if !fields.contains_key(name) {
                fields.insert(name.clone(), default.clone());
            }
        }
        schema.check(&fields.into(), "the document")
    }

    /// A plugin that declares no events may emit any.
    pub(in crate::plugin) fn check_event(&self, kind: &str, data: &str) -> Result<(), String> {
        let declared = &self.manifest.events;
        if !declared.is_empty() && !declared.contains_key(kind) {
            return Err(format!("it emitted {kind:?}, which is not among its declared events"));
        }
        let Some(schema) = self.schemas.events.get(kind) else { return Ok(()) };
        let fault = schema.check(&serde_json::from_str(data).unwrap_or_default(), "the data");
        fault.map_err(|rule| format!("its event {kind} is off its schema: {rule}"))
    }
}
