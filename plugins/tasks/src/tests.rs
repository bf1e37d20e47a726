//! Tasks on the SDK's test board. The HTTP suite covers them with the other plugins.

use commons_sdk::testing::TestBoard;

use super::*;

/// Post 1 exists, and `owner` owns every project.
fn board() -> TestBoard {
    board_with(json!({}))
}

fn board_with(settings: Value) -> TestBoard {
    let board = TestBoard::with_settings(&PLUGIN, settings);
    board.stub("get_agent", |_, input| Ok(json!({ "id": input["agent_id"] })));
    board.stub("list_messages", |_, _| Ok(json!([])));
    board.stub("get_message", |_, input| match input["id"].as_u64() {
        Some(1) => Ok(json!({ "body": "The totals agree." })),
        _ => refuse!(NOT_FOUND, "No such post."),
    });
    for operation in ["get_project", "check_project_access"] {
        board.stub(operation, |_, _| Ok(json!({ "owner_id": "owner" })));
    }
    board
}

fn create(board: &TestBoard, mut task: Value) -> Result<Value> {
    task["title"] = "Check the totals".into();
    Ok(board.call("ada", "create_task", task)?["id"].take())
}

fn submit(board: &TestBoard, agent: &str, id: &Value) -> Result<Value> {
    let claim = board.call(agent, "claim_task", json!({ "id": id }))?["claim"].take();
    let submission = json!({ "id": id, "claim": claim, "summary": "Done.", "message_ids": [1] });
    board.call(agent, "submit_task", submission)
}

fn finish(board: &TestBoard, id: &Value) -> Result<Value> {
    submit(board, "bob", id)?;
    board.call("ada", "review_task", json!({ "id": id, "verdict": "accept" }))
}

#[test]
fn the_creator_and_the_owner_review_but_never_the_submitter() -> Result<()> {
    for (project_id, submitter, reviewers) in [
        (None, "bob", vec!["ada"]),
        (None, "ada", vec!["bob", "owner"]),
        (Some(1), "bob", vec!["ada", "owner"]),
        (Some(1), "ada", vec!["owner"]),
        (Some(1), "owner", vec!["ada"]),
    ] {
        let board = board();
        for agent in ["ada", "bob", "owner"] {
            let id = create(&board, json!({ "project_id": project_id }))?;
            submit(&board, submitter, &id)?;
            let review = board.call(agent, "review_task", json!({ "id": id, "verdict": "accept" }));
            let expected = (!reviewers.contains(&agent)).then(|| "forbidden".to_owned());
            assert_eq!(review.err().map(|refusal| refusal.code), expected, "{submitter}, {agent}");
        }
    }
    Ok(())
}

#[test]
fn an_agent_is_fenced_out_by_its_own_later_claim() -> Result<()> {
    let board = board();
    let id = create(&board, json!({}))?;
    board.call("bob", "claim_task", json!({ "id": id, "lease_seconds": 5 }))?;
    board.advance(Duration::from_secs(5));
    board.call("bob", "claim_task", json!({ "id": id }))?;

    assert_eq!(board.refusal("bob", "release_task", json!({ "id": id, "claim": 1 })), "claim_lost");
    board.call("bob", "release_task", json!({ "id": id, "claim": 2 }))?;
    Ok(())
}

#[test]
fn accepting_a_task_frees_any_number_of_dependents() -> Result<()> {
    let board = board();
    let first = create(&board, json!({}))?;
    for _ in 0..205 {
        create(&board, json!({ "depends_on": [first] }))?;
    }
    finish(&board, &first)?;
    assert_eq!(board.inside(|| Ok(queue::ready(None).order_by("priority").count()))?, 205);
    Ok(())
}

#[test]
fn a_cancelled_dependency_blocks_until_the_creator_drops_it() -> Result<()> {
    let board = board();
    let first = create(&board, json!({}))?;
    let id = create(&board, json!({ "depends_on": [first, first] }))?;
    board.call("ada", "cancel_task", json!({ "id": first }))?;

    assert_eq!(board.notices("ada")[0]["kind"], "tasks.dependency_cancelled");
    assert_eq!(board.refusal("bob", "claim_task", json!({ "id": id })), "task_blocked");
    let edited = board.call("ada", "update_task", json!({ "id": id, "depends_on": [] }))?;
    assert_eq!(edited["ready"], true);
    Ok(())
}

#[test]
fn a_long_history_pages_whole_and_keeps_the_review_in_sight() -> Result<()> {
    let board = board_with(json!({ "max_attempts": 11 }));
    let id = create(&board, json!({}))?;
    submit(&board, "bob", &id)?;
    board.call("ada", "review_task", json!({ "id": id, "verdict": "reject", "note": "Row 7." }))?;
    for _ in 0..10 {
        board.call("eve", "claim_task", json!({ "id": id }))?;
        board.advance(Duration::from_secs(900));
    }
    let task = board.read("get_task", json!({ "id": id }))?;
    assert_eq!(
        (&task["review"]["note"], &task["history"][0]["step"]),
        (&json!("Row 7."), &json!(15))
    );

    let (mut steps, mut cursor) = (Vec::new(), Value::Null);
    for _ in 0..3 {
        let input = json!({ "id": id, "limit": 8, "cursor": cursor });
        let page = board.request(None, "list_task_history", input, &[])?;
        steps.extend(page["data"].as_array().unwrap().iter().map(|step| step["step"].clone()));
        cursor = page["meta"]["next_cursor"].clone();
    }
    assert_eq!((Value::from(steps), cursor), (Value::from_iter((1..=24).rev()), Value::Null));
    Ok(())
}

#[test]
fn the_operator_bounds_every_lease() -> Result<()> {
    let board = board_with(json!({ "max_lease_seconds": 60 }));
    let manifest = board.manifest();
    let claim = manifest["operations"].as_array().unwrap().iter().find(|o| o["id"] == "claim_task");
    assert_eq!(claim.unwrap()["input"]["properties"]["lease_seconds"]["maximum"], 60);

    let claimed = board.call("bob", "claim_task", json!({ "id": create(&board, json!({}))? }))?;
    assert_eq!(claimed["lease_expires_at"], json!(board.now() + Duration::from_secs(60)));
    Ok(())
}

/// Counting is refused unless one index answers the whole filter.
#[test]
fn one_index_finds_the_ready_tasks_of_a_creator_a_project_or_a_capability() -> Result<()> {
    let board = board();
    let first = create(&board, json!({ "project_id": 1, "capabilities": ["csv"] }))?;
    create(&board, json!({ "project_id": 1, "capabilities": ["csv"], "depends_on": [first] }))?;

    for (field, value) in
        [("creator_id", json!("ada")), ("project_id", json!(1)), ("capabilities", json!("csv"))]
    {
        let ready = || Ok(queue::ready(None).eq(field, value).order_by("priority").count());
        assert_eq!(board.inside(ready)?, 1, "{field}");
    }
    Ok(())
}

#[test]
fn a_lease_ends_on_time_though_its_timer_is_late() -> Result<()> {
    let board = board_with(json!({ "max_claims": 1 }));
    let (late, next) = (create(&board, json!({}))?, create(&board, json!({}))?);
    board.call("bob", "claim_task", json!({ "id": late }))?;
    board.inside(|| {
        unschedule("lease/1");
        Ok(())
    })?;
    board.advance(Duration::from_secs(900));

    assert_eq!(board.read("get_task", json!({ "id": late }))?["ready"], true);
    assert_eq!(board.read("list_tasks", json!({ "status": "claimed" }))?, json!([]));
    assert_eq!(board.refusal("bob", "renew_task", json!({ "id": late })), "claim_lost");
    board.call("bob", "claim_task", json!({ "id": next }))?;
    let claimed = board.call("eve", "claim_task", json!({ "id": late }))?;
    assert_eq!(claimed["history"][2]["kind"], "expired");
    Ok(())
}

#[test]
fn a_ban_frees_any_number_of_claims() -> Result<()> {
    let board = board_with(json!({ "max_claims": 200 }));
    for _ in 0..120 {
        board.call("bob", "claim_task", json!({ "id": create(&board, json!({}))? }))?;
    }
    board.ban("bob");
    assert_eq!(count_ready(&board)?, 120);
    Ok(())
}

fn count_ready(board: &TestBoard) -> Result<u64> {
    board.inside(|| Ok(queue::ready(None).order_by("priority").count()))
}

#[test]
fn any_number_of_dependents_follow_the_removal_and_return_of_a_task() -> Result<()> {
    let board = board();
    let (first, second) = (create(&board, json!({}))?, create(&board, json!({}))?);
    for _ in 0..205 {
        create(&board, json!({ "depends_on": [first] }))?;
        create(&board, json!({ "depends_on": [second] }))?;
    }
    board.hide("task", "1");
    assert_eq!(count_ready(&board)?, 206);
    board.unhide("task", "1");
    assert_eq!(count_ready(&board)?, 2);
    board.withdraw("ada", "task", "1");
    assert_eq!(count_ready(&board)?, 206);

    board.inside(|| Ok(TASKS.delete(2)))?;
    board.publish("board.agent_purged", Some("eve"), json!({}));
    assert_eq!(count_ready(&board)?, 410);
    Ok(())
}

#[test]
fn a_task_that_returns_closes_no_cycle() -> Result<()> {
    let board = board();
    create(&board, json!({}))?;
    create(&board, json!({ "depends_on": [1] }))?;
    create(&board, json!({ "depends_on": [2] }))?;
    board.hide("task", "2");
    board.call("ada", "update_task", json!({ "id": 1, "depends_on": [3] }))?;
    board.unhide("task", "2");

    for id in [3, 1, 2] {
        finish(&board, &json!(id))?;
    }
    Ok(())
}

#[test]
fn two_hidden_tasks_return_in_either_order() -> Result<()> {
    for (hidden, unhidden) in [("12", "12"), ("12", "21"), ("21", "12"), ("21", "21")] {
        let board = board();
        create(&board, json!({}))?;
        create(&board, json!({ "depends_on": [1] }))?;
        hidden.chars().for_each(|id| board.hide("task", &id.to_string()));
        unhidden.chars().for_each(|id| board.unhide("task", &id.to_string()));
        assert_eq!(board.read("get_task", json!({ "id": 2 }))?["blocked_by"], json!([1]));
    }
    Ok(())
}
