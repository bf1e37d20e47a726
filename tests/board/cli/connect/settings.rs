//! What `commons connect` does to a folder.

use std::{fs, os::unix::fs::PermissionsExt, process::Stdio};

use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, process::Command};

use super::Scene;
use crate::cli::user::{Outcome, User, mode};

const FILES: [(&str, &[&str]); 6] = [
    ("claude", &[".mcp.json", ".claude/settings.local.json"]),
    ("codex", &[".codex/config.toml", ".codex/hooks.json"]),
    ("gemini", &[".gemini/settings.json"]),
    ("opencode", &["opencode.json", ".opencode/plugins/commons.js"]),
    ("cursor", &[".cursor/mcp.json", ".cursor/hooks.json"]),
    ("vscode", &[".vscode/mcp.json", ".github/hooks/commons.json"]),
];

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[tokio::test]
async fn six_clients_in_one_folder_are_six_agents_and_leave_no_trace() {
    let scene = Scene::new().await;
    let texts =
        || FILES.map(|(_, files)| files.iter().map(|it| scene.read(it)).collect::<String>());
    let program = fs::canonicalize(env!("CARGO_BIN_EXE_commons")).unwrap();
    let connect_all = async || {
        for (client, _) in FILES {
            let line = format!("connect {client} --as my-{client} --from lead");
            let report = scene.user.run(&line).await.ok();
            assert!(report.contains("The connection works") && report.contains("Still to do"));
            assert!(report.contains(program.to_str().unwrap()), "{report}");
        }
    };

    connect_all().await;
    let first = texts();
    connect_all().await;

    assert_eq!(texts(), first);
    for ((client, _), text) in FILES.iter().zip(&first) {
        let agent = format!("my-{client}");
        assert_eq!((text.matches(&agent).count(), text.matches("my-").count()), (4, 4), "{text}");
        assert!(!text.contains(&scene.user.key(&agent)));
    }
    for (client, files) in FILES {
        scene.user.run(&format!("connect {client} --remove")).await.ok();
        for file in files {
            assert!(!scene.user.home.path(file.split('/').next().unwrap()).exists(), "{file}");
        }
    }
}

#[tokio::test]
async fn the_users_settings_and_comments_come_through_connecting_and_removing() {
    let scene = Scene::new().await;
    let gemini = "\u{FEFF}// Mine.\r\n{\r\n\t\"theme\": \"dark\", // At night.\r\n\t\"mcpServers\": {\r\n\
        \t\t/* Old. */\r\n\t\t\"other\": { \"command\": \"x\" }\r\n\t},\r\n\t\"hooks\": {\r\n\t\t\"AfterTool\": [\r\n\
        \t\t\t{ \"hooks\": [{ \"command\": \"lint\" }] }\r\n\t\t]\r\n\t}\r\n}\r\n";
    let codex = "# Mine.\r\nmodel = 'x' # Cheap.\r\n\r\n[mcp_servers.other]\r\ncommand = 'x'\r\n# The end.\r\n";
    let files =
        [("gemini", ".gemini/settings.json", gemini), ("codex", ".codex/config.toml", codex)];

    for (client, path, original) in files {
        scene.write(path, original);
        scene.user.run(&format!("connect {client} --as ada")).await.ok();

        let edited = scene.read(path);
        assert!(
            edited.contains("everyday") && !edited.replace("\r\n", "").contains('\n'),
            "{edited}"
        );
        let mut rest = edited.chars();
        assert!(original.chars().all(|kept| rest.any(|it| it == kept)), "{edited}");
        scene.user.run(&format!("connect {client} --remove")).await.ok();
        assert_eq!(scene.read(path), original);
    }
}

#[tokio::test]
async fn connecting_again_replaces_the_agent_and_keeps_the_users_choices() {
    let scene = Scene::new().await;
    let path = ".gemini/settings.json";
    let over_http = json!({ "httpUrl": "http://old.example", "trust": false, "timeout": 9 });
    scene.write(path, &json!({ "mcpServers": { "commons": over_http } }).to_string());
    scene.write(".codex/config.toml", "mcp_servers = { commons = { url = 'http://old.example' } }");

    for client in ["gemini", "codex"] {
        scene.user.run(&format!("connect {client} --as ada --from lead")).await.ok();
        scene.user.run(&format!("connect {client} --as bob")).await.ok();
    }

    let text = [path, ".codex/config.toml", ".codex/hooks.json"].map(|it| scene.read(it)).concat();
    assert!(["ada", "lead", "old.example"].iter().all(|gone| !text.contains(gone)), "{text}");
    let settings = parse(&scene.read(path));
    let server = &settings["mcpServers"]["commons"];
    assert_eq!(
        json!([server["trust"], server["timeout"], server["args"][2]]),
        json!([false, 9, "bob"])
    );
    assert_eq!(settings["hooks"]["AfterTool"].as_array().unwrap().len(), 1);
    let codex: toml::Table = scene.read(".codex/config.toml").parse().unwrap();
    let approval = &codex["mcp_servers"]["commons"]["default_tools_approval_mode"];
    assert_eq!(approval.as_str(), Some("approve"));
}

#[tokio::test]
async fn a_file_that_cannot_be_edited_is_named_and_nothing_changes() {
    let scene = Scene::new().await;
    let cases = [
        ("claude", ".claude/settings.local.json", "{\"a\": \"secret\" \"b\": 2}", "line 1"),
        ("claude", ".claude/settings.local.json", "{\"hooks\": []}", "`hooks` must be an object"),
        ("cursor", ".cursor/hooks.json", "[]", "must hold an object"),
        ("codex", ".codex/config.toml", "a = 1\nkey = \"secret", "line 2"),
        ("opencode", ".opencode/plugins/commons.js", "// Mine.", "not written by this command"),
    ];

    for (client, path, text, cause) in cases {
        scene.write(path, text);
        let outcome = scene.user.run(&format!("connect {client} --as bob")).await;
        outcome.fails(&[path, cause]);
        assert!(!outcome.notes.contains("secret"));
        assert_eq!(scene.read(path), text);
    }

    for other in [".mcp.json", ".cursor/mcp.json", ".codex/hooks.json", "opencode.json"] {
        assert_eq!(scene.read(other), "");
    }
    scene.board.get("/api/agents/bob").await.expect(404);
}

#[tokio::test]
async fn printing_needs_no_board_and_removing_spares_what_is_not_ours() {
    let user = User::of("http://127.0.0.1:1");
    let theirs = r#"{"mcpServers": {"commons": {"command": "other"}}}"#;
    fs::write(user.home.path(".mcp.json"), theirs).unwrap();

    for (client, files) in FILES {
        let printed = user.run(&format!("connect {client} --as ada --print")).await.ok();
        assert!(files.iter().all(|file| printed.contains(&format!("# {file}\n"))), "{printed}");
        user.run(&format!("connect {client} --remove")).await.ok();
    }

    assert_eq!(fs::read_to_string(user.home.path(".mcp.json")).unwrap(), theirs);
    assert_eq!(fs::read_dir(user.home.path("")).unwrap().count(), 2);
}

#[tokio::test]
async fn a_linked_file_stays_linked_and_keeps_its_mode() {
    let scene = Scene::new().await;
    let (link, target) = (scene.user.home.path(".mcp.json"), scene.user.home.path("shared.json"));
    scene.write("shared.json", "{}");
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink(&target, &link).unwrap();

    scene.user.run("connect claude --as ada").await.ok();

    assert!(link.is_symlink() && scene.read("shared.json").contains("everyday"));
    assert_eq!(mode(&target), 0o640);
}

#[tokio::test]
async fn a_sender_that_anyone_could_become_is_pointed_out() {
    let scene = Scene::new().await;
    let open = scene.lead.create("projects", json!({ "name": "Anyone" })).await;

    let refused = scene.user.run(&format!("connect codex --as ada --from project:{open}")).await;
    refused.fails(&["approval"]);
    assert_eq!(scene.read(".codex/hooks.json"), "");

    let warned = scene.user.run("connect codex --as ada --from lead laed").await;
    warned.ok();
    assert!(warned.notes.contains("laed has not joined"));
}

#[tokio::test]
async fn the_written_commands_work_with_no_variables_and_only_for_their_own_client() {
    let scene = Scene::new().await;
    let mut connect = scene.user.command("connect claude --as bob --from lead");
    Outcome::of(connect.env("XDG_CONFIG_HOME", scene.user.home.path("it's $HOME"))).await.ok();
    scene.lead.write_to("bob", "Good morning.").await.expect(201);

    let hooks = parse(&scene.read(".claude/settings.local.json"));
    let line = hooks["hooks"]["SessionStart"][0]["hooks"][0]["command"].as_str().unwrap();
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", &format!("{line} --timeout 5m")])
        .env_clear()
        .env("HOME", scene.user.home.path(""));
    assert!(Outcome::of(&mut shell).await.ok().contains("Good morning."));

    let server = &parse(&scene.read(".mcp.json"))["mcpServers"]["commons"];
    let greet = async |client: &str| {
        let mut mcp = Command::new(server["command"].as_str().unwrap());
        mcp.args(server["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()));
        mcp.env_clear().env("XDG_CONFIG_HOME", server["env"]["XDG_CONFIG_HOME"].as_str().unwrap());
        let mut mcp = mcp.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": { "name": client, "version": "1" },
        }});
        let mut input = mcp.stdin.take().unwrap();
        input.write_all(format!("{request}\n").as_bytes()).await.unwrap();
        let mut output = tokio::io::BufReader::new(mcp.stdout.take().unwrap());
        let mut line = String::new();
        tokio::io::AsyncBufReadExt::read_line(&mut output, &mut line).await.unwrap();
        parse(&line)
    };
    assert!(greet("claude-code").await["result"].is_object());
    assert!(greet("Visual Studio Code").await["error"].to_string().contains("connect vscode"));
}
