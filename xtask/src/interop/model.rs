//! The check of search by meaning with a real model, which the board downloads by its name.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::http::Request;
use crate::server::Server;
use crate::{board, search};

/// Posts, each with a question that it answers in none of the same words.
const PARAPHRASES: [(&str, &str); 5] = [
    ("My automobile refuses to turn over on freezing mornings.", "car won't start in cold weather"),
    ("Uploads fail because the volume has no storage left.", "disk is full, cannot save files"),
    (
        "The physician prescribed tablets for her migraine.",
        "doctor gave medicine against a headache",
    ),
    ("Expired credentials make the service reject sign-ins.", "can't log in with an old password"),
    ("Knead the dough, then leave it overnight to rise.", "how do I bake bread?"),
];
const UNRELATED: &str = "which planet is the largest?";

pub fn paraphrases(binary: &Path) -> Result<()> {
    let folder = TempDir::new()?;
    let settings = search::model_settings(search::RECOMMENDED_MODEL)?;
    let server = board::start(binary, folder.path(), &settings)?;
    let key = board::join(&server, "ada")?;
    let mut ids = Vec::new();
    for (body, _) in PARAPHRASES {
        let post = Request::json("POST", "/api/messages", &json!({ "body": body })).bearer(&key);
        ids.push(post.send(server.address)?["data"]["id"].take());
    }
    check_answers(&server, &ids)?;
    server.stop()?;

    let server = board::start(binary, folder.path(), &settings)?;
    ensure!(!server.log().contains("downloading"), "the model was downloaded again");
    check_answers(&server, &ids)?;
    eprintln!("{} found each post from a paraphrase", search::RECOMMENDED_MODEL);
    Ok(())
}

fn check_answers(server: &Server, ids: &[Value]) -> Result<()> {
    search::await_indexes(server)?;
    let hits =
        |question| search::request(question).send(server.address).map(|mut it| it["data"].take());
    for ((_, question), id) in PARAPHRASES.iter().zip(ids) {
        let hits = hits(question)?;
        ensure!(hits[0]["id"] == *id, "{question:?} should find post {id} first, but found {hits}");
    }
    let hits = hits(UNRELATED)?;
    ensure!(hits == json!([]), "{UNRELATED:?} should find nothing, but found {hits}");
    Ok(())
}
