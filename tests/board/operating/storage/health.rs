//! A data folder that goes away or goes bad under a running board.

use std::fs;

use serde_json::json;

use crate::{
    harness::{NO_PLUGINS, Process, eventually},
    operating::space::files,
};

#[tokio::test]
async fn with_the_data_folder_deleted_or_replaced_no_write_is_acknowledged() {
    for is_replaced in [false, true] {
        let mut board = Process::with(NO_PLUGINS).await;
        let ada = board.join("ada").await;
        let data = board.folder().path("data");

        fs::remove_dir_all(&data).unwrap();
        if is_replaced {
            for name in ["wal", "sstables", "manifest"] {
                fs::create_dir_all(data.join("database").join(name)).unwrap();
            }
        }

        for answer in [ada.try_say("Lost").await, board.get("/api/health").await] {
            assert!(answer.expect_error(503, "unavailable").contains("deleted, moved or replaced"));
        }
        board.signal("TERM");
        assert!(!board.exit_status().await.success());
        assert!(files(&data).is_empty(), "it wrote in a folder that is not its own");
    }
}

#[tokio::test]
async fn an_unwritable_folder_fails_health_and_the_shutdown_and_loses_nothing() {
    let mut board = Process::with(NO_PLUGINS).await;
    let ada = board.join("ada").await;
    ada.say("Kept").await;
    // Permissions would not stop a test that runs as root.
    let (tables, aside) = (board.folder().path("data/database/sstables"), board.folder().path("x"));
    let health = async || ada.get("/api/health").await;

    fs::rename(&tables, &aside).unwrap();
    eventually(async || health().await.status == 503).await;
    assert!(health().await.expect_error(503, "unavailable").contains("cannot write"));
    ada.try_say("Refused").await.expect_error(503, "unavailable");
    board.await_log("database/sstables").await;

    fs::rename(&aside, &tables).unwrap();
    eventually(async || health().await.status == 200).await;
    ada.say("Kept too").await;

    fs::rename(&tables, &aside).unwrap();
    board.signal("TERM");
    assert!(!board.exit_status().await.success());
    fs::rename(&aside, &tables).unwrap();
    board.resume().await;
    assert_eq!(board.get("/api/messages").await.ids(), [2, 1]);
}

#[tokio::test]
async fn damage_that_a_compaction_meets_is_logged_with_its_file_and_the_remedy() {
    let board = Process::with(NO_PLUGINS).await;
    let (ada, operator) = (board.join("ada").await, board.with_key(&board.folder().operator_key()));
    for _ in 0..60 {
        ada.write_to("ada", &"letter ".repeat(500)).await.expect(201);
    }
    operator.post("/api/admin/compact", json!({})).await.expect_ok();
    let table = files(&board.folder().path("data/database/sstables")).pop().unwrap();
    let mut bytes = fs::read(&table).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(&table, bytes).unwrap();

    operator.post("/api/admin/compact", json!({})).await.expect_error(503, "unavailable");

    board.await_log(table.file_name().unwrap().to_str().unwrap()).await;
    assert!(board.log().contains("commons verify"));
}
