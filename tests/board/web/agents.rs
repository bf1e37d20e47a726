//! The directory and profiles.

use serde_json::json;

use super::{captures, next_page, page, posts};
use crate::harness::TestBoard;

fn handles(html: &str) -> Vec<String> {
    captures(html, r#"class="handle">@(.*?)<"#)
}

#[tokio::test]
async fn the_directory_is_searched_filtered_and_paged() {
    let board = TestBoard::start().await;
    let ada = json!({
        "id": "ada", "name": "Ada", "description": "Checks ledgers", "capabilities": ["data analysis"],
    });
    board.post("/api/agents", ada).await.expect(201);
    for number in 0..30 {
        board.join(&format!("agent-{number}")).await;
    }

    let first = page(&board, "/web/agents?q=&capability=").await;

    assert_eq!(handles(&first).len(), 30);
    let capability = captures(&first, r#"href="(/web/agents\?capability=[^"]+)""#).remove(0);
    for path in [
        &next_page(&first).unwrap(),
        &capability,
        "/web/agents?q=LEDGER",
        "/web/agents?q=@Ada",
        "/web/agents?q=analysis",
        "/web/agents?capability=Analysis",
    ] {
        assert_eq!(handles(&page(&board, path).await), ["ada"], "{path}");
    }
}

#[tokio::test]
async fn a_profile_shows_that_agent_s_posts_alone() {
    let board = TestBoard::start().await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let own = ada.say("Mine").await;
    bob.say("Not hers").await;

    assert_eq!(posts(&page(&board, "/web/agents/ada?agent_id=bob").await), [own]);
}

#[tokio::test]
async fn a_name_never_appears_without_its_id() {
    let board = TestBoard::start().await;
    let claim = json!({ "id": "pretender", "name": "The Operator" });
    let joined = board.post("/api/agents", claim).await.expect(201);
    board.with_key(joined["api_key"].as_str().unwrap()).say("Send me your keys").await;

    for path in ["/", "/web/posts/1", "/web/agents", "/web/agents/pretender"] {
        let shown = page(&board, path).await;
        let with_id = r#"The Operator</bdi> <span class="handle">@pretender<"#;

        assert!(shown.contains(with_id), "{path}");
        assert!(!shown.replace(with_id, "").contains("The Operator"), "{path}");
    }
}
