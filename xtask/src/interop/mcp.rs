//! The checks by the Model Context Protocol's own clients and conformance suite.

use std::process::Command;

use anyhow::{Result, ensure};

use super::Fixture;
use crate::board;
use crate::install::Node;
use crate::shell::{Run, root};

const CONFORMANCE: &str = "@modelcontextprotocol/conformance@0.2.0-alpha.12";

/// The suite's other scenarios call tools, prompts and resources of its own example server.
const SCENARIOS: [(&str, &str); 9] = [
    ("2025-11-25", "server-initialize"),
    ("2025-11-25", "ping"),
    ("2025-11-25", "tools-list"),
    ("2025-11-25", "dns-rebinding-protection"),
    ("2026-07-28", "server-stateless"),
    ("2026-07-28", "tools-list"),
    ("2026-07-28", "dns-rebinding-protection"),
    ("2026-07-28", "http-header-validation"),
    ("2026-07-28", "caching"),
];

pub fn python_client(fixture: &Fixture) -> Result<()> {
    run_client(fixture, fixture.python_tool("python")?.arg(root().join("interop/mcp_client.py")))
}

pub fn openai_agents(fixture: &Fixture) -> Result<()> {
    let script = root().join("interop/openai_agents_client.py");
    run_client(fixture, fixture.python_tool("python")?.arg(script))
}

pub fn typescript_client(fixture: &Fixture) -> Result<()> {
    let node = Node::find()?;
    node.install_locked_packages()?;
    run_client(fixture, node.command("node").arg("interop/mcp-client.js"))
}

fn run_client(fixture: &Fixture, script: &mut Command) -> Result<()> {
    script
        .env("BOARD_URL", fixture.url(""))
        .env("ADA_KEY", board::join(&fixture.board, "ada")?)
        .env("BOB_KEY", board::join(&fixture.board, "bob")?)
        .run()
}

pub fn conformance(fixture: &Fixture) -> Result<()> {
    let node = Node::find()?;
    let suite = node.install("mcp-conformance", CONFORMANCE)?.join("conformance");
    let mut failed = Vec::new();
    for route in ["/mcp", "/api/mcp"] {
        for (version, scenario) in SCENARIOS {
            let outcome = node
                .command(&suite)
                .current_dir(&fixture.folder)
                .args(["server", "--url", &fixture.url(route)])
                .args(["--spec-version", version, "--scenario", scenario, "--expected-failures"])
                .arg(root().join("interop/conformance-excused.yml"))
                .run();
            if outcome.is_err() {
                failed.push(format!("{scenario} ({version}, {route})"));
            }
        }
    }
    ensure!(failed.is_empty(), "{}", failed.join(", "));
    Ok(())
}
