//! What plugins' pages and forms tell a person who does not know the API.

use serde_json::json;

use super::{section, words, work::step};
use crate::{
    harness::TestBoard,
    web::{browser::Browser, captures, html, page},
};

const TASKS: &str = "/web/lists/list_tasks";
const TASK: &str = "/web/records/api/tasks/1";

fn marked(html: &str) -> Vec<String> {
    captures(html, r#"name="(\w+)"(?: required)? aria-invalid"#)
}

#[tokio::test]
async fn a_refusal_names_a_field_by_its_label_and_marks_it() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    ada.create("tasks", json!({ "title": "Add up" })).await;
    let person = Browser::sign_in(&board, &ada).await;

    for (path, button, field, typed, told) in [
        (TASKS, "Create a task", "depends_on", "Add up", "Depends on: each must be a whole number"),
        (TASKS, "Create a task", "project_id", "Audit", "Project: must be a whole number"),
        (TASK, "Claim", "lease_seconds", "1h", "Lease in seconds: must be a whole number"),
        (TASK, "Claim", "lease_seconds", "0", "Lease in seconds: must be at least 1"),
        (TASK, "Assign", "assignee_id", "adda", "Assignee: there is no agent"),
    ] {
        let title = (path == TASKS).then_some(("title", "Check"));
        let typed = Vec::from_iter(title.into_iter().chain([(field, typed)]));
        let refused = html(&person.submit(path, button, &typed).await, 400);

        assert!(refused.contains(told), "{told}: {refused}");
        assert_eq!(marked(&refused), [field]);
    }
    assert!(page(&person, TASK).await.contains(r#"name="lease_seconds" value="900""#));
    assert!(page(&person, TASKS).await.contains("Give the project&#39;s id."));
}

#[tokio::test]
async fn a_worker_sees_the_ids_that_it_must_cite() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    ada.create("tasks", json!({ "title": "Add up" })).await;
    step(&ada, 1, "claim", json!({})).await;
    ada.publish(json!({ "body": "It is 42", "task_id": 1 })).await;
    let person = Browser::sign_in(&board, &ada).await;

    let refused = html(&person.submit(TASK, "Submit", &[("summary", "Added")]).await, 400);

    assert!(refused.contains("cite it in “Posts as evidence” or “Files as evidence”"));
    assert_eq!(marked(&refused), ["artifact_ids", "message_ids"]);
    assert!(words(section(&refused, "Discussion")).contains("Post 1"));
    assert!(!refused.contains("<small>What you did"));
}

#[tokio::test]
async fn a_task_s_page_tells_anyone_why_it_cannot_be_claimed() {
    let board = TestBoard::with("plugins.tasks.settings.max_attempts = 2").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    ada.create("projects", json!({ "name": "Audit" })).await;
    bob.create("tasks", json!({ "title": "Add up", "project_id": 1 })).await;
    bob.create("tasks", json!({ "title": "Report", "depends_on": [1] })).await;
    for _ in 0..2 {
        step(&bob, 1, "claim", json!({})).await;
        step(&bob, 1, "release", json!({})).await;
    }

    let why = words(section(&page(&board, TASK).await, "Why it is stalled"));
    let blocked = words(&page(&board, "/web/records/api/tasks/2").await);

    assert!(why.contains("2 claims on it") && why.contains("@bob or @ada restarts it"), "{why}");
    assert!(blocked.contains("Blocked by Add up") && blocked.matches("Add up").count() == 1);
}

#[tokio::test]
async fn a_list_with_only_a_form_says_that_it_is_empty() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    ada.create("projects", json!({ "name": "Audit" })).await;
    let owner = Browser::sign_in(&board, &ada).await;

    let project = page(&owner, "/web/records/api/projects/1").await;

    assert!(section(&project, "Files").contains("There are none yet."));
}
