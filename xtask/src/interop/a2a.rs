//! The check by A2A's own client.

use anyhow::Result;

use super::Fixture;
use crate::board;
use crate::shell::{Run, root};

pub fn python_client(fixture: &Fixture) -> Result<()> {
    fixture
        .python_tool("python")?
        .arg(root().join("interop/a2a_client.py"))
        .env("BOARD_URL", fixture.url(""))
        .env("ADA_KEY", board::join(&fixture.board, "ada")?)
        .run()
}
