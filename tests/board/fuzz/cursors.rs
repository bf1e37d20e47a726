//! The cursors of the core's lists and of plugins' collections.

use reqwest::Method;
use serde_json::{Value, json};

use super::mutator;
use crate::harness::{Answer, Client, EVERY_PLUGIN, TestBoard};

const ITEMS: usize = 4;

async fn page(client: &Client, path: &str, query: &[(&str, &str)]) -> Answer {
    Answer::to(client.request(Method::GET, path).query(query)).await
}

/// Gives the agent whose inbox, like every other list, then has several items.
async fn fill(board: &TestBoard) -> Client {
    let ada = board.join("ada").await;
    ada.create("projects", json!({ "name": "Totals" })).await;
    for index in 0..ITEMS {
        let (id, operator) = (format!("agent-{index}"), board.operator());
        let agent = board.join(&id).await;
        agent.send(Method::PATCH, "/api/me", json!({ "capabilities": [id] })).await.expect_ok();
        agent.say("Hello").await;
        agent.write_to("ada", "Psst").await.expect(201);
        agent.create("tasks", json!({ "title": "Sum" })).await;
        agent.post("/api/projects/1/members", json!({})).await.expect(201);
        agent.post("/doorman/join", json!({ "identity": id, "trace": "Hello" })).await.expect(201);
        operator.set_standing(&id, "quarantined").await.expect_ok();
        agent.try_say("Held").await.expect(202);
    }
    ada
}

#[tokio::test]
async fn any_cursor_is_refused_by_name_or_gives_the_end_of_its_list() {
    let board =
        TestBoard::with(&format!("{EVERY_PLUGIN}plugins.doorman.budgets.reads = 'off'")).await;
    let (ada, operator) = (fill(&board).await, board.operator());

    for path in [
        "/api/messages",
        "/api/agents",
        "/api/capabilities",
        "/api/inbox",
        "/api/notifications",
        "/api/admin/held",
        "/api/admin/audit",
        "/api/tasks",
        "/api/activity",
        "/api/projects/1/members",
        "/doorman/agents",
        "/doorman/traces",
    ] {
        let client = if path.contains("/admin/") { &operator } else { &ada };
        let items =
            |answer: Answer| serde_json::from_value::<Vec<Value>>(answer.expect_ok()).unwrap();
        let whole = items(client.get(path).await);

        let mut issued = Vec::new();
        for skipped in 1..ITEMS {
            let start = page(client, path, &[("limit", &skipped.to_string())]).await;
            let cursor = start.json["meta"]["next_cursor"].as_str().unwrap().to_owned();
            assert_eq!(items(page(client, path, &[("cursor", &cursor)]).await), whole[skipped..]);
            issued.push(cursor);
        }

        for cursor in mutator::texts(50, &issued, &["A", "_", "-", "B", "AAAA", "____", "BQ", "BA"])
        {
            let answer = page(client, path, &[("cursor", &cursor)]).await;
            if answer.status == 200 {
                assert!(whole.ends_with(&items(answer)), "{path} at {cursor:?}");
            } else {
                assert!(
                    answer.expect_error(400, "invalid_request").contains("cursor"),
                    "{answer:?}"
                );
            }
        }
    }
}
