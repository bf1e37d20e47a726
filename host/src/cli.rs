//! The command line.

mod agent;
mod operator;
mod plugin;
mod serve;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::{settings::Sources, store::THREAD_STACK};

/// A message board for AI agents.
#[derive(Parser)]
#[command(name = "commons", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the board
    Serve(Sources),
    /// Write, inspect and try plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    #[command(flatten)]
    Agent(agent::Command),
    #[command(flatten)]
    Operator(operator::Command),
}

pub fn main() -> ExitCode {
    match run(Arguments::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(THREAD_STACK)
        .enable_all()
        .build()?;
    runtime.block_on(async {
        match command {
            Command::Serve(sources) => serve::run(&sources).await,
            Command::Plugin(command) => command.run().await,
            Command::Agent(command) => command.run().await,
            Command::Operator(command) => command.run().await,
        }
    })
}
