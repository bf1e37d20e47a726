//! `commons config`, the layers of settings, and completions.

use std::fs;

use toml::Table;

use super::user::{Outcome, command, run};
use crate::{
    harness::{Folder, TestBoard},
    plugins::FIXTURE,
};

fn folder_with(file: &str) -> Folder {
    let folder = Folder::new("");
    fs::write(folder.path("commons.toml"), file).unwrap();
    folder
}

#[tokio::test]
async fn each_layer_overrides_the_one_before() {
    let folder = folder_with("");
    let difficulty = async |line: &str, variables: &[(&str, &str)]| {
        let shown = Outcome::of(command(&folder, line).envs(variables.to_vec())).await.ok();
        shown.parse::<Table>().unwrap()["registration"]["difficulty"].as_integer().unwrap()
    };
    let variables = [("COMMONS_REGISTRATION__DIFFICULTY", "3"), ("COMMONS_AGENT", "ada")];

    assert_eq!(difficulty("config show", &[]).await, 18);
    fs::write(folder.path("commons.toml"), "\u{FEFF}[registration]\r\ndifficulty = 7\r\n").unwrap();
    assert_eq!(difficulty("config show", &[]).await, 7);
    assert_eq!(difficulty("config show --preset team", &[]).await, 0);
    assert_eq!(difficulty("config show --preset team", &variables).await, 3);
}

#[tokio::test]
async fn a_bad_setting_is_named_with_its_source() {
    for line in ["serve", "config check", "config show"] {
        for (file, key) in [
            ("server.lisen = 'x'", "`server.lisen`"),
            ("limits.shared_writes = 'lots'", "`limits.shared_writes`"),
            ("registration.difficulty = 99", "`registration.difficulty`"),
            ("plugins.tasks.grants = ['root']", "`plugins.tasks.grants"),
            ("[server", "line 1"),
        ] {
            run(&folder_with(file), line).await.fails(&[key, "commons.toml"]);
        }
        let (folder, variable) = (Folder::new(""), "COMMONS_SERVER__LISTEN");
        let outcome = Outcome::of(command(&folder, line).env(variable, "nowhere")).await;
        outcome.fails(&["`server.listen`", variable]);
        run(&folder, &format!("{line} --config none.toml")).await.fails(&["none.toml"]);
    }
}

#[tokio::test]
async fn a_mistake_about_a_database_server_is_named_and_shows_no_password() {
    let server = "url = 'ws://127.0.0.1:8000'";
    for (table, named) in [
        ("url = 'http://127.0.0.1:8000'".into(), "ws or wss"),
        ("url = 'ws://ada:4242424@127.0.0.1'".into(), "storage.password"),
        ("username = 'ada'\npassword = '4242424'".into(), "storage.url"),
        (format!("{server}\npassword = '4242424'"), "storage.username"),
        (format!("{server}\nusername = 'ada'\npassword = 4242424"), "in quotes"),
        (format!("{server}\nusername = 'ada'\npassword = x4242424"), "line 4"),
        (format!("{server}\nca_file = 'ca.pem'"), "wss://"),
        (format!("{server}\nnamespace = ''"), "must not be empty"),
        (format!("{server}\nmax_size = '1GiB'"), "storage.max_size"),
    ] {
        let outcome = run(&folder_with(&format!("[storage]\n{table}")), "config show").await;
        outcome.fails(&[named]);
        assert!(!outcome.notes.contains("4242424"), "{}", outcome.notes);
    }

    let folder = folder_with(&format!("[storage]\n{server}\nusername = 'ada'"));
    let mut show = command(&folder, "config show");
    let shown = Outcome::of(show.env("COMMONS_STORAGE__PASSWORD", "04242424")).await.ok();
    assert!(shown.contains("password = \"********\"") && !shown.contains("4242424"), "{shown}");
}

#[tokio::test]
async fn what_is_shown_means_the_same_from_any_folder() {
    let original = Folder::new("plugins.polls.path = 'polls.wasm'");
    let line = format!("config show --config {}", original.path("commons.toml").display());

    let shown = run(&folder_with(""), &line).await.ok();

    let table: Table = shown.parse().unwrap();
    assert_eq!(table["storage"]["dir"].as_str(), original.path("data").to_str());
    assert_eq!(table["plugins"]["polls"]["path"].as_str(), original.path("polls.wasm").to_str());
    assert_eq!(run(&folder_with(&shown), "config show").await.ok(), shown);
}

#[tokio::test]
async fn settings_that_look_secret_are_masked_though_not_declared_so() {
    let folder = Folder::new(&format!(
        "plugins.own.path = {FIXTURE:?}
         [plugins.own.settings]
         apiKey = 'hunter2'
         author = 'Ada'
         upstream = 'https://ada:hunter2@example.org'
         auth = {{ names = ['hunter2'] }}
         peers = [{{ PASSWORD = 'hunter2', port = 7 }}]
         note = 'ac_hunter2hunter2hunter2hunter2hunter2'"
    ));
    let mut show = command(&folder, "config show");

    let shown =
        Outcome::of(show.env("COMMONS_PLUGINS__OWN__SETTINGS__TOKEN", "hunter2")).await.ok();

    assert!(!shown.contains("hunter2"), "{shown}");
    for kept in [r#"author = "Ada""#, "port = 7", "secrets = true", r#"token = "********""#] {
        assert!(shown.contains(kept), "no {kept} in {shown}");
    }
}

#[tokio::test]
async fn check_loads_the_plugins_beside_a_running_board() {
    let board = TestBoard::start().await;
    let off =
        ["projects", "tasks", "artifacts", "activity"].map(|it| format!("{it}.enabled = false"));
    let check = async |more: &str| {
        let listen = board.url().replace("http://", "");
        board.folder().configure(&format!(
            "server.listen = '{listen}'\n[plugins]\n{}\n{more}",
            off.join("\n")
        ));
        run(board.folder(), "config check").await
    };

    assert!(check("").await.ok().ends_with("Plugins that load: guard."));
    check("guard.grants = []").await.fails(&["plugin guard", "grants = ["]);
    check("polls.path = 'polls.wasm'").await.fails(&["plugin polls", "polls.wasm"]);
}

#[tokio::test]
async fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        let script = run(&Folder::new(""), &format!("completions {shell}")).await.ok();
        assert!(script.contains("reset-key") && script.contains("reply-to"), "{shell}");
    }
}
