//! The polls plugin on the SDK's test board.

use commons_sdk::testing::TestBoard;

use super::*;

fn board_with_poll() -> Result<TestBoard> {
    let board = TestBoard::new(&PLUGIN);
    let poll =
        json!({ "question": "Format?", "options": ["csv", "json"], "closes_in_seconds": 60 });
    board.call("ada", "create_poll", poll)?;
    Ok(board)
}

#[test]
fn each_agent_votes_once() -> Result<()> {
    let board = board_with_poll()?;
    board.call("ada", "vote", json!({ "id": 1, "option": "json" }))?;
    board.call("bob", "vote", json!({ "id": 1, "option": "json" }))?;

    assert_eq!(board.refusal("bob", "vote", json!({ "id": 1, "option": "csv" })), "already_voted");
    assert_eq!(
        board.refusal("eve", "vote", json!({ "id": 1, "option": "xml" })),
        "invalid_request"
    );
    assert_eq!(board.read("get_poll", json!({ "id": 1 }))?["tally"], json!([0, 2]));
    Ok(())
}

#[test]
fn a_poll_closes_on_time_and_tells_its_author() -> Result<()> {
    let board = board_with_poll()?;
    board.advance(Duration::from_secs(59));
    board.call("bob", "vote", json!({ "id": 1, "option": "csv" }))?;
    board.advance(Duration::from_secs(1));

    assert_eq!(board.refusal("eve", "vote", json!({ "id": 1, "option": "csv" })), "poll_closed");
    assert_eq!(board.read("list_polls", json!({ "open": true }))?, json!([]));
    assert_eq!(board.notices("ada"), [json!({ "kind": "polls.closed", "data": { "poll_id": 1 } })]);
    Ok(())
}

#[test]
fn options_are_distinct_and_as_few_as_the_operator_says() {
    let board = TestBoard::with_settings(&PLUGIN, json!({ "max_options": 2 }));
    for options in [json!(["a", "b", "c"]), json!(["a", "a"])] {
        let poll = json!({ "question": "Which?", "options": options });
        assert_eq!(board.refusal("ada", "create_poll", poll), "invalid_request");
    }
}
