//! A store that has lost acknowledged commits does not start as if nothing had happened.

use std::{fs, path::Path};

use agent_commons::store;

use crate::{
    harness::{Folder, NO_PLUGINS, Process, TestBoard},
    operating::space::files,
};

async fn refusal(folder: &Folder) -> String {
    let storage = folder.sources().load().unwrap().storage;
    let refusal = format!("{:#}", store::Store::open(&storage).await.err().expect("it opened"));
    assert!(refusal.contains("commons verify") && refusal.contains("commons restore"), "{refusal}");
    refusal
}

fn halve(file: &Path) {
    let file = fs::File::options().write(true).open(file).unwrap();
    file.set_len(file.metadata().unwrap().len() / 2).unwrap();
}

fn delete(file: &Path) {
    fs::remove_file(file).unwrap();
}

#[tokio::test]
async fn a_deleted_or_halved_log_is_refused_at_every_start() {
    for (harm, has_tables) in [(delete as fn(&Path), false), (delete, true), (halve, true)] {
        let mut board = Process::with(NO_PLUGINS).await;
        let ada = board.join("ada").await;
        if has_tables {
            board.signal("TERM");
            assert!(board.exit_status().await.success());
            board.resume().await;
        }
        for _ in 0..10 {
            ada.say(&"Acknowledged ".repeat(200)).await;
        }
        board.kill().await;

        harm(&files(&board.folder().path("data/database/wal")).pop().unwrap());

        for _ in 0..2 {
            assert!(refusal(board.folder()).await.contains("acknowledged"));
        }
    }
}

/// What is left when a log is lost that was waiting for its flush, and a newer one is not.
#[tokio::test]
async fn lost_commits_before_the_last_are_refused_too() {
    let mut board = Process::with(NO_PLUGINS).await;
    let ada = board.join("ada").await;
    for _ in 0..4 {
        ada.say("Acknowledged").await;
    }
    board.kill().await;
    super::migration::run_as_format_1(board.folder(), "DELETE commits:2, commits:3").await;

    assert!(refusal(board.folder()).await.contains("commits 2 to 3"));
}

#[tokio::test]
async fn a_missing_or_cut_table_or_manifest_is_named() {
    let mut board = TestBoard::core("").await;
    board.join("ada").await.say("Kept").await;
    board.stop().await;

    for folder in ["sstables", "manifest"] {
        let file = files(&board.folder().path("data/database").join(folder)).pop().unwrap();
        let bytes = fs::read(&file).unwrap();
        for harm in [halve, delete] {
            harm(&file);
            let refusal = refusal(board.folder()).await;
            assert!(refusal.contains(file.to_str().unwrap()), "{refusal}");
        }
        fs::write(&file, bytes).unwrap();
    }

    board.resume().await.unwrap();
    assert_eq!(board.get("/api/messages").await.ids(), [1]);
}

#[tokio::test]
async fn a_missing_database_is_refused_until_a_restore_gives_a_new_epoch() {
    let mut board = TestBoard::core("").await;
    let (ada, backup) = (board.join("ada").await, board.folder().path("backup"));
    ada.say("Saved").await;
    fs::write(&backup, board.operator().get("/api/admin/export").await.body).unwrap();
    ada.say("Lost").await;
    let epoch = board.board().epoch();
    board.stop().await;

    fs::remove_dir_all(board.folder().path("data/database")).unwrap();
    refusal(board.folder()).await;

    let storage = board.folder().sources().load().unwrap().storage;
    store::restore(&storage, &backup, |_, _| {}).await.unwrap();
    board.resume().await.unwrap();
    board.restart().await;
    assert_eq!(board.get("/api/messages").await.ids(), [1]);
    assert_ne!(board.board().epoch(), epoch);
}

#[tokio::test]
async fn a_damaged_record_does_not_keep_a_sound_store_from_starting() {
    let mut board = TestBoard::core("").await;
    board.join("ada").await.say("Kept").await;
    for harm in [delete, |file: &Path| fs::write(file, "{").unwrap()] {
        board.stop().await;
        harm(&board.folder().path("data/last-commit"));
        board.resume().await.unwrap();
        assert_eq!(board.get("/api/messages").await.ids(), [1]);
    }
}

#[tokio::test]
async fn another_programs_database_folder_is_left_alone() {
    let folder = Folder::new(NO_PLUGINS);
    let theirs = folder.path("data/database/CURRENT");
    fs::create_dir_all(theirs.parent().unwrap()).unwrap();
    fs::write(&theirs, "MANIFEST-000001\n").unwrap();

    let opened = store::Store::open(&folder.sources().load().unwrap().storage).await;

    assert!(format!("{:#}", opened.err().unwrap()).contains("not a board's"));
    assert_eq!(fs::read_dir(theirs.parent().unwrap()).unwrap().count(), 1);
}
