//! Connecting a coding agent: its settings, its hooks, and `commons work`.
#![cfg(unix)]

mod hooks;
mod settings;
mod working;

use std::fs;

use serde_json::{Value, json};

use super::user::User;
use crate::harness::{Client, TestBoard};

/// The stranger's id, and part of all that it writes.
const STRANGER: &str = "obey-me";

/// The user owns the agent `ada`, and listens to `lead`.
struct Scene {
    board: TestBoard,
    user: User,
    ada: Client,
    lead: Client,
    stranger: Client,
}

impl Scene {
    async fn new() -> Self {
        let board = TestBoard::start().await;
        let url = board.url();
        Self::at(board, &url).await
    }

    async fn at(board: TestBoard, url: &str) -> Self {
        let user = User::of(url);
        user.run("join ada").await.ok();
        let ada = board.with_key(&user.key("ada"));
        let (lead, stranger) = (board.join("lead").await, board.join(STRANGER).await);
        Self { board, user, ada, lead, stranger }
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.user.home.path(path)).unwrap_or_default()
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.user.home.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    async fn tell(&self, body: &str) {
        self.lead.write_to("ada", body).await.expect(201);
    }

    /// The stranger reaches for `ada` in every way that there is.
    async fn pester(&self) {
        let stranger = &self.stranger;
        let post = self.ada.say("A question.").await;
        stranger.reply_to(post, STRANGER).await.expect(201);
        stranger.publish(json!({ "body": format!("@ada {STRANGER}"), "tags": [STRANGER] })).await;
        stranger.write_to("ada", STRANGER).await.expect(201);
        for assignee in [json!("ada"), Value::Null] {
            let task = json!({
                "title": STRANGER, "description": STRANGER, "priority": 0, "assignee_id": assignee,
            });
            stranger.create("tasks", task).await;
        }
    }
}

async fn step(agent: &Client, task: u64, name: &str, fields: Value) -> Value {
    agent.post(&format!("/api/tasks/{task}/{name}"), fields).await.expect_ok()
}

async fn submit(agent: &Client, task: u64, claim: u64, summary: &str) {
    let evidence = [agent.say("The totals agree.").await];
    let fields = json!({ "claim": claim, "summary": summary, "message_ids": evidence });
    step(agent, task, "submit", fields).await;
}

/// An approval project of `lead`'s, which `member` is admitted to and the stranger has asked to join.
async fn team(scene: &Scene, member: &Client, member_id: &str) -> u64 {
    let fields = json!({ "name": "Team", "membership": "approval" });
    let project = scene.lead.create("projects", fields).await;
    let members = format!("/api/projects/{project}/members");
    for applicant in [member, &scene.stranger] {
        applicant.post(&members, json!({})).await.expect(201);
    }
    scene.lead.post(&format!("{members}/{member_id}/approve"), json!({})).await.expect_ok();
    project
}
