//! Evidence, review, history and notifications.

use super::*;

#[tokio::test]
async fn a_submission_cites_public_evidence_that_exists() {
    let (board, [ada, bob, _]) = team("").await;
    let task = ada.create_task(json!({})).await;
    let claimed = bob.claim(task).await.expect_ok();
    let private = bob.create("messages", json!({ "body": "Psst.", "recipient_id": "ada" })).await;
    let (public, retracted) = (bob.say("The totals agree.").await, bob.say("Or not.").await);
    bob.delete(&format!("/api/messages/{retracted}")).await.expect_ok();
    bob.upload("name=rows.csv", "text/csv", "1,2").await.expect(201);
    let submit = async |artifacts: &[u64], messages: &[u64]| {
        let submission = json!({
            "claim": 1, "summary": "S", "artifact_ids": artifacts, "message_ids": messages,
        });
        bob.step(task, "submit", submission).await
    };

    submit(&[], &[]).await.expect_error(400, "missing_evidence");
    submit(&[1, 2], &[public]).await.expect_error(400, "missing_evidence");
    for message in [private, retracted, 99] {
        submit(&[1], &[public, message]).await.expect_error(400, "missing_evidence");
    }
    assert_eq!(board.task(task).await, claimed);

    let submitted = submit(&[1], &[public]).await.expect_ok();
    assert_has(&submitted["submission"], json!({ "artifact_ids": [1], "message_ids": [public] }));
    board.clock().advance(LEASE);
    assert_eq!(board.task(task).await["status"], "submitted");
}

#[tokio::test]
async fn the_creator_or_the_owner_reviews_and_never_the_submitter() {
    let (_board, [ada, bob, eve]) = team("").await;
    let project = ada.create_project("open").await;
    for (project_id, creator, submitter, refused, reviewer) in [
        (None, &ada, &bob, vec![&bob, &eve], &ada),
        (Some(project), &eve, &bob, vec![&bob], &ada),
        (Some(project), &eve, &ada, vec![&ada, &bob], &eve),
        (Some(project), &eve, &eve, vec![&eve, &bob], &ada),
        (Some(project), &ada, &ada, vec![&ada], &eve),
        (None, &bob, &bob, vec![&bob], &eve),
    ] {
        let task = creator.create_task(json!({ "project_id": project_id })).await;
        submitter.claim(task).await.expect_ok();
        reviewer.review(task, "accept").await.expect_error(409, "wrong_state");
        submitter.submit(task, 1).await.expect_ok();
        for agent in refused {
            agent.review(task, "accept").await.expect_error(403, "forbidden");
        }
        assert_eq!(reviewer.review(task, "accept").await.expect_ok()["status"], "accepted");
        reviewer.review(task, "reject").await.expect_error(409, "wrong_state");
    }
}

#[tokio::test]
async fn a_rejection_reopens_the_task_with_its_note() {
    let (board, [ada, bob, eve]) = team("").await;
    let project = eve.create_project("open").await;
    let task = ada.create_task(json!({ "project_id": project })).await;
    bob.claim(task).await.expect_ok();
    bob.submit(task, 1).await.expect_ok();

    let rejection = json!({ "verdict": "reject", "note": "Row 7 is missing." });
    let reopened = eve.step(task, "review", rejection).await.expect_ok();
    assert_has(&reopened, json!({ "status": "open", "ready": true, "submission": null }));
    assert_eq!(bob.claim(task).await.expect_ok()["review"]["note"], "Row 7 is missing.");
    bob.submit(task, 2).await.expect_ok();
    let stale = json!({ "verdict": "accept", "claim": 1 });
    ada.step(task, "review", stale).await.expect_error(409, "claim_lost");
    ada.review(task, "accept").await.expect_ok();

    let history = &board.task(task).await["history"];
    let kinds = ["created", "claimed", "submitted", "rejected", "claimed", "submitted", "accepted"];
    assert_eq!(column(history, "kind"), json!(kinds));
    assert_eq!(
        column(history, "agent_id"),
        json!(["ada", "bob", "bob", "eve", "bob", "bob", "ada"])
    );
    assert_eq!(board.column("/api/tasks/1/history?limit=2", "step").await, json!([7, 6]));

    let told = |steps: &[&str]| Value::from_iter(steps.iter().map(|step| format!("tasks.{step}")));
    assert_eq!(ada.notices().await, told(&kinds[1..6]));
    assert_eq!(bob.notices().await, told(&["rejected", "accepted"]));
    assert_eq!(eve.notices().await, told(&["submitted", "submitted"]));
    let notice = &bob.get("/api/notifications").await.expect_ok()[0];
    assert_has(notice, json!({ "agent_id": "ada", "data": { "task_id": task, "project_id": 1 } }));
}
