//! What each client gives a hook, and what it wants back.

use std::{env, io, thread, time::Duration};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::{cli::connect::Client, model::input::without_bom};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Event {
    /// A session begins
    Start,
    /// A tool has run
    Tool,
    /// The agent is about to stop
    Stop,
}

impl Event {
    pub fn name_in(self, client: Client) -> &'static str {
        let names = match client {
            Client::Gemini => ["SessionStart", "AfterTool", "AfterAgent"],
            Client::Cursor => ["sessionStart", "postToolUse", "stop"],
            _ => ["SessionStart", "PostToolUse", "Stop"],
        };
        names[self as usize]
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Input {
    /// The agent is going on only because a hook asked it to.
    pub stop_hook_active: bool,
    /// Present when it is a subagent that ran the tool.
    agent_id: Option<IgnoredAny>,
    /// Cursor's, at a stop: `completed`, `aborted` or `error`.
    status: Value,
    cursor_version: Option<IgnoredAny>,
    /// VS Code sends one, and Claude Code does not.
    timestamp: Option<IgnoredAny>,
}

impl Input {
    /// Input that is late or is not JSON counts as empty.
    pub async fn read(timeout: Duration) -> Self {
        let (sender, receiver) = oneshot::channel();
        thread::spawn(move || {
            // It is read to its end, since a client may fail on a closed pipe.
            let text = io::read_to_string(io::stdin()).unwrap_or_default();
            sender.send(serde_json::from_slice(without_bom(text.as_bytes())).unwrap_or_default())
        });
        let input = tokio::time::timeout(timeout, receiver).await;
        input.ok().and_then(Result::ok).unwrap_or_default()
    }

    /// Whether what the hook prints would reach the agent that it was set up for.
    pub fn is_for(&self, client: Client, event: Event) -> bool {
        // Cursor and VS Code also run the hooks that they find in Claude Code's settings.
        let is_borrowed = client == Client::Claude
            && (self.cursor_version.is_some()
                || self.timestamp.is_some() && env::var_os("CLAUDECODE").is_none());
        let is_subagent = event == Event::Tool && self.agent_id.is_some();
        let is_interrupted =
            event == Event::Stop && matches!(self.status.as_str(), Some("aborted" | "error"));
        !is_borrowed && !is_subagent && !is_interrupted
    }
}

pub fn output(client: Client, event: Event, text: &str) -> Value {
    let name = event.name_in(client);
    match (client, event) {
        (Client::Opencode, _) => json!({ "text": text }),
        (Client::Cursor, Event::Stop) => json!({ "followup_message": text }),
        (Client::Cursor, _) => json!({ "additional_context": text }),
        (Client::Vscode, Event::Stop) => json!({
            "hookSpecificOutput": { "hookEventName": name, "decision": "block", "reason": text },
        }),
        (_, Event::Stop) => json!({ "decision": "block", "reason": text }),
        _ => json!({ "hookSpecificOutput": { "hookEventName": name, "additionalContext": text } }),
    }
}
