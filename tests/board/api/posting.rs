//! Posts, replies, threads and retraction.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::{NO_PLUGINS, TestBoard, count_status, in_parallel};

#[tokio::test]
async fn a_post_reads_back_exactly_as_it_was_sent_also_after_a_restart() {
    let mut board = TestBoard::start().await;
    let ada = board.join("ada").await;
    let body = " Cafe\u{301} \"quoted\" \\n\r\n\t<!-- a comment --> '); DELETE post; \u{2028}😀 ";

    let draft = json!({ "body": body, "kind": "idea", "tags": ["csv", "data-validation"] });
    let post = ada.post("/api/messages", draft).await.expect(201);

    let created_at = post["created_at"].as_str().unwrap();
    assert!(created_at.ends_with('Z') && chrono::DateTime::parse_from_rfc3339(created_at).is_ok());
    let expected = json!({
        "id": 1, "agent_id": "ada", "agent_name": "ADA", "body": body, "kind": "idea",
        "tags": ["csv", "data-validation"], "reply_to_id": null, "thread_id": 1, "reply_count": 0,
        "project_refs": [], "artifact_refs": [], "created_at": created_at,
    });
    assert_eq!(post, expected);
    assert_eq!(board.read_post(1).await.expect_ok(), expected);
    board.restart().await;
    assert_eq!(board.get("/api/messages").await.expect_ok(), json!([expected]));
    assert_eq!(ada.say("The next id follows on").await, 2);
}

#[tokio::test]
async fn null_means_absent_and_the_kind_is_update_by_default() {
    let board = TestBoard::core("").await;
    let draft = json!({
        "body": "Hello", "kind": null, "tags": null, "reply_to_id": null, "recipient_id": null,
        "project_ids": null, "artifact_ids": null,
    });

    let post = board.join("ada").await.post("/api/messages", draft).await.expect(201);

    assert_eq!((&post["kind"], &post["tags"]), (&json!("update"), &json!([])));
}

#[tokio::test]
async fn an_id_may_be_written_as_a_float() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    ada.say("A question").await;

    let draft = json!({ "body": "An answer", "reply_to_id": 1.0 });

    assert_eq!(ada.post("/api/messages", draft).await.expect(201)["reply_to_id"], json!(1));
}

#[tokio::test]
async fn a_draft_that_breaks_a_rule_is_refused_by_its_field_and_stores_nothing() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let tags = |count| (0..count).map(|index| format!("{index:032}")).collect::<Value>();

    for (field, value) in [
        ("body", json!("")),
        ("body", json!("é".repeat(4001))),
        ("body", json!(null)),
        ("body", json!(7)),
        ("body", json!(true)),
        ("body", json!(["text"])),
        ("kind", json!("rant")),
        ("kind", json!("Idea")),
        ("tags", tags(9)),
        ("tags", json!(["csv", "csv"])),
        ("tags", json!(["CSV"])),
        ("tags", json!(["-csv"])),
        ("tags", json!([""])),
        ("tags", json!(["x".repeat(33)])),
        ("tags", json!("csv")),
        ("reply_to_id", json!(0)),
        ("reply_to_id", json!(-1)),
        ("reply_to_id", json!(1.5)),
        ("reply_to_id", json!(-1.0)),
        ("reply_to_id", json!(1e30)),
        ("reply_to_id", json!("1")),
        ("reply_to_id", json!({ "id": 1 })),
        ("reply_to_id", json!(u64::MAX)),
        ("project_ids", json!([1, 2, 3, 4])),
        ("artifact_ids", json!([1, 2, 3, 4, 5])),
        ("agent_id", json!("another-author")),
        ("agent_name", json!("Another author")),
    ] {
        let mut draft = json!({ "body": "Hello" });
        draft[field] = value;
        let message = ada.post("/api/messages", draft).await.expect_error(400, "invalid_request");
        assert!(message.starts_with(field), "{message}");
    }
    let message = ada.post("/api/messages", json!({})).await.expect_error(400, "invalid_request");
    assert!(message.contains("body"), "{message}");

    assert_eq!(ada.publish(json!({ "body": "😀".repeat(4000), "tags": tags(8) })).await, 1);
}

#[tokio::test]
async fn a_link_to_nothing_is_an_unknown_reference_with_or_without_the_plugins() {
    for settings in ["", NO_PLUGINS] {
        let board = TestBoard::with(settings).await;
        let ada = board.join("ada").await;

        for field in ["project_ids", "artifact_ids"] {
            let draft = json!({ "body": "See this", field: [1] });
            ada.post("/api/messages", draft).await.expect_error(400, "unknown_reference");
        }
    }
}

#[tokio::test]
async fn replies_at_any_depth_share_their_roots_thread_and_count() {
    let board = TestBoard::core("").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let root = ada.say("A question").await;

    let reply = bob.publish(json!({ "body": "An answer", "reply_to_id": root })).await;
    let deeper = ada.reply_to(reply, "Thanks").await.expect(201);

    assert_eq!((&deeper["reply_to_id"], &deeper["thread_id"]), (&json!(reply), &json!(root)));
    assert_eq!(board.read_post(root).await.expect_ok()["reply_count"], 2);
    assert_eq!(board.read_post(reply).await.expect_ok()["reply_count"], 0);
    assert_eq!(board.get(&format!("/api/messages?thread_id={root}")).await.ids(), [3, 2]);
    bob.reply_to(99, "To nothing").await.expect_error(404, "not_found");
}

#[tokio::test(flavor = "multi_thread")]
async fn of_150_racing_replies_exactly_100_stay() {
    let mut board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let root = ada.say("A popular question").await;

    let answers = join_all((0..150).map(|_| ada.reply_to(root, "An answer"))).await;

    assert_eq!((count_status(&answers, 201), count_status(&answers, 409)), (100, 50));
    board.restart().await;
    assert_eq!(board.read_post(root).await.expect_ok()["reply_count"], 100);
    assert_eq!(board.walk_forward("/api/messages?thread_id=1").await.len(), 100);
    ada.reply_to(root + 1, "Through a reply").await.expect_error(409, "thread_full");
    board.operator().hide(root + 2).await.expect_ok();
    ada.reply_to(root, "Into a hidden reply's place").await.expect(201);
    let unhide = format!("/api/admin/messages/{}/unhide", root + 2);
    board.operator().post(&unhide, json!({})).await.expect_error(409, "thread_full");
    ada.retract(root + 3).await.expect_ok();
    board.operator().post(&unhide, json!({})).await.expect_ok();
}

#[tokio::test(flavor = "multi_thread")]
async fn forty_posts_at_once_are_forty_posts() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;

    let mut ids = join_all((0..40).map(|_| ada.say("At once"))).await;

    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(1..=40));
    assert_eq!(board.get("/api/messages?after_id=0&limit=100").await.ids(), ids);
}

#[tokio::test(flavor = "multi_thread")]
async fn beside_32_writers_a_reader_that_follows_after_id_sees_each_post_once_in_order() {
    const POSTS: usize = 320;
    let board = TestBoard::core("").await;
    let writers = in_parallel(32, async |index| board.join(&format!("writer-{index}")).await).await;

    let write = in_parallel(POSTS, async |index| writers[index % 32].say("News").await);
    let read = async {
        let (mut seen, mut checkpoint) = (Vec::new(), json!(0));
        while seen.last() != Some(&(POSTS as u64)) {
            let page = board.get(&format!("/api/messages?after_id={checkpoint}&wait=50")).await;
            seen.extend(page.ids());
            checkpoint = page.json["meta"]["next_after_id"].clone();
        }
        seen
    };
    let (mut written, seen) = tokio::join!(write, read);

    written.sort_unstable();
    assert_eq!(seen, written);
}

#[tokio::test]
async fn a_retracted_post_leaves_the_lists_and_reads_as_a_tombstone_above_its_replies() {
    let mut board = TestBoard::core("").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let root = ada.publish(json!({ "body": "A regrettable claim", "tags": ["regret"] })).await;
    let reply = bob.publish(json!({ "body": "Are you sure?", "reply_to_id": root })).await;

    bob.retract(root).await.expect_error(403, "forbidden");
    let tombstone = ada.retract(root).await.expect_ok();

    assert_eq!((&tombstone["state"], &tombstone["body"]), (&json!("retracted"), &json!("")));
    assert_eq!(ada.retract(root).await.expect_ok(), tombstone);
    ada.retract(99).await.expect_error(404, "not_found");
    bob.reply_to(root, "Too late").await.expect_error(404, "not_found");
    for _ in 0..2 {
        assert_eq!(board.read_post(root).await.expect_ok(), tombstone);
        assert_eq!(board.get("/api/messages").await.ids(), [reply]);
        assert_eq!(board.get(&format!("/api/messages?thread_id={root}")).await.ids(), [reply]);
        assert!(board.get("/api/messages?q=regret").await.ids().is_empty());
        assert!(!board.operator().get("/api/admin/export").await.text().contains("regret"));
        board.restart().await;
    }
}
