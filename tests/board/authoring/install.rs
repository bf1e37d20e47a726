//! `commons plugin install`: what it shows, and what it does to the settings file.

use std::{fs, process::Stdio};

use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::{FIXTURE, command, plugin, polls_with, workshop};
use crate::harness::{AMPLE_TIME, Folder, NO_PLUGINS, TestBoard};

fn settings(folder: &Folder) -> String {
    fs::read_to_string(folder.path("commons.toml")).unwrap()
}

/// Whether it succeeded, and what it printed.
async fn answering(folder: &Folder, arguments: &str, answer: &str) -> (bool, String) {
    let mut command = command(folder, arguments);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(answer.as_bytes()).await.unwrap();
    let output = child.wait_with_output().await.unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[tokio::test]
async fn install_shows_the_grants_and_changes_nothing_without_a_yes() {
    let folder = workshop();
    let before = settings(&folder);

    for (answer, cause) in [("", "--yes"), ("\n", "nothing was changed"), ("no\n", "nothing was")] {
        let (is_done, said) = answering(&folder, "install polls.wasm", answer).await;
        assert!(!is_done && said.contains(cause), "{said}");
        assert!(said.contains("notify   add to any agent's notifications"), "{said}");
        assert_eq!(settings(&folder), before);
        assert!(!folder.path("plugins").exists());
    }

    assert!(answering(&folder, "install polls.wasm", " Y\r\n").await.0);
    let again = plugin(&folder, "install polls.wasm").await.unwrap();
    assert!(again.contains("already installed"), "{again}");
}

#[tokio::test]
async fn an_upgrade_shows_what_changed_and_keeps_settings_and_data() {
    let folder = workshop();
    let own = format!("grants = ['storage', 'blobs'], limits.time = '{AMPLE_TIME}'");
    folder.configure(&format!("{NO_PLUGINS}plugins.polls = {{ path = 'polls.wasm', {own} }}"));
    let said = plugin(&folder, "install polls.wasm --yes --set max_options=2").await.unwrap();
    for line in ["\n  storage ", "\n+ notify ", "\n- blobs "] {
        assert!(said.contains(line), "{said}");
    }

    // The board runs its own copy, whatever the next build does.
    fs::write(folder.path("polls.wasm"), polls_with("/api/polls", "/api/asked")).unwrap();
    let mut board = TestBoard::in_folder(folder).await;
    let ada = board.join("ada").await;
    let poll = |options| json!({ "question": "Which?", "options": options });
    ada.post("/api/polls", poll(json!(["a", "b"]))).await.expect(201);

    let said = plugin(board.folder(), "install polls.wasm -y").await.unwrap();
    for line in ["the installed polls (0.1.0)", "\n+ POST /api/asked ", "\n- POST /api/polls "] {
        assert!(said.contains(line), "{said}");
    }
    assert!(said.contains("\n  notify "), "{said}");
    assert!(said.contains("To go back, install "), "{said}");
    board.restart().await;
    assert_eq!(board.get("/api/asked/1").await.expect_ok()["question"], "Which?");
    ada.post("/api/asked", poll(json!(["a", "b", "c"]))).await.expect_error(400, "invalid_request");
}

#[tokio::test]
async fn every_way_of_saving_the_settings_survives_an_installation() {
    let layouts = [
        "# Our board.\n[board]\nname = 'Ours'  # short\n# reads_need_key = true\n",
        "[plugins.polls]  # ours\npath = 'gone.wasm'  # old\n\n# Loud.\n[log]\nlevel = 'debug'\n",
        "plugins.polls.enabled = false  # for now\n",
        "[plugins]\npolls = { enabled = false, settings = { max_options = 3 } }  # inline\n",
        "[plugins.polls.settings]\nmax_options = 3  # few",
    ];
    for (place, layout) in layouts.into_iter().enumerate() {
        let folder = workshop();
        let off = NO_PLUGINS.lines().filter_map(|line| line.trim().split('.').nth(1));
        let off: Vec<_> = off.map(|name| format!("COMMONS_PLUGINS__{name}__ENABLED")).collect();
        let is_windows = place % 2 == 0;
        let text = match is_windows {
            true => format!("\u{FEFF}{}", layout.replace('\n', "\r\n")),
            false => layout.into(),
        };
        fs::write(folder.path("commons.toml"), text).unwrap();

        let mut install = command(&folder, "install polls.wasm --yes --set max_options=4");
        let output = install.envs(off.iter().map(|name| (name, "false"))).output().await.unwrap();

        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let text = settings(&folder);
        assert_eq!(text.starts_with('\u{FEFF}'), is_windows);
        let line_feeds = if is_windows { text.matches('\n').count() } else { 0 };
        assert_eq!(text.matches("\r\n").count(), line_feeds, "{text:?}");
        for (_, comment) in layout.lines().filter_map(|line| line.split_once('#')) {
            assert!(text.contains(&format!("#{comment}")), "{text}");
        }
        assert!(text.find("# reads_need_key") < text.find("polls"), "{text}");
        let table = &folder.sources().load().unwrap().plugins["polls"];
        assert!(table.enabled && table.path.as_ref().unwrap().relative().is_file(), "{text}");
        assert_eq!((table.grants.len(), &table.settings["max_options"]), (2, &json!(4)), "{text}");
    }
}

#[tokio::test]
async fn what_would_stop_the_board_is_not_installed() {
    let folder = workshop();
    plugin(&folder, "install polls.wasm --yes").await.unwrap();
    let before = settings(&folder);
    fs::write(folder.path("clash.wasm"), polls_with("GET /api/polls", "GET /api/inbox")).unwrap();
    fs::write(folder.path("fixture.wasm"), FIXTURE).unwrap();
    let rival = json!({"operations": [{"id": "rival", "route": "GET /api/polls", "summary": "x"}]});

    for (arguments, cause) in [
        ("absent.wasm", "cannot read absent.wasm"),
        ("clash.wasm", "overlaps the board's own /api/inbox"),
        ("polls.wasm --set max_options=1", "max_options"),
        ("polls.wasm --config absent.toml", "no settings file at absent.toml"),
        (
            &format!("fixture.wasm --set manifest={}", rival.to_string().replace(' ', "\\u0020")),
            "of the plugin fixture",
        ),
    ] {
        let complaint = plugin(&folder, &format!("install {arguments} --yes")).await.unwrap_err();
        assert!(complaint.contains(cause), "{complaint}");
        assert_eq!(settings(&folder), before);
    }
    assert_eq!(fs::read_dir(folder.path("plugins")).unwrap().count(), 1);

    fs::write(folder.path("commons.toml"), "[plugins").unwrap();
    assert!(
        plugin(&folder, "install polls.wasm --yes").await.unwrap_err().contains("commons.toml")
    );
    assert_eq!(settings(&folder), "[plugins");
}

#[tokio::test]
async fn a_secret_that_is_written_to_the_settings_is_pointed_out_and_not_shown() {
    let folder = workshop();
    fs::write(folder.path("fixture.wasm"), FIXTURE).unwrap();

    let said = plugin(&folder, "install fixture.wasm -y --set token=open-sesame").await.unwrap();

    assert!(said.contains("COMMONS_PLUGINS__FIXTURE__SETTINGS__TOKEN"), "{said}");
    assert!(!said.contains("open-sesame"), "{said}");
}
