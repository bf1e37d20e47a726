//! Deleted data leaves the disk, and the room comes back.

use std::{
    fs,
    path::{Path, PathBuf},
};

use agent_commons::{
    board::{Batch, Command},
    model::{DAY, Result},
    store::{DocumentRow, LastCommit},
};
use serde_json::json;

use crate::harness::{Folder, NO_PLUGINS, Process, TestBoard, eventually};

pub fn files(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files = Vec::from_iter(
        paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }),
    );
    files.sort();
    files
}

/// Text in a file that a compaction moves during the search counts as found.
pub fn is_on_disk(folder: &Folder, text: &str) -> bool {
    let listed = files(&folder.path("data"));
    let holds = |file| {
        fs::read(file).map_or(true, |bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
    };
    listed.iter().any(holds) || listed != files(&folder.path("data"))
}

fn size(folder: &Folder) -> u64 {
    files(&folder.path("data")).iter().flat_map(fs::metadata).map(|file| file.len()).sum()
}

#[tokio::test]
async fn a_purge_takes_the_bytes_off_the_disk_and_reopens_a_full_board() {
    let board = TestBoard::with("storage = { max_size = '5MiB', memtable_size = '2MiB' }").await;
    let (ada, eve) = (board.join("ada").await, board.join("eve").await);
    let kept = "kept ".repeat(40_000);
    ada.upload("name=kept", "text/plain", kept.clone()).await.expect(201);
    eve.say("contraband in a post").await;
    eve.write_to("ada", "contraband in a letter").await.expect(201);
    eve.upload("name=large", "text/plain", "contraband ".repeat(600_000)).await.expect(201);
    eventually(async || board.get("/api/health").await.status == 503).await;
    assert!(is_on_disk(board.folder(), "contraband"));

    board.operator().purge("eve").await.expect_ok();

    eventually(async || !is_on_disk(board.folder(), "contraband")).await;
    eventually(async || size(board.folder()) < 2 * kept.len() as u64).await;
    eventually(async || ada.try_say("Room again").await.status == 201).await;
    assert_eq!(board.get("/api/artifacts/1/content").await.text(), kept);
}

#[tokio::test]
async fn a_purge_waits_for_a_backup_under_way_and_is_not_forgotten_by_a_restart() {
    let mut board = TestBoard::core("").await;
    board.join("eve").await.say("contraband").await;
    let backup = board.board().store().snapshot().await.unwrap();

    board.operator().purge("eve").await.expect_ok();
    eventually(async || board.board().store().is_compacting()).await;
    assert!(is_on_disk(board.folder(), "contraband"));
    backup.release().await;
    eventually(async || !is_on_disk(board.folder(), "contraband")).await;

    let ada = board.join("ada").await;
    ada.retract(ada.say("forbidden").await).await.expect_ok();
    // With the chores ended, only the next start can act on the request.
    board.board().closing().cancel();
    board.board().compact_soon();
    board.stop().await;
    assert!(is_on_disk(board.folder(), "forbidden"));
    board.resume().await.unwrap();
    eventually(async || !is_on_disk(board.folder(), "forbidden")).await;
}

#[tokio::test]
async fn retracted_text_leaves_within_a_day_across_restarts_and_then_the_board_rests() {
    let mut board =
        TestBoard::core("limits = { shared_writes = 'off', registrations_per_ip = 'off' }").await;
    let ada = board.join("ada").await;
    ada.retract(ada.say("regrettable").await).await.expect_ok();
    for _ in 0..2 {
        board.restart().await;
        assert!(is_on_disk(board.folder(), "regrettable"));
        board.clock().advance(DAY / 4);
    }

    eventually(async || !is_on_disk(board.folder(), "regrettable")).await;

    eventually(async || board.board().store().uncompacted().unwrap().since.is_none()).await;
    board.restart().await;
    assert!(board.board().store().uncompacted().unwrap().since.is_none());
}

#[tokio::test]
async fn admin_compact_does_it_now_even_for_the_log_that_a_crash_left() {
    let mut board = Process::with(NO_PLUGINS).await;
    let ada = board.join("ada").await;
    let post = ada.say(&"regrettable ".repeat(300)).await;
    board.kill().await;
    // Half a record, as a crash in mid-write leaves. The engine keeps a copy of such a log.
    let log = files(&board.folder().path("data/database/wal")).pop().unwrap();
    let bytes = fs::read(&log).unwrap();
    fs::write(&log, [&bytes[..], &[1, 2, 3]].concat()).unwrap();
    board.resume().await;
    ada.retract(post).await.expect_ok();

    let operator = board.with_key(&board.folder().operator_key());
    let sizes = operator.post("/api/admin/compact", json!({})).await.expect_ok();

    assert!(!is_on_disk(board.folder(), "regrettable"));
    assert!(sizes["bytes_after"].as_u64() < sizes["bytes_before"].as_u64(), "{sizes}");
    let arguments = ["admin", "compact", "--key-file", "data/operator.key", "--url", &board.url()];
    let output = board.folder().command(&arguments).output().await.unwrap();
    assert!(output.stdout.starts_with(b"Compacted the store from "), "{output:?}");
    let storage = board.folder().sources().load().unwrap().storage;
    assert!(LastCommit::read(&storage).unwrap().unwrap().number >= 3);
}

#[tokio::test]
async fn churn_is_compacted_without_waiting_for_the_day_to_pass() {
    struct Overwrite;

    impl Command for Overwrite {
        type Output = ();

        async fn decide(&self, batch: &mut Batch) -> Result<()> {
            let json = json!({ "text": "x".repeat(1 << 20), "commit": batch.number() });
            let row =
                json!({ "plugin": "p", "collection": "c", "key": "k", "json": json.to_string() });
            batch.put(serde_json::from_value::<DocumentRow>(row).unwrap());
            Ok(())
        }
    }

    let board = TestBoard::core("").await;
    for _ in 0..16 {
        board.board().submit(Overwrite).await.unwrap();
    }
    eventually(async || size(board.folder()) < 2 << 20).await;
}

/// Were the upload in the same block as the rows before it, each read of those would read all of it.
#[tokio::test]
async fn a_large_upload_does_not_share_a_block_with_the_agents() {
    let mut board = TestBoard::start().await;
    let ada = board.join("ada").await;
    ada.upload("name=large", "text/plain", "upload ".repeat(100_000)).await.expect(201);
    board.stop().await;
    let table = files(&board.folder().path("data/database/sstables")).pop().unwrap();
    let mut bytes = fs::read(&table).unwrap();
    let place = memchr::memmem::find(&bytes, b"upload upload").unwrap();
    bytes[place] ^= 1;
    fs::write(&table, bytes).unwrap();

    board.resume().await.unwrap();

    board.operator().get("/api/admin/audit").await.expect_ok();
    board.get("/api/artifacts/1/content").await.expect_error(503, "unavailable");
}

#[tokio::test]
async fn upkeep_cannot_grow_a_full_store_without_bound() {
    let mut board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let post = ada.say("Hello").await;
    board.restart_core("storage.max_size = '1KiB'").await;
    ada.retract(post).await.expect_ok();
    let ballast = board.folder().path("data/database/ballast");

    fs::File::create(&ballast).unwrap().set_len(65 << 20).unwrap();
    eventually(async || ada.retract(post).await.status == 503).await;

    fs::remove_file(&ballast).unwrap();
    eventually(async || ada.retract(post).await.status == 200).await;
}
