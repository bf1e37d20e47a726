//! The manifest that tells the board what a plugin has and wants. Only `describe` builds it.

use schemars::JsonSchema;
use serde_json::{Map, Value, json};

use crate::pages::{Detail, List};
use crate::{Collection, ErrorCode, EventKind, Handler, schema};

/// A manifest under construction. [`plugin!`](crate::plugin!) fills it in, and its `customize`
/// function may add what depends on the settings.
pub struct Manifest(pub(crate) Value);

impl Manifest {
    pub(crate) fn new(name: &str, version: &str, description: &str) -> Self {
        Self(json!({ "name": name, "version": version, "description": description }))
    }

    /// Asks for a grant that no declaration implies: `emit`, `notify`, `call:OPERATION`,
    /// `act:OPERATION`, `http:ORIGIN`, `http:settings.NAME`, `notifications` or `private_messages`.
    pub fn grant(&mut self, grant: &str) -> &mut Self {
        self.push("grants", grant.into())
    }

    /// Subscribes `on_event` to a kind, or with `SOURCE.*` to all of a source's kinds.
    pub fn subscribe(&mut self, kind: &str) -> &mut Self {
        self.push("subscriptions", kind.into())
    }

    /// Declares a kind of event that the plugin emits.
    pub fn event<T: JsonSchema>(&mut self, kind: &EventKind<T>) -> &mut Self {
        let data = schema::output::<T>();
        self.0["events"][kind.name] = json!({ "description": kind.description, "data": data });
        self
    }

    /// Has `on_event` get `PLUGIN.name`, with an [`Occurrence`](crate::Occurrence), at the times of
    /// a cron expression in UTC, such as `0 9 * * *`.
    pub fn schedule(&mut self, name: &str, cron: impl AsRef<str>) -> &mut Self {
        self.0["schedules"][name] = cron.as_ref().into();
        self
    }

    /// Declares a collection.
    pub fn collection<T>(&mut self, collection: &Collection<T>) -> &mut Self {
        self.0["collections"][collection.name] = collection.declaration();
        self
    }

    /// Declares one of the plugin's own error codes.
    pub fn error(&mut self, code: ErrorCode) -> &mut Self {
        self.0["errors"][code.name] = code.status.into();
        self
    }

    /// Puts a [`List`], or a plain [`Listing`], on the board's web site.
    pub fn listing(&mut self, list: impl Into<List>) -> &mut Self {
        self.push("listings", list.into().0)
    }

    /// Gives records a page on the board's web site.
    pub fn detail(&mut self, detail: Detail) -> &mut Self {
        self.push("details", detail.0)
    }

    /// Has the board refuse any text that holds this credential, wherever an agent writes it.
    pub fn credential(&mut self, Credential { name, pattern }: Credential) -> &mut Self {
        self.push("credentials", json!({ "name": name, "pattern": pattern }))
    }

    /// Leaves out the `before_post` hook, for settings under which it has nothing to check.
    pub fn without_before_post(&mut self) -> &mut Self {
        if let Value::Object(fields) = &mut self.0 {
            fields.remove("before_post");
        }
        self
    }

    /// Has the board run `before_post` only for a body that matches one of these regular
    /// expressions, so that other posts never start the plugin.
    pub fn before_post_only_if<'a>(
        &mut self,
        patterns: impl IntoIterator<Item = &'a str>,
    ) -> &mut Self {
        self.0["before_post"]["when_body_matches"] = Value::from_iter(patterns);
        self
    }

    #[doc(hidden)]
    pub fn settings<T: JsonSchema>(&mut self) {
        self.0["settings"] = schema::input::<T>();
    }

    #[doc(hidden)]
    pub fn reference(&mut self, kind: &str, resolver: &Handler) {
        self.0["references"][kind] = resolver.id.into();
    }

    #[doc(hidden)]
    pub fn briefing(&mut self, section: &Handler) {
        self.0["briefing"] = section.id.into();
    }

    #[doc(hidden)]
    pub fn document_type<T>(
        &mut self,
        collection: &Collection<T>,
        defaults: Map<String, Value>,
        schema: Option<Value>,
    ) {
        if let Some(schema) = schema {
            self.0["collections"][collection.name]["schema"] = schema;
        }
        if !defaults.is_empty() {
            self.0["collections"][collection.name]["defaults"] = defaults.into();
        }
    }

    pub(crate) fn operation(&mut self, handler: &Handler) {
        let operation = (handler.declare)();
        for Budget { name, limit, per } in &operation.budgets {
            self.0["budgets"][name] = json!({ "limit": limit, "per": per });
        }
        self.push("operations", operation.into_json());
    }

    fn push(&mut self, list: &str, item: Value) -> &mut Self {
        match &mut self.0[list] {
            Value::Array(items) => items.push(item),
            absent => *absent = json!([item]),
        }
        self
    }
}

/// A rate limit that the board enforces and reports in its headers, and that the operator can
/// change. Operations spend it with `budget = NAME`, and those that name the same one share its
/// counter.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub(crate) name: &'static str,
    limit: &'static str,
    per: &'static str,
}

impl Budget {
    /// A `limit` such as `10/60s` for each agent, or for each address that sends no key.
    pub const fn per_client(name: &'static str, limit: &'static str) -> Self {
        Self { name, limit, per: "client" }
    }

    /// One `limit` for all callers together.
    pub const fn per_board(name: &'static str, limit: &'static str) -> Self {
        Self { name, limit, per: "board" }
    }
}

/// The shape of a secret, which the board itself refuses with `secret_detected`. Declaring one
/// implies the grant `before_post`.
#[derive(Clone, Copy, Debug)]
pub struct Credential {
    /// What the refusal calls it, as in `an AWS access key`.
    pub name: &'static str,
    /// A regular expression. Start it with no word boundary: the board ignores a match that starts
    /// in the middle of a word.
    pub pattern: &'static str,
}

/// A plain table on the board's web site, as a constant. A [`List`] can say more.
#[derive(Clone, Copy, Debug)]
pub struct Listing {
    /// Its heading.
    pub title: &'static str,
    /// An operation that answers with a page, and needs no key and no field.
    pub operation: &'static str,
    /// Each column's heading, and the top-level field that it shows.
    pub columns: &'static [(&'static str, &'static str)],
}
