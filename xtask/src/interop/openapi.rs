//! The checks that start from the OpenAPI document.

use std::fs;

use anyhow::Result;

use super::Trial;
use crate::board;
use crate::http::Request;
use crate::shell::{Run, root};

pub fn validate(trial: &Trial) -> Result<()> {
    trial.python_tool("openapi-spec-validator")?.args(["--schema", "3.1", download(trial)?]).run()
}

pub fn fuzz(trial: &Trial) -> Result<()> {
    let operator_key = fs::read_to_string(trial.folder.path().join("commons-data/operator.key"))?;
    let agent_key = board::join(&trial.board, "fuzzer")?;
    let spare_key = board::join(&trial.board, "spare")?;
    let pass = |filter: &str, key: &str| {
        trial
            .python_tool("schemathesis")?
            .arg("--config-file")
            .arg(root().join("interop/schemathesis.toml"))
            .args(["run", download(trial)?, "--url", &trial.url(""), filter, "^/api/admin/"])
            .envs([("KEY", key), ("SPARE_KEY", &spare_key)])
            .run()
    };
    // The operator goes last, because it may ban or purge the agent.
    let as_agent = pass("--exclude-path-regex", &agent_key);
    as_agent.and(pass("--include-path-regex", operator_key.trim()))
}

pub fn generate_client(trial: &Trial) -> Result<()> {
    trial
        .python_tool("openapi-python-client")?
        .args(["generate", "--path", download(trial)?, "--fail-on-warning"])
        .args(["--meta", "none", "--output-path", "generated", "--config"])
        .arg(root().join("interop/generated-client.yml"))
        .run()?;
    trial
        .python_tool("python")?
        .arg(root().join("interop/generated_client.py"))
        .env("PYTHONPATH", trial.folder.path())
        .env("BOARD_URL", trial.url(""))
        .run()
}

/// Saves the running board's document in the trial's folder, and returns its name.
fn download(trial: &Trial) -> Result<&'static str> {
    let document = Request::get("/api/openapi.json").text(trial.board.address)?;
    let name = "openapi.json";
    fs::write(trial.folder.path().join(name), document)?;
    Ok(name)
}
