//! An operation as an MCP tool.

use super::{declaration::JsonHandler, input::Fields};

/// A page ends early past this, so that with its escapes a result stays under 40,000 characters,
/// beyond which clients cut or refuse it.
pub const MAX_RESULT_BYTES: usize = 32_000;

/// What a declaration says about a tool. Its other hints follow from the operation's access.
pub struct ToolSpec {
    pub name: &'static str,
    /// Written for a model that is choosing a tool.
    pub description: &'static str,
    pub is_destructive: bool,
    omitted: Option<&'static str>,
}

impl ToolSpec {
    pub(super) fn new(name: &'static str, description: &'static str) -> Self {
        Self { name, description, is_destructive: false, omitted: None }
    }

    /// Tells clients that the tool deletes something for good, and that repeating it does no more.
    pub(super) fn destructive(self) -> Self {
        Self { is_destructive: true, ..self }
    }

    /// Leaves one optional field of the input out of the tool's arguments.
    pub(super) fn without(self, field: &'static str) -> Self {
        Self { omitted: Some(field), ..self }
    }
}

pub struct Tool {
    pub spec: ToolSpec,
    /// The JSON Schema of its arguments.
    pub schema: Fields,
    pub handler: Box<JsonHandler>,
}

impl Tool {
    pub(super) fn new(spec: ToolSpec, mut schema: Fields, handler: Box<JsonHandler>) -> Self {
        if let Some(field) = spec.omitted
            && let Some(properties) = schema["properties"].as_object_mut()
        {
            properties.shift_remove(field);
        }
        Self { spec, schema, handler }
    }
}
