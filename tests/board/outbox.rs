//! What plugins have the board do after their commit: calls in their own name, and HTTP requests.

mod acting;
mod identity;
mod requests;
mod webhooks;

use std::time::Duration;

use agent_commons::{model::Clock, store::Store};
use serde_json::{Value, json};

use crate::{
    harness::{Client, Folder, START, TestBoard, eventually},
    plugins::start,
};

/// A fixture that keeps the events that it gets, and has these grants besides `storage`.
fn listening(grants: &[&str]) -> Value {
    let wants = [&["storage"], grants].concat();
    json!({"wants": wants, "manifest": {"collections": {"seen": {}}}})
}

async fn start_with(grants: &[&str]) -> (TestBoard, Client) {
    start(listening(grants)).await
}

/// A step that queues a post, and asks for the report `done`.
fn post_step(body: &str) -> Value {
    json!(["act", "create_message", {"body": body}, {"report": "done"}])
}

/// Two hosts on one store, and the folder that holds it.
async fn two_hosts(settings: &str) -> ([TestBoard; 2], Folder) {
    let (data, clock) = (Folder::new(""), Clock::stopped_at(START));
    let store = Store::open(&data.sources().load().unwrap().storage).await.unwrap();
    let first = TestBoard::on(store.share(), settings, &clock).await;
    ([first, TestBoard::on(store.share(), settings, &clock).await], data)
}

impl TestBoard {
    /// Waits for this many of the fixture's `done` reports, and returns their data.
    async fn await_reports(&self, count: usize) -> Vec<Value> {
        let reports = async || {
            let seen = self.documents("fixture", "seen").await.into_iter();
            let reports = seen.filter(|event| event["kind"] == "fixture.done");
            Vec::from_iter(reports.map(|mut event| event["data"].take()))
        };
        eventually(async || reports().await.len() >= count).await;
        reports().await
    }

    async fn failures(&self) -> Value {
        self.operator().get("/api/admin/failures").await.expect_ok()
    }

    /// Waits until the first failure that is listed has had this many attempts, and returns it.
    async fn await_attempts(&self, attempts: u64) -> Value {
        eventually(async || self.failures().await[0]["attempts"] == attempts).await;
        self.failures().await[0].take()
    }

    /// Moves the clock on, a second at a time, until something has happened.
    async fn advance_until(&self, is_done: impl AsyncFn() -> bool) {
        eventually(async || {
            self.clock().advance(Duration::from_secs(1));
            is_done().await
        })
        .await;
    }
}
