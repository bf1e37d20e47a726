//! The index is derived: whatever happens to its files, the answers come out right.

use std::path::{Path, PathBuf};

use super::*;
use crate::harness::{NO_PLUGINS, Process};

fn files(dir: &Path) -> BTreeSet<PathBuf> {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn copy_tree(from: &Path, to: &Path) {
    fs::remove_dir_all(to).ok();
    fs::create_dir_all(to).unwrap();
    for path in files(from) {
        let copy = to.join(path.file_name().unwrap());
        if path.is_dir() {
            copy_tree(&path, &copy);
        } else {
            fs::copy(&path, copy).unwrap();
        }
    }
}

#[tokio::test]
async fn a_restart_goes_on_from_the_files() {
    let mut board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    ada.say("zanzibar").await;
    save_index(&board).await;
    let written = files(&board.folder().path(INDEX));
    ada.say("timbuktu").await;

    board.restart().await;

    assert_eq!(board.threads("zanzibar timbuktu").await.len(), 2);
    save_index(&board).await;
    assert!(files(&board.folder().path(INDEX)).is_superset(&written));
}

#[tokio::test]
async fn a_missing_or_damaged_index_is_built_again() {
    type Damage = fn(&Path);
    let damages: [(&str, Damage); 7] = [
        ("meta.json", |file| fs::remove_dir_all(file.parent().unwrap()).unwrap()),
        ("meta.json", |file| fs::write(file, "{").unwrap()),
        ("meta.json", |file| {
            let older =
                fs::read_to_string(file).unwrap().replace(r#""payload": ""#, r#""payload": "0"#);
            fs::write(file, older).unwrap();
        }),
        (".managed.json", |file| fs::remove_file(file).unwrap()),
        (".term", |file| fs::remove_file(file).unwrap()),
        (".fast", |file| fs::write(file, "").unwrap()),
        (".idx", |file| {
            let mut bytes = fs::read(file).unwrap();
            bytes[9] ^= 0x55;
            fs::write(file, bytes).unwrap();
        }),
    ];
    let mut board = TestBoard::core("").await;
    let id = board.join("ada").await.say("zanzibar").await;
    save_index(&board).await;

    for (ending, damage) in damages {
        board.stop().await;
        let before = files(&board.folder().path(INDEX));
        let with =
            |ending| before.iter().find(|file| file.to_str().unwrap().ends_with(ending)).unwrap();
        damage(with(ending));
        board.resume().await.unwrap();

        assert_eq!(board.threads("zanzibar").await, [id], "{ending}");
        save_index(&board).await;
        assert!(terms_on_disk(board.folder()).unwrap().contains("zanzibar"), "{ending}");
        assert!(!with(".pos").exists(), "{ending}");
    }
}

#[tokio::test]
async fn an_index_that_is_deleted_under_a_running_board_comes_back() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    ada.say("zanzibar").await;
    save_index(&board).await;

    fs::remove_dir_all(board.folder().path("data/search")).unwrap();
    ada.say("timbuktu").await;
    save_index(&board).await;

    assert_eq!(board.threads("zanzibar timbuktu").await.len(), 2);
    save_index(&board).await;
    await_on_disk(board.folder(), "zanzibar", true).await;
}

#[tokio::test]
async fn an_index_from_another_board_or_a_later_time_is_not_believed() {
    let (mut board, mut other) = (TestBoard::core("").await, TestBoard::core("").await);
    let ada = board.join("ada").await;
    other.join("bob").await.say("samarkand").await;
    board.stop().await;
    let [data, earlier, search] =
        ["data", "earlier", "data/search"].map(|it| board.folder().path(it));
    copy_tree(&data, &earlier);
    board.resume().await.unwrap();
    let id = ada.say("zanzibar").await;
    save_index(&board).await;
    board.stop().await;
    other.stop().await;

    copy_tree(&search, &other.folder().path("data/search"));
    other.resume().await.unwrap();
    copy_tree(&search, &earlier.join("search"));
    copy_tree(&earlier, &data);
    board.resume().await.unwrap();
    assert_eq!(ada.say("samarkand").await, id);

    for board in [&board, &other] {
        assert_eq!(board.threads("samarkand").await, [id]);
        assert!(board.threads("zanzibar").await.is_empty());
        save_index(board).await;
        assert!(!terms_on_disk(board.folder()).unwrap().contains("zanzibar"));
    }
}

#[tokio::test]
async fn a_folder_that_cannot_hold_the_index_leaves_it_in_memory() {
    let folder = Folder::new(NO_PLUGINS);
    fs::create_dir(folder.path("data")).unwrap();
    fs::write(folder.path("data/search"), "in the way").unwrap();
    let board = TestBoard::in_folder(folder).await;
    let id = board.join("ada").await.say("zanzibar").await;

    save_index(&board).await;

    assert_eq!(board.threads("zanzibar").await, [id]);
}

#[tokio::test]
async fn a_removal_that_a_kill_interrupts_is_finished_after_it() {
    let mut board = Process::with(NO_PLUGINS).await;
    let ada = board.join("ada").await;
    let id = ada.say("zanzibar").await;
    let operator = board.with_key(&board.folder().operator_key());
    operator.post("/api/admin/compact", json!({})).await.expect_ok();
    await_on_disk(board.folder(), "zanzibar", true).await;

    ada.retract(id).await.expect_ok();
    board.kill().await;
    board.resume().await;

    assert!(board.threads("zanzibar").await.is_empty());
    await_on_disk(board.folder(), "zanzibar", false).await;
}
