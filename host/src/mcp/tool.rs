//! One tool: its definition, its admission, and the lenient reading of its arguments.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use rmcp::model::ToolAnnotations;
use serde_json::{Map, Value, json};

use crate::{
    board::{Access, Board, Permit, RequestContext},
    model::{Error, IdempotencyKey, Result, text},
};

const IDEMPOTENCY_KEY: &str = "idempotency_key";

pub struct Tool {
    pub definition: rmcp::model::Tool,
    access: Access,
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
    /// `input` is the schema of a flat object. `run` gives the answer's JSON.
    pub fn new(
        name: &str,
        description: &str,
        access: Access,
        mut input: Map<String, Value>,
        run: impl Fn(Call) -> BoxFuture<'static, Result<Bytes>> + Send + Sync + 'static,
    ) -> Self {
        let writes = access.is_write();
        input.retain(|keyword, _| matches!(keyword.as_str(), "properties" | "required"));
        input.extend([
            ("type".into(), "object".into()),
            ("additionalProperties".into(), false.into()),
        ]);
        input.entry("properties").or_insert(json!({}));
        let annotations = ToolAnnotations::new()
            .read_only(!writes)
            .destructive(false)
            .idempotent(!writes)
            .open_world(true);
        let definition = rmcp::model::Tool::new(name.to_owned(), description.to_owned(), input);
        let tool = Self {
            definition: definition.with_annotations(annotations),
            access,
            run: Box::new(run),
        };
        if writes { tool.with_idempotency_key() } else { tool }
    }

    pub fn with_hints(mut self, change: impl FnOnce(ToolAnnotations) -> ToolAnnotations) -> Self {
        self.definition.annotations = self.definition.annotations.map(change);
        self
    }

    pub fn with_idempotency_key(mut self) -> Self {
        Arc::make_mut(&mut self.definition.input_schema)["properties"][IDEMPOTENCY_KEY] = json!({
            "type": "string",
            "maxLength": 255,
            "description": "Any unique text. Repeat it when you retry, and the action happens only once.",
        });
        self
    }

    pub fn needs_key(&self) -> bool {
        self.access != Access::Read
    }

    pub(super) async fn call(
        &self,
        board: &Arc<Board>,
        context: &Arc<RequestContext>,
        arguments: Map<String, Value>,
    ) -> Result<Bytes> {
        let permit = board.admit(context, self.access)?;
        let mut arguments = self.read(arguments)?;
        let idempotency_key = arguments.shift_remove(IDEMPOTENCY_KEY).map(|key| {
            let key = key.as_str().ok_or("must be a string".to_owned()).and_then(str::parse);
            key.map_err(|rule| text::refusal(IDEMPOTENCY_KEY, &rule))
        });
        let idempotency_key = idempotency_key.transpose()?;
        (self.run)(Call { context: context.clone(), permit, arguments, idempotency_key }).await
    }

    fn read(&self, mut arguments: Map<String, Value>) -> Result<Map<String, Value>> {
        let known = &self.definition.input_schema["properties"];
        for (name, value) in &mut arguments {
            let schema = known.get(name).ok_or_else(|| {
                let names: Vec<&str> =
                    known.as_object().into_iter().flat_map(Map::keys).map(String::as_str).collect();
                Error::invalid(format!(
                    "{name}: is not an argument of this tool, which takes [{}]",
                    names.join(", ")
                ))
            })?;
            coerce(value, schema);
        }
        arguments.retain(|_, value| !value.is_null());
        Ok(arguments)
    }
}

/// Models often quote a number or an array, or leave digits unquoted. The meaning is plain.
fn coerce(value: &mut Value, schema: &Value) {
    let wants_text = schema["type"] == "string";
    match value {
        Value::Number(number) if wants_text => *value = number.to_string().into(),
        Value::String(text) if !wants_text => {
            if let Ok(parsed) = serde_json::from_str(text) {
                *value = parsed;
            }
        }
        _ => {}
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| coerce(item, &schema["items"])),
        Value::Number(number) if number.is_f64() && schema["type"] == "integer" => {
            if let Some(whole) = number.as_f64().filter(|number| number.fract() == 0.0) {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}
