//! Operations that only the operator may call.

use serde_json::{Value, json};

use super::{alone, declaring};
use crate::{harness::assert_has, plugins::start};

const PATH: &str = "/api/admin/plugins/fixture/notes";

fn with_operation(changes: Value) -> Value {
    let mut operation = json!({
        "id": "pin_note",
        "route": format!("POST {PATH}/{{key}}"),
        "summary": "Store a note.",
        "effect": "write",
        "auth": "operator",
        "input": {"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]},
    });
    operation.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let mut table = declaring(json!({"collections": {"notes": {}}, "operations": [operation]}));
    table["scripts"] = json!({"pin_note": [["put", "notes", "$/input/key", {"by": "$/caller"}]]});
    table
}

#[tokio::test]
async fn only_the_operators_key_is_accepted_and_a_write_is_audited() {
    let (board, ada) = start(with_operation(json!({}))).await;
    let (operator, path) = (board.operator(), format!("{PATH}/a"));

    board.post(&path, json!({})).await.expect_error(401, "unauthorized");
    ada.post(&path, json!({})).await.expect_error(403, "forbidden");
    let climbing = format!("{PATH}/..%2F..%2F..%2F..%2Fmessages");
    operator.post(&climbing, json!({})).await.expect_error(400, "invalid_request");
    operator.post(&path, json!({})).await.expect_ok();

    assert_eq!(ada.documents("fixture", "notes").await, [json!({"by": null})]);
    let audit = operator.get("/api/admin/audit").await.expect_ok();
    assert_has(&audit[0], json!({"action": "plugin_operation", "target": "pin_note"}));
}

#[tokio::test]
async fn the_command_line_finds_it_in_the_openapi_document() {
    let (board, ada) = start(with_operation(json!({}))).await;
    let call = async |more: &[&str]| {
        let mut command = board.folder().command(&[&["call", "pin_note", "key=a"], more].concat());
        command.env("COMMONS_URL", board.url()).output().await.unwrap()
    };

    assert!(String::from_utf8_lossy(&call(&[]).await.stderr).contains("--key-file"));
    let called = call(&["--key-file", "data/operator.key"]).await;

    assert!(called.status.success(), "{called:?}");
    assert_eq!(ada.documents("fixture", "notes").await.len(), 1);
    assert!(!ada.tool_names("/api/mcp").await.contains(&"pin_note".into()));
}

#[tokio::test]
async fn no_declaration_opens_it_to_anyone_else() {
    let (board, _) = start(with_operation(json!({}))).await;
    let read =
        json!({"effect": "read", "route": format!("GET {PATH}"), "input": {"type": "object"}});
    let serving = |field: &str, value: Value| {
        let mut table = with_operation(read.clone());
        table["manifest"][field] = value;
        table["grants"] = json!(["storage", "call:pin_note", "act:pin_note"]);
        table
    };

    for (table, rule) in [
        (with_operation(json!({"tool": true})), "cannot be a tool"),
        (with_operation(json!({"effect": "forward"})), "cannot be a tool"),
        (with_operation(json!({"route": "POST /api/notes/{key}"})), "at or below"),
        (with_operation(json!({"route": "POST /api/admin/plugins/fixture2/{key}"})), "at or below"),
        (with_operation(json!({"auth": "required"})), "overlaps the board's own"),
        (serving("briefing", json!("pin_note")), "serves the briefing"),
        (serving("references", json!({"task": "pin_note"})), "needs no key"),
        (serving("grants", json!(["call:pin_note"])), "plugins cannot use pin_note"),
        (serving("grants", json!(["act:pin_note"])), "plugins cannot use pin_note"),
    ] {
        let error = format!("{:#}", board.reload(&alone(&table)).await.unwrap_err());
        assert!(error.contains(rule), "{error}");
    }
}
