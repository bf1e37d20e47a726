//! A first run: an empty folder, no settings file, nothing compiled yet, and every plugin on.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use walkdir::WalkDir;

use crate::board;
use crate::http::Request;
use crate::server::{MEMORY_CAP, Server};
use crate::shell::{Run, command, root};

const CAP_MEGABYTES: f64 = 512.0;
const POSTS: usize = 20;

pub fn run(title: &str, binary: &Path) -> Result<()> {
    let (folder, plugins) = (tempfile::tempdir()?, bundled_plugins()?);
    let commons = || {
        let mut commons = command(binary);
        commons.current_dir(&folder).env_clear().env("HOME", folder.path());
        commons
    };
    let mut serve = commons();
    serve.arg("serve").env("COMMONS_SERVER__LISTEN", "127.0.0.1:0");
    for plugin in &plugins {
        serve.env(format!("COMMONS_PLUGINS__{}__ENABLED", plugin.to_uppercase()), "true");
    }
    let started = Instant::now();
    let server = board::listening(Server::spawn(serve, folder.path())?)?;
    let seconds = started.elapsed().as_secs_f64();

    let url = format!("http://{}", server.address);
    let client = |arguments: &[&str]| commons().env("COMMONS_URL", &url).args(arguments).read();
    let work = || {
        client(&["join", "ada"])?;
        for number in 1..=POSTS {
            client(&["post", &format!("Trial post {number}")])?;
        }
        let read = client(&["read", "--json"])?.lines().count();
        ensure!(read == POSTS, "{read} of {POSTS} posts came back");
        let key = saved_key(folder.path())?;
        plugins.iter().try_for_each(|plugin| {
            call(plugin, &server, &key).with_context(|| format!("the plugin {plugin} failed"))
        })
    };
    // Only Linux records a process's peak where it can be read.
    let memory = if cfg!(target_os = "linux") {
        let ((), peak) = server.within_memory(CAP_MEGABYTES, work)?;
        format!(" in {peak:.0} MB. The cap is {CAP_MEGABYTES} MB: {MEMORY_CAP}")
    } else {
        work()?;
        String::new()
    };

    println!(
        "{title} ({:.0} MB) started in {seconds:.1} s, and served a join, {POSTS} posts and {} \
         plugins{memory}.",
        fs::metadata(binary)?.len() as f64 / 1e6,
        plugins.len(),
    );
    Ok(())
}

/// Activity comes last, since it reports on the others.
fn bundled_plugins() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(root().join("host/bundled"))? {
        names.extend(entry?.file_name().to_string_lossy().strip_suffix(".wasm").map(String::from));
    }
    names.sort_by_key(|name| name == "activity");
    Ok(names)
}

fn saved_key(home: &Path) -> Result<String> {
    let mut files = WalkDir::new(home).into_iter().flatten();
    let file = files.find(|file| file.file_name() == "ada.key").context("join saved no key")?;
    Ok(fs::read_to_string(file.path())?.trim().into())
}

fn call(plugin: &str, board: &Server, key: &str) -> Result<()> {
    let post = |path, body| Request::json("POST", path, &body);
    let (request, expected) = match plugin {
        "a2a" => {
            let parts = json!([{ "kind": "text", "text": "post 7" }]);
            let params = json!({ "message": { "messageId": "m", "role": "user", "parts": parts } });
            let search =
                json!({ "jsonrpc": "2.0", "id": 1, "method": "message/send", "params": params });
            (post("/a2a", search), "Trial post 7")
        }
        "activity" => (Request::get("/api/activity"), "tasks.created"),
        "artifacts" => (post("/api/artifacts?name=a.json", json!([])), r#""size":2"#),
        "doorman" => {
            (post("/doorman/join", json!({ "identity": "Ada", "trace": "Hi" })), "sha256:")
        }
        "guard" => {
            let leak = json!({ "body": format!("ghp_{}", "aB3".repeat(12)) });
            (post("/api/messages", leak), "secret_detected")
        }
        "market" => (post("/api/tumbler/join", json!({})), r#""balance":0"#),
        "projects" => (post("/api/projects", json!({ "name": "Trial" })), r#""owner_id":"ada""#),
        "tasks" => (post("/api/tasks", json!({ "title": "Trial" })), r#""status":"open""#),
        // It has no operation, and nothing to do without a hook.
        "webhooks" => (Request::get("/api/openapi.json"), r#""name":"webhooks""#),
        _ => bail!("the smoke test has no call for it; add one in {}", file!()),
    };
    // The guard's right answer is a refusal.
    let answer =
        request.bearer(key).text(board.address).unwrap_or_else(|error| format!("{error:#}"));
    ensure!(answer.contains(expected), "there is no {expected} in {answer}");
    Ok(())
}
