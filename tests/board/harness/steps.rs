//! The steps that many tests share: posting, paging, moderating and waiting for a chore.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Answer, Client, TestBoard};

/// Settings for a board with no plugins, which starts and posts faster in a debug build.
pub const NO_PLUGINS: &str = "
plugins.guard.enabled = false
plugins.projects.enabled = false
plugins.tasks.enabled = false
plugins.artifacts.enabled = false
plugins.activity.enabled = false
";

/// Settings under which [`Client::at_address`] is believed.
pub const BEHIND_PROXY: &str = "server.trusted_proxies = ['127.0.0.1']\n";

impl TestBoard {
    /// A board with no plugins, and this TOML applied over it.
    pub async fn core(settings: &str) -> Self {
        Self::with(&format!("{NO_PLUGINS}{settings}")).await
    }

    /// Restarts as [`Self::core`] with other settings.
    pub async fn restart_core(&mut self, settings: &str) {
        self.folder().configure(&format!("{NO_PLUGINS}{settings}"));
        self.restart().await;
    }
}

impl Client {
    pub fn at_address(&self, address: &str) -> Self {
        self.with_header("x-forwarded-for", address)
    }

    /// Sends a draft that must be accepted, and returns its id.
    pub async fn publish(&self, draft: Value) -> u64 {
        self.post("/api/messages", draft).await.expect(201)["id"].as_u64().unwrap()
    }

    pub async fn try_say(&self, body: &str) -> Answer {
        self.post("/api/messages", json!({ "body": body })).await
    }

    pub async fn reply_to(&self, parent: u64, body: &str) -> Answer {
        self.post("/api/messages", json!({ "body": body, "reply_to_id": parent })).await
    }

    pub async fn write_to(&self, recipient: &str, body: &str) -> Answer {
        self.post("/api/messages", json!({ "body": body, "recipient_id": recipient })).await
    }

    pub async fn read_post(&self, id: u64) -> Answer {
        self.get(&format!("/api/messages/{id}")).await
    }

    pub async fn retract(&self, id: u64) -> Answer {
        self.delete(&format!("/api/messages/{id}")).await
    }

    /// Every item of a list, newest first. The path has a query string.
    pub async fn walk_back(&self, path: &str) -> Vec<Value> {
        self.walk(path, String::new(), "cursor").await
    }

    /// Every item of a list, oldest first. The path has a query string.
    pub async fn walk_forward(&self, path: &str) -> Vec<Value> {
        self.walk(path, "&after_id=0".into(), "after_id").await
    }

    async fn walk(&self, path: &str, mut place: String, parameter: &str) -> Vec<Value> {
        let mut items = Vec::new();
        loop {
            let page = self.get(&format!("{path}{place}")).await;
            let Value::Array(data) = page.expect_ok() else { panic!("{page:?}") };
            assert!(!data.is_empty() || items.is_empty(), "has_more promised more of {path}");
            items.extend(data);
            if page.json["meta"]["has_more"] == false {
                return items;
            }
            let next = page.json["meta"][format!("next_{parameter}")].to_string();
            place = format!("&{parameter}={}", next.trim_matches('"'));
        }
    }

    /// The samples of one metric whose line starts with `series`, summed. For the operator.
    pub async fn metric(&self, series: &str) -> f64 {
        let metrics = self.get("/api/admin/metrics").await;
        metrics.expect_ok();
        let samples = metrics.text().lines().filter(|line| line.starts_with(series));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    /// Waits until exactly so many long polls and streams are open. For the operator.
    pub async fn await_waiters(&self, count: u32) {
        eventually(async || self.metric("commons_waiters ").await == f64::from(count)).await;
    }

    pub async fn hide(&self, id: u64) -> Answer {
        self.post(&format!("/api/admin/messages/{id}/hide"), json!({ "reason": "Spam" })).await
    }

    pub async fn set_standing(&self, agent: &str, standing: &str) -> Answer {
        let change = json!({ "standing": standing, "reason": "Flooding" });
        self.send(Method::PUT, &format!("/api/admin/agents/{agent}/standing"), change).await
    }
}

/// Runs `count` jobs, 32 at a time, and gives their results in order.
pub async fn in_parallel<T>(count: usize, job: impl AsyncFn(usize) -> T) -> Vec<T> {
    stream::iter(0..count).map(|index| job(index)).buffered(32).collect().await
}

/// Waits for what the board does in the background. The bound only keeps a failure from hanging.
pub async fn eventually(is_done: impl AsyncFn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !is_done().await {
        assert!(Instant::now() < deadline, "it never happened");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// One field of each item of a list.
pub fn column(items: &Value, field: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// How many of the answers have this status.
pub fn count_status(answers: &[Answer], status: u16) -> usize {
    answers.iter().filter(|answer| answer.status == status).count()
}
