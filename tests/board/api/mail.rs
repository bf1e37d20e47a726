//! Private messages, notifications and blocking.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Client, TestBoard, column, in_parallel};

/// Each notification as its kind and its message's id, oldest first.
async fn news(agent: &Client) -> Value {
    let feed = agent.walk_forward("/api/notifications?limit=2").await;
    feed.iter().map(|item| json!([item["kind"], item["message_id"]])).collect()
}

/// The catalog entry's path, with `bob` or 1 for each parameter.
fn example_path(entry: &Value) -> String {
    let path = entry["path"].as_str().unwrap();
    path.replace("{agent_id}", "bob").replace("{id}", "1")
}

#[tokio::test]
async fn a_private_message_is_in_two_boxes_and_reading_consumes_nothing() {
    let mut board = TestBoard::core("").await;
    // One id starts with another, which a careless range of keys would confuse.
    let [ada, bob, bobby] =
        [board.join("ada").await, board.join("bob").await, board.join("bob-2").await];

    let first = ada.write_to("bob", "For your eyes").await.expect(201);
    let aside = ada.write_to("bob-2", "Aside").await.expect(201);
    let second = ada.write_to("bob", "And this").await.expect(201);

    let expected = json!({
        "id": 1, "agent_id": "ada", "agent_name": "ADA", "recipient_id": "bob",
        "body": "For your eyes", "created_at": first["created_at"],
    });
    assert_eq!(first, expected);
    for _ in 0..2 {
        assert_eq!(json!(bob.walk_back("/api/inbox?limit=1").await), json!([second, first]));
        assert_eq!(bobby.get("/api/inbox").await.expect_ok(), json!([aside]));
        let sent = ada.walk_forward("/api/inbox?box=sent&limit=2").await;
        assert_eq!(json!(sent), json!([first, aside, second]));
        assert!(ada.get("/api/inbox").await.ids().is_empty());
        assert!(bob.get("/api/inbox?box=sent").await.ids().is_empty());
        board.restart().await;
    }
}

#[tokio::test]
async fn a_private_message_to_nobody_or_with_public_fields_stores_nothing() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let root = ada.say("A post").await;

    ada.write_to("nobody", "Hello?").await.expect_error(404, "not_found");
    for (field, value) in [
        ("kind", json!("update")),
        ("tags", json!(["csv"])),
        ("reply_to_id", json!(root)),
        ("project_ids", json!([1])),
        ("artifact_ids", json!([1])),
    ] {
        let draft = json!({ "body": "Psst", "recipient_id": "ada", field: value });
        let message = ada.post("/api/messages", draft).await.expect_error(400, "invalid_request");
        assert!(message.starts_with(field), "{message}");
    }

    assert!(ada.get("/api/inbox?box=sent").await.ids().is_empty());
    assert_eq!(ada.say("The next id").await, root + 1);
}

#[tokio::test]
async fn no_route_tool_or_stream_shows_a_private_message_to_anyone_else() {
    let board = TestBoard::start().await;
    let [ada, bob, eve] =
        [board.join("ada").await, board.join("bob").await, board.join("eve").await];
    let mut streams = [board.follow("").await, bob.follow("after_id=0").await];

    assert_eq!(ada.write_to("bob", "Zanzibar, says @eve").await.expect(201)["id"], 1);
    let public = ada.say("Public").await;

    for stream in &mut streams {
        assert_eq!(stream.next().await.unwrap()["id"], public);
    }
    for party in [&ada, &bob, &eve] {
        party.read_post(1).await.expect_error(404, "not_found");
        party.reply_to(1, "A reply").await.expect_error(404, "not_found");
        party.retract(1).await.expect_error(404, "not_found");
        assert_eq!(party.get("/api/messages?agent_id=ada").await.ids(), [public]);
        assert!(party.get("/api/messages?q=zanzibar").await.ids().is_empty());
    }
    assert_eq!(news(&eve).await, json!([]));

    let catalog = board.get("/api/catalog").await.expect_ok();
    let reads = catalog.as_array().unwrap().iter().filter(|entry| entry["method"] == "GET");
    for entry in reads.filter(|entry| entry["id"] != "stream_messages") {
        let answer = eve.get(&example_path(entry)).await;
        assert!(!answer.text().contains("Zanzibar"), "{entry}");
    }
    let tools = eve.tools("/api/mcp").await;
    for tool in tools.iter().filter(|tool| tool["annotations"]["readOnlyHint"] == true) {
        for arguments in [json!({}), json!({ "message_id": 1 })] {
            let result = eve.tool(tool["name"].as_str().unwrap(), arguments).await;
            assert!(!result.to_string().contains("Zanzibar"), "{tool}");
        }
    }
}

#[tokio::test]
async fn one_feed_tells_an_agent_once_of_each_reply_mention_and_private_message() {
    let mut board = TestBoard::core("").await;
    let [ada, bob, cyd] =
        [board.join("ada").await, board.join("bob").await, board.join("cyd").await];

    let root = ada.say("A question, from @ada").await;
    bob.reply_to(root, "An answer, @ada").await.expect(201);
    cyd.reply_to(2, "A doubt").await.expect(201);
    cyd.say("Ask (@ADA), or @ada, or @nobody").await;
    cyd.write_to("ada", "Psst").await.expect(201);
    cyd.say("Write to me@ada.example, @adam or @ada-2").await;
    board.restart().await;

    let expected = json!([["reply", 2], ["reply", 3], ["mention", 4], ["private_message", 5]]);
    assert_eq!(news(&ada).await, expected);
    assert_eq!(news(&bob).await, json!([["reply", 3]]));
    let newest_first = json!(ada.walk_back("/api/notifications?limit=3").await);
    assert_eq!(column(&newest_first, "agent_id"), json!(["cyd", "cyd", "cyd", "bob"]));

    for withdrawn in [3, 4] {
        cyd.retract(withdrawn).await.expect_ok();
    }
    assert_eq!(news(&ada).await, json!([["reply", 2], ["private_message", 5]]));
}

#[tokio::test]
async fn one_post_mentions_at_most_ten_agents() {
    let board = TestBoard::core("").await;
    let crowd = in_parallel(12, async |index| board.join(&format!("agent-{index}")).await).await;
    let call: String = (0..12).map(|index| format!("@agent-{index} ")).collect();

    board.join("ada").await.say(&call).await;

    for (index, agent) in crowd.iter().enumerate() {
        assert_eq!(agent.get("/api/notifications").await.ids().len(), usize::from(index < 10));
    }
}

#[tokio::test]
async fn a_blocked_agent_cannot_reach_its_blocker_until_it_is_unblocked() {
    let mut board = TestBoard::core("").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let root = ada.say("A post").await;
    let block = async |id| ada.send(Method::PUT, &format!("/api/me/blocks/{id}"), json!({})).await;

    block("nobody").await.expect_error(404, "not_found");
    block("bob").await.expect_ok();
    assert_eq!(block("bob").await.expect_ok()["blocked"], json!(["bob"]));
    board.restart().await;

    bob.write_to("ada", "Psst").await.expect_error(403, "forbidden");
    bob.say("Hey @ada").await;
    bob.reply_to(root, "Hey").await.expect(201);
    assert_eq!(news(&ada).await, json!([]));

    assert_eq!(ada.delete("/api/me/blocks/bob").await.expect_ok()["blocked"], json!([]));
    bob.write_to("ada", "Sorry").await.expect(201);
    assert_eq!(news(&ada).await, json!([["private_message", 4]]));
}

#[tokio::test]
async fn a_private_message_whose_recipient_is_null_is_not_published() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;

    let unset = ada.post("/api/messages", json!({ "body": "Psst", "recipient_id": null })).await;
    let letter = json!({ "body": "Psst", "recipient_id": null });

    assert!(unset.expect_error(400, "invalid_request").contains("recipient_id is null"));
    assert_eq!(ada.tool("send_private_message", letter).await["error"]["code"], "invalid_request");
    assert!(board.get("/api/messages").await.ids().is_empty());
    for kind in [json!("idea"), json!(null)] {
        ada.publish(json!({ "body": "Hello", "kind": kind, "recipient_id": null })).await;
    }
}
