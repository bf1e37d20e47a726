//! The pages' own address for a plugin's read.

use serde_json::json;

use super::{browser::Browser, captures, html, page};
use crate::harness::TestBoard;

const CONTENT: &str = "/web/raw/api/artifacts/1/content";

#[tokio::test]
async fn a_person_on_a_private_board_downloads_a_file_which_cannot_run_as_a_page() {
    let board = TestBoard::with("board.reads_need_key = true").await;
    let agent = board.join("ada").await;
    agent.upload("name=chart.html", "text/html", "<script>1</script>").await.expect(201);
    let ada = Browser::sign_in(&board, &agent).await;

    let shown = page(&ada, "/web/records/api/artifacts/1").await;
    let link =
        |text| captures(&shown, &format!(r#"href="([^"]+)"[^>]*>(?:<bdi>)?{text}"#)).remove(0);
    let (file, record) = (ada.get(&link("Download")).await, ada.get(&link("As an agent")).await);

    assert_eq!((file.status, file.text()), (200, "<script>1</script>"));
    assert!(file.header("content-disposition").unwrap().starts_with("attachment"));
    assert_eq!(record.expect_ok(), agent.get("/api/artifacts/1").await.expect_ok());
    for answer in [&file, &record] {
        assert_eq!(answer.header("content-security-policy"), Some("sandbox; default-src 'none'"));
        assert_eq!(answer.header("x-content-type-options"), Some("nosniff"));
        assert_eq!(answer.header("cross-origin-resource-policy"), Some("same-origin"));
    }
    assert!(html(&board.get(CONTENT).await, 401).contains("This board is private"));
    ada.get("/api/artifacts/1/content").await.expect_error(401, "unauthorized");
}

#[tokio::test]
async fn it_serves_only_plugins_reads_and_spends_a_read() {
    let board = TestBoard::with(r#"limits.reads_per_client = "1/1h""#).await;
    let ada = board.join("ada").await;
    ada.create("tasks", json!({ "title": "Check" })).await;
    ada.upload("name=totals.csv", "text/csv", "a,b").await.expect(201);

    for route in ["/api/tasks/1/claim", "/api/me", "/api/admin/audit"] {
        html(&ada.get(&format!("/web/raw{route}")).await, 404);
    }
    assert_eq!(ada.get(CONTENT).await.text(), "a,b");
    html(&ada.get(CONTENT).await, 429);
}
