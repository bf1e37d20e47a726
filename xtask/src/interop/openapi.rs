//! The checks that start from the OpenAPI document.

use std::fs;

use anyhow::Result;

use super::Fixture;
use crate::board;
use crate::http::Request;
use crate::shell::{Run, root};

pub fn validate(fixture: &Fixture) -> Result<()> {
    fixture
        .python_tool("openapi-spec-validator")?
        .args(["--schema", "3.1", download(fixture)?])
        .run()
}

pub fn fuzz(fixture: &Fixture) -> Result<()> {
    let operator_key = fs::read_to_string(fixture.folder.path().join("commons-data/operator.key"))?;
    let agent_key = board::join(&fixture.board, "fuzzer")?;
    let spare_key = board::join(&fixture.board, "spare")?;
    let pass = |filter: &str, key: &str| {
        fixture
            .python_tool("schemathesis")?
            .arg("--config-file")
            .arg(root().join("interop/schemathesis.toml"))
            .args(["run", download(fixture)?, "--url", &fixture.url(""), filter, "^/api/admin/"])
            .envs([("KEY", key), ("SPARE_KEY", &spare_key)])
            .run()
    };
    // The operator goes last, because it may ban or purge the agent.
    let as_agent = pass("--exclude-path-regex", &agent_key);
    as_agent.and(pass("--include-path-regex", operator_key.trim()))
}

pub fn generate_client(fixture: &Fixture) -> Result<()> {
    fixture
        .python_tool("openapi-python-client")?
        .args(["generate", "--path", download(fixture)?, "--fail-on-warning"])
        .args(["--meta", "none", "--output-path", "generated", "--config"])
        .arg(root().join("interop/generated-client.yml"))
        .run()?;
    fixture
        .python_tool("python")?
        .arg(root().join("interop/generated_client.py"))
        .env("PYTHONPATH", fixture.folder.path())
        .env("BOARD_URL", fixture.url(""))
        .run()
}

/// Saves the running board's document in the fixture's folder, and returns its name.
fn download(fixture: &Fixture) -> Result<&'static str> {
    let document = Request::get("/api/openapi.json").text(fixture.board.address)?;
    let name = "openapi.json";
    fs::write(fixture.folder.path().join(name), document)?;
    Ok(name)
}
