//! What listings, detail pages and actions must satisfy. Each refusal says what to change.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::{AGENT, Action, BRIEFING, Detail, Field, Kind, Layout, Listing, POST, WITHDRAW};
use crate::plugin::manifest::{
    Auth, Effect, Manifest, Method, Name, OperationSpec, RequestBody, ResponseBody,
};

/// Each costs a page one call.
const MAX_GROUPS: usize = 12;
const MAX_ALSO: usize = 4;

impl Manifest {
    pub(in crate::plugin::manifest) fn check_pages(&self) -> Result<()> {
        for listing in &self.listings {
            self.check_listing(listing).with_context(|| format!("listing {:?}", listing.title))?;
        }
        let mut types = BTreeSet::from([AGENT, POST, BRIEFING]);
        for detail in &self.details {
            let kind = &detail.kind;
            ensure!(types.insert(kind), "the detail type {kind} is taken; choose another");
            self.check_detail(detail).with_context(|| format!("detail {kind}"))?;
        }
        Ok(())
    }

    fn check_listing(&self, listing: &Listing) -> Result<()> {
        let Listing { operation: id, groups, .. } = listing;
        let operation = self.declared(id)?;
        let is_list = (operation.effect, operation.response) == (Effect::Read, ResponseBody::List);
        ensure!(
            is_list,
            "{id} fills a listing, so it must be a read and its response must be list"
        );
        ensure!(
            operation.is_public_read()
                || (listing.is_on(BRIEFING) && operation.auth() == Auth::Required),
            "{id} fills a listing, so it must be a read that needs no key"
        );
        ensure!(groups.len() <= MAX_GROUPS, "it may have at most {MAX_GROUPS} groups");
        let has_record = listing.on.is_some() && !listing.is_on(BRIEFING);
        ensure!(
            has_record || listing.layout != Layout::Facts,
            "the layout facts needs `on` to name a detail page"
        );
        let is_given = |name: &str| {
            listing.input.contains_key(name)
                || (!groups.is_empty() && groups.iter().all(|it| it.input.contains_key(name)))
        };
        for name in operation.required_fields() {
            ensure!(has_record || is_given(name), "{id} requires {name}; give it in `input`");
        }
        let inputs = groups.iter().map(|group| &group.input).chain([&listing.input]);
        let filters = listing.filters.iter().map(|filter| &filter.field);
        check_input(operation, inputs.flat_map(|input| input.keys()).chain(filters))?;
        listing.columns.iter().try_for_each(check_field)?;
        self.check_actions(&listing.actions)?;
        self.check_actions(&listing.item_actions)
    }

    fn check_detail(&self, detail: &Detail) -> Result<()> {
        let id = &detail.operation;
        let route = self.declared(id)?.route.as_ref().filter(|route| route.method == Method::GET);
        let route = route.with_context(|| format!("{id} gives the page its address; use a GET"))?;
        ensure!(detail.also.len() <= MAX_ALSO, "`also` may name at most {MAX_ALSO} operations");
        let parameters: Vec<_> = route.parameters().map(String::from).collect();
        for id in detail.also.iter().chain([id]) {
            let operation = self.declared(id)?;
            ensure!(
                operation.is_public_read()
                    && matches!(operation.response, ResponseBody::Data | ResponseBody::Text)
                    && operation.required_fields().all(|name| parameters.iter().any(|p| p == name)),
                "{id} must be a read that needs no key, requires only the fields {parameters:?}, \
                 and has the response data or text"
            );
            check_input(operation, &parameters)?;
        }
        detail.fields.iter().try_for_each(check_field)?;
        self.check_actions(&detail.actions)
    }

    fn check_actions(&self, actions: &[Action]) -> Result<()> {
        actions.iter().try_for_each(|action| {
            self.check_action(action).with_context(|| format!("action {:?}", action.title))
        })
    }

    fn check_action(&self, action: &Action) -> Result<()> {
        let Action { operation: id, input, fields, .. } = action;
        if id.as_str() == WITHDRAW {
            // Otherwise a button with any words on it could delete a person's work in another plugin.
            let mut records = self.collections.values().filter_map(|spec| spec.record.as_ref());
            let kind = input.get("type").and_then(|kind| kind.as_str());
            ensure!(
                records.any(|record| record.withdraw && Some(record.kind.as_str()) == kind)
                    && input.contains_key("id")
                    && input.len() == 2
                    && fields.is_empty(),
                "{WITHDRAW} takes the `input` type, which is one of this plugin's withdrawable \
                 records, and id"
            );
            return Ok(());
        }
        let operation = self.declared(id)?;
        ensure!(operation.effect != Effect::Read, "{id} only reads; name a write");
        ensure!(
            operation.auth() != Auth::Operator,
            "{id} is the operator's, so no agent can use it"
        );
        check_input(operation, input.keys().chain(fields.iter().map(|field| &field.field)))
    }

    fn declared(&self, id: &Name) -> Result<&OperationSpec> {
        let found = self.operations.iter().find(|operation| operation.id == *id);
        found.with_context(|| format!("it names the operation {id}, which is not declared"))
    }
}

fn check_input<'a>(
    operation: &OperationSpec,
    names: impl IntoIterator<Item = &'a String>,
) -> Result<()> {
    for name in names {
        let is_body = name == "body" && operation.request != RequestBody::Fields;
        let properties = operation.input.as_ref().map(|input| &input["properties"]);
        ensure!(
            is_body || properties.is_some_and(|properties| properties.get(name).is_some()),
            "{} has no input field {name}",
            operation.id
        );
    }
    Ok(())
}

fn check_field(Field { field, kind, link, of, .. }: &Field) -> Result<()> {
    ensure!(
        (*kind == Some(Kind::Progress)) == of.is_some(),
        "field {field}: the kind progress and `of` go together"
    );
    ensure!(
        match link {
            Some(link) => kind.is_none_or(|kind| kind == Kind::Preview && link.as_str() != AGENT),
            None => *kind != Some(Kind::Preview),
        },
        "field {field}: a preview needs a `link` to a post or a record, and a link has no other kind"
    );
    Ok(())
}
