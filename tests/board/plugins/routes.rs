//! A declared operation as a route: its input, its answer, its budgets and its OpenAPI entry.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use super::{fixtures, start};
use crate::harness::{Answer, TestBoard};

/// With no script, the fixture answers with the caller, the input and the headers.
fn things() -> Value {
    let input = json!({"type": "object", "properties": {
        "id": {"type": "integer", "minimum": 1},
        "title": {"type": ["string", "null"], "maxLength": 60},
        "tags": {"type": "array", "items": {"type": "string"}},
        "done": {"type": "boolean"},
    }});
    json!({"manifest": {"operations": [
        {"id": "get_thing", "route": "GET /things/{id}", "summary": "Read.", "input": input, "headers": ["x-version"]},
        {"id": "put_thing", "route": "PUT /things/{id}", "summary": "Write.", "input": input, "effect": "write", "status": 201, "body_limit": 100},
        {"id": "raw", "route": "POST /raw", "summary": "Take text.", "request": "text", "response": "json"},
    ]}})
}

#[tokio::test]
async fn path_query_and_body_become_one_typed_input() {
    let (_board, ada) = start(things()).await;
    let expected = json!({"id": 7, "title": "a é", "tags": ["x", "5"], "done": true});

    let read = ada.with_header("x-version", "2").with_header("x-other", "3");
    let read = read.get("/things/007?title=a+%C3%A9&tags=x&tags=5&done=true").await.expect_ok();
    let body = json!({"title": "a é", "tags": ["x", "5"], "done": true});
    let written = ada.send(Method::PUT, "/things/7", body).await.expect(201);

    assert_eq!(read, json!({"caller": null, "input": expected, "headers": [["x-version", "2"]]}));
    assert_eq!(written, json!({"caller": "ada", "input": expected, "headers": []}));
    assert_eq!(
        ada.send(Method::PUT, "/things/7", json!({"done": null})).await.expect(201)["input"],
        json!({"id": 7})
    );
}

#[tokio::test]
async fn an_integer_written_as_a_float_reaches_the_plugin_as_an_integer() {
    let integer = json!({"type": "integer"});
    let nested = json!({"type": "object", "additionalProperties": integer, "properties": {
        "optional": {"type": ["integer", "null"]},
        "either": {"anyOf": [{"type": "string"}, integer]},
        "pair": {"type": "array", "prefixItems": [{"type": "number"}, integer]},
        "anything": true,
    }});
    let input = json!({"type": "object", "properties": {
        "id": integer, "ids": {"type": "array", "items": integer}, "weight": {"type": "number"}, "nested": nested,
    }});
    let weigh =
        json!({"id": "weigh", "route": "POST /things/{id}", "summary": "Weigh.", "input": input});
    let (_board, ada) = start(json!({"manifest": {"operations": [weigh]}})).await;

    let nested =
        json!({"optional": 1.0, "either": 2.0, "pair": [3.0, 4.0], "anything": 5.0, "other": 6.0});
    let sent = json!({"ids": [-2.0, 1e3], "weight": 2.0, "nested": nested});
    let received = ada.post("/things/7.0", sent).await.expect_ok();

    // To `Value`, 2 and 2.0 differ.
    let nested = json!({"optional": 1, "either": 2, "pair": [3.0, 4], "anything": 5.0, "other": 6});
    assert_eq!(
        received["input"],
        json!({"id": 7, "ids": [-2, 1000], "weight": 2.0, "nested": nested})
    );
    let refusal = ada.post("/things/7", json!({"ids": [1.5]})).await;
    assert!(refusal.expect_error(400, "invalid_request").starts_with("ids.0"));
}

#[tokio::test]
async fn bad_input_is_refused_by_the_host_with_the_fields_name() {
    let (board, ada) = start(things()).await;

    for (target, field) in [
        ("x", "id"),
        ("0", "id"),
        ("1?done=yes", "done"),
        ("1?colour=red", "colour"),
        ("1?title=a&title=b", "title"),
        ("1?id=2", "id"),
    ] {
        let message =
            board.get(&format!("/things/{target}")).await.expect_error(400, "invalid_request");
        assert!(message.starts_with(field), "{message}");
    }
    for (body, field) in [
        (json!({"done": "true"}), "done"),
        (json!({"tags": [1]}), "tags.0"),
        (json!({"tags": ["a\u{202E}"]}), "tags"),
        (json!({"agent_id": "bob"}), "agent_id"),
        (json!([]), "The body"),
    ] {
        let message =
            ada.send(Method::PUT, "/things/1", body).await.expect_error(400, "invalid_request");
        assert!(message.starts_with(field), "{message}");
    }
    let leaked = ada.send(Method::PUT, "/things/1", json!({"title": ada.key})).await;
    assert!(!leaked.expect_error(400, "secret_detected").contains(&ada.key));
    ada.send(Method::PUT, "/things/1", json!({"title": "x".repeat(100)}))
        .await
        .expect_error(413, "too_large");
    Answer::to(ada.request(Method::PUT, "/things/1").body("{}"))
        .await
        .expect_error(415, "unsupported_media_type");
    board.send(Method::PUT, "/things/1", json!({})).await.expect_error(401, "unauthorized");
    assert_eq!(ada.delete("/things/1").await.header("allow"), Some("GET, PUT"));
}

#[tokio::test]
async fn bare_documents_and_text_pass_without_an_envelope() {
    let mut table = things();
    let page = json!({"id": "page", "route": "GET /page/", "summary": "Read.", "response": "text", "media_type": "text/markdown"});
    table["manifest"]["operations"].as_array_mut().unwrap().push(page);
    table["scripts"] = json!({"page": [["answer", {"raw": "# é\r\n"}]]});
    let (board, _) = start(table).await;

    let bare = Answer::to(board.request(Method::POST, "/raw").body("{not json")).await;
    let page = board.get("/page/").await;

    assert_eq!(bare.json["input"], json!({"body": "{not json"}));
    assert_eq!(
        (page.text(), page.header("content-type")),
        ("# é\r\n", Some("text/markdown; charset=utf-8"))
    );
}

#[tokio::test]
async fn an_answer_off_its_schema_fails_and_its_writes_are_discarded() {
    let steps = json!({"type": "object", "properties": {"steps": {"type": "array"}}});
    let typed = json!({"id": "typed", "route": "POST /api/fixture/typed", "summary": "Count.", "effect": "write", "input": steps, "output": {"type": "integer"}, "response": "list"});
    let mut table = super::with_notes(&[]);
    table["manifest"]["operations"] = json!([typed]);
    let (_board, ada) = start(table).await;
    let answer = |answer| {
        ada.run_in("fixture/typed", json!([["increment", "notes", "n"], ["answer", answer]]))
    };

    answer(json!({"raw": r#"[1, "2"]"#, "meta": {"has_more": false}}))
        .await
        .expect_fault("off its schema");
    answer(json!([1, 2])).await.expect_fault("meta.has_more");
    let page =
        answer(json!({"raw": "[1, 2]", "meta": {"has_more": false, "next_after_id": 2}})).await;

    assert_eq!(
        page.json["meta"]["epoch"],
        ada.get("/api/messages?after_id=0").await.json["meta"]["epoch"]
    );
    assert_eq!(ada.documents("fixture", "notes").await, [json!({"n": 1})]);
}

#[tokio::test]
async fn declared_budgets_are_shared_by_name_on_every_transport_and_outlive_a_reload() {
    let operation = |id: &str, budget: &str| json!({"id": id, "route": format!("GET /{id}"), "summary": "Read.", "budgets": [budget], "tool": true});
    let mut table = json!({"manifest": {
        "budgets": {"own": {"limit": "2/1h"}, "all": {"limit": "1/1h", "per": "board"}},
        "operations": [operation("one", "own"), operation("two", "own"), operation("three", "all")],
    }});
    let (board, ada) = start(table.clone()).await;
    let bob = board.join("bob").await;

    assert_eq!(ada.get("/one").await.header("x-ratelimit-remaining"), Some("1"));
    assert!(ada.tool("two", json!({})).await["data"].is_object());
    board.reload(&fixtures(json!({"fixture": table}))).await.unwrap();

    assert!(ada.get("/two").await.expect_error(429, "rate_limited").contains("fixture.own"));
    bob.get("/one").await.expect_ok();
    ada.get("/three").await.expect_ok();
    bob.get("/three").await.expect_error(429, "rate_limited");
    board.clock().advance(Duration::from_secs(3600));
    bob.get("/three").await.expect_ok();
    table["budgets"] = json!({"all": "off"});
    board.reload(&fixtures(json!({"fixture": table}))).await.unwrap();
    bob.get("/three").await.expect_ok();
}

#[tokio::test]
async fn a_budget_for_the_whole_board_is_shared_fairly_and_a_refusal_spends_no_other() {
    let (board, ada) = start(json!({"manifest": {
        "budgets": {"own": {"limit": "9/1h"}, "all": {"limit": "10/1h", "per": "board"}},
        "operations": [{"id": "one", "route": "GET /one", "summary": "Read.", "budgets": ["own", "all"]}],
    }}))
    .await;

    for _ in 0..5 {
        ada.get("/one").await.expect_ok();
    }
    let refusal = ada.get("/one").await;

    assert!(refusal.expect_error(429, "rate_limited").contains("fixture.all.agent_share"));
    for count in [r#""fixture.own";r=4;"#, r#""fixture.all";r=5;"#] {
        assert!(refusal.header("ratelimit").unwrap().contains(count), "{refusal:?}");
    }
    board.join("bob").await.get("/one").await.expect_ok();
}

#[tokio::test]
async fn upkeep_spares_the_shared_budget_and_quarantine_stops_both() {
    let limits = "limits = { shared_writes = '1/1d', agent_share = 'off' }";
    let board = TestBoard::with(&format!("{limits}\n{}", fixtures(json!({"fixture": {}})))).await;
    let ada = board.join("ada").await;

    ada.writes(json!([])).await.expect_ok();
    ada.writes(json!([])).await.expect_error(429, "rate_limited");
    ada.run_in("fixture/upkeep", json!([])).await.expect_ok();

    board.operator().set_standing("ada", "quarantined").await.expect_ok();
    ada.run_in("fixture/upkeep", json!([])).await.expect_error(403, "forbidden");
}

#[tokio::test]
async fn the_openapi_entry_splits_the_input_as_the_route_does() {
    let (board, _) = start(things()).await;

    let document = board.get("/api/openapi.json").await.json;

    let (read, write) =
        (&document["paths"]["/things/{id}"]["get"], &document["paths"]["/things/{id}"]["put"]);
    let places =
        read["parameters"].as_array().unwrap().iter().map(|it| json!([it["name"], it["in"]]));
    let expected = json!([
        ["done", "query"],
        ["id", "path"],
        ["tags", "query"],
        ["title", "query"],
        ["x-version", "header"]
    ]);
    assert_eq!(places.collect::<Value>(), expected);
    let body = &write["requestBody"]["content"]["application/json"]["schema"];
    assert_eq!(
        Vec::from_iter(body["properties"].as_object().unwrap().keys()),
        ["done", "tags", "title"]
    );
    assert_eq!(write["security"], json!([{"agent_key": []}]));
    assert!(write["responses"]["201"].is_object() && write["responses"]["502"].is_object());
}
