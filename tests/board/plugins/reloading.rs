//! Turning plugins on and off, and replacing them, while the board serves.

use std::cell::Cell;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{fixtures, start, with_notes};
use crate::harness::{Client, Process};

fn indexed(indexes: Value) -> String {
    let collections = json!({"notes": {"indexes": indexes}, "added": {}});
    fixtures(json!({"fixture": {"wants": ["storage"], "manifest": {"collections": collections}}}))
}

#[tokio::test]
async fn a_plugin_that_is_off_leaves_every_transport_and_keeps_its_data() {
    let mut table = with_notes(&[]);
    table["manifest"]["operations"] =
        json!([{"id": "fixture_tool", "summary": "A tool.", "tool": true}]);
    let (mut board, ada) = start(table.clone()).await;
    ada.writes(json!([["put", "notes", "a", {}]])).await.expect_ok();
    let mentions = async |board: &Client| {
        let mut pages = vec![board.tool_names("/mcp").await.concat()];
        for path in ["/api/openapi.json", "/api/catalog", "/llms.txt"] {
            pages.push(board.get(path).await.text().into());
        }
        pages.iter().filter(|page| page.contains("fixture")).count()
    };
    assert_eq!(mentions(&ada).await, 4);

    board.reload(&fixtures(json!({"fixture": {"enabled": false}}))).await.unwrap();

    assert_eq!(mentions(&ada).await, 0);
    board.get("/api/fixture/ping").await.expect_error(404, "not_found");
    board.restart().await;
    board.reload(&fixtures(json!({"fixture": table}))).await.unwrap();
    assert_eq!(ada.documents("fixture", "notes").await.len(), 1);
}

#[tokio::test]
async fn a_new_version_adds_collections_and_indexes_over_existing_data() {
    let (board, ada) = start(with_notes(&[])).await;
    let notes = json!([["put", "notes", "a", {"color": 1}], ["put", "notes", "b", {"color": 1}], ["put", "notes", "c", {"color": 2}]]);
    ada.writes(notes).await.expect_ok();
    let count = json!(["count", "notes", {"where": {"color": 1}}]);

    board.reload(&indexed(json!([{"fields": ["color"]}]))).await.unwrap();

    assert_eq!(ada.reads(count.clone()).await.expect_ok(), 2);
    ada.writes(json!([["put", "added", "a", {}]])).await.expect_ok();
    let error =
        board.reload(&indexed(json!([{"fields": ["color"], "unique": true}]))).await.unwrap_err();
    assert!(format!("{error:#}").contains(r#"stored notes "a" and "b""#), "{error:#}");
    assert_eq!(ada.reads(count).await.expect_ok(), 2);
}

#[tokio::test]
async fn reloads_under_load_drop_no_request_and_lose_no_write() {
    let (mut board, ada) = start(with_notes(&[])).await;
    let (is_done, written) = (Cell::new(false), Cell::new(0));
    let caller = async || {
        while !is_done.get() {
            ada.writes(json!([["increment", "notes", "n"]])).await.expect_ok();
            written.set(written.get() + 1);
            ada.reads(json!(["get", "notes", "n"])).await.expect_ok();
        }
    };
    let reloads = async {
        for round in 0..6 {
            board
                .reload(&indexed(json!([{"fields": [format!("field{}", round / 2)]}])))
                .await
                .unwrap();
        }
        is_done.set(true);
    };

    tokio::join!(join_all((0..8).map(|_| caller())), reloads);

    board.restart().await;
    assert_eq!(ada.documents("fixture", "notes").await, [json!({"n": written.get()})]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_hangup_reloads_and_a_bad_set_leaves_the_old_one_running() {
    let board = Process::with(&fixtures(json!({"fixture": {}}))).await;
    let hang_up = async |tables: Value, logged: &str| {
        board.folder().configure(&fixtures(tables));
        board.signal("HUP");
        board.await_log(logged).await;
    };

    hang_up(
        json!({"other": {}, "broken": {"path": "absent.wasm"}}),
        "cannot load the plugin broken",
    )
    .await;
    board.get("/api/fixture/ping").await.expect_ok();
    board.get("/api/other/ping").await.expect_error(404, "not_found");

    hang_up(json!({"other": {}}), "reloaded the plugins").await;
    board.get("/api/other/ping").await.expect_ok();
    board.get("/api/fixture/ping").await.expect_error(404, "not_found");
}

#[tokio::test]
async fn sighup_names_the_changed_settings_that_it_cannot_apply() {
    let plugins = fixtures(json!({}));
    let board = Process::with(&plugins).await;
    board.folder().configure(&format!("board.reads_need_key = true\n{plugins}"));

    board.signal("HUP");

    board.await_log("need a restart").await;
    assert!(board.log().contains("[board]") && !board.log().contains("[server]"));
}
