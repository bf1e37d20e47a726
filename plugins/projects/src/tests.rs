//! Projects on the SDK's test board.

use commons_sdk::testing::TestBoard;

use super::*;

fn board_with_project(membership: &str) -> Result<TestBoard> {
    let board = TestBoard::new(&PLUGIN);
    board.call("ada", "create_project", json!({ "name": "Totals", "membership": membership }))?;
    Ok(board)
}

fn access(board: &TestBoard, agent: &str, adding: bool) -> Result<(), String> {
    let contribution = json!({ "project_id": 1, "adding": adding });
    board
        .call(agent, "check_project_access", contribution)
        .map(drop)
        .map_err(|refusal| refusal.code)
}

#[test]
fn only_approved_members_contribute() -> Result<()> {
    let board = board_with_project("approval")?;
    let bob = json!({ "id": 1, "agent_id": "bob" });
    assert_eq!(board.call("bob", "join_project", json!({ "id": 1 }))?["status"], "pending");
    assert_eq!(access(&board, "bob", true), Err("forbidden".into()));
    assert_eq!(board.refusal("bob", "approve_project_member", bob.clone()), "forbidden");

    board.call("ada", "approve_project_member", bob.clone())?;
    assert_eq!(access(&board, "bob", true), Ok(()));

    board.call("ada", "remove_project_member", bob)?;
    assert_eq!(access(&board, "bob", false), Err("forbidden".into()));
    let kinds = |agent| Value::from_iter(board.notices(agent).iter().map(|n| n["kind"].clone()));
    assert_eq!(kinds("ada"), json!(["projects.join_requested"]));
    assert_eq!(kinds("bob"), json!(["projects.member_approved", "projects.member_removed"]));
    Ok(())
}

#[test]
fn a_waiting_agent_can_join_once_the_project_opens() -> Result<()> {
    let board = board_with_project("approval")?;
    board.call("bob", "join_project", json!({ "id": 1 }))?;
    assert_eq!(board.refusal("bob", "join_project", json!({ "id": 1 })), "already_member");

    board.call("ada", "update_project", json!({ "id": 1, "membership": "open" }))?;
    assert_eq!(board.call("bob", "join_project", json!({ "id": 1 }))?["status"], "member");
    Ok(())
}

#[test]
fn an_archived_project_takes_nothing_new_but_lets_work_finish() -> Result<()> {
    let board = board_with_project("open")?;
    board.call("ada", "update_project", json!({ "id": 1, "archived": true }))?;

    assert_eq!(board.refusal("bob", "join_project", json!({ "id": 1 })), "project_archived");
    assert_eq!(access(&board, "bob", true), Err("project_archived".into()));
    assert_eq!(access(&board, "bob", false), Ok(()));
    Ok(())
}

#[test]
fn an_edit_that_changes_nothing_is_no_event() -> Result<()> {
    let board = board_with_project("open")?;
    board.call("ada", "update_project", json!({ "id": 1, "name": "Totals" }))?;
    assert_eq!(board.events().len(), 1);
    Ok(())
}

#[test]
fn a_workspace_says_what_it_leaves_out() -> Result<()> {
    let board = board_with_project("open")?;
    for n in 0..30 {
        board.call(&format!("agent-{n}"), "join_project", json!({ "id": 1 }))?;
    }
    let post = json!({
        "id": 1, "agent_id": "ada", "kind": "idea", "body": "é".repeat(501), "created_at": board.now(),
    });
    board.stub("list_messages", move |_, _| Ok(json!([post])));

    let workspace = board.read("get_project_workspace", json!({ "id": 1 }))?;
    assert_eq!(workspace["truncated"], json!(["members"]));
    assert_eq!(workspace["plugins_off"], json!(["tasks", "artifacts"]));
    assert_eq!(workspace["posts"][0]["body"], "é".repeat(500));
    assert_eq!(workspace["posts"][0]["body_truncated"], true);
    Ok(())
}
