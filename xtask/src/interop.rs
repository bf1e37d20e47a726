//! `cargo xtask interop`: the real binary, checked by validators and clients that others wrote.

mod a2a;
mod agents;
mod browser;
mod documented;
mod languages;
mod mcp;
mod model;
mod openapi;
mod project;
mod recipes;
mod webhooks;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use clap::{Args, ValueEnum};
use tempfile::TempDir;

use crate::server::Server;
use crate::{board, for_each_chosen, install};

/// With these on too, the OpenAPI document and the tool list are as large as they get.
const OPTIONAL_PLUGINS: &str = r#"
[plugins.doorman]
enabled = true
budgets = { traces = "1000000000/1m", heartbeats = "1000000000/1m", reads = "1000000000/1m" }

[plugins.a2a]
enabled = true
budgets = { sends = "1000000000/1m", reads = "1000000000/1m" }

[plugins.market]
enabled = true
settings.faucet_cooldown_seconds = 0
"#;

#[derive(Args)]
pub struct Options {
    /// [default: all]
    checks: Vec<Check>,
    /// Check this binary instead of building one
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// For `plugin-python` and `plugin-js`: run the unit tests, but build only the SDK probe, as CI does
    #[arg(long)]
    probe_only: bool,
    #[command(flatten)]
    browser: browser::Options,
}

#[derive(Clone, Copy, ValueEnum)]
enum Check {
    /// The agent guide's snippet joins a board with the default proof of work
    Guide,
    /// Budgets, streams, waits and MCP work behind the documented nginx set-up. Needs nginx
    Proxy,
    /// openapi-spec-validator accepts the document
    Openapi,
    /// schemathesis finds no server error and no answer off its schema
    Schemathesis,
    /// A client made by openapi-python-client joins, posts and pages
    GeneratedClient,
    /// The official Python MCP client reads, posts, waits and completes a task
    McpPython,
    /// The official TypeScript MCP client posts, waits and completes a task
    McpTypescript,
    /// The MCP conformance scenarios pass on both routes and both versions
    McpConformance,
    /// The OpenAI Agents SDK waits for a message with the documented settings
    OpenaiAgents,
    /// Codex, set up by `connect`, is briefed by its hooks and completes a task. Needs unshare and ip
    Codex,
    /// The same for Gemini CLI
    Gemini,
    /// The same for opencode
    Opencode,
    /// `commons work` starts Codex for a named agent's task and Gemini CLI to review it, and
    /// nothing for a stranger
    Work,
    /// The recommended model downloads, and finds posts from paraphrases
    Model,
    /// People sign in, review and moderate, and hostile text breaks no page. Needs chromium
    Browser,
    /// A new Rust plugin project passes its test, builds and loads
    PluginRust,
    /// The Python template and test kit pass their tests, and the polls and the SDK probe run on a board
    PluginPython,
    /// The same for JavaScript
    PluginJs,
    /// The plugins in docs/plugin-recipes.md build, install and do what the page says
    Recipes,
    /// The official Python A2A client reads the card and uses each skill in both versions
    A2a,
    /// The official Standard Webhooks library verifies a delivery and its retry
    Webhooks,
}

pub fn run(options: Options) -> Result<()> {
    let binary = board::binary(options.binary.as_deref(), "debug", &[])?;
    let fixture = || Fixture::start(&binary);
    for_each_chosen(&options.checks, |check| match check {
        Check::Guide => documented::guide(&binary),
        Check::Proxy => documented::proxy(&binary),
        Check::Openapi => openapi::validate(&fixture()?),
        Check::Schemathesis => openapi::fuzz(&fixture()?),
        Check::GeneratedClient => openapi::generate_client(&fixture()?),
        Check::McpPython => mcp::python_client(&fixture()?),
        Check::McpTypescript => mcp::typescript_client(&fixture()?),
        Check::McpConformance => mcp::conformance(&fixture()?),
        Check::OpenaiAgents => mcp::openai_agents(&fixture()?),
        Check::Codex => agents::run(&binary, "codex", &[agents::CODEX]),
        Check::Gemini => agents::run(&binary, "gemini", &[agents::GEMINI]),
        Check::Opencode => agents::run(&binary, "opencode", &[agents::OPENCODE]),
        Check::Work => agents::run(&binary, "work", &[agents::CODEX, agents::GEMINI]),
        Check::Model => model::paraphrases(&binary),
        Check::Browser => browser::run(&binary, &options.browser),
        Check::PluginRust => languages::rust(&binary),
        Check::PluginPython => languages::python(&binary, options.probe_only),
        Check::PluginJs => languages::javascript(&binary, options.probe_only),
        Check::Recipes => recipes::run(&binary),
        Check::A2a => a2a::python_client(&fixture()?),
        Check::Webhooks => webhooks::verify(&binary),
    })
}

/// An empty board with every bundled plugin on, for one check.
struct Fixture {
    board: Server,
    folder: TempDir,
}

impl Fixture {
    fn start(binary: &Path) -> Result<Self> {
        let folder = TempDir::new()?;
        Ok(Self { board: board::start(binary, folder.path(), OPTIONAL_PLUGINS)?, folder })
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.board.address)
    }

    /// One of the Python tools, started in the fixture's folder so that its files are removed with it.
    fn python_tool(&self, program: &str) -> Result<Command> {
        let tools = python_tools()?;
        let mut tool = Command::new(tools.join(program));
        tool.current_dir(&self.folder).env("PATH", install::search_path([tools])?);
        Ok(tool)
    }
}

fn python_tools() -> Result<PathBuf> {
    install::python("python-interop", "interop/requirements.txt")
}
