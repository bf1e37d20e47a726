//! A folder with a value log, as format 1 had, is rewritten at start.

use std::{fs, path::PathBuf};

use crate::{
    harness::{Folder, TestBoard},
    operating::space::{files, is_on_disk},
};

const WORK: &str = "data/.commons-migration";

/// Opens the database as format 1 did, with a value log.
pub async fn run_as_format_1(folder: &Folder, statements: &str) {
    let address = format!("surrealkv://{}", folder.path("data/database").display());
    let database = surrealdb::engine::any::connect(&address).await.unwrap();
    database.use_ns("commons").use_db("commons").await.unwrap();
    database.query(statements).await.unwrap().check().unwrap();
    database.shutdown().await.unwrap();
}

fn long_post() -> String {
    "長文".repeat(1900)
}

fn artifact() -> String {
    "artifact ".repeat(100_000)
}

/// A stopped board with a post, an artifact and a retracted post in its value log.
async fn old_board() -> TestBoard {
    let mut board = TestBoard::start().await;
    let ada = board.join("ada").await;
    ada.say(&long_post()).await;
    ada.retract(ada.say("regrettable").await).await.expect_ok();
    ada.upload("name=a", "text/plain", artifact()).await.expect(201);
    board.stop().await;
    let downgrade = "UPDATE post, blob SET rewritten = true; UPDATE board:this SET format = 1";
    run_as_format_1(board.folder(), downgrade).await;
    fs::remove_file(board.folder().path("data/last-commit")).unwrap();
    assert!(fs::metadata(value_log(&board).unwrap()).unwrap().len() > artifact().len() as u64);
    board
}

fn value_log(board: &TestBoard) -> Option<PathBuf> {
    files(&board.folder().path("data/database/vlog")).pop()
}

async fn expect_migrated(board: &mut TestBoard) {
    board.resume().await.unwrap();
    assert_eq!(board.read_post(1).await.expect_ok()["body"], long_post());
    assert_eq!(board.get("/api/artifacts/1/content").await.text(), artifact());
    board.stop().await;
    assert!(value_log(board).is_none() && !board.folder().path(WORK).exists());
}

fn copy_tree(board: &TestBoard, from: &str, to: &str) {
    let (from, to) = (board.folder().path(from), board.folder().path(to));
    for file in files(&from) {
        let copy = to.join(file.strip_prefix(&from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
}

#[tokio::test]
async fn a_migration_keeps_everything_wherever_it_was_killed() {
    let mut board = old_board().await;
    let database = board.folder().path("data/database");
    let (copy, replaced) = (format!("{WORK}/database"), format!("{WORK}/replaced"));
    fs::write(database.join("notes"), "The operator's").unwrap();
    copy_tree(&board, "data/database", "old");
    assert!(is_on_disk(board.folder(), "regrettable"));

    // While copying.
    copy_tree(&board, "old/sstables", &format!("{copy}/sstables"));
    expect_migrated(&mut board).await;
    assert!(!is_on_disk(board.folder(), "regrettable"));
    assert!(database.join("notes").exists());

    // Between the renames. A folder that appears meanwhile is not taken for the copy.
    copy_tree(&board, "old", &replaced);
    fs::rename(&database, board.folder().path(&copy)).unwrap();
    fs::create_dir(&database).unwrap();
    assert!(format!("{:#}", board.resume().await.unwrap_err()).contains("was interrupted"));
    fs::remove_dir(&database).unwrap();
    expect_migrated(&mut board).await;

    // While deleting the old one.
    copy_tree(&board, "old/vlog", &format!("{replaced}/vlog"));
    expect_migrated(&mut board).await;
}

#[tokio::test]
async fn a_migration_without_room_or_of_damaged_values_is_refused_and_changes_nothing() {
    let mut board = old_board().await;
    board.folder().configure("storage.min_free = '1000PiB'");
    let refusal = format!("{:#}", board.resume().await.unwrap_err());
    assert!(refusal.contains("free disk space") && refusal.contains("unchanged"), "{refusal}");
    board.folder().configure("");

    let file = value_log(&board).unwrap();
    let sound = fs::read(&file).unwrap();
    for text in ["長文", "artifact artifact"] {
        let mut bytes = sound.clone();
        bytes[memchr::memmem::find(&sound, text.as_bytes()).unwrap() + 2] ^= 1;
        fs::write(&file, bytes).unwrap();
        let refusal = format!("{:#}", board.resume().await.unwrap_err());
        assert!(refusal.contains(file.to_str().unwrap()), "{refusal}");
        assert!(refusal.contains("--salvage"), "{refusal}");
    }

    fs::write(&file, sound).unwrap();
    expect_migrated(&mut board).await;
}
