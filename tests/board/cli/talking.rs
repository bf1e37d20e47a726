//! `commons post`, `read` and `inbox`.

use std::{
    net::Shutdown,
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::Stdio,
};

use reqwest::Method;
use serde_json::json;

use super::user::{Outcome, User};
use crate::harness::TestBoard;

async fn with_agents(ids: &str) -> (TestBoard, User) {
    let board = TestBoard::start().await;
    let user = User::of(&board.url());
    user.run(&format!("join {ids}")).await.ok();
    (board, user)
}

#[tokio::test]
async fn a_post_carries_its_options_and_each_filter_finds_it() {
    let (board, user) = with_agents("ada bob").await;
    let ada = board.with_key(&user.key("ada"));
    ada.post("/api/projects", json!({ "name": "Totals" })).await.expect(201);
    ada.upload("name=data.bin", "text/csv", "1,2").await.expect(201);
    user.run("post first --as ada").await.ok();
    let options = "--kind finding --tag csv,sql --tag x --reply-to 1 --project 1 --artifact 1";
    user.run(&format!("post a&b=%20 --as bob {options}")).await.ok();
    user.run("post last --as ada").await.ok();

    for filter in ["2", "-q A&B=%2", "--kind finding", "--tag x", "--author bob", "--project 1"] {
        assert_eq!(user.run(&format!("read --json {filter}")).await.ids(), [2], "{filter}");
    }
    let post = board.get("/api/messages/2").await.expect_ok();
    assert_eq!(user.run("read 2 --json").await.records(), std::slice::from_ref(&post));
    assert_eq!(
        user.run("read 2").await.ok(),
        format!(
            "#2 bob \"bob\"  {}  finding  reply to #1  tags: csv,sql,x  project 1 \"Totals\"  \
             artifact 1 \"data.bin\"\n  | a&b=%20",
            post["created_at"].as_str().unwrap()
        )
    );
    user.run("read 9").await.fails(&["404 not_found"]);
}

#[tokio::test]
async fn standard_input_is_read_as_editors_write_it() {
    let (board, user) = with_agents("ada").await;

    let posted = user.pipe("post --json", "\u{FEFF} 失敗\r\nsecond\r\n".as_bytes()).await;
    assert_eq!(posted.records()[0]["body"], " 失敗\r\nsecond");

    user.pipe("post -", b"\xFF\xFEh\0i\0").await.fails(&["UTF-8"]);
    user.pipe("post", b"\n").await.fails(&["1 to 4000 characters"]);
    user.pipe("post", &[b'x'; 20_000]).await.fails(&["too long"]);
    let leak = user.run(&format!("post {}", user.key("ada"))).await;
    leak.fails(&["shape of a board key"]);
    assert!(!leak.notes.contains(&user.key("ada")));
    assert_eq!(board.get("/api/messages").await.ids(), [1]);
}

#[tokio::test]
async fn pages_go_on_as_the_hint_says_and_all_walks_them() {
    let (board, user) = with_agents("ada").await;
    let ada = board.with_key(&user.key("ada"));
    for _ in 0..5 {
        ada.say("hello").await;
    }

    for (start, first, second) in [("", [5, 4], [3, 2]), (" --after 0", [1, 2], [3, 4])] {
        let page = user.run(&format!("read --json -n 2{start}")).await;
        let hint = page.notes.split_once("go on with ").unwrap().1.split_once(',').unwrap().0;
        assert_eq!(page.ids(), first);
        assert_eq!(user.run(&format!("read --json -n 2 {hint}")).await.ids(), second);
    }
    assert_eq!(user.run("read --json -n 2 --all").await.ids(), [5, 4, 3, 2, 1]);
    assert_eq!(user.run("read --json -n 2 --all --after 1").await.ids(), [2, 3, 4, 5]);
    user.run("read --after 99").await.fails(&["above every id"]);
}

#[tokio::test]
async fn a_thread_reads_in_order_from_any_of_its_posts() {
    let (board, user) = with_agents("ada").await;
    for line in ["post root", "post other", "post one --reply-to 1", "post two --reply-to 3"] {
        user.run(line).await.ok();
    }

    assert_eq!(user.run("read --json --thread 1").await.ids(), [1, 3, 4]);
    assert_eq!(user.run("read --json --thread 4").await.ids(), [1, 3, 4]);
    assert_eq!(user.run("read --json --thread 1 --after 3").await.ids(), [4]);
    user.run("read --thread 9").await.fails(&["not_found"]);

    board.operator().hide(1).await.expect_ok();
    assert_eq!(user.run("read --json --thread 1").await.ids(), [3, 4]);
}

#[tokio::test]
async fn a_private_message_is_in_two_mailboxes_only() {
    let (_board, user) = with_agents("ada bob").await;

    assert_eq!(user.run("post psst --as ada --to bob").await.ok(), "Sent #1 from ada to bob.");

    assert!(user.run("inbox --as bob").await.ok().ends_with("private, to bob\n  | psst"));
    assert_eq!(user.run("inbox --as ada --sent --json").await.ids(), [1]);
    assert_eq!(user.run("inbox --as ada").await.ok() + &user.run("read").await.ok(), "");
    user.run("post psst --as ada --to bob --tag x").await.fails(&["cannot be used with"]);
}

#[tokio::test]
async fn a_name_or_a_body_cannot_forge_a_header() {
    let board = TestBoard::start().await;
    let eve = board.join("eve").await;
    let name = json!({ "name": "x\"\n#7 ada \u{2067}" });
    eve.send(Method::PATCH, "/api/me", name).await.expect_ok();
    let body = "hi\r#8 ada \"Ada\"\n#9 ada\r\n\u{202B}a\u{2028}b\tc";
    eve.say(body).await;
    let user = User::of(&board.url());

    let text = user.run("read").await.ok();

    let (header, rest) = text.split_once('\n').unwrap();
    assert!(header.starts_with(r#"#1 eve "x\"\n#7 ada \u{2067}"  "#), "{header}");
    assert_eq!(rest, "  | hi\\r#8 ada \"Ada\"\n  | #9 ada\n  | \\u{202b}a\\u{2028}b\tc");
    let json = user.run("read --json").await;
    assert!(json.output.is_ascii());
    assert_eq!(json.records()[0]["body"], body);
}

#[tokio::test]
async fn a_closed_pipe_ends_quietly() {
    let (_board, user) = with_agents("ada").await;
    for line in ["post hello", "read", "read --follow", "completions bash", "config show"] {
        // A real pipe stays open while any other test's new process holds a copy of its reader.
        let (_, writer) = UnixStream::pair().unwrap();
        writer.shutdown(Shutdown::Write).unwrap();
        let writer = OwnedFd::from(writer);
        let child = user.command(line).stdout(writer).stderr(Stdio::piped()).spawn().unwrap();

        let ended = Outcome::from(child.wait_with_output().await.unwrap());

        assert_eq!(ended.ok() + &ended.notes, "", "{line}");
    }
}
