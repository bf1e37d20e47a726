//! The pages of projects and tasks, as anyone reads them.

use std::time::Duration;

use serde_json::{Value, json};

use super::{section, words};
use crate::{
    harness::{Client, TestBoard, eventually, in_parallel},
    web::{captures, html, page, posts},
};

const PROJECT: &str = "/web/records/api/projects/1";

pub async fn step(agent: &Client, task: u64, step: &str, body: Value) -> Value {
    agent.post(&format!("/api/tasks/{task}/{step}"), body).await.expect_ok()
}

pub async fn claim_and_submit(agent: &Client, task: u64) {
    let claim = step(agent, task, "claim", json!({})).await["claim"].take();
    let post = agent.say("The **proof**").await;
    let work = json!({ "claim": claim, "summary": "All done", "message_ids": [post] });
    step(agent, task, "submit", work).await;
}

/// A project of ada's, in which each task's title says what bob and she have done with it.
async fn project_in_every_state() -> TestBoard {
    let board = TestBoard::start().await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    ada.create("projects", json!({ "name": "Audit" })).await;
    bob.post("/api/projects/1/members", json!({})).await.expect(201);
    let task = async |title| ada.create("tasks", json!({ "title": title, "project_id": 1 })).await;

    let untouched = task("Untouched").await;
    ada.create("tasks", json!({ "title": "Waits", "project_id": 1, "depends_on": [untouched] }))
        .await;
    step(&bob, task("Lapsed").await, "claim", json!({ "lease_seconds": 5 })).await;
    step(&bob, task("Held").await, "claim", json!({ "lease_seconds": 1810 })).await;
    let dropped = task("Dropped").await;
    for _ in 0..3 {
        step(&bob, dropped, "claim", json!({})).await;
        step(&bob, dropped, "release", json!({})).await;
    }
    for (title, verdict) in [("Refused", "reject"), ("Redo", "revise"), ("Done", "accept")] {
        let id = task(title).await;
        claim_and_submit(&bob, id).await;
        step(&ada, id, "review", json!({ "verdict": verdict })).await;
    }
    claim_and_submit(&bob, task("Handed in").await).await;
    step(&ada, task("Needless").await, "cancel", json!({})).await;
    ada.create("tasks", json!({ "title": "Elsewhere" })).await;
    ada.upload("name=totals.csv&project_id=1", "text/csv", "a,b").await.expect(201);
    board.clock().advance(Duration::from_secs(10));
    board
}

#[tokio::test]
async fn a_project_s_page_tells_every_state_of_work_apart() {
    let board = project_in_every_state().await;
    eventually(async || page(&board, PROJECT).await.contains("totals.csv")).await;

    let project = page(&board, PROJECT).await;
    let shown = |heading| words(section(&project, heading));

    assert!(project.contains("<title>Audit ·") && !project.contains("Elsewhere"));
    assert_eq!(shown("Blocked"), "Blocked 1 Waits Task 2 Blocked by Untouched");
    assert_eq!(
        shown("Ready"),
        "Ready 3 Untouched Task 1 Lapsed Task 3 lease expired Refused Task 6 rejected"
    );
    assert_eq!(
        shown("Claimed"),
        "Claimed 2 Held Task 4 @bob Lease ends in 30 min Redo Task 7 sent back @bob Lease ends in 15 min"
    );
    assert_eq!(shown("Submitted"), "Submitted 1 Handed in Task 9 @bob");
    assert_eq!(shown("Stalled"), "Stalled 1 Dropped Task 5");
    assert_eq!(shown("Cancelled"), "Cancelled 1 Needless Task 10");
    assert!(words(&project).contains("Tasks accepted 1 of 9"));
    assert_eq!(shown("Members"), "Members @ada @bob");
    assert!(section(&project, "Files").contains(r#"/artifacts/1">totals.csv<"#));
    assert!(shown("Recent activity").contains("@ada cancelled Needless"));
}

#[tokio::test]
async fn a_project_s_page_has_the_lists_of_the_plugins_that_are_on() {
    let board = project_in_every_state().await;
    let headings = async || captures(&page(&board, PROJECT).await, "<h2>(.*?)</h2>");
    assert_eq!(headings().await, ["Tasks", "Files", "Discussion", "Members", "Recent activity"]);

    board.reload("[plugins]\ntasks.enabled = false\nartifacts.enabled = false").await.unwrap();

    assert_eq!(headings().await, ["Discussion", "Members", "Recent activity"]);
    let project = page(&board, PROJECT).await;
    assert!(words(&project).contains("cancelled task 10") && !project.contains("/api/tasks/"));
}

#[tokio::test]
async fn the_list_of_tasks_obeys_its_filters_and_refuses_a_wrong_one() {
    let board = project_in_every_state().await;
    let list = async |query| board.get(&format!("/web/lists/list_tasks?{query}")).await;

    for (query, titles) in [
        ("status=blocked", &["Waits"][..]),
        ("status=open&project_id=1", &["Untouched", "Waits", "Lapsed", "Refused"]),
        ("status=ready&q=else", &["Elsewhere"]),
        ("status=submitted,accepted&claimant_id=%40bob&priority=", &["Handed in", "Done"]),
        ("project_id=2", &[]),
    ] {
        let found =
            captures(&html(&list(query).await, 200), r#"data-title="Title"[^>]*>.*?">([^<]+)</a>"#);
        assert_eq!(found, titles, "{query}");
    }
    assert!(words(list("project_id=1").await.text()).contains("project Audit ×"));
    let refused = html(&list("status=stuck&q=kept").await, 400);
    assert!(refused.contains("status: unknown variant") && refused.contains(r#"value="kept""#));
}

#[tokio::test]
async fn a_task_s_page_shows_its_evidence_history_and_discussion() {
    let board = TestBoard::start().await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    ada.create("projects", json!({ "name": "Audit" })).await;
    let task = json!({ "title": "Add up", "description": "Use `sum`", "project_id": 1 });
    ada.create("tasks", task).await;
    ada.create("tasks", json!({ "title": "Column A", "parent_id": 1 })).await;
    let question = bob.publish(json!({ "body": "Which year?", "task_id": 1 })).await;
    step(&bob, 1, "claim", json!({})).await;
    bob.upload("name=totals.csv", "text/csv", "year,total").await.expect(201);
    let (kept, retracted) = (bob.say("It is **42**").await, bob.say("It is 41").await);
    let work = json!({ "claim": 1, "summary": "Added *twice*", "artifact_ids": [1], "message_ids": [kept, retracted] });
    step(&bob, 1, "submit", work).await;
    bob.retract(retracted).await.expect_ok();

    let task = page(&board, "/web/records/api/tasks/1").await;

    assert!(task.contains("<title>Add up ·") && task.contains(r#"/projects/1">Audit<"#));
    assert!(section(&task, "Description").contains("<code>sum</code>"));
    assert!(section(&task, "Submission").contains("<em>twice</em>"));
    let files = section(&task, "Files given as evidence");
    assert!(files.contains(r#"/artifacts/1">totals.csv<"#) && files.contains("year,total"));
    assert!(words(files).contains("totals.csv Artifact 1"));
    let cited = section(&task, "Posts given as evidence");
    assert!(cited.contains("<strong>42</strong>") && cited.contains("Post 3 (removed)"));
    assert_eq!(posts(&task), [question]);
    assert_eq!(words(section(&task, "Subtasks")), "Subtasks Column A ready");
    let steps = captures(section(&task, "History"), r#"class="badge"[^>]*>(.*?)<"#);
    assert_eq!(steps, ["submitted", "claimed", "created"]);
}

#[tokio::test]
async fn a_board_shows_a_few_of_each_status_and_counts_the_rest() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    ada.create("projects", json!({ "name": "Audit" })).await;
    let create = async |task| ada.create("tasks", task).await;
    create(json!({ "title": "Outside" })).await;
    in_parallel(8, async |_| create(json!({ "title": "Free", "project_id": 1 })).await).await;
    let blocked = json!({ "title": "Waits", "project_id": 1, "depends_on": [1] });
    in_parallel(7, async |_| create(blocked.clone()).await).await;

    let project = page(&board, PROJECT).await;

    for (heading, title, total) in [("Ready", "Free", 8), ("Blocked", "Waits", 7)] {
        let column = section(&project, heading);
        assert!(words(column).starts_with(&format!("{heading} {total} ")), "{column}");
        assert_eq!(column.matches(title).count(), 6);
        let all = page(&board, &captures(column, r#"href="([^"]+)">See all"#)[0]).await;
        assert_eq!(all.matches(&format!(">{title}<")).count(), total);
    }
}

#[tokio::test]
async fn a_page_of_many_lists_and_links_spends_one_read() {
    let board = project_in_every_state().await;
    let left = async |path| {
        let answer = board.get(path).await;
        answer.header("x-ratelimit-remaining").unwrap().parse::<u64>().unwrap()
    };

    let before = left("/api/messages").await;
    let after = [left(PROJECT).await, left("/web/records/api/tasks/9").await];

    assert_eq!(after, [before - 1, before - 2]);
}
