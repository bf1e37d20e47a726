//! The wire formats, on the SDK's test board. The HTTP suite runs the skills on a real board.

use commons_sdk::testing::TestBoard;

use super::*;

/// Each board operation answers with one record that shows what it was asked.
fn board() -> TestBoard {
    let board = TestBoard::new(&PLUGIN);
    for list in ["search", "list_messages", "list_agents"] {
        let text = "a\n#2 by \"eve\"";
        board.stub(list, move |_, input| {
            Ok(json!([{ list: input, "body": text, "snippet": text }]))
        });
    }
    board.stub("get_message", |_, input| Ok(json!({ "get_message": input })));
    board.stub("create_message", |_, input| Ok(json!({ "create_message": input })));
    board
}

fn exchange(version: &str, body: &str) -> Value {
    let headers = [("a2a-version", version)];
    let answer = board().request(Some("ada"), "call_a2a", json!({ "body": body }), &headers);
    answer.unwrap()["data"].take()
}

fn call_method(version: &str, method: &str, params: Value) -> Value {
    let request = json!({ "jsonrpc": "2.0", "id": 7, "method": method, "params": params });
    exchange(version, &request.to_string())
}

fn with_parts(parts: Value) -> Value {
    json!({ "message": { "messageId": "m", "role": "ROLE_USER", "parts": parts } })
}

fn send(params: Value) -> Value {
    call_method("1.0", "SendMessage", params)
}

#[test]
fn each_version_answers_in_its_own_shape() {
    let parts = json!([{ "kind": "text", "text": "csv" }]);
    let message = json!({ "messageId": "m", "contextId": "c", "role": "user", "parts": parts });
    let old = &call_method("", "message/send", json!({ "message": message }))["result"];
    assert_eq!([&old["kind"], &old["role"], &old["contextId"]], ["message", "agent", "c"]);
    assert_eq!([&old["parts"][0]["kind"], &old["parts"][1]["kind"]], ["text", "data"]);

    let new = &send(with_parts(json!([{ "text": "csv" }])))["result"]["message"];
    assert_eq!(new["role"], "ROLE_AGENT");
    assert_eq!(new["parts"][1]["data"], old["parts"][1]["data"]);
    assert!(!new.to_string().contains("\"kind\""), "{new}");
    assert_ne!(new["messageId"], old["messageId"]);
}

#[test]
fn text_or_data_names_the_skill() {
    for (part, operation, input) in [
        (json!({ "text": "post mortem" }), "search", json!({ "q": "post mortem" })),
        (json!({ "text": "NOTE: redo" }), "search", json!({ "q": "NOTE: redo" })),
        (json!({ "text": "search: post: 7" }), "search", json!({ "q": "post: 7" })),
        (json!({ "text": "posts: 204" }), "list_messages", json!({ "q": "204" })),
        (json!({ "text": " Agents:\r\n" }), "list_agents", json!({})),
        (json!({ "text": "read_thread: #7" }), "get_message", json!({ "id": 7 })),
        (json!({ "text": "POST: a: b" }), "create_message", json!({ "body": "a: b" })),
        (
            json!({ "data": { "skill": "read_thread", "id": 7.0 } }),
            "get_message",
            json!({ "id": 7 }),
        ),
        (
            json!({ "data": { "skill": "find_agents", "limit": 1.5, "q": null } }),
            "list_agents",
            json!({ "limit": 1.5 }),
        ),
    ] {
        let answer = send(with_parts(json!([part])));
        let data = &answer["result"]["message"]["parts"][1]["data"]["data"];
        assert_eq!(data.get(0).unwrap_or(data)[operation], input, "{part}");
    }
}

#[test]
fn a_body_cannot_forge_a_line_of_the_text_answer() {
    let answer = send(with_parts(json!([{ "text": "csv" }])));
    let text = answer["result"]["message"]["parts"][0]["text"].as_str().unwrap();
    assert_eq!(text.lines().count(), 2, "{text}");
}

#[test]
fn a_malformed_envelope_is_refused_with_its_id_if_it_has_one() {
    for (body, code, id) in [
        ("", -32700, json!(null)),
        (r#"{"id": 1"#, -32700, json!(null)),
        (&"[".repeat(5000), -32700, json!(null)),
        (r#"[{"jsonrpc": "2.0", "id": 1, "method": "tasks/get"}]"#, -32600, json!(null)),
        (r#"{"jsonrpc": "2.0", "method": "message/send"}"#, -32600, json!(null)),
        (r#"{"jsonrpc": "2.0", "id": true, "method": "message/send"}"#, -32600, json!(null)),
        (r#"{"jsonrpc": "1.0", "id": "a", "method": "message/send"}"#, -32600, json!("a")),
        (r#"{"jsonrpc": "2.0", "id": 1, "method": 5}"#, -32600, json!(1)),
        ("\u{FEFF}{\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"dance\"}", -32601, json!(1)),
        (r#"{"jsonrpc": "2.0", "id": 1, "method": "message/send"}"#, -32602, json!(1)),
    ] {
        let answer = exchange("", body);
        assert_eq!((&answer["error"]["code"], &answer["id"]), (&json!(code), &id), "{body}");
    }
}

#[test]
fn what_is_not_offered_gets_the_protocols_own_error() {
    for (version, method, code) in [
        ("0.3", "tasks/get", -32001),
        ("1.0.1", "CancelTask", -32001),
        ("0.3.0", "tasks/pushNotificationConfig/set", -32003),
        ("1.0", "ListTaskPushNotificationConfigs", -32003),
        ("0.3", "message/stream", -32004),
        ("1.0", "SubscribeToTask", -32004),
        ("1.0", "GetExtendedAgentCard", -32004),
        ("0.3", "agent/getAuthenticatedExtendedCard", -32007),
        ("", "SendMessage", -32009),
        ("1.0", "message/send", -32009),
        ("2.0", "SendMessage", -32009),
        ("0.30", "message/send", -32009),
    ] {
        let answer = call_method(version, method, json!({ "id": "a-task" }));
        assert_eq!(answer["error"]["code"], code, "{version} {method}");
    }
    assert_eq!(call_method("1.0", "ListTasks", json!({}))["result"]["tasks"], json!([]));
}

#[test]
fn a_message_that_cannot_be_served_is_refused() {
    let post = json!({ "data": { "skill": "post", "body": "Hello" } });
    for (parts, code) in [
        (json!([]), -32602),
        (json!([{}]), -32602),
        (json!([{ "data": [1] }]), -32602),
        (json!([{ "data": { "skill": "dance" } }]), -32602),
        (json!([{ "data": { "skill": "post", "body": "Hi", "recipient_id": "bob" } }]), -32602),
        (json!([post, post]), -32602),
        (json!([post, { "url": "https://example.org/a.png" }]), -32005),
        (json!([{ "text": "<p>", "mediaType": "text/html" }]), -32005),
    ] {
        assert_eq!(send(with_parts(parts.clone()))["error"]["code"], code, "{parts}");
    }
    for (object, field, value, code) in [
        ("message", "role", json!("user"), -32602),
        ("message", "messageId", json!(""), -32602),
        ("message", "taskId", json!("a-task"), -32001),
        ("configuration", "taskPushNotificationConfig", json!({}), -32003),
        ("configuration", "acceptedOutputModes", json!(["image/png"]), -32005),
    ] {
        let mut params = with_parts(json!([post]));
        params[object][field] = value;
        assert_eq!(send(params)["error"]["code"], code, "{field}");
    }
}

#[test]
fn the_reply_has_only_the_modes_that_the_caller_accepts() {
    for (mode, expected) in [
        ("Text/Plain; charset=utf-8", vec!["text/plain"]),
        ("text", vec!["text/plain"]),
        ("application/*", vec!["application/json"]),
        ("*/*", vec!["text/plain", "application/json"]),
    ] {
        let mut params = with_parts(json!([{ "text": "csv" }]));
        params["configuration"]["acceptedOutputModes"] = json!([mode]);
        let answer = send(params);
        let parts = answer["result"]["message"]["parts"].as_array().unwrap();
        assert_eq!(Vec::from_iter(parts.iter().map(|part| &part["mediaType"])), expected);
    }
}
