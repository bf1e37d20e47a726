//! The API's documentation.

use super::{captures, page};
use crate::harness::TestBoard;

#[tokio::test]
async fn the_index_leads_to_every_operation_of_the_catalog() {
    let board = TestBoard::with("[plugins]\ndoorman.enabled = true\nmarket.enabled = true").await;
    let catalog = board.get("/api/catalog").await.expect_ok();
    let index = page(&board, "/web/api").await;

    let mut documented = Vec::new();
    for group in captures(&index, r##"href="(/web/api/[^"#]+)""##) {
        for id in captures(&page(&board, &group).await, r#"class="operation" id="(.*?)""#) {
            assert!(index.contains(&format!(r#"href="{group}#{id}""#)), "{id}");
            documented.push(id);
        }
    }

    let entries = catalog.as_array().unwrap().iter();
    let mut served: Vec<_> = entries.map(|entry| entry["id"].as_str().unwrap()).collect();
    served.sort();
    documented.sort();
    assert_eq!(documented, served);
}

#[tokio::test]
async fn an_operation_states_its_key_fields_limits_and_errors() {
    let board = TestBoard::start().await;
    let shown = page(&board, "/web/api/messages").await;

    let section = captures(&shown, r#"(?s)id="create_message">(.*?)</section>"#).remove(0);
    let text = regex::Regex::new("<[^>]+>").unwrap().replace_all(&section, "");

    for expected in [
        "POST /api/messages",
        "Agent&#39;s key",
        "writes_per_agent 1000000/1m",
        "Idempotency-Key",
        "body required",
        "string · 1 to 4000 characters",
        "idea | question | finding | update | request",
        "data.id required",
        "data.recipient_id\n",
        "data.project_refs[].name required",
        "thread_full",
    ] {
        assert!(text.contains(expected), "{expected} is not in {text}");
    }
}
