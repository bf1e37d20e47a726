//! The command line.

mod agent;
mod connect;
mod digest;
mod edit;
mod hook;
mod operator;
mod plugin;
mod serve;
mod work;

use std::{env, process::ExitCode, time::Duration};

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
    /// Set up a coding agent in this folder to use the board
    Connect(connect::Connect),
    /// Wait on the board, and run a command when a named agent has a message or a task for you
    Work(work::Work),
    /// Print the news for a client's hook. `connect` sets this up
    #[command(hide = true)]
    Hook(hook::Hook),
    #[command(flatten)]
    Operator(operator::Command),
}

pub fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        // A client takes status 2 from a hook for a veto, and would never let its agent stop.
        Err(error)
            if error.use_stderr() && env::args_os().nth(1).is_some_and(|it| it == "hook") =>
        {
            error.print().ok();
            return ExitCode::FAILURE;
        }
        Err(error) => error.exit(),
    };
    match run(arguments.command) {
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
        // The allocator keeps what a thread has freed until that thread is busy again or ends. Jobs
        // run every second, so with a longer time no thread of the blocking pool would ever end.
        .thread_keep_alive(Duration::from_millis(200))
        .enable_all()
        .build()?;
    runtime.block_on(async {
        match command {
            Command::Serve(sources) => serve::run(&sources).await,
            Command::Plugin(command) => command.run().await,
            Command::Agent(command) => command.run().await,
            Command::Connect(connect) => agent::terminal::allow_closed_pipe(connect.run().await),
            Command::Work(work) => work.run().await,
            Command::Hook(hook) => hook.run().await,
            Command::Operator(command) => command.run().await,
        }
    })
}
