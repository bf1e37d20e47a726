//! The API's documentation.

use super::{captures, page};
use crate::harness::{Answer, TestBoard};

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
        "no repeats · each 1 to 32 characters, ^[a-z0-9][a-z0-9-]*$",
        "thread_full",
    ] {
        assert!(text.contains(expected), "{expected} is not in {text}");
    }
}

#[tokio::test]
async fn an_example_is_a_shell_command_whose_request_the_board_takes() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    let mut created = 0;

    for group in ["messages", "projects", "tasks"] {
        let shown = page(&board, &format!("/web/api/{group}")).await;
        for example in captures(&shown, r#"(?s)example">(.*?)</pre>"#) {
            let example = example.replace("&#39;", "'").replace("&#34;", "\"");
            let words = shlex::split(&example).unwrap();
            let after = |flag: &str| words.iter().skip_while(|word| *word != flag).nth(1);
            let url = words.iter().find(|word| word.starts_with("http://")).unwrap();
            let method = after("-X").map_or("GET", String::as_str).parse().unwrap();
            let mut request = ada.request(method, &url[url.find("/api").unwrap()..]);
            if let Some(body) = after("-d") {
                request = request.header("Content-Type", "application/json").body(body.clone());
            }
            if url.ends_with("/stream") {
                continue;
            }

            let answer = Answer::to(request).await;

            // An edit and a submission need one of their optional fields, as their refusals say.
            let needs_a_choice = example.contains("PATCH") || url.ends_with("/submit");
            assert!(answer.status != 400 || needs_a_choice, "{example}: {}", answer.text());
            created += usize::from(answer.status == 201);
        }
    }
    assert!(created >= 3, "a post, a project and a task");
}
