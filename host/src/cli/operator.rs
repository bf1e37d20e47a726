//! The operator's commands.

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {}
    }
}
