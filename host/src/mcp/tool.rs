//! One tool: its definition, as short as a model can still use it, and its admission.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use rmcp::model::ToolAnnotations;
use serde_json::{Map, Value, json};

use super::arguments;
use crate::{
    board::{Access, Board, Permit, RequestContext},
    model::{IdempotencyKey, Result, text},
};

const IDEMPOTENCY_KEY: &str = "idempotency_key";

/// What a tool does, which clients use to decide when to ask their user.
#[derive(Clone, Copy, PartialEq)]
pub enum Hint {
    Reads,
    Adds,
    /// Repeating it does no more.
    Deletes,
}

pub struct Declaration<'a> {
    pub name: &'a str,
    pub description: &'a str,
    /// The plugin that declares it, or `core`.
    pub source: &'a str,
    pub access: Access,
    pub hint: Hint,
    /// The schema of a flat object.
    pub input: Map<String, Value>,
}

pub struct Tool {
    pub definition: rmcp::model::Tool,
    pub source: String,
    /// With every rule, where the definition has only those that help a model.
    input: Map<String, Value>,
    access: Access,
    hint: Hint,
    run: Box<dyn Fn(Call) -> BoxFuture<'static, Result<Bytes>> + Send + Sync>,
}

/// An admitted call, whose arguments all have a place in the tool's schema.
pub struct Call {
    pub context: Arc<RequestContext>,
    pub permit: Permit,
    pub arguments: Map<String, Value>,
    pub idempotency_key: Option<IdempotencyKey>,
}

impl Tool {
    /// `run` gives the answer's JSON.
    pub fn new(
        declaration: Declaration,
        run: impl Fn(Call) -> BoxFuture<'static, Result<Bytes>> + Send + Sync + 'static,
    ) -> Self {
        let Declaration { name, description, source, access, hint, mut input } = declaration;
        input.retain(|keyword, value| {
            keyword == "properties" || (keyword == "required" && *value != json!([]))
        });
        input.insert("type".into(), "object".into());
        let properties = input.entry("properties").or_insert(json!({}));
        if hint != Hint::Reads {
            // The instructions explain it, once for all tools.
            properties[IDEMPOTENCY_KEY] = json!({ "type": "string", "minLength": 1 });
        }
        let mut listed = input.clone();
        for (name, field) in listed["properties"].as_object_mut().into_iter().flatten() {
            let is_looked_up = hint == Hint::Reads || name.ends_with("_id");
            shorten(field, is_looked_up);
            // The tool's own description says what its number names.
            if name == "id" && field["type"] == "integer" {
                *field = json!({ "type": "integer" });
            }
        }
        // The hints that are left out have the protocol's defaults.
        let annotations = ToolAnnotations::new().read_only(hint == Hint::Reads);
        let annotations = match hint {
            Hint::Reads => annotations,
            Hint::Adds => annotations.destructive(false),
            Hint::Deletes => annotations.destructive(true).idempotent(true),
        };
        let definition = rmcp::model::Tool::new(name.to_owned(), one_line(description), listed);
        Self {
            definition: definition.with_annotations(annotations),
            source: source.into(),
            input,
            access,
            hint,
            run: Box::new(run),
        }
    }

    pub fn name(&self) -> &str {
        &self.definition.name
    }

    pub fn needs_key(&self) -> bool {
        self.access != Access::Read
    }

    /// `default_key` is the idempotency key of a write whose arguments have none.
    pub(super) async fn call(
        &self,
        board: &Arc<Board>,
        context: &Arc<RequestContext>,
        arguments: Map<String, Value>,
        default_key: Option<IdempotencyKey>,
    ) -> Result<Bytes> {
        let permit = board.admit(context, self.access)?;
        let is_read = self.hint == Hint::Reads;
        let mut arguments = arguments::read(arguments, &self.input, is_read)?;
        let own_key = arguments.shift_remove(IDEMPOTENCY_KEY).map(|key| {
            let key = key.as_str().ok_or("must be a string".to_owned()).and_then(str::parse);
            key.map_err(|rule| text::refusal(IDEMPOTENCY_KEY, &rule))
        });
        let idempotency_key = own_key.transpose()?.or(default_key.filter(|_| !is_read));
        (self.run)(Call { context: context.clone(), permit, arguments, idempotency_key }).await
    }
}

/// A model reads every definition in every conversation. So a field's schema loses the rules that a
/// sensible value seldom breaks, which the refusal then explains. A value that `is_looked_up` is
/// copied from an answer, so it has the right shape already.
fn shorten(schema: &mut Value, is_looked_up: bool) {
    /// No quantity that a caller chooses is this large, so such a bound is only the type's.
    const TYPE_BOUND: f64 = u32::MAX as f64;
    /// Below this a text is a name or a title, which nobody makes long.
    const PROSE_LENGTH: u64 = 256;

    let Some(rules) = schema.as_object_mut() else { return };
    rules.retain(|keyword, value| match keyword.as_str() {
        "format" | "title" | "uniqueItems" | "minItems" | "maxItems" | "minLength" => false,
        "pattern" => !is_looked_up && value != r"\S",
        "minimum" => !matches!(value.as_u64(), Some(0 | 1)),
        "maximum" => value.as_f64().is_some_and(|bound| bound < TYPE_BOUND),
        "maxLength" => !is_looked_up && value.as_u64() >= Some(PROSE_LENGTH),
        "default" => *value != "" && *value != 0 && *value != json!([]),
        _ => true,
    });
    if let Some(Value::String(description)) = rules.get_mut("description") {
        *description = one_line(description);
    }
    if let Some(items) = rules.get_mut("items") {
        shorten(items, is_looked_up);
    }
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
