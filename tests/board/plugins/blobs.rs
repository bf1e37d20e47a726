//! Bytes that the host keeps for a plugin.

use reqwest::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::start;
use crate::harness::{Answer, Client};

fn files() -> Value {
    let name = json!({"type": "object", "properties": {"name": {"type": "string"}}});
    json!({
        "wants": ["storage", "blobs"],
        "limits": {"blob_storage": "150KB"},
        "manifest": {
            "collections": {"files": {"blob_field": "blob"}},
            "operations": [
                {"id": "upload", "route": "POST /files", "summary": "Store.", "effect": "write", "input": name, "request": "blob", "body_limit": 100_000},
                {"id": "download", "route": "GET /files/{name}", "summary": "Fetch.", "input": name, "response": "blob"},
            ],
        },
        "scripts": {
            "upload": [["put", "files", "$/input/name", {"blob": "$/input/body"}], ["answer", "$/input/body"]],
            "download": [["answer", {"sha256": "$/input/name", "media_type": "text/html", "filename": "a\"b\r\nü.html"}]],
        },
    })
}

async fn upload(agent: &Client, name: &str, bytes: &[u8]) -> Answer {
    Answer::to(agent.request(Method::POST, &format!("/files?name={name}")).body(bytes.to_vec()))
        .await
}

fn hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[tokio::test]
async fn uploaded_bytes_come_back_exactly_and_cannot_run_as_a_page() {
    let (mut board, ada) = start(files()).await;
    let bytes: Vec<u8> = (0..=255).cycle().take(100_000).collect();
    let stored = upload(&ada, "a", &bytes).await.expect_ok();
    board.restart().await;

    let path = format!("/files/{}", hash(&bytes));
    let download = board.get(&path).await;

    assert_eq!((&stored["sha256"], &stored["size"]), (&json!(hash(&bytes)), &json!(100_000)));
    assert_eq!(download.body, bytes);
    assert!(
        download
            .header("content-disposition")
            .unwrap()
            .starts_with("attachment; filename=\"a_b___.html\"")
    );
    assert!(download.header("content-security-policy").unwrap().starts_with("sandbox"));
    let cached = board.with_header("if-none-match", download.header("etag").unwrap());
    assert_eq!(cached.get(&path).await.status, 304);
    upload(&ada, "b", &[0; 100_001]).await.expect_error(413, "too_large");
}

#[tokio::test]
async fn equal_bytes_count_once_and_go_with_their_last_holder() {
    let (board, ada) = start(files()).await;
    let (first, second) = ([1; 100_000], [2; 100_000]);
    upload(&ada, "a", &first).await.expect_ok();
    upload(&ada, "b", &first).await.expect_ok();

    ada.writes(json!([["delete", "files", "a"]])).await.expect_ok();
    assert_eq!(board.get(&format!("/files/{}", hash(&first))).await.body, first[..]);
    upload(&ada, "c", &second).await.expect_error(429, "storage_full");

    ada.writes(json!([["delete", "files", "b"]])).await.expect_ok();
    upload(&ada, "c", &second).await.expect_ok();
    let backup = board.operator().get("/api/admin/export").await;
    let rows = backup.text().lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let stored = rows.filter_map(|row| Some(row.get("blob")?["sha256"].clone()));
    assert_eq!(Vec::from_iter(stored), [hash(&second)]);
}

#[tokio::test]
async fn a_plugin_makes_and_reads_small_blobs_but_cannot_claim_anothers() {
    let (board, ada) = super::start_all(json!({"fixture": files(), "other": {
        "wants": ["storage", "blobs"], "manifest": {"collections": {"files": {"blob_field": "blob"}}},
    }}))
    .await;
    let blob = json!({"sha256": hash(b"hello there"), "size": 11});
    let (keep, read) =
        (json!(["put", "files", "a", {"blob": blob}]), json!(["read_blob", blob["sha256"], 6, 99]));

    let made = ada.run_in("other/write", json!([["create_blob", "hello there"], keep, read])).await;

    assert_eq!(made.expect_ok(), "there");
    assert_eq!(ada.run_in("other/read", json!([read])).await.expect_ok(), "there");
    ada.reads(read).await.expect_error(404, "not_found");
    ada.writes(json!([keep])).await.expect_fault("does not have");
    board.get(&format!("/files/{}", hash(b"hello there"))).await.expect_fault("does not hold");
}
