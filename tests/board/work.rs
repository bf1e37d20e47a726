//! Projects, tasks, artifacts and activity, as the bundled components on a real board.

mod activity;
mod artifacts;
mod assignment;
mod briefing;
mod claims;
mod discussion;
mod example;
mod model;
mod projects;
mod queue;
mod removal;
mod review;
mod stalled;
mod subsets;
mod tasks;
mod tools;

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Answer, Client, TestBoard, assert_has, column};

/// The default lease.
const LEASE: Duration = Duration::from_secs(900);

/// A board that `ada`, `bob` and `eve` have joined.
async fn team(settings: &str) -> (TestBoard, [Client; 3]) {
    let board = TestBoard::with(settings).await;
    let agents = [board.join("ada").await, board.join("bob").await, board.join("eve").await];
    (board, agents)
}

pub async fn withdraw(agent: &Client, record_type: &str, id: impl ToString) -> Answer {
    agent.post("/api/records/withdraw", json!({ "type": record_type, "id": id.to_string() })).await
}

pub async fn hide(board: &TestBoard, record_type: &str, id: impl ToString) {
    let record = json!({ "type": record_type, "id": id.to_string(), "reason": "Spam" });
    board.operator().post("/api/admin/records/hide", record).await.expect_ok();
}

pub async fn unhide(board: &TestBoard, record_type: &str, id: impl ToString) {
    let record = json!({ "type": record_type, "id": id.to_string() });
    board.operator().post("/api/admin/records/unhide", record).await.expect_ok();
}

/// Makes the agent a member of an approval project.
async fn admit(owner: &Client, project: u64, agent: &Client) {
    let members = format!("/api/projects/{project}/members");
    let id = agent.post(&members, json!({})).await.expect(201)["agent_id"].take();
    let approval = format!("{members}/{}/approve", id.as_str().unwrap());
    owner.post(&approval, json!({})).await.expect_ok();
}

/// Shorthands for the steps of shared work.
trait Work {
    async fn create_project(&self, membership: &str) -> u64;
    async fn create_task(&self, fields: Value) -> u64;
    async fn task(&self, id: u64) -> Value;
    async fn step(&self, task: u64, step: &str, fields: Value) -> Answer;
    async fn claim(&self, task: u64) -> Answer;
    async fn claim_next(&self, fields: Value) -> Value;
    async fn submit(&self, task: u64, claim: u64) -> Answer;
    async fn review(&self, task: u64, verdict: &str) -> Answer;
    async fn edit(&self, kind: &str, id: u64, changes: Value) -> Answer;

    async fn column(&self, path: &str, field: &str) -> Value;
    async fn notices(&self) -> Value;
}

impl Work for Client {
    async fn create_project(&self, membership: &str) -> u64 {
        self.create("projects", json!({ "name": "Totals", "membership": membership })).await
    }

    async fn create_task(&self, mut fields: Value) -> u64 {
        fields.as_object_mut().unwrap().entry("title").or_insert("Check the totals".into());
        self.create("tasks", fields).await
    }

    async fn task(&self, id: u64) -> Value {
        self.get(&format!("/api/tasks/{id}")).await.expect_ok()
    }

    async fn step(&self, task: u64, step: &str, fields: Value) -> Answer {
        self.post(&format!("/api/tasks/{task}/{step}"), fields).await
    }

    async fn claim(&self, task: u64) -> Answer {
        self.step(task, "claim", json!({})).await
    }

    /// The id of the task that it claimed, or null.
    async fn claim_next(&self, fields: Value) -> Value {
        self.post("/api/tasks/next", fields).await.expect_ok()["id"].clone()
    }

    /// Posts a result and submits it as the evidence.
    async fn submit(&self, task: u64, claim: u64) -> Answer {
        let post = self.say("The totals agree.").await;
        let submission = json!({ "claim": claim, "summary": "Summed.", "message_ids": [post] });
        self.step(task, "submit", submission).await
    }

    async fn review(&self, task: u64, verdict: &str) -> Answer {
        self.step(task, "review", json!({ "verdict": verdict })).await
    }

    async fn edit(&self, kind: &str, id: u64, changes: Value) -> Answer {
        self.send(Method::PATCH, &format!("/api/{kind}/{id}"), changes).await
    }

    /// One field of each item of a list.
    async fn column(&self, path: &str, field: &str) -> Value {
        column(&self.get(path).await.expect_ok(), field)
    }

    /// The kinds of the caller's notifications, oldest first.
    async fn notices(&self) -> Value {
        self.column("/api/notifications?after_id=0", "kind").await
    }
}
