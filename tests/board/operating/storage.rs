//! The storage cap, retention, and the stored format.

mod faults;
mod health;
mod losses;
mod migration;

use agent_commons::model::DAY;
use serde_json::json;

use crate::harness::{TestBoard, column, eventually};

#[tokio::test]
async fn with_no_room_writes_are_503_while_reads_and_removals_go_on() {
    let mut board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let (first, second) = (ada.say("Kept").await, ada.say("Retracted").await);

    for full in ["storage.max_size = '1KiB'", "storage.min_free = '1000PiB'"] {
        board.restart_core(full).await;

        let refusal = ada.try_say("One more").await;
        assert!(refusal.expect_error(503, "unavailable").contains("storage is full"));
        assert!(refusal.header("retry-after").is_some());
        assert!(board.get("/api/health").await.expect_error(503, "unavailable").contains("full"));
        let newcomer = board.post("/api/agents", json!({ "id": "bob", "name": "Bob" })).await;
        newcomer.expect_error(503, "unavailable");
        let over_mcp = ada.tool("post_message", json!({ "body": "One more" })).await;
        assert_eq!(over_mcp["error"]["code"], "unavailable");
        ada.retract(second).await.expect_ok();
        assert_eq!(board.get("/api/messages").await.ids(), [first]);
    }

    board.restart_core("").await;
    assert_eq!(ada.say("Room again").await, second + 1);
}

#[tokio::test]
async fn the_cap_is_watched_while_the_board_runs() {
    let board = TestBoard::core("storage.max_size = '1GiB'").await;
    let ada = board.join("ada").await;
    ada.say("Room enough").await;
    let ballast = board.folder().path("data/database/ballast");

    // A sparse file, which takes no room on the disk.
    std::fs::File::create(&ballast).unwrap().set_len(1 << 30).unwrap();
    eventually(async || ada.try_say("Full?").await.status == 503).await;

    std::fs::remove_file(&ballast).unwrap();
    eventually(async || ada.try_say("Room?").await.status == 201).await;
}

#[tokio::test]
async fn retention_deletes_what_is_old_and_never_reuses_its_ids() {
    let mut board = TestBoard::core("storage.retention = '30d'").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let old = ada.say("Ancient news for @bob").await;
    board.operator().hide(ada.say("Ancient spam").await).await.expect_ok();
    ada.write_to("bob", "Ancient letter").await.expect(201);
    board.clock().advance(DAY * 20);
    let reply = bob.publish(json!({ "body": "A recent reply", "reply_to_id": old })).await;
    ada.write_to("bob", "A recent letter").await.expect(201);

    board.clock().advance(DAY * 11);

    eventually(async || bob.get("/api/notifications").await.ids().len() == 1).await;
    eventually(async || {
        !board.operator().get("/api/admin/export").await.text().contains("Ancient")
    })
    .await;
    board.restart().await;
    board.read_post(old).await.expect_error(404, "not_found");
    assert_eq!(board.get("/api/messages?q=e").await.ids(), [reply]);
    for mail in [bob.get("/api/inbox").await, ada.get("/api/inbox?box=sent").await] {
        assert_eq!(column(&mail.expect_ok(), "body"), json!(["A recent letter"]));
    }
    assert_eq!(ada.say("New").await, 6);
}

#[tokio::test]
async fn a_store_of_a_newer_format_is_refused_at_start_and_left_as_it_was() {
    let mut board = TestBoard::core("").await;
    board.join("ada").await.say("Written before the upgrade").await;
    board.stop().await;
    let address = format!("surrealkv://{}", board.folder().path("data/database").display());
    let shift_format = async |by: i32| {
        let database = surrealdb::engine::any::connect(&address).await.unwrap();
        database.use_ns("commons").use_db("commons").await.unwrap();
        let shift = database.query("UPDATE board:this SET format += $by").bind(("by", by));
        shift.await.unwrap().check().unwrap();
        database.shutdown().await.unwrap();
    };

    shift_format(1).await;

    let complaint = format!("{:#}", board.resume().await.unwrap_err());
    assert!(complaint.contains("format") && complaint.contains("upgrade commons"), "{complaint}");
    shift_format(-1).await;
    board.resume().await.unwrap();
    assert_eq!(board.get("/api/messages").await.ids(), [1]);
}
