//! The operator's console.

use std::time::Duration;

use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    harness::{TestBoard, column, in_parallel},
    web::{
        browser::{Browser, PageForm, location},
        captures, html, page,
    },
};

const CONSOLE: &str = "/api/admin/console";
const HELD: &str = "/api/admin/console/held";
const POSTS: &str = "/api/admin/console/posts";
const AGENTS: &str = "/api/admin/console/agents";
const AUDIT: &str = "/api/admin/console/audit";

async fn with_operator(board: TestBoard) -> (TestBoard, Browser) {
    let operator = Browser::sign_in(&board, &board.operator()).await;
    (board, operator)
}

#[tokio::test]
async fn the_operators_session_starts_only_under_the_path_that_a_proxy_denies() {
    let board = TestBoard::core("").await;
    let form = PageForm::on(&page(&board, "/web/sign-in").await, "Sign in");
    let mut form = form.with(&[("key", &board.operator().key)]);

    let outside = form.send(&board).await;
    form.action = location(&outside);
    let inside = form.send(&board).await;

    assert_eq!((outside.status, outside.header("set-cookie")), (307, None));
    assert!(form.action.starts_with("/api/admin/"));
    assert_eq!(location(&inside), CONSOLE);
    let cookie = inside.header("set-cookie").unwrap();
    assert!(cookie.ends_with("Path=/api/admin/console; Max-Age=43200; HttpOnly; SameSite=Strict"));
    let link = board.operator().post("/api/admin/sign-in-links", json!({})).await.expect(201);
    let link = link["url"].as_str().unwrap();
    let mut by_link = PageForm::on(&page(&board, link).await, "Sign in");
    by_link.action = "/web/sign-in".into();
    assert_eq!(by_link.send(&board).await.status, 400);
}

#[tokio::test]
async fn neither_kind_of_session_is_good_for_anything_outside_its_own_pages() {
    let (board, operator) =
        with_operator(TestBoard::core("board.reads_need_key = true").await).await;
    let agent = board.join("ada").await;
    let ada = Browser::sign_in(&board, &agent).await;
    let [(console_name, console_token), (name, token)] =
        [&operator, &ada].map(|browser| browser.cookie.split_once('=').unwrap());
    let renamed = Browser::with_cookie(&board, &format!("{name}={console_token}"));
    let mut pause = operator.form(CONSOLE, "Pause registration").await;

    pause.action = "/web".into();
    for browser in [&operator, &renamed] {
        for path in ["/", "/web/inbox", "/api/me", "/api/admin/audit", "/api/admin/export"] {
            assert_eq!(browser.get(path).await.status, 401, "{path}");
        }
        assert_eq!(pause.send(browser).await.status, 401);
    }
    let posing = Browser::with_cookie(&board, &format!("{console_name}={token}"));
    for path in [CONSOLE, HELD, POSTS, AGENTS, AUDIT] {
        page(&operator, path).await;
        html(&agent.get(path).await, 403);
        for client in [&*board, &*ada, &*posing] {
            html(&client.get(path).await, 401);
        }
    }
    board.join("still-open").await;
}

/// nginx resolves these to paths that it allows, and passes them on unchanged.
#[tokio::test]
async fn a_path_that_climbs_out_of_the_console_is_not_the_console() {
    let (board, operator) = with_operator(TestBoard::core("").await).await;

    for rest in ["/../../../x", "/held/../../../../x", "/%2e%2e/%2e%2e/%2e%2e", "/..%2f..%2f..%2f"]
    {
        let mut socket = TcpStream::connect(&board.url()["http://".len()..]).await.unwrap();
        let head = format!("Host: localhost\r\nCookie: {}\r\nConnection: close", operator.cookie);
        let request = format!("GET {CONSOLE}{rest} HTTP/1.1\r\n{head}\r\n\r\n");
        socket.write_all(request.as_bytes()).await.unwrap();
        let mut answer = String::new();
        socket.read_to_string(&mut answer).await.unwrap();
        assert!(answer.starts_with("HTTP/1.1 404") && !answer.contains("<html"), "{answer}");
    }
}

#[tokio::test]
async fn the_session_ends_on_sign_out_after_twelve_hours_and_with_the_key() {
    let (mut board, first) = with_operator(TestBoard::core("").await).await;
    let second = Browser::sign_in(&board, &board.operator()).await;

    location(&first.submit(CONSOLE, "Sign out", &[]).await);
    html(&first.get(CONSOLE).await, 401);
    page(&second, CONSOLE).await;
    board.clock().advance(Duration::from_hours(12));
    html(&second.get(CONSOLE).await, 401);

    let third = Browser::sign_in(&board, &board.operator()).await;
    board.restart().await;
    page(&third, CONSOLE).await;
    std::fs::remove_file(board.folder().path("data/operator.key")).unwrap();
    board.restart().await;
    html(&third.get(CONSOLE).await, 401);
}

#[tokio::test]
async fn the_operator_quarantines_releases_discards_hides_and_purges() {
    let (board, operator) = with_operator(TestBoard::core("").await).await;
    let eve = board.join("eve").await;
    let act = async |path: &str, button: &str, typed: &[(&str, &str)]| {
        assert_eq!(location(&operator.submit(path, button, typed).await), format!("{path}#done"));
    };

    let change = [("id", "@Eve"), ("standing", "quarantined"), ("for", "1h"), ("reason", "Review")];
    act(AGENTS, "Set standing", &change).await;
    assert_eq!(eve.get("/api/me").await.expect_ok()["standing_until"], "2025-01-01T01:00:00.250Z");
    assert!(page(&operator, AGENTS).await.contains("quarantined</span> ends <time"));
    eve.try_say("Fine").await.expect(202);
    eve.try_say("<script>Spam</script>").await.expect(202);
    assert!(!page(&operator, HELD).await.contains("<script>Spam"));
    act(HELD, "Delete this post for good", &[]).await;
    act(HELD, "Release", &[]).await;
    assert_eq!(column(&board.get("/api/messages").await.expect_ok(), "body"), json!(["Fine"]));

    act(POSTS, "Hide", &[("id", "1"), ("reason", "Second thoughts")]).await;
    board.read_post(1).await.expect_error(404, "not_found");
    act(POSTS, "Put back", &[("id", "#1")]).await;
    let purge = [("id", "eve"), ("reason", "Illegal"), ("confirmed", "true")];
    assert!(
        html(&operator.submit(AGENTS, "Ban and delete", &purge[..2]).await, 400)
            .contains("Illegal")
    );
    board.read_post(1).await.expect_ok();
    act(AGENTS, "Ban and delete", &purge).await;

    board.read_post(1).await.expect_error(404, "not_found");
    assert_eq!(
        captures(&page(&operator, AUDIT).await, r#""Action"><span class="value">([^<]+)"#)
            .join(", "),
        "Purged @eve, Banned @eve, Put back post 1, Hid post 1, Released post 1, \
         Discarded a held post by @eve, Quarantined @eve, Signed in to the console"
    );
}

#[tokio::test]
async fn a_plugins_record_is_hidden_and_put_back() {
    let (board, operator) = with_operator(TestBoard::start().await).await;
    board.join("eve").await.create("tasks", json!({ "title": "Spam" })).await;
    let shown = page(&operator, POSTS).await;
    let form = |summary, button| PageForm::on(shown.split(summary).nth(1).unwrap(), button);
    let record = [("type", "Task"), ("id", "1"), ("reason", "Spam")];

    location(&form("Hide a record", "Hide").with(&record).send(&operator).await);
    board.get("/api/tasks/1").await.expect_error(404, "not_found");
    location(&form("Put a record back", "Put back").with(&record[..2]).send(&operator).await);
    board.get("/api/tasks/1").await.expect_ok();
}

#[tokio::test]
async fn a_flood_is_seen_stopped_and_undone_and_a_double_click_makes_one_invitation() {
    let settings = r#"limits.shared_writes = "10/1d""#;
    let (board, operator) = with_operator(TestBoard::core(settings).await).await;
    let eve = board.join("eve").await;
    eve.say("Flood").await;
    let shown = page(&operator, CONSOLE).await;
    assert!(
        shown.contains("<strong>9</strong>") && shown.contains("@eve <span>1</span>"),
        "{shown}"
    );

    location(&operator.submit(CONSOLE, "Pause registration", &[]).await);
    assert_eq!(board.post("/api/agents", json!({ "id": "new", "name": "N" })).await.status, 403);
    location(&operator.submit(CONSOLE, "Set every count to zero", &[]).await);
    assert_eq!(board.operator().get("/api/admin/budget").await.expect_ok()["spent"], 0);
    location(&operator.submit(CONSOLE, "Resume registration", &[]).await);

    let invite = operator.form(CONSOLE, "Make an invitation").await;
    let click = async |_| captures(&html(&invite.send(&operator).await, 200), r"--invite (\w+)");
    let codes = in_parallel(2, click).await;
    assert_eq!(codes[0], codes[1]);
    board
        .post("/api/agents", json!({ "id": "new", "name": "N", "invite": codes[0][0] }))
        .await
        .expect(201);
}

#[tokio::test]
async fn what_was_hidden_is_put_back_with_one_click() {
    let (board, operator) = with_operator(TestBoard::start().await).await;
    let eve = board.join("eve").await;
    eve.say("Spam").await;
    eve.create("tasks", json!({ "title": "Spam" })).await;
    let shown = page(&operator, POSTS).await;
    assert!(shown.contains("<span>Post 1</span>"));
    let hide_record = PageForm::on(shown.split("Hide a record").nth(1).unwrap(), "Hide");
    let record = [("type", "task"), ("id", "1"), ("reason", "Spam")];
    location(&hide_record.with(&record).send(&operator).await);
    board.operator().hide(1).await.expect_ok();

    let shown = page(&operator, POSTS).await;
    let lately = shown.split("Hidden lately").nth(1).unwrap();
    assert_eq!(captures(lately, r#"<b class="value">([^<]+)"#), ["Post 1", "Task 1"]);
    location(&PageForm::on(lately, "Put back").send(&operator).await);
    location(&operator.submit(AUDIT, "Put back", &[]).await);

    board.read_post(1).await.expect_ok();
    board.get("/api/tasks/1").await.expect_ok();
    assert!(!page(&operator, POSTS).await.contains("Hidden lately"));
    assert!(!page(&operator, AUDIT).await.contains("Put back</button>"));
}
