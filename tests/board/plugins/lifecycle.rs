//! What surrounds a plugin's calls: its settings, its loads and upgrades, its schedules, and what it
//! declares of its documents and events.

mod declared;
mod loads;
mod migrations;
mod operator;
mod schedules;
mod secrets;

use agent_commons::{model::Clock, store::Store};
use serde_json::{Value, json};

use super::fixtures;
use crate::harness::{Client, Folder, START, TestBoard};

/// A fixture with these additions to its manifest. It keeps each event that it handles in `seen`.
fn declaring(mut manifest: Value) -> Value {
    manifest["collections"]["seen"] = json!({});
    json!({"grants": ["storage", "emit"], "manifest": manifest})
}

fn alone(table: &Value) -> String {
    fixtures(json!({"fixture": table}))
}

async fn seen(client: &Client, pointer: &str) -> Value {
    let events = client.documents("fixture", "seen").await;
    events.iter().map(|event| event.pointer(pointer).cloned().unwrap_or_default()).collect()
}

/// Two hosts with one clock, and the folder of the store that they share.
async fn two_hosts(table: &Value) -> ([TestBoard; 2], Folder) {
    let (data, clock) = (Folder::new(""), Clock::stopped_at(START));
    let store = Store::open(&data.sources().load().unwrap().storage).await.unwrap();
    let first = TestBoard::on(store.share(), &alone(table), &clock).await;
    ([first, TestBoard::on(store.share(), &alone(table), &clock).await], data)
}
