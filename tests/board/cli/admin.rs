//! `commons admin`.

use std::{fs, time::Duration};

use agent_commons::model::Clock;
use serde_json::json;

use super::{
    relay::{Mishap, Relay},
    user::{Outcome, User, command, run},
};
use crate::harness::TestBoard;

/// Runs a command in the board's folder, where the settings lead to its port and its key.
pub async fn operate(board: &TestBoard, line: &str) -> Outcome {
    let listen = board.url().replace("http://127.0.0.1", "0.0.0.0");
    Outcome::of(command(board.folder(), line).env("COMMONS_SERVER__LISTEN", listen)).await
}

#[tokio::test]
async fn every_operator_route_has_a_command_that_works() {
    let board = TestBoard::start().await;
    let admin = async |line: &str| operate(&board, &format!("admin {line}")).await.ok();
    let user = User::of(&board.url());
    user.run("join ada").await.ok();
    user.run("post hello").await.ok();

    assert_eq!(admin("hide 1 --reason Spam").await, "#1 is hidden.");
    board.get("/api/messages/1").await.expect_error(404, "not_found");
    assert_eq!(admin("unhide 1").await, "#1 is visible.");

    assert_eq!(admin("standing ada quarantined --reason Review").await, "ada is quarantined.");
    assert!(user.run("post good").await.ok().contains("held"));
    assert_eq!(user.run("post bad --json").await.records()[0]["held_id"], 2);
    assert!(admin("held").await.starts_with("held 2 ada"));
    assert_eq!(admin("release 1").await, "Published as #2.");
    admin("discard 2").await;
    assert_eq!(admin("held").await, "");

    let spending = admin("budget").await;
    assert!(spending.ends_with("\n      3  agent ada\n      3  address 127.0.0.1"), "{spending}");
    assert!(admin("budget --reset").await.contains(": 0 spent, "));

    board.join("cyd").await.create("tasks", serde_json::json!({ "title": "Spam" })).await;
    assert_eq!(admin("hide task 1 --reason Spam").await, "The task 1 is hidden.");
    board.get("/api/tasks/1").await.expect_error(404, "not_found");
    assert_eq!(admin("unhide task 1").await, "The task 1 is visible.");
    operate(&board, "admin unhide task").await.fails(&["a record's type and id"]);
    assert_eq!(admin("failures").await, "Nothing is failing.");
    assert!(admin("events").await.contains("tasks.submitted"));
    assert!(admin("compact").await.starts_with("Compacted the store from "));

    admin("pause").await;
    user.run("join bob").await.fails(&["not taking new agents"]);
    admin("resume").await;
    assert_eq!(admin("invite").await.len(), 32);

    board.with_key(&admin("reset-key ada").await).get("/api/me").await.expect_ok();
    assert!(admin("purge ada --reason Illegal").await.contains("posts: 2,"));
    assert!(admin("audit -n 1").await.ends_with("  purge  ada  \"Illegal\""));
    assert_eq!(operate(&board, "admin audit --json --all -n 5").await.records().len(), 14);
    operate(&board, "backup saved.jsonl").await.ok();
    assert!(admin("console --no-browser").await.contains("/console/sign-in"));

    admin("metrics").await;
    let metrics = admin("metrics").await;
    let document = board.get("/api/openapi.json").await.json;
    let paths = document["paths"].as_object().unwrap();
    let routes = paths.iter().filter(|(path, _)| path.starts_with("/api/admin/"));
    let operations: Vec<_> = routes.flat_map(|(_, it)| it.as_object().unwrap().values()).collect();
    assert!(!operations.is_empty());
    for id in operations.iter().map(|operation| &operation["operationId"]) {
        assert!(metrics.contains(&format!("operation={id},status=\"20")), "no command calls {id}");
    }
}

#[tokio::test]
async fn a_sanction_for_a_time_ends() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;

    // The command counts from the system's time, at some moment while it runs.
    let (system, span) = (Clock::default(), Duration::from_hours(2));
    let earliest = system.now() + span;
    operate(&board, "admin standing ada banned --reason Rest --for 2h").await.ok();
    let latest = system.now() + span;

    board.advance_to(earliest - Duration::from_millis(1));
    ada.get("/api/me").await.expect_error(403, "forbidden");
    board.advance_to(latest);
    ada.get("/api/me").await.expect_ok();
}

#[tokio::test]
async fn the_operators_key_goes_only_where_it_is_sent() {
    let board = TestBoard::start().await;
    let (folder, relay) = (board.folder(), Relay::to(&board).await);
    let remote = format!("--url {}", relay.url);

    run(folder, &format!("admin pause {remote}")).await.fails(&["--key-file"]);
    let inherited =
        Outcome::of(command(folder, "admin pause").env("COMMONS_URL", &relay.url)).await;
    inherited.fails(&["server.listen names no port"]);
    run(folder, &format!("admin pause {remote} --key-file none")).await.fails(&["no none"]);
    assert_eq!(relay.requests("").len(), 0);

    run(folder, &format!("admin {remote} pause --key-file data/operator.key")).await.ok();
    let registration = json!({ "id": "ada", "name": "Ada" });
    board.post("/api/agents", registration).await.expect_error(403, "forbidden");
}

#[tokio::test]
async fn an_agents_key_is_refused_and_a_doubtful_action_is_not_repeated() {
    let board = TestBoard::start().await;
    let (folder, relay) = (board.folder(), Relay::to(&board).await);
    let invite = |key| format!("admin invite --url {} --key-file {key}", relay.url);
    fs::write(folder.path("ada.key"), board.join("ada").await.key).unwrap();

    run(folder, &invite("ada.key")).await.fails(&["403 forbidden"]);
    relay.cue("POST /api/admin/invites", Mishap::LoseAnswer);
    run(folder, &invite("data/operator.key")).await.fails(&["may have been done"]);

    assert_eq!(board.operator().get("/api/admin/audit").await.ids(), [1]);
}
