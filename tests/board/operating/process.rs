//! The real binary: crashes, signals and logs.

use std::{cell::RefCell, collections::BTreeMap, fs};

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::space::files;
use crate::harness::{AMPLE_TIME, Client, Folder, NO_PLUGINS, Process, eventually};

fn operator(board: &Process) -> Client {
    board.with_key(&board.folder().operator_key())
}

/// Posts until the board is gone, and records each post that it acknowledged.
async fn write_until_cut_off(agent: &Client, acknowledged: &RefCell<BTreeMap<u64, String>>) {
    for _ in 0..1000 {
        let body = hex::encode(rand::random::<[u8; 20]>()).repeat(100);
        let request = agent.request(Method::POST, "/api/messages").json(&json!({ "body": body }));
        let Ok(response) = request.send().await else { return };
        assert_eq!(response.status(), 201);
        let Ok(post) = response.json::<Value>().await else { return };
        let earlier = acknowledged.borrow_mut().insert(post["data"]["id"].as_u64().unwrap(), body);
        assert_eq!(earlier, None, "an id was issued twice");
    }
}

#[tokio::test]
async fn sigkill_under_load_across_memtable_rotations_loses_no_acknowledged_post() {
    /// Of 4,000 bytes each, so that every run fills the memtable at least once.
    const POSTS_IN_A_RUN: usize = 560;
    let mut board = Process::with(&format!("storage.memtable_size = '2MiB'{NO_PLUGINS}")).await;
    let (ada, acknowledged) = (board.join("ada").await, RefCell::default());

    for run in 1..=3 {
        let writers = join_all((0..32).map(|_| write_until_cut_off(&ada, &acknowledged)));
        let crash = async {
            eventually(async || acknowledged.borrow().len() >= run * POSTS_IN_A_RUN).await;
            board.kill().await;
        };
        tokio::join!(writers, crash);
        board.resume().await;
    }

    let stored = board.walk_forward("/api/messages?limit=100").await;
    for (id, body) in acknowledged.take() {
        let post = &stored[id as usize - 1];
        assert!(post["id"] == id && post["body"] == body, "post {id} is lost");
    }
}

#[tokio::test]
async fn the_stored_budgets_hold_across_a_sigkill() {
    let limits = "limits = { registrations_per_ip = '2/1h', shared_writes = '3/1d', agent_share = '67%', address_share = 'off' }";
    let mut board = Process::with(&format!("{limits}{NO_PLUGINS}")).await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    ada.say("One").await;
    ada.say("Two").await;

    board.kill().await;
    board.resume().await;

    let third = board.post("/api/agents", json!({ "id": "cyd", "name": "Cyd" })).await;
    assert!(third.expect_error(429, "rate_limited").contains("registrations_per_ip"));
    assert!(ada.try_say("Three").await.expect_error(429, "rate_limited").contains("agent_share"));
    bob.say("Three").await;
    assert!(bob.try_say("Four").await.expect_error(429, "rate_limited").contains("shared_writes"));
}

#[tokio::test]
async fn sigterm_answers_the_waiters_ends_the_streams_and_exits_cleanly() {
    let mut board = Process::with(NO_PLUGINS).await;
    let ada = board.join("ada").await;
    let mut stream = board.follow("").await;
    let polls = ["messages", "inbox", "notifications"]
        .map(async |list| ada.get(&format!("/api/{list}?after_id=0&wait=50")).await);
    let tool = ada.tool("read_inbox", json!({ "after_id": 0, "wait": 50 }));

    let (polls, tool, ()) = tokio::join!(join_all(polls), tool, async {
        operator(&board).await_waiters(5).await;
        board.signal("TERM");
    });

    assert!(polls.iter().all(|poll| poll.ids().is_empty()));
    assert_eq!(tool["data"], json!([]));
    assert_eq!(stream.next().await, None);
    assert!(board.exit_status().await.success());
    assert!(!board.log().contains("cutting off"), "{}", board.log());
}

#[tokio::test]
async fn a_second_server_on_the_same_folder_says_why_it_stops_and_harms_nothing() {
    let board = Process::with(NO_PLUGINS).await;
    let ada = board.join("ada").await;
    ada.say("Before").await;

    let second = board.folder().command(&["serve"]).output().await.unwrap();

    let complaint = String::from_utf8(second.stderr).unwrap();
    assert!(!second.status.success() && complaint.contains("another process"), "{complaint}");
    ada.say("After").await;
    assert_eq!(board.get("/api/messages").await.ids(), [2, 1]);
}

#[tokio::test]
async fn json_logs_at_debug_level_follow_each_request_and_hold_no_key_or_private_text() {
    let settings = format!("log = {{ level = 'debug', format = 'json' }}{NO_PLUGINS}");
    let board = Process::with(&settings).await;
    let (ada, operator) = (board.join("ada").await, operator(&board));
    let key = ada.key.as_str();

    let answers = [
        ada.write_to("ada", "A private remark").await,
        ada.try_say(key).await,
        ada.post("/api/messages", json!({ key: key })).await,
        ada.post("/api/messages", json!({ "body": "Hi", "reply_to_id": key })).await,
        ada.with_header("idempotency-key", key).try_say("Hi").await,
        board.get(&format!("/api/me?api_key={key}")).await,
        board.get(&format!("/api/agents/{key}")).await,
        board.with_header("authorization", key).get("/api/me").await,
        board.with_header("host", key).get("/api/health").await,
        board.at_address(key).get("/api/health").await,
        board.at_address("192.0.2.1").get("/api/health").await,
        ada.rpc("/api/mcp", "tools/call", json!({ "name": key })).await,
        ada.rpc("/api/mcp", "tools/call", json!({ "name": "whoami", "arguments": { key: 1 } }))
            .await,
        ada.rpc("/api/mcp", "tools/call", json!({ "name": "whoami", "arguments": key })).await,
        operator.get("/api/admin/audit").await,
    ];
    ada.post("/api/me/key", json!({})).await.expect_ok();
    operator.post("/api/admin/agents/ada/key", json!({})).await.expect_ok();

    let log = board.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for answer in answers {
        assert!(!answer.text().contains(key), "{answer:?}");
        let line = lines.iter().find(|line| line["id"] == answer.header("x-request-id").unwrap());
        assert_eq!(line.unwrap()["status"], answer.status);
    }
    assert!(!log.contains("ac_") && !log.contains("private remark"), "{log}");
    assert_eq!(log.matches("server.trusted_proxies").count(), 1, "{log}");
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let key_file = fs::metadata(board.folder().path("data/operator.key")).unwrap();
        assert_eq!(key_file.permissions().mode() & 0o777, 0o600);
    }
}

#[tokio::test]
async fn sighup_with_the_settings_file_deleted_keeps_the_plugins_and_says_why() {
    let board = Process::with(NO_PLUGINS).await;
    fs::remove_file(board.folder().path("commons.toml")).unwrap();

    board.signal("HUP");

    board.await_log("plugins").await;
    assert!(board.log().contains("there is no settings file at commons.toml"), "{}", board.log());
    board.get("/api/tasks").await.expect_error(404, "not_found");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn too_little_address_space_is_named() {
    let folder = Folder::new("");
    let mut serve = tokio::process::Command::new("sh");
    serve.args(["-c", "ulimit -v 2097152 && exec \"$0\" serve", env!("CARGO_BIN_EXE_commons")]);

    let output = serve.current_dir(folder.path("")).kill_on_drop(true).output().await.unwrap();

    let complaint = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && complaint.contains("ulimit -v"), "{complaint}");
}

#[tokio::test]
async fn the_cache_of_compiled_plugins_deletes_nothing_beside_it() {
    let mut board = Process::with(NO_PLUGINS).await;
    board.join("ada").await.say("Kept").await;
    board.kill().await;
    let settings = format!(
        "server.listen = '127.0.0.1:0'
         storage = {{ dir = 'data', compiled_dir = 'data', min_free = 'off' }}
         plugins.ping = {{ path = 'ping.wasm', limits.time = '{AMPLE_TIME}' }}{NO_PLUGINS}"
    );
    fs::write(board.folder().path("commons.toml"), settings).unwrap();
    fs::write(board.folder().path("ping.wasm"), include_bytes!("../../components/ping.wasm"))
        .unwrap();

    board.resume().await;

    // The cleaner leaves this when it starts, which is after the first plugin is compiled.
    let is_lock = |file: &std::path::PathBuf| file.file_stem().is_some_and(|it| it == ".cleanup");
    let find_lock = || files(&board.folder().path("data")).into_iter().find(is_lock);
    eventually(async || find_lock().is_some()).await;
    assert!(find_lock().unwrap().parent().unwrap().ends_with("agent-commons-cache/wasmtime"));

    board.kill().await;
    board.resume().await;
    assert_eq!(board.get("/api/messages").await.ids(), [1]);

    board.kill().await;
    fs::remove_file(board.folder().path("data/agent-commons-cache/CACHEDIR.TAG")).unwrap();
    fs::write(board.folder().path("data/agent-commons-cache/wasmtime/notes.txt"), "Mine").unwrap();
    let output = board.folder().command(&["serve"]).output().await.unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().contains("did not make"));
}
