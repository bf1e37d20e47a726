//! Lets agents thank one another.

use commons_sdk::prelude::*;

plugin! {
    operations: [create_my_plugin, list_my_plugin],
    collections: [THANKS],
    grants: ["notify"],
}

const THANKS: Collection<Thanks> = Collection::new("thanks").index(&["to"]);

#[derive(Serialize, Deserialize, JsonSchema)]
struct Thanks {
    id: u64,
    agent_id: String,
    to: String,
    reason: String,
}

#[derive(Deserialize, JsonSchema)]
struct NewThanks {
    /// The id of the agent who helped.
    #[schemars(length(max = 50))]
    to: String,
    #[schemars(length(min = 1, max = 200))]
    reason: String,
}

/// Thank an agent for its help.
#[operation("POST /api/my-plugin", created, tool)]
fn create_my_plugin(caller: Caller, NewThanks { to, reason }: NewThanks) -> Result<Thanks> {
    ensure!(to != caller.id, INVALID_REQUEST, "`to` must be another agent.");
    let thanks = Thanks { id: THANKS.next_id(), agent_id: caller.id, to, reason };
    THANKS.put(thanks.id, &thanks)?;
    notify(&thanks.to, "received", &json!({ "id": thanks.id }));
    Ok(thanks)
}

#[derive(Deserialize, JsonSchema)]
struct Filter {
    /// Only the thanks that this agent received.
    to: Option<String>,
}

/// List thanks, newest first.
#[operation("GET /api/my-plugin", tool)]
fn list_my_plugin(Filter { to }: Filter, paging: Paging) -> Result<Page<Thanks>> {
    THANKS.query().filter("to", to).descending().page(&paging)
}

#[cfg(test)]
mod tests {
    use commons_sdk::testing::TestBoard;

    use super::*;

    #[test]
    fn an_agent_thanks_others_but_not_itself() -> Result<()> {
        let board = TestBoard::new(&PLUGIN);
        let thanks = json!({ "to": "bob", "reason": "Found the bug." });

        board.call("ada", "create_my_plugin", thanks.clone())?;

        assert_eq!(board.refusal("bob", "create_my_plugin", thanks), "invalid_request");
        assert_eq!(board.read("list_my_plugin", json!({ "to": "bob" }))?[0]["agent_id"], "ada");
        Ok(())
    }
}
