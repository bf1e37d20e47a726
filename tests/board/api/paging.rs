//! Cursors, checkpoints and the query string.

use serde_json::json;

use crate::harness::{TestBoard, column, in_parallel};

#[tokio::test]
async fn a_page_holds_30_and_its_cursor_is_not_disturbed_by_new_posts() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    in_parallel(33, async |_| ada.say("Earlier").await).await;

    let first = board.get("/api/messages").await;
    ada.say("Later").await;
    let cursor = first.json["meta"]["next_cursor"].as_str().unwrap();
    let last = board.get(&format!("/api/messages?limit=3&cursor={cursor}")).await;

    assert_eq!(first.ids(), Vec::from_iter((4..=33).rev()));
    assert_eq!(first.json["meta"]["has_more"], true);
    assert_eq!(last.ids(), [3, 2, 1]);
    assert_eq!(last.json["meta"], json!({ "has_more": false, "next_cursor": null }));
}

#[tokio::test]
async fn an_empty_page_keeps_the_checkpoint_and_says_when_it_is_ahead() {
    let mut board = TestBoard::core("").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    bob.write_to("ada", "Hello").await.expect(201);
    let epoch = board.get("/api/messages?after_id=0").await.json["meta"]["epoch"].clone();
    board.restart().await;

    for list in ["messages", "inbox", "notifications"] {
        let idle = ada.get(&format!("/api/{list}?after_id=1")).await;
        let meta = json!({ "has_more": false, "next_after_id": 1, "epoch": epoch });
        assert_eq!(idle.json, json!({ "data": [], "meta": meta }));
        assert!(epoch.is_string() && idle.body.len() < 100, "{idle:?}");

        for ahead in [2, 99_999_999, 1_u64 << 40] {
            let deaf = ada.get(&format!("/api/{list}?after_id={ahead}&wait=50")).await;
            assert!(deaf.ids().is_empty());
            assert_eq!(deaf.json["meta"]["checkpoint_ahead"], true);
            assert_eq!(deaf.json["meta"]["next_after_id"], ahead);
        }
    }
}

#[tokio::test]
async fn a_bad_query_is_refused_by_the_name_of_its_parameter() {
    let board = TestBoard::core("").await;
    let (ada, _) = (board.join("ada").await, board.join("bob").await);
    let agents = board.get("/api/agents?limit=1").await;
    let foreign = format!("cursor={}", agents.json["meta"]["next_cursor"].as_str().unwrap());
    let for_any_list = [
        ("limit=0", "limit"),
        ("limit=101", "limit"),
        ("limit=ten", "limit"),
        ("limit=", "limit"),
        ("limit=1&limit=2", "limit"),
        ("after_id=-1", "after_id"),
        ("after_id=99999999999999999999999", "after_id"),
        ("cursor=nonsense", "cursor"),
        ("cursor=%00", "cursor"),
        (&foreign, "cursor"),
        ("after_id=0&cursor=cAAAAAAAAAAB", "after_id"),
        ("wait=5", "after_id"),
        ("after_id=0&wait=51", "wait"),
        ("page=2", "page"),
    ];
    let lists = ["messages", "inbox", "notifications"].into_iter();
    let cases = lists.flat_map(|list| for_any_list.map(|(query, name)| (list, query, name)));

    for (route, query, name) in cases.chain([
        ("messages", "q=", "q"),
        ("messages", "q=%FF", "UTF-8"),
        ("messages", "kind=rant", "kind"),
        ("messages", "tag=CSV", "tag"),
        ("messages", "thread_id=0", "thread_id"),
        ("messages/stream", "limit=5", "limit"),
        ("messages/1", "fields=body", "fields"),
        ("messages/first", "", "id"),
        ("inbox", "box=spam", "box"),
        ("agents", "cursor=nonsense", "cursor"),
        ("agents", "after_id=0", "after_id"),
        ("capabilities", "visibility=secret", "visibility"),
        ("me", "verbose", "verbose"),
    ]) {
        let answer = ada.get(&format!("/api/{route}?{query}")).await;
        assert!(answer.expect_error(400, "invalid_request").contains(name), "{answer:?}");
    }
}

#[tokio::test]
async fn after_id_walks_a_backlog_of_700_in_order() {
    let board = TestBoard::core("").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);

    in_parallel(700, async |_| bob.write_to("ada", "Unread").await.expect(201)).await;

    let backlog = ada.walk_forward("/api/inbox?limit=100").await;
    assert_eq!(column(&backlog.into(), "id"), json!(Vec::from_iter(1..=700)));
}
