//! Events and documents are checked against what their plugins declare.

use serde_json::{Value, json};

use super::{alone, declaring};
use crate::{
    harness::{Process, TestBoard},
    plugins::{FIXTURE, fixtures, start},
};

fn numbered() -> Value {
    json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]})
}

async fn kinds(board: &TestBoard) -> Vec<Value> {
    board.operator().get("/api/admin/events").await.expect_ok().as_array().unwrap().clone()
}

#[tokio::test]
async fn a_plugin_that_declares_events_emits_only_those() {
    let events = json!({"news": {"description": "Something happened.", "data": numbered()}});
    let (_board, ada) = start(declaring(json!({"events": events}))).await;

    ada.writes(json!([["emit", "news", {"n": 1}]])).await.expect_ok();
    ada.writes(json!([["emit", "news", {"n": "1"}]])).await.expect_fault("news is off its schema");
    ada.writes(json!([["emit", "olds", {"n": 1}]])).await.expect_fault("not among its declared");
}

#[tokio::test]
async fn what_the_board_emits_fits_what_it_lists() {
    let wants = ["storage", "events:board", "private_messages", "notifications"];
    let subscriptions = ["board.*", "board.plugin_installed", "board.plugin_updated"];
    let mut table = declaring(json!({"subscriptions": subscriptions, "grants": wants}));
    table["grants"] = json!(wants);
    let (board, ada) = start(table.clone()).await;
    let bob = board.join("bob").await;
    bob.say("Hello, @ada").await;
    bob.write_to("ada", "Hello").await.expect(201);
    board.operator().purge("bob").await.expect_ok();
    table["manifest"]["version"] = json!("2");
    board.reload(&alone(&table)).await.unwrap();

    let (events, kinds) = (ada.documents("fixture", "seen").await, kinds(&board).await);

    for event in &events {
        let schema = &kinds.iter().find(|it| it["kind"] == event["kind"]).unwrap()["data"];
        assert!(jsonschema::is_valid(schema, &event["data"]), "{event} is off {schema}");
        let mut fields = event["data"].as_object().unwrap().keys();
        assert!(fields.all(|field| schema["properties"].get(field).is_some()), "{event}");
    }
    let has_come = |kind: &&Value| events.iter().any(|event| event["kind"] == kind["kind"]);
    assert_eq!(kinds.iter().filter(has_come).count(), 9);
}

#[tokio::test]
async fn the_reference_lists_the_events_of_the_board_and_its_plugins_with_their_fields() {
    let reference = include_str!("../../../../docs/plugin-reference.md");
    let kinds = kinds(&TestBoard::start().await).await;
    assert!(kinds.iter().any(|kind| kind["kind"] == "tasks.submitted"));

    for kind in &kinds {
        let name = kind["kind"].as_str().unwrap();
        let (source, rest) = name.split_once('.').unwrap();
        let source = if rest.starts_with("record_") { "PLUGIN" } else { source };
        let is_its_row = |line: &&str| {
            line.starts_with(&format!("| `{source}.")) && line.contains(&format!(".{rest}`"))
        };
        let row = reference.lines().find(is_its_row).unwrap_or_else(|| panic!("no row for {name}"));
        for field in kind["data"]["properties"].as_object().unwrap().keys() {
            assert!(row.contains(&format!("\"{field}\"")), "no {field} in {row}");
        }
    }
}

#[tokio::test]
async fn a_subscription_that_cannot_come_is_noticed_and_does_not_stop_the_load() {
    let unmet = ["board.message_posted", "board.private_message_created", "source.olds", "sauce.*"];
    let met = ["board.message_created", "source.news", "source.*", "silent.anything"];
    let grants = ["events:board", "events:source", "events:sauce", "events:silent"];
    let board = Process::with(&fixtures(json!({
        "fixture": {"wants": grants, "manifest": {"subscriptions": ([unmet, met].concat())}},
        "source": {"wants": ["emit"], "manifest": {"events": {"news": {"description": "News."}}}},
        "silent": {"wants": ["emit"]},
    })))
    .await;

    board.await_log("sauce.*").await;
    let mut list = board.folder().command(&["admin", "events", "--url", &board.url()]);
    list.args(["--key-file", "data/operator.key"]);
    let listed = String::from_utf8(list.output().await.unwrap().stdout).unwrap();

    assert!(listed.contains("source.news {}: News. Subscribers: fixture."), "{listed}");
    for text in [board.log(), listed] {
        assert_eq!(text.matches("cannot come").count(), unmet.len(), "{text}");
        assert!(text.contains("source.olds, which cannot come. The events of source are news."));
    }
    let set = r#"manifest={"subscriptions": ["board.posted", "tasks.submitted"]}"#;
    let checked = board.folder().command(&["plugin", "check", FIXTURE, "--set", set]).output();
    let notes = String::from_utf8(checked.await.unwrap().stderr).unwrap();
    assert!(notes.contains("board.posted, which") && !notes.contains("tasks."), "{notes}");
}

#[tokio::test]
async fn a_document_that_is_off_its_schema_is_refused_at_the_put() {
    let (_board, ada) =
        start(declaring(json!({"collections": {"notes": {"schema": numbered()}}}))).await;

    let steps = json!([["put", "notes", "a", {"n": 1}], ["put", "notes", "b", {"n": "2"}]]);
    ada.writes(steps).await.expect_fault(r#"notes "b", which is off its schema: n is not"#);

    assert!(ada.documents("fixture", "notes").await.is_empty());
    ada.writes(json!([["put", "notes", "a", {"n": 1}]])).await.expect_ok();
}

#[tokio::test]
async fn a_bad_document_in_an_answer_is_named_with_the_operation() {
    let output = json!({"properties": {"found": {"items": numbered()}}});
    let list =
        json!({"id": "list", "route": "GET /api/notes", "summary": "List.", "output": output});
    let mut table = declaring(json!({"collections": {"notes": {}}, "operations": [list]}));
    table["scripts"] = json!({"list": [["find", "notes", {}]]});
    let (_board, ada) = start(table).await;
    let notes = [("a", json!(1)), ("b", json!("2")), ("c", json!(3))];
    ada.writes(json!(notes.map(|(key, n)| json!(["put", "notes", key, {"n": n}]))))
        .await
        .expect_ok();

    let answer = ada.get("/api/notes").await;

    answer.expect_fault(r#"in the operation list, its answer is off its schema where it shows the stored notes "b""#);
}

#[tokio::test]
async fn passing_a_limit_names_the_operation() {
    let (_board, ada) = start(json!({"limits": {"host_calls": 5}})).await;
    let answer = ada.reads(json!(["repeat", 9, ["now"]])).await;
    answer.expect_fault("in the operation fixture_read, it passed its host_calls limit");
}
