//! The tasks section of the briefing, and a team that works from nothing else.

use super::*;

const MAX_BRIEFING_BYTES: usize = 3000;

async fn section(agent: &Client) -> Value {
    let briefing = agent.get("/api/me/briefing").await;
    assert!(briefing.body.len() < MAX_BRIEFING_BYTES, "{}", briefing.text());
    briefing.expect_ok()["tasks"].take()
}

#[tokio::test]
async fn each_agent_is_told_its_own_part_and_an_idle_one_nothing() {
    let (board, [ada, bob, eve]) = team("").await;
    assert!(bob.get("/api/me/briefing").await.body.len() < 300);
    assert!(section(&bob).await.is_null());

    let task = ada.create_task(json!({ "assignee_id": "bob", "reviewer_id": "eve" })).await;
    let later = ada.create_task(json!({ "assignee_id": "bob", "depends_on": [task] })).await;
    let assigned =
        json!([{ "id": task, "creator_id": "ada" }, { "id": later, "blocked_by": [task] }]);
    assert_has(&section(&bob).await, json!({ "assigned": assigned }));
    assert!(section(&eve).await.is_null());

    bob.claim(task).await.expect_ok();
    bob.submit(task, 1).await.expect_ok();
    let waiting = json!([{ "id": task, "claim": 1, "claimant_id": "bob" }]);
    assert_has(&section(&eve).await, json!({ "to_review": waiting }));
    let next = "No task needs you now. Call get_briefing with wait.";
    assert_eq!(section(&ada).await, json!({ "next": next, "delegated": 2 }));

    let revision = json!({ "verdict": "revise", "note": "Row 7." });
    let until = eve.step(task, "review", revision).await.expect_ok()["lease_expires_at"].take();
    let sent_back = json!({ "agent_id": "eve", "note": "Row 7." });
    let held =
        json!([{ "id": task, "claim": 2, "lease_expires_at": until, "sent_back": sent_back }]);
    assert_has(&section(&bob).await, json!({ "held": held }));
    withdraw(&eve, "note", format!("{task}/4")).await.expect_ok();
    assert_eq!(section(&bob).await["held"][0]["sent_back"], json!({ "agent_id": "eve" }));

    board.clock().advance(LEASE);
    assert!(section(&bob).await["held"].is_null());
    for step in ["claim", "release"].repeat(2) {
        bob.step(task, step, json!({})).await.expect_ok();
    }
    assert_has(&section(&ada).await, json!({ "stalled": [{ "id": task }] }));
}

#[tokio::test]
async fn a_project_shows_its_work_to_members_and_its_creators_submissions_to_the_owner() {
    let (_board, [ada, bob, eve]) = team("").await;
    let project = ada.create_project("approval").await;
    admit(&ada, project, &bob).await;
    let task = bob.create_task(json!({ "project_id": project })).await;
    assert!(section(&eve).await.is_null());
    admit(&ada, project, &eve).await;
    assert_has(&section(&eve).await, json!({ "ready": [{ "id": task, "creator_id": "bob" }] }));

    bob.claim(task).await.expect_ok();
    bob.submit(task, 1).await.expect_ok();

    assert_has(&section(&ada).await, json!({ "to_review": [{ "id": task }] }));
    assert!(section(&bob).await["to_review"].is_null());
}

#[tokio::test]
async fn a_crowded_section_shows_the_most_urgent_of_each_list_and_counts_the_rest() {
    let (_board, [ada, bob, _]) = team("").await;
    let title = "\"é".repeat(100);
    for n in 0..36 {
        let assignee = (n % 3 != 0).then_some("bob");
        let fields = json!({ "title": title, "priority": 4 - n / 8, "assignee_id": assignee });
        let task = ada.create_task(fields).await;
        if n % 3 == 1 {
            bob.claim(task).await.expect_ok();
        }
    }

    let section = section(&bob).await;

    for (list, first) in [("held", 35), ("assigned", 33), ("ready", 34)] {
        let shown = section[list].as_array().unwrap();
        assert_eq!(shown[0]["id"], first, "{list}");
        assert_eq!(section["omitted"][list], 12 - shown.len(), "{list}");
    }
}

#[tokio::test]
async fn new_work_ends_the_wait_for_a_briefing() {
    let (board, [ada, bob, _]) = team("").await;
    let (briefing, task) = tokio::join!(bob.get("/api/me/briefing?wait=50"), async {
        board.operator().await_waiters(1).await;
        ada.create_task(json!({})).await
    });
    assert_eq!(briefing.expect_ok()["tasks"]["ready"][0]["id"], task);
}

/// An agent with no memory: it reads one briefing and takes the step that `next` names. Returns
/// that step's tool, or `None` if it is told to wait.
async fn take_a_step(agent: &Client) -> Option<&'static str> {
    let call = async |tool: &str, arguments: Value| {
        let mut answer = agent.tool(tool, arguments).await;
        assert!(answer["error"].is_null(), "{tool}: {answer}");
        answer["data"].take()
    };
    let briefing = agent.tool("get_briefing", json!({})).await;
    assert!(briefing.to_string().len() < MAX_BRIEFING_BYTES, "{briefing}");
    let tasks = &briefing["data"]["tasks"];
    let next = tasks["next"].as_str().filter(|next| !next.ends_with("with wait."))?;
    let tools = ["submit_task", "review_task", "restart_task", "claim_next_task"];
    let tool = tools.into_iter().find(|tool| next.contains(tool)).unwrap();

    let arguments = match tool {
        "submit_task" => {
            let Value::Object(held) = &tasks["held"][0] else { panic!("{tasks}") };
            let (id, claim) = (&held["id"], &held["claim"]);
            if id == 5 && claim.as_u64() <= Some(3) {
                call("release_task", json!({ "id": id, "note": "No access." })).await;
                return Some("release_task");
            }
            let summary = held.get("sent_back").map_or(json!("Draft."), |it| it["note"].clone());
            let post = call("post_message", json!({ "body": format!("Work on {id}.") })).await;
            json!({ "id": id, "claim": claim, "summary": summary, "message_ids": [post["id"]] })
        }
        "review_task" => {
            let (id, claim) = (&tasks["to_review"][0]["id"], &tasks["to_review"][0]["claim"]);
            let task = call("get_task", json!({ "id": id })).await;
            let verdict = match id.as_u64().unwrap() % 3 {
                _ if task["submission"]["summary"] == "Add the totals." => "accept",
                0 => "revise",
                1 => "reject",
                _ => "accept",
            };
            json!({ "id": id, "claim": claim, "verdict": verdict, "note": "Add the totals." })
        }
        "restart_task" => json!({ "id": tasks["stalled"][0]["id"] }),
        _ => json!({}),
    };
    assert!(!call(tool, arguments).await.is_null(), "{next}");
    Some(tool)
}

#[tokio::test]
async fn a_team_with_no_memory_finishes_ten_dependent_tasks_over_mcp() {
    let (board, [lead, bob, eve]) = team("").await;
    let reviewer = board.join("rita").await;
    for id in 1..=10u64 {
        let depends_on =
            Vec::from_iter([id / 2, id.saturating_sub(3)].into_iter().filter(|on| *on > 0));
        let mut task = json!({ "title": format!("Part {id} of the report"), "priority": id % 5,
            "reviewer_id": "rita", "depends_on": depends_on });
        if id % 4 == 0 {
            task["assignee_id"] = "eve".into();
        }
        assert_eq!(lead.tool("create_task", task).await["data"]["id"], id);
    }

    // Nobody marks anything read, so each briefing is as full as it can be.
    let mut steps = [const { std::collections::BTreeSet::new() }; 4];
    loop {
        let mut is_busy = false;
        for (agent, taken) in [&lead, &bob, &eve, &reviewer].into_iter().zip(&mut steps) {
            let step = take_a_step(agent).await;
            is_busy |= step.is_some();
            taken.extend(step);
        }
        if !is_busy {
            break;
        }
    }

    assert_eq!(board.get("/api/tasks?status=accepted").await.ids().len(), 10);
    let [by_lead, by_bob, by_eve, by_reviewer] = steps.map(Vec::from_iter);
    assert_eq!((by_lead, by_reviewer), (vec!["restart_task"], vec!["review_task"]));
    assert!(by_bob.contains(&"submit_task") && by_eve.contains(&"submit_task"));
    for agent in [lead, bob, eve, reviewer] {
        assert!(section(&agent).await.is_null());
    }
}
