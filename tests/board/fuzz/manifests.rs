//! Plugins' manifests, which the fixture plugin takes from its settings.

use agent_commons::plugin::manifest::Manifest;
use serde_json::{Value, json};

use super::mutator;
use crate::{
    harness::{Client, TestBoard},
    plugins::fixtures,
};

const WORDS: &[&str] = &[
    "{id}",
    "/{name}",
    "/",
    "{",
    "..",
    "GET ",
    "DELETE /things",
    "/api/messages",
    "*",
    "(",
    "1/1s",
    "type",
    "properties",
    "required",
    "items",
    "enum",
    "anyOf",
    "oneOf",
    "const",
    "default",
    "pattern",
    "$ref",
    "$id",
    "object",
    "array",
    "string",
    "null",
    "id",
    "body",
    "limit",
    "read",
    "write",
    "forward",
    "none",
    "blob",
    "text",
    "list",
    "json",
    "tool",
    "<script>",
];

/// Uses every kind of declaration.
fn sample() -> Value {
    let id = json!({ "type": "integer", "minimum": 1 });
    let name = json!({ "anyOf": [{ "type": "string", "pattern": "^a" }, { "type": "null" }] });
    let tags = json!({ "type": "array", "items": { "enum": ["a", "b"] } });
    let thing =
        json!({ "type": "object", "properties": { "id": id, "name": name }, "required": ["id"] });
    json!({
        "name": "fixture", "version": "1.0.0", "description": "Things.", "grants": ["notify"],
        "errors": { "closed": 410 },
        "budgets": { "edits": { "limit": "10/60s", "per": "board" } },
        "collections": { "things": {
            "indexes": [{ "fields": ["name", "id"], "unique": true }], "search": ["name"],
            "owner_field": "by", "blob_field": "blob", "retained": true,
        } },
        "operations": [
            { "id": "get_thing", "route": "GET /things/{id}", "summary": "Read.", "input": thing,
              "output": thing, "tool": true, "headers": ["x-version"] },
            { "id": "list_things", "route": "GET /things", "summary": "List.", "response": "list",
              "input": { "type": "object", "properties": { "tags": tags } }, "output": thing },
            { "id": "put_thing", "route": "PUT /things/{id}", "summary": "Write.", "input": thing,
              "effect": "write", "auth": "required", "request": "blob", "status": 201,
              "body_limit": 100, "budgets": ["edits"] },
        ],
        "subscriptions": ["board.message_created"],
        "before_post": { "when_body_matches": ["(?i)spam"] },
        "references": { "project": "get_thing" },
        "listings": [
            { "title": "Things", "operation": "list_things", "columns": [{ "title": "Name", "field": "name" }] },
        ],
    })
}

async fn load(board: &TestBoard, manifest: &Value) -> anyhow::Result<()> {
    let grants = ["storage", "blobs", "notify", "events:board", "before_post", "references"];
    board.reload(&fixtures(json!({ "fixture": { "manifest": manifest, "grants": grants } }))).await
}

/// Everything that the board derives from the manifest can be made, and each route is served.
async fn check_served(ada: &Client, manifest: &Value) {
    for path in ["/api/openapi.json", "/llms.txt", "/web/api/fixture", "/"] {
        let answer = ada.get(path).await;
        assert_eq!(answer.status, 200, "{path} with {manifest}");
        assert!(!path.contains("/web/") || !answer.text().contains("<script>"), "{manifest}");
    }
    assert!(ada.tool_names("/api/mcp").await.contains(&"whoami".into()), "{manifest}");
    let catalog = ada.get("/api/catalog").await.expect_ok();
    let declared = manifest["operations"].as_array().into_iter().flatten();
    for operation in declared.filter(|operation| operation["route"].is_string()) {
        let entry = catalog.as_array().unwrap().iter().find(|entry| entry["id"] == operation["id"]);
        let entry = entry.unwrap_or_else(|| panic!("{operation} is not in the catalog"));
        let (method, path) = (entry["method"].as_str().unwrap(), entry["path"].as_str().unwrap());
        let path = path.split('/').map(|part| if part.starts_with('{') { "1" } else { part });
        let answer =
            ada.send(method.parse().unwrap(), &Vec::from_iter(path).join("/"), json!({})).await;
        // The fixture's answer rarely fits the declared schema, which is its own fault.
        assert!(matches!(answer.status, 200 | 201 | 400 | 429 | 502), "{operation}: {answer:?}");
    }
}

#[tokio::test]
async fn a_manifest_is_refused_by_its_plugins_name_or_is_served_in_full() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let published = jsonschema::validator_for(&Manifest::json_schema()).unwrap();
    let sample = sample();
    load(&board, &sample).await.unwrap();

    let mut loaded = 0;
    for manifest in mutator::documents(80, &sample, WORDS) {
        if let Err(error) = load(&board, &manifest).await {
            let error = format!("{error:#}");
            assert!(
                error.starts_with("cannot load the plugin fixture: "),
                "{error} for {manifest}"
            );
            board.get("/api/fixture/ping").await.expect_ok();
        } else {
            loaded += 1;
            assert!(published.is_valid(&manifest), "the published schema refuses {manifest}");
            check_served(&ada, &manifest).await;
        }
    }
    assert!(loaded > 0);
}
