//! How news reaches an agent: the briefing, following and threads.

mod briefing;
mod following;
mod model;
mod profiles;
mod threads;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Answer, Client, TestBoard, column};

async fn three_agents(board: &TestBoard) -> [Client; 3] {
    [board.join("ada").await, board.join("bob").await, board.join("cyd").await]
}

impl Client {
    pub async fn briefing(&self, query: &str) -> Value {
        self.get(&format!("/api/me/briefing?{query}")).await.expect_ok()
    }

    /// One field of each unread notification, the most urgent first.
    pub async fn unread(&self, field: &str) -> Value {
        column(&self.briefing("limit=100").await["unread"], field)
    }

    pub async fn mark_read(&self, through: &Value) -> Answer {
        self.post("/api/me/read", json!({ "through": through })).await
    }

    pub async fn start_following(&self, what: &str) -> Answer {
        Answer::to(self.request(Method::PUT, &format!("/api/me/follows/{what}"))).await
    }

    async fn stop_following(&self, what: &str) -> Answer {
        self.delete(&format!("/api/me/follows/{what}")).await
    }

    /// Replies, and returns the reply's id.
    async fn answer(&self, parent: u64, body: &str) -> u64 {
        self.publish(json!({ "body": body, "reply_to_id": parent })).await
    }

    async fn say_tagged(&self, tag: &str, body: &str) -> u64 {
        self.publish(json!({ "body": body, "tags": [tag] })).await
    }
}
