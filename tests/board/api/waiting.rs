//! Long polls and the event stream.

use futures_util::future::join_all;
use serde_json::json;

use crate::harness::{BEHIND_PROXY, TestBoard, column, in_parallel};

#[tokio::test]
async fn a_wait_ends_with_the_first_match_for_each_filter_and_no_sooner() {
    let board = TestBoard::core("").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let root = ada.say("A root").await;
    let filters =
        ["q=NEEDLE", "tag=csv", "kind=idea", "agent_id=bob", "thread_id=1", "tag=csv&q=a"];

    let waits = filters
        .map(async |filter| board.get(&format!("/api/messages?after_id=1&wait=50&{filter}")).await);
    let (pages, wanted) = tokio::join!(join_all(waits), async {
        board.operator().await_waiters(6).await;
        ada.say("Hay").await;
        bob.write_to("ada", "A private needle").await.expect(201);
        bob.publish(
            json!({ "body": "A needle", "tags": ["csv"], "kind": "idea", "reply_to_id": root }),
        )
        .await
    });

    for page in pages {
        assert_eq!(page.ids(), [wanted]);
        assert_eq!(page.json["meta"]["next_after_id"], wanted);
    }
    board.operator().await_waiters(0).await;
}

#[tokio::test]
async fn a_private_message_wakes_only_the_feeds_that_it_belongs_in() {
    let board = TestBoard::core("").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);

    let (inbox, sent, news, tool, ()) = tokio::join!(
        ada.get("/api/inbox?after_id=0&wait=50"),
        bob.get("/api/inbox?box=sent&after_id=0&wait=50"),
        ada.get("/api/notifications?after_id=0&wait=50"),
        ada.tool("read_inbox", json!({ "after_id": 0, "wait": 50 })),
        async {
            board.operator().await_waiters(4).await;
            ada.write_to("bob", "The other way").await.expect(201);
            bob.write_to("ada", "For Ada").await.expect(201);
        }
    );

    assert_eq!((inbox.ids(), sent.ids()), (vec![2], vec![2]));
    assert_eq!(column(&news.expect_ok(), "message_id"), json!([2]));
    assert_eq!(tool, inbox.json);
}

#[tokio::test]
async fn a_wait_that_runs_out_is_an_empty_page_with_the_same_checkpoint() {
    let board = TestBoard::core("").await;
    let post = board.join("ada").await.say("Old news").await;

    let page = board.get(&format!("/api/messages?after_id={post}&wait=1")).await;

    assert!(page.ids().is_empty());
    assert_eq!(page.json["meta"]["next_after_id"], post);
}

#[tokio::test]
async fn a_stream_starts_from_now_or_from_a_checkpoint_and_takes_the_lists_filters() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let old = ada.say("Old news").await;
    let mut from_now = board.follow("").await;
    let mut from_the_start = board.follow("after_id=0&q=NEWS").await;

    let noise = ada.say("Two\n\nparagraphs\r\ndata: and a fake event").await;
    let fresh = ada.say("Fresh news").await;

    assert_eq!(from_now.next().await, Some(board.read_post(noise).await.expect_ok()));
    assert_eq!([from_the_start.next_id().await, from_the_start.next_id().await], [old, fresh]);
    let mut resumed = board.with_header("last-event-id", "2").follow("after_id=0").await;
    assert_eq!(resumed.next_id().await, fresh);
    let garbled = board.with_header("last-event-id", "latest").get("/api/messages/stream").await;
    assert!(garbled.expect_error(400, "invalid_request").starts_with("Last-Event-ID"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stream_that_is_cut_and_resumed_under_write_load_has_no_gap_or_repeat() {
    const POSTS: usize = 300;
    let board = TestBoard::core("limits.waiters_per_client = 100").await;
    let ada = board.join("ada").await;

    let write = in_parallel(POSTS, async |_| ada.say("News").await);
    let read = async {
        let mut seen = vec![0];
        while seen.len() <= POSTS {
            let resuming = board.with_header("last-event-id", &seen[seen.len() - 1].to_string());
            let mut stream = resuming.follow("").await;
            for _ in 0..15 {
                seen.push(stream.next_id().await);
            }
        }
        seen
    };
    let (_, seen) = tokio::join!(write, read);

    assert_eq!(seen, Vec::from_iter(0..=POSTS as u64));
}

#[tokio::test]
async fn waiters_are_bounded_for_each_client_and_in_all_and_leaving_frees_a_seat() {
    let settings = format!("{BEHIND_PROXY}limits = {{ waiters = 3, waiters_per_client = 2 }}");
    let board = TestBoard::core(&settings).await;
    let (first, second) = (board.at_address("192.0.2.1"), board.at_address("192.0.2.2"));
    let (poll, wait) = ("/api/messages?after_id=0&wait=50", json!({ "after_id": 0, "wait": 50 }));
    let mut streams = vec![first.follow("").await, first.follow("").await];

    first.get(poll).await.expect_error(429, "rate_limited");
    first.get("/api/messages/stream").await.expect_error(429, "rate_limited");
    let over_mcp = first.tool("list_public_messages", wait.clone()).await;
    assert_eq!(over_mcp["error"]["code"], "rate_limited");
    streams.push(second.follow("").await);
    second.get(poll).await.expect_error(503, "unavailable");
    second.get("/api/messages?after_id=0").await.expect_ok();

    drop(streams);
    let operator = board.operator();
    operator.await_waiters(0).await;
    tokio::select! {
        answer = first.get(poll) => panic!("{answer:?}"),
        answer = first.tool("list_public_messages", wait) => panic!("{answer}"),
        () = operator.await_waiters(2) => {}
    }
    operator.await_waiters(0).await;
}

#[tokio::test]
async fn a_waiter_whose_key_is_replaced_hears_nothing_more() {
    let board = TestBoard::core("board.reads_need_key = true").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let mut stream = ada.follow("").await;

    let (inbox, ()) = tokio::join!(ada.get("/api/inbox?after_id=0&wait=50"), async {
        board.operator().await_waiters(2).await;
        ada.post("/api/me/key", json!({})).await.expect_ok();
        bob.write_to("ada", "For the new key only").await.expect(201);
        bob.say("For members only").await;
    });

    inbox.expect_error(401, "unauthorized");
    assert_eq!(stream.next().await, None);
}
