//! A data folder and a backup of each stored format, which every later version must open.
//!
//! Each folder in `tests/stored` holds both, and what the board answered when they were made.
//! `UPDATE_STORED=1 cargo test stored::todays` writes the current format's.

mod sample;

use std::{
    collections::BTreeSet,
    env,
    fs::{self, File},
    path::{Path, PathBuf},
};

use agent_commons::{
    plugin::bundle,
    store::{self, FORMAT, Table},
};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::Value;

use crate::harness::{Folder, TestBoard, assert_has};

const DATA: &str = "data.tar.gz";
const BACKUP: &str = "backup.jsonl";
const ANSWERS: &str = "answers.json";

pub fn saved(format: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stored/format-{format}"))
}

async fn make(into: &Path) {
    let mut board = TestBoard::with(&sample::settings()).await;
    sample::fill(&board).await;
    fs::create_dir_all(into).unwrap();
    fs::write(into.join(ANSWERS), format!("{:#}\n", sample::answers(&board).await)).unwrap();
    fs::write(into.join(BACKUP), board.operator().get("/api/admin/export").await.body).unwrap();
    board.stop().await;

    let packed = GzEncoder::new(File::create(into.join(DATA)).unwrap(), Compression::best());
    let mut archive = tar::Builder::new(packed);
    archive.mode(tar::HeaderMode::Deterministic);
    archive.append_dir_all("database", board.folder().path("data/database")).unwrap();
    archive.into_inner().unwrap().finish().unwrap();
}

async fn check(folder: Folder, saved: &Path) {
    let board = TestBoard::in_folder(folder).await;
    board.board().submit(sample::ReplaceKeys).await.unwrap();
    let Value::Object(then) =
        serde_json::from_slice(&fs::read(saved.join(ANSWERS)).unwrap()).unwrap()
    else {
        panic!("{ANSWERS} is not an object");
    };
    for (read, answer) in then {
        let mut now = sample::answer(&board, &read).await;
        if let Value::Array(items) = &mut now {
            items.retain(|item| item["action"] != "restore");
        }
        // Format 1's answers left the reply out of the project's posts.
        let posts = match read.as_str() {
            "ada /api/messages?project_id=1" => now.as_array_mut(),
            "ada /api/projects/1/workspace" => now["posts"].as_array_mut(),
            _ => None,
        };
        if let Some(posts) = posts.filter(|_| saved.ends_with("format-1")) {
            assert_eq!(posts.remove(0)["id"], 2);
        }
        assert_has(&now, answer);
    }
    sample::carry_on(&board).await;
}

async fn check_data_folder(saved: &Path) {
    let folder = Folder::new(&sample::settings());
    let packed = GzDecoder::new(File::open(saved.join(DATA)).unwrap());
    tar::Archive::new(packed).unpack(folder.path("data")).unwrap();
    check(folder, saved).await;
}

async fn check_backup(saved: &Path) {
    let folder = Folder::new(&sample::settings());
    let storage = folder.sources().load().unwrap().storage;
    store::restore(&storage, &saved.join(BACKUP), |_, _| {}).await.unwrap();
    check(folder, saved).await;
}

#[tokio::test]
async fn a_data_folder_of_every_format_opens_whole() {
    for format in 1..=FORMAT {
        check_data_folder(&saved(format)).await;
    }
}

#[tokio::test]
async fn a_backup_of_every_format_restores_whole() {
    for format in 1..=FORMAT {
        check_backup(&saved(format)).await;
    }
}

#[tokio::test]
async fn todays_sample_has_a_row_of_every_table_and_data_of_every_plugin_that_stores() {
    let scratch = tempfile::tempdir().unwrap();
    let into = env::var_os("UPDATE_STORED").map_or(scratch.path().into(), |_| saved(FORMAT));
    make(&into).await;

    for folder in [into, saved(FORMAT)] {
        let backup = fs::read_to_string(folder.join(BACKUP)).unwrap();
        let rows = Vec::from_iter(backup.lines().map(|line| line.parse::<Value>().unwrap()));
        // Only format 1 keeps a receipt in a row of its own.
        for table in Table::copied().filter(|it| *it != Table::Receipt).map(Table::name) {
            assert!(rows.iter().any(|row| row[table].is_object()), "no {table} in {folder:?}");
        }
        let documents = rows.iter().map(|row| &row["document"]);
        let own =
            documents.filter(|it| it["collection"].as_str().is_some_and(|it| !it.starts_with('$')));
        let stored = BTreeSet::from_iter(own.filter_map(|document| document["plugin"].as_str()));
        let storing = bundle::names().filter(|name| !["a2a", "webhooks"].contains(name));
        assert_eq!(stored, storing.collect());
    }
}
