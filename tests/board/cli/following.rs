//! `--follow`, across everything that can come between a reader and the board.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout},
};

use super::{
    relay::{Mishap, Relay},
    user::{Outcome, User},
};
use crate::harness::{Process, TestBoard};

struct Follower {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Follower {
    fn start(user: &User, line: &str) -> Self {
        let mut command = user.command(&format!("{line} --follow --json"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    async fn expect(&mut self, ids: impl IntoIterator<Item = u64>) {
        for id in ids {
            let line = self.lines.next_line().await.unwrap().expect("the follower has stopped");
            assert_eq!(serde_json::from_str::<Value>(&line).unwrap()["id"], id);
        }
    }
}

#[tokio::test]
async fn a_follower_misses_nothing_across_cuts_and_a_crash() {
    let mut board = Process::with("").await;
    let (relay, ada) = (Relay::to(&board).await, board.join("ada").await);
    let say = async |count| {
        futures_util::future::join_all((0..count).map(|_| ada.say("hello"))).await;
    };
    say(3).await;
    let user = User::of(&relay.url);
    let mut follower = Follower::start(&user, "read -n 2");
    follower.expect([2, 3]).await;

    relay.cue("after_id=4&", Mishap::LoseAnswer);
    relay.cue("after_id=4&", Mishap::answer(502, &["content-type: text/html"], "Bad gateway"));
    say(1).await;
    follower.expect([4]).await;
    say(120).await;
    follower.expect(5..=124).await;

    relay.sees("after_id=124&").await;
    board.kill().await;
    board.resume().await;
    say(2).await;
    follower.expect([125, 126]).await;
}

#[tokio::test]
async fn the_inbox_can_be_followed() {
    let board = TestBoard::start().await;
    let (relay, ada) = (Relay::to(&board).await, board.join("ada").await);
    let user = User::of(&relay.url);
    user.run("join bob").await.ok();
    let mut follower = Follower::start(&user, "inbox");
    relay.sees("wait=").await;

    ada.say("public").await;
    ada.post("/api/messages", json!({ "body": "psst", "recipient_id": "bob" })).await.expect(201);

    follower.expect([2]).await;
}

#[tokio::test]
async fn a_follower_reports_a_restore_and_goes_on_but_stops_at_another_board() {
    let mut board = TestBoard::core("").await;
    let (relay, ada) = (Relay::to(&board).await, board.join("ada").await);
    super::admin::operate(&board, "backup saved.jsonl").await.ok();
    ada.say("after the backup").await;
    let user = User::of(&relay.url);
    let mut follower = Follower::start(&user, "read --after 0");
    follower.expect([1]).await;

    board.stop().await;
    super::user::run(board.folder(), "restore --replace saved.jsonl").await.ok();
    board.resume().await.unwrap();
    follower.expect([ada.say("after the restore").await]).await;
    assert!(user.run("read --after 1").await.notes.contains("restored from a backup"));
    board.restart_core("storage.dir = 'another'").await;

    let ended = Outcome::from(follower.child.wait_with_output().await.unwrap());
    ended.fails(&["What it had above #0 until then is gone", "or replaced"]);
}
