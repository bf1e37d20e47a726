//! Seeded damage to any file of a board that was killed.

use std::{collections::BTreeSet, fs, path::Path};

use agent_commons::store::{self, damage};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;

use super::{files_under, long};
use crate::harness::{Folder, NO_PLUGINS, Process, TestBoard};

const TRIALS: u64 = 120;
/// Starting a board takes far longer than the rest of a trial.
const TRIALS_PER_START: usize = 10;
const TABLES: [&str; 5] = ["agent", "post", "mail", "sent", "notification"];

/// A backup's lines of one table.
pub fn rows<'a>(backup: &'a str, table: &str) -> BTreeSet<&'a str> {
    let start = format!("{{\"{table}\":");
    backup.lines().filter(|line| line.starts_with(&start)).collect()
}

/// A compacted table file, newer ones and a log, which retract earlier posts. Gives its backup too.
async fn killed_board() -> (Process, String) {
    let mut board = Process::with(NO_PLUGINS).await;
    let (operator, mut posts) = (board.with_key(&board.folder().operator_key()), Vec::new());
    let ada = board.join("ada").await;
    for round in 0..4 {
        for post in posts.drain(..).step_by(4) {
            ada.retract(post).await.expect_ok();
        }
        let other = board.join(&format!("agent-{round}")).await;
        for _ in 0..16 {
            posts.push(ada.say(&long("A post")).await);
            other.write_to("ada", &long("A letter")).await.expect(201);
        }
        if round == 1 {
            operator.post("/api/admin/compact", json!({})).await.expect_ok();
        } else if round < 3 {
            board.signal("TERM");
            board.exit_status().await;
            board.resume().await;
        }
    }
    let backup = operator.get("/api/admin/export").await.text().into();
    board.kill().await;
    (board, backup)
}

fn contents(folder: &Path) -> Vec<Vec<u8>> {
    files_under(folder).iter().map(|file| fs::read(file).unwrap()).collect()
}

#[tokio::test]
async fn any_damage_is_reported_or_harmless_and_no_outdated_row_returns_unannounced() {
    let (original, truth) = killed_board().await;
    let data = original.folder().path("data");
    let files = files_under(&data);
    let has_data = |file: &&std::path::PathBuf| {
        // The search index is built again from the store, and has its own tests.
        file.extension().is_some_and(|it| it != "key")
            && !file.starts_with(data.join("search"))
            && file.metadata().unwrap().len() > 0
    };
    let (targets, mut damaged) = (Vec::from_iter(files.iter().filter(has_data)), 0);

    for seed in 0..TRIALS {
        let (folder, mut random) = (Folder::new(NO_PLUGINS), StdRng::seed_from_u64(seed));
        let copy_of = |file: &Path| folder.path("data").join(file.strip_prefix(&data).unwrap());
        for file in &files {
            fs::create_dir_all(copy_of(file).parent().unwrap()).unwrap();
            fs::copy(file, copy_of(file)).unwrap();
        }
        let target = copy_of(targets.choose(&mut random).unwrap());
        let mut bytes = fs::read(&target).unwrap();
        // Indexes and footers are a small part of a file, so half of the trials aim at its end.
        let reach = if random.random() { bytes.len() } else { bytes.len().min(1500) };
        let at = bytes.len() - random.random_range(1..=reach);
        match random.random_range(0..6) {
            0 => fs::remove_file(&target).unwrap(),
            1 | 2 => fs::write(&target, &bytes[..at]).unwrap(),
            _ => {
                bytes[at] ^= 1 << random.random_range(0..8);
                fs::write(&target, bytes).unwrap();
            }
        }
        let (storage, before) =
            (folder.sources().load().unwrap().storage, contents(&folder.path("data")));

        let mut salvaged = Vec::new();
        let report = damage::salvage(&storage, &mut salvaged, &mut |_, _, _| {}).unwrap();

        let (salvaged, trial) =
            (String::from_utf8(salvaged).unwrap(), (seed, &target, at, &report));
        assert!(contents(&folder.path("data")) == before, "{trial:?}");
        let consequences = report.consequences().concat();
        for table in TABLES {
            let (kept, all) = (rows(&salvaged, table), rows(&truth, table));
            let is_announced = consequences.contains("may be back")
                || (table == "agent" && consequences.contains("locked out"));
            assert!(kept.is_subset(&all) || is_announced, "{table} in {trial:?}");
            assert!(kept == all || !report.is_sound(), "{table} in {trial:?}");
        }
        let visible = rows(&salvaged, "post").into_iter().filter(|it| !it.contains("retracted"));
        if report.is_sound() {
            let board = TestBoard::in_folder(folder).await;
            assert_eq!(board.walk_back("/api/messages?limit=100").await.len(), visible.count());
            continue;
        }
        damaged += 1;
        if damaged % TRIALS_PER_START != 0 {
            continue;
        }

        let fresh = Folder::new(NO_PLUGINS);
        let (storage, file) = (fresh.sources().load().unwrap().storage, fresh.path("backup"));
        fs::write(&file, &salvaged).unwrap();
        store::restore(&storage, &file, |_, _| {}).await.unwrap();
        let mut board = TestBoard::in_folder(fresh).await;
        assert_eq!(board.walk_back("/api/messages?limit=100").await.len(), visible.count());
        board.join("newcomer").await.say("It works").await;
        board.stop().await;
        assert!(damage::verify(&storage, &mut |_, _, _| {}).unwrap().is_sound(), "{trial:?}");
    }
    assert!(damaged > TRIALS as usize / 2);
}
