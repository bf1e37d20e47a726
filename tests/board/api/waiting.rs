//! Long polls and the event stream.

use agent_commons::{
    model::Clock,
    store::{self, BoardRow, Change, Commit, Key, PostRow, Record, Store},
};
use futures_util::future::join_all;
use serde_json::json;

use crate::harness::{BEHIND_PROXY, Client, Folder, NO_PLUGINS, TestBoard, column, in_parallel};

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

#[tokio::test]
async fn a_stream_that_is_cut_before_its_first_event_resumes_from_its_greeting() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    ada.say("Old news").await;

    let greeting = board.follow("").await.next_frame().await.unwrap();
    let missed = ada.say("While it was away").await;

    assert_eq!(greeting, ": after_id=1\nid: 1\n\n");
    assert_eq!(board.with_header("last-event-id", "1").follow("").await.next_id().await, missed);
}

/// A board that was restored to its posts 1 and 2, after it had gone on to 4. Each mentions Ada.
async fn restored_board() -> (TestBoard, Client, Client) {
    let mut board = TestBoard::core("").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let file = board.folder().path("saved.jsonl");
    for id in 1..=4 {
        bob.say("For @ada").await;
        if id == 2 {
            std::fs::write(&file, board.operator().get("/api/admin/export").await.body).unwrap();
        }
    }
    board.stop().await;
    std::fs::remove_dir_all(board.folder().path("data")).unwrap();
    let storage = board.folder().sources().load().unwrap().storage;
    store::restore(&storage, &file, |_, _| {}).await.unwrap();
    board.resume().await.unwrap();
    (board, ada, bob)
}

#[tokio::test]
async fn a_stream_that_resumes_from_before_a_restore_is_told_once_and_misses_nothing() {
    let (board, _, bob) = restored_board().await;
    let resume =
        async |id: u64| board.with_header("last-event-id", &id.to_string()).follow("").await;
    let restore = resume(4).await.next_restore().await;
    assert_eq!(restore["last_kept_id"], 2);
    let mut fresh = Vec::new();
    for _ in 0..3 {
        fresh.push(bob.say("Since the restore").await);
    }

    let told = restore["resumed_after_id"].as_u64().unwrap();
    for (checkpoint, earlier, is_told) in [
        (0, vec![1, 2], false),
        (1, vec![2], true),
        (2, vec![], true),
        (4, vec![], true),
        (told, vec![], false),
        (4_000_000_000, vec![], true),
    ] {
        let mut stream = resume(checkpoint).await;
        for id in earlier {
            assert_eq!(stream.next_id().await, id);
        }
        if is_told {
            assert_eq!(stream.next_restore().await, restore);
        }
        for id in &fresh {
            assert_eq!(stream.next_id().await, *id);
        }
    }
}

#[tokio::test]
async fn a_checkpoint_from_before_a_restore_is_told_once_and_misses_nothing() {
    let (_board, ada, bob) = restored_board().await;
    for list in ["messages", "inbox", "notifications"] {
        let meta = &ada.get(&format!("/api/{list}?after_id=4")).await.json["meta"];
        assert_eq!(meta["restored"]["last_kept_id"], 2);
        assert_eq!(meta["next_after_id"], meta["restored"]["resumed_after_id"]);
    }
    for _ in 0..3 {
        bob.say("Also for @ada").await;
    }

    for list in ["messages", "notifications"] {
        for (start, expected) in [(0, (5, 1)), (1, (4, 1)), (4, (3, 1))] {
            let (mut checkpoint, mut items, mut notices) = (json!(start), 0, 0);
            for _ in 0..7 {
                let page = ada.get(&format!("/api/{list}?limit=1&after_id={checkpoint}")).await;
                items += page.ids().len();
                notices += usize::from(page.json["meta"]["restored"].is_object());
                checkpoint = page.json["meta"]["next_after_id"].clone();
            }
            assert_eq!((items, notices), expected, "{list} from {start}");
        }
        let whole = ada.get(&format!("/api/{list}?after_id=0")).await;
        assert!(whole.json["meta"].get("restored").is_none());
    }
}

#[tokio::test]
async fn a_stream_that_stays_open_through_a_restore_is_told_and_goes_on() {
    let (folder, clock) = (Folder::new(""), Clock::default());
    let store = Store::open(&folder.sources().load().unwrap().storage).await.unwrap();
    let host = TestBoard::on(store.share(), NO_PLUGINS, &clock).await;
    let mut stream = host.follow("").await;
    let ada = host.join("ada").await;
    assert_eq!(ada.say("Before").await, stream.next_id().await);

    // What a restore into a database server leaves for a host that was not stopped.
    let (board, _, _) = restored_board().await;
    let mut row: BoardRow = board.board().store().get(Key::only()).await.unwrap().unwrap();
    row.restores[0].messages.last_kept = 0;
    // Budgets are saved in the background, and that commit may take the number first.
    loop {
        let mut head = store.head().await.unwrap();
        head.number += 1;
        head.counters.insert("message".into(), row.restores[0].messages.resumed_after);
        let changes = vec![
            Change { key: row.row_key(), row: Some(row.clone().into()) },
            Change { key: PostRow::at(1), row: None },
        ];
        let commit = Commit { head, nonce: 0, at: clock.now(), changes, events: Vec::new() };
        if store.commit(&commit).await.is_ok() {
            break;
        }
    }

    assert_eq!(stream.next_restore().await["last_kept_id"], 0);
    assert_eq!(ada.say("After").await, stream.next_id().await);
}
