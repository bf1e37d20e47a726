//! The running board's operations, read from its OpenAPI document and its list of tools.

use anyhow::{Context, Result, bail};
use reqwest::Method;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::request::{Answer, Input};
use crate::{
    cli::agent::{
        remote::Remote,
        shown::Output,
        terminal::{escape, note},
    },
    model::Code,
};

pub const JSON: &str = "application/json";
/// The field that stands for a body that is not an object of fields.
pub const BODY: &str = "body";

pub struct Catalog {
    pub remote: Remote,
    document: Value,
}

#[derive(Serialize)]
pub struct Operation {
    pub id: String,
    pub summary: String,
    pub description: String,
    /// `None` for an operation that is only a tool.
    pub route: Option<Route>,
    pub fields: Vec<Field>,
}

#[derive(Serialize)]
pub struct Route {
    pub method: String,
    pub path: String,
    #[serde(skip)]
    entry: Value,
}

#[derive(Serialize)]
pub struct Field {
    pub name: String,
    pub place: Place,
    pub required: bool,
    pub description: String,
    pub schema: Value,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Path,
    Query,
    Header,
    /// A member of the JSON body, or a tool's argument.
    Json,
    /// The whole body.
    Body,
}

impl Catalog {
    pub async fn fetch(remote: Remote) -> Result<Self> {
        let document = remote.call(remote.get("/api/openapi.json")).await?;
        Ok(Self { remote, document })
    }

    /// Takes hyphens for underscores, and any case.
    pub async fn find(&self, name: &str) -> Result<Operation> {
        let normal = |name: &str| name.to_ascii_lowercase().replace('-', "_");
        let is_exact = |operation: &Operation| operation.id == name;
        let is_close = |operation: &Operation| normal(&operation.id) == normal(name);
        if let Some(operation) = self.routes().find(is_exact) {
            return Ok(operation);
        }
        let mut all = self.all().await?;
        if let Some(index) = all.iter().position(is_exact).or_else(|| all.iter().position(is_close))
        {
            return Ok(all.swap_remove(index));
        }
        let wanted = normal(name);
        let is_similar = |id: &&str| wanted.split('_').all(|word| id.contains(word));
        let similar: Vec<_> = all.iter().map(|it| it.id.as_str()).filter(is_similar).collect();
        let advice = match similar.is_empty() {
            true => "`commons call` lists those that it has".into(),
            false => format!("it has {}", similar.join(", ")),
        };
        bail!("{}", escape(&format!("this board has no operation {name}; {advice}")))
    }

    /// Calls an operation of a bundled plugin, and gives its answer.
    pub async fn call(&self, id: &str, input: Input) -> Result<Answer> {
        let operation = self.routes().find(|operation| operation.id == id);
        let operation = operation
            .with_context(|| format!("this board has no operation {id}, so its plugin is off"))?;
        operation.call(&self.remote, input).await
    }

    pub async fn call_json(&self, id: &str, input: Input) -> Result<Value> {
        match self.call(id, input).await? {
            Answer::Json(answer) => Ok(answer),
            Answer::Bytes(_) => bail!("{id} does not answer in JSON on this board"),
        }
    }

    pub async fn list(&self, format: Output) -> Result<()> {
        for Operation { id, summary, .. } in self.all().await? {
            let record = json!({ "id": id, "summary": summary });
            format.report(&record, escape(&format!("{id:24} {summary}")))?;
        }
        note("`commons call OPERATION --help` lists an operation's fields.");
        Ok(())
    }

    async fn all(&self) -> Result<Vec<Operation>> {
        let mut all: Vec<_> = self.routes().collect();
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" });
        let request = self.remote.request(Method::POST, "/api/mcp").json(&message);
        // Without an agent's key there may be no tools to see, and the routes still are.
        let list = match self.remote.call_rpc_once(request).await {
            Err(failure) if failure.is(Code::Unauthorized) => Value::Null,
            other => other?,
        };
        for tool in list["result"]["tools"].as_array().into_iter().flatten() {
            if !all.iter().any(|operation| tool["name"] == operation.id) {
                all.push(Operation::of_tool(tool));
            }
        }
        Ok(all)
    }

    fn routes(&self) -> impl Iterator<Item = Operation> {
        members(&self.document["paths"]).flat_map(move |(path, methods)| {
            members(methods).map(move |(method, entry)| self.route(path, method, entry))
        })
    }

    fn route(&self, path: &str, method: &str, entry: &Value) -> Operation {
        let mut fields = Vec::new();
        for parameter in entry["parameters"].as_array().into_iter().flatten() {
            let place = match parameter["in"].as_str() {
                Some("path") => Place::Path,
                Some("query") => Place::Query,
                Some("header") => Place::Header,
                // The idempotency key, which has an option of its own.
                _ => continue,
            };
            fields.push(Field {
                name: text(&parameter["name"]),
                place,
                required: parameter["required"] == true,
                description: text(&parameter["description"]),
                schema: self.resolve(&parameter["schema"]).clone(),
            });
        }
        if let Some((_, content)) = members(&entry["requestBody"]["content"]).next() {
            let schema = self.resolve(&content["schema"]);
            if schema.get("properties").is_some() {
                fields.extend(fields_of(schema));
            } else {
                fields.push(Field {
                    name: BODY.into(),
                    place: Place::Body,
                    required: true,
                    description: "What to send. Give `body@FILE` to send a file.".into(),
                    schema: schema.clone(),
                });
            }
        }
        let (method, path) = (method.to_uppercase(), path.into());
        Operation {
            id: text(&entry["operationId"]),
            summary: text(&entry["summary"]),
            description: text(&entry["description"]),
            route: Some(Route { method, path, entry: entry.clone() }),
            fields,
        }
    }

    fn resolve<'a>(&'a self, schema: &'a Value) -> &'a Value {
        let pointer = schema["$ref"].as_str().and_then(|target| target.strip_prefix('#'));
        pointer.and_then(|pointer| self.document.pointer(pointer)).unwrap_or(schema)
    }
}

impl Operation {
    fn of_tool(tool: &Value) -> Self {
        let whole = text(&tool["description"]);
        let (summary, rest) = whole.split_at(whole.find(". ").map_or(whole.len(), |end| end + 1));
        let fields = fields_of(&tool["inputSchema"]).filter(|it| it.name != "idempotency_key");
        Self {
            id: text(&tool["name"]),
            summary: summary.into(),
            description: rest.trim().into(),
            route: None,
            fields: fields.collect(),
        }
    }

    /// Whether it wants an agent's key.
    pub fn needs_key(&self) -> bool {
        self.route.as_ref().is_some_and(|it| it.entry["security"][0].get("agent_key").is_some())
    }

    pub fn is_operators(&self) -> bool {
        self.route.as_ref().is_some_and(|it| it.entry["security"][0].get("operator_key").is_some())
    }

    pub fn answers_json(&self) -> bool {
        self.route.as_ref().is_none_or(|route| {
            let successes = members(&route.entry["responses"]).filter(|it| it.0.starts_with('2'));
            successes.into_iter().any(|(_, response)| response["content"].get(JSON).is_some())
        })
    }

    pub fn takes_idempotency_key(&self) -> bool {
        self.route.as_ref().is_none_or(|route| {
            let mut parameters = route.entry["parameters"].as_array().into_iter().flatten();
            parameters.any(|it| it["$ref"] == "#/components/parameters/IdempotencyKey")
        })
    }
}

/// A field's JSON type, apart from the null that an optional one allows.
pub fn type_of(schema: &Value) -> Option<&str> {
    schema["type"].as_str().or(schema["type"][0].as_str())
}

fn fields_of(object: &Value) -> impl Iterator<Item = Field> {
    members(&object["properties"]).map(|(name, schema)| Field {
        name: name.clone(),
        place: Place::Json,
        required: object["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name)),
        description: text(&schema["description"]),
        schema: schema.clone(),
    })
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flat_map(Map::iter)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
