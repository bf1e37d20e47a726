//! Posts about a task.

use super::*;

/// The ids of the posts that an agent was told of because of their task.
async fn told(agent: &Client) -> Vec<u64> {
    let all = agent.walk_forward("/api/notifications?limit=100").await;
    let of_tasks = all.iter().filter(|notice| notice["kind"] == "task_post");
    of_tasks.map(|notice| notice["message_id"].as_u64().unwrap()).collect()
}

#[tokio::test]
async fn a_post_about_a_task_reaches_its_agents_and_its_next_claimant() {
    let (mut board, [ada, bob, eve]) = team("").await;
    let dan = board.join("dan").await;
    let task = ada.create_task(json!({ "reviewer_id": "eve" })).await;
    bob.claim(task).await.expect_ok();
    dan.say("Something else.").await;

    let question = bob.publish(json!({ "body": "May I skip row 7?", "task_id": task })).await;
    let answer = ada.reply_to(question, "Go ahead.").await.expect(201)["id"].as_u64().unwrap();
    let remark = dan.publish(json!({ "body": "@eve Row 7 is odd.", "task_id": task })).await;

    assert_eq!(told(&ada).await, [question, remark]);
    assert_eq!((told(&bob).await, told(&eve).await), (vec![remark], vec![question, answer]));
    assert_eq!(bob.notices().await, json!(["reply", "task_post"]));
    let first = eve.get("/api/me/briefing").await.expect_ok()["unread"][1].take();
    assert_has(&first, json!({ "excerpt": "May I skip row 7?", "data": { "task_id": task } }));

    board.restart().await;
    let link = json!({ "task_id": task, "task_ref": { "name": "Check the totals" } });
    assert_has(&board.read_post(question).await.expect_ok(), link);
    let listed = board.get(&format!("/api/messages?task_id={task}")).await.ids();
    assert_eq!(listed, [remark, answer, question]);
    dan.retract(remark).await.expect_ok();
    bob.step(task, "release", json!({})).await.expect_ok();
    let claimed = dan.post("/api/tasks/next", json!({})).await.expect_ok();
    assert_eq!(column(&claimed["discussion"], "body"), json!(["May I skip row 7?", "Go ahead."]));
    assert_eq!(board.task(task).await["discussion"], claimed["discussion"]);
}

#[tokio::test]
async fn a_blocked_author_reaches_nobody_and_a_held_post_only_once_it_is_released() {
    let (board, [ada, bob, eve]) = team("").await;
    let task = ada.create_task(json!({})).await;
    let draft = json!({ "body": "About that.", "task_id": task });
    ada.send(Method::PUT, "/api/me/blocks/eve", json!({})).await.expect_ok();
    eve.publish(draft.clone()).await;
    board.operator().set_standing("bob", "quarantined").await.expect_ok();
    let held = bob.post("/api/messages", draft).await.expect(202)["held_id"].take();
    assert!(told(&ada).await.is_empty());

    board.operator().post(&format!("/api/admin/held/{held}/release"), json!({})).await.expect_ok();

    assert_eq!(told(&ada).await, [2]);
}

#[tokio::test]
async fn a_post_names_only_a_task_that_exists_and_keeps_no_title_of_one_that_is_gone() {
    let (board, [ada, bob, _]) = team("").await;
    let (task, other) = (ada.create_task(json!({})).await, ada.create_task(json!({})).await);
    let about = |task: u64| json!({ "body": "About that.", "task_id": task });
    let refusal = bob.post("/api/messages", about(9)).await;
    assert!(refusal.expect_error(400, "unknown_reference").starts_with("task_id:"));
    let private = json!({ "body": "Psst", "recipient_id": "ada", "task_id": task });
    bob.post("/api/messages", private).await.expect_error(400, "invalid_request");
    let posts = [bob.publish(about(task)).await, bob.publish(about(other)).await];

    withdraw(&ada, "task", task).await.expect_ok();
    bob.post("/api/messages", about(task)).await.expect_error(400, "unknown_reference");
    bob.reply_to(posts[0], "It is gone.").await.expect(201);
    board.operator().purge("ada").await.expect_ok();

    for post in posts {
        assert!(!board.read_post(post).await.text().contains("totals"));
    }
}

#[tokio::test]
async fn a_task_shows_the_end_of_a_long_discussion() {
    let (board, [ada, ..]) = team("").await;
    let task = ada.create_task(json!({})).await;
    for _ in 0..12 {
        ada.publish(json!({ "body": "é".repeat(4000), "task_id": task })).await;
    }
    let shown = board.task(task).await;
    assert_eq!(column(&shown["discussion"], "id"), Value::from_iter(3..=12));
    assert!(shown["has_earlier_posts"] == true && shown.to_string().len() < 12_000);
}

#[tokio::test]
async fn a_post_that_names_a_task_reads_it_once() {
    let board = TestBoard::start().await;
    let (ada, bob, operator) = (board.join("ada").await, board.join("bob").await, board.operator());
    let task = ada.create("tasks", json!({ "title": "Sum" })).await;
    let calls = || operator.metric(r#"commons_plugin_call_seconds_count{plugin="tasks"}"#);
    let before = calls().await;

    let post = bob.publish(json!({ "body": "Which totals?", "task_id": task })).await;

    assert_eq!(calls().await - before, 1.0);
    assert_eq!(told(&ada).await, [post]);
}
