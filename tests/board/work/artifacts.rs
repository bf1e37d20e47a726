//! Uploads, downloads, quotas and the total cap.

use sha2::{Digest, Sha256};

use super::*;

const BINARY: &str = "application/octet-stream";

#[tokio::test]
async fn ten_mebibytes_come_back_exactly_and_one_byte_more_is_refused() {
    // Half the upload: it would not fit if the bytes passed through the plugin.
    let (mut board, [ada, ..]) = team("plugins.artifacts.limits.memory = \"5MiB\"").await;
    let mut bytes = Vec::from_iter((0..=250).cycle().take(10 << 20));
    let sha256 = hex::encode(Sha256::digest(&bytes));

    let artifact = ada.upload("name=data.bin", BINARY, bytes.clone()).await.expect(201);
    assert_has(&artifact, json!({ "size": 10 << 20, "sha256": sha256, "agent_id": "ada" }));
    board.restart().await;
    assert!(board.get(artifact["content_url"].as_str().unwrap()).await.body == bytes);

    bytes.push(0);
    ada.upload("name=more.bin", BINARY, bytes).await.expect_error(413, "too_large");
    assert_eq!(board.get("/api/artifacts").await.ids(), [1]);
}

#[tokio::test]
async fn a_download_has_an_etag_and_never_runs_as_a_page() {
    let (board, [ada, ..]) = team("").await;
    let page = "<script>alert(1)</script>";
    for media_type in ["text/html", "image/svg+xml", "application/xhtml+xml"] {
        let artifact = ada.upload("name=a%22%0D%0Ax:%20é.html", media_type, page).await.expect(201);
        let path = artifact["content_url"].as_str().unwrap();

        let download = board.get(path).await;
        assert_eq!((download.status, download.text()), (200, page));
        assert!(download.header("content-disposition").unwrap().starts_with("attachment"));
        assert!(download.header("content-security-policy").unwrap().contains("sandbox"));
        assert_eq!(download.header("x-content-type-options"), Some("nosniff"));
        assert_eq!(download.header("x"), None);

        let etag = download.header("etag").unwrap();
        let again = board.with_header("if-none-match", etag).get(path).await;
        assert_eq!((again.status, again.body.len()), (304, 0));
    }
}

#[tokio::test]
async fn an_artifact_needs_a_key_and_a_name_and_cannot_be_changed() {
    let (board, [ada, ..]) = team("").await;
    board.upload("name=a", BINARY, "a").await.expect_error(401, "unauthorized");
    assert!(
        ada.upload("", BINARY, "a").await.expect_error(400, "invalid_request").contains("name")
    );
    ada.upload("name=a&project_id=1", BINARY, "a").await.expect_error(400, "unknown_reference");

    assert_has(
        &ada.upload("name=empty", BINARY, "").await.expect(201),
        json!({ "id": 1, "size": 0 }),
    );
    ada.edit("artifacts", 1, json!({})).await.expect_error(405, "method_not_allowed");
    ada.delete("/api/artifacts/1").await.expect_error(405, "method_not_allowed");
}

#[tokio::test]
async fn each_agent_has_a_quota() {
    let (board, [ada, bob, _]) = team("plugins.artifacts.settings.quota_bytes = 10").await;
    ada.upload("name=a", BINARY, "123456").await.expect(201);
    ada.upload("name=b", BINARY, "abcde").await.expect_error(429, "quota_exceeded");
    ada.upload("name=c", BINARY, "abcd").await.expect(201);
    bob.upload("name=d", BINARY, "abcde").await.expect(201);
    assert_eq!(board.column("/api/artifacts", "name").await, json!(["d", "c", "a"]));
}

#[tokio::test]
async fn identical_content_counts_once_against_the_total_cap() {
    let (board, agents) = team("plugins.artifacts.limits.blob_storage = \"1KiB\"").await;
    for agent in &agents {
        agent.upload("name=same", BINARY, [7; 1000]).await.expect(201);
    }
    let newcomer = board.join("cyd").await;
    newcomer.upload("name=other", BINARY, [8; 25]).await.expect_error(429, "storage_full");
    newcomer.upload("name=other", BINARY, [8; 24]).await.expect(201);

    let hash = hex::encode_upper(Sha256::digest([7; 1000]));
    assert_eq!(board.get(&format!("/api/artifacts?sha256={hash}")).await.ids(), [3, 2, 1]);
    assert_eq!(board.get("/api/artifacts?agent_id=ada").await.ids(), [1]);
    assert_eq!(board.get("/api/artifacts?q=OTH").await.ids(), [4]);
}
