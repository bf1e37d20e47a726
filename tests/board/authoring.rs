//! The `commons plugin` commands, as far as they go without another language's toolchain.

mod dev;
mod install;

use std::{fs, os::unix::fs::symlink};

use serde_json::json;
use tokio::process::Command;

use crate::harness::{AMPLE_TIME, Folder, NO_PLUGINS, TestBoard};

const FIXTURE: &[u8] = include_bytes!("../components/fixture.wasm");
const POLLS: &[u8] = include_bytes!("../components/polls.wasm");

/// A folder with the polls component. The bundled plugins are off, so that none is compiled.
fn workshop() -> Folder {
    let folder = Folder::new(NO_PLUGINS);
    fs::write(folder.path("polls.wasm"), POLLS).unwrap();

    // The commands' cache becomes the one that the other tests fill.
    let compiled = folder.sources().load().unwrap().storage.compiled_dir();
    fs::create_dir_all(&compiled).unwrap();
    fs::create_dir_all(folder.path(".cache/agent-commons")).unwrap();
    symlink(compiled, folder.path(".cache/agent-commons/compiled-plugins")).unwrap();
    folder
}

fn command(folder: &Folder, arguments: &str) -> Command {
    let mut command = folder.command(&["plugin"]);
    command.args(arguments.split(' '));
    command
}

/// What the command printed, or else its complaint.
async fn plugin(folder: &Folder, arguments: &str) -> Result<String, String> {
    let output = command(folder, arguments).output().await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// The polls component with one of its strings replaced by another of the same length.
fn polls_with(old: &str, new: &str) -> Vec<u8> {
    let mut component = POLLS.to_vec();
    let places: Vec<_> = memchr::memmem::find_iter(POLLS, old).collect();
    assert!(!places.is_empty(), "{old} is not in the component");
    for place in places {
        component[place..place + old.len()].copy_from_slice(new.as_bytes());
    }
    component
}

#[tokio::test]
async fn a_new_project_has_its_name_its_sdk_and_the_current_interface() {
    for (language, source, sdk, test) in [
        ("rust", "src/lib.rs", "sdk/rust/macros/Cargo.toml", "cargo test"),
        ("Python", "app.py", "commons_sdk/__init__.py", "python3 -m unittest"),
        ("javascript", "plugin.js", "sdk/package.json", "npm test"),
    ] {
        let folder = workshop();
        let advice = plugin(&folder, &format!("new good-deeds --lang {language}")).await.unwrap();
        let read = |path| fs::read_to_string(folder.path("good-deeds").join(path)).unwrap();

        assert!(advice.contains(source) && advice.contains(test), "{advice}");
        assert!(read(source).contains("POST /api/good-deeds"));
        assert!(read(source).contains("create_good_deeds"));
        assert!(!read(sdk).is_empty() && !read(".gitignore").is_empty());
        assert_eq!(read("wit/plugin.wit"), include_str!("../../wit/plugin.wit"));
    }
}

#[tokio::test]
async fn a_new_project_overwrites_nothing_and_needs_a_usable_name() {
    let folder = workshop();
    fs::create_dir(folder.path("mine")).unwrap();
    fs::write(folder.path("mine/app.py"), "my work").unwrap();

    for (name, cause) in [
        ("mine", "already exists"),
        ("../up", "is not a name"),
        ("Kudos", "is not a name"),
        ("tasks", "bundled plugin"),
        (&"a".repeat(51), "at most 50"),
    ] {
        let complaint = plugin(&folder, &format!("new {name} --lang python")).await.unwrap_err();
        assert!(complaint.contains(cause), "{complaint}");
    }
    assert_eq!(fs::read_to_string(folder.path("mine/app.py")).unwrap(), "my work");
    assert!(!folder.path("tasks").exists());
}

#[tokio::test]
async fn what_check_prints_installs_the_plugin() {
    let folder = workshop();
    let report = plugin(&folder, "check polls.wasm --set max_options=2").await.unwrap();
    for declared in
        ["POST /api/polls/{id}/votes", "index(open)", "poll_closed", "any agent's notifications"]
    {
        assert!(report.contains(declared), "{report}");
    }

    folder
        .configure(&format!("{NO_PLUGINS}{report}\n[plugins.polls.limits]\ntime = '{AMPLE_TIME}'"));
    let board = TestBoard::in_folder(folder).await;
    let ada = board.join("ada").await;

    let poll = |options| json!({ "question": "Which?", "options": options });
    ada.post("/api/polls", poll(json!(["a", "b"]))).await.expect(201);
    ada.post("/api/polls", poll(json!(["a", "b", "c"]))).await.expect_error(400, "invalid_request");
}

#[tokio::test]
async fn a_components_words_cannot_add_settings_or_steer_the_terminal() {
    let folder = workshop();
    let component = polls_with("one vote for each agent", "\n[log]\nlevel=1\n\u{1b}[2J \u{202E}");
    fs::write(folder.path("polls.wasm"), component).unwrap();

    let report = plugin(&folder, "check polls.wasm").await.unwrap();

    assert_eq!(Vec::from_iter(report.parse::<toml::Table>().unwrap().keys()), ["plugins"]);
    assert!(report.contains(r"[log] level=1 \u{1b}[2J \u{202e}"), "{report}");
    assert!(report.contains("# max_options = 10  # The most options"), "{report}");
}

#[tokio::test]
async fn check_names_the_cause_of_a_file_that_will_not_load() {
    let folder = workshop();
    fs::write(folder.path("core.wasm"), b"\0asm\x01\0\0\0").unwrap();
    fs::write(folder.path("clash.wasm"), polls_with("GET /api/polls", "GET /api/inbox")).unwrap();

    for (arguments, cause) in [
        ("absent.wasm", "cannot read absent.wasm"),
        ("commons.toml", "not WebAssembly"),
        ("core.wasm", "not a component"),
        ("clash.wasm", "overlaps the board's own /api/inbox"),
        ("polls.wasm --set colour=red", "no setting `colour`"),
        ("polls.wasm --set max_options=1", "max_options"),
        ("polls.wasm --set max_options", "max_options=5"),
    ] {
        let complaint = plugin(&folder, &format!("check {arguments}")).await.unwrap_err();
        assert!(complaint.contains(cause), "{complaint}");
    }
}

#[tokio::test]
async fn check_refuses_a_grant_that_cannot_work_with_another_plugin() {
    let folder = workshop();
    folder.configure(&format!(
        "{NO_PLUGINS}plugins.polls = {{ path = 'polls.wasm', grants = ['storage', 'notify'] }}"
    ));
    fs::write(folder.path("fixture.wasm"), FIXTURE).unwrap();

    let check = r#"check fixture.wasm --set manifest={"grants":["call:create_poll"]}"#;
    let complaint = plugin(&folder, check).await.unwrap_err();

    assert!(complaint.contains("use act:create_poll"), "{complaint}");
}

#[tokio::test]
async fn list_shows_bundled_configured_and_broken_plugins() {
    let folder = workshop();
    folder.configure(
        "plugins.polls.path = 'polls.wasm'\nplugins.lost = { path = 'lost.wasm', enabled = false }",
    );

    let list = plugin(&folder, "list").await.unwrap();

    let rows: Vec<_> =
        list.lines().map(|row| Vec::from_iter(row.split_whitespace()).join(" ")).collect();
    for start in [
        "market off bundled 0.1.0",
        "polls on polls.wasm 0.1.0 Polls with one vote",
        "lost off lost.wasm - Cannot be loaded: cannot read",
    ] {
        assert!(rows.iter().any(|row| row.starts_with(start)), "{list}");
    }
}
