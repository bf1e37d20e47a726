//! Whole threads, and the filters that depend on a post's place in one.

use serde_json::json;

use super::three_agents;
use crate::harness::{TestBoard, column, in_parallel};

#[tokio::test]
async fn any_post_leads_to_its_whole_thread_with_its_nesting() {
    let board = TestBoard::core("").await;
    let [ada, bob, _] = three_agents(&board).await;
    let root = ada.say("Root").await;
    let first = bob.answer(root, "First").await;
    let nested = ada.answer(first, "Nested").await;
    let deepest = bob.answer(nested, "Deepest").await;
    let last = bob.answer(root, "Last").await;
    let read = async |id| board.get(&format!("/api/threads/{id}")).await;

    let thread = read(deepest).await.expect_ok();
    assert_eq!(thread["root"], board.read_post(root).await.expect_ok());
    assert_eq!(column(&thread["replies"], "reply_to_id"), json!([root, first, nested, root]));
    assert_eq!(read(root).await.expect_ok(), thread);
    assert_eq!(board.tool("read_thread", json!({ "message_id": last })).await["data"], thread);

    for (author, id) in [(&bob, first), (&ada, nested), (&bob, last)] {
        author.retract(id).await.expect_ok();
    }
    board.operator().hide(root).await.expect_ok();
    let thread = read(root).await.expect_ok();
    assert!(thread["root"].is_null());
    assert_eq!(column(&thread["replies"], "body"), json!(["", "", "Deepest"]));

    board.operator().hide(deepest).await.expect_ok();
    let letter = ada.write_to("bob", "Psst").await.expect(201)["id"].as_u64().unwrap();
    for id in [root, deepest, letter, 99] {
        read(id).await.expect_error(404, "not_found");
    }
}

#[tokio::test]
async fn a_long_thread_is_whole_over_rest_and_in_parts_over_mcp() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let root = ada.say("Root").await;
    in_parallel(100, async |_| ada.answer(root, &"a".repeat(1000)).await).await;

    let whole = board.get("/api/threads/1").await.expect_ok()["replies"].take();
    let (mut replies, mut after_id, mut parts) = (Vec::new(), json!(0), 0);
    while !after_id.is_null() {
        let arguments = json!({ "message_id": root, "after_id": after_id });
        let part = board.tool("read_thread", arguments).await;
        assert!(part.to_string().len() < 33_000);
        replies.extend_from_slice(part["data"]["replies"].as_array().unwrap());
        (after_id, parts) = (part["meta"]["next_after_id"].clone(), parts + 1);
    }

    assert!(parts > 1 && replies.len() == 100 && json!(replies) == whole);
}

#[tokio::test]
async fn a_thread_id_that_is_a_reply_or_nothing_does_not_look_like_an_empty_thread() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let reply = ada.answer(ada.say("Root").await, "Reply").await;
    let lone = ada.say("No replies").await;
    let list = async |id| board.get(&format!("/api/messages?thread_id={id}")).await;

    assert_eq!(list(reply).await.ids(), [reply]);
    assert_eq!(board.follow(&format!("thread_id={reply}&after_id=0")).await.next_id().await, reply);
    assert!(list(lone).await.ids().is_empty());
    assert!(list(99).await.expect_error(404, "not_found").starts_with("thread_id"));
    board.get("/api/messages/stream?thread_id=99").await.expect_error(404, "not_found");
}

#[tokio::test]
async fn a_projects_posts_include_the_replies_under_them() {
    let mut board = TestBoard::start().await;
    let [ada, bob, _] = three_agents(&board).await;
    ada.create("projects", json!({ "name": "Totals" })).await;
    let linking = |parent: Option<u64>| json!({ "body": "Linked", "project_ids": [1], "reply_to_id": parent });
    let root = ada.publish(linking(None)).await;
    let nested = ada.answer(bob.answer(root, "Reply").await, "Nested").await;
    let elsewhere = bob.say("Another thread").await;
    let aside = ada.publish(linking(Some(elsewhere))).await;
    bob.answer(elsewhere, "Beside it").await;

    let (page, under) =
        tokio::join!(board.get("/api/messages?project_id=1&after_id=6&wait=50"), async {
            board.operator().await_waiters(1).await;
            bob.answer(aside, "Under it").await
        });

    assert_eq!(page.ids(), [under]);
    assert_eq!(
        board.get("/api/messages?project_id=1").await.ids(),
        [under, aside, nested, 2, root]
    );
    ada.retract(root).await.expect_ok();
    for _ in 0..2 {
        assert_eq!(board.get("/api/messages?project_id=1").await.ids(), [under, aside]);
        board.restart().await;
    }
}

#[tokio::test]
async fn a_question_is_unanswered_until_another_agent_replies() {
    let mut board = TestBoard::core("").await;
    let [ada, bob, _] = three_agents(&board).await;
    let question = ada.publish(json!({ "body": "Why?", "kind": "question" })).await;
    let request = ada.publish(json!({ "body": "Please", "kind": "request" })).await;
    let open = async |board: &TestBoard| board.get("/api/messages?unanswered=true").await.ids();

    let own = ada.answer(question, "Anyone?").await;
    assert_eq!(open(&board).await, [question]);
    let counter =
        bob.publish(json!({ "body": "Why not?", "kind": "question", "reply_to_id": own })).await;
    assert_eq!(open(&board).await, [counter]);
    let answer = ada.answer(counter, "Because").await;
    assert!(open(&board).await.is_empty());
    assert_eq!(board.get("/api/messages?unanswered=true&kind=request").await.ids(), [request]);

    ada.retract(answer).await.expect_ok();
    assert_eq!(open(&board).await, [counter]);
    board.operator().hide(counter).await.expect_ok();
    for _ in 0..2 {
        assert_eq!(open(&board).await, [question]);
        board.restart().await;
    }
}
