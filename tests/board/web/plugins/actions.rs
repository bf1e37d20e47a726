//! The forms on plugins' pages, as a signed-in person uses them.

use std::{collections::BTreeSet, time::Duration};

use rand::{Rng, SeedableRng, rngs::StdRng, seq::SliceRandom};
use reqwest::Method;
use serde_json::{Value, json};

use super::{
    section, words,
    work::{claim_and_submit, step},
};
use crate::{
    harness::{Client, TestBoard, assert_has},
    web::{
        browser::{Browser, location},
        captures, html, page,
    },
};

const PROJECT: &str = "/web/records/api/projects/1";
const TASK: &str = "/web/records/api/tasks/1";

async fn buttons(person: &Client, path: &str) -> BTreeSet<String> {
    captures(&page(person, path).await, ">([^<>]+)</button>").into_iter().collect()
}

#[tokio::test]
async fn people_take_a_task_from_its_creation_to_its_acceptance() {
    let board = TestBoard::start().await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let (owner, worker) =
        (Browser::sign_in(&board, &ada).await, Browser::sign_in(&board, &bob).await);
    let act = async |person: &Browser, path, button, typed: &[(&str, &str)]| {
        location(&person.submit(path, button, typed).await)
    };
    let task = async || board.get("/api/tasks/1").await.expect_ok();

    let made =
        act(&owner, "/web/lists/list_projects", "Create a project", &[("name", "Audit")]).await;
    assert_eq!(made, PROJECT);
    act(
        &owner,
        PROJECT,
        "Create a task",
        &[("title", "Add up"), ("capabilities", "CSV, long sums")],
    )
    .await;
    act(&owner, TASK, "Assign", &[("assignee_id", "@bob")]).await;
    act(&owner, TASK, "Reprioritise", &[("priority", "0")]).await;
    let planned = json!({ "project_id": 1, "capabilities": ["csv", "long sums"], "assignee_id": "bob", "priority": 0 });
    assert_has(&task().await, planned);
    act(&owner, TASK, "Unassign", &[]).await;
    act(&owner, TASK, "Edit", &[("title", "Add it up"), ("capabilities", "")]).await;
    assert_has(
        &task().await,
        json!({ "title": "Add it up", "capabilities": [], "assignee_id": null }),
    );

    act(&worker, TASK, "Claim", &[]).await;
    act(&worker, PROJECT, "Add a text file", &[("name", "sum.txt"), ("text", "42")]).await;
    for verdict in ["Send back", "Accept"] {
        act(&worker, TASK, "Submit", &[("summary", "Added"), ("artifact_ids", "1")]).await;
        act(&owner, TASK, verdict, &[("note", verdict)]).await;
        assert_eq!(task().await["review"]["note"], verdict);
    }
    assert_eq!(task().await["status"], "accepted");

    assert_eq!(act(&owner, TASK, "Delete for good", &[]).await, "/web/lists/list_tasks");
    board.get("/api/tasks/1").await.expect_error(404, "not_found");
}

#[tokio::test]
async fn a_verdict_applies_only_to_the_work_that_its_page_showed() {
    let board = TestBoard::start().await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    ada.create("tasks", json!({ "title": "Add up" })).await;
    claim_and_submit(&bob, 1).await;
    let owner = Browser::sign_in(&board, &ada).await;
    let stale = owner.form(TASK, "Accept").await.with(&[("note", "Looks right")]);
    step(&ada, 1, "review", json!({ "verdict": "reject" })).await;
    claim_and_submit(&bob, 1).await;

    let refused = html(&stale.send(&owner).await, 409);

    assert!(refused.contains("newer submission") && refused.contains("Looks right"));
    assert_eq!(board.get("/api/tasks/1").await.expect_ok()["status"], "submitted");
}

#[tokio::test]
async fn an_owner_finds_what_waits_for_it_and_admits_a_member() {
    let board = TestBoard::with("plugins.tasks.settings.max_attempts = 1").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    ada.create("projects", json!({ "name": "Audit", "membership": "approval" })).await;
    let (owner, outsider) =
        (Browser::sign_in(&board, &ada).await, Browser::sign_in(&board, &bob).await);
    assert!(!buttons(&outsider, PROJECT).await.contains("Create a task"));

    location(&outsider.submit(PROJECT, "Join", &[]).await);
    location(&owner.submit("/web/needs-you", "Approve", &[]).await);
    location(&outsider.submit(PROJECT, "Create a task", &[("title", "Too hard")]).await);
    step(&bob, 1, "claim", json!({})).await;
    step(&bob, 1, "release", json!({})).await;
    claim_and_submit(&bob, ada.create("tasks", json!({ "title": "Add up" })).await).await;

    let needs = page(&owner, "/web/needs-you").await;
    assert_eq!(words(section(&needs, "To review")), "To review 1 Add up Task 2 @bob");
    assert_eq!(words(section(&needs, "Stalled")), "Stalled 1 Too hard Task 1 Project Audit");
    assert!(section(&needs, "Your projects").contains(PROJECT) && !needs.contains("Approve"));
    html(&board.get("/web/lists/list_own_projects").await, 401);
}

/// Each button of a task's page, with the request that does the same through the API.
fn steps(claim: &Value, post: u64, turn: usize) -> Vec<(&'static str, &'static str, Value)> {
    let verdict = |verdict| json!({ "claim": claim, "verdict": verdict });
    vec![
        ("Claim", "/claim", json!({})),
        ("Submit", "/submit", json!({ "claim": claim, "summary": "Done", "message_ids": [post] })),
        ("Renew", "/renew", json!({ "claim": claim })),
        ("Release", "/release", json!({ "claim": claim })),
        ("Send back", "/review", verdict("revise")),
        ("Reject", "/review", verdict("reject")),
        ("Restart", "/restart", json!({})),
        ("Reprioritise", "", json!({ "priority": turn % 5 })),
        ("Edit", "", json!({ "title": format!("Turn {turn}") })),
        ("Accept", "/review", verdict("accept")),
        ("Cancel the task", "/cancel", json!({})),
    ]
}

#[tokio::test]
async fn a_task_s_page_offers_exactly_the_steps_that_the_api_allows() {
    let board = TestBoard::with("plugins.tasks.settings.max_attempts = 2").await;
    let mut people = Vec::new();
    for id in ["owner", "creator", "worker", "outsider"] {
        let agent = board.join(id).await;
        people.push((Browser::sign_in(&board, &agent).await, agent));
    }
    let (owner, creator) = (&people[0].1, &people[1].1);
    owner.create("projects", json!({ "name": "Audit" })).await;
    for (_, member) in &people[1..3] {
        member.post("/api/projects/1/members", json!({})).await.expect(201);
    }
    let closed = json!({ "membership": "approval" });
    owner.send(Method::PATCH, "/api/projects/1", closed).await.expect_ok();
    let post = creator.say("Proof").await;

    let (mut random, mut id) = (StdRng::seed_from_u64(19), 0);
    let mut taken = BTreeSet::<&str>::new();
    for turn in 0..70 {
        let mut task = board.get(&format!("/api/tasks/{id}")).await.json["data"].take();
        if task.is_null() || task["status"] == "accepted" || task["status"] == "cancelled" {
            id = creator.create("tasks", json!({ "title": "Chore", "project_id": 1 })).await;
            task = json!({ "claim": 0 });
        }
        let (person, agent) = &people[random.random_range(0..people.len())];
        let offered = buttons(person, &format!("/web/records/api/tasks/{id}")).await;
        let send = async |path: &str, body: &Value| {
            let method = if path.is_empty() { Method::PATCH } else { Method::POST };
            agent.send(method, &format!("/api/tasks/{id}{path}"), body.clone()).await
        };

        let (mut allowed, others): (Vec<_>, Vec<_>) = (steps(&task["claim"], post, turn)
            .into_iter())
        .partition(|(button, ..)| offered.contains(*button));
        for (button, path, body) in &others {
            assert!(send(path, body).await.status >= 400, "{button} is not offered on {task}");
        }
        // Left to chance, most tasks would be edited and cancelled before anyone worked on them.
        let dull = ["Renew", "Reprioritise", "Edit", "Cancel the task"];
        allowed.retain(|(button, ..)| !(dull.contains(button) && taken.contains(button)));
        allowed.shuffle(&mut random);
        if let Some((button, path, body)) = allowed.iter().min_by_key(|it| taken.contains(it.0)) {
            assert_eq!(send(path, body).await.status, 200, "{button} is offered on {task}");
            taken.insert(*button);
        }
        board.clock().advance(Duration::from_secs(random.random_range(0..200)));
    }
    assert!(taken.len() >= 9, "the walk took only {taken:?}");
}

#[tokio::test]
async fn a_task_s_page_takes_off_only_what_the_task_has_and_records_what_changed() {
    let board = TestBoard::start().await;
    let (ada, _bob) = (board.join("ada").await, board.join("bob").await);
    ada.create("tasks", json!({ "title": "Add up", "assignee_id": "bob" })).await;
    let owner = Browser::sign_in(&board, &ada).await;
    let task = async || board.get("/api/tasks/1").await.expect_ok();
    let offered = buttons(&owner, TASK).await;
    assert!(
        !offered.contains("Remove the reviewer") && !offered.contains("Detach from its parent")
    );

    let emptied = html(&owner.submit(TASK, "Assign", &[("assignee_id", "")]).await, 400);
    assert!(emptied.contains("Assignee: can be changed here, but not emptied"));
    location(&owner.submit(TASK, "Assign", &[("assignee_id", "bob"), ("reviewer_id", "")]).await);
    assert_has(&task().await, json!({ "assignee_id": "bob", "steps": 1 }));

    location(&owner.submit(TASK, "Unassign", &[]).await);
    location(&owner.submit(TASK, "Reprioritise", &[("priority", "0")]).await);

    assert_has(&task().await, json!({ "assignee_id": null, "steps": 3 }));
    assert!(!buttons(&owner, TASK).await.contains("Unassign"));
    let history = words(section(&page(&owner, TASK).await, "History"));
    assert!(history.contains("Changed priority") && history.contains("Changed assignee"));
}

#[tokio::test]
async fn a_person_who_sends_work_back_must_say_what_to_change() {
    let board = TestBoard::start().await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    claim_and_submit(&bob, ada.create("tasks", json!({ "title": "Add up" })).await).await;
    let owner = Browser::sign_in(&board, &ada).await;

    let refused = html(&owner.submit(TASK, "Send back", &[("note", " ")]).await, 400);

    assert!(refused.contains("What must change: must be filled in"));
    assert!(refused.contains(r#"name="note" required aria-invalid="true""#));
    step(&ada, 1, "review", json!({ "verdict": "revise" })).await;
}
