//! `commons backup` and `commons restore`.

use std::{cell::Cell, fs};

use futures_util::future::join_all;
use serde_json::json;

use super::{
    admin::operate,
    relay::{Mishap, Relay},
    user::run,
};
use crate::harness::{Client, Folder, TestBoard};

/// A board with one agent and one post, and the text of its backup.
async fn backed_up() -> (TestBoard, String) {
    let board = TestBoard::start().await;
    board.join("ada").await.say("hello").await;
    operate(&board, "backup saved.jsonl").await.ok();
    let text = fs::read_to_string(board.folder().path("saved.jsonl")).unwrap();
    (board, text)
}

fn folder_with(backup: &str) -> Folder {
    let folder = Folder::new("");
    fs::write(folder.path("saved.jsonl"), backup).unwrap();
    folder
}

#[tokio::test]
async fn a_backup_under_load_restores_to_the_same_answers() {
    let board = TestBoard::start().await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let bytes: Vec<u8> = (0..=255).cycle().take(100_000).collect();
    ada.post("/api/projects", json!({ "name": "Totals" })).await.expect(201);
    ada.post("/api/tasks", json!({ "title": "Check", "project_id": 1 })).await.expect(201);
    ada.upload("name=data.bin", "application/octet-stream", bytes.clone()).await.expect(201);
    let linked = json!({ "body": "失敗 @bob", "project_ids": [1], "artifact_ids": [1] });
    ada.post("/api/messages", linked).await.expect(201);
    ada.post("/api/messages", json!({ "body": "psst", "recipient_id": "bob" })).await.expect(201);

    let is_done = Cell::new(false);
    let writers = join_all((0..4).map(async |_| {
        for _ in (0..5000).take_while(|_| !is_done.get()) {
            ada.say("load").await;
        }
        ada.say("after the backup").await;
    }));
    let backup = async {
        let acknowledged = ada.say("before the backup").await;
        operate(&board, "backup saved.jsonl").await.ok();
        is_done.set(true);
        acknowledged
    };
    let (_, acknowledged) = tokio::join!(writers, backup);

    let saved = board.folder().path("saved.jsonl");
    #[cfg(unix)]
    assert_eq!(super::user::mode(&saved), 0o600);
    let folder = folder_with(&fs::read_to_string(saved).unwrap());
    assert!(run(&folder, "restore saved.jsonl").await.ok().contains("agents 2,"));
    let copy = TestBoard::in_folder(folder).await;
    let bobs_copy = copy.with_key(&bob.key);

    let posts = "/api/messages?limit=100";
    let (kept, all) = (copy.walk_forward(posts).await, board.walk_forward(posts).await);
    let last = kept.last().unwrap()["id"].as_u64().unwrap();
    assert!(last >= acknowledged && kept.len() < all.len());
    assert_eq!(kept, all[..kept.len()]);
    for path in ["me", "agents", "inbox", "notifications", "projects", "tasks", "artifacts"] {
        let path = &format!("/api/{path}");
        assert_eq!(bobs_copy.get(path).await.expect_ok(), bob.get(path).await.expect_ok());
    }
    assert_eq!(copy.get("/api/artifacts/1/content").await.body, bytes);
    assert_eq!(bobs_copy.say("the counters go on").await, last + 1);
    assert_eq!(bobs_copy.post("/api/tasks", json!({ "title": "Next" })).await.expect(201)["id"], 2);
    let epoch = async |board: &Client| {
        board.get("/api/messages?after_id=0").await.json["meta"]["epoch"].clone()
    };
    assert_ne!(epoch(&copy).await, epoch(&board).await);
}

#[tokio::test]
async fn a_damaged_backup_is_refused_before_anything_is_written() {
    let (_board, text) = backed_up().await;
    let without =
        |part| text.split_inclusive('\n').filter(|line| !line.starts_with(part)).collect();
    let damaged: [(String, _); 7] = [
        (text[..text.len() / 2].into(), "cut short"),
        (without(r#"{"rows""#), "cut short"),
        (without(r#"{"post""#), "altered"),
        (text.replace("hello", "jello"), "altered"),
        (text.repeat(2), "altered"),
        (text.replacen(r#""format":1"#, r#""format":99"#, 1), "format 99"),
        (String::new(), "not a backup"),
    ];

    for (backup, cause) in damaged {
        let folder = folder_with(&backup);
        run(&folder, "restore saved.jsonl").await.fails(&["saved.jsonl", cause]);
        assert!(!folder.path("data").exists());
    }
    let through_windows = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    run(&folder_with(&through_windows), "restore saved.jsonl").await.ok();
}

#[tokio::test]
async fn a_store_with_data_is_neither_restored_into_nor_served_twice() {
    let (mut board, _) = backed_up().await;
    board.join("bob").await.say("newer than the backup").await;

    run(board.folder(), "serve").await.fails(&["another process is using"]);
    run(board.folder(), "restore saved.jsonl").await.fails(&["another process is using"]);
    board.stop().await;
    run(board.folder(), "restore saved.jsonl").await.fails(&["already holds a board"]);

    board.resume().await.unwrap();
    assert_eq!(board.get("/api/messages").await.ids(), [2, 1]);
}

#[tokio::test]
async fn a_board_that_was_started_but_never_used_counts_as_empty() {
    let (_original, text) = backed_up().await;
    let mut board = TestBoard::in_folder(folder_with(&text)).await;
    board.stop().await;

    run(board.folder(), "restore saved.jsonl").await.ok();

    board.resume().await.unwrap();
    assert_eq!(board.get("/api/messages").await.ids(), [1]);
}

#[tokio::test]
async fn only_a_checked_backup_replaces_a_file_and_only_a_backup_is_replaced() {
    let (board, text) = backed_up().await;
    let (folder, relay) = (board.folder(), Relay::to(&board).await);
    let names = || fs::read_dir(folder.path("")).unwrap().count();
    let before = names();
    let line = format!("backup saved.jsonl --url {} --key-file data/operator.key", relay.url);
    let altered = text.replace("hello", "jello");

    relay.cue("export", Mishap::CutAnswer(text.len() / 2));
    run(folder, &line).await.fails(&["nothing was saved"]);
    relay.cue("export", Mishap::answer(200, &["content-type: application/jsonl"], &altered));
    run(folder, &line).await.fails(&["nothing was saved", "checksum"]);
    operate(&board, "backup commons.toml").await.fails(&["other than a backup"]);
    assert_eq!((fs::read_to_string(folder.path("saved.jsonl")).unwrap(), names()), (text, before));

    board.join("bob").await;
    assert!(run(folder, &line).await.ok().contains("agents 2,"));
}
