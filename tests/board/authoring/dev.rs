//! `commons plugin dev`: its board, its clock, its rebuilds and its traces.

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio};

use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout},
};

use super::{FIXTURE, POLLS, command, plugin, polls_with, workshop};
use crate::harness::{AMPLE_TIME, Client, Folder, NO_PLUGINS, TestBoard};

/// How many throwaway stores are in the temporary folder of [`Dev`].
fn stores(folder: &Folder) -> usize {
    let entries = fs::read_dir(folder.path("tmp")).unwrap();
    entries.filter(|entry| entry.as_ref().unwrap().path().join("operator.key").exists()).count()
}

struct Dev {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Dev {
    fn start(folder: &Folder, path: &str) -> Self {
        let time = |name| format!("plugins.{name}.limits.time = '{AMPLE_TIME}'\n");
        let name = if path == "fixture.wasm" { "fixture" } else { "polls" };
        folder.configure(&format!("{NO_PLUGINS}{}", time(name)));
        let mut command = command(folder, &format!("dev {path} --listen 127.0.0.1:0"));
        command.env("TMPDIR", folder.path("tmp")).env("COMMONS_STORAGE__DIR", "data");
        fs::create_dir(folder.path("tmp")).unwrap();
        let log = fs::File::create(folder.path("log")).unwrap();
        let mut child = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    /// Waits for a line that starts so, and gives the rest of it.
    async fn said(&mut self, start: &str) -> String {
        loop {
            let line = self.output.next_line().await.unwrap().expect("`plugin dev` ended");
            if let Some(rest) = line.trim().strip_prefix(start) {
                return rest.into();
            }
        }
    }

    /// A client with no key, and Ada.
    async fn clients(&mut self) -> (Client, Client) {
        let board = Client::new();
        board.point_at(&self.said("export BOARD=").await);
        let ada = board.with_key(&self.said("export ADA=").await);
        (board, ada)
    }
}

async fn open_poll(agent: &Client) {
    let poll = json!({ "question": "Which?", "options": ["a", "b"] });
    agent.post("/api/polls", poll).await.expect(201);
}

#[tokio::test]
async fn dev_follows_the_file_keeps_the_last_good_build_and_leaves_nothing_behind() {
    let folder = workshop();
    let mut dev = Dev::start(&folder, "polls.wasm");
    let (board, ada) = dev.clients().await;
    let bob = board.with_key(&dev.said("export BOB=").await);
    open_poll(&ada).await;
    assert_eq!(stores(&folder), 1);

    fs::write(folder.path("polls.wasm"), "half a build").unwrap();
    assert!(dev.said("Kept the last build: ").await.contains("not WebAssembly"));
    bob.post("/api/polls/1/votes", json!({ "option": "b" })).await.expect(201);

    fs::write(folder.path("polls.wasm"), polls_with("/api/polls", "/api/asked")).unwrap();
    dev.said("Reloaded polls").await;
    assert_eq!(board.get("/api/asked/1").await.expect_ok()["tally"], json!([0, 1]));
    board.get("/api/polls/1").await.expect_error(404, "not_found");

    let interrupt = format!("kill -INT {}", dev.child.id().unwrap());
    std::process::Command::new("sh").args(["-c", &interrupt]).status().unwrap();
    assert!(dev.child.wait().await.unwrap().success());
    assert_eq!(stores(&folder), 0);
    assert!(!folder.path("data").exists());
}

/// Its "source" names the component that it is to build. Like a real tool, it writes beside it.
const COMPILER: &str = r#"#!/bin/sh
PATH=/usr/bin:/bin
for output; do :; done
echo built >> builds.log
cp "../$(cat app.py)" "$output"
"#;

#[tokio::test]
async fn dev_builds_a_project_at_each_save_and_outlasts_builds_that_fail() {
    let folder = workshop();
    fs::create_dir_all(folder.path("polls/.venv/bin")).unwrap();
    let compiler = folder.path("polls/.venv/bin/componentize-py");
    fs::write(&compiler, COMPILER).unwrap();
    fs::set_permissions(compiler, PermissionsExt::from_mode(0o755)).unwrap();
    fs::write(folder.path("asked.wasm"), polls_with("/api/polls", "/api/asked")).unwrap();
    let save = |source: &str| fs::write(folder.path("polls/app.py"), source).unwrap();

    save("a typing error");
    let mut dev = Dev::start(&folder, "polls");
    dev.said("Waiting for a change: the build failed").await;
    save("polls.wasm");
    let (board, ada) = dev.clients().await;
    open_poll(&ada).await;

    save("another");
    dev.said("Kept the last build: the build failed").await;
    board.get("/api/polls/1").await.expect_ok();

    save("asked.wasm");
    dev.said("Reloaded polls").await;
    board.get("/api/asked/1").await.expect_ok();
    assert_eq!(fs::read_to_string(folder.path("polls/builds.log")).unwrap().lines().count(), 4);
}

#[tokio::test]
async fn dev_says_what_a_folder_lacks() {
    for (file, advice) in [
        ("notes.txt", "commons plugin new"),
        ("package.json", "npm install"),
        ("app.py", "pip install -r requirements.txt"),
    ] {
        let folder = workshop();
        fs::write(folder.path(file), POLLS).unwrap();
        let complaint = plugin(&folder, "dev --listen 127.0.0.1:0").await.unwrap_err();
        assert!(complaint.contains(advice), "{complaint}");
    }
}

#[tokio::test]
async fn only_the_operator_of_a_dev_board_can_advance_the_clock() {
    let folder = workshop();
    let mut dev = Dev::start(&folder, "polls.wasm");
    let (board, ada) = dev.clients().await;
    let operator = board.with_key(&dev.said("export OPERATOR=").await);
    let key_file = dev.said("export OPERATOR_FILE=").await;
    open_poll(&ada).await;

    let advance =
        async |who: &Client, by| who.post("/api/admin/clock", json!({"advance": by})).await;
    assert!([401, 403].contains(&advance(&ada, "2d").await.status));
    advance(&operator, "-1d").await.expect_error(400, "invalid_request");
    advance(&operator, "23h").await.expect_ok();
    assert_eq!(board.get("/api/polls/1").await.expect_ok()["open"], true);

    let url = board.url();
    let call = ["call", "advance_clock", "advance=1h", "--url", &url, "--key-file", &key_file];
    assert!(folder.command(&call).output().await.unwrap().status.success());
    assert_eq!(board.get("/api/polls/1").await.expect_ok()["open"], false);

    let real = TestBoard::core("").await;
    advance(&real.operator(), "1d").await.expect_error(404, "not_found");
}

#[tokio::test]
async fn a_crash_is_logged_as_its_own_lines_and_names_its_operation() {
    let folder = workshop();
    fs::write(folder.path("fixture.wasm"), FIXTURE).unwrap();
    let mut dev = Dev::start(&folder, "fixture.wasm");
    let (_, ada) = dev.clients().await;

    let steps = json!({"steps": [["panic", "first line\nsecond line"]]});
    let message = ada.post("/api/fixture/read", steps).await.expect_error(502, "plugin_failed");

    assert!(message.contains("it crashed") && message.contains("fixture_read"), "{message}");
    assert!(!message.contains("first line"), "{message}");
    let log = fs::read_to_string(folder.path("log")).unwrap();
    assert!(log.contains("\n  | first line\n  | second line\n"), "{log}");
    assert!(!log.contains("\\n") && !log.contains("RUST_BACKTRACE"), "{log}");
}
