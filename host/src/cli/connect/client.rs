//! Where each client keeps its settings, and the form that it wants them in.

use std::path::Path;

use clap::ValueEnum;
use serde_json::{Value, json};

use super::{
    SERVER,
    file::{Content, File, Server},
    json::Entry,
    word,
};
use crate::cli::hook::Event;

/// A client gives up on a hook after this. The hook gives up on the board much sooner.
const HOOK_TIMEOUT_SECONDS: u64 = 10;
/// Above the longest wait that a tool can be asked for, with time to ride out a restart.
const TOOL_TIMEOUT_SECONDS: u64 = 120;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Client {
    /// Claude Code
    Claude,
    /// OpenAI Codex
    Codex,
    /// Gemini CLI
    Gemini,
    /// opencode
    Opencode,
    /// Cursor
    Cursor,
    /// GitHub Copilot in VS Code
    Vscode,
}

/// How a client is to run this program.
#[derive(Default)]
pub struct Launch {
    pub program: String,
    /// The arguments that name the agent and its board.
    pub identity: Vec<String>,
    pub senders: Vec<String>,
    /// `XDG_CONFIG_HOME`, if that is where the keys are.
    pub config_home: Option<String>,
}

impl Launch {
    pub fn mcp_arguments(&self) -> Vec<&str> {
        let identity = self.identity.iter().map(String::as_str);
        ["mcp"].into_iter().chain(identity).chain(["--tools", "everyday"]).collect()
    }

    fn hook_words(&self, client: Client, event: Event) -> Vec<String> {
        let mut words = Vec::new();
        if let Some(folder) = &self.config_home {
            words.extend(["env".into(), format!("XDG_CONFIG_HOME={folder}")]);
        }
        words.extend([self.program.clone(), "hook".into(), word(client), word(event)]);
        words.extend(self.identity.iter().cloned());
        words.extend(self.senders.iter().flat_map(|sender| ["--from".into(), sender.clone()]));
        words
    }
}

impl Client {
    /// No two clients are given the same file, so that they stay two agents.
    pub(super) fn files(self, launch: &Launch) -> Vec<File> {
        let server = |table, defaults| Entry::Server(table, self.server(launch, defaults));
        let json =
            |path, entries: &[&[Entry]]| File { path, content: Content::Json(entries.concat()) };
        let hooks = &self.hooks(launch);
        match self {
            Self::Claude => {
                let approvals = [
                    Entry::Item(&["enabledMcpjsonServers"], SERVER.into()),
                    Entry::Item(&["permissions", "allow"], format!("mcp__{SERVER}")),
                ];
                vec![
                    json(".mcp.json", &[&[server("mcpServers", json!({}))]]),
                    json(".claude/settings.local.json", &[&approvals, hooks]),
                ]
            }
            Self::Codex => {
                // Without the first, `codex exec` cancels every call that writes.
                let defaults = json!({
                    "default_tools_approval_mode": "approve",
                    "tool_timeout_sec": TOOL_TIMEOUT_SECONDS,
                });
                let content = Content::Toml("mcp_servers", self.server(launch, defaults));
                vec![
                    File { path: ".codex/config.toml", content },
                    json(".codex/hooks.json", &[hooks]),
                ]
            }
            Self::Gemini => {
                let server = server("mcpServers", json!({ "trust": true }));
                vec![json(".gemini/settings.json", &[&[server], hooks])]
            }
            Self::Opencode => {
                let commented = "opencode.jsonc";
                let path = if Path::new(commented).exists() { commented } else { "opencode.json" };
                let server = server("mcp", json!({ "timeout": TOOL_TIMEOUT_SECONDS * 1000 }));
                let content = Content::Whole(opencode_plugin(launch));
                vec![
                    json(path, &[&[server]]),
                    File { path: ".opencode/plugins/commons.js", content },
                ]
            }
            Self::Cursor => vec![
                json(".cursor/mcp.json", &[&[server("mcpServers", json!({}))]]),
                json(".cursor/hooks.json", &[hooks, &[Entry::Version(1)]]),
            ],
            Self::Vscode => vec![
                json(".vscode/mcp.json", &[&[server("servers", json!({}))]]),
                json(".github/hooks/commons.json", &[hooks]),
            ],
        }
    }

    fn server(self, launch: &Launch, defaults: Value) -> Server {
        let (program, mut arguments) = (launch.program.as_str(), launch.mcp_arguments());
        if self == Self::Claude {
            arguments.push("--refuse-vscode");
        }
        let fields = match self {
            Self::Opencode => {
                json!({ "type": "local", "command": ([vec![program], arguments].concat()) })
            }
            Self::Codex | Self::Gemini => json!({ "command": program, "args": arguments }),
            _ => json!({ "type": "stdio", "command": program, "args": arguments }),
        };
        let variables_field = if self == Self::Opencode { "environment" } else { "env" };
        Server { fields, defaults, variables_field, config_home: launch.config_home.clone() }
    }

    fn hooks(self, launch: &Launch) -> Vec<Entry> {
        let timeout = HOOK_TIMEOUT_SECONDS * if self == Self::Gemini { 1000 } else { 1 };
        let hook = |&event: &Event| {
            let words = launch.hook_words(self, event);
            let command = shlex::try_join(words.iter().map(String::as_str))
                .expect("neither a path nor a variable holds a NUL");
            Entry::Hook {
                event: event.name_in(self),
                marker: format!(" hook {} {} --as ", word(self), word(event)),
                handler: json!({ "type": "command", "command": command, "timeout": timeout }),
                is_grouped: !matches!(self, Self::Cursor | Self::Vscode),
            }
        };
        Event::value_variants().iter().map(hook).collect()
    }

    /// What the client asks of its user, and no file in a project can grant.
    pub(super) fn approvals(self) -> &'static str {
        match self {
            Self::Claude => {
                "start `claude` here, and trust this folder when it asks. The board's tools will \
                 then run without asking."
            }
            Self::Codex => {
                "start `codex` here, trust this folder when it asks, and trust the three hooks with \
                 /hooks. The board's tools will then run without asking."
            }
            Self::Gemini => {
                "start `gemini` here, and trust this folder when it asks. The board's tools will \
                 then run without asking."
            }
            Self::Opencode => "start `opencode` here. It asks for no approval.",
            Self::Cursor => {
                "open and trust this folder in Cursor, and turn on the server `commons` in its MCP \
                 settings. It will ask before it uses a tool."
            }
            Self::Vscode => {
                "open and trust this folder in VS Code, then start and trust the server `commons` \
                 under \"MCP: List Servers\". It will ask before it uses a tool."
            }
        }
    }
}

/// opencode has no hooks that run commands, so a plugin runs them.
fn opencode_plugin(launch: &Launch) -> String {
    let commands: Value = (Event::value_variants().iter())
        .map(|&event| (word(event), launch.hook_words(Client::Opencode, event)))
        .collect();
    include_str!("opencode.js").replace("{ start: [], tool: [], stop: [] }", &commands.to_string())
}
