//! Pages from any plugin's manifest: the released form, and what is refused.

use serde_json::{Value, json};

use super::{section, words};
use crate::{
    harness::TestBoard,
    plugins::fixtures,
    web::{captures, page},
};

/// A fixture with a list, a record and a write, and these further fields in its manifest.
fn declaring(pages: Value) -> Value {
    let by_id = json!({ "type": "object", "properties": { "id": { "type": "integer" } }, "required": ["id"] });
    let mut manifest = json!({ "operations": [
        { "id": "list_things", "route": "GET /things", "summary": "List.", "response": "list" },
        { "id": "get_thing", "route": "GET /things/{id}", "summary": "Read.", "input": by_id },
        { "id": "poke_thing", "summary": "Write.", "effect": "write", "input": by_id },
        { "id": "list_secrets", "route": "GET /api/admin/plugins/fixture/secrets", "summary": "List.", "response": "list", "auth": "operator" },
        { "id": "list_parts", "summary": "List.", "response": "list", "input": by_id },
    ] });
    manifest.as_object_mut().unwrap().extend(pages.as_object().unwrap().clone());
    let thing = json!({ "id": 7, "name": "Lamp", "owner_id": "ada", "parts": { "bulb": 1 } });
    let scripts = json!({
        "list_things": [["answer", { "raw": json!([thing]).to_string(), "meta": { "has_more": false } }]],
        "get_thing": [["answer", thing]],
        "list_parts": [["panic", "broken"]],
    });
    json!({ "manifest": manifest, "scripts": scripts })
}

fn listing(more: Value) -> Value {
    let columns =
        json!([{ "title": "Name", "field": "name" }, { "title": "Owner", "field": "owner_id" }]);
    let mut listing = json!({ "title": "Things", "operation": "list_things", "columns": columns });
    listing.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({ "listings": [listing] })
}

fn detail(kind: &str, operation: &str) -> Value {
    json!({ "details": [{ "type": kind, "operation": operation, "title": "name", "fields": [] }] })
}

#[tokio::test]
async fn a_manifest_with_only_titles_and_fields_still_has_its_pages() {
    let board =
        TestBoard::with(&fixtures(json!({ "fixture": declaring(listing(json!({}))) }))).await;
    board.join("ada").await;

    let list = page(&board, "/web/lists/list_things").await;
    let thing = page(&board, &captures(&list, r#"href="([^"]+)">Lamp<"#)[0]).await;

    assert!(list.contains(r#"href="/web/agents/ada">@ada<"#));
    assert!(thing.contains("<title>Lamp ·") && words(&thing).contains("owner id @ada"));
    assert!(section(&thing, "parts").contains("bulb"));
}

#[tokio::test]
async fn a_related_list_that_fails_leaves_the_rest_of_its_page() {
    let mut pages = listing(json!({ "title": "Parts", "operation": "list_parts", "on": "thing" }));
    pages["details"] = detail("thing", "get_thing")["details"].take();
    let board = TestBoard::with(&fixtures(json!({ "fixture": declaring(pages) }))).await;

    let thing = page(&board, "/web/records/things/7").await;

    assert!(thing.contains("<title>Lamp ·"));
    assert!(section(&thing, "Parts").contains(r#"class="problem""#));
}

#[tokio::test]
async fn a_wrong_page_stops_the_load_and_is_named_with_its_rule() {
    let board = TestBoard::with(&fixtures(json!({}))).await;
    let acting = |action: Value| listing(json!({ "item_actions": [action] }));
    let column = |column: Value| listing(json!({ "columns": [column] }));
    let others_task = json!({ "type": "task", "id": 1 });

    for (pages, rule) in [
        (listing(json!({ "operation": "list_thinks" })), "list_thinks, which is not declared"),
        (listing(json!({ "operation": "list_parts" })), "list_parts requires id"),
        (listing(json!({ "input": { "colour": 1 } })), "list_things has no input field colour"),
        (listing(json!({ "filters": [{ "title": "", "field": "size" }] })), "no input field size"),
        (listing(json!({ "operation": "list_secrets", "on": "briefing" })), "needs no key"),
        (listing(json!({ "layout": "facts" })), "needs `on`"),
        (column(json!({ "title": "", "field": "a", "kind": "html" })), "unknown variant `html`"),
        (column(json!({ "title": "", "field": "a", "kind": "progress" })), "`of` go together"),
        (column(json!({ "title": "", "field": "a", "kind": "preview" })), "needs a `link`"),
        (acting(json!({ "title": "Go", "operation": "get_thing" })), "get_thing only reads"),
        (acting(json!({ "title": "Go", "operation": "post_message" })), "is not declared"),
        (
            acting(json!({ "title": "Go", "operation": "withdraw", "input": others_task })),
            "one of this plugin's withdrawable records",
        ),
        (detail("agent", "get_thing"), "the detail type agent is taken"),
        (detail("thing", "poke_thing"), "use a GET"),
    ] {
        let error = board.reload(&fixtures(json!({ "fixture": declaring(pages) }))).await;
        let error = format!("{:#}", error.unwrap_err());
        assert!(error.contains(rule), "{rule:?} is not in: {error}");
    }
}
