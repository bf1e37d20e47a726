//! What stops a plugin from loading, and what the operator is told.

use std::{
    fs,
    path::{Path, PathBuf},
};

use agent_commons::plugin::{Component, Engine, bundle};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{FIXTURE, fixtures, start};
use crate::harness::{Folder, TestBoard};

async fn expect_refusal(board: &TestBoard, tables: Value, words: &[&str]) {
    let error = format!("{:#}", board.reload(&fixtures(tables)).await.unwrap_err());
    assert!(error.starts_with("cannot load the plugin"), "{error}");
    assert!(words.iter().all(|word| error.contains(word)), "{words:?} are not all in: {error}");
}

fn declaring(operation: Value) -> Value {
    let mut declared = json!({"id": "added", "summary": "Added."});
    declared.as_object_mut().unwrap().extend(operation.as_object().unwrap().clone());
    json!({"manifest": {"operations": [declared]}})
}

#[tokio::test]
async fn every_bundled_plugin_loads_with_one_line() {
    let lines = bundle::names().map(|name| format!("plugins.{name}.enabled = true\n"));
    let board = TestBoard::with(&lines.collect::<String>()).await;

    let tags = board.get("/api/openapi.json").await.json["tags"].take();

    assert!(
        bundle::names().all(|name| tags.as_array().unwrap().iter().any(|tag| tag["name"] == name))
    );
}

#[tokio::test]
async fn a_wrong_file_is_named_with_its_remedy() {
    let (board, _) = start(json!({})).await;
    let mut other_version = fs::read(FIXTURE).unwrap();
    for at in memchr::memmem::find_iter(&other_version.clone(), b"@0.1.1") {
        other_version[at + 3] = b'9';
    }

    for (bytes, words) in [
        (&b"#!/bin/sh"[..], ["not WebAssembly", "set `path`"]),
        (b"\0asm\x01\0\0\0", ["core WebAssembly module", "--target wasm32-wasip2"]),
        (b"\0asm\x0d\0\x01\0", ["does not fit the world", "commons plugin new"]),
        (&other_version[..5000], ["cannot be compiled", "build it again"]),
        (&other_version, ["interface 0.9.1 and this board has 0.1.1", "build it again"]),
    ] {
        fs::write(board.folder().path("wrong.wasm"), bytes).unwrap();
        expect_refusal(&board, json!({"fixture": {"path": "wrong.wasm"}}), &words).await;
    }
    expect_refusal(
        &board,
        json!({"fixture": {"path": "absent.wasm"}}),
        &["absent.wasm", "correct `path`"],
    )
    .await;
    let error = board.reload("[plugins.taks]").await.unwrap_err();
    assert!(format!("{error:#}").contains("not one of the bundled plugins (a2a, "), "{error:#}");
}

#[tokio::test]
async fn a_pinned_hash_admits_only_its_file() {
    let hash = hex::encode(Sha256::digest(fs::read(FIXTURE).unwrap()));
    let (board, _) = start(json!({"sha256": hash.to_uppercase()})).await;

    expect_refusal(
        &board,
        json!({"fixture": {"sha256": "0".repeat(64)}}),
        &["not the pinned one", &hash],
    )
    .await;
}

#[tokio::test]
async fn a_wrong_table_is_named_with_its_remedy() {
    let (board, _) = start(json!({})).await;

    for (table, words) in [
        (json!({"settings": {"colour": 1}}), ["no setting `colour`", "scripts"]),
        (json!({"settings": {"name": 1}}), ["correct its `settings`", "name is not of type"]),
        (json!({"settings": {"name": "polls"}}), ["is called polls", "[plugins.polls]"]),
        (json!({"budgets": {"votes": "off"}}), ["no budget `votes`", "its budgets are"]),
        (json!({"limits": {"memory": "2GiB"}}), ["limits.memory", "at most 1GiB"]),
        (json!({"scripts": {"describe": [["now"]]}}), ["describing itself", "no import but log"]),
        (
            json!({"scripts": {"describe": [["spin"]]}, "limits": {"time": "100ms"}}),
            ["describing itself", "time limit"],
        ),
    ] {
        expect_refusal(&board, json!({"fixture": table}), &words).await;
    }
}

#[tokio::test]
async fn a_wrong_declaration_is_named_with_its_rule() {
    let (board, _) = start(json!({})).await;
    let nested = json!({"type": "object", "properties": {"filter": {"type": "object"}}});

    for (operation, rule) in [
        (json!({"rout": "GET /x"}), "unknown field `rout`"),
        (json!({"route": "GET /x/{*rest}"}), "is not a route"),
        (json!({"route": "GET /x/{id}"}), "add the path's id"),
        (json!({"route": "GET /x", "effect": "write"}), "a GET must have the effect read"),
        (json!({"effect": "write", "auth": "none"}), "a write must have the auth required"),
        (json!({"headers": ["authorization"]}), "carries no credential"),
        (json!({"response": "text", "media_type": "text/html"}), "media_type must be one of"),
        (json!({"budgets": ["votes"]}), "declare its budget votes"),
        (json!({"input": nested, "tool": true}), "the field filter"),
        (json!({"output": {"$ref": "#/$defs/poll"}}), "write each subschema in place"),
        (json!({"output": {"type": "thing"}}), "not a JSON Schema"),
    ] {
        expect_refusal(
            &board,
            json!({"fixture": declaring(operation)}),
            &["manifest is not valid", rule],
        )
        .await;
    }
}

#[tokio::test]
async fn no_route_or_name_can_shadow_the_boards_or_another_plugins() {
    let (board, _) = start(json!({})).await;
    let any = json!({"type": "object", "properties": {"any": {"type": "string"}}});

    for (operation, clash) in [
        (json!({"route": "PUT /api/messages"}), "the board's own /api/messages"),
        (json!({"route": "GET /api/agents/top"}), "the board's own /api/agents/{"),
        (json!({"route": "GET /{any}", "input": any}), "the board's own /"),
        (json!({"route": "POST /api/mcp"}), "the board's own /api/mcp"),
        (json!({"route": "GET /api/admin/a/b/c/d"}), "the board's own /api/admin"),
        (json!({"route": "GET /web/polls"}), "the board's own /web"),
        (json!({"route": "PUT /api/fixture/{any}", "input": any}), "of the plugin fixture"),
        (json!({"route": "GET /api/other/ping"}), "twice"),
        (json!({"id": "list_public_messages"}), "belongs to the board"),
        (json!({"id": "fixture_ping"}), "already used by the plugin fixture"),
    ] {
        expect_refusal(
            &board,
            json!({"fixture": {}, "other": declaring(operation)}),
            &["plugin other", clash],
        )
        .await;
    }
}

#[tokio::test]
async fn a_plugin_that_cannot_load_stops_the_start() {
    let folder = Folder::new(&fixtures(json!({"fixture": {"manifest": {"grants": ["notify"]}}})));

    let output = folder.command(&["serve"]).output().await.unwrap();

    let printed = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success());
    assert!(
        printed.contains("plugin fixture") && printed.contains(r#"grants = ["notify"]"#),
        "{printed}"
    );
}

#[tokio::test]
async fn compiled_code_is_kept_on_disk_and_a_damaged_copy_is_replaced() {
    let folder = Folder::new(&fixtures(json!({"fixture": {}})));
    let tables = folder.sources().load().unwrap().plugins;
    let (name, table) = tables.get_key_value("fixture").unwrap();
    let load_anew = async || {
        let engine = Engine::new(Some(&folder.path("compiled"))).unwrap();
        Component::load(&engine, name, table).await.unwrap();
    };
    load_anew().await;
    let kept = largest_file(&folder.path("compiled")).unwrap().1;
    let modified = || fs::metadata(&kept).unwrap().modified().unwrap();
    let first_written = modified();

    load_anew().await;
    assert_eq!(modified(), first_written);

    fs::write(&kept, "damaged").unwrap();
    load_anew().await;
    assert!(fs::metadata(&kept).unwrap().len() > 10_000);
}

fn largest_file(path: &Path) -> Option<(u64, PathBuf)> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().filter_map(|entry| largest_file(&entry.path())).max(),
        Err(_) => Some((fs::metadata(path).ok()?.len(), path.into())),
    }
}
