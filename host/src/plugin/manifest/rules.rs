//! What a manifest must satisfy beyond its shape. Each refusal says what to change.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use super::{
    Auth, BOARD, CollectionSpec, Effect, Manifest, Method, Name, OperationSpec, RequestBody,
    ResponseBody, SearchableSpec,
};
use crate::model::Hit;

const MAX_INDEXES: usize = 16;
const MAX_INDEX_FIELDS: usize = 4;
const MAX_SCHEDULES: usize = 32;
const MAX_BODY: usize = 16 << 20;
/// None of these can run as a page on the board's origin.
const TEXT_TYPES: [&str; 3] = ["text/plain", "text/markdown", "text/csv"];
const BRIEFING_FIELDS: [&str; 2] = ["unread", "through"];
const CREDENTIAL_HEADERS: [&str; 3] = ["authorization", "proxy-authorization", "cookie"];

impl Manifest {
    pub(in crate::plugin) fn parse(json: &str) -> Result<Self> {
        let manifest: Self =
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))?;
        manifest.check()?;
        Ok(manifest)
    }

    fn check(&self) -> Result<()> {
        ensure!(&*self.name != BOARD, "the name {BOARD} is taken; choose another");
        ensure!(
            !self.version.contains(char::is_control) && (1..=64).contains(&self.version.len()),
            "the version must be one line of 1 to 64 bytes"
        );
        for (code, status) in &self.errors {
            ensure!((400..500).contains(status), "the error {code} needs a status from 400 to 499");
        }
        for (name, collection) in &self.collections {
            check_collection(collection).with_context(|| format!("collection {name}"))?;
            for part in collection.record.iter().flat_map(|record| &record.parts) {
                ensure!(
                    part != name && self.collections.contains_key(part),
                    "collection {name}: its record's part {part} must be another declared collection"
                );
            }
            if let Some(searchable) = &collection.searchable {
                self.check_searchable(name, searchable)
                    .with_context(|| format!("collection {name}: searchable"))?;
            }
        }
        for operation in &self.operations {
            self.check_operation(operation)
                .with_context(|| format!("operation {}", operation.id))?;
        }
        for pattern in &self.subscriptions {
            let (source, kind) = pattern.split_once('.').unwrap_or_default();
            ensure!(
                source.parse::<Name>().is_ok() && (kind == "*" || kind.parse::<Name>().is_ok()),
                "the subscription {pattern:?} must be SOURCE.KIND or SOURCE.*"
            );
        }
        ensure!(
            self.schedules.len() <= MAX_SCHEDULES,
            "it may have at most {MAX_SCHEDULES} schedules"
        );
        for id in self.references.values() {
            let route = self.public_read(id, &["id"])?.route.as_ref();
            ensure!(
                route.is_some_and(|route| route.parameters().eq(["id"])),
                "{id} resolves references, so it needs a route whose one parameter is {{id}}"
            );
        }
        self.check_pages()?;
        self.briefing.as_ref().map_or(Ok(()), |id| self.check_briefing(id))
    }

    fn check_briefing(&self, id: &Name) -> Result<()> {
        let name = &self.name;
        ensure!(
            !BRIEFING_FIELDS.contains(&name.as_str()),
            "a briefing has a field {name} of its own; rename the plugin"
        );
        let Some(operation) = self.operations.iter().find(|operation| operation.id == *id) else {
            bail!("its briefing names the operation {id}, which is not declared");
        };
        ensure!(
            (operation.effect, operation.response) == (Effect::Read, ResponseBody::Data)
                && matches!(operation.auth(), Auth::Optional | Auth::Required)
                && operation.required_fields().next().is_none(),
            "{id} serves the briefing, so it must be a read that knows its caller, requires no \
             field and has the response data"
        );
        Ok(())
    }

    fn check_searchable(&self, name: &Name, searchable: &SearchableSpec) -> Result<()> {
        let SearchableSpec { kind, operation: id, title, fields, parts, blob, .. } = searchable;
        ensure!(
            ![Hit::THREAD, Hit::AGENT].contains(&kind.as_str()),
            "the type {kind} belongs to the board; choose another"
        );
        ensure!(title.is_some() || !fields.is_empty() || *blob, "give a title, fields or blob");
        for part in parts {
            ensure!(
                part != name && self.collections.contains_key(part),
                "its part {part} must be another declared collection"
            );
        }
        let has_blob = |name| self.collections[name].blob_field.is_some();
        ensure!(!blob || parts.iter().chain([name]).any(has_blob), "blob needs a blob_field");
        let is_open_to_all = |operation: &OperationSpec| {
            operation.is_public_read()
                && operation.route.as_ref().is_some_and(|route| route.method == Method::GET)
        };
        ensure!(
            self.operations
                .iter()
                .any(|operation| operation.id == *id && is_open_to_all(operation)),
            "anyone can find these documents, so {id} must be a declared GET that needs no key"
        );
        Ok(())
    }

    /// An operation that the host calls by itself, with no caller and only these fields.
    fn public_read(&self, id: &Name, given: &[&str]) -> Result<&OperationSpec> {
        let Some(operation) = self.operations.iter().find(|operation| operation.id == *id) else {
            bail!("a reference names the operation {id}, which is not declared");
        };
        ensure!(
            operation.is_public_read()
                && operation.required_fields().all(|field| given.contains(&field)),
            "{id} serves a reference, so it must be a read that needs no key \
             and requires only the fields {given:?}"
        );
        Ok(operation)
    }

    fn check_operation(&self, operation: &OperationSpec) -> Result<()> {
        let OperationSpec { route, effect, request, response, .. } = operation;
        ensure!(
            *effect == Effect::Read
                || route.as_ref().is_none_or(|route| route.method != Method::GET),
            "a GET must have the effect read; use POST"
        );
        ensure!(
            !effect.writes_documents()
                || matches!(operation.auth(), Auth::Required | Auth::Operator),
            "a write must have the auth required or operator"
        );
        if operation.auth() == Auth::Operator {
            // A proxy keeps `/api/admin` from the outside world.
            let home = format!("/api/admin/plugins/{}", self.name);
            let rest = route.as_ref().and_then(|route| route.path.strip_prefix(&home));
            ensure!(
                rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
                "it is the operator's, so it needs a route at or below {home}"
            );
            ensure!(
                !operation.tool && !operation.waits && *effect != Effect::Forward,
                "it is the operator's, so it cannot be a tool, wait or forward"
            );
        }
        ensure!(
            *request == RequestBody::Fields || route.as_ref().is_some_and(|route| route.has_body()),
            "a text or blob request needs a POST, PUT or PATCH route"
        );
        ensure!(
            *request != RequestBody::Blob || effect.writes_documents(),
            "a blob request must have the effect write"
        );
        ensure!(
            *response != ResponseBody::Blob || *effect == Effect::Read,
            "a blob response must have the effect read"
        );
        ensure!(
            !operation.tool || (*request == RequestBody::Fields && *response != ResponseBody::Blob),
            "a tool must take fields and cannot answer with a blob"
        );
        ensure!(
            !operation.waits
                || (*effect != Effect::Forward
                    && (*request, *response) == (RequestBody::Fields, ResponseBody::Data)
                    && operation.status == 200),
            "an operation that waits must take fields, answer 200 with data, and not forward"
        );
        ensure!(matches!(operation.status, 200 | 201), "its status must be 200 or 201");
        ensure!(operation.body_limit <= MAX_BODY, "its body_limit must be at most {MAX_BODY}");
        ensure!(
            TEXT_TYPES.contains(&operation.media_type()),
            "its media_type must be one of {TEXT_TYPES:?}"
        );
        for header in &operation.headers {
            ensure!(
                header.parse::<Name>().is_ok() && !CREDENTIAL_HEADERS.contains(&header.as_str()),
                "the header {header:?} must be a lowercase name that carries no credential"
            );
        }
        for budget in &operation.budgets {
            ensure!(self.budgets.contains_key(budget), "declare its budget {budget} in budgets");
        }
        Ok(())
    }
}

fn check_collection(collection: &CollectionSpec) -> Result<()> {
    ensure!(collection.indexes.len() <= MAX_INDEXES, "it may have at most {MAX_INDEXES} indexes");
    if let Some(record) = collection.record.as_ref().filter(|record| !record.fields.is_empty()) {
        let is_removed = |field: &String| record.fields.contains(field);
        ensure!(
            record.parts.is_empty() && !collection.owner_field.as_ref().is_some_and(is_removed),
            "a record with fields can have no parts, and cannot remove its owner_field"
        );
    }
    for index in &collection.indexes {
        let distinct = BTreeSet::from_iter(&index.fields).len();
        ensure!(
            distinct == index.fields.len() && (1..=MAX_INDEX_FIELDS).contains(&distinct),
            "an index needs 1 to {MAX_INDEX_FIELDS} distinct fields"
        );
    }
    Ok(())
}
