//! The operator's commands.

mod admin;
mod backup;
mod config;
mod progress;
mod restore;
mod target;
mod verify;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Arguments, agent::terminal};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Moderate a running board
    Admin(admin::Admin),
    /// Save a running board to a file, or with --salvage what is readable of a stopped one
    Backup(backup::Backup),
    /// Load a backup into a stopped board's data folder
    Restore(restore::Restore),
    /// Read a stopped board's whole store, and say what is damaged
    Verify(verify::Verify),
    /// Check or print the settings
    #[command(subcommand)]
    Config(config::Command),
    /// Print a script that completes these commands in a shell
    Completions { shell: Shell },
}

impl Command {
    pub async fn run(self) -> Result<()> {
        terminal::allow_closed_pipe(match self {
            Self::Admin(admin) => admin.run().await,
            Self::Backup(backup) => backup.run().await,
            Self::Restore(restore) => restore.run().await,
            Self::Verify(verify) => verify.run().await,
            Self::Config(command) => command.run().await,
            Self::Completions { shell } => print_completions(shell),
        })
    }
}

fn print_completions(shell: Shell) -> Result<()> {
    // Through a buffer, because the generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "commons", &mut script);
    terminal::print(String::from_utf8(script)?.trim_end())
}
