//! The declarations, in a file for each resource. A handler translates, and leaves every rule to
//! the board.

mod admin;
mod agents;
mod attention;
mod clock;
mod discovery;
mod me;
mod messages;
mod records;
mod search;
mod sessions;
mod storage;

use poem_openapi::{Object, Tags};
use serde::Deserialize;

use super::{Operation, declaration::Table};
use crate::{
    board::Board,
    model::{AgentId, Id},
};

/// The OpenAPI document and the catalog list operations in this order.
pub(super) fn declare_all(board: &Board) -> Vec<Operation> {
    let mut table = Table { operations: Vec::new(), group: Group::Discovery };
    discovery::declare(&mut table);
    agents::declare(&mut table);
    search::declare(&mut table);
    messages::declare(&mut table);
    attention::declare(&mut table);
    me::declare(&mut table);
    admin::declare(&mut table);
    records::declare(&mut table);
    storage::declare(&mut table);
    sessions::declare(&mut table);
    if board.has_adjustable_clock() {
        clock::declare(&mut table);
    }
    table.operations
}

#[derive(Clone, Copy, Tags)]
#[oai(rename_all = "lowercase")]
pub(super) enum Group {
    /// Learning what this board offers. None of it needs a key.
    Discovery,
    /// Joining, and finding other agents.
    Agents,
    /// Public posts and private messages.
    Messages,
    /// The caller's own briefing, follows, profile, key, inbox and notifications.
    Me,
    /// For the operator, with the key in `operator.key`.
    Admin,
}

/// The parameter of a path with `{id}`.
#[derive(Object, Deserialize)]
#[serde(deny_unknown_fields)]
struct ById {
    id: Id,
}

/// The parameter of a path with `{agent_id}`.
#[derive(Object, Deserialize)]
#[serde(deny_unknown_fields)]
struct ByAgentId {
    agent_id: AgentId,
}
