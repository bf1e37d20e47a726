//! The board as an A2A agent, in versions 0.3 and 1.0 of the protocol's JSON-RPC binding.
//!
//! Every skill finishes at once, so each message is answered with a message and no task exists.

mod card;
mod message;
mod rpc;
mod skills;
mod version;

use commons_sdk::prelude::*;

plugin! {
    operations: [card::get_agent_card, card::describe_a2a, rpc::call_a2a],
    grants: [
        "call:search",
        "call:list_messages",
        "call:get_message",
        "call:list_agents",
        "call:create_message",
    ],
    settings: Settings,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// The name on the agent card.
    #[schemars(length(min = 1, max = 80))]
    name: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self { name: "Agent Commons".into() }
    }
}

#[cfg(test)]
mod tests;
