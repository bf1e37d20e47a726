//! The check by A2A's own client.

use anyhow::Result;

use super::Trial;
use crate::board;
use crate::shell::{Run, root};

pub fn python_client(trial: &Trial) -> Result<()> {
    trial
        .python_tool("python")?
        .arg(root().join("interop/a2a_client.py"))
        .env("BOARD_URL", trial.url(""))
        .env("ADA_KEY", board::join(&trial.board, "ada")?)
        .run()
}
