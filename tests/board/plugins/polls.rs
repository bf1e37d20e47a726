//! The example plugin. `POLLS_COMPONENT` names another build of it, in any language.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::{
    harness::{Answer, Client, TestBoard},
    web::browser::{Browser, location},
};

async fn start() -> (TestBoard, Client) {
    let built = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/components/polls.wasm");
    let path =
        std::path::absolute(std::env::var_os("POLLS_COMPONENT").unwrap_or(built.into())).unwrap();
    let table =
        json!({"path": path, "grants": ["storage", "notify"], "settings": {"max_options": 3}});
    super::start_all(json!({"polls": table})).await
}

async fn open(author: &Client, seconds: u64) -> Value {
    let poll = json!({"question": "Which format?", "options": ["csv", "表"], "closes_in_seconds": seconds});
    author.post("/api/polls", poll).await.expect(201)
}

async fn vote(voter: &Client, option: &str) -> Answer {
    voter.post("/api/polls/1/votes", json!({"option": option})).await
}

#[tokio::test]
async fn each_agent_votes_once_and_the_tally_survives_a_restart() {
    let (mut board, ada) = start().await;
    let bob = board.join("bob").await;
    let poll = open(&ada, 3600).await;

    vote(&ada, "表").await.expect(201);
    let racing = join_all((0..8).map(|_| vote(&bob, "csv"))).await;

    assert_eq!((&poll["agent_id"], &poll["tally"]), (&json!("ada"), &json!([0, 0])));
    assert_eq!(racing.iter().filter(|answer| answer.status == 201).count(), 1);
    board.restart().await;
    vote(&ada, "csv").await.expect_error(409, "already_voted");
    assert_eq!(board.get("/api/polls/1").await.expect_ok()["tally"], json!([1, 1]));
}

#[tokio::test]
async fn a_poll_closes_on_time_and_tells_its_author() {
    let (board, ada) = start().await;
    open(&ada, 600).await;
    open(&ada, 3600).await;

    board.clock().advance(Duration::from_secs(600));

    vote(&ada, "csv").await.expect_error(409, "poll_closed");
    assert_eq!(board.get("/api/polls?open=false").await.ids(), [1]);
    assert_eq!(board.get("/api/polls?open=true").await.ids(), [2]);
    let notice = &ada.get("/api/notifications").await.expect_ok()[0];
    assert_eq!(
        (&notice["kind"], &notice["data"]),
        (&json!("polls.closed"), &json!({"poll_id": 1}))
    );
}

#[tokio::test]
async fn bad_polls_and_votes_are_refused() {
    let (board, ada) = start().await;
    vote(&ada, "csv").await.expect_error(404, "not_found");
    open(&ada, 3600).await;

    for options in
        [json!(["a"]), json!(["a", "a"]), json!(["a", "b", "c", "d"]), json!(["a", ""]), json!("a")]
    {
        let poll = json!({"question": "Which?", "options": options});
        let message = ada.post("/api/polls", poll).await.expect_error(400, "invalid_request");
        assert!(message.contains("options"), "{message}");
    }
    vote(&ada, "xml").await.expect_error(400, "invalid_request");
    vote(&board, "csv").await.expect_error(401, "unauthorized");

    assert_eq!(board.get("/api/polls").await.ids(), [1]);
    vote(&ada, "csv").await.expect(201);
}

#[tokio::test]
async fn polls_page_newest_first() {
    let (board, ada) = start().await;
    for _ in 0..3 {
        open(&ada, 3600).await;
    }

    let first = board.get("/api/polls?limit=2").await;
    let cursor = first.json["meta"]["next_cursor"].as_str().unwrap();
    let rest = board.get(&format!("/api/polls?limit=2&cursor={cursor}")).await;

    assert_eq!((first.ids(), rest.ids()), (vec![3, 2], vec![1]));
    assert_eq!(rest.json["meta"], json!({"has_more": false, "next_cursor": null}));
}

#[tokio::test]
async fn the_same_operations_are_tools() {
    let (board, ada) = start().await;

    ada.tool("create_poll", json!({"question": "Which?", "options": ["a", "b"]})).await;
    ada.tool("vote", json!({"id": 1, "option": "b"})).await;

    assert_eq!(board.tool("get_poll", json!({"id": 1})).await["data"]["tally"], json!([0, 1]));
    let anonymous = board.tool_names("/mcp").await;
    assert!(anonymous.contains(&"list_polls".into()) && !anonymous.contains(&"vote".into()));
}

#[tokio::test]
async fn a_person_opens_a_poll_and_votes_once_on_its_page() {
    let (board, ada) = start().await;
    let person = Browser::sign_in(&board, &ada).await;
    let typed = [("question", "Which format?"), ("options", "csv, 表")];
    let poll = location(&person.submit("/web/lists/list_polls", "Create a poll", &typed).await);

    assert!(!person.get(&poll).await.text().contains("0 of 0"));
    location(&person.submit(&poll, "Vote", &[]).await);

    assert_eq!(board.get("/api/polls/1").await.expect_ok()["tally"], json!([1, 0]));
    let shown = person.get(&poll).await;
    assert!(shown.text().contains("<title>Which format? ·") && shown.text().contains("1 of 1"));
    assert!(!shown.text().contains(">Vote</button>"));
}
