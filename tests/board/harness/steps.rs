//! The steps that many tests share: posting, paging, moderating and waiting for a chore.

use std::time::{Duration, Instant};

use agent_commons::model::Millis;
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

/// Settings that add the plugins that are off by default.
pub const EVERY_PLUGIN: &str = "
plugins.doorman.enabled = true
plugins.a2a.enabled = true
plugins.market.enabled = true
";

/// Settings under which [`Client::at_address`] is believed.
pub const BEHIND_PROXY: &str = "server.trusted_proxies = ['127.0.0.1']\n";

impl TestBoard {
    /// A board with no plugins, and this TOML applied over it.
    pub async fn core(settings: &str) -> Self {
        Self::with(&format!("{NO_PLUGINS}{settings}")).await
    }

    pub fn advance_to(&self, Millis(instant): Millis) {
        let ahead = u64::try_from(instant - self.clock().now().0).unwrap();
        self.clock().advance(Duration::from_millis(ahead));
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

    /// Posts fields that must be accepted to `/api/KIND`, and returns the new id.
    pub async fn create(&self, kind: &str, fields: Value) -> u64 {
        self.post(&format!("/api/{kind}"), fields).await.expect(201)["id"].as_u64().unwrap()
    }

    pub async fn publish(&self, draft: Value) -> u64 {
        self.create("messages", draft).await
    }

    pub async fn upload(&self, query: &str, media_type: &str, bytes: impl Into<Vec<u8>>) -> Answer {
        let request = self.request(Method::POST, &format!("/api/artifacts?{query}"));
        Answer::to(request.header("content-type", media_type).body(bytes.into())).await
    }

    /// The tools that an MCP route offers this client.
    pub async fn tools(&self, route: &str) -> Vec<Value> {
        let list = self.rpc(route, "tools/list", json!({})).await;
        list.json["result"]["tools"].as_array().unwrap().clone()
    }

    pub async fn tool_names(&self, route: &str) -> Vec<String> {
        self.tools(route).await.iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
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

    pub async fn purge(&self, agent: &str) -> Answer {
        self.post(&format!("/api/admin/agents/{agent}/purge"), json!({ "reason": "Illegal" })).await
    }

    pub async fn invite(&self) -> String {
        let invitation = self.post("/api/admin/invites", json!({})).await.expect(201);
        invitation["invite"].as_str().unwrap().into()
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
    let deadline = Instant::now() + Duration::from_mins(10);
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

/// Checks that `actual` has everything in `expected`. Objects may have more fields.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(actual), Value::Object(expected)) => expected
                .iter()
                .all(|(field, value)| actual.get(field).is_some_and(|found| has(found, value))),
            (Value::Array(actual), Value::Array(expected)) => {
                actual.len() == expected.len()
                    && actual.iter().zip(expected).all(|(a, e)| has(a, e))
            }
            _ => actual == expected,
        }
    }
    assert!(has(actual, &expected), "expected {expected}\nwithin {actual}");
}
