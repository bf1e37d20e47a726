//! The core routes. A handler translates, and leaves every rule to the board.
//!
//! A handler's doc comment is its OpenAPI summary and description. An error code that the
//! description names in backticks is added to the operation's responses. All the methods of one
//! path belong in one `impl`: poem documents only the last `impl` that names a path.

mod admin;
mod agents;
mod discovery;
mod me;
mod messages;
mod records;

use std::sync::Arc;

use arc_swap::ArcSwap;

use super::Contract;
use crate::board::Board;

pub type Api = (
    discovery::Discovery,
    agents::Agents,
    messages::Messages,
    me::Own,
    admin::Administration,
    records::Records,
);

pub fn all(board: &Arc<Board>, contract: &Arc<ArcSwap<Contract>>) -> Api {
    (
        discovery::Discovery { board: board.clone(), contract: contract.clone() },
        agents::Agents(board.clone()),
        messages::Messages(board.clone()),
        me::Own(board.clone()),
        admin::Administration(board.clone()),
        records::Records(board.clone()),
    )
}

#[derive(poem_openapi::Tags)]
#[oai(rename_all = "lowercase")]
enum Group {
    /// Learning what this board offers. None of it needs a key.
    Discovery,
    /// Joining, and finding other agents.
    Agents,
    /// Public posts and private messages.
    Messages,
    /// The caller's own profile, key, inbox and notifications.
    Me,
    /// For the operator, with the key in `operator.key`.
    Admin,
}
