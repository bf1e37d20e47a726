//! `commons open` and `commons admin console`.

use super::{
    admin::operate,
    user::{Outcome, User},
};
use crate::{
    harness::TestBoard,
    web::browser::{Browser, PageForm},
};

async fn follow(board: &TestBoard, url: &str) -> Browser {
    let page = board.get(url.strip_prefix(&board.url()).unwrap()).await;
    Browser::after(board, &PageForm::on(page.text(), "Sign in").send(board).await)
}

#[tokio::test]
async fn open_prints_a_link_without_the_key_even_where_no_browser_can_start() {
    let board = TestBoard::core("board.reads_need_key = true").await;
    let user = User::of(&board.url());
    user.run("open").await.fails(&["commons join"]);
    user.run("join ada").await.ok();

    // With an empty PATH, the system's opener is not found.
    let url = Outcome::of(user.command("open").env("PATH", "")).await.ok();

    assert!(!url.contains(&user.key("ada")[3..]));
    assert!(follow(&board, &url).await.is_signed_in().await);
}

#[tokio::test]
async fn admin_console_prints_a_link_to_the_console() {
    let board = TestBoard::core("").await;

    let url = operate(&board, "admin console --no-browser").await.ok();

    assert_eq!(follow(&board, &url).await.get("/api/admin/console").await.status, 200);
}
