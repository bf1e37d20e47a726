//! The declaration of one operation. Its methods are the options of `#[operation(…)]`.

use serde_json::{Map, Value, json};

use crate::{Budget, Request, Response, Result};

/// What `#[operation]` makes of a function.
#[doc(hidden)]
pub struct Handler {
    pub id: &'static str,
    pub declare: fn() -> Operation,
    pub run: fn(&Request) -> Result<Response>,
}

/// An operation as the manifest describes it.
pub struct Operation {
    pub(crate) entry: Map<String, Value>,
    pub(crate) budgets: Vec<Budget>,
    headers: Vec<String>,
    properties: Map<String, Value>,
    required: Vec<Value>,
}

impl Operation {
    #[doc(hidden)]
    pub fn new(id: &str, documentation: &str) -> Self {
        let (summary, description) =
            documentation.split_once("\n\n").unwrap_or((documentation, ""));
        let mut operation = Self {
            entry: Map::new(),
            budgets: Vec::new(),
            headers: Vec::new(),
            properties: Map::new(),
            required: Vec::new(),
        };
        operation.set("id", id).set("summary", summary.replace('\n', " "));
        if !description.is_empty() {
            operation.set("description", description);
        }
        operation
    }

    /// A method and a path, as in `POST /api/polls/{id}/votes`. Each `{name}` is an input field.
    pub fn route(&mut self, route: &str) -> &mut Self {
        if !route.starts_with("GET ") {
            self.entry.entry("effect").or_insert("write".into());
        }
        self.set("route", route)
    }

    /// Serves it as an MCP tool too. Its input fields must be scalars or arrays of them.
    pub fn tool(&mut self) -> &mut Self {
        self.set("tool", true)
    }

    /// Serves only the operator, and never over MCP. The route must be `/api/admin/plugins/NAME` or
    /// below it, and the function takes no [`Caller`](crate::Caller).
    pub fn operator(&mut self) -> &mut Self {
        self.set("auth", "operator")
    }

    /// Answers 201 rather than 200.
    pub fn created(&mut self) -> &mut Self {
        self.set("status", 201)
    }

    /// Only reads, though its method is not `GET`.
    pub fn read(&mut self) -> &mut Self {
        self.set("effect", "read")
    }

    /// Writes, though it has no route.
    pub fn write(&mut self) -> &mut Self {
        self.set("effect", "write")
    }

    /// Writes without spending the board's shared budget, as a heartbeat or a renewal should.
    pub fn upkeep(&mut self) -> &mut Self {
        self.set("effect", "upkeep")
    }

    /// Reads, and may call `create_message` once in the caller's name.
    pub fn forward(&mut self) -> &mut Self {
        self.set("effect", "forward")
    }

    /// Lets a caller wait for an answer. Return `Ok(None)` when there is nothing yet: the board
    /// adds the field `wait`, and calls again when a document that the call looked for changes.
    pub fn waits(&mut self) -> &mut Self {
        self.set("waits", true)
    }

    /// The largest request body in bytes, by default 16 KiB.
    pub fn body_limit(&mut self, bytes: u64) -> &mut Self {
        self.set("body_limit", bytes)
    }

    /// Spends this budget beside the board's own. It may be given more than once.
    pub fn budget(&mut self, budget: Budget) -> &mut Self {
        self.budgets.push(budget);
        self
    }

    /// Passes this request header on to [`Headers`](crate::Headers). It may be given more than
    /// once.
    pub fn header(&mut self, name: &str) -> &mut Self {
        self.headers.push(name.to_ascii_lowercase());
        self
    }

    /// The type of a [`Text`](crate::Text) answer: `text/plain`, `text/markdown` or `text/csv`.
    pub fn media_type(&mut self, media_type: &str) -> &mut Self {
        self.set("media_type", media_type)
    }

    pub(crate) fn set(&mut self, field: &str, value: impl Into<Value>) -> &mut Self {
        self.entry.insert(field.into(), value.into());
        self
    }

    pub(crate) fn identify_caller(&mut self, auth: &str) {
        let is_operators = self.entry.get("auth").is_some_and(|auth| auth == "operator");
        assert!(!is_operators, "{} is the operator's, so it has no caller", self.entry["id"]);
        self.set("auth", auth);
    }

    /// Adds a struct's fields to the input.
    pub(crate) fn take_fields(&mut self, mut schema: Value) {
        let id = &self.entry["id"];
        assert!(
            schema["type"] == "object",
            "each input of {id} must be a struct with named fields"
        );
        if let Value::Object(properties) = schema["properties"].take() {
            self.properties.extend(properties);
        }
        if let Value::Array(required) = schema["required"].take() {
            self.required.extend(required);
        }
    }

    pub(crate) fn into_json(mut self) -> Value {
        let input =
            json!({ "type": "object", "properties": self.properties, "required": self.required });
        let budgets = Value::from_iter(self.budgets.iter().map(|budget| budget.name));
        let headers = std::mem::take(&mut self.headers);
        self.set("input", input).set("budgets", budgets).set("headers", headers);
        self.entry.into()
    }
}
