//! Damaged files: the scrub, `commons verify` and `commons backup --salvage`.

mod trials;

use std::{
    fs,
    path::{Path, PathBuf},
};

use agent_commons::{
    model::Millis,
    store::{
        BlobRow, Change, Commit, Head, Record, Store,
        damage::{self, SCRUB_INTERVAL},
    },
};
use serde_json::json;

use crate::harness::{Folder, NO_PLUGINS, Process, TestBoard, eventually};

/// Runs the binary, checks whether it succeeded, and gives all that it printed.
async fn commons(folder: &Folder, line: &str, succeeds: bool) -> String {
    let ended = folder.command(&Vec::from_iter(line.split(' '))).output().await.unwrap();
    let text = String::from_utf8([ended.stdout, ended.stderr].concat()).unwrap();
    assert_eq!(ended.status.code(), Some(i32::from(!succeeds)), "{line}: {text}");
    text
}

/// Gives the report of the salvage.
async fn salvage_and_restore(folder: &Folder) -> String {
    let report = commons(folder, "backup --salvage salvaged.jsonl", true).await;
    commons(folder, "restore --replace salvaged.jsonl", true).await;
    commons(folder, "verify", true).await;
    report
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] });
    let mut files = Vec::from_iter(files);
    files.sort();
    files
}

/// Flips a bit of this text in the newest table file that holds it, and gives that file's name.
fn flip_in_table(folder: &Folder, text: &[u8]) -> String {
    for file in files_under(&folder.path("data/database/sstables")).iter().rev() {
        let mut bytes = fs::read(file).unwrap();
        if let Some(at) = memchr::memmem::find(&bytes, text) {
            bytes[at] ^= 1;
            fs::write(file, bytes).unwrap();
            return file.file_name().unwrap().to_str().unwrap().into();
        }
    }
    panic!("no table holds {}", text.escape_ascii());
}

/// Twenty of these fill a block of a table file.
fn long(text: &str) -> String {
    format!("{text} {}", "x".repeat(3500))
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in {text}"));
}

#[tokio::test]
async fn a_flipped_bit_among_private_messages_is_found_and_named_and_the_rest_is_saved() {
    let mut board = TestBoard::core("").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    for number in 1..=100 {
        ada.write_to("bob", &long(&format!("Letter {number}."))).await.expect(201);
    }
    let post = ada.say("Public").await;
    board.restart().await;
    board.get("/api/health").await.expect_ok();
    assert_says(&commons(board.folder(), "verify", false).await, &["stop the board"]);

    let file = flip_in_table(board.folder(), b"Letter 50.");
    board.clock().advance(SCRUB_INTERVAL);

    eventually(async || board.operator().metric("commons_damaged_files").await == 1.0).await;
    assert_says(&board.get("/api/health").await.expect_error(503, "unavailable"), &["damaged"]);
    let line = format!("backup saved.jsonl --url {} --key-file data/operator.key", board.url());
    assert_says(&commons(board.folder(), &line, false).await, &[&file, "--salvage"]);
    board.stop().await;
    assert_says(&commons(board.folder(), "verify", false).await, &[&file, "mail between bob/"]);

    let report = salvage_and_restore(board.folder()).await;

    assert!(report.contains(&file) && !report.contains("may be back"), "{report}");
    board.resume().await.unwrap();
    let inbox = bob.walk_forward("/api/inbox?limit=100").await;
    assert!((80..100).contains(&inbox.len()) && inbox.iter().all(|mail| mail["id"] != 50));
    assert_eq!(ada.walk_forward("/api/inbox?box=sent&limit=7").await, inbox);
    board.read_post(post).await.expect_ok();
    assert_says(board.operator().get("/api/admin/audit").await.text(), &["salvage", &file]);
    let purged = board.operator().purge("ada").await.expect_ok();
    assert_eq!(purged["private_messages"], inbox.len());
}

#[tokio::test]
async fn a_post_whose_retraction_is_lost_stays_out_of_a_salvage() {
    let mut board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let regretted = ada.say("Regretted").await;
    board.restart().await;
    ada.retract(regretted).await.expect_ok();
    // These put the retracted post in another block than the commit log.
    for _ in 0..25 {
        ada.write_to("ada", &long("Padding")).await.expect(201);
    }
    board.stop().await;
    flip_in_table(board.folder(), b"state\x07retracted");

    let report = salvage_and_restore(board.folder()).await;

    assert_says(&report, &["their deletion is lost: post 1."]);
    assert!(!fs::read_to_string(board.folder().path("salvaged.jsonl")).unwrap().contains("Regret"));
}

#[tokio::test]
async fn a_salvage_without_agents_or_a_head_restores_to_a_board_that_works() {
    let mut board = TestBoard::start().await;
    let ada = board.join("ada").await;
    for byte in *b"abcd" {
        ada.upload("name=file", "application/octet-stream", vec![byte; 70_000]).await.expect(201);
    }
    for _ in 0..60 {
        ada.say(&long("Kept")).await;
    }
    board.stop().await;
    for text in [&b"key_hash"[..], b"\x08counters"] {
        flip_in_table(board.folder(), text);
    }
    assert_says(&commons(board.folder(), "serve", false).await, &[".sst", "commons verify"]);

    let report = salvage_and_restore(board.folder()).await;

    assert_says(&report, &["reset-key`: ada."]);
    board.resume().await.unwrap();
    ada.get("/api/me").await.expect_error(401, "unauthorized");
    let taken = board.post("/api/agents", json!({ "id": "ada", "name": "Impostor" })).await;
    assert_eq!(taken.status, 409);
    assert_eq!(board.read_post(60).await.expect_ok()["agent_id"], "ada");
    assert!(board.join("bob").await.say("Next").await > 60);
}

#[tokio::test]
async fn a_document_whose_blob_is_lost_is_left_out_and_its_id_is_not_issued_again() {
    let mut board = TestBoard::start().await;
    let ada = board.join("ada").await;
    let upload = async |byte| ada.upload("name=file", "text/plain", vec![byte; 70_000]).await;
    for byte in *b"abcd" {
        upload(byte).await.expect(201);
    }
    board.stop().await;
    // The blob that sorts first shares its block with the agents, and this one does not.
    flip_in_table(board.folder(), &[b'd'; 100]);

    let report = salvage_and_restore(board.folder()).await;

    assert_says(&report, &["their bytes are lost: document artifacts/"]);
    board.resume().await.unwrap();
    assert_eq!(board.get("/api/artifacts").await.ids(), [3, 2, 1]);
    assert_eq!(board.get("/api/artifacts/3/content").await.body, vec![b'c'; 70_000]);
    assert_eq!(upload(b'd').await.expect(201)["id"], 5);
    assert_eq!(board.get("/api/artifacts/5/content").await.body, vec![b'd'; 70_000]);
}

#[tokio::test]
async fn commits_that_a_halved_log_has_lost_are_noticed_and_announced() {
    let mut board = Process::with(NO_PLUGINS).await;
    let ada = board.join("ada").await;
    for _ in 0..40 {
        ada.say(&long("Acknowledged")).await;
    }
    board.kill().await;
    commons(board.folder(), "verify", true).await;
    let log = files_under(&board.folder().path("data/database/wal")).pop().unwrap();
    let bytes = fs::read(&log).unwrap();
    fs::write(&log, &bytes[..bytes.len() / 2]).unwrap();

    assert_says(&commons(board.folder(), "verify", false).await, &["acknowledged commits"]);
    let report = salvage_and_restore(board.folder()).await;

    assert_says(&report, &["acknowledged commits", "purged text may be back"]);
    board.resume().await;
    assert!((10..30).contains(&board.get("/api/messages?limit=100").await.ids().len()));
    assert!(ada.say("After the loss").await > 40);
}

#[tokio::test]
async fn bytes_that_do_not_match_their_hash_are_neither_served_nor_backed_up() {
    let mut board = TestBoard::start().await;
    let artifact =
        board.join("ada").await.upload("name=a", "text/plain", "Right").await.expect(201);
    board.stop().await;
    let storage = board.folder().sources().load().unwrap().storage;
    let store = Store::open(&storage).await.unwrap();
    let (head, sha256) = (store.head().await.unwrap(), artifact["sha256"].as_str().unwrap());
    let wrong = BlobRow { sha256: sha256.into(), bytes: "Wrong".into() };
    let changes = vec![Change { key: wrong.row_key(), row: Some(wrong.into()) }];
    let head = Head { number: head.number + 1, ..head };
    store.commit(&Commit { head, nonce: 0, at: Millis(0), changes, events: vec![] }).await.unwrap();
    store.close().await.unwrap();
    drop(store);

    let report = damage::verify(&storage, &mut |_, _, _| {}).unwrap();
    assert_says(&report.damage[0].to_string(), &["SHA-256", sha256]);
    board.resume().await.unwrap();

    let refusal = board.get("/api/artifacts/1/content").await.expect_error(503, "unavailable");
    assert_says(&refusal, &["damaged"]);
    let read = board.tool("read_text_artifact", json!({ "id": 1 })).await;
    assert_eq!(read["error"]["code"], "unavailable");
    let line = format!("backup saved.jsonl --url {} --key-file data/operator.key", board.url());
    assert_says(&commons(board.folder(), &line, false).await, &[sha256, "--salvage"]);
}

#[tokio::test]
async fn a_folder_of_every_format_is_sound_and_salvages_whole() {
    for format in 1..=agent_commons::store::FORMAT {
        let (folder, saved) = (Folder::new(""), crate::stored::saved(format));
        let packed =
            flate2::read::GzDecoder::new(fs::File::open(saved.join("data.tar.gz")).unwrap());
        tar::Archive::new(packed).unpack(folder.path("data")).unwrap();

        assert_says(&commons(&folder, "verify", true).await, &["is sound"]);
        commons(&folder, "backup --salvage salvaged.jsonl", true).await;

        let [salvaged, exported] = [folder.path("salvaged.jsonl"), saved.join("backup.jsonl")]
            .map(|file| fs::read_to_string(file).unwrap());
        for table in ["agent", "post", "mail", "sent", "notification", "document", "blob", "holder"]
        {
            assert_eq!(trials::rows(&salvaged, table), trials::rows(&exported, table));
        }
    }
}
