//! PocketBase, which a person would otherwise build this board on, set up to be as fast as it can.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::text::{Post, Text, agent_id};
use crate::http::Request;
use crate::install;
use crate::server::Server;
use crate::shell::{Run, command};

pub const RECORDS: &str = "/api/collections/messages/records";

pub fn start(folder: &Path) -> Result<Server> {
    let mut serve = pocketbase(folder)?;
    let address = Server::free_address()?;
    serve.args(["serve", "--http", &address.to_string()]);
    Server::start(serve, folder, address)
}

/// Makes a `messages` collection with open rules in an empty `folder`, and fills it.
pub fn load(folder: &Path, text: &Text, count: u32) -> Result<()> {
    let email = "bench@example.org";
    let password: String = (0..32).map(|_| fastrand::alphanumeric()).collect();
    pocketbase(folder)?.args(["superuser", "upsert", email, &password]).read()?;

    let server = start(folder)?;
    let login = json!({ "identity": email, "password": password });
    let session = Request::json("POST", "/api/collections/_superusers/auth-with-password", &login)
        .send(server.address)?;
    let token = session["token"].as_str().context("PocketBase returned no token")?;
    let collection = json!({
        "name": "messages",
        "fields": (["body", "agent", "kind", "tag"].map(|name| json!({ "name": name, "type": "text" }))),
        "indexes": ["CREATE INDEX messages_by_tag ON messages (tag)"],
        "listRule": "",
        "viewRule": "",
        "createRule": "",
    });
    Request::json("POST", "/api/collections", &collection).bearer(token).send(server.address)?;
    let no_request_log = json!({ "logs": { "maxDays": 0 } });
    Request::json("PATCH", "/api/settings", &no_request_log).bearer(token).send(server.address)?;
    drop(server);

    let posts = folder.join("posts.json");
    fs::write(&posts, Value::from_iter(text.posts.iter().map(record)).to_string())?;
    command("python3")
        .arg("benches/fill_pocketbase.py")
        .args([folder.join("pb_data/data.db"), posts])
        .arg(count.to_string())
        .run()
}

pub fn creations(text: &Text) -> Vec<Request> {
    text.posts.iter().map(|post| Request::json("POST", RECORDS, &record(post))).collect()
}

fn record(post: &Post) -> Value {
    json!({ "body": post.body, "agent": agent_id(post.agent), "kind": post.kind, "tag": post.tag })
}

fn pocketbase(folder: &Path) -> Result<Command> {
    let tools = install::python("pocketbase", "benches/requirements.txt")?;
    let mut pocketbase = command(tools.join("pocketbase"));
    pocketbase.args(["--automigrate=false", "--dir"]).arg(folder.join("pb_data"));
    Ok(pocketbase)
}
