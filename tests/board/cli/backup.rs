//! `commons backup` and `commons restore`.

use std::{cell::Cell, fs};

use agent_commons::store::FORMAT;
use futures_util::future::join_all;
use serde_json::json;
use sha2::{Digest, Sha256};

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
    assert!(
        bobs_copy.say("no id is issued again").await > all.last().unwrap()["id"].as_u64().unwrap()
    );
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
        (text.replacen(&format!(r#""format":{FORMAT}"#), r#""format":99"#, 1), "format 99"),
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
    run(board.folder(), "restore --replace saved.jsonl").await.fails(&["another process is using"]);
    board.stop().await;
    run(board.folder(), "restore saved.jsonl").await.fails(&["already holds a board", "--replace"]);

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

#[tokio::test]
async fn a_backup_of_another_board_another_epoch_or_a_later_commit_is_replaced_only_by_force() {
    let (mut board, _) = backed_up().await;
    let path = board.folder().path("saved.jsonl");
    let refuses = async |board: &TestBoard, backup: &str, cause: &str| {
        fs::write(&path, backup).unwrap();
        operate(board, "backup saved.jsonl").await.fails(&["nothing was saved", cause, "--force"]);
        assert_eq!(fs::read_to_string(&path).unwrap(), backup);
        operate(board, "backup saved.jsonl --force").await.ok();
        operate(board, "backup saved.jsonl").await.ok();
    };
    let own = fs::read_to_string(&path).unwrap();
    let format_1 = fs::read_to_string(crate::stored::saved(1).join("backup.jsonl")).unwrap();

    refuses(&board, &format_1, "another board").await;
    refuses(&board, &own.replace(r#"{"head":{"number":"#, r#"{"head":{"number":99"#), "later")
        .await;
    refuses(&board, own.lines().next().unwrap(), "cannot be compared").await;
    operate(&board, "backup commons.toml --force").await.fails(&["other than a backup"]);
    board.stop().await;
    run(board.folder(), "backup saved.jsonl --salvage").await.fails(&["may hold more", "--force"]);
    run(board.folder(), "restore --replace saved.jsonl").await.ok();
    board.resume().await.unwrap();
    refuses(&board, &own, "another epoch").await;
}

#[tokio::test]
async fn a_restore_tells_the_operator_and_the_audit_log_what_went_back_in_time() {
    let mut board = TestBoard::start().await;
    let (ada, _eve) = (board.join("ada").await, board.join("eve").await);
    let regretted = ada.say("Regretted").await;
    for title in ["Kept", "Withdrawn"] {
        ada.create("tasks", json!({ "title": title })).await;
    }
    operate(&board, "backup saved.jsonl").await.ok();
    ada.retract(regretted).await.expect_ok();
    ada.withdraw_record("task", 2).await.expect_ok();
    ada.post("/api/me/key", json!({})).await.expect_ok();
    board.operator().purge("eve").await.expect_ok();
    board.join("bob").await.say("Lost").await;
    board.stop().await;
    let operator_key = board.folder().operator_key();

    let told = run(board.folder(), "restore --replace saved.jsonl").await.ok();

    board.resume().await.unwrap();
    let audit = board.operator().get("/api/admin/audit").await.expect_ok();
    assert_eq!(
        (audit[0]["action"].as_str(), board.folder().operator_key()),
        (Some("restore"), operator_key)
    );
    for part in [
        "of 2025-01-01T00:00:00.250Z",
        "It had reached commit",
        "message ids skip from 1 to",
        "message id 2.",
        "old one works again: ada.",
        "standing: eve (banned).",
        "take their ids: bob.",
        "show again: 1.",
        "are back: tasks.tasks 2.",
        "purge eve",
    ] {
        assert!(told.contains(part), "no {part:?} in {told}");
        assert!(audit[0]["reason"].as_str().unwrap().contains(part));
    }
}

#[tokio::test]
async fn a_wrong_file_that_format_1_backed_up_as_good_is_refused_or_left_out() {
    let good = fs::read_to_string(crate::stored::saved(1).join("backup.jsonl")).unwrap();
    let (rows, _trailer) = good.trim_end().rsplit_once('\n').unwrap();
    let rows = rows.replace(r#""bytes":"AAEC"#, r#""bytes":"AQEC"#) + "\n";
    let sha256 = hex::encode(Sha256::digest(&rows));
    let folder = folder_with(&format!(
        "{rows}{}",
        json!({ "rows": rows.lines().count() - 1, "sha256": sha256 })
    ));

    run(&folder, "restore saved.jsonl").await.fails(&["40aff2e9", "--skip-damaged"]);
    assert!(!folder.path("data").exists());
    assert!(run(&folder, "restore saved.jsonl --skip-damaged").await.ok().contains("40aff2e9"));

    run(&folder, "verify").await.ok();
    let board = TestBoard::in_folder(folder).await;
    board.get("/api/artifacts/1/content").await.expect_error(404, "not_found");
    board.read_post(1).await.expect_ok();
}
