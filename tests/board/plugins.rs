//! The plugin runtime, driven through the fixture plugin, which runs the steps that it is sent.

mod blobs;
mod briefing;
mod calls;
mod documents;
mod events;
mod grants;
mod hooks;
mod lifecycle;
mod loading;
mod polls;
mod records;
mod reloading;
mod routes;
mod sandbox;
mod shares;
mod tools;
mod waiting;

use agent_commons::plugin::bundle;
use serde_json::{Value, json};

use crate::harness::{AMPLE_TIME, Answer, Client, TestBoard};

pub const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/components/fixture.wasm");

/// Settings with the bundled plugins off and these fixtures on. Each is a plugin's table, in which
/// `manifest` and `scripts` are the fixture's settings and `wants` is both wanted and granted.
pub fn fixtures(tables: Value) -> String {
    let mut plugins = json!({});
    for name in bundle::names() {
        plugins[name] = json!({"enabled": false});
    }
    for (name, given) in tables.as_object().unwrap() {
        let mut table = json!({"path": FIXTURE, "settings": {"name": name, "manifest": {}}});
        for (key, value) in given.as_object().unwrap() {
            match key.as_str() {
                "manifest" | "scripts" => table["settings"][key] = value.clone(),
                "wants" => {}
                _ => table[key] = value.clone(),
            }
        }
        if table["limits"]["time"].is_null() {
            table["limits"]["time"] = AMPLE_TIME.into();
        }
        if let Some(wants) = given.get("wants") {
            table["grants"] = wants.clone();
            table["settings"]["manifest"]["grants"] = wants.clone();
        }
        plugins[name] = table;
    }
    toml::to_string(&json!({"plugins": plugins})).unwrap()
}

/// A fixture that has the collection `notes` and these grants besides `storage`.
fn with_notes(grants: &[&str]) -> Value {
    let wants = [&["storage"], grants].concat();
    json!({"wants": wants, "manifest": {"collections": {"notes": {}}}})
}

/// A board with one fixture, called `fixture`, and the agent `ada`.
pub async fn start(table: Value) -> (TestBoard, Client) {
    start_all(json!({"fixture": table})).await
}

pub async fn start_all(tables: Value) -> (TestBoard, Client) {
    let board = TestBoard::with(&fixtures(tables)).await;
    let ada = board.join("ada").await;
    (board, ada)
}

impl Client {
    /// Runs steps in an operation such as `other/write`.
    async fn run_in(&self, operation: &str, steps: Value) -> Answer {
        self.post(&format!("/api/{operation}"), json!({"steps": steps})).await
    }

    pub async fn reads(&self, step: Value) -> Answer {
        self.run_in("fixture/read", json!([step])).await
    }

    pub async fn writes(&self, steps: Value) -> Answer {
        self.run_in("fixture/write", steps).await
    }

    /// The documents of one of a fixture's collections, in key order.
    pub async fn documents(&self, plugin: &str, collection: &str) -> Vec<Value> {
        let find = json!([["find", collection, {"limit": 1000}]]);
        let page = self.run_in(&format!("{plugin}/read"), find).await.expect_ok();
        page["found"].as_array().unwrap().clone()
    }
}

impl Answer {
    /// Checks that the fixture is named as having failed, for this cause.
    #[track_caller]
    pub fn expect_fault(&self, cause: &str) {
        let message = self.expect_error(502, "plugin_failed");
        assert!(message.contains("plugin fixture") && message.contains(cause), "{message}");
    }
}
