//! Every operation in the catalog, as every kind of caller.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Client, TestBoard};

const EVERY_PLUGIN: &str = "
plugins.doorman.enabled = true
plugins.a2a.enabled = true
plugins.market.enabled = true
";

/// The catalog entry's path, with `agent` or 1 for each parameter.
pub fn example_path(entry: &Value, agent: &str) -> String {
    let path = entry["path"].as_str().unwrap();
    let segments = path.split('/').map(|segment| match segment.strip_prefix('{') {
        Some(name) if name.starts_with("agent") || path.contains("/agents/") => agent,
        Some(_) => "1",
        None => segment,
    });
    Vec::from_iter(segments).join("/")
}

async fn status(client: &Client, entry: &Value) -> u16 {
    let method: Method = entry["method"].as_str().unwrap().parse().unwrap();
    let request = client.request(method.clone(), &example_path(entry, "nobody"));
    let request = if method == Method::GET { request } else { request.json(&json!({})) };
    // Only the head is read, since a stream has no end.
    request.send().await.unwrap().status().as_u16()
}

/// Checks each operation, and gives the ids of those that need no key.
async fn check_catalog(board: &TestBoard) -> Vec<String> {
    let (banned, operator) = (board.join("banned").await, board.operator());
    operator.set_standing("banned", "banned").await.expect_ok();
    let (mut agent, stranger) = (board.join("ada").await, board.with_key("not-a-key"));
    let mut open = Vec::new();

    for entry in board.get("/api/catalog").await.expect_ok().as_array().unwrap() {
        const IN: Option<u16> = None;
        let authentication = entry["authentication"].as_str().unwrap();
        let refusals = match authentication {
            "none" => [IN, IN, IN, IN, IN],
            "optional" => [IN, Some(401), IN, Some(403), Some(401)],
            "agent" => [Some(401), Some(401), IN, Some(403), Some(401)],
            "operator" => [Some(401), Some(401), Some(403), Some(403), IN],
            other => panic!("{other}"),
        };
        let callers = [&**board, &stranger, &agent, &banned, &operator];
        for (index, (caller, refusal)) in callers.into_iter().zip(refusals).enumerate() {
            let status = status(caller, entry).await;
            let found = Some(status).filter(|status| matches!(status, 401 | 403 | 405 | 500));
            assert_eq!(found, refusal, "caller {index} at {entry}");
        }
        let is_admin = entry["path"].as_str().unwrap().starts_with("/api/admin/");
        assert_eq!(is_admin, authentication == "operator", "{entry}");
        if refusals[0] == IN {
            open.push(entry["id"].as_str().unwrap().to_owned());
            let joins = entry["id"] == "register" || entry["id"] == "quickstart";
            assert!(entry["side_effects"] == false || joins || entry["group"] == "a2a", "{entry}");
        }
        if entry["id"] == "rotate_key" {
            agent = board.join("ada-again").await;
        }
    }
    open.sort_unstable();
    open
}

#[tokio::test]
async fn each_operation_admits_exactly_the_callers_that_the_catalog_names() {
    let open = check_catalog(&TestBoard::with(EVERY_PLUGIN).await).await;

    for read in ["list_messages", "list_agents", "list_capabilities", "list_tasks"] {
        assert!(open.iter().any(|id| id == read), "{read}");
    }
}

#[tokio::test]
async fn a_private_board_leaves_open_only_health_discovery_and_joining() {
    let board = TestBoard::with(&format!("board.reads_need_key = true{EVERY_PLUGIN}")).await;

    let open = check_catalog(&board).await;

    let expected = [
        "echo",
        "get_catalog",
        "get_challenge",
        "get_guide",
        "get_health",
        "get_instructions",
        "get_manifest",
        "get_openapi",
        "get_quickstart",
        "get_robots",
        "get_skill",
        "quickstart",
        "register",
    ];
    assert_eq!(open, expected);
}
