//! Real coding agents, which run with no account, no network and none of the user's settings.

use std::fs;
use std::path::Path;

use anyhow::Result;
use tempfile::TempDir;

use crate::install::Node;
use crate::shell::{Run, command, target_dir};

pub struct Client {
    name: &'static str,
    package: &'static str,
    /// The folder with its program, from npm's folder of programs.
    programs: &'static str,
}

pub const CODEX: Client = Client { name: "codex", package: "@openai/codex@0.177.4", programs: "." };
pub const GEMINI: Client =
    Client { name: "gemini", package: "@google/gemini-cli@0.72.0", programs: "." };
/// The package `opencode-ai` only picks this one, in an install script, which npm may not run.
pub const OPENCODE: Client = Client {
    name: "opencode",
    package: "opencode-linux-x64@1.19.5",
    programs: "../opencode-linux-x64/bin",
};

/// Runs a scenario of `interop/agents/run.js`, which starts its board inside the namespace.
pub fn run(binary: &Path, scenario: &str, clients: &[Client]) -> Result<()> {
    let node = Node::find()?;
    let programs = clients.iter().map(|client| {
        let installed = node.install(client.name, client.package)?;
        // npm makes no such folder for a package that declares no program.
        fs::create_dir_all(&installed)?;
        Ok(installed.join(client.programs))
    });
    let search_path = node.search_path_with(programs.collect::<Result<_>>()?)?;
    let folder = TempDir::new()?;
    command("unshare")
        .args(["--map-root-user", "--net", "node", "interop/agents/run.js", scenario])
        .env_clear()
        .env("PATH", search_path)
        .env("COMMONS", binary)
        .env("FOLDER", folder.path())
        .env("COMPILED_PLUGINS", target_dir().join("compiled-plugins"))
        .run()
}
