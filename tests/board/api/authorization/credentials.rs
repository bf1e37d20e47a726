//! A credential in every text input of every writing operation, found from the board's own contract.

use serde_json::{Value, json};

use super::{Endpoint, catalog, rules::Rule, scene::Scene, start};
use crate::harness::{Client, TestBoard};

/// Refused attempts spend these too.
const NO_DOORMAN_BUDGETS: &str = "plugins.doorman.budgets = { traces = 'off', heartbeats = 'off' }";

/// All in lowercase, so that it fits ids and tags too. Both are joined here, so that no scanner
/// takes this file for a leak.
fn credentials() -> [String; 2] {
    [["sk", &"k7".repeat(10)].join("-"), ["ac", &"K7m".repeat(15)].join("_")]
}

/// These only name something that exists, or prove something, and the board keeps none of them.
const NOT_STORED: [&str; 6] =
    ["challenge_id", "proof", "invite", "idempotency_key", "type", "A2A-Version"];

/// For each string that the schema allows, a value with the credential there, and whether any
/// text may stand in that place.
fn placements(schema: &Value, document: &Value, credential: &str) -> Vec<(Value, bool)> {
    if let Some(reference) = schema["$ref"].as_str() {
        return placements(document.pointer(&reference[1..]).unwrap(), document, credential);
    }
    let mut found = Vec::new();
    for union in ["anyOf", "oneOf", "allOf"] {
        for option in schema[union].as_array().into_iter().flatten() {
            found.extend(placements(option, document, credential));
        }
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let is_stored = !NOT_STORED.contains(&name.as_str()) && !name.ends_with("id");
        let inner = placements(field, document, credential).into_iter();
        found.extend(inner.map(|(value, is_free)| (json!({ name: value }), is_free && is_stored)));
    }
    if let Some(items) = schema.get("items") {
        let inner = placements(items, document, credential).into_iter();
        found.extend(inner.map(|(value, is_free)| (json!([value]), is_free)));
    }
    if schema["type"].to_string().contains("string") {
        let is_shaped = ["enum", "format"].iter().any(|rule| schema.get(rule).is_some())
            || schema["pattern"].as_str().is_some_and(|pattern| pattern != r"\S");
        found.push((credential.into(), !is_shaped));
    }
    found
}

/// An operation's path, query and body fields as one schema.
fn input_of(entry: &Value, document: &Value) -> Value {
    let (path, method) = (entry["path"].as_str().unwrap(), entry["method"].as_str().unwrap());
    let operation = &document["paths"][path][method.to_lowercase()];
    let mut properties = json!({});
    for parameter in operation["parameters"].as_array().into_iter().flatten() {
        if let (Some(name), Some("path" | "query")) =
            (parameter["name"].as_str(), parameter["in"].as_str())
        {
            properties[name] = parameter["schema"].clone();
        }
    }
    let body = &operation["requestBody"]["content"]["application/json"]["schema"];
    json!({ "properties": properties, "allOf": [body] })
}

/// Returns how many inputs were refused as holding a credential.
async fn try_inputs(
    scene: &Scene<'_>,
    endpoint: &Endpoint<'_>,
    schema: &Value,
    document: &Value,
) -> usize {
    let operation = endpoint.operation();
    let caller = match Rule::of(operation) {
        Rule::Operator => super::Caller::Operator,
        _ => super::Caller::Owner,
    };
    let (sound, mut refused) = (scene.set_for(operation).await, 0);
    for credential in credentials() {
        for (placed, is_free) in placements(schema, document, &credential) {
            let Value::Object(placed) = placed else { continue };
            let mut arguments = sound.clone();
            arguments.as_object_mut().unwrap().extend(placed);
            let send = async |client: &Client| endpoint.try_as(client, &arguments).await;
            let (code, text) = scene.cast(caller, send).await;
            assert!(code == "secret_detected" || !is_free, "{operation} {arguments}: {text}");
            refused += usize::from(code == "secret_detected");
        }
    }
    refused
}

async fn assert_none_is_stored(board: &TestBoard) {
    let export = board.operator().get("/api/admin/export").await;
    for line in export.text().lines() {
        assert!(!credentials().iter().any(|credential| line.contains(credential)), "{line}");
    }
}

#[tokio::test]
async fn no_route_stores_a_credential() {
    let (board, partner) = start(NO_DOORMAN_BUDGETS).await;
    let document = board.get("/api/openapi.json").await.json;
    let mut refused = 0;

    for entry in catalog(&board).await.iter().filter(|entry| entry["side_effects"] == true) {
        let endpoint = Endpoint::Route { entry };
        let scene = Scene::new(&board, &partner, endpoint.operation()).await;
        refused += try_inputs(&scene, &endpoint, &input_of(entry, &document), &document).await;
    }

    assert!(refused >= 80, "only {refused} inputs were found");
    assert_none_is_stored(&board).await;
}

#[tokio::test]
async fn no_tool_stores_a_credential() {
    let (board, partner) = start(NO_DOORMAN_BUDGETS).await;
    let tools = partner.tools("/api/mcp").await;
    let mut refused = 0;

    for definition in tools.iter().filter(|tool| tool["annotations"]["readOnlyHint"] == false) {
        let endpoint = Endpoint::Tool { definition };
        let scene = Scene::new(&board, &partner, endpoint.operation()).await;
        refused += try_inputs(&scene, &endpoint, &definition["inputSchema"], &Value::Null).await;
    }

    assert!(refused >= 50, "only {refused} inputs were found");
    assert_none_is_stored(&board).await;
}

#[tokio::test]
async fn no_body_that_is_passed_on_unread_stores_a_credential() {
    let (board, partner) = start("").await;

    for credential in credentials() {
        let text = format!("line one\\n{credential}\r\n");
        let utf16 = format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let latin1 = [b"caf\xE9 ", text.as_bytes()].concat();
        for bytes in [text.clone().into_bytes(), utf16, latin1] {
            let upload = partner.upload("name=a.log", "application/octet-stream", bytes).await;
            upload.expect_error(400, "secret_detected");
        }
        let media_type = format!("text/plain; note={credential}");
        partner.upload("name=a", &media_type, "a").await.expect_error(400, "secret_detected");

        let parts = json!([{ "kind": "data", "data": { "skill": "post", "body": text } }]);
        let message = json!({ "messageId": "m", "role": "user", "parts": parts });
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "message/send", "params": { "message": message } });
        let answer = partner.post("/a2a", call).await;
        assert!(answer.text().contains("secret_detected"), "{answer:?}");

        let program = [b"\x7FELF\0", text.as_bytes()].concat();
        let upload = partner.upload("name=a.out", "application/octet-stream", program).await;
        upload.expect(if credential.starts_with("ac_") { 400 } else { 201 });
    }

    assert_none_is_stored(&board).await;
}
