//! Upgrades that rename the field `text` of stored notes to `body`.

use std::{
    cell::Cell, collections::HashSet, fs, future::poll_fn, pin::pin, task::Poll, time::Duration,
};

use agent_commons::store::{DocumentRow, KeyRange};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{alone, declaring, two_hosts};
use crate::{
    harness::{Client, Folder, TestBoard, column, eventually},
    plugins::{fixtures, start},
};

/// Three batches.
const NOTES: usize = 600;

fn first_version() -> Value {
    declaring(json!({"collections": {"notes": {"indexes": [{"fields": ["text"]}]}}}))
}

fn second_version() -> Value {
    let notes = json!({"version": 2, "indexes": [{"fields": ["body"], "unique": true}]});
    renaming(json!({"notes": notes}))
}

fn renaming(collections: Value) -> Value {
    let mut table = declaring(json!({"version": "2.0.0", "collections": collections}));
    table["scripts"] = json!({"$migrate": [["rename_field", "text", "body"]]});
    table
}

async fn fill(agent: &Client) {
    for keys in Vec::from_iter(0..NOTES).chunks(200) {
        let puts = keys.iter().map(|key| json!(["put", "notes", key, {"text": key}]));
        agent.writes(puts.collect()).await.expect_ok();
    }
}

async fn filled() -> (TestBoard, Client) {
    let (board, ada) = start(first_version()).await;
    fill(&ada).await;
    (board, ada)
}

/// Checks the notes that [`fill`] made, and the index on their field.
async fn assert_notes_have(client: &Client, field: &str) {
    let expected = Vec::from_iter((0..NOTES).map(|key| json!({field: key})));
    assert_eq!(client.documents("fixture", "notes").await[..NOTES], expected);
    assert_eq!(client.reads(json!(["count", "notes", {"where": {field: 7}}])).await.expect_ok(), 1);
}

async fn refusal(board: &TestBoard, table: &Value) -> String {
    format!("{:#}", board.reload(&alone(table)).await.unwrap_err())
}

/// Changes with each commit to the fixture's documents.
fn revision(board: &TestBoard) -> u64 {
    board.board().counter(&DocumentRow::version_counter("fixture"))
}

/// Stops the upgrade dead after this many commits, as a kill would.
async fn interrupt_upgrade(board: &TestBoard, commits: usize) {
    let (mut revisions, settings) = (HashSet::new(), alone(&second_version()));
    let mut reload = pin!(board.reload(&settings));
    poll_fn(|context| {
        revisions.insert(revision(board));
        match revisions.len() > commits {
            true => Poll::Ready(()),
            false => reload.as_mut().poll(context).map(Result::unwrap),
        }
    })
    .await;
}

async fn restart_with(board: &mut TestBoard, table: &Value) -> anyhow::Result<()> {
    board.stop().await;
    board.folder().configure(&alone(table));
    board.resume().await
}

/// Whether the store holds copies of old documents, which sort before all others.
async fn has_copies(board: &TestBoard) -> bool {
    let first = board.board().store().first::<DocumentRow>(KeyRange::ALL, 10).await.unwrap();
    first.iter().any(|row| row.collection.starts_with("$before"))
}

#[tokio::test]
async fn a_reload_migrates_every_document_once_and_drops_no_request() {
    let (mut board, ada) = filled().await;
    let (is_done, written) = (Cell::new(false), Cell::new(0));
    let caller = async || {
        while !is_done.get() {
            ada.writes(json!([["increment", "notes", "n"]])).await.expect_ok();
            written.set(written.get() + 1);
            ada.reads(json!(["get", "notes", "n"])).await.expect_ok();
        }
    };
    let upgrade = async {
        board.reload(&alone(&second_version())).await.unwrap();
        is_done.set(true);
    };

    tokio::join!(join_all((0..4).map(|_| caller())), upgrade);

    assert_notes_have(&ada, "body").await;
    assert_eq!(ada.reads(json!(["get", "notes", "n"])).await.expect_ok()["n"], written.get());
    assert!(!has_copies(&board).await);
    let mut again = second_version();
    again["scripts"] = json!({"$migrate": [["panic", "It ran twice."]]});
    restart_with(&mut board, &again).await.unwrap();
    assert_notes_have(&ada, "body").await;
}

#[tokio::test]
async fn a_failure_names_its_cause_and_keeps_the_old_version_and_data() {
    let (mut board, ada) = filled().await;
    let mut checked = second_version();
    checked["manifest"]["collections"]["notes"]["schema"] = json!({"required": ["body"]});

    for (last, cause) in [
        (json!({"poison": true}), r#"cannot migrate the notes "last""#),
        (json!({"other": 1}), r#"notes "last": its new value is off the collection's schema"#),
        (json!({"text": 7}), r#"unique index on body does not hold for the stored notes "7""#),
    ] {
        ada.writes(json!([["put", "notes", "last", last]])).await.expect_ok();
        let before = revision(&board);
        let error = refusal(&board, &checked).await;
        assert!(error.contains(cause), "{error}");
        assert_eq!(revision(&board), before);
    }

    let failures = async || board.operator().get("/api/admin/failures").await.expect_ok();
    let listed = failures().await[0].take();
    assert_eq!(listed["kind"], "reload");
    assert!(listed["error"].as_str().unwrap().contains("unique index on body"), "{listed}");
    board.reload(&alone(&first_version())).await.unwrap();
    assert_eq!(failures().await, json!([]));

    assert!(restart_with(&mut board, &checked).await.is_err());
    board.folder().configure(&alone(&first_version()));
    board.resume().await.unwrap();
    ada.writes(json!([["delete", "notes", "last"]])).await.expect_ok();
    assert_notes_have(&ada, "text").await;
}

#[tokio::test]
async fn a_failure_after_the_rehearsal_is_undone() {
    let (board, ada) = filled().await;
    // A call that is under way holds up the load after its rehearsal, and then stores the poison.
    let poison = json!([["sleep", 1500], ["put", "notes", "last", {"poison": true}]]);
    let upgrade = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        board.reload(&alone(&second_version())).await
    };

    let (written, upgraded) = tokio::join!(ada.writes(poison), upgrade);

    // On a very busy machine the upgrade can come first, and then it must be whole instead.
    written.expect_ok();
    assert_notes_have(&ada, if upgraded.is_err() { "text" } else { "body" }).await;
    assert!(!has_copies(&board).await);
}

#[tokio::test]
async fn a_kill_at_any_commit_leaves_all_old_documents_or_all_new_ones() {
    let (mut board, ada) = filled().await;

    let mut commits = 1;
    let error = loop {
        interrupt_upgrade(&board, commits).await;
        match restart_with(&mut board, &first_version()).await {
            Ok(()) => assert_notes_have(&ada, "text").await,
            Err(error) => break format!("{error:#}"),
        }
        assert!(!has_copies(&board).await);
        commits += 1;
    };

    assert!(commits > 3, "only {commits} commits were tried");
    assert!(error.contains("notes are of version 2") && error.contains("backup"), "{error}");
    board.folder().configure(&alone(&second_version()));
    board.resume().await.unwrap();
    assert_notes_have(&ada, "body").await;
    assert!(!has_copies(&board).await);
}

#[tokio::test]
async fn either_version_starts_from_a_backup_taken_halfway() {
    let (board, _) = filled().await;
    interrupt_upgrade(&board, 2).await;
    assert!(has_copies(&board).await);
    let halfway = board.operator().get("/api/admin/export").await.body;

    for (table, field) in [(first_version(), "text"), (second_version(), "body")] {
        let folder = Folder::new(&alone(&table));
        fs::write(folder.path("saved.jsonl"), &halfway).unwrap();
        let restored = folder.command(&["restore", "saved.jsonl"]).output().await.unwrap();
        assert!(restored.status.success(), "{restored:?}");
        assert_notes_have(&*TestBoard::in_folder(folder).await, field).await;
    }
}

#[tokio::test]
async fn a_host_with_the_old_version_never_sees_new_documents() {
    let ([first, second], _data) = two_hosts(&first_version()).await;
    let ada = second.join("ada").await;
    fill(&ada).await;
    eventually(async || revision(&first) == revision(&second)).await;

    first.reload(&alone(&second_version())).await.unwrap();

    let late = ada.writes(json!([["put", "notes", "late", {"text": "old"}]])).await;
    assert!(late.expect_error(503, "unavailable").contains("earlier version"));
    second.reload(&alone(&second_version())).await.unwrap();
    assert_notes_have(&ada, "body").await;
}

#[tokio::test]
async fn hosts_that_upgrade_at_once_share_the_work() {
    let ([first, second], _data) = two_hosts(&first_version()).await;
    fill(&first.join("ada").await).await;
    let next = alone(&second_version());

    tokio::try_join!(first.reload(&next), second.reload(&next)).unwrap();

    assert_notes_have(&first, "body").await;
    assert_notes_have(&second, "body").await;
}

#[tokio::test]
async fn the_other_hosts_undo_the_migration_of_one_that_died() {
    let ([mut first, second], _data) = two_hosts(&first_version()).await;
    let ada = first.join("ada").await;
    fill(&ada).await;
    interrupt_upgrade(&first, 2).await;
    first.stop().await;
    let write = async || second.with_key(&ada.key).writes(json!([["put", "notes", "x", {}]])).await;
    assert!(write().await.expect_error(503, "unavailable").contains("being upgraded"));

    second.clock().advance(Duration::from_mins(1));

    eventually(async || write().await.status == 200).await;
    assert_notes_have(&second, "text").await;
}

#[tokio::test]
async fn hidden_documents_and_fields_are_migrated_and_stay_hidden() {
    let collections = |field: &str, version: u32| {
        json!({
            "topics": {"version": version, "record": {"type": "topic", "parts": ["steps"]}},
            "steps": {"version": version, "record": {"type": "step", "fields": [field]}},
        })
    };
    let (board, ada) = start(declaring(json!({"collections": collections("text", 1)}))).await;
    let puts = [("topics", "1"), ("steps", "1/1"), ("steps", "1/2"), ("steps", "2/1")];
    let puts = puts.map(|(collection, key)| json!(["put", collection, key, {"text": key}]));
    ada.writes(json!(puts)).await.expect_ok();
    let (operator, hidden) = (board.operator(), [("step", "1/1"), ("step", "2/1"), ("topic", "1")]);
    for (kind, id) in hidden {
        operator.hide_one(kind, id).await.expect_ok();
    }

    board.reload(&alone(&renaming(collections("body", 2)))).await.unwrap();

    assert_eq!(ada.documents("fixture", "steps").await, [json!({"removed": true})]);
    for (kind, id) in hidden.into_iter().rev() {
        operator.unhide_one(kind, id).await.expect_ok();
    }
    assert_eq!(ada.documents("fixture", "topics").await, [json!({"body": "1"})]);
    let steps = json!(ada.documents("fixture", "steps").await);
    assert_eq!(column(&steps, "body"), json!(["1/1", "1/2", "2/1"]));
    assert_eq!(operator.purge("ada").await.expect_ok()["documents"], 4);
}

#[tokio::test]
async fn one_plugins_failure_keeps_anothers_documents_too() {
    let both = |table: Value| fixtures(json!({"fixture": table, "other": table}));
    let board = TestBoard::with(&both(first_version())).await;
    let ada = board.join("ada").await;
    fill(&ada).await;
    ada.run_in("other/write", json!([["put", "notes", "a", {"poison": 1}]])).await.expect_ok();

    board.reload(&both(second_version())).await.unwrap_err();

    assert_notes_have(&ada, "text").await;
}

#[tokio::test]
async fn a_new_board_starts_at_the_declared_version() {
    let (mut board, ada) = start(second_version()).await;
    ada.writes(json!([["put", "notes", "a", {"text": "kept"}]])).await.expect_ok();

    board.restart().await;

    assert_eq!(ada.documents("fixture", "notes").await, [json!({"text": "kept"})]);
}
