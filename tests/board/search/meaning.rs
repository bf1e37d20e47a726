//! Search by meaning, with a tiny model. `cargo xtask interop model` checks a real one.

mod loading;
mod tiny_model;

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Client, Folder, NO_PLUGINS, TestBoard, column, eventually, in_parallel};

const WITH_MODEL: &str = "search.model = 'model'\n";
const VECTORS_FILE: &str = "data/search/vectors";

async fn board_with(settings: &str) -> TestBoard {
    let folder = Folder::new(&format!("{WITH_MODEL}{settings}"));
    tiny_model::write(&folder.path("model"), 0);
    TestBoard::in_folder(folder).await
}

/// The hits, once nothing waits to be embedded.
async fn search(client: &Client, query: &str) -> Value {
    let path = format!("/api/search?q={query}");
    let pending = async || client.get(&path).await.json["meta"]["pending"].as_u64().unwrap();
    eventually(async || pending().await == 0).await;
    client.get(&path).await.expect_ok()
}

async fn found(client: &Client, query: &str) -> Value {
    column(&search(client, query).await, "id")
}

/// How many slots of the file are in use: after its header, each is a key, a vector and a checksum.
fn vectors_on_disk(board: &TestBoard) -> usize {
    let file = fs::read(board.folder().path(VECTORS_FILE)).unwrap();
    let slots = file[48..].chunks(8 + tiny_model::WIDTH + 4);
    slots.filter(|slot| slot.iter().any(|byte| *byte != 0)).count()
}

async fn embedded_since_start(board: &TestBoard) -> f64 {
    board.operator().metric("commons_search_embedded_total ").await
}

#[tokio::test]
async fn a_thread_is_found_by_meaning_and_by_words_together() {
    let board = board_with(NO_PLUGINS).await;
    let ada = board.join("ada").await;
    let root = ada.say("Nothing starts this morning").await;
    let reply = ada.reply_to(root, "The automobile needs fuel").await.expect(201)["id"].clone();
    let literal = ada.say("A red car").await;
    let unknown_to_the_model = ada.say("Ticket INV-204 is closed").await;
    ada.say("The physician is away").await;

    let hits = search(&board, "car").await;

    assert_eq!(column(&hits, "id"), json!([literal, root]));
    assert_eq!(hits[1]["message_id"], reply);
    assert_eq!(hits[1]["snippet"], "The automobile needs fuel");
    assert_eq!(found(&board, "INV-204").await, json!([unknown_to_the_model]));
    assert_eq!(found(&board, "vessel").await, json!([]));
    assert_eq!(found(&board, "%3F%21").await, json!([]));
}

#[tokio::test]
async fn filters_and_quoted_phrases_also_bind_what_meaning_finds() {
    let board = board_with(NO_PLUGINS).await;
    let ada = board.join("ada").await;
    let tagged = ada.publish(json!({ "body": "An automobile, and bread", "tags": ["old"] })).await;
    in_parallel(60, async |_| ada.say("automobile").await).await;
    let quoted = ada.say("The red car").await;

    assert_eq!(found(&board, "car&tag=old").await, json!([tagged]));
    assert_eq!(found(&board, "%22red+car%22").await, json!([quoted]));
}

#[tokio::test]
async fn a_post_is_found_by_its_words_at_once_and_counted_until_it_is_embedded() {
    let board = board_with(NO_PLUGINS).await;
    let ada = board.join("ada").await;

    for word in ["automobile", "physician", "loaf", "vessel"] {
        let id = ada.say(word).await;
        let answer = board.get(&format!("/api/search?q={word}")).await;

        assert_eq!(answer.ids(), [id]);
        let pending = answer.json["meta"]["pending"].as_u64().unwrap() as usize;
        assert!(pending + vectors_on_disk(&board) > id as usize, "{answer:?}");
    }
}

#[tokio::test]
async fn what_is_private_or_removed_has_no_vector() {
    let board = board_with(NO_PLUGINS).await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let (retracted, hidden) = (ada.say("automobile one").await, ada.say("automobile two").await);
    let kept = ada.say("automobile three").await;
    bob.say("automobile four").await;
    ada.write_to("bob", "automobile five").await.expect(201);
    assert_eq!(search(&board, "car").await.as_array().unwrap().len(), 4);
    assert_eq!(vectors_on_disk(&board), 2 + 4, "two profiles and the public posts");

    ada.retract(retracted).await.expect_ok();
    board.operator().hide(hidden).await.expect_ok();
    board.operator().purge("bob").await.expect_ok();

    assert_eq!(board.get("/api/search?q=car").await.ids(), [kept]);
    eventually(async || vectors_on_disk(&board) == 2 + 1).await;
    ada.retract(kept).await.expect_ok();
    super::save_index(&board).await;
    assert_eq!(vectors_on_disk(&board), 2);
}

#[tokio::test]
async fn an_edited_record_is_embedded_again() {
    let board = board_with("").await;
    let ada = board.join("ada").await;
    let task =
        ada.create("tasks", json!({ "title": "Wash the automobile", "description": "Soon" })).await;
    assert_eq!(found(&board, "car&type=task").await, json!([task]));

    let change = json!({ "title": "Slice the loaf" });
    ada.send(reqwest::Method::PATCH, &format!("/api/tasks/{task}"), change).await.expect_ok();

    assert_eq!(found(&board, "bread&type=task").await, json!([task]));
    assert_eq!(found(&board, "car&type=task").await, json!([]));
}

#[tokio::test]
async fn a_restart_embeds_only_what_is_missing() {
    let mut board = board_with(NO_PLUGINS).await;
    let ada = board.join("ada").await;
    let (first, last) = (ada.say("automobile").await, ada.say("physician").await);
    search(&board, "car").await;

    board.restart().await;
    assert_eq!(found(&board, "car").await, json!([first]));
    assert_eq!(embedded_since_start(&board).await, 0.0);

    board.stop().await;
    let file = fs::File::options().write(true).open(board.folder().path(VECTORS_FILE)).unwrap();
    file.set_len(file.metadata().unwrap().len() - 1).unwrap();
    board.resume().await.unwrap();
    assert_eq!(found(&board, "car").await, json!([first]));
    assert_eq!(found(&board, "doctor").await, json!([last]));
    assert_eq!(embedded_since_start(&board).await, 1.0);
}

#[tokio::test]
async fn another_model_starts_over_and_no_model_leaves_no_vectors() {
    let mut board = board_with(NO_PLUGINS).await;
    let ada = board.join("ada").await;
    let post = ada.say("automobile").await;
    ada.say("physician").await;
    search(&board, "car").await;

    tiny_model::write(&board.folder().path("model"), 1);
    board.restart().await;
    assert_eq!(found(&board, "car").await, json!([post]));
    assert_eq!(embedded_since_start(&board).await, 3.0);

    board.restart_core("").await;
    let answer = board.get("/api/search?q=car").await;
    assert_eq!((answer.ids(), answer.json["meta"].get("pending")), (vec![], None));
    assert!(!board.folder().path(VECTORS_FILE).exists());
}

#[tokio::test]
async fn a_models_prompts_and_longest_input_are_honoured() {
    let mut board = board_with(NO_PLUGINS).await;
    let ada = board.join("ada").await;
    let late = ada.say(&format!("{} automobile", "and ".repeat(10))).await;
    let bread = ada.say("loaf").await;
    assert_eq!(found(&board, "car").await, json!([late]));

    let write = |name, contents: Value| {
        fs::write(board.folder().path("model").join(name), format!("\u{feff}{contents}")).unwrap();
    };
    write("sentence_bert_config.json", json!({ "max_seq_length": 8 }));
    write("config_sentence_transformers.json", json!({ "prompts": { "query": "bread: " } }));
    board.restart().await;

    assert_eq!(found(&board, "car").await, json!([bread]));
}
