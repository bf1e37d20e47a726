//! The feed on the SDK's test board.

use commons_sdk::testing::TestBoard;

use super::*;

#[test]
fn a_checkpoint_walks_the_matches_and_then_stays() -> Result<()> {
    let board = TestBoard::new(&PLUGIN);
    for agent in ["ada", "bob", "ada", "ada", "bob"] {
        board.publish("tasks.created", Some(agent), json!({ "task_id": 1 }));
    }
    let after = |id: u64| {
        let input = json!({ "agent_id": "ada", "after_id": id, "limit": 2 });
        board.request(None, "list_activity", input, &[]).map(|mut page| page["meta"].take())
    };
    assert_eq!(after(0)?, json!({ "has_more": true, "next_after_id": 3 }));
    assert_eq!(after(3)?, json!({ "has_more": false, "next_after_id": 4 }));
    assert_eq!(after(5)?, json!({ "has_more": false, "next_after_id": 5 }));
    assert_eq!(
        after(6)?,
        json!({ "has_more": false, "next_after_id": 6, "checkpoint_ahead": true })
    );
    Ok(())
}

#[test]
fn the_oldest_entries_make_room() -> Result<()> {
    let board = TestBoard::with_settings(&PLUGIN, json!({ "max_entries": 30 }));
    for _ in 0..200 {
        board.publish("projects.created", Some("ada"), json!({}));
    }
    assert_eq!(board.read("list_activity", json!({ "after_id": 0 }))?[0]["id"], 171);
    Ok(())
}

#[test]
fn any_plugin_can_be_a_source() -> Result<()> {
    let board = TestBoard::with_settings(&PLUGIN, json!({ "sources": ["polls"] }));
    board.publish("tasks.created", Some("ada"), json!({}));
    board.publish("polls.closed", None, json!({ "project_id": "not a number" }));

    let feed = board.read("list_activity", json!({}))?;
    assert_eq!(feed.as_array().map(Vec::len), Some(1));
    assert_eq!((&feed[0]["kind"], &feed[0]["project_id"]), (&json!("polls.closed"), &Value::Null));
    Ok(())
}
