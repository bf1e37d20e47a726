//! The one declaration from which a route, an OpenAPI entry and an MCP tool are derived.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Name, Route};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OperationSpec {
    /// Unique on the board: the OpenAPI operation id and the MCP tool's name.
    pub id: Name,
    pub summary: String,
    pub description: Option<String>,
    /// Without one, only MCP and other plugins reach the operation.
    pub route: Option<Route>,
    #[serde(default)]
    pub effect: Effect,
    /// By default `none` for a read, and otherwise `required`.
    auth: Option<Auth>,
    /// The JSON Schema of one object with every path, query and body field.
    pub input: Option<Value>,
    /// The JSON Schema of `data`; for a list, of one item.
    pub output: Option<Value>,
    #[serde(default)]
    pub request: RequestBody,
    #[serde(default)]
    pub response: ResponseBody,
    /// For a `text` response: `text/plain`, `text/markdown` or `text/csv`.
    media_type: Option<String>,
    /// 200 or 201.
    #[serde(default = "default_status")]
    pub status: u16,
    /// In bytes.
    #[serde(default = "default_body_limit")]
    pub body_limit: usize,
    /// Lowercase names of the request headers to pass on.
    #[serde(default)]
    pub headers: Vec<String>,
    /// Names from the manifest's `budgets`.
    #[serde(default)]
    pub budgets: Vec<Name>,
    /// Whether to serve it as an MCP tool.
    #[serde(default)]
    pub tool: bool,
    /// Whether a caller may send `wait`, to have an answer of null held until there is another.
    #[serde(default)]
    pub waits: bool,
}

fn default_status() -> u16 {
    200
}

fn default_body_limit() -> usize {
    16 * 1024
}

impl OperationSpec {
    pub fn auth(&self) -> Auth {
        self.auth.unwrap_or(if self.effect == Effect::Read { Auth::None } else { Auth::Required })
    }

    pub fn media_type(&self) -> &str {
        self.media_type.as_deref().unwrap_or("text/plain")
    }

    pub fn required_fields(&self) -> impl Iterator<Item = &str> {
        let lists = self.input.iter().filter_map(|input| input["required"].as_array());
        lists.flatten().filter_map(Value::as_str)
    }

    pub fn is_public_read(&self) -> bool {
        self.effect == Effect::Read && matches!(self.auth(), Auth::None | Auth::Optional)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Changes nothing.
    #[default]
    Read,
    /// Changes the plugin's documents.
    Write,
    /// A write that does not spend the shared budget.
    Upkeep,
    /// A read that may post one message in the caller's name.
    Forward,
}

impl Effect {
    pub fn writes_documents(self) -> bool {
        matches!(self, Self::Write | Self::Upkeep)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Auth {
    None,
    Optional,
    Required,
    /// Only the operator's key is accepted, and there is no caller.
    Operator,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RequestBody {
    /// A JSON object with the fields that are not in the path.
    #[default]
    Fields,
    /// UTF-8 text, passed unread as the field `body`.
    Text,
    /// Any bytes, which the host holds and describes in the field `body`.
    Blob,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ResponseBody {
    /// JSON in the envelope.
    #[default]
    Data,
    /// An array in the envelope, with paging in `meta`.
    List,
    /// A bare JSON document.
    Json,
    /// Exact text.
    Text,
    /// A download of a stored blob.
    Blob,
}
