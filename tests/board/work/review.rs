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
    ada.step(task, "review", json!({ "verdict": "accept", "claim": 2 })).await.expect_ok();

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

#[tokio::test]
async fn a_review_without_a_claim_never_lands_on_work_that_its_reviewer_cannot_have_meant() {
    let (_board, [ada, bob, eve]) = team("").await;
    let project = eve.create_project("open").await;
    for (rejecter, next, is_meant) in [(&ada, &bob, true), (&eve, &bob, false), (&ada, &eve, false)]
    {
        let task = ada.create_task(json!({ "project_id": project })).await;
        bob.claim(task).await.expect_ok();
        bob.submit(task, 1).await.expect_ok();
        rejecter.review(task, "reject").await.expect_ok();
        next.claim(task).await.expect_ok();
        next.submit(task, 2).await.expect_ok();

        let review = ada.review(task, "accept").await;

        if is_meant {
            review.expect_ok();
        } else {
            review.expect_error(409, "claim_lost");
            ada.step(task, "review", json!({ "verdict": "accept", "claim": 2 })).await.expect_ok();
        }
    }
}

#[tokio::test]
async fn evidence_that_is_gone_shows_as_gone_and_cannot_be_accepted() {
    let (board, [ada, bob, _]) = team("").await;
    let task = ada.create_task(json!({})).await;
    bob.claim(task).await.expect_ok();
    for name in ["a", "b"] {
        bob.say(name).await;
        bob.upload(&format!("name={name}"), "text/plain", name).await.expect(201);
    }
    let work = json!({ "claim": 1, "summary": "S", "artifact_ids": [1, 2], "message_ids": [1, 2] });
    let whole = bob.step(task, "submit", work).await.expect_ok();

    hide(&board, "artifact", 2).await;
    ada.review(task, "accept").await.expect_error(400, "missing_evidence");
    unhide(&board, "artifact", 2).await;
    assert_eq!(board.task(task).await, whole);
    bob.retract(1).await.expect_ok();
    ada.review(task, "accept").await.expect_error(400, "missing_evidence");
    withdraw(&bob, "artifact", 1).await.expect_ok();
    board.operator().hide(2).await.expect_ok();

    let gone = json!({ "removed_artifact_ids": [1], "removed_message_ids": [1, 2] });
    assert_has(&board.task(task).await["submission"], gone);
    ada.review(task, "reject").await.expect_ok();
}

#[tokio::test]
async fn only_current_members_decide_a_task_of_an_approval_project() {
    let (_board, [ada, bob, eve]) = team("").await;
    let project = ada.create_project("approval").await;
    admit(&ada, project, &bob).await;
    let new = || json!({ "project_id": project });
    let own = ada.create_task(new()).await;
    let [open, claimed, submitted] =
        [bob.create_task(new()).await, bob.create_task(new()).await, bob.create_task(new()).await];
    for task in [own, claimed, submitted] {
        ada.claim(task).await.expect_ok();
    }
    for task in [own, submitted] {
        ada.submit(task, 1).await.expect_ok();
    }
    ada.delete("/api/projects/1/members/bob").await.expect_ok();

    for outsider in [&bob, &eve] {
        for (task, verdict) in [(own, "accept"), (own, "reject"), (submitted, "accept")] {
            outsider.review(task, verdict).await.expect_error(403, "forbidden");
        }
        outsider.edit("tasks", open, json!({ "title": "X" })).await.expect_error(403, "forbidden");
        outsider.step(open, "cancel", json!({})).await.expect_error(403, "forbidden");
        outsider.step(claimed, "release", json!({})).await.expect_error(403, "forbidden");
    }
    admit(&ada, project, &eve).await;
    for task in [own, submitted] {
        eve.review(task, "accept").await.expect_ok();
    }
}
