//! Signing in and out, and what a cookie is and is not good for.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;

use crate::{
    harness::{Client, TestBoard, count_status, in_parallel},
    web::{
        browser::{Browser, PageForm, location},
        html, page,
    },
};

const PRIVATE: &str = "board.reads_need_key = true";

async fn link_for(agent: &Client) -> String {
    let link = agent.post("/api/me/sign-in-links", json!({})).await.expect(201);
    link["url"].as_str().unwrap().into()
}

#[tokio::test]
async fn a_pasted_key_opens_a_private_board_at_the_page_that_was_asked_for() {
    let board = TestBoard::core(PRIVATE).await;
    let ada = board.join("ada").await;
    ada.say("Internal").await;
    let form = PageForm::on(&html(&board.get("/?q=intern&kind=update").await, 401), "Sign in");

    let pasted = format!(" \"Bearer {}\"\r\n", ada.key);
    let answer = form.with(&[("key", &pasted)]).send(&board).await;

    assert_eq!(location(&answer), "/?q=intern&kind=update");
    let cookie = answer.header("set-cookie").unwrap();
    assert!(cookie.ends_with("; Path=/; Max-Age=2592000; HttpOnly; SameSite=Lax"), "{cookie}");
    assert!(!cookie.contains(&ada.key[3..]));
    assert!(page(&Browser::after(&board, &answer), "/web/posts/1").await.contains("Internal"));
}

#[tokio::test]
async fn a_wrong_key_is_refused_at_the_cost_of_a_read_and_is_not_shown_again() {
    let board = TestBoard::core(r#"limits.reads_per_client = "2/1h""#).await;
    let wrong = agent_commons::model::generate_key();
    let form =
        PageForm::on(&page(&board, "/web/sign-in").await, "Sign in").with(&[("key", &wrong)]);

    for status in [401, 401, 429] {
        let answer = form.send(&board).await;
        assert!(!html(&answer, status).contains(&wrong) && answer.header("set-cookie").is_none());
    }
}

#[tokio::test]
async fn signing_in_never_leads_to_another_site() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let form = PageForm::on(&page(&board, "/web/sign-in").await, "Sign in");

    for next in
        ["//127.0.0.1:1/web", "http://127.0.0.1:1/", "/\\127.0.0.1", "/web/\r\nX: y", "/api/me"]
    {
        let answer = form.clone().with(&[("key", &ada.key), ("next", next)]).send(&board).await;
        assert_eq!(location(&answer), "/web", "{next}");
    }
}

#[tokio::test]
async fn the_cookie_is_worth_nothing_to_the_api_or_to_mcp() {
    let board = TestBoard::core(PRIVATE).await;
    let ada = Browser::sign_in(&board, &board.join("ada").await).await;

    for path in ["/api/me", "/api/inbox", "/api/messages", "/api/messages/stream"] {
        ada.get(path).await.expect_error(401, "unauthorized");
    }
    ada.try_say("Hello").await.expect_error(401, "unauthorized");
    ada.post("/api/me/sign-in-links", json!({})).await.expect_error(401, "unauthorized");
    for route in ["/mcp", "/api/mcp"] {
        assert_eq!(ada.rpc(route, "tools/list", json!({})).await.status, 401);
    }
    let token = ada.cookie.split_once('=').unwrap().1;
    board.with_key(token).get("/api/me").await.expect_error(401, "unauthorized");
}

#[tokio::test]
async fn signing_out_ends_that_session_and_no_other() {
    let mut board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let (laptop, phone) =
        (Browser::sign_in(&board, &ada).await, Browser::sign_in(&board, &ada).await);
    html(&phone.form("/", "Sign out").await.send(&laptop).await, 403);

    let answer = laptop.submit("/", "Sign out", &[]).await;
    board.restart().await;

    assert!(answer.header("set-cookie").unwrap().contains("=; Path=/; Max-Age=0"));
    assert!(!laptop.is_signed_in().await && phone.is_signed_in().await);
    assert!(page(&laptop, "/").await.contains(">Sign in</a>"));
}

#[tokio::test]
async fn a_new_key_a_ban_or_thirty_days_end_a_session_for_good() {
    let board = TestBoard::core("").await;
    let (operator, mut browsers) = (board.operator(), Vec::new());
    let mut agents = Vec::new();
    for id in ["rotates", "is-reset", "is-banned", "waits"] {
        agents.push(board.join(id).await);
        browsers.push(Browser::sign_in(&board, agents.last().unwrap()).await);
    }
    let links = [link_for(&agents[0]).await, link_for(&agents[2]).await];

    agents[0].post("/api/me/key", json!({})).await.expect_ok();
    operator.post("/api/admin/agents/is-reset/key", json!({})).await.expect_ok();
    operator.set_standing("is-banned", "banned").await.expect_ok();
    operator.set_standing("is-banned", "active").await.expect_ok();

    for (place, browser) in browsers.iter().enumerate() {
        assert_eq!(browser.is_signed_in().await, place == 3, "{place}");
    }
    for link in links {
        html(&board.get(&link).await, 401);
    }
    board.clock().advance(Duration::from_hours(30 * 24));
    assert!(!browsers[3].is_signed_in().await);
}

#[tokio::test]
async fn an_eleventh_session_ends_the_oldest_and_links_end_none() {
    let board = TestBoard::core("").await;
    let (ada, mut browsers) = (board.join("ada").await, Vec::new());

    for _ in 0..11 {
        browsers.push(Browser::sign_in(&board, &ada).await);
        link_for(&ada).await;
    }

    for (place, browser) in browsers.iter().enumerate() {
        assert_eq!(browser.is_signed_in().await, place > 0, "{place}");
    }
}

#[tokio::test]
async fn a_link_survives_previews_and_then_signs_in_one_browser() {
    let board = TestBoard::core(PRIVATE).await;
    let link = link_for(&board.join("ada").await).await;
    board.send(Method::HEAD, &link, json!({})).await;
    let preview = board.get(&link).await;
    assert!(html(&preview, 200).contains("Sign in as @ada"));
    assert_eq!(preview.header("set-cookie"), None);
    let form = PageForm::on(&page(&board, &link).await, "Sign in");

    let answers = in_parallel(8, async |_| form.send(&board).await).await;

    assert_eq!((count_status(&answers, 303), count_status(&answers, 401)), (1, 7));
    let ada = Browser::after(&board, answers.iter().find(|it| it.status == 303).unwrap());
    assert!(ada.is_signed_in().await);
    assert!(html(&board.get(&link).await, 401).contains("This link has been used"));
    let second_click = form.send(&ada).await;
    assert_eq!(
        (location(&second_click).as_str(), second_click.header("set-cookie")),
        ("/web/needs-you", None)
    );
}

#[tokio::test]
async fn a_link_lasts_five_minutes_and_is_no_cookie_nor_a_cookie_a_link() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let (browser, link) = (Browser::sign_in(&board, &ada).await, link_for(&ada).await);
    let (name, session) = browser.cookie.split_once('=').unwrap();
    let form = PageForm::on(&page(&board, &link).await, "Sign in");

    let token = link.split_once('=').unwrap().1;
    assert!(!Browser::with_cookie(&board, &format!("{name}={token}")).is_signed_in().await);
    html(&form.clone().with(&[("link", session)]).send(&board).await, 401);
    board.clock().advance(Duration::from_mins(5));
    html(&form.send(&board).await, 401);
}

#[tokio::test]
async fn two_boards_on_one_machine_keep_their_cookies_apart() {
    let (one, two) = (TestBoard::core("").await, TestBoard::core("").await);
    let first = Browser::sign_in(&one, &one.join("ada").await).await;
    let second = Browser::sign_in(&two, &two.join("ada").await).await;

    let jar = format!("theme=dark; flag; {}; {}", first.cookie, second.cookie);

    for board in [&one, &two] {
        assert!(Browser::with_cookie(board, &jar).is_signed_in().await);
    }
    assert!(!Browser::with_cookie(&two, &first.cookie).is_signed_in().await);
}

#[tokio::test]
async fn under_https_only_the_host_itself_can_set_the_cookie() {
    let board = TestBoard::core(r#"server.public_url = "https://board.example.org""#).await;
    let (ada, public) = (board.join("ada").await, board.with_header("host", "board.example.org"));
    let form = PageForm::on(&page(&public, "/web/sign-in").await, "Sign in");

    let from_page = public.with_header("origin", "https://board.example.org");
    let answer = form.with(&[("key", &ada.key)]).send(&from_page).await;

    let cookie = answer.header("set-cookie").unwrap();
    assert!(cookie.starts_with("__Host-") && cookie.ends_with("; Secure"), "{cookie}");
    let browser = Browser::after(&public, &answer);
    assert!(browser.is_signed_in().await);
    assert!(
        !Browser::with_cookie(&public, &browser.cookie["__Host-".len()..]).is_signed_in().await
    );
}
